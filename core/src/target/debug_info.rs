//! What a target adds so that its code can have debug information, unwind rules and stack maps.

use super::Isa;
use crate::assembler::{Assembler, DebugConventions};
use crate::mir::annotations::Callee;
use crate::mir::{Address, Anchor, Frame, Reg};

/// What a target adds for the debug tables. The emitter calls it only for a function that has
/// annotations or asks for unwind rules, and only after the frame is laid out.
#[doc(hidden)]
pub trait DebugInfo {
    fn conventions(&self) -> &'static DebugConventions;

    /// The base register and the offset of a place in the frame. Without an anchor, it is in the
    /// spill area.
    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32);

    /// Writes the call at the start of a patchpoint.
    fn call(&self, _out: &mut Assembler<'_, '_>, _callee: Callee) {}

    /// Whether the packet scheduler still holds instructions that it has been given. A variable
    /// cannot be located at such a point.
    fn holds_back(&self, _out: &mut Assembler<'_, '_>) -> bool {
        false
    }
}

impl dyn DebugInfo + '_ {
    /// The base register's number and the offset, for `offset` bytes past `anchor`.
    pub(crate) fn in_frame(&self, frame: &Frame<'_>, anchor: Anchor, offset: i32) -> (u16, i32) {
        let conventions = self.conventions();
        let (base, offset) = self.resolve(frame, Address::at(anchor, offset));
        (
            (conventions.number)(base.unwrap_or(conventions.stack_pointer)),
            offset,
        )
    }
}

#[inline(always)]
pub(crate) fn debug_info(_target: &dyn Isa) -> Option<&dyn DebugInfo> {
    #[cfg(feature = "debug")]
    return _target.debug_info();
    #[cfg(not(feature = "debug"))]
    None
}
