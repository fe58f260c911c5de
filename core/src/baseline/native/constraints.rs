//! Makes room for an instruction that wants operands in fixed registers, or that is a call.
//!
//! First every value that would be overwritten and is still needed goes somewhere else. Then one
//! parallel move brings the fixed uses to their registers. The other operands are assigned as for
//! any instruction, apart from the fixed registers.

use super::registers::RegisterMachine;
use crate::error::Result;
use crate::mir::{Header, Operand, Place, RegSet};

#[derive(Clone, Copy)]
pub(super) struct Constraints {
    pub fixed: RegSet,
    /// The registers that hold nothing once the instruction has run, but for its results.
    pub clobbered: RegSet,
}

impl RegisterMachine<'_, '_, '_> {
    #[inline(never)]
    pub(super) fn meet_constraints(
        &mut self,
        header: Header,
        operands: &[u32],
        dying: u32,
    ) -> Result<Constraints> {
        let mut fixed = RegSet::EMPTY;
        let mut overwritten = RegSet::EMPTY;
        // The registers of the uses that are not fixed, and of those that die.
        let mut unfixed = RegSet::EMPTY;
        let mut dead = RegSet::EMPTY;
        for (position, operand) in operands.iter().map(|&word| Operand(word)).enumerate() {
            let life = self.lives[operand.vreg()];
            let class = self.class(life);
            let held = self
                .register_of(operand.vreg(), life)
                .filter(|_| operand.is_use());
            let units = held.map_or(RegSet::EMPTY, |reg| class.units(reg));
            if dying >> position & 1 != 0 && life.end() <= self.through {
                dead |= units;
            }
            if !operand.is_fixed() {
                unfixed |= units;
                continue;
            }
            fixed |= class.units(operand.reg());
            if held != Some(operand.reg()) {
                overwritten |= class.units(operand.reg());
                if operand.is_use() {
                    self.add_move(operand.vreg(), Place::Reg(operand.reg()))?;
                }
            }
        }
        self.written |= overwritten;
        let alive_from = if core::mem::take(&mut self.is_last_reader) {
            self.through + 1
        } else {
            self.now
        };
        let keep_flags = header.has(Header::READS_FLAGS);

        // Nothing runs after a return. The blocks that follow it still find the residents at home.
        if self.leaves_function(header) {
            self.write_moves(self.held | fixed, keep_flags)?;
            return Ok(Constraints {
                fixed,
                clobbered: RegSet::EMPTY,
            });
        }
        let mut clobbered = overwritten;
        let mut unsafe_places = fixed;
        if header.has(Header::CALLS) {
            self.demand.needs.makes_calls = true;
            clobbered |= self.clobbered_by_call();
            unsafe_places |= (RegSet::ALL - self.file.callee_saved) | self.file.partly_saved.0;
        }
        let in_the_way = unfixed & fixed;
        let mut pending = self.held & ((clobbered - dead) | in_the_way);
        let mut left = RegSet::EMPTY;
        while let Some(reg) = pending.next() {
            let (vreg, life, units) = self.holder(reg);
            pending -= units;
            if life.end() >= alive_from
                || units.overlaps(unfixed) && !units.overlaps(dead - in_the_way)
            {
                self.preserve(vreg, unsafe_places | left | units)?;
                left |= units;
            }
        }
        self.write_moves(self.held | fixed | left, keep_flags)?;
        let lost = self.whole_values(overwritten | in_the_way);
        self.release(lost);
        Ok(Constraints {
            fixed,
            clobbered: self.whole_values(clobbered) | clobbered,
        })
    }

    /// All the registers of the values that lie at least partly in `registers`.
    #[inline]
    fn whole_values(&self, registers: RegSet) -> RegSet {
        (self.held & registers).fold(RegSet::EMPTY, |all, reg| all | self.holder(reg).2)
    }

    fn leaves_function(&self, header: Header) -> bool {
        let abi = self.cx.target.abi();
        !header.has(Header::CALLS)
            && [abi.ret, abi.tail_call, abi.indirect_tail_call]
                .iter()
                .any(|exit| exit.opcode() == header.opcode())
    }

    /// The caller-saved registers, and those that hold a value of which a call keeps only a part.
    #[inline]
    fn clobbered_by_call(&self) -> RegSet {
        let (partly_saved, bytes) = self.file.partly_saved;
        let cut =
            (self.held & partly_saved).filter(|&reg| self.class(self.holder(reg).1).bytes > bytes);
        cut.fold(RegSet::ALL - self.file.callee_saved, |all, reg| {
            all | RegSet::single(reg)
        })
    }
}
