//! After the walk: gives each spilled value a slot, and decides where it is saved.
//!
//! The walk noted a spill wherever it evicted a value. But a value is defined only once, so one
//! store right after its definition would serve for all of those. Whichever runs less often is
//! kept. Coalesced values share a slot, and slots whose lifetimes do not overlap share their bytes.

use super::critical_edges::Placement;
use super::liveness::Liveness;
use super::walk::Walk;
use super::{Action, Allocation, Edit, ScratchSlots, SpillSlot};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Slot, SlotRisk};
use crate::lower::frame::pack_slots;
use crate::mir::{ENTRY_FREQUENCY, EdgeId, MachineFunction, SlotUse, VReg};
use crate::support::{TUNES, sort_by_key};

/// A store in the coldest block still takes bytes.
const LEAST_COST: u32 = ENTRY_FREQUENCY / 8;

/// Offsets below this encode shortest on every target.
const NEAR_BYTES: u32 = 64;

/// The memory that the edits of the walk need.
struct Demand<'s> {
    /// For the leader of each coalesced set, its position in `slots`, if it has one.
    slot_of: &'s mut [Slot],
    slots: Vec<'s, SlotUse>,
    /// The bytes of the widest value that is ever in a scratch slot.
    scratch_bytes: u32,
}

pub(super) fn assign<'m>(
    walk: Walk<'_, '_, 'm, '_>,
    starts: &'m [u32],
    placements: &'m mut [Placement],
    region: Region<'m>,
    scratch: Region<'_>,
) -> Result<Allocation<'m>> {
    let spill_slots = region.filled(walk.liveness.value_count(), SpillSlot::UNUSED)?;
    let scratch_slots =
        scratch.nested(|scratch| place_slots(&walk, starts, spill_slots, scratch))?;
    scratch.nested(|scratch| choose_stores(&walk, starts, spill_slots, scratch))?;
    let spill_bytes = scratch_slots.offset + scratch_slots.stride * walk.scratch_slot_count;
    Ok(Allocation {
        edits: walk.edits,
        starts,
        spill_slots,
        placements,
        scratch_slots,
        spill_bytes,
        used: walk.used,
    })
}

/// Gives each value that needs a slot its offset. The scratch slots follow those.
fn place_slots(
    walk: &Walk<'_, '_, '_, '_>,
    starts: &[u32],
    spill_slots: &mut [SpillSlot],
    scratch: Region<'_>,
) -> Result<ScratchSlots> {
    let Walk {
        function, liveness, ..
    } = walk;
    let mut demand = Demand::of(walk, starts, scratch)?;
    demand.find_lifetimes(function, liveness);
    let (offsets, size) = pack_slots(
        &demand.slots,
        !function.needs.attributes.calls_returns_twice,
        scratch,
    )?;
    let offsets = if TUNES && size > NEAR_BYTES {
        demand.busiest_first(walk, starts, offsets, scratch)?
    } else {
        offsets
    };
    for (value, slot) in (0..).map(VReg).zip(spill_slots) {
        if let Some(&offset) = offsets.get(demand.slot_of[liveness[value].leader.index()].index()) {
            *slot = SpillSlot::at(offset);
        }
    }
    let stride = demand.scratch_bytes;
    Ok(ScratchSlots {
        offset: size.next_multiple_of(stride.max(1)),
        stride,
    })
}

/// Marks the values for which one store at the definition runs no more often than their spills, or
/// all if size matters more.
fn choose_stores(
    walk: &Walk<'_, '_, '_, '_>,
    starts: &[u32],
    spill_slots: &mut [SpillSlot],
    scratch: Region<'_>,
) -> Result {
    let Walk {
        function, liveness, ..
    } = walk;
    let costs = scratch.filled(liveness.value_count(), 0u32)?;
    for (frequency, Edit { value, action, .. }) in edits(walk, starts) {
        if let Action::Spill(_) = action {
            let cost = &mut costs[value.index()];
            *cost = cost.saturating_add(frequency.max(LEAST_COST));
            let home = liveness.block_at(function, liveness[value].interval.start);
            if *cost >= function.graph.block(home).frequency
                || function.needs.attributes.prefers_size()
            {
                spill_slots[value.index()].fill_at_definition();
            }
        }
    }
    Ok(())
}

/// Each edit, with the frequency of its block or edge.
fn edits(walk: &Walk<'_, '_, '_, '_>, starts: &[u32]) -> impl Iterator<Item = (u32, Edit)> {
    let graph = &walk.function.graph;
    let of_blocks = graph.block_ids().map(|block| graph.block(block).frequency);
    let of_edges = graph.edges.iter().map(|edge| edge.frequency);
    of_blocks
        .chain(of_edges)
        .zip(starts.windows(2))
        .flat_map(|(frequency, range)| (range[0]..range[1]).map(move |index| (frequency, index)))
        .map(|(frequency, index)| (frequency, walk.edits[index as usize]))
}

