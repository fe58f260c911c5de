//! What the `debug` feature asks of the target: DWARF's numbers for registers, and where a variable
//! lies in the frame.

use super::registers::{SP, r};
use super::writer::Writer;
use super::{Hexagon, frame};
use dagling_core::assembler::{Assembler, DebugConventions};
use dagling_core::mir::{Address, Anchor, Frame, Reg};
use dagling_core::target::DebugInfo;

/// The number of `v0` in DWARF.
const FIRST_VECTOR: u16 = 99;

impl DebugInfo for Hexagon {
    fn conventions(&self) -> &'static DebugConventions {
        &const {
            DebugConventions {
                number: |reg| FIRST_VECTOR * reg.bank() as u16 + u16::from(reg.number()),
                stack_pointer: SP,
                pushed_by_call: 0,
                return_address: 31,
                granule: 4,
                exception: [r(0), r(1)],
                has_stack_maps: false,
            }
        }
    }

    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32) {
        let is_spill = place.anchor == Anchor::None;
        let place = if is_spill {
            frame::local(frame, place.offset)
        } else {
            frame::resolve(frame, place)
        };
        (place.base, place.offset)
    }

    fn holds_back(&self, out: &mut Assembler<'_, '_>) -> bool {
        Writer::with(out, |writer| {
            writer
                .window
                .as_mut()
                .is_some_and(|window| window.last().is_some())
        })
    }
}
