//! The [`Primitives`] of AArch64.

use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::target::{Conventions, Primitives};

use super::AArch64;
use super::encoding::{condition, field};
use super::memory::Transfer;
use super::registers::{FP, SCRATCH, SECOND_SCRATCH, SP, x};
use super::rules::asm;
use super::writer::{Arrival, Writer};

impl Primitives for AArch64 {
    fn conventions(&self) -> Conventions {
        Conventions {
            stack_pointer: SP,
            frame_pointer: FP,
            arguments: [x(0), x(1)],
            scratch: SECOND_SCRATCH,
            granule: 4,
        }
    }

    #[cfg(feature = "extensions")]
    fn offered(&self) -> dagling_core::target::Offered {
        dagling_core::target::Offered {
            clears_registers: true,
            has_patchable_entries: true,
            purposes: [15, 20, 22, 21].map(|number| Some(super::registers::x(number))),
            ..dagling_core::target::Offered::NOTHING
        }
    }

    #[cfg(feature = "extensions")]
    fn frame_top(&self, out: &mut Assembler<'_, '_>, to: Reg) {
        let top = dagling_core::mir::Address::at(dagling_core::mir::Anchor::Incoming, 0);
        let top = super::frame::resolve(&out.frame, top);
        self.add(
            out,
            to,
            top.base.unwrap_or(self.conventions().stack_pointer),
            top.offset,
        );
    }

    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32) {
        Writer { out }.add_constant(to, from, number);
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        Writer { out }.constant(to, number.into());
    }

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32) {
        Writer { out }.access_at(Transfer::Load, 8, to, base, offset);
        out.seal();
    }

    fn store(&self, out: &mut Assembler<'_, '_>, from: Reg, base: Reg, offset: i32) {
        Writer { out }.access_at(Transfer::Store, 8, from, base, offset);
        out.seal();
    }

    fn symbol_address(&self, out: &mut Assembler<'_, '_>, to: Reg, symbol: Symbol) -> Result {
        let is_static = out.model == dagling_core::RelocationModel::Static;
        let is_direct = (symbol.is_near() || is_static) && !symbol.is_weak();
        Writer { out }.symbol_address(to, dagling_core::Referent::of(symbol), 0, is_direct)
    }

    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label) {
        Writer { out }.code_address(to, Destination::Label(label));
    }

    fn entry_pad(&self, out: &mut Assembler<'_, '_>) {
        Writer { out }.landing_pad(Arrival::Call);
    }

    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>) {
        Writer { out }.op(asm::BR, 8, &[SECOND_SCRATCH], 0);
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
            test: Some(asm::B_IF.bits() | u32::from(condition::LO)),
        };
        let writer = &mut Writer { out };
        writer.op(asm::CMP_EXTENDED, 8, &[SP, limit], field::UXTX);
        writer.out.gap(if_lower, 0)?;
        writer.add_constant(SCRATCH, SP, 0);
        writer.op(asm::SUB, 8, &[SECOND_SCRATCH, SCRATCH, limit], 0);
        writer.constant(SCRATCH, bytes.into());
        writer.op(asm::CMP, 8, &[SECOND_SCRATCH, SCRATCH], 0);
        writer.out.gap(if_lower, 0)
    }
}
