//! The addresses of symbols, blocks and thread-local variables, and calls by name.
//!
//! An address takes `movw` and `movt`, and in position-independent code an `add` of the program
//! counter. ELF has no such relocations for the GOT or for thread-locals, so those take a *literal*:
//! a word in the text, which the code jumps over.

use super::encoding::{field, sixteen_bits};
use super::features::{EXECUTE_ONLY, LONG_CALLS};
use super::memory::Transfer;
use super::registers::{PC, R0, R1, SCRATCH, r};
use super::relocate::relocation;
use super::rules::asm;
use super::writer::{Writer, general, in_memory};
use dagling_core::assembler::Destination;
use dagling_core::assembler::Gap;
use dagling_core::error::Result;
use dagling_core::ir::{Opcode, ThreadLocalModel};
use dagling_core::mir::Reg;
use dagling_core::{Profile, Referent, RelocationModel, Runtime, Symbol, Type, ensure};

/// An instruction reads the program counter as its own address and this much.
pub const PC_AHEAD: i32 = 4;
/// From a `movw` to the program counter that is read after its `movt`.
const PAST_PAIR: i32 = 8 + PC_AHEAD;
/// Marks the address of Thumb code.
const THUMB_BIT: i32 = 1;
/// A relocation keeps its addend in the sixteen bits of a `movw`.
const LONGEST_ADDEND: u32 = 0x7F00;

/// The fields of a `movw` and its `movt` for the block that is `distance` bytes from the first.
pub fn block_distance(distance: u32) -> [u32; 2] {
    let number = distance.wrapping_add_signed(THUMB_BIT - PAST_PAIR);
    [number, number >> 16].map(sixteen_bits)
}

impl Writer<'_, '_, '_> {
    fn relocated(&mut self, word: u32, kind: u16, referent: Referent, addend: i32) {
        self.out.relocate(kind, referent, addend);
        self.whole_word(word);
    }

    fn add_program_counter(&mut self, reg: Reg) {
        self.op(asm::ADD, reg, reg, PC);
    }

    pub fn code_address(&mut self, reg: Reg, destination: Destination) {
        let result = general(reg, field::RD);
        let first = in_memory(asm::MOVW.bits | result);
        self.out.distance_from_here(destination, first as i32);
        self.whole_word(asm::MOVT.bits | result);
        self.add_program_counter(reg);
    }

    /// Loads the literal that a relocation of `kind` fills in. If that `is_relative`, it is a
    /// distance from itself, and `reg` gets the address.
    fn literal(&mut self, reg: Reg, kind: u16, referent: Referent, is_relative: bool) -> Result {
        /// The offsets, from their own program counters, of the literal and of what follows it.
        const TO_LITERAL: u32 = 4;
        const PAST_LITERAL: u32 = 2;
        ensure!(
            !self.features.has(EXECUTE_ONLY),
            Unsupported,
            "execute-only code cannot reach a thread-local variable or the GOT"
        );
        self.out.gap(Gap::Alignment, 0)?;
        self.whole_word(asm::LDR_LITERAL.bits | general(reg, field::RT) | TO_LITERAL);
        if is_relative {
            self.add_program_counter(reg);
        } else {
            self.half(asm::NOP.bits);
        }
        self.half(asm::B_NARROW.bits | PAST_LITERAL >> 1);
        self.relocated(0, kind, referent, 0);
        Ok(())
    }

    /// Loads the entry of the GOT that a relocation of `kind` makes for `referent`.
    fn load_cell(&mut self, reg: Reg, kind: u16, referent: Referent) -> Result {
        self.literal(reg, kind, referent, true)?;
        self.access_word(Transfer::Load, reg, (reg, 0));
        Ok(())
    }

    /// A weak symbol may be null, which is at no fixed distance from code that moves.
    pub fn address_of(&mut self, reg: Reg, referent: Referent, offset: i32) -> Result {
        let is_near =
            matches!(referent, Referent::Symbol(symbol) if symbol.is_near() && !symbol.is_weak());
        let [low, high] = [asm::MOVW, asm::MOVT].map(|half| half.bits | general(reg, field::RD));
        let mut folded = if offset.unsigned_abs() <= LONGEST_ADDEND {
            offset
        } else {
            0
        };
        if self.out.model == RelocationModel::Static {
            self.relocated(low, relocation::LOW, referent, folded);
            self.relocated(high, relocation::HIGH, referent, folded);
        } else if is_near {
            let addend = folded - PAST_PAIR;
            self.relocated(low, relocation::RELATIVE_LOW, referent, addend);
            self.relocated(high, relocation::RELATIVE_HIGH, referent, addend + 4);
            self.add_program_counter(reg);
        } else {
            self.load_cell(reg, relocation::GOT, referent)?;
            folded = 0;
        }
        self.add_constant(reg, reg, offset - folded);
        Ok(())
    }

    /// A call, or a jump if it `is_tail`.
    pub fn call_by_name(&mut self, callee: Referent, is_tail: bool) -> Result {
        let Referent::Runtime(routine) = callee else {
            return self.branch_by_name(callee, is_tail);
        };
        let renamed = routine.on_eabi();
        self.branch_by_name(Referent::Runtime(renamed), is_tail)?;
        // The remainder comes back beside the quotient.
        if let (Opcode::SRem | Opcode::URem, _, Type::I64) = routine.operation() {
            self.copy(R0, r(2), 4);
            self.copy(R1, r(3), 4);
        }
        Ok(())
    }

    fn branch_by_name(&mut self, callee: Referent, is_tail: bool) -> Result {
        let needs = &self.out.frame.needs;
        let is_far = self.features.has(LONG_CALLS)
            || needs.attributes.profile.has(Profile::LARGE_MODEL)
            || needs.avoids_stub(callee);
        if is_far {
            self.address_of(SCRATCH, callee, 0)?;
            self.call_through(SCRATCH, is_tail);
        } else if is_tail {
            self.relocated(asm::B.bits, relocation::JUMP, callee, -PC_AHEAD);
        } else {
            self.relocated(asm::BL_DIRECT.bits, relocation::CALL, callee, -PC_AHEAD);
        }
        Ok(())
    }

    /// Leaves the address in `r0`. A Cortex-M has no register for the thread pointer, so every model
    /// makes a call.
    pub fn thread_local(&mut self, model: ThreadLocalModel, symbol: Symbol) -> Result {
        let variable = Referent::of(symbol);
        if let ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic = model {
            self.literal(R0, relocation::THREAD_ENTRY, variable, true)?;
            return self.call_by_name(Referent::Runtime(Runtime::THREAD_LOCAL_ADDRESS), false);
        }
        self.call_by_name(Referent::Runtime(Runtime::THREAD_POINTER), false)?;
        if model == ThreadLocalModel::InitialExec {
            self.load_cell(R1, relocation::THREAD_OFFSET_GOT, variable)?;
        } else {
            self.literal(R1, relocation::THREAD_OFFSET, variable, false)?;
        }
        self.op(asm::ADD, R0, R0, R1);
        Ok(())
    }
}
