//! Repairs each edge, so that the state at the end of its source becomes the state at the start of
//! its target.
//!
//! That is one parallel move between registers and spill slots, in three steps that keep any source
//! from being overwritten before it is read. Slots are written first, while every register still
//! holds what the source's state says. Then registers trade places. Last, the remaining registers
//! are loaded.

use super::Action;
use super::critical_edges::Placement;
use super::parallel_move::ParallelMove;
use super::walk::{Resident, Snapshot, Walk};
use crate::error::Result;
use crate::fault;
use crate::mir::{BlockId, EdgeId, Reg, RegSet, VReg};

/// The scratch slot that frees a register for a copy from memory to memory. The later ones hold
/// arguments whose own slots are about to be overwritten.
const BORROWED: u32 = 0;

/// What the edge being repaired does with the spill slot of a coalesced set.
#[derive(Clone, Copy)]
struct SlotTraffic {
    written_on: EdgeId,
    /// Where the old contents are set aside, because they are also read; zero if they are not.
    scratch_slot: u16,
}

impl Walk<'_, '_, '_, '_> {
    /// Notes in `starts`, after the entries of the blocks, where each edge's edits start.
    pub fn repair_edges(&mut self, starts: &mut [u32], placements: &mut [Placement]) -> Result {
        let starts = &mut starts[self.function.graph.block_count()..];
        let mut traffic: &mut [SlotTraffic] = &mut [];
        let mut loaded = None;
        let mut hoisted_in = BlockId::NONE;
        for edge in (0..self.function.graph.edges.len() as u32).map(EdgeId) {
            starts[edge.index()] = self.edits.len() as u32;
            let from = self.function.graph.edge(edge).from;
            let to = self.function.graph.edge(edge).to;
            if self.continued_block(to).is_some() {
                continue;
            }
            if loaded.replace(from) != Some(from) {
                self.restore(self.boundaries[from.index()].exit);
            }
            self.block = to;
            self.position = self.function.graph.block(to).start;
            let entry = self.boundaries[to.index()].entry;
            self.save_live_values(entry)?;
            let next_scratch = self.fill_param_slots(edge, entry, &mut traffic)?;
            self.fill_registers(edge, entry, traffic, next_scratch)?;
            // Moves for both edges of a branch could disturb each other.
            if hoisted_in != from && self.hoist(edge, starts[edge.index()] as usize).is_some() {
                placements[edge.index()] = Placement::BeforeBranch;
                hoisted_in = from;
            }
        }
        starts[self.function.graph.edges.len()] = self.edits.len() as u32;
        Ok(())
    }

    pub fn is_param(&self, value: VReg) -> bool {
        self.liveness[value].interval.start == self.position && !self.function.is_constant(value)
    }

    /// Saves the values that the target expects in their slots.
    fn save_live_values(&mut self, entry: Snapshot) -> Result {
        let mut unsaved = self.dirty;
        for resident in (0..)
            .map_while(|index| self.resident(entry, index))
            .filter(|resident| resident.is_dirty())
        {
            unsaved -= self.places[resident.value().index()].map_or(RegSet::EMPTY, RegSet::single);
        }
        for reg in unsaved {
            let value = self.holders[reg.index()];
            if self.places[value.index()] == Some(reg)
                && !self.is_param(value)
                && self.liveness.is_live_at(value, self.position)
            {
                self.edit(value, Action::Spill(reg))?;
            }
        }
        Ok(())
    }

    /// The parameter at `index` with its argument, if it is live, starts in its slot, and is not
    /// there already.
    fn slot_binding(&self, edge: EdgeId, entry: Snapshot, index: u32) -> Option<(VReg, VReg)> {
        let param = self.function.param(self.block, index).vreg();
        let argument = self.function.argument(edge, index);
        let is_saved = self.places[argument.index()].is_none_or(|reg| !self.dirty.contains(reg));
        let is_in_place = is_saved && self.liveness[param].leader == self.liveness[argument].leader;
        (!is_in_place && !self.liveness.uses(param).is_empty() && self.find(entry, param).is_none())
            .then_some((param, argument))
    }

