//! Lays out the locals of a stack frame: the spill area, and the slots above it.
//!
//! Firmware has little stack, so slots whose lifetimes do not overlap share their bytes. Each slot
//! goes into a *cell*, in one greedy pass, and the cells are then placed side by side. The target
//! adds saved registers and outgoing arguments around them.

use super::conventions::saved_registers;
use super::registers::usable;
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::SlotRisk;
use crate::mir::{Frame, FrameNeeds, RegSet, SlotUse};
use crate::support::{TRAPS, sort_by_key};
use crate::target::Encoder;
use crate::{ensure, limits};

/// How many cells are tried for each slot, which keeps packing linear.
const OPEN_CELLS: usize = 24;

/// What register allocation asks of the frame.
#[derive(Clone, Copy)]
pub struct RegisterUse {
    /// Every register that the function writes.
    pub written: RegSet,
    pub spill_bytes: u32,
    /// A bit for each register class that has a value.
    pub classes: u32,
}

/// Packs `slots` above the spill area, and has the target complete the frame.
pub fn lay_out<'s>(
    needs: FrameNeeds,
    slots: &[SlotUse],
    mut registers: RegisterUse,
    target: &dyn Encoder,
    region: Region<'s>,
) -> Result<Frame<'s>> {
    if TRAPS && needs.catches {
        // A catching call restores the frame's own registers, which the target saves in any case.
        registers.written -= target.reserved(&needs) & target.registers().callee_saved;
    }
    if needs.attributes.extensions().saves_all {
        registers.written |= target.registers().callee_saved & usable(target, &needs);
    }
    if needs.attributes.extensions().is_naked {
        ensure!(
            slots.is_empty() && registers.spill_bytes == 0 && !needs.makes_calls && !needs.dynamic,
            Unsupported,
            "a naked function needs a frame"
        );
        registers.written = RegSet::EMPTY;
    }
    let (slot_offsets, slot_bytes) =
        pack_slots(slots, !needs.attributes.calls_returns_twice, region)?;
    let first_slot = registers
        .spill_bytes
        .next_multiple_of(needs.alignment.max(1));
    let total: u64 = [first_slot, slot_bytes, needs.outgoing, needs.alignment]
        .map(u64::from)
        .iter()
        .sum();
    ensure!(
        total <= limits::FRAME_BYTES.into(),
        Limit,
        "the stack frame passes the limit of 1 GiB"
    );
    let classes = target.registers().classes.iter().enumerate();
    let in_use = classes.filter(|(class, _)| registers.classes >> class & 1 != 0);
    let mut frame = Frame {
        needs,
        saved: saved_registers(target, &needs, registers.written)?,
        widest_class: in_use
            .map(|(_, class)| class.bytes.into())
            .max()
            .unwrap_or(0),
        locals: first_slot + slot_bytes,
        slot_offsets,
        first_slot,
        size: 0,
        adjustment: 0,
        locals_offset: 0,
    };
    target.lay_out(&mut frame);
    Ok(frame)
}

/// Bytes of the frame that several slots take turns in.
#[derive(Clone, Copy)]
struct Cell {
    size: u32,
    alignment: u32,
    /// When the lifetime of its latest slot ends.
    busy_until: u32,
    risk: SlotRisk,
    offset: u32,
}

/// The offset of each slot, and the bytes that all take. With `may_share`, slots whose lifetimes do
/// not overlap may get the same bytes.
pub fn pack_slots<'s>(
    slots: &[SlotUse],
    may_share: bool,
    region: Region<'s>,
) -> Result<(&'s [u32], u32)> {
    let offsets = region.filled(slots.len(), 0)?;
    let total = region.nested(|scratch| -> Result<u32> {
        let cell_of = scratch.filled(slots.len(), 0)?;
        let cells = assign_cells(slots, may_share, cell_of, scratch)?;
        let total = place_cells(cells, scratch)?;
        for (offset, &cell) in offsets.iter_mut().zip(&*cell_of) {
            *offset = cells[cell as usize].offset;
        }
        Ok(total)
    })?;
    Ok((offsets, total))
}

/// Takes the slots in the order in which they start, and gives each the free cell that is nearest
/// to it in size, or else a new one.
fn assign_cells<'s>(
    slots: &[SlotUse],
    may_share: bool,
    cell_of: &mut [u32],
    scratch: Region<'s>,
) -> Result<&'s mut [Cell]> {
    let order = scratch.generated(slots.len(), |index| index as u32)?;
    sort_by_key(order, |&index| {
        u64::from(slots[index as usize].from) << 32 | u64::from(index)
    });
    let mut cells: Vec<'_, Cell> = Vec::with_capacity(scratch, slots.len())?;
    let mut open = heapless::Vec::<u32, OPEN_CELLS>::new();
    for &index in &*order {
        let slot = slots[index as usize];
        let suits =
            |cell: &Cell| may_share && cell.busy_until < slot.from && cell.risk == slot.risk;
        let free = open
            .iter()
            .copied()
            .filter(|&cell| suits(&cells[cell as usize]));
        let nearest = free.min_by_key(|&cell| cells[cell as usize].size.abs_diff(slot.size));
        let chosen = nearest.unwrap_or(cells.len() as u32);
        if nearest.is_none() {
            cells.push(Cell {
                size: 1,
                alignment: 1,
                busy_until: 0,
                risk: slot.risk,
                offset: 0,
            })?;
            // When too many are open, the one that stays busy longest is no longer tried.
            if open.push(chosen).is_err()
                && let Some(busiest) = open
                    .iter_mut()
                    .max_by_key(|cell| cells[**cell as usize].busy_until)
            {
                *busiest = chosen;
            }
        }
        let cell = &mut cells[chosen as usize];
        cell.size = cell.size.max(slot.size);
        cell.alignment = cell.alignment.max(slot.alignment);
        cell.busy_until = slot.to;
        cell_of[index as usize] = chosen;
    }
    Ok(cells.into_slice())
}

/// Sets each cell's offset, and returns the bytes that all take. Small cells come first, where
/// offsets encode shortest, except that each lies below all those with a greater risk of overflow.
fn place_cells(cells: &mut [Cell], scratch: Region<'_>) -> Result<u32> {
    let order = scratch.generated(cells.len(), |index| index as u32)?;
    sort_by_key(order, |&index| {
        // A size has at most 31 bits, and an index 21.
        let Cell { risk, size, .. } = cells[index as usize];
        (risk as u64) << 56 | u64::from(size) << 24 | u64::from(index)
    });
    let mut total = 0u32;
    for &index in &*order {
        let cell = &mut cells[index as usize];
        cell.offset = total.next_multiple_of(cell.alignment);
        total = cell.offset.saturating_add(cell.size);
        ensure!(
            total <= limits::FRAME_BYTES,
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
    }
    Ok(total)
}
