//! Finds loops, and orders blocks so that each loop is contiguous and each block follows its dominators. Every
//! backward edge then goes to the header of a loop around it, even in irreducible flow.

use super::{BlockId, Loop, LoopId, MachineBlock};
use crate::arena::{Region, Vec};
use crate::cfg::Cfg;
use crate::error::Result;
use crate::ir::{Block, Function};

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
}

/// An edge into the middle of a loop. It counts as one to the header when an outer loop is gathered.
#[derive(Clone, Copy)]
struct SideEntry {
    from: Block,
    earlier: u32,
}

/// Sets each block's `source` and `in_loop`, and each source's place in `ids`.
pub(super) fn arrange<'m>(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    blocks: &mut [MachineBlock],
    ids: &mut [BlockId],
    region: Region<'m>,
    scratch: Region<'_>,
) -> Result<&'m [Loop]> {
    let alone = Nesting { header: Block::NONE, shortcut: Block::NONE, size: 1, height: 0, side_entry: u32::MAX };
    let (nesting, mut work, mut sides) = (scratch.filled(ids.len(), alone)?, Vec::new(scratch), Vec::new(scratch));
    let mut count = 0;
    for &header in cfg.order.iter().rev() {
        for successor in function.successors(header) {
            let entered = outermost(nesting, successor);
            if entered != successor {
                let earlier = core::mem::replace(&mut nesting[entered.index()].side_entry, sides.len() as u32);
                sides.push(SideEntry { from: header, earlier })?;
            }
        }
        count += usize::from(gather(cfg, header, nesting, &sides, &mut work)?);
    }

    let mut loops: Vec<'m, Loop> = Vec::with_capacity(region, count)?;
    let mut next_outside = 0;
    for &block in cfg.order {
        let Nesting { header, size, height, .. } = nesting[block.index()];
        // A placed header's size becomes the next free place in its loop.
        let next = nesting.get_mut(header.index()).map_or(&mut next_outside, |around| &mut around.size);
        let id = BlockId(core::mem::replace(next, *next + size));
        nesting[block.index()].size = id.0 + 1;
        let mut in_loop = ids.get(header.index()).map_or(LoopId::NONE, |header| blocks[header.index()].in_loop);
        if height > 0 {
            loops.push(Loop { header: id, end: BlockId(id.0 + size), parent: in_loop, height })?;
            in_loop = LoopId(loops.len() as u32 - 1);
        }
        ids[block.index()] = id;
        (blocks[id.index()].source, blocks[id.index()].in_loop) = (block, in_loop);
    }
    Ok(loops.into_slice())
}

/// Collects the loop of `header`, if it heads one, by walking back from its latches. Inner loops are already collapsed.
fn gather(
    cfg: &Cfg<'_>,
    header: Block,
    nesting: &mut [Nesting],
    sides: &[SideEntry],
    work: &mut Vec<'_, Block>,
) -> Result<bool> {
    let mut next = Some(header);
    while let Some(member) = next {
        let (mut direct, mut side) = (cfg.predecessors(member).iter(), nesting[member.index()].side_entry);
        let mut by_side = || sides.get(side as usize).inspect(|entry| side = entry.earlier).map(|entry| &entry.from);
        while let Some(&predecessor) = direct.find(|&&block| cfg.is_ancestor(header, block)).or_else(&mut by_side) {
            let outermost = outermost(nesting, predecessor);
            let mut inner = Nesting { size: 0, height: 0, ..nesting[header.index()] };
            if outermost != header {
                inner = nesting[outermost.index()];
                nesting[outermost.index()] = Nesting { header, shortcut: header, ..inner };
                work.push(outermost)?;
            }
            let own = &mut nesting[header.index()];
            (own.size, own.height) = (own.size + inner.size, own.height.max(inner.height + 1));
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
