//! Conditional constant propagation, for the constants that go round loops.
//!
//! [`simplify`](super::simplify) assumes the worst of an edge that it has not reached. This pass
//! assumes the best: an edge is not taken until some path is seen to take it. So it finds that `x`
//! is always 1 in `x = 1; loop { if x != 1 { x = 2 } }`.
//!
//! It goes through the blocks in reverse postorder, and turns back to a loop's header whenever one
//! of its phis learns something. That happens at most twice to each, but deep nests could still make
//! it quadratic. So it has a budget, and changes nothing if that runs out.

use super::graph::Graph;
use super::loops::is_header;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::Cfg;
use crate::ir::{Block, Function, Opcode, Value};

/// The most visits to each instruction and edge, on average.
const BUDGET: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Known {
    /// No path that has been seen defines it.
    Unreached,
    Constant(Value),
    Varying,
}

struct Propagation<'s> {
    values: &'s mut [Known],
    /// For each block, the step that began the latest visit to lead there. Zero if none has.
    reached_at: &'s mut [usize],
    steps: usize,
}

pub(super) fn run(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    if !cfg.order.iter().any(|&block| is_header(cfg, block)) {
        return Ok(());
    }
    let mut state = Propagation {
        values: scratch.filled(graph.value_count(), Known::Unreached)?,
        reached_at: scratch.filled(graph.block_count(), 0)?,
        steps: 0,
    };
    state.reached_at[Function::ENTRY.index()] = 1;
    let mut position = 0;
    // The work of one visit to each block so far. Notes do not count, as they would in the
    // function's length.
    let mut once = 0;
    let mut furthest = 0;
    while let Some(&block) = cfg.order.get(position) {
        let before = state.steps;
        let next = state.visit(graph, cfg, block).min(position + 1);
        scratch.burn(state.steps - before)?;
        if position == furthest {
            once += state.steps - before + BUDGET;
            furthest += 1;
        }
        if state.steps > BUDGET * once {
            return Ok(());
        }
        position = next;
    }
    for &block in cfg.order {
        graph.replace_phis(block, &mut |_, phi| match state.values[phi.index()] {
            Known::Constant(constant) => Some(constant),
            _ => None,
        });
    }
    Ok(())
}

impl Propagation<'_> {
    fn known(&self, graph: &Graph<'_, '_>, value: Value) -> Known {
        let inst = graph.inst(value);
        match inst.opcode() {
            Opcode::Const => Known::Constant(value),
            opcode if inst.is_floating() && opcode != Opcode::Phi => Known::Varying,
            _ => self.values[value.index()],
        }
    }

    fn number(&self, graph: &Graph<'_, '_>, value: Value) -> Option<u64> {
        match self.known(graph, value) {
            Known::Constant(constant) => graph.number(constant),
            _ => None,
        }
    }

    /// Returns the earliest position of a successor that has learned something.
    fn visit(&mut self, graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, block: Block) -> usize {
        self.steps += 1;
        let now = self.steps;
        if self.reached_at[block.index()] == 0 {
            return usize::MAX;
        }
        let mut cursor = graph.cursor(block);
        while let Some((value, &inst)) = cursor.next(graph) {
            self.steps += 1;
            if self.values[value.index()] != Known::Varying {
                let number = graph.evaluate(&inst, &|operand| self.number(graph, operand));
                self.values[value.index()] = number.map_or(Known::Varying, |number| {
                    Known::Constant(graph.constant(inst.ty(), number))
                });
            }
        }

        let terminator = graph.terminator(block);
        let decided = || self.number(graph, terminator.operand(0));
        let only = match terminator.opcode() {
            Opcode::Branch => {
                decided().map(|truth| terminator.direct_successor((truth ^ 1) as usize & 1))
            }
            Opcode::Switch => decided().map(|number| graph.case_for(&terminator, number)),
            _ => None,
        };
        let mut earliest = u32::MAX;
        for successor in graph.successors(block) {
            self.steps += 1;
            if only.is_some_and(|only| only != successor) {
                continue;
            }
            // Many cases of a switch may lead to one block.
            let before = core::mem::replace(&mut self.reached_at[successor.index()], now);
            if before != now && (self.follow(graph, block, successor) || before == 0) {
                earliest = earliest.min(cfg.position(successor).unwrap_or(u32::MAX));
            }
        }
        earliest as usize
    }

    /// Takes the edge from `block` to `successor`. Returns whether a phi has learned anything.
    fn follow(&mut self, graph: &Graph<'_, '_>, block: Block, successor: Block) -> bool {
        let mut has_changed = false;
        for (phi, inst) in graph.phis(successor) {
            self.steps += 1;
            let old = self.values[phi.index()];
            let input = self.known(graph, graph.input(&inst, block));
            let new = if old == Known::Unreached || old == input {
                input
            } else {
                Known::Varying
            };
            has_changed |= new != old;
            self.values[phi.index()] = new;
        }
        has_changed
    }
}
