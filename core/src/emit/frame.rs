//! The stack frame: the core packs its locals, and the target puts the rest around them.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Slot, SlotRisk};
use crate::mir::{FrameNeeds, MachineFunction, RegSet, SlotUse};
use crate::regalloc::Allocation;
use crate::support::sort_by_key;
use crate::target::Encoding;
use crate::{ensure, limits};

/// How many cells are tried for each slot, which keeps packing linear.
const OPEN_CELLS: usize = 24;

pub struct Frame<'s> {
    pub needs: FrameNeeds,
    /// The callee-saved registers that the function writes.
    pub saved: RegSet,
    /// The bytes of the widest register class in use.
    pub widest_class: u32,
    /// The bytes of the locals: the spill area, then the slots. They start at a multiple of `needs.alignment`.
    pub locals: u32,
    slot_offsets: &'s [u32],
    first_slot: u32,
    /// Set by the target: all the bytes that the function takes, how far it moves the stack pointer past its saved
    /// registers, and where the locals then start from the stack pointer.
    pub size: u32,
    pub adjustment: u32,
    pub locals_offset: i32,
}

impl<'s> Frame<'s> {
    pub(super) fn new(
        function: &MachineFunction<'_>,
        allocation: &Allocation<'_>,
        target: &dyn Encoding,
        region: Region<'s>,
    ) -> Result<Self> {
        let needs = function.needs;
        let (slot_offsets, slot_bytes) = pack_slots(function.slots, !needs.attributes.calls_returns_twice, region)?;
        let first_slot = allocation.spill_bytes.next_multiple_of(needs.alignment.max(1));
        let total =
            u64::from(first_slot) + u64::from(slot_bytes) + u64::from(needs.outgoing) + u64::from(needs.alignment);
        ensure!(total <= limits::FRAME_BYTES.into(), Limit, "the stack frame passes the limit of 1 GiB");
        let (saved, locals) = (allocation.used & target.registers().callee_saved, first_slot + slot_bytes);
        let classes = function.classes.iter().fold(0u32, |set, class| set | 1 << class.0);
        let in_use = target.registers().classes.iter().enumerate().filter(|(class, _)| classes >> class & 1 != 0);
        let widest_class = in_use.map(|(_, class)| class.bytes.into()).max().unwrap_or(0);
        let mut frame = Self {
            needs,
            saved,
            widest_class,
            locals,
            slot_offsets,
            first_slot,
            size: 0,
            adjustment: 0,
            locals_offset: 0,
        };
        target.lay_out(&mut frame);
        Ok(frame)
    }

    /// Where `slot` lies among the locals.
    #[inline]
    pub fn offset_of(&self, slot: Slot) -> u32 {
        self.first_slot + self.slot_offsets[slot.index()]
    }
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
