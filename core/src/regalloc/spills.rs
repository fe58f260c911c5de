//! After the walk: gives each spilled value a slot, and decides where it is saved.
//!
//! The walk noted a spill wherever it evicted a value. But a value is defined only once, so one store
//! right after its definition would serve for all of those. Whichever runs less often is kept.
//! Coalesced values share a slot, and slots whose lifetimes do not overlap share their bytes.

use super::critical_edges::Placement;
use super::liveness::Liveness;
use super::walk::Walk;
use super::{Action, Allocation, Edit, ScratchSlots, SpillSlot};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Slot, SlotRisk};
use crate::lower::frame::pack_slots;
use crate::mir::{ENTRY_FREQUENCY, EdgeId, MachineFunction, SlotUse, VReg};

/// A store in the coldest block still takes bytes.
const LEAST_COST: u32 = ENTRY_FREQUENCY / 8;

/// The memory that the edits of the walk need.
struct Demand<'s> {
    /// For each value, the summed frequencies of its spills.
    costs: &'s mut [u32],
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
    let Walk { function, liveness, .. } = &walk;
    let mut demand = Demand::of(&walk, starts, scratch)?;
    demand.find_lifetimes(function, liveness);
    let (offsets, size) = pack_slots(&demand.slots, !function.needs.attributes.calls_returns_twice, scratch)?;

    let spill_slots = region.generated(liveness.value_count(), |index| {
        let data = &liveness[VReg(index as u32)];
        let Some(&offset) = offsets.get(demand.slot_of[data.leader.index()].index()) else { return SpillSlot::UNUSED };
        let at_definition = function.graph.block(liveness.block_at(function, data.interval.start)).frequency;
        SpillSlot::new(offset, demand.costs[index] >= at_definition)
    })?;
    let stride = demand.scratch_bytes;
    let scratch_slots = ScratchSlots { offset: size.next_multiple_of(stride.max(1)), stride };
    let spill_bytes = scratch_slots.offset + stride * walk.scratch_slot_count;
    Ok(Allocation { edits: walk.edits, starts, spill_slots, placements, scratch_slots, spill_bytes, used: walk.used })
}

impl<'s> Demand<'s> {
    fn of(walk: &Walk<'_, '_, '_, '_>, starts: &[u32], scratch: Region<'s>) -> Result<Self> {
        let Walk { function, liveness, edits, .. } = walk;
        let mut demand = Self {
            costs: scratch.filled(liveness.value_count(), 0)?,
            slot_of: scratch.filled(liveness.value_count(), Slot::NONE)?,
            slots: Vec::new(scratch),
            scratch_bytes: 0,
        };
        let of_blocks = function.graph.block_ids().map(|block| function.graph.block(block).frequency);
        let of_edges = function.graph.edges.iter().map(|edge| edge.frequency);
        for (frequency, range) in of_blocks.chain(of_edges).zip(starts.windows(2)) {
            for Edit { value, action, .. } in (range[0]..range[1]).map(|index| edits[index as usize]) {
                let bytes = u32::from(walk.class(value).bytes);
                match action {
                    Action::Spill(_) => {
                        let cost = &mut demand.costs[value.index()];
                        *cost = cost.saturating_add(frequency.max(LEAST_COST));
                        demand.need_slot(liveness[value].leader, bytes)?;
                    }
                    Action::Load(_) | Action::Store(_) if !function.is_constant(value) => {
                        demand.need_slot(liveness[value].leader, bytes)?;
                    }
                    Action::SaveScratch(..) => demand.scratch_bytes = demand.scratch_bytes.max(bytes),
                    Action::Load(_) | Action::Store(_) | Action::Move { .. } | Action::LoadScratch(..) => {}
                }
            }
        }
        Ok(demand)
    }

    fn need_slot(&mut self, leader: VReg, bytes: u32) -> Result {
        if self.slot_of[leader.index()] == Slot::NONE {
            self.slot_of[leader.index()] = Slot(self.slots.len() as u32);
            self.slots.push(SlotUse { size: bytes, alignment: bytes, from: u32::MAX, to: 0, risk: SlotRisk::None })?;
        }
        Ok(())
    }

    /// Makes each slot last as long as any value that shares it.
    fn find_lifetimes(&mut self, function: &MachineFunction<'_>, liveness: &Liveness<'_>) {
        let mut cover = |value: VReg, from: u32, to: u32| {
            if let Some(slot) = self.slots.get_mut(self.slot_of[liveness[value].leader.index()].index()) {
                slot.from = slot.from.min(from);
                slot.to = slot.to.max(to);
            }
        };
        for value in (0..liveness.value_count() as u32).map(VReg) {
            cover(value, liveness[value].interval.start, liveness[value].interval.end);
        }
        // An edge writes the slots of parameters before it has read all its arguments, so those slots
        // must already be in use at the end of the edge's source.
        for (edge, data) in (0..).map(EdgeId).zip(function.graph.edges.iter()) {
            let end = function.graph.block(data.from).end;
            for (param, _) in function.bindings(edge) {
                cover(param, end, end);
            }
        }
    }
}
