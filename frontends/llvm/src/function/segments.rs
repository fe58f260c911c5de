//! Loads and stores in the address spaces of x86's segments, which the [hooks](super::TargetHooks) build.

use super::body::Body;
use super::locals::{Local, single};
use dagling_core::error::{Fault, Result};
use dagling_core::ir::{Access, Opcode, Ordering, Type, Value};
use dagling_core::{ensure, fault};

/// The error of a user whose target has no segments.
pub const NO_SEGMENTS: Fault = fault!(
    Unsupported,
    "the address spaces 256 and 257 are supported only when compiling for x86-64"
);

impl Body<'_, '_, '_> {
    #[cold]
    pub fn load_from_segment(
        &mut self,
        address: Value,
        ty: Type,
        is_atomic: bool,
    ) -> Result<Local> {
        ensure!(
            !is_atomic || ty.bits() <= 64,
            Unsupported,
            "an atomic access to a segment is wider than a word"
        );
        let hooks = self.hooks.as_mut().ok_or(NO_SEGMENTS)?;
        Ok(single(
            ty,
            hooks.load_from_segment(&mut self.builder, address, ty)?,
        ))
    }

    #[cold]
    pub fn store_to_segment(&mut self, address: Value, value: Value, is_atomic: bool) -> Result {
        let bits = self.builder.type_of(value).bits();
        ensure!(
            !is_atomic || bits <= 64,
            Unsupported,
            "an atomic access to a segment is wider than a word"
        );
        let hooks = self.hooks.as_mut().ok_or(NO_SEGMENTS)?;
        hooks.store_to_segment(&mut self.builder, address, value)?;
        if is_atomic {
            let strongest = Access::UNALIGNED.with_ordering(Ordering::SeqCst);
            self.builder
                .instruction(Opcode::Fence, Type::VOID, &[], strongest.0);
        }
        Ok(())
    }
}
