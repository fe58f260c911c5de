//! The addresses of symbols, of thread-local variables and of a function's own constants.
//!
//! An address takes two instructions: `lui` or `auipc` for its high part, and another that adds its
//! low twelve bits. No relocation permits the linker to relax, so a function keeps its length, and
//! the distances within it are final.

use super::encoding::is_immediate;
use super::registers::{A0, RA, SCRATCH, SECOND_SCRATCH, TP, ZERO};
use super::relocate::relocation;
use super::rules::asm;
use super::writer::{Transfer, Writer, unary};
use dagling_core::assembler::Destination;
use dagling_core::ir::ThreadLocalModel;
use dagling_core::mir::Reg;
use dagling_core::{Profile, Referent, RelocationModel, Runtime, Symbol};

/// Whether code has whole addresses in it, as in the `medlow` model, and not distances.
#[inline]
pub fn is_absolute(model: RelocationModel, profile: Profile) -> bool {
    model == RelocationModel::Static && !profile.has(Profile::MEDIUM_MODEL)
}

/// Whether what reaches a symbol also reaches this far past it.
#[inline]
pub fn is_near_offset(offset: i32) -> bool {
    (0..1 << 20).contains(&offset) || is_immediate(offset)
}

impl Writer<'_, '_, '_> {
    fn is_absolute(&self) -> bool {
        is_absolute(self.out.model, self.out.frame.needs.attributes.profile)
    }

    fn relocated(&mut self, word: u32, kind: u16, referent: Referent, addend: i32) {
        self.out.relocate(kind, referent, addend);
        self.whole_word(word);
    }

    /// `auipc` into `high`, and then `second`, which adds to that. One relocation fills in both.
    fn relative_pair(
        &mut self,
        high: Reg,
        second: u32,
        kind: u16,
        (referent, addend): (Referent, i32),
    ) {
        self.relocated(unary(asm::AUIPC.bits, high, ZERO), kind, referent, addend);
        self.whole_word(second);
    }

    /// Loads the entry that a relocation of `kind` makes for `referent` in the table of addresses.
    fn load_cell(&mut self, reg: Reg, kind: u16, referent: Referent) {
        let load = Transfer::Load.word(self.features.word_bytes(), reg, reg);
        self.relative_pair(reg, load, kind, (referent, 0));
    }

    /// Writes `second`, which adds the low part of an address to `high`, and before it what puts
    /// the rest there. Only absolute code has a store for `second`.
    fn reach(
        &mut self,
        high: Reg,
        second: u32,
        is_store: bool,
        (referent, addend): (Referent, i32),
    ) {
        if !self.is_absolute() {
            return self.relative_pair(high, second, relocation::RELATIVE, (referent, addend));
        }
        let low = if is_store {
            relocation::LOW_IN_STORE
        } else {
            relocation::LOW
        };
        self.relocated(
            unary(asm::LUI.bits, high, ZERO),
            relocation::HIGH,
            referent,
            addend,
        );
        self.relocated(second, low, referent, addend);
    }

    pub fn access_referent(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        data: Reg,
        place: (Referent, i32),
    ) {
        self.reach(
            SCRATCH,
            transfer.word(bytes, data, SCRATCH),
            transfer == Transfer::Store,
            place,
        );
    }

    /// Returns how many relocations that takes.
    pub fn constants_address(&mut self, reg: Reg) -> u8 {
        self.reach(
            reg,
            unary(asm::ADDI.bits, reg, reg),
            false,
            (Referent::Constants, 0),
        );
        1 + u8::from(self.is_absolute())
    }

    /// A weak symbol may be null, which no distance from the code need reach.
    pub fn symbol_address(&mut self, reg: Reg, symbol: Symbol, offset: i32) {
        let is_near = symbol.is_near() || self.out.model == RelocationModel::Static;
        let mut folded = 0;
        if self.is_absolute() || is_near && !symbol.is_weak() {
            folded = if is_near_offset(offset) { offset } else { 0 };
            self.reach(
                reg,
                unary(asm::ADDI.bits, reg, reg),
                false,
                (Referent::of(symbol), folded),
            );
        } else {
            self.load_cell(reg, relocation::GOT, Referent::of(symbol));
        }
        self.add_constant(reg, reg, offset - folded);
    }

    pub fn code_address(&mut self, reg: Reg, destination: Destination) {
        self.out
            .distance_from_here(destination, unary(asm::AUIPC.bits, reg, ZERO) as i32);
        self.whole_word(unary(asm::ADDI.bits, reg, reg));
    }

    /// A call, or a jump if it `is_tail`.
    pub fn call_by_name(&mut self, callee: Referent, is_tail: bool) {
        if self.out.frame.needs.avoids_stub(callee) {
            self.load_cell(SECOND_SCRATCH, relocation::GOT, callee);
            return self.call_through(SECOND_SCRATCH, is_tail);
        }
        let (high, link) = if is_tail {
            (SECOND_SCRATCH, ZERO)
        } else {
            (RA, RA)
        };
        self.relative_pair(
            high,
            unary(asm::JALR.bits, link, high),
            relocation::CALL,
            (callee, 0),
        );
    }

    /// In the dynamic models this is a call, and `reg` is `a0`.
    pub fn thread_local(&mut self, reg: Reg, model: ThreadLocalModel, variable: Referent) {
        let add_low = unary(asm::ADDI.bits, reg, reg);
        match model {
            ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic => {
                self.relative_pair(A0, add_low, relocation::THREAD_ENTRY, (variable, 0));
                return self.call_by_name(Referent::Runtime(Runtime::THREAD_LOCAL_ADDRESS), false);
            }
            ThreadLocalModel::InitialExec => {
                self.load_cell(reg, relocation::THREAD_OFFSET_GOT, variable)
            }
            ThreadLocalModel::LocalExec => {
                self.relocated(
                    unary(asm::LUI.bits, reg, ZERO),
                    relocation::THREAD_OFFSET_HIGH,
                    variable,
                    0,
                );
                self.relocated(add_low, relocation::THREAD_OFFSET_LOW, variable, 0);
            }
        }
        self.op(asm::ADD, reg, reg, TP);
    }
}
