//! The frame. From high addresses to low: stack arguments, the return address, the frame pointer, saved registers,
//! saved variadic arguments, locals, dynamic allocations, and the arguments of calls.

use super::abi::{GENERAL_PARAMS, VECTOR_PARAMS};
use super::encoding::{any_size, sized, sse};
use super::modrm::{Rm, Writer};
use super::registers::{BASES, GENERAL, R11, RAX, RBP, RBX, RSP, xmm};
use super::symbols::DISTANCE;
use dagling_core::mir::{Address, Anchor, Frame, FrameNeeds, Reg, RegSet};
use dagling_core::{Profile, RelocationModel};

pub const STACK_ALIGNMENT: u32 = 16;
pub const RED_ZONE: u32 = 128;
pub const SAVED_GENERAL_BYTES: u32 = 8 * GENERAL_PARAMS.len() as u32;
const SAVED_ARGUMENT_BYTES: u32 = SAVED_GENERAL_BYTES + 16 * VECTOR_PARAMS as u32;

fn is_realigned(needs: &FrameNeeds) -> bool {
    needs.alignment > STACK_ALIGNMENT
}

fn has_frame_pointer(needs: &FrameNeeds) -> bool {
    needs.attributes.frame_pointer || needs.dynamic || is_realigned(needs)
}

/// With a stack pointer that is both realigned and moving, a register keeps its value from the prologue.
fn base_pointer(needs: &FrameNeeds) -> Option<Reg> {
    let profile = needs.attributes.profile;
    (needs.dynamic && is_realigned(needs)).then(|| {
        // `cmpxchg16b` needs `rbx`, so that is the last choice.
        let other = profile.first_free(BASES & !(1 << RBX.number()));
        if profile.reserved().contains(other) { RBX } else { other }
    })
}

fn jumps_by_retpoline(needs: &FrameNeeds) -> bool {
    needs.has_computed_jump && needs.attributes.profile.has(Profile::RETPOLINES)
}

pub fn reserved(needs: &FrameNeeds) -> RegSet {
    let attributes = &needs.attributes;
    // A leaf without a frame pointer must leave its caller's in place, for whatever interrupts it to follow.
    let keeps_frame = has_frame_pointer(needs) || attributes.frame_pointer_unless_leaf;
    let adds_distances = attributes.profile.has(Profile::LARGE_MODEL) && needs.model != RelocationModel::Static;
    let bit = |is_kept: bool, reg: Reg| u32::from(is_kept) << reg.number();
    let numbers = bit(keeps_frame, RBP) | bit(adds_distances, DISTANCE) | bit(jumps_by_retpoline(needs), R11);
    RegSet::in_bank(GENERAL.into(), numbers | base_pointer(needs).map_or(0, |base| bit(true, base)))
}

pub fn lay_out(frame: &mut Frame<'_>, has_vectors: bool) {
    let mut saved_argument_bytes = 0;
    if let Some(fixed) = &mut frame.needs.variadic {
        saved_argument_bytes = if has_vectors { SAVED_ARGUMENT_BYTES } else { SAVED_GENERAL_BYTES };
        // Registers that do not exist count as taken.
        fixed.registers[1] = if has_vectors { fixed.registers[1] } else { VECTOR_PARAMS };
    }
    let needs = &frame.needs;
    frame.saved |= base_pointer(needs).map_or(RegSet::EMPTY, RegSet::single);
    let pushed = 8 * (1 + u32::from(has_frame_pointer(needs)) + frame.saved.count());
    let own = needs.outgoing_bytes(STACK_ALIGNMENT) + frame.locals.next_multiple_of(8) + saved_argument_bytes;
    let is_aligned = needs.makes_calls || needs.dynamic || needs.alignment >= STACK_ALIGNMENT;
    let below = if is_aligned { (pushed + own).next_multiple_of(STACK_ALIGNMENT) - pushed } else { own };
    let is_leaf = !needs.makes_calls && !needs.dynamic && !is_realigned(needs) && needs.outgoing == 0;
    let has_red_zone = !needs.attributes.no_red_zone && !jumps_by_retpoline(needs);
    frame.adjustment = if is_leaf && below <= RED_ZONE && has_red_zone { 0 } else { below };
    frame.locals_offset = (needs.outgoing_bytes(STACK_ALIGNMENT) + frame.adjustment) as i32 - below as i32;
    frame.size = pushed + below + needs.alignment.saturating_sub(STACK_ALIGNMENT);
}

/// The address of what lies at `address` from the start of the locals.
#[inline]
pub fn local(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let offset = address.offset + frame.locals_offset;
    let (base, offset) = match frame.needs.dynamic {
        false => (RSP, offset),
        true if let Some(base) = base_pointer(&frame.needs) => (base, offset),
        true => (RBP, offset - (frame.adjustment + 8 * frame.saved.count()) as i32),
    };
    Address { anchor: Anchor::None, base: Some(base), offset, ..address }
}

/// Turns an address in the frame into a base register and an offset.
#[inline]
pub fn resolve(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => {
            return local(frame, Address { offset: address.offset + frame.offset_of(slot) as i32, ..address });
        }
        Anchor::Incoming if has_frame_pointer(&frame.needs) => (RBP, 16),
        Anchor::Incoming => (RSP, frame.adjustment + 8 * frame.saved.count() + 8),
        _ => (RSP, 0),
    };
    Address { anchor: Anchor::None, base: Some(base), offset: address.offset + offset as i32, ..address }
}

