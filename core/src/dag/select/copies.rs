//! Copies an argument that is passed by value on the stack.
//!
//! The copy happens while a call is being set up, so it cannot itself call `memcpy`: that would
//! overwrite the arguments that are already in place. It is written in line instead.

use super::Matcher;
use crate::dag::Val;
use crate::error::Result;
use crate::ir::{Access, Opcode, Type};
use crate::mir::VReg;

/// The most bytes of an argument that are copied by plain loads and stores.
const INLINE_COPY: u32 = 128;

impl Matcher<'_, '_, '_> {
    /// The widest type of at most `bytes` bytes that one instruction loads and stores with
    /// `access`.
    pub fn chunk_type(&self, bytes: u32, access: Access) -> Type {
        let fits = |&ty: &Type| {
            let is_held = ty.bits() < 32 || self.cx.legality.is_legal_type(ty);
            ty.bytes() <= bytes
                && is_held
                && self.cx.legality.allows_alignment(ty, access.alignment())
        };
        let widest = if self.cx.legality.copies_by_vectors() {
            Type::I8.with_lanes(16)
        } else {
            Type::I64
        };
        [widest, Type::I64, Type::I32, Type::I16]
            .into_iter()
            .find(fits)
            .unwrap_or(Type::I8)
    }

    /// Copies between places that are the same or do not overlap. Their addresses must be cheap to
    /// repeat.
    pub fn copy_in_line(&mut self, to: Val, from: Val, bytes: u32, access: Access) -> Result {
        let mark = self.nodes.sketches.len();
        let mut offset = 0;
        while offset < bytes {
            let access = access.at_offset(offset);
            let memory = self.chunk_type(bytes - offset, access);
            let source = self.nodes.offset_by(from, offset)?;
            let target = self.nodes.offset_by(to, offset)?;
            let chunk =
                self.nodes
                    .load(self.cx.legality.layout(memory).part, memory, source, access)?;
            let store = self.nodes.store(memory, target, chunk, access)?;
            self.require(store, VReg::NONE)?;
            self.nodes.sketches.truncate(mark);
            offset += memory.bytes();
        }
        Ok(())
    }

    /// A long copy is a `MemCopy` node, which every target selects without a call.
    pub fn copy_bytes(&mut self, to: Val, from: Val, bytes: u32, alignment: u32) -> Result {
        if bytes <= INLINE_COPY {
            return self.copy_in_line(to, from, bytes, Access::aligned(alignment.min(8)));
        }
        let bytes = self.nodes.number(self.cx.legality.word(), bytes.into())?;
        let copy = self.nodes.sketch(
            Opcode::MemCopy,
            Type::VOID,
            &[to, from, bytes],
            Access::UNALIGNED.inline().0.into(),
        )?;
        self.require(copy, VReg::NONE)
    }
}
