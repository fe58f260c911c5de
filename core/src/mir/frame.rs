//! A function's stack frame: what selection learns that it needs, and how it is laid out in the
//! end.

use core::ops::Range;

use super::{ArgumentCursor, RegSet};
use crate::code::{Referent, RelocationModel};
use crate::ir::{Attributes, Opcode, Slot, SlotData, SlotRisk};
use crate::support::{READS_LLVM, TRAPS};

/// A piece of the frame. Pieces whose spans do not overlap may share their bytes.
#[derive(Clone, Copy, Debug)]
pub struct SlotUse {
    pub size: u32,
    pub alignment: u32,
    pub from: u32,
    pub to: u32,
    pub risk: SlotRisk,
}

impl SlotUse {
    pub const fn permanent(
        SlotData {
            size,
            alignment,
            risk,
        }: SlotData,
    ) -> Self {
        Self {
            size,
            alignment,
            from: 0,
            to: u32::MAX,
            risk,
        }
    }

    /// One that selection needs for the instructions that run `during` that time.
    pub const fn temporary(size: u32, alignment: u32, during: &Range<u32>) -> Self {
        Self {
            size,
            alignment,
            from: during.start,
            to: during.end,
            risk: SlotRisk::None,
        }
    }
}

/// What selection learned about the frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameNeeds {
    pub attributes: Attributes,
    /// Bytes for the arguments of calls.
    pub outgoing: u32,
    /// The strictest alignment of a slot or an outgoing argument.
    pub alignment: u32,
    pub makes_calls: bool,
    /// The stack pointer moves during the function.
    pub dynamic: bool,
    pub has_computed_jump: bool,
    /// It has a catching call, which clobbers every register.
    pub catches: bool,
    pub model: RelocationModel,
    /// Where the fixed parameters end, in a function that reads further ones.
    pub variadic: Option<ArgumentCursor>,
    /// The bytes of argument registers to push, for the sake of a `byval` parameter.
    pub pushed_arguments: u8,
}

impl FrameNeeds {
    /// Adds what the function's own parameters ask of the frame, which `end` there.
    #[inline]
    pub fn note_params(&mut self, end: &ArgumentCursor) {
        self.variadic = end.is_variadic.then_some(*end);
        self.pushed_arguments = end.pushed_bytes;
    }

    /// [`variadic`](Self::variadic), if this build can read further arguments at all.
    #[inline]
    pub fn saved_arguments(&self) -> Option<ArgumentCursor> {
        self.variadic.filter(|_| READS_LLVM)
    }

    /// The bytes for outgoing arguments, which keep what lies above them aligned.
    pub fn outgoing_bytes(&self, stack_alignment: u32) -> u32 {
        self.outgoing
            .next_multiple_of(self.alignment.max(stack_alignment))
    }

    /// Whether a call of `callee` must take its address from the table of addresses, and not go
    /// through a stub.
    #[inline]
    pub fn avoids_stub(&self, callee: Referent) -> bool {
        match callee {
            Referent::Symbol(symbol) => symbol.is_without_stub() && !symbol.is_near(),
            Referent::Runtime(_) => self.attributes.calls_runtime_without_stubs,
            Referent::Constants => false,
        }
    }

    /// Adds what some more code asks of the frame.
    pub fn include(&mut self, other: &Self) {
        self.outgoing = self.outgoing.max(other.outgoing);
        self.alignment = self.alignment.max(other.alignment);
        self.makes_calls |= other.makes_calls;
        self.dynamic |= other.dynamic;
        self.catches |= other.catches;
        self.attributes.frame_pointer |= other.attributes.frame_pointer;
    }

    /// Adds what a call asks of the frame, whose arguments `end` there.
    #[inline]
    pub fn note_call(&mut self, end: &ArgumentCursor) {
        self.makes_calls = true;
        self.outgoing = self.outgoing.max(end.stack);
        self.alignment = self.alignment.max(end.stack_alignment);
    }

    /// Adds what a call asks of the frame whose callee pops so many `bytes`.
    ///
    /// After tail calls with other arguments, an unwinder cannot tell from the callee's frame where
    /// the caller's stack pointer was. So the caller keeps a frame pointer.
    pub(crate) fn note_popping_call(&mut self, bytes: u32) {
        self.outgoing = self.outgoing.max(bytes);
        self.attributes.frame_pointer = true;
    }

    /// Adds what a stack map or a patchpoint asks of the frame: what is patched in may call, and
    /// may walk the frames.
    pub(crate) fn note_site(&mut self) {
        self.makes_calls = true;
        self.attributes.frame_pointer = true;
    }

    /// Adds what an operation asks of the frame.
    #[inline]
    pub fn note(&mut self, opcode: Opcode) {
        self.dynamic |= matches!(opcode, Opcode::DynamicAlloca | Opcode::StackRestore);
        self.catches |= TRAPS && opcode == Opcode::BeginCatch;
        self.attributes.frame_pointer |=
            matches!(opcode, Opcode::FrameAddress | Opcode::ReturnAddress);
    }
}

/// A frame whose locals are packed. The core fills in the locals and the saved registers, and the
/// target's `lay_out` then puts the rest around them.
pub struct Frame<'s> {
    pub needs: FrameNeeds,
    /// The callee-saved registers that the function writes.
    pub saved: RegSet,
    /// The bytes of the widest register class in use.
    pub widest_class: u32,
    /// The bytes of the locals: the spill area, then the slots. They start at a multiple of
    /// `needs.alignment`.
    pub locals: u32,
    /// For each slot, its offset from `first_slot`.
    pub(crate) slot_offsets: &'s [u32],
    pub(crate) first_slot: u32,
    /// Set by the target: all the bytes that the function takes.
    pub size: u32,
    /// Set by the target: how far the stack pointer moves past the saved registers.
    pub adjustment: u32,
    /// Set by the target: where the locals start, from the stack pointer.
    pub locals_offset: i32,
}

impl Frame<'_> {
    /// Its [`size`](Self::size), and what the prologue adds to the area of the arguments.
    #[inline]
    pub fn whole_size(&self) -> u32 {
        self.size + self.needs.attributes.conventions().growth
    }

    /// How far the stack pointer rises after the epilogue, in a function that pops its arguments. A
    /// tail call has `passed_on` so many bytes of them to its callee, and a return none.
    #[inline(always)]
    pub fn shift_for(&self, passed_on: u32) -> i32 {
        self.needs.attributes.conventions().shift_for(passed_on) as i32
    }

    /// Where `slot` lies among the locals. The number after the last slot's stands for the spill
    /// area.
    #[inline]
    pub fn offset_of(&self, slot: Slot) -> u32 {
        let offset = self.slot_offsets.get(slot.index());
        offset.map_or(0, |offset| self.first_slot + offset)
    }
}
