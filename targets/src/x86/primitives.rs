//! The [`Primitives`] of x86-64.

use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::mir::{Address, Anchor};
use dagling_core::target::{Conventions, Primitives};
use dagling_core::{Profile, ensure};

use super::X86;
use super::branches::Branch;
use super::encoding::condition;
use super::registers::{R11, RBP, RDI, RSI, RSP};
use super::rules::asm;
use super::writer::Rm;

impl Primitives for X86 {
    fn conventions(&self) -> Conventions {
        Conventions {
            stack_pointer: RSP,
            frame_pointer: RBP,
            arguments: [RDI, RSI],
            scratch: R11,
            granule: 1,
        }
    }

    #[cfg(feature = "extensions")]
    fn offered(&self) -> dagling_core::target::Offered {
        dagling_core::target::Offered {
            clears_registers: true,
            has_patchable_entries: true,
            has_x86_conventions: true,
            purposes: [10, 13, 14, 12].map(|number| Some(super::registers::general(number))),
            ..dagling_core::target::Offered::NOTHING
        }
    }

    #[cfg(feature = "extensions")]
    fn frame_top(&self, out: &mut Assembler<'_, '_>, to: Reg) {
        let top = Address::at(Anchor::Incoming, 0);
        self.writer(out).lea(8, to, Rm::Memory(top));
    }

    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32) {
        self.writer(out).lea(8, to, Rm::at(from, number));
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        self.writer(out).op_in_opcode(asm::MOV_IMM32, to);
        out.bytes(&number.to_le_bytes());
    }

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32) {
        self.writer(out).mov(8, to, Rm::at(base, offset));
    }

    fn store(&self, out: &mut Assembler<'_, '_>, from: Reg, base: Reg, offset: i32) {
        self.writer(out).store(8, Rm::at(base, offset), from);
    }

    fn symbol_address(&self, out: &mut Assembler<'_, '_>, to: Reg, symbol: Symbol) -> Result {
        let writer = &mut self.writer(out);
        // That takes a second register, which a calling convention may preserve.
        ensure!(
            writer.is_static() || !writer.has(Profile::LARGE_MODEL),
            Unsupported,
            "position-independent code in the large model cannot reach a symbol before its prologue"
        );
        if super::predicates::is_direct(symbol, 0, writer.out.model, self.legality.features) {
            writer.lea(8, to, Rm::Memory(Address::at(Anchor::Symbol(symbol), 0)));
        } else {
            writer.load_cell(to, Address::at(Anchor::SymbolCell(symbol), 0));
        }
        Ok(())
    }

    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label) {
        self.writer(out).rip_relative(asm::LEA, to);
        out.distance_from_here(Destination::Label(label), -4);
    }

    fn entry_pad(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).landing_pad();
    }

    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).branch_to(R11.into(), Branch::Jump);
    }

    fn check_stack(
        &self,
        out: &mut Assembler<'_, '_>,
        limit: Reg,
        bytes: u32,
        overflow: Label,
    ) -> Result {
        let if_below = Gap::Branch {
            target: overflow,
            test: Some(condition::BELOW.into()),
        };
        let writer = &mut self.writer(out);
        if limit != R11 {
            writer.mov(8, R11, limit);
        }
        writer.add_imm(8, R11, bytes as i32);
        // A carry reads as "below".
        writer.out.gap(if_below, 0)?;
        writer.op(asm::CMP, 8, RSP, R11);
        writer.out.gap(if_below, 0)
    }
}
