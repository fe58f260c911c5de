//! What the `debug` feature asks of the target: DWARF's numbers for registers, and where a variable
//! lies in the frame.

use super::features::COMPRESSED;
use super::registers::{A0, A1, RA, SECOND_SCRATCH, SP};
use super::{RiscV, frame};
use dagling_core::Referent;
use dagling_core::assembler::{Assembler, DebugConventions};
use dagling_core::mir::annotations::Callee;
use dagling_core::mir::{Address, Anchor, Frame, Reg};
use dagling_core::target::DebugInfo;

const CONVENTIONS: DebugConventions = DebugConventions {
    number: |reg| reg.0.into(),
    stack_pointer: SP,
    pushed_by_call: 0,
    return_address: RA.0 as u16,
    granule: 4,
    exception: [A0, A1],
    has_stack_maps: true,
};

impl DebugInfo for RiscV {
    fn conventions(&self) -> &'static DebugConventions {
        if self.features().has(COMPRESSED) {
            &DebugConventions {
                granule: 2,
                ..CONVENTIONS
            }
        } else {
            &CONVENTIONS
        }
    }

    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32) {
        let (base, offset) = match place.anchor {
            Anchor::None => frame::local(self.features(), frame, place.offset),
            _ => frame::resolve(self.features(), frame, place),
        };
        (Some(base), offset)
    }

    fn call(&self, out: &mut Assembler<'_, '_>, callee: Callee) {
        let mut writer = self.writer(out);
        match callee {
            Callee::Symbol(symbol) => return writer.call_by_name(Referent::of(symbol), false),
            Callee::Address(address) if writer.features.is_64_bit() => {
                writer.long_constant(SECOND_SCRATCH, address as i64)
            }
            Callee::Address(address) => writer.constant(SECOND_SCRATCH, address as i32),
        }
        writer.call_through(SECOND_SCRATCH, false);
    }
}
