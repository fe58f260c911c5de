//! Puts in sequence some moves that are meant to happen at once: those of an edge, or of a call's
//! arguments.
//!
//! A move can be made once no other move still reads its destination. Each round makes all such
//! moves. If there is none, the rest form cycles, and one value is set aside to break one. After a
//! few rounds all are set aside, which keeps the time linear.
//!
//! None of this changes what the machine believes its registers to hold. The moves of an edge run
//! only on that edge, and the code after them is for another.

use super::cells::Cell;
use super::homes::SLOT_UNIT;
use super::registers::RegisterMachine;
use crate::baseline::Home;
use crate::error::Result;
use crate::fault;
use crate::mir::{Place, Reg, RegSet, VReg};

const PATIENT_ROUNDS: u32 = 12;

#[derive(Clone, Copy)]
pub(super) struct Move {
    value: VReg,
    /// None for a constant.
    from: Option<Place>,
    to: Place,
    /// The value has been set aside, where no move writes.
    is_aside: bool,
}

/// The places that the moves read. Slots are hashed to the bits of a word, so one may seem to be
/// read when it is not.
#[derive(Clone, Copy, Default)]
struct Sources {
    registers: RegSet,
    slots: u64,
}

fn slot_bit(offset: u32) -> u64 {
    1 << (offset / SLOT_UNIT % 61)
}

impl RegisterMachine<'_, '_, '_> {
    /// Adds a move of `value` to `to`, unless it is there.
    #[inline]
    pub(super) fn add_move(&mut self, value: VReg, to: Place) -> Result {
        if self.is_in(value, to) {
            return Ok(());
        }
        let life = self.lives[value];
        let from = match (self.register_of(value, life), life.slot()) {
            (Some(reg), _) => Some(Place::Reg(reg)),
            (None, Some(_)) if life.home() == Home::Constant => None,
            (None, Some(slot)) => Some(Place::Spill(SLOT_UNIT * slot)),
            (None, None) => return Err(fault!(Internal, "a value is read where it is not")),
        };
        self.moves.push(Move {
            value,
            from,
            to,
            is_aside: false,
        })
    }

    #[inline]
    pub(super) fn is_in(&self, value: VReg, place: Place) -> bool {
        let life = self.lives[value];
        match place {
            Place::Reg(reg) => self.register_of(value, life) == Some(reg),
            Place::Spill(offset) => {
                life.home() == Home::Memory && life.slot() == Some(offset / SLOT_UNIT)
            }
        }
    }

    /// Writes the moves that were added. It may overwrite any register that is neither read by them
    /// nor `busy`, which must have their destinations.
    #[inline]
    pub(super) fn write_moves(&mut self, busy: RegSet, keep_flags: bool) -> Result {
        if self.moves.is_empty() {
            Ok(())
        } else {
            self.write_in_rounds(busy, keep_flags)
        }
    }

    #[inline(never)]
    fn write_in_rounds(&mut self, busy: RegSet, keep_flags: bool) -> Result {
        let borrowed = self.borrowed.len();
        for round in 0.. {
            let sources = self.sources();
            let before = self.moves.len();
            let mut waiting = 0;
            for position in 0..before {
                let step = self.moves[position];
                if self.is_read(&step, sources)
                    || !self.try_move(&step, busy | sources.registers, keep_flags)?
                {
                    self.moves[waiting] = step;
                    waiting += 1;
                }
            }
            self.moves.truncate(waiting);
            if waiting == 0 {
                break;
            }
            self.cx.function.region.burn(waiting)?;
            if round > PATIENT_ROUNDS + 1 {
                return Err(fault!(Internal, "a move waits for nothing"));
            }
            if round >= PATIENT_ROUNDS
                || waiting == before && !self.set_one_aside(busy | sources.registers)?
            {
                self.set_all_aside(busy)?;
            }
        }
        self.give_back_borrowed(borrowed)
    }

    #[inline]
    fn units(&self, step: &Move, reg: Reg) -> RegSet {
        self.class(self.lives[step.value]).units(reg)
    }

    #[inline]
    fn sources(&self) -> Sources {
        let mut sources = Sources::default();
        for step in self.moves.iter() {
            match step.from {
                Some(Place::Reg(reg)) => sources.registers |= self.units(step, reg),
                Some(Place::Spill(offset)) if !step.is_aside => sources.slots |= slot_bit(offset),
                _ => {}
            }
        }
        sources
    }

    #[inline]
    fn is_read(&self, step: &Move, sources: Sources) -> bool {
        match step.to {
            Place::Reg(reg) => self.units(step, reg).overlaps(sources.registers),
            Place::Spill(offset) => sources.slots & slot_bit(offset) != 0,
        }
    }

    /// A register outside `busy` for `value` to pass through.
    fn spare(&mut self, value: VReg, busy: RegSet) -> Option<Reg> {
        let class = self.class(self.lives[value]);
        let reg = class.places(self.allowed - busy).next()?;
        self.written |= class.units(reg);
        Some(reg)
    }

    /// False if the move needs a register to pass through, and there is none outside `busy`.
    #[inline]
    fn try_move(&mut self, step: &Move, busy: RegSet, keep_flags: bool) -> Result<bool> {
        let class = self.lives[step.value].class();
        let through = match (step.from, step.to) {
            (Some(from @ Place::Reg(_)), to) => {
                return self.write_move(class, from, to).map(|()| true);
            }
            (_, Place::Reg(reg)) => reg,
            _ if let Some(reg) = self.spare(step.value, busy) => reg,
            _ => return Ok(false),
        };
        match step.from {
            Some(from) => self.write_move(class, from, Place::Reg(through))?,
            None => self.fill(step.value, through, keep_flags)?,
        }
        if step.to != Place::Reg(through) {
            self.write_move(class, Place::Reg(through), step.to)?;
        }
        Ok(true)
    }

    /// Moves one source to a spare register. False if there is none.
    #[cold]
    fn set_one_aside(&mut self, busy: RegSet) -> Result<bool> {
        let Some(position) = self
            .moves
            .iter()
            .position(|step| step.from.is_some() && !step.is_aside)
        else {
            return Ok(false);
        };
        match self.spare(self.moves[position].value, busy) {
            Some(reg) => self.set_aside(position, Place::Reg(reg), busy),
            None => Ok(false),
        }
    }

    /// Moves every source to a cell: first those in registers, which frees one for the others to
    /// pass through.
    #[cold]
    fn set_all_aside(&mut self, busy: RegSet) -> Result {
        let writes_slots = self
            .moves
            .iter()
            .any(|step| matches!(step.to, Place::Spill(_)));
        for from_registers in [true, false] {
            for position in 0..self.moves.len() {
                let step = self.moves[position];
                let is_due = match step.from {
                    Some(Place::Reg(_)) => from_registers,
                    Some(Place::Spill(_)) => !from_registers && !step.is_aside && writes_slots,
                    None => false,
                };
                if is_due {
                    let size = self.class(self.lives[step.value]).bytes.into();
                    let offset = self.cells.take(size, size)?;
                    self.borrowed.push(Cell { offset, size })?;
                    self.set_aside(position, Place::Spill(offset), busy)?;
                }
            }
        }
        Ok(())
    }

    fn set_aside(&mut self, position: usize, place: Place, busy: RegSet) -> Result<bool> {
        let step = self.moves[position];
        let is_moved = self.try_move(&Move { to: place, ..step }, busy, false)?;
        if is_moved {
            self.moves[position] = Move {
                from: Some(place),
                is_aside: true,
                ..step
            };
        }
        Ok(is_moved)
    }
}
