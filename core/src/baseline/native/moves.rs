//! Puts in sequence some moves that are meant to happen at once: those of an edge, or of a call's
//! arguments.
//!
//! A move can be made once no other move still reads its destination. Each round makes all such
//! moves. If there is none, the rest form cycles, and one value is set aside to break one. After a
//! few rounds all are set aside, which keeps the time linear.
//!
//! None of this changes what the machine believes its registers to hold. The moves of an edge run
//! only on that edge, and the code after them is for another.

use super::registers::{RegisterMachine, Seat};
use crate::baseline::{Home, Machine};
use crate::fault;
use crate::mir::{Reg, RegSet, VReg};

const PATIENT_ROUNDS: u32 = 12;

#[derive(Clone, Copy)]
pub(in crate::baseline) struct Move {
    value: VReg,
    from: Seat,
    to: Seat,
    /// The value is a constant, or has been set aside where no move writes.
    is_safe: bool,
}

/// The places that the moves read. Slots are hashed to the bits of a word, so one may seem to be
/// read when it is not.
#[derive(Clone, Copy)]
pub(super) struct Sources {
    registers: RegSet,
    slots: u32,
}

impl Sources {
    pub const NONE: Self = Self {
        registers: RegSet::EMPTY,
        slots: 0,
    };
}

fn slot_bit(slot: u32) -> u32 {
    1 << (slot % 31)
}

impl RegisterMachine<'_, '_, '_> {
    /// Adds a move of `value` to `to`, unless it is there.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn add_move(&mut self, value: VReg, to: Seat) {
        if self.is_in(value, to) {
            return;
        }
        let from = match self.register_of(value) {
            Some(reg) => Seat::register(reg),
            None => self.slot_of(value),
        };
        let step = Move {
            value,
            from,
            to,
            is_safe: from == Seat::NONE,
        };
        self.note_source(&step);
        let pushed = self.moves.push(step);
        self.keep(pushed);
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn is_in(&self, value: VReg, seat: Seat) -> bool {
        match seat.get() {
            Ok(reg) => self.register_of(value) == Some(reg),
            Err(slot) => {
                let life = self.lives[value];
                life.is_at(Home::Memory) && life.slot() == Some(slot)
            }
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn note_source(&mut self, step: &Move) {
        match step.from.get() {
            Ok(reg) => self.sources.registers |= self.units(step.value, reg),
            Err(slot) if !step.is_safe => self.sources.slots |= slot_bit(slot),
            Err(_) => {}
        }
    }

    /// Writes the moves that were added. It may overwrite any register that is neither read by them
    /// nor `busy`, which must have their destinations.
    #[inline]
    pub(super) fn write_moves(&mut self, busy: RegSet, keep_flags: bool) {
        if !self.moves.is_empty() {
            self.write_in_rounds(busy, keep_flags);
        }
    }

    #[inline(never)]
    fn write_in_rounds(&mut self, busy: RegSet, keep_flags: bool) {
        for round in 0..PATIENT_ROUNDS + 3 {
            let sources = core::mem::replace(&mut self.sources, Sources::NONE);
            let locked = busy | sources.registers;
            let before = self.moves.len();
            let mut waiting = 0;
            for position in 0..before {
                let step = self.moves[position];
                let is_read = match step.to.get() {
                    Ok(reg) => self.units(step.value, reg).overlaps(sources.registers),
                    Err(slot) => sources.slots & slot_bit(slot) != 0,
                };
                if is_read || !self.try_move(&step, step.to, locked, keep_flags) {
                    self.moves[waiting] = step;
                    waiting += 1;
                }
            }
            self.moves.truncate(waiting);
            if waiting == 0 {
                return;
            }
            let burnt = self.cx.function.region.burn(waiting);
            self.keep(burnt);
            if round >= PATIENT_ROUNDS || waiting == before && !self.set_one_aside(locked) {
                self.set_all_aside(busy);
            }
            for position in 0..waiting {
                self.note_source(&{ self.moves[position] });
            }
        }
        self.moves.clear();
        self.fail(fault!(Internal, "a move waits for nothing"));
    }

    /// A register outside `locked` for `value` to pass through.
    fn spare(&mut self, value: VReg, locked: RegSet) -> Option<Reg> {
        let class = self.class(self.lives[value]);
        let reg = class.places(self.allowed - locked).next()?;
        self.written |= class.units(reg);
        Some(reg)
    }

    /// Moves the source of `step` to `to`. False if that needs a register to pass through, and
    /// there is none outside `locked`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn try_move(&mut self, step: &Move, to: Seat, locked: RegSet, keep_flags: bool) -> bool {
        let mut from = step.from;
        if from.get().is_err() && to.get().is_err() {
            let Some(reg) = self.spare(step.value, locked) else {
                return false;
            };
            self.write_move(step.value, from, Seat::register(reg), keep_flags);
            from = Seat::register(reg);
        }
        self.write_move(step.value, from, to, keep_flags);
        true
    }

    /// Moves one source to a spare register. False if there is none.
    #[cold]
    fn set_one_aside(&mut self, locked: RegSet) -> bool {
        let Some(position) = self.moves.iter().position(|step| !step.is_safe) else {
            return false;
        };
        self.spare(self.moves[position].value, locked)
            .is_some_and(|reg| self.set_aside(position, Seat::register(reg), locked))
    }

    /// Moves every source to a cell: first those in registers, which frees one for the others to
    /// pass through.
    #[cold]
    fn set_all_aside(&mut self, busy: RegSet) {
        let writes_slots = self.moves.iter().any(|step| step.to.get().is_err());
        for from_registers in [true, false] {
            for position in 0..self.moves.len() {
                let step = self.moves[position];
                let is_due = match step.from.get() {
                    Ok(_) => from_registers,
                    Err(_) => !from_registers && !step.is_safe && writes_slots,
                };
                if is_due {
                    let bytes = self.class(self.lives[step.value]).bytes.into();
                    let cell = self.take_cell(bytes, bytes, self.through);
                    self.set_aside(position, Seat::slot(cell), busy);
                }
            }
        }
    }

    fn set_aside(&mut self, position: usize, seat: Seat, locked: RegSet) -> bool {
        let step = self.moves[position];
        let is_moved = self.try_move(&step, seat, locked, false);
        if is_moved {
            self.moves[position] = Move {
                from: seat,
                is_safe: true,
                ..step
            };
        }
        is_moved
    }
}
