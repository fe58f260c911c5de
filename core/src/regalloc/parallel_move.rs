//! Puts in sequence some moves between registers that are meant to happen at once.
//!
//! A move can be made once no other move still reads its destination. If every move waits for
//! another, they form a cycle, as in a swap. One value is then set aside in a spare register or a
//! scratch slot.

use super::Action;
use super::walk::Walk;
use crate::error::Result;
use crate::mir::{Reg, RegSet, VReg};
use crate::{ensure, fault};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Reg(Reg),
    /// Set aside to break a cycle, in a scratch slot counted from the first of this parallel move.
    Scratch(u8),
}

#[derive(Clone, Copy)]
struct Move {
    /// Where the value is before any move, which tells the value.
    origin: Reg,
    from: Source,
    to: Reg,
}

/// Moves to distinct registers.
#[derive(Default)]
pub(super) struct ParallelMove(heapless::Vec<Move, { Reg::COUNT }>);

impl ParallelMove {
    pub fn add(&mut self, from: Reg, to: Reg) -> Result {
        let added = from == to
            || self
                .0
                .push(Move {
                    origin: from,
                    from: Source::Reg(from),
                    to,
                })
                .is_ok();
        added
            .then_some(())
            .ok_or(fault!(Internal, "more moves than registers"))
    }
}

impl Walk<'_, '_, '_, '_> {
    /// Emits the moves, whose sources must be as the walk's state says. Registers outside `busy`
    /// may be overwritten.
    pub fn sequence_moves(
        &mut self,
        ParallelMove(pending): &mut ParallelMove,
        mut busy: RegSet,
        first_scratch_slot: u32,
    ) -> Result {
        let mut next_scratch = 0;
        while let Some(&blocked) = pending.first() {
            let read = pending
                .iter()
                .fold(RegSet::EMPTY, |read, step| match step.from {
                    Source::Reg(from) => read | self.units(self.value_of(step), from),
                    Source::Scratch(_) => read,
                });
            let is_ready = |step: &Move| !self.units(self.value_of(step), step.to).overlaps(read);
            if let Some(ready) = pending.iter().position(is_ready) {
                let step = pending.swap_remove(ready);
                let action = match step.from {
                    Source::Reg(from) => Action::Move { from, to: step.to },
                    Source::Scratch(number) => Action::LoadScratch(
                        step.to,
                        self.scratch_slot(first_scratch_slot + u32::from(number))?,
                    ),
                };
                self.edit(self.value_of(&step), action)?;
                continue;
            }

            // Every move waits for another, so set aside a value that the first one waits for.
            let wanted = self.units(self.value_of(&blocked), blocked.to);
            let in_the_way = pending.iter().find_map(|step| match step.from {
                Source::Reg(from) if self.units(self.value_of(step), from).overlaps(wanted) => {
                    Some((self.value_of(step), from))
                }
                _ => None,
            });
            let (value, from) = in_the_way.ok_or(fault!(Internal, "a move waits for nothing"))?;
            let aside = match self.spare_register(value, busy) {
                Some(to) => {
                    busy |= self.units(value, to);
                    self.edit(value, Action::Move { from, to })?;
                    Source::Reg(to)
                }
                None => {
                    let place = self.scratch_slot(first_scratch_slot + u32::from(next_scratch))?;
                    self.edit(value, Action::SaveScratch(from, place))?;
                    next_scratch += 1;
                    Source::Scratch(next_scratch - 1)
                }
            };
            pending
                .iter_mut()
                .filter(|step| step.from == Source::Reg(from))
                .for_each(|step| step.from = aside);
        }
        Ok(())
    }

    fn value_of(&self, step: &Move) -> VReg {
        self.holders[step.origin.index()]
    }

    /// A register outside `busy` that can hold `value` for a moment without being saved first.
    pub fn spare_register(&mut self, value: VReg, busy: RegSet) -> Option<Reg> {
        let class = self.class(value);
        let not_yet_saved = self.settings.registers.callee_saved - self.used;
        let spare = RegSet::in_bank(
            class.bank.into(),
            class.fitting(self.settings.allocatable - not_yet_saved - busy),
        )
        .next()?;
        self.used |= class.units(spare);
        Some(spare)
    }

    /// Makes sure that the frame has the scratch slot `number`.
    pub fn scratch_slot(&mut self, number: u32) -> Result<u16> {
        ensure!(
            number < crate::limits::EXCHANGED_VALUES,
            Limit,
            "an edge passes the limit of 65,536 spilled values that trade places"
        );
        self.scratch_slot_count = self.scratch_slot_count.max(number + 1);
        Ok(number as u16)
    }
}
