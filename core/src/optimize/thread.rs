//! Jump threading: an edge that decides the branch at the end of a short block gets a copy of that
//! block, which goes straight on.
//!
//! An edge decides a branch if it passes a constant to the phi that is tested, as `a && b` does, or
//! if a branch just before it has tested the same value. A loop's header is never copied here, since
//! that would give the loop a second entry.

use super::duplicate::{self, Duplicator};
use super::facts::Comparison;
use super::graph::Graph;
use super::loops::is_header;
use super::range::Range;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Block, Inst, Opcode, Value};

/// The most instructions in a block that is copied, with its comparison.
const MOST_COST: usize = 4;
const MOST_COPIES: usize = 4;
/// The most edges that are followed back, in search of an earlier test.
const MOST_EDGES_BACK: usize = 4;
/// The most cases of a switch that is threaded.
const MOST_CASES: usize = 32;

pub(super) fn run(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let mut duplicator = Duplicator::new(scratch);
    for &block in cfg.order {
        let terminator = graph.terminator(block);
        let predecessors = cfg.predecessors(block);
        if !matches!(terminator.opcode(), Opcode::Branch | Opcode::Switch)
            || graph.cases(&terminator).len() > MOST_CASES
            || predecessors.len() < 2
            || is_header(cfg, block)
            || duplicate::cost(graph, block).is_none_or(|cost| cost > MOST_COST)
        {
            continue;
        }
        let mut copies = heapless::Vec::<(Block, Block), MOST_COPIES>::new();
        for &from in predecessors {
            let edge = Edge {
                graph,
                cfg,
                from,
                to: block,
            };
            let Some(target) = edge.destination(&terminator) else {
                continue;
            };
            let copy = match copies.iter().find(|(end, _)| *end == target) {
                _ if !duplicate::can_redirect(graph, from) => continue,
                Some(&(_, copy)) => copy,
                None if copies.is_full() => continue,
                None => {
                    let copy = duplicator.copy(graph, block, Some(target))?;
                    _ = copies.push((target, copy));
                    copy
                }
            };
            graph.redirect(from, &|old| if old == block { copy } else { old });
        }
    }
    duplicator.finish(graph, scratch)
}

struct Edge<'e, 'g, 'a> {
    graph: &'e Graph<'g, 'a>,
    cfg: &'e Cfg<'e>,
    from: Block,
    to: Block,
}

impl Edge<'_, '_, '_> {
    /// Where the `terminator` of the edge's target goes after this edge, if that is known.
    fn destination(&self, terminator: &Inst) -> Option<Block> {
        let graph = self.graph;
        let tested = terminator.operand(0);
        let number = self.range(tested)?.number().or_else(|| {
            let test = Comparison::of(&graph.inst(tested), true)?;
            let truth = (self.range(test.left)?).compare(test.condition, &self.range(test.right)?);
            truth.map(u64::from)
        })?;
        Some(match terminator.opcode() {
            Opcode::Branch => terminator.direct_successor(usize::from(number == 0)),
            _ => graph.case_for(terminator, number),
        })
    }

    /// What `value` may be in the edge's target, after this edge.
    fn range(&self, mut value: Value) -> Option<Range> {
        let graph = self.graph;
        let inst = graph.inst(value);
        let mask = graph.mask_of(inst.ty())?;
        if inst.opcode() == Opcode::Phi && inst.as_phi().block == self.to {
            value = graph.input(&inst, self.from);
        }
        if let Some(number) = graph.number(value) {
            return Some(Range::only(number, mask));
        }
        let mut range = Range::full(mask);
        let (mut from, mut to) = (self.from, self.to);
        for _ in 0..MOST_EDGES_BACK {
            if let Some((condition, truth)) = graph.edge_test(from, to) {
                if condition == value {
                    return Some(Range::only(truth.into(), mask));
                }
                if let Some(test) = Comparison::of(&graph.inst(condition), truth)
                    && test.left == value
                    && let Some(number) = graph.number(test.right)
                {
                    range = range
                        .intersection(&Range::only(number, mask).satisfying(test.condition)?)?;
                }
            }
            let &[earlier] = self.cfg.predecessors(from) else {
                break;
            };
            (from, to) = (earlier, from);
        }
        Some(range)
    }
}
