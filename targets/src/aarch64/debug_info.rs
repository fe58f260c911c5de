//! What the `debug` feature asks of the target: DWARF's numbers for registers, and where a variable
//! lies in the frame.

use super::registers::{SCRATCH, SP, x};
use super::writer::Writer;
use super::{AArch64, frame};
use dagling_core::Referent;
use dagling_core::assembler::{Assembler, DebugConventions};
use dagling_core::mir::annotations::Callee;
use dagling_core::mir::{Address, Anchor, Frame, Reg};
use dagling_core::target::DebugInfo;

impl DebugInfo for AArch64 {
    fn conventions(&self) -> &'static DebugConventions {
        &const {
            DebugConventions {
                number: |reg| 64 * reg.bank() as u16 + u16::from(reg.number()),
                stack_pointer: SP,
                pushed_by_call: 0,
                return_address: 30,
                granule: 4,
                exception: [x(0), x(1)],
                has_stack_maps: true,
            }
        }
    }

    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32) {
        if place.anchor == Anchor::None {
            let (base, offset) = frame::local(frame, place.offset);
            return (Some(base), offset);
        }
        let place = frame::resolve(frame, place);
        (place.base, place.offset)
    }

    fn call(&self, out: &mut Assembler<'_, '_>, callee: Callee) {
        let mut writer = Writer { out };
        match callee {
            Callee::Symbol(symbol) => writer.branch_to_referent(Referent::of(symbol), false),
            Callee::Address(address) => {
                writer.constant(SCRATCH, address);
                writer.branch_to(SCRATCH, false);
            }
        }
    }
}
