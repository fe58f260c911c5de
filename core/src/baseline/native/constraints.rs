//! Makes room for an instruction that wants operands in fixed registers, or that is a call.
//!
//! First every value that would be overwritten and is still needed goes somewhere else. Then one
//! parallel move brings the fixed uses to their registers. The other operands are assigned as for
//! any instruction, apart from the fixed registers.

use super::registers::{RegisterMachine, Seat};
use crate::mir::{Header, Operand, RegSet};

/// In place of the bits of dying operands: the instruction is the last to read anything for its
/// instruction of the IR, so all that ends there dies in it.
pub(super) const ALL_DYING: u32 = u32::MAX;

impl RegisterMachine<'_, '_, '_> {
    /// Returns the fixed registers.
    #[inline(never)]
    pub(super) fn meet_constraints(
        &mut self,
        header: Header,
        operands: &[u32],
        dying: u32,
    ) -> RegSet {
        let mut fixed = RegSet::EMPTY;
        let mut overwritten = RegSet::EMPTY;
        // The registers of the uses that are not fixed, and of those that die.
        let mut unfixed = RegSet::EMPTY;
        let mut dead = RegSet::EMPTY;
        for (position, operand) in operands.iter().map(|&word| Operand(word)).enumerate() {
            let vreg = operand.vreg();
            let held = self.register_of(vreg).filter(|_| operand.is_use());
            if let Some(reg) = held {
                let units = self.units(vreg, reg);
                if !operand.is_fixed() {
                    unfixed |= units;
                }
                if dying >> position & 1 != 0 && self.lives[vreg].end() <= self.through {
                    dead |= units;
                }
            }
            if operand.is_fixed() {
                let units = self.units(vreg, operand.reg());
                fixed |= units;
                if held != Some(operand.reg()) {
                    overwritten |= units;
                    if operand.is_use() {
                        self.add_move(vreg, Seat::register(operand.reg()));
                    }
                }
            }
        }
        self.written |= overwritten;
        let keep_flags = header.has(Header::READS_FLAGS);

        // Nothing runs after a return. The blocks that follow it still find the residents at home.
        if self.leaves_function(header) {
            self.write_moves(self.held | fixed, keep_flags);
            return fixed;
        }
        let mut unsafe_places = fixed;
        let mut clobbered = overwritten;
        if header.has(Header::CALLS) {
            self.demand.needs.makes_calls = true;
            let preserved = self.cx.registers.preserved(header.convention());
            clobbered |= self.clobbered_by(header);
            unsafe_places |= (RegSet::ALL - preserved.registers) | preserved.partly.0;
        }
        // An unfixed use is still to be read, so it must leave a fixed register even if it dies.
        let in_the_way = unfixed & fixed;
        let mut pending = self.held & ((clobbered - dead) | in_the_way);
        while let Some(reg) = pending.next() {
            let units = self.filled_with(reg);
            let is_spent = dying == ALL_DYING && !units.overlaps(in_the_way);
            let alive_from = if is_spent { self.through + 1 } else { self.now };
            pending -= units;
            unsafe_places |= units;
            self.save(self.holder(reg), unsafe_places, alive_from);
        }
        self.write_moves(self.held | fixed, keep_flags);
        self.held -= dead - unfixed;
        self.forget(overwritten | in_the_way);
        fixed
    }

    /// Frees all the registers of the values that lie at least partly in `registers`.
    #[cfg_attr(feature = "speed", inline)]
    pub(super) fn forget(&mut self, registers: RegSet) {
        while let Some(reg) = (self.held & registers).next() {
            self.held -= self.filled_with(reg);
        }
    }

    fn leaves_function(&self, header: Header) -> bool {
        let abi = self.cx.abi;
        !header.has(Header::CALLS)
            && [abi.ret, abi.tail_call, abi.indirect_tail_call]
                .iter()
                .any(|exit| exit.opcode() == header.opcode())
    }

    /// The registers that `call` does not preserve, and those with a value of which it keeps a part.
    #[cfg_attr(feature = "speed", inline)]
    pub(super) fn clobbered_by(&self, call: Header) -> RegSet {
        let preserved = self.cx.registers.preserved(call.convention());
        let (partly_saved, bytes) = preserved.partly;
        let mut clobbered = RegSet::ALL - preserved.registers;
        for reg in self.held & partly_saved {
            if self.class(self.lives[self.holder(reg)]).bytes > bytes {
                clobbered |= RegSet::single(reg);
            }
        }
        clobbered
    }
}
