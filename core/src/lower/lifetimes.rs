//! When each stack slot holds something, so that slots which are never in use together can share
//! their bytes.
//!
//! Time counts instructions through the blocks in their order. A slot's lifetime is one interval of
//! it, which covers the slot's markers and every block that a start marker reaches without passing
//! an end. A lifetime that is too long is always safe, so the search may give up when its budget
//! runs out.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Function, Opcode};
use crate::mir::SlotUse;
use crate::support::{READS_LLVM, sort_by_key};

/// Edges followed for each instruction of the function; past that, slots last for the whole of it.
const BUDGET: usize = 16;

#[derive(Clone, Copy)]
struct Marker {
    slot: u32,
    time: u32,
    block: Block,
    is_start: bool,
}

#[derive(Clone, Copy)]
struct BlockTime {
    start: u32,
    /// The latest slot whose search has reached this block, or must stop at it.
    seen_for: u32,
}

pub(crate) fn duration(function: &Function<'_>, block: Block) -> u32 {
    function.block(block).end - function.block(block).start + 1
}

/// The function's slots, each with its lifetime. `order` has the reachable blocks.
#[inline(never)]
pub(crate) fn slots<'s>(
    function: &Function<'_>,
    order: &mut dyn Iterator<Item = Block>,
    region: Region<'s>,
) -> Result<&'s mut [SlotUse]> {
    let slots = permanent_slots(function, region)?;
    if READS_LLVM && slots.len() > 1 && !function.attributes().has_unmarked_lifetime {
        region.nested(|scratch| narrow_spans(function, order, slots, scratch))?;
    }
    Ok(slots)
}

/// The function's slots, each lasting for all of it.
pub(crate) fn permanent_slots<'s>(
    function: &Function<'_>,
    region: Region<'s>,
) -> Result<&'s mut [SlotUse]> {
    region.generated(function.slots.len(), |index| {
        SlotUse::permanent(function.slots[index])
    })
}

fn narrow_spans(
    function: &Function<'_>,
    order: &mut dyn Iterator<Item = Block>,
    slots: &mut [SlotUse],
    scratch: Region<'_>,
) -> Result {
    let blocks = scratch.filled(
        function.block_count(),
        BlockTime {
            start: 0,
            seen_for: u32::MAX,
        },
    )?;
    let mut markers = Vec::new(scratch);
    let mut start = 0;
    for block in order {
        blocks[block.index()].start = start;
        for (value, inst) in function.body(block).filter(|(_, inst)| {
            matches!(inst.opcode(), Opcode::LifetimeStart | Opcode::LifetimeEnd)
        }) {
            let time = start + value.0 - function.block(block).start;
            markers.push(Marker {
                slot: inst.detail(),
                time,
                block,
                is_start: inst.opcode() == Opcode::LifetimeStart,
            })?;
        }
        start += duration(function, block);
    }
    sort_by_key(&mut markers, |marker| {
        u64::from(marker.slot) << 32 | u64::from(marker.time)
    });

    let mut work = Vec::new(scratch);
    let mut budget = BUDGET * function.value_count();
    for own in markers
        .chunk_by(|one, other| one.slot == other.slot)
        .filter(|own| own.iter().any(|marker| marker.is_start))
    {
        let slot = own[0].slot;
        let mut from = own[0].time;
        let mut to = own[own.len() - 1].time;
        for in_block in own.chunk_by(|one, other| one.block == other.block) {
            let last = in_block[in_block.len() - 1];
            blocks[last.block.index()].seen_for = slot;
            if last.is_start {
                work.push(last.block)?;
            }
        }
        while let Some(block) = work.pop() {
            to = to.max(blocks[block.index()].start + duration(function, block));
            for successor in function.successors(block) {
                let Some(left) = budget.checked_sub(1) else {
                    return Ok(());
                };
                let entered = &mut blocks[successor.index()];
                budget = left;
                from = from.min(entered.start);
                if core::mem::replace(&mut entered.seen_for, slot) != slot {
                    work.push(successor)?;
                }
            }
        }
        slots[slot as usize].from = from;
        slots[slot as usize].to = to;
    }
    Ok(())
}
