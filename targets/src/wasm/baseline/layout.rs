//! The order of the blocks, and the scopes around them.
//!
//! A `loop` is one piece of the text, so the tier's usual order will not do. This one is that of
//! machine IR's graph, found without the graph's edges and frequencies.

use dagling_core::arena::{Region, Vec};
use dagling_core::baseline::Order;
use dagling_core::error::Result;
use dagling_core::ir::analysis::{Cfg, find_loops};
use dagling_core::ir::{Block, Function, Opcode};
use dagling_core::mir::{BlockId, Loop, LoopId};

use crate::wasm::roles;
use crate::wasm::scopes::{Outline, Scopes};

pub struct Layout<'s> {
    pub order: Order<'s>,
    /// For each block of the IR, its position in the order; none if it is unreachable.
    pub ids: &'s [BlockId],
    pub loops: &'s [Loop],
    pub scopes: Scopes<'s>,
    /// The blocks whose addresses are taken, reachable or not.
    pub labelled: &'s [Block],
}

impl<'s> Layout<'s> {
    #[inline(never)]
    pub fn new(function: &Function<'_>, region: Region<'s>) -> Result<Self> {
        let ids = region.filled(function.block_count(), BlockId::NONE)?;
        let (blocks, loops, scopes) = region.scratch(|scratch| -> Result<_> {
            let cfg = Cfg::new(function, scratch)?;
            region.burn(ids.len() + cfg.edge_count())?;
            let blocks = region.filled(cfg.order.len(), Block::NONE)?;
            let unset = Outline {
                earliest: BlockId(0),
                in_loop: LoopId::NONE,
                may_fall: false,
            };
            let outlines = scratch.filled(blocks.len(), unset)?;
            let place = |block, id: BlockId, in_loop| {
                blocks[id.index()] = block;
                outlines[id.index()].in_loop = in_loop;
            };
            let loops = scratch
                .nested(|scratch| find_loops(function, &cfg, ids, place, region, scratch))?;
            for (outline, &block) in outlines.iter_mut().zip(&*blocks) {
                let sources = cfg.predecessors(block).iter();
                let earliest = sources.map(|source| ids[source.index()]).min();
                outline.earliest = earliest.unwrap_or(BlockId(0));
                outline.may_fall = matches!(
                    function.terminator(block).opcode(),
                    Opcode::Jump | Opcode::Branch | Opcode::Invoke
                );
            }
            let roles = roles::of_ir(function, blocks, ids, region)?;
            Ok((
                blocks,
                loops,
                Scopes::new(outlines, loops, roles, region, scratch)?,
            ))
        })?;
        let mut labelled = Vec::new(region);
        for block in (0..ids.len() as u32).map(Block) {
            if function.block(block).address_taken {
                labelled.push(block)?;
            }
        }
        Ok(Self {
            order: Order::given(function, blocks, region)?,
            ids,
            loops,
            scopes,
            labelled: labelled.into_slice(),
        })
    }
}
