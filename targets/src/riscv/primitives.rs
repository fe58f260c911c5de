//! The [`Primitives`] of RISC-V.
//!
//! They leave `t0` alone, though the rest of the target takes it for large numbers. `preserve_most`
//! promises it to the caller, and a stack limit is checked before the prologue has saved it.

use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::target::{Conventions, Primitives};

use super::RiscV;
use super::branches::Test;
use super::encoding::{condition, is_immediate};
use super::features::COMPRESSED;
use super::registers::{A0, A1, FP, SECOND_SCRATCH, SP, ZERO};
use super::rules::asm;
use super::writer::Transfer;

/// What the immediate of an instruction holds.
const LEAST_IMMEDIATE: i32 = -2048;
const MOST_IMMEDIATE: i32 = 2047;

impl Primitives for RiscV {
    fn conventions(&self) -> Conventions {
        Conventions {
            stack_pointer: SP,
            frame_pointer: FP,
            arguments: [A0, A1],
            scratch: SECOND_SCRATCH,
            granule: if self.features().has(COMPRESSED) {
                2
            } else {
                4
            },
        }
    }

    #[cfg(feature = "extensions")]
    fn offered(&self) -> dagling_core::target::Offered {
        dagling_core::target::Offered {
            has_patchable_entries: true,
            has_privilege_modes: true,
            purposes: [Some(super::registers::x(7)), None, None, None],
            ..dagling_core::target::Offered::NOTHING
        }
    }

    #[cfg(feature = "extensions")]
    fn frame_top(&self, out: &mut Assembler<'_, '_>, to: Reg) {
        let top = dagling_core::mir::Address::at(dagling_core::mir::Anchor::Incoming, 0);
        let (base, offset) = super::frame::resolve(self.features(), &out.frame, top);
        self.add(out, to, base, offset);
    }

    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32) {
        let writer = &mut self.writer(out);
        if to != from && !is_immediate(number) {
            writer.constant(to, number);
            return writer.op(asm::ADD, to, from, to);
        }
        // With no register to spare, it takes up to 17 steps: the numbers have 16 bits.
        let mut left = number;
        while !is_immediate(left) {
            let step = left.clamp(LEAST_IMMEDIATE, MOST_IMMEDIATE);
            writer.add_constant(to, to, step);
            left -= step;
        }
        writer.add_constant(to, from, left);
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        self.writer(out).constant(to, number as i32);
    }

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32) {
        let place = if is_immediate(offset) {
            (base, offset)
        } else {
            self.add(out, to, base, offset);
            (to, 0)
        };
        self.writer(out).access_word(Transfer::Load, to, place);
    }

    fn store(&self, out: &mut Assembler<'_, '_>, from: Reg, base: Reg, offset: i32) {
        self.writer(out)
            .access_word(Transfer::Store, from, (base, offset));
    }

    fn symbol_address(&self, out: &mut Assembler<'_, '_>, to: Reg, symbol: Symbol) -> Result {
        self.writer(out).symbol_address(to, symbol, 0);
        Ok(())
    }

    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label) {
        self.writer(out).code_address(to, Destination::Label(label));
    }

    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).call_through(SECOND_SCRATCH, true);
    }

    fn check_stack(
        &self,
        out: &mut Assembler<'_, '_>,
        limit: Reg,
        bytes: u32,
        overflow: Label,
    ) -> Result {
        let if_less = |left, right| Gap::Branch {
            target: overflow,
            test: Some(Test::new(condition::LTU, left, right).0),
        };
        let writer = &mut self.writer(out);
        // A far branch changes the second scratch register only when it is taken.
        writer.out.gap(if_less(SP, limit), 0)?;
        writer.op(asm::SUB, SECOND_SCRATCH, SP, limit);
        // An immediate holds eleven bits, so a large size is rounded up by at most 0.2%.
        let shift = match is_immediate(bytes as i32) {
            true => 0,
            false => bytes.ilog2() - 9,
        };
        if shift != 0 {
            writer.op_immediate(asm::SRLI, SECOND_SCRATCH, SECOND_SCRATCH, shift as i32);
        }
        let units = bytes.div_ceil(1 << shift) as i32;
        writer.op_immediate(asm::SLTIU, SECOND_SCRATCH, SECOND_SCRATCH, units);
        writer.out.gap(if_less(ZERO, SECOND_SCRATCH), 0)
    }
}
