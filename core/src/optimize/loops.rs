//! The loops of a function, and their rotation.
//!
//! A front end writes a `while` loop with its test at the top, so each turn takes a branch and a
//! jump. Rotation gives the way in a copy of that test. The original then follows the body, which
//! runs at least once after the copy has passed, so its invariant loads can be hoisted.

use super::duplicate::{self, Duplicator};
use super::graph::Graph;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::{BlockId, Cfg, Loop, LoopId, find_loops};
use crate::ir::{Block, Opcode};

/// The most instructions in a header that is copied.
const MOST_COST: usize = 16;

pub(super) struct Nest<'s> {
    /// A loop comes before those within it.
    pub loops: &'s [Loop],
    /// The blocks in an order that keeps each loop together, with the innermost loop of each.
    pub order: &'s [(Block, LoopId)],
    /// The position of each block in that order.
    ids: &'s mut [BlockId],
}

impl<'s> Nest<'s> {
    /// None if the function has no loop. `ids` has room for one more block for each loop.
    pub fn new(graph: &Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'s>) -> Result<Option<Self>> {
        let count = cfg
            .order
            .iter()
            .filter(|&&block| is_header(cfg, block))
            .count();
        if count == 0 {
            return Ok(None);
        }
        let ids = scratch.filled(graph.block_count() + count, BlockId::NONE)?;
        let order = scratch.filled(cfg.order.len(), (Block::NONE, LoopId::NONE))?;
        let place = |block, id: BlockId, innermost| order[id.index()] = (block, innermost);
        let loops = find_loops(graph, cfg, ids, place, scratch, scratch)?;
        Ok(Some(Self { loops, order, ids }))
    }

    pub fn header(&self, own: &Loop) -> Block {
        self.order[own.header.index()].0
    }

    pub fn id(&self, block: Block) -> BlockId {
        self.ids
            .get(block.index())
            .copied()
            .unwrap_or(BlockId::NONE)
    }

    pub fn contains(&self, own: &Loop, block: Block) -> bool {
        own.contains(self.id(block))
    }

    /// Whether every edge into the header of `own` from outside it can be sent elsewhere.
    pub fn can_redirect_entries(&self, graph: &Graph<'_, '_>, cfg: &Cfg<'_>, own: &Loop) -> bool {
        (cfg.predecessors(self.header(own)).iter())
            .all(|&from| self.contains(own, from) || duplicate::can_redirect(graph, from))
    }

    /// Sends those edges to the new `block`, which then lies in the loops around `own`.
    pub fn redirect_entries(
        &mut self,
        graph: &mut Graph<'_, '_>,
        cfg: &Cfg<'_>,
        own: &Loop,
        block: Block,
    ) {
        let header = self.header(own);
        for &from in cfg.predecessors(header) {
            if !self.contains(own, from) {
                graph.redirect(from, &|old| if old == header { block } else { old });
            }
        }
        self.ids[block.index()] = own.header;
    }
}

/// Whether an edge leads back to `block`.
pub(super) fn is_header(cfg: &Cfg<'_>, block: Block) -> bool {
    let last = cfg.predecessors(block).last();
    last.is_some_and(|&last| cfg.position(last) >= cfg.position(block))
}

pub(super) fn rotate(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let Some(mut nest) = Nest::new(graph, cfg, scratch)? else {
        return Ok(());
    };
    let mut duplicator = Duplicator::new(scratch);
    // From the last, so that a copy leads to the copies of the headers after it.
    for own in nest.loops.iter().rev() {
        let header = nest.header(own);
        let exits = |block| {
            graph.terminator(block).opcode() == Opcode::Branch
                && graph
                    .successors(block)
                    .any(|next| !nest.contains(own, next))
        };
        let mut latches =
            (cfg.predecessors(header).iter()).filter(|&&from| nest.contains(own, from));
        if exits(header)
            && !latches.any(|&latch| exits(latch))
            && nest.can_redirect_entries(graph, cfg, own)
            && duplicate::cost(graph, header).is_some_and(|cost| cost <= MOST_COST)
        {
            let guard = duplicator.copy(graph, header, None)?;
            nest.redirect_entries(graph, cfg, own, guard);
        }
    }
    duplicator.finish(graph, scratch)
}
