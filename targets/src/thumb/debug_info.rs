//! What the `debug` feature asks of the target: DWARF's numbers for registers, and where a variable
//! lies in the frame.

use super::registers::{GENERAL, LR, R0, R1, SCRATCH, SP};
use super::{Thumb, frame};
use dagling_core::Referent;
use dagling_core::assembler::{Assembler, DebugConventions};
use dagling_core::mir::annotations::Callee;
use dagling_core::mir::{Address, Anchor, Frame, Reg};
use dagling_core::target::DebugInfo;

/// The number of `s0`. A double goes by its singles.
const FIRST_SINGLE: u16 = 64;

static CONVENTIONS: DebugConventions = DebugConventions {
    number: |reg| match reg.bank() {
        GENERAL => reg.number().into(),
        _ => FIRST_SINGLE + u16::from(reg.number()),
    },
    stack_pointer: SP,
    pushed_by_call: 0,
    return_address: LR.0 as u16,
    granule: 2,
    exception: [R0, R1],
    has_stack_maps: true,
};

impl DebugInfo for Thumb {
    fn conventions(&self) -> &'static DebugConventions {
        &CONVENTIONS
    }

    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32) {
        let (base, offset) = match place.anchor {
            Anchor::None => frame::local(frame, place.offset),
            _ => frame::resolve(frame, place),
        };
        (Some(base), offset)
    }

    fn call(&self, out: &mut Assembler<'_, '_>, callee: Callee) {
        let mut writer = self.writer(out);
        match callee {
            Callee::Symbol(symbol) => {
                let outcome = writer.call_by_name(Referent::of(symbol), false);
                out.keep(outcome.map(|()| 0));
            }
            Callee::Address(address) => {
                writer.constant(SCRATCH, address as u32);
                writer.call_through(SCRATCH, false);
            }
        }
    }
}
