//! The [`Primitives`] of Thumb-2.

use dagling_core::Referent;
use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::target::{Conventions, Primitives};

use super::Thumb;
use super::encoding::{condition, modified};
use super::memory::Transfer;
use super::registers::{FP, R0, R1, SCRATCH, SP};
use super::rules::asm;

impl Primitives for Thumb {
    fn conventions(&self) -> Conventions {
        Conventions {
            stack_pointer: SP,
            frame_pointer: FP,
            arguments: [R0, R1],
            scratch: SCRATCH,
            granule: 2,
        }
    }

    #[cfg(feature = "extensions")]
    fn offered(&self) -> dagling_core::target::Offered {
        use super::features::{FLOAT_REGISTERS, HARD_ABI};
        // LLVM's `swiftcc` passes floats in their own registers whenever there are any.
        let has_swift = self.features().has(HARD_ABI) || !self.features().has(FLOAT_REGISTERS);
        let register = |number| has_swift.then_some(super::registers::r(number));
        dagling_core::target::Offered {
            has_patchable_entries: true,
            purposes: [None, register(10), None, register(8)],
            ..dagling_core::target::Offered::NOTHING
        }
    }

    #[cfg(feature = "extensions")]
    fn frame_top(&self, out: &mut Assembler<'_, '_>, to: Reg) {
        let top = dagling_core::mir::Address::at(dagling_core::mir::Anchor::Incoming, 0);
        let (base, offset) = super::frame::resolve(&out.frame, top);
        self.add(out, to, base, offset);
    }

    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32) {
        self.writer(out).add_constant(to, from, number);
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        self.writer(out).constant(to, number);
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
        self.writer(out).address_of(to, Referent::of(symbol), 0)
    }

    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label) {
        self.writer(out).code_address(to, Destination::Label(label));
    }

    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).call_through(SCRATCH, true);
    }

    fn check_stack(
        &self,
        out: &mut Assembler<'_, '_>,
        limit: Reg,
        bytes: u32,
        overflow: Label,
    ) -> Result {
        let if_lower = Gap::Branch {
            target: overflow,
            test: Some(condition::LO.into()),
        };
        let writer = &mut self.writer(out);
        writer.op(asm::SUBS, SCRATCH, SP, limit);
        writer.out.gap(if_lower, 0)?;
        // An immediate has eight bits in a row, so a large size is rounded up by less than 1%.
        let unit = 1 << ((bytes | 0xFF).ilog2() - 7);
        let size = writer.out.require(modified(bytes.next_multiple_of(unit)));
        writer.compare(asm::CMP_IMM, SCRATCH, size);
        writer.out.gap(if_lower, 0)
    }
}