/// Where a variadic function keeps the registers that it was called with.
pub fn saved_arguments(frame: &Frame<'_>, offset: u32) -> Rm {
    Rm::Memory(local(frame, Address::at(Anchor::None, (frame.locals.next_multiple_of(8) + offset) as i32)))
}

/// Lowers the stack pointer to `bottom`, and reads from each page on the way.
pub fn probe_down_to(writer: &mut Writer<'_, '_, '_>, bottom: Reg) {
    const ABOVE: u8 = 7;
    let touch = |writer: &mut Writer<'_, '_, '_>| writer.op(sized(0x85), 8, RSP, Rm::at(RSP, 0));
    let interval = writer.out.frame.needs.attributes.profile.probe_interval();
    let again = writer.out.position();
    touch(writer);
    writer.op_with(sized(0x81).digit(5).short_imm(), 8, RSP, interval as i32);
    writer.op(sized(0x3B), 8, RSP, bottom);
    writer.repeat_if(ABOVE, again);
    writer.op(sized(0x8B), 8, RSP, bottom);
    touch(writer);
}

pub fn prologue(writer: &mut Writer<'_, '_, '_>) {
    let Frame { needs, saved, adjustment, .. } = writer.out.frame;
    let mut depth = 8;
    let mut push = |writer: &mut Writer<'_, '_, '_>, reg| {
        writer.op_in_opcode(&[0x50], false, reg);
        depth += 8;
        writer.out.stack_lowered(8, 0);
        writer.out.saved(reg, -depth);
    };
    writer.landing_pad();
    if has_frame_pointer(&needs) {
        push(writer, RBP);
        writer.op(sized(0x8B), 8, RBP, RSP);
        writer.out.frame_is_at(RBP, 16);
    }
    saved.for_each(|reg| push(writer, reg));
    match adjustment {
        _ if needs.attributes.probe_stack
            && adjustment + needs.alignment > needs.attributes.profile.probe_interval() - RED_ZONE =>
        {
            writer.op(sized(0x8D), 8, R11, Rm::at(RSP, -(adjustment as i32)));
            if is_realigned(&needs) {
                writer.op_with(sized(0x81).digit(4).short_imm(), 8, R11, -(needs.alignment as i32));
            }
            // The stack pointer is at no fixed distance from the frame while it goes down.
            let rest_on = |writer: &mut Writer<'_, '_, '_>, base, offset| {
                if !has_frame_pointer(&needs) {
                    writer.out.frame_is_at(base, offset);
                }
            };
            rest_on(writer, R11, depth + adjustment as i32);
            probe_down_to(writer, R11);
            rest_on(writer, RSP, depth);
        }
        0 => {}
        8 => writer.op_in_opcode(&[0x50], false, RAX),
        _ => writer.op_with(sized(0x81).digit(5).short_imm(), 8, RSP, adjustment as i32),
    }
    writer.out.stack_lowered(adjustment as i32, 0);
    if is_realigned(&needs) {
        writer.op_with(sized(0x81).digit(4).short_imm(), 8, RSP, -(needs.alignment as i32));
    }
    if let Some(base) = base_pointer(&needs) {
        writer.op(sized(0x8B), 8, base, RSP);
    }
    let Some(fixed) = needs.variadic else { return };
    for (position, reg) in (0..).zip(GENERAL_PARAMS).skip(fixed.registers[0].into()) {
        writer.op(sized(0x89), 8, reg, saved_arguments(&writer.out.frame, 8 * position));
    }
    if fixed.registers[1] == VECTOR_PARAMS {
        return;
    }
    // A caller that passes nothing in vector registers may be one that must not touch them.
    writer.op(any_size(0x85), 1, RAX, RAX);
    let skip = writer.skip_if(super::sequences::EQUAL);
    for number in fixed.registers[1]..VECTOR_PARAMS {
        writer.op(
            sse(0x0F11).unary(),
            16,
            xmm(number),
            saved_arguments(&writer.out.frame, SAVED_GENERAL_BYTES + 16 * u32::from(number)),
        );
    }
    writer.land(skip);
}

pub fn epilogue(writer: &mut Writer<'_, '_, '_>) {
    let Frame { needs, saved, adjustment, .. } = writer.out.frame;
    writer.out.begin_epilogue();
    if needs.dynamic || is_realigned(&needs) {
        writer.op(sized(0x8D), 8, RSP, Rm::at(RBP, -8 * saved.count() as i32));
    } else if adjustment != 0 {
        writer.op_with(sized(0x81).digit(0).short_imm(), 8, RSP, adjustment as i32);
        writer.out.stack_lowered(-(adjustment as i32), 0);
    }
    for reg in (0..16).rev().map(Reg).filter(|&reg| saved.contains(reg)) {
        writer.op_in_opcode(&[0x58], false, reg);
        writer.out.stack_lowered(-8, 0);
    }
    if has_frame_pointer(&needs) {
        writer.op_in_opcode(&[0x58], false, RBP);
        writer.out.frame_is_at(RSP, 8);
    }
}