impl<'s> Demand<'s> {
    fn of(walk: &Walk<'_, '_, '_, '_>, starts: &[u32], scratch: Region<'s>) -> Result<Self> {
        let Walk {
            function, liveness, ..
        } = walk;
        let slot_of = scratch.filled(liveness.value_count(), Slot::NONE)?;
        let mut demand = Self {
            slot_of,
            slots: Vec::new(scratch),
            scratch_bytes: 0,
        };
        for (_, Edit { value, action, .. }) in edits(walk, starts) {
            let bytes = u32::from(walk.class(value).bytes);
            match action {
                Action::Spill(_) => demand.need_slot(liveness[value].leader, bytes)?,
                Action::Load(_) | Action::Store(_) if !function.is_constant(value) => {
                    demand.need_slot(liveness[value].leader, bytes)?;
                }
                Action::SaveScratch(..) => demand.scratch_bytes = demand.scratch_bytes.max(bytes),
                Action::Load(_)
                | Action::Store(_)
                | Action::Move { .. }
                | Action::LoadScratch(..) => {}
            }
        }
        Ok(demand)
    }

    fn need_slot(&mut self, leader: VReg, bytes: u32) -> Result {
        if self.slot_of[leader.index()] == Slot::NONE {
            self.slot_of[leader.index()] = Slot(self.slots.len() as u32);
            self.slots.push(SlotUse {
                size: bytes,
                alignment: bytes,
                from: u32::MAX,
                to: 0,
                risk: SlotRisk::None,
            })?;
        }
        Ok(())
    }

    /// `offsets`, with the places that are accessed most moved to the start of the area.
    /// Only places of one size are exchanged.
    fn busiest_first(
        &self,
        walk: &Walk<'_, '_, '_, '_>,
        starts: &[u32],
        offsets: &[u32],
        scratch: Region<'s>,
    ) -> Result<&'s [u32]> {
        #[derive(Clone, Copy)]
        struct Cell {
            offset: u32,
            size: u32,
            accesses: u32,
        }

        let mut cells = Vec::with_capacity(scratch, offsets.len())?;
        for (&offset, slot) in offsets.iter().zip(self.slots.iter()) {
            cells.push(Cell {
                offset,
                size: slot.size,
                accesses: 0,
            })?;
        }
        // Of the slots that share a place, the largest stands for it.
        sort_by_key(&mut cells, |cell| {
            u64::from(cell.offset) << 32 | u64::from(!cell.size)
        });
        let mut count = 0;
        for index in 0..cells.len() {
            if count == 0 || cells[count - 1].offset != cells[index].offset {
                cells[count] = cells[index];
                count += 1;
            }
        }
        let cells = &mut cells[..count];
        let position = |cells: &[Cell], offset| cells.partition_point(|cell| cell.offset < offset);
        for (_, Edit { value, action, .. }) in edits(walk, starts) {
            if !matches!(action, Action::Move { .. })
                && let Some(&offset) =
                    offsets.get(self.slot_of[walk.liveness[value].leader.index()].index())
            {
                cells[position(cells, offset)].accesses += 1;
            }
        }
        let moved = scratch.filled(count, 0)?;
        let ranked = scratch.copied(cells)?;
        let mut places = cells.iter();
        for equals in ranked.chunk_by_mut(|one, other| one.size == other.size) {
            sort_by_key(equals, |cell| {
                u64::from(!cell.accesses) << 32 | u64::from(cell.offset)
            });
            for (cell, place) in equals.iter().zip(&mut places) {
                moved[position(cells, cell.offset)] = place.offset;
            }
        }
        Ok(scratch.generated(offsets.len(), |index| {
            moved[position(cells, offsets[index])]
        })?)
    }

    /// Makes each slot last as long as any value that shares it.
    fn find_lifetimes(&mut self, function: &MachineFunction<'_>, liveness: &Liveness<'_>) {
        let mut cover = |value: VReg, from: u32, to: u32| {
            if let Some(slot) = self
                .slots
                .get_mut(self.slot_of[liveness[value].leader.index()].index())
            {
                slot.from = slot.from.min(from);
                slot.to = slot.to.max(to);
            }
        };
        for value in (0..liveness.value_count() as u32).map(VReg) {
            cover(
                value,
                liveness[value].interval.start,
                liveness[value].interval.end,
            );
        }
        // An edge writes the slots of parameters before it has read all its arguments, so those
        // slots must already be in use at the end of the edge's source.
        for (edge, data) in (0..).map(EdgeId).zip(function.graph.edges.iter()) {
            let end = function.graph.block(data.from).end;
            for (param, _) in function.bindings(edge) {
                cover(param, end, end);
            }
        }
    }
}
