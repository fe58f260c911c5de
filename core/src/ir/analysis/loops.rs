//! Finds loops, and an order of blocks in which each loop is contiguous.
//!
//! The register allocator and the emitter want to treat a loop as a range of blocks. Headers are
//! taken from the innermost out. Each gathers its loop by walking back from its latches, and an
//! inner loop that was gathered already counts as one block, by union-find.
//!
//! In the resulting order each block follows its dominators, and every backward edge goes to the
//! header of a loop around it. That holds in irreducible flow too, where a loop also has side
//! entries.

use super::Cfg;
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::index_type;
use crate::ir::{Block, Function};

index_type! {
    /// A reachable block, by its position in the order that [`find_loops`] gives.
    BlockId
}

index_type! {
    /// A loop, by its position in the list that [`find_loops`] gives.
    LoopId
}

/// The blocks from `header` up to `end`. In irreducible flow a loop can have side entries.
#[derive(Clone, Copy, Debug)]
pub struct Loop {
    pub header: BlockId,
    pub end: BlockId,
    pub parent: LoopId,
    /// One for an innermost loop.
    pub height: u32,
}

impl Loop {
    pub fn contains(&self, block: BlockId) -> bool {
        (self.header..self.end).contains(&block)
    }
}

#[derive(Clone, Copy)]
struct Nesting {
    /// The header of the innermost loop around the block, apart from the block's own.
    header: Block,
    /// Leads toward the outermost header found so far.
    shortcut: Block,
    /// The blocks in the loop that this one heads; one if it heads none.
    size: u32,
    height: u32,
    /// The latest of the side entries into the loop that this block heads.
    side_entry: u32,
    /// The loop that this block heads, once it is placed.
    own_loop: LoopId,
}

/// An edge into the middle of a loop. It counts as one to the header when an outer loop is
/// gathered.
#[derive(Clone, Copy)]
struct SideEntry {
    from: Block,
    earlier: u32,
}

/// Returns the loops, outer ones first, and sets the position of each reachable block in `ids`.
/// `place` hears each block with its position and its innermost loop.
pub fn find_loops<'m>(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    ids: &mut [BlockId],
    mut place: impl FnMut(Block, BlockId, LoopId),
    region: Region<'m>,
    scratch: Region<'_>,
) -> Result<&'m [Loop]> {
    let alone = Nesting {
        header: Block::NONE,
        shortcut: Block::NONE,
        size: 1,
        height: 0,
        side_entry: u32::MAX,
        own_loop: LoopId::NONE,
    };
    let nesting = scratch.filled(ids.len(), alone)?;
    let mut work = Vec::new(scratch);
    let mut sides = Vec::new(scratch);
    let mut count = 0;
    for &header in cfg.order.iter().rev() {
        for successor in function.successors(header) {
            let entered = outermost(nesting, successor);
            if entered != successor {
                let earlier = core::mem::replace(
                    &mut nesting[entered.index()].side_entry,
                    sides.len() as u32,
                );
                sides.push(SideEntry {
                    from: header,
                    earlier,
                })?;
            }
        }
        count += usize::from(gather(cfg, header, nesting, &sides, &mut work)?);
    }

    // Each loop reserves as many positions as it has blocks, and hands them out in reverse
    // postorder.
    let mut loops: Vec<'m, Loop> = Vec::with_capacity(region, count)?;
    let next_free = scratch.filled(count, 0)?;
    let mut next_outside = 0;
    for &block in cfg.order {
        let Nesting {
            header,
            size,
            height,
            ..
        } = nesting[block.index()];
        let mut in_loop = nesting
            .get(header.index())
            .map_or(LoopId::NONE, |around| around.own_loop);
        let next = next_free
            .get_mut(in_loop.index())
            .unwrap_or(&mut next_outside);
        let id = BlockId(core::mem::replace(next, *next + size));
        if height > 0 {
            loops.push(Loop {
                header: id,
                end: BlockId(id.0 + size),
                parent: in_loop,
                height,
            })?;
            in_loop = LoopId(loops.len() as u32 - 1);
            next_free[in_loop.index()] = id.0 + 1;
            nesting[block.index()].own_loop = in_loop;
        }
        ids[block.index()] = id;
        place(block, id, in_loop);
    }
    Ok(loops.into_slice())
}

/// Collects the loop of `header`, if it heads one, by walking back from its latches. Inner loops
/// are already collapsed.
fn gather(
    cfg: &Cfg<'_>,
    header: Block,
    nesting: &mut [Nesting],
    sides: &[SideEntry],
    work: &mut Vec<'_, Block>,
) -> Result<bool> {
    let mut next = Some(header);
    while let Some(member) = next {
        let mut direct = cfg.predecessors(member).iter();
        let mut side = nesting[member.index()].side_entry;
        let mut by_side = || {
            sides
                .get(side as usize)
                .inspect(|entry| side = entry.earlier)
                .map(|entry| &entry.from)
        };
        while let Some(&predecessor) = direct
            .find(|&&block| cfg.is_ancestor(header, block))
            .or_else(&mut by_side)
        {
            let outermost = outermost(nesting, predecessor);
            let mut inner = Nesting {
                size: 0,
                height: 0,
                ..nesting[header.index()]
            };
            if outermost != header {
                inner = nesting[outermost.index()];
                nesting[outermost.index()] = Nesting {
                    header,
                    shortcut: header,
                    ..inner
                };
                work.push(outermost)?;
            }
            let own = &mut nesting[header.index()];
            own.size += inner.size;
            own.height = own.height.max(inner.height + 1);
        }
        next = work.pop();
    }
    Ok(nesting[header.index()].height > 0)
}

fn outermost(nesting: &mut [Nesting], block: Block) -> Block {
    let mut root = block;
    while nesting[root.index()].shortcut != Block::NONE {
        root = nesting[root.index()].shortcut;
    }
    let mut step = block;
    while step != root {
        step = core::mem::replace(&mut nesting[step.index()].shortcut, root);
    }
    root
}
