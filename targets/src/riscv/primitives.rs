//! The [`Primitives`] of RISC-V.

use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::target::{Conventions, Primitives};

use super::RiscV;
use super::branches::Test;
use super::encoding::condition;
use super::features::COMPRESSED;
use super::registers::{A0, A1, FP, SCRATCH, SECOND_SCRATCH, SP};
use super::rules::asm;
use super::writer::Transfer;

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

    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32) {
        self.writer(out).add_constant(to, from, number);
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        self.writer(out).constant(to, number as i32);
    }

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32) {
        self.writer(out)
            .access_word(Transfer::Load, to, (base, offset));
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
        writer.constant(SCRATCH, bytes as i32);
        writer.out.gap(if_less(SECOND_SCRATCH, SCRATCH), 0)
    }
}
