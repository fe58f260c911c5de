//! The stack frame: the core packs its locals, and the target puts the rest around them.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::SlotRisk;
use crate::mir::{Frame, FrameNeeds, RegSet, SlotUse};
use crate::support::sort_by_key;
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
    registers: RegisterUse,
    target: &dyn Encoder,
    region: Region<'s>,
) -> Result<Frame<'s>> {
    let (slot_offsets, slot_bytes) = pack_slots(slots, !needs.attributes.calls_returns_twice, region)?;
    let first_slot = registers.spill_bytes.next_multiple_of(needs.alignment.max(1));
    let total: u64 = [first_slot, slot_bytes, needs.outgoing, needs.alignment].map(u64::from).iter().sum();
    ensure!(total <= limits::FRAME_BYTES.into(), Limit, "the stack frame passes the limit of 1 GiB");
    let classes = target.registers().classes.iter().enumerate();
    let in_use = classes.filter(|(class, _)| registers.classes >> class & 1 != 0);
    let mut frame = Frame {
        needs,
        saved: registers.written & target.registers().callee_saved,
        widest_class: in_use.map(|(_, class)| class.bytes.into()).max().unwrap_or(0),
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

/// Bytes that slots take turns in.
#[derive(Clone, Copy)]
struct Cell {
    size: u32,
    alignment: u32,
    busy_until: u32,
    risk: SlotRisk,
}

/// The offset of each slot, and the bytes that all take. Small slots come first, where offsets encode shortest,
/// except that each lies below all those with a greater risk of overflow.
pub fn pack_slots<'s>(slots: &[SlotUse], may_share: bool, region: Region<'s>) -> Result<(&'s [u32], u32)> {
    // Each slot's cell, until the cells are placed.
    let offsets = region.filled(slots.len(), 0)?;
    let total = region.nested(|scratch| {
        let order = scratch.generated(slots.len(), |index| index as u32)?;
        sort_by_key(order, |&index| u64::from(slots[index as usize].from) << 32 | u64::from(index));
        let mut cells: Vec<'_, Cell> = Vec::with_capacity(scratch, slots.len())?;
        let mut open = heapless::Vec::<u32, OPEN_CELLS>::new();
        for index in order.iter().map(|&index| index as usize) {
            let slot = slots[index];
            let suits = |cell: &Cell| may_share && cell.busy_until < slot.from && cell.risk == slot.risk;
            let free = open.iter().copied().filter(|&cell| suits(&cells[cell as usize]));
            let cell =
                free.min_by_key(|&cell| cells[cell as usize].size.abs_diff(slot.size)).unwrap_or(cells.len() as u32);
            if cell as usize == cells.len() {
                cells.push(Cell { size: 0, alignment: 1, busy_until: 0, risk: slot.risk })?;
                if let Err(cell) = open.push(cell) {
                    open.iter_mut()
                        .max_by_key(|cell| cells[**cell as usize].busy_until)
                        .into_iter()
                        .for_each(|last| *last = cell);
                }
            }
            let Cell { size, alignment, .. } = cells[cell as usize];
            cells[cell as usize] = Cell {
                size: size.max(slot.size).max(1),
                alignment: alignment.max(slot.alignment),
                busy_until: slot.to,
                risk: slot.risk,
            };
            offsets[index] = cell;
        }

        let order = &mut order[..cells.len()];
        order.iter_mut().enumerate().for_each(|(index, cell)| *cell = index as u32);
        sort_by_key(order, |&index| {
            // A size has at most 31 bits, and an index 21.
            let Cell { risk, size, .. } = cells[index as usize];
            (risk as u64) << 56 | u64::from(size) << 24 | u64::from(index)
        });
        let mut total = 0u32;
        for &cell in order.iter() {
            let cell = &mut cells[cell as usize];
            // From here on, `busy_until` is the cell's offset.
            cell.busy_until = total.next_multiple_of(cell.alignment);
            total = cell.busy_until.saturating_add(cell.size);
            ensure!(total <= limits::FRAME_BYTES, Limit, "the stack frame passes the limit of 1 GiB");
        }
        offsets.iter_mut().for_each(|offset| *offset = cells[*offset as usize].busy_until);
        Ok(total)
    })?;
    Ok((offsets, total))
}
