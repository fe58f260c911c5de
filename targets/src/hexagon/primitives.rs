//! The [`Primitives`] of Hexagon.

use dagling_core::Symbol;
use dagling_core::assembler::{Assembler, Destination, Gap, Label};
use dagling_core::error::Result;
use dagling_core::mir::Reg;
use dagling_core::target::{Conventions, Primitives};
use dagling_core::{Referent, RelocationModel};

use super::memory::Transfer;
use super::registers::{FP, SCRATCH, SECOND_SCRATCH, SP, r};
use super::relocate::relocation;
use super::writer::Writer;
use super::{Hexagon, rules};

fn unscheduled<'w, 'o, 's>(out: &'w mut Assembler<'o, 's>) -> Writer<'w, 'o, 's> {
    Writer { out, window: None }
}

impl Primitives for Hexagon {
    fn conventions(&self) -> Conventions {
        Conventions {
            stack_pointer: SP,
            frame_pointer: FP,
            arguments: [r(0), r(1)],
            scratch: SECOND_SCRATCH,
            granule: 4,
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
        unscheduled(out).add_constant(to, from, number);
    }

    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32) {
        unscheduled(out).op(rules::CONSTANT, &[to], &[number as i32]);
    }

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32) {
        unscheduled(out).access_at(Transfer::Load, 4, to, base, offset);
    }

    fn store(&self, out: &mut Assembler<'_, '_>, from: Reg, base: Reg, offset: i32) {
        unscheduled(out).access_at(Transfer::Store, 4, from, base, offset);
    }

    fn symbol_address(&self, out: &mut Assembler<'_, '_>, to: Reg, symbol: Symbol) -> Result {
        if out.model == RelocationModel::Static || symbol.is_near() && !symbol.is_weak() {
            unscheduled(out).near_address(to, Referent::of(symbol), 0);
        } else {
            unscheduled(out).table_entry(to, relocation::GOT, Referent::of(symbol));
        }
        Ok(())
    }

    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label) {
        unscheduled(out).code_address(to, Destination::Label(label));
    }

    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>) {
        unscheduled(out).op(rules::JUMPR, &[SECOND_SCRATCH], &[]);
    }

    fn check_stack(
        &self,
        out: &mut Assembler<'_, '_>,
        limit: Reg,
        bytes: u32,
        overflow: Label,
    ) -> Result {
        let if_greater = Gap::Branch {
            target: overflow,
            test: Some(true.into()),
        };
        let writer = &mut unscheduled(out);
        writer.op(rules::CMP_GTU_32, &[limit, SP], &[]);
        writer.leave_gap(if_greater)?;
        writer.op(rules::SUB, &[SECOND_SCRATCH, SP, limit], &[]);
        writer.op(rules::CONSTANT, &[SCRATCH], &[bytes as i32]);
        writer.op(rules::CMP_GTU_32, &[SCRATCH, SECOND_SCRATCH], &[]);
        writer.leave_gap(if_greater)
    }
}
