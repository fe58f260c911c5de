//! The shadow stack: a function's slots lie in memory, below where `__stack_pointer` was when it
//! began.

use super::abi::STACK;
use super::body::Body;
use super::encoding::*;
use super::locals::Locals;
use super::references::Use;
use super::registers;
use dagling_core::arena::Region;
use dagling_core::error::Result;
use dagling_core::lower::frame::pack_slots;
use dagling_core::mir::{FrameNeeds, SlotUse};
use dagling_core::{ensure, limits};

/// The bytes below the stack pointer that the tool conventions let a function use without moving
/// it.
const RED_ZONE_BYTES: u32 = 128;

pub struct Frame<'s> {
    pub slot_offsets: &'s [u32],
    pub size: u32,
    /// The offset of the spilled values, which follow the slots.
    pub spills: u32,
    alignment: u32,
    /// The local that holds the lowest address of the slots.
    pub base: Option<u32>,
    /// The local that holds the first stack pointer, if aligning the base forgets that.
    original: Option<u32>,
    /// It can stay only in a function that makes no calls, and whose frame fits in the red zone.
    pub moves_stack_pointer: bool,
    /// The stack pointer moves after the prologue too.
    pub is_dynamic: bool,
}

impl<'s> Frame<'s> {
    pub fn new(
        needs: FrameNeeds,
        slots: &[SlotUse],
        locals: &mut Locals<'_>,
        region: Region<'s>,
    ) -> Result<Self> {
        let sets_jumps = needs.attributes.calls_returns_twice;
        let (slot_offsets, bytes) = pack_slots(slots, !sets_jumps, region)?;
        // A buffer names its frame by the address, which no other may have.
        let bytes = bytes.max(sets_jumps.into());
        let mut local_if = |is_needed: bool| {
            is_needed
                .then(|| locals.reserve(registers::I32))
                .transpose()
        };
        let base = local_if(bytes > 0 || needs.dynamic)?;
        let size = bytes.next_multiple_of(STACK.alignment);
        let depth = size.saturating_add(STACK.realignment_padding(&needs));
        let may_use_red_zone = depth <= RED_ZONE_BYTES && !needs.attributes.no_red_zone;
        Ok(Self {
            slot_offsets,
            size,
            spills: size,
            alignment: needs.alignment,
            base,
            original: local_if(STACK.is_realigned(&needs))?,
            moves_stack_pointer: needs.makes_calls || needs.dynamic || !may_use_red_zone,
            is_dynamic: needs.dynamic,
        })
    }

    /// Makes room for the values that are left without a local.
    pub fn add_spills(&mut self, bytes: u32, locals: &mut Locals<'_>) -> Result {
        if bytes > 0 {
            self.size += bytes.next_multiple_of(STACK.alignment);
            ensure!(
                self.size <= limits::FRAME_BYTES,
                Limit,
                "the stack frame passes the limit of 1 GiB"
            );
            self.base = Some(
                self.base
                    .map_or_else(|| locals.reserve(registers::I32), Ok)?,
            );
            self.moves_stack_pointer = true;
        }
        Ok(())
    }
}

impl Body<'_, '_, '_> {
    pub fn prologue(&mut self) -> Result {
        let Frame {
            size,
            alignment,
            base: Some(base),
            original,
            moves_stack_pointer,
            ..
        } = self.frame
        else {
            return Ok(());
        };
        self.own_reference(GLOBAL_GET, Use::StackPointer)?;
        original
            .into_iter()
            .for_each(|original| self.out.indexed(LOCAL_TEE, original));
        self.apply_constant(I32_SUB, size as i32);
        if original.is_some() {
            self.apply_constant(I32_AND, alignment.wrapping_neg() as i32);
        }
        self.out.indexed(
            if moves_stack_pointer {
                LOCAL_TEE
            } else {
                LOCAL_SET
            },
            base,
        );
        if moves_stack_pointer {
            self.own_reference(GLOBAL_SET, Use::StackPointer)
        } else {
            Ok(())
        }
    }

    /// Leaves the operand stack as it is.
    pub fn epilogue(&mut self) -> Result {
        let Frame {
            size,
            base: Some(base),
            original,
            moves_stack_pointer: true,
            ..
        } = self.frame
        else {
            return Ok(());
        };
        self.out.indexed(LOCAL_GET, original.unwrap_or(base));
        self.apply_constant(I32_ADD, if original.is_some() { 0 } else { size as i32 });
        self.own_reference(GLOBAL_SET, Use::StackPointer)
    }

    pub fn frame_base(&mut self) -> Result {
        let Some(base) = self.frame.base else {
            return self.own_reference(GLOBAL_GET, Use::StackPointer);
        };
        self.out.indexed(LOCAL_GET, base);
        Ok(())
    }
}