    /// Stores the arguments of the parameters that start in their spill slots. Returns the first
    /// scratch slot that is still free.
    fn fill_param_slots<'t>(
        &mut self,
        edge: EdgeId,
        entry: Snapshot,
        traffic: &mut &'t mut [SlotTraffic],
    ) -> Result<u32>
    where
        Self: 't,
    {
        let params = 0..self.function.param_count(self.block);
        let mut next_scratch = BORROWED + 1;
        let Some(first) = params
            .clone()
            .find(|&index| self.slot_binding(edge, entry, index).is_some())
        else {
            return Ok(next_scratch);
        };
        if traffic.is_empty() {
            *traffic = self.scratch.filled(
                self.liveness.value_count(),
                SlotTraffic {
                    written_on: EdgeId::NONE,
                    scratch_slot: 0,
                },
            )?;
        }
        for (param, _) in
            (first..params.end).filter_map(|index| self.slot_binding(edge, entry, index))
        {
            traffic[self.liveness[param].leader.index()] = SlotTraffic {
                written_on: edge,
                scratch_slot: 0,
            };
        }
        for index in params.clone() {
            let argument = self.function.argument(edge, index);
            let slot = &mut traffic[self.liveness[argument].leader.index()];
            if slot.written_on == edge
                && slot.scratch_slot == 0
                && self.places[argument.index()].is_none()
            {
                let place = self.scratch_slot(next_scratch)?;
                slot.scratch_slot = place;
                next_scratch += 1;
                self.through_register(argument, Action::Load, argument, |reg| {
                    Action::SaveScratch(reg, place)
                })?;
            }
        }
        for index in first..params.end {
            let Some((param, argument)) = self.slot_binding(edge, entry, index) else {
                continue;
            };
            match self.places[argument.index()] {
                Some(reg) if self.liveness[param].leader == self.liveness[argument].leader => {
                    self.edit(argument, Action::Spill(reg))?
                }
                Some(reg) => self.edit(param, Action::Store(reg))?,
                None => {
                    let fetch = self.fetcher(edge, argument, traffic);
                    self.through_register(argument, fetch, param, Action::Store)?;
                }
            }
        }
        Ok(next_scratch)
    }

    /// How to get `value`, which is in no register, into one.
    fn fetcher(
        &self,
        edge: EdgeId,
        value: VReg,
        traffic: &[SlotTraffic],
    ) -> impl Fn(Reg) -> Action + use<> {
        let slot = traffic.get(self.liveness[value].leader.index());
        let scratch_slot = slot
            .filter(|slot| slot.written_on == edge)
            .map_or(0, |slot| slot.scratch_slot);
        move |reg| {
            if scratch_slot == 0 {
                Action::Load(reg)
            } else {
                Action::LoadScratch(reg, scratch_slot)
            }
        }
    }

    /// Copies from memory to memory by way of a spare register, or of a borrowed one.
    fn through_register(
        &mut self,
        source: VReg,
        load: impl Fn(Reg) -> Action,
        target: VReg,
        store: impl Fn(Reg) -> Action,
    ) -> Result {
        let spare = self.spare_register(source, self.occupied);
        let class = self.class(source);
        let mut any = RegSet::in_bank(class.bank.into(), class.fitting(self.settings.allocatable));
        let reg = spare
            .or(any.next())
            .ok_or(fault!(Unsupported, "a bank has no register to allocate"))?;
        let borrowed = class.units(reg) & self.occupied;
        self.used |= class.units(reg);
        // A pair may displace two values; the second takes the slot past all the others.
        let places = [
            self.scratch_slot(BORROWED)?,
            if borrowed.count() > 1 {
                self.scratch_slot(self.scratch_slot_count)?
            } else {
                0
            },
        ];
        let displace = |walk: &mut Self, action: fn(Reg, u16) -> Action| {
            borrowed.zip(places).try_for_each(|(unit, place)| {
                let value = walk.holders[unit.index()];
                walk.edit(
                    value,
                    action(walk.places[value.index()].unwrap_or(unit), place),
                )
            })
        };
        displace(self, Action::SaveScratch)?;
        self.edit(source, load(reg))?;
        self.edit(target, store(reg))?;
        displace(self, Action::LoadScratch)
    }

    fn fill_registers(
        &mut self,
        edge: EdgeId,
        entry: Snapshot,
        traffic: &[SlotTraffic],
        first_scratch_slot: u32,
    ) -> Result {
        let source = |walk: &Self, resident: Resident| match resident.value() {
            param if walk.is_param(param) => walk.function.argument_for(edge, param),
            value => value,
        };
        let mut moves = ParallelMove::default();
        let mut busy = RegSet::EMPTY;
        let mut is_complete = true;
        for resident in (0..).map_while(|index| self.resident(entry, index)) {
            let value = source(self, resident);
            match self.places[value.index()] {
                Some(from) => {
                    busy |= self.units(value, from) | self.units(value, resident.reg());
                    moves.add(from, resident.reg())?;
                }
                None => is_complete = false,
            }
        }
        self.sequence_moves(&mut moves, busy, first_scratch_slot)?;
        for index in (0..).take_while(|_| !is_complete) {
            let Some(resident) = self.resident(entry, index) else {
                break;
            };
            let value = source(self, resident);
            if self.places[value.index()].is_none() {
                self.edit(value, self.fetcher(edge, value, traffic)(resident.reg()))?;
            }
        }
        Ok(())
    }
}
