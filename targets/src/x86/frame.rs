//! The stack frame: its layout, the prologue that builds it and the epilogue that removes it.
//!
//! ```text
//! stack arguments            high addresses
//! return address
//! caller's rbp               <- rbp, if there is a frame pointer
//! callee-saved registers
//! saved variadic arguments
//! vector registers, in a function that preserves all
//! locals
//! dynamic allocations
//! arguments of calls         <- rsp
//! ```
//!
//! A leaf whose frame fits in the red zone leaves `rsp` above its locals. Each change of `rsp` is
//! reported to the assembler, which makes the unwind rules from them.

use super::abi::{GENERAL_PARAMS, VECTOR_PARAMS};
use super::encoding::{Encoding, condition};
use super::registers::{BASES, GENERAL, R11, RAX, RBP, RBX, RDX, RSP, VECTOR, general, xmm};
use super::rules::asm;
use super::symbols::DISTANCE;
use super::writer::{Rm, Writer};
use super::{interrupts, windows};
use crate::shared::stack::Stack;
use dagling_core::mir::{Address, Anchor, ArgumentCursor, Frame, FrameNeeds, Reg, RegSet};
use dagling_core::support::READS_LLVM;
use dagling_core::{Profile, RelocationModel};

pub const STACK: Stack = Stack { alignment: 16 };
/// The unwind rules number it as a general register after the last.
const RETURN_ADDRESS: Reg = general(16);
/// A handler gets its exception in these. An unwinder saves them, and changes what it has saved.
const EXCEPTION: RegSet = RegSet::of(&[RAX, RDX]);
pub const RED_ZONE: u32 = 128;
pub const SAVED_GENERAL_BYTES: u32 = 8 * GENERAL_PARAMS.len() as u32;
const SAVED_ARGUMENT_BYTES: u32 = SAVED_GENERAL_BYTES + 16 * VECTOR_PARAMS as u32;

fn has_frame_pointer(needs: &FrameNeeds) -> bool {
    needs.attributes.frame_pointer || STACK.has_variable_size(needs)
}

/// With a stack pointer that is both realigned and moving, a register keeps its value from the
/// prologue.
fn base_pointer(needs: &FrameNeeds) -> Option<Reg> {
    let profile = needs.attributes.profile;
    (STACK.needs_base_pointer(needs)).then(|| {
        // `cmpxchg16b` needs `rbx`, so that is the last choice.
        let other = profile.first_free(BASES & !(1 << RBX.number()));
        // The others carry arguments in the convention that preserves nothing, and in Swift's.
        let carries_argument = needs.attributes.conventions().own.preserves_none()
            || needs.attributes.conventions().purposeful & BASES != 0;
        if profile.reserved().contains(other) || carries_argument {
            RBX
        } else {
            other
        }
    })
}

fn jumps_by_retpoline(needs: &FrameNeeds) -> bool {
    needs.has_computed_jump && needs.attributes.profile.has(Profile::RETPOLINES)
}

pub fn reserved(needs: &FrameNeeds) -> RegSet {
    let attributes = &needs.attributes;
    // A leaf without a frame pointer must leave its caller's in place, for whatever interrupts it
    // to follow.
    let keeps_frame = has_frame_pointer(needs) || attributes.frame_pointer_unless_leaf;
    let adds_distances =
        attributes.profile.has(Profile::LARGE_MODEL) && needs.model != RelocationModel::Static;
    let bit = |is_kept: bool, reg: Reg| u32::from(is_kept) << reg.number();
    let numbers =
        bit(keeps_frame, RBP) | bit(adds_distances, DISTANCE) | bit(jumps_by_retpoline(needs), R11);
    RegSet::in_bank(
        GENERAL.into(),
        numbers | base_pointer(needs).map_or(0, |base| bit(true, base)),
    )
}

/// The saved general registers.
#[inline]
fn pushed_registers(frame: &Frame<'_>) -> RegSet {
    frame.saved - saved_vectors(frame)
}

#[inline]
fn saved_count(frame: &Frame<'_>) -> u32 {
    pushed_registers(frame).count()
}

/// These lie at the end of the locals.
#[inline(always)]
fn saved_vectors(frame: &Frame<'_>) -> RegSet {
    let own = frame.needs.attributes.conventions().own;
    let saves_any = own.preserves_all() || own.is_windows();
    (frame.saved & RegSet::in_bank(VECTOR.into(), u32::MAX)).only_if(saves_any)
}

fn vector_bytes(has_avx: bool) -> u32 {
    if has_avx { 32 } else { 16 }
}

pub fn lay_out(frame: &mut Frame<'_>, has_vectors: bool, has_avx: bool) {
    if !has_vectors {
        frame.saved -= saved_vectors(frame);
    }
    if saved_vectors(frame) != RegSet::EMPTY {
        let bytes = saved_vectors(frame).count() * vector_bytes(has_avx);
        frame.locals = frame.locals.next_multiple_of(16) + bytes;
    }
    let mut saved_argument_bytes = 0;
    let convention = frame.needs.attributes.conventions().own;
    // Stack probes and retpolines use it without the allocator.
    frame.saved |= RegSet::single(R11).only_if(
        convention.preserves_everything()
            || convention.is_fast_thread_local() && frame.needs.makes_calls,
    );
    frame.saved |= EXCEPTION.only_if(frame.needs.attributes.extensions().returns_to_handler);
    if READS_LLVM
        && !convention.is_windows()
        && let Some(fixed) = &mut frame.needs.variadic
    {
        saved_argument_bytes = if has_vectors {
            SAVED_ARGUMENT_BYTES
        } else {
            SAVED_GENERAL_BYTES
        };
        // Registers that do not exist count as taken.
        fixed.registers[usize::from(VECTOR)] = if has_vectors {
            fixed.registers[usize::from(VECTOR)]
        } else {
            VECTOR_PARAMS
        };
    }
    let needs = &frame.needs;
    frame.saved |= base_pointer(needs).map_or(RegSet::EMPTY, RegSet::single);
    let pushed = 8 * (1 + u32::from(has_frame_pointer(needs)) + saved_count(frame));
    let own = STACK.outgoing_bytes(needs) + frame.locals.next_multiple_of(8) + saved_argument_bytes;
    let is_aligned = needs.makes_calls || needs.dynamic || needs.alignment >= STACK.alignment;
    let below = if is_aligned {
        (pushed + own).next_multiple_of(STACK.alignment) - pushed
    } else {
        own
    };
    let is_leaf = !needs.makes_calls && !STACK.has_variable_size(needs) && needs.outgoing == 0;
    // An interrupt of the same privilege may use the stack of a handler, or of UEFI.
    let is_shared = convention.is_windows() || convention.is_interrupt();
    let has_red_zone = !needs.attributes.no_red_zone && !is_shared && !jumps_by_retpoline(needs);
    frame.adjustment = if is_leaf && below <= RED_ZONE && has_red_zone {
        0
    } else {
        below
    };
    frame.locals_offset = (STACK.outgoing_bytes(needs) + frame.adjustment) as i32 - below as i32;
    frame.size = pushed + below + STACK.realignment_padding(needs);
}

/// The address of what lies at `address` from the start of the locals.
#[inline]
pub fn local(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let offset = address.offset + frame.locals_offset;
    let (base, offset) = match frame.needs.dynamic {
        false => (RSP, offset),
        true if let Some(base) = base_pointer(&frame.needs) => (base, offset),
        true => (
            RBP,
            offset - (frame.adjustment + 8 * saved_count(frame)) as i32,
        ),
    };
    Address {
        anchor: Anchor::None,
        base: Some(base),
        offset,
        ..address
    }
}

/// Turns an address in the frame into a base register and an offset.
#[inline]
pub fn resolve(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => {
            return local(
                frame,
                Address {
                    offset: address.offset + frame.offset_of(slot) as i32,
                    ..address
                },
            );
        }
        Anchor::Incoming if has_frame_pointer(&frame.needs) => (RBP, 16),
        Anchor::Incoming => (RSP, frame.adjustment + 8 * saved_count(frame) + 8),
        _ => (RSP, 0),
    };
    Address {
        anchor: Anchor::None,
        base: Some(base),
        offset: address.offset + offset as i32,
        ..address
    }
}

/// Where a variadic function keeps the registers that it was called with.
pub fn saved_arguments(frame: &Frame<'_>, offset: u32) -> Rm {
    Rm::Memory(local(
        frame,
        Address::at(
            Anchor::None,
            (frame.locals.next_multiple_of(8) + offset) as i32,
        ),
    ))
}

/// Lowers the stack pointer to `bottom`, and reads from each page on the way.
pub fn probe_down_to(writer: &mut Writer<'_, '_, '_>, bottom: Reg) {
    let touch = |writer: &mut Writer<'_, '_, '_>| writer.op(asm::TEST, 8, RSP, Rm::at(RSP, 0));
    let interval = writer.out.frame.needs.attributes.profile.probe_interval();
    let again = writer.out.position();
    touch(writer);
    writer.op_with(asm::SUB_IMM, 8, RSP, interval as i32);
    writer.op(asm::CMP, 8, RSP, bottom);
    writer.repeat_if(condition::ABOVE, again);
    writer.mov(8, RSP, bottom);
    touch(writer);
}

pub fn prologue(writer: &mut Writer<'_, '_, '_>) {
    let Frame {
        needs, adjustment, ..
    } = writer.out.frame;
    let saved = pushed_registers(&writer.out.frame);
    let mut depth = 8;
    let mut push = |writer: &mut Writer<'_, '_, '_>, reg| {
        writer.push(reg);
        depth += 8;
        writer.out.stack_lowered(8, 0);
        writer.out.saved(reg, -depth);
    };
    writer.landing_pad();
    interrupts::enter_handler(writer);
    grow_arguments(writer, needs.attributes.conventions().growth as i32);
    if has_frame_pointer(&needs) {
        push(writer, RBP);
        writer.mov(8, RBP, RSP);
        writer.out.frame_is_at(RBP, 16);
    }
    saved.for_each(|reg| push(writer, reg));
    match adjustment {
        _ if needs.attributes.probe_stack
            && adjustment + needs.alignment
                > needs.attributes.profile.probe_interval() - RED_ZONE =>
        {
            writer.lea(8, R11, Rm::at(RSP, -(adjustment as i32)));
            if STACK.is_realigned(&needs) {
                writer.align_down(R11, needs.alignment);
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
        8 => writer.push(RAX),
        _ => writer.op_with(asm::SUB_IMM, 8, RSP, adjustment as i32),
    }
    writer.out.stack_lowered(adjustment as i32, 0);
    if STACK.is_realigned(&needs) {
        writer.align_down(RSP, needs.alignment);
    }
    if let Some(base) = base_pointer(&needs) {
        writer.mov(8, base, RSP);
    }
    match &needs.saved_arguments() {
        Some(fixed) if fixed.convention.is_windows() => {
            windows::save_variadic_registers(writer, fixed)
        }
        Some(fixed) => save_variadic_registers(writer, fixed),
        None => {}
    }
    move_saved_vectors(writer, asm::STORE_VECTOR);
}

/// Makes room for more stack arguments, and moves the return address below them.
#[inline(always)]
fn grow_arguments(writer: &mut Writer<'_, '_, '_>, bytes: i32) {
    if bytes != 0 {
        writer.add_imm(8, RSP, -bytes);
        writer.out.stack_lowered(bytes, 0);
        writer.mov(8, R11, Rm::at(RSP, bytes));
        writer.store(8, Rm::at(RSP, 0), R11);
        writer.out.saved(RETURN_ADDRESS, -8);
    }
}

/// After the epilogue, takes so many `bytes` of arguments from under the return address.
#[inline(always)]
pub fn pop_arguments(writer: &mut Writer<'_, '_, '_>, bytes: i32, scratch: Reg) {
    if bytes != 0 {
        writer.mov(8, scratch, Rm::at(RSP, 0));
        writer.store(8, Rm::at(RSP, bytes), scratch);
        writer.add_imm(8, RSP, bytes);
        writer.out.popped();
    }
}

/// Stores or loads the vector registers that the function preserves.
#[inline(always)]
fn move_saved_vectors(writer: &mut Writer<'_, '_, '_>, encoding: Encoding) {
    let bytes = vector_bytes(writer.avx);
    let mut offset = writer.out.frame.locals;
    for reg in saved_vectors(&writer.out.frame) {
        offset -= bytes;
        let place = local(&writer.out.frame, Address::at(Anchor::None, offset as i32));
        writer.op(encoding, bytes, reg, Rm::Memory(place));
    }
}

/// Stores the argument registers that the `fixed` parameters leave, where `va_arg` finds them.
fn save_variadic_registers(writer: &mut Writer<'_, '_, '_>, fixed: &ArgumentCursor) {
    for (position, reg) in (0..)
        .zip(GENERAL_PARAMS)
        .skip(fixed.registers[usize::from(GENERAL)].into())
    {
        writer.store(8, saved_arguments(&writer.out.frame, 8 * position), reg);
    }
    if fixed.registers[usize::from(VECTOR)] == VECTOR_PARAMS {
        return;
    }
    // A caller that passes nothing in vector registers may be one that must not touch them.
    writer.op(asm::TEST, 1, RAX, RAX);
    let skip = writer.skip_if(condition::EQ);
    for number in fixed.registers[usize::from(VECTOR)]..VECTOR_PARAMS {
        writer.op(
            asm::STORE_VECTOR,
            16,
            xmm(number),
            saved_arguments(
                &writer.out.frame,
                SAVED_GENERAL_BYTES + 16 * u32::from(number),
            ),
        );
    }
    writer.land(skip);
}

/// Only one that goes `to_handler` restores the registers of an exception.
pub fn epilogue(writer: &mut Writer<'_, '_, '_>, to_handler: bool) {
    let Frame {
        needs,
        saved,
        adjustment,
        ..
    } = writer.out.frame;
    move_saved_vectors(writer, asm::LOAD_VECTOR);
    writer.out.begin_epilogue();
    if STACK.has_variable_size(&needs) {
        writer.lea(
            8,
            RSP,
            Rm::at(RBP, -8 * saved_count(&writer.out.frame) as i32),
        );
    } else if adjustment != 0 {
        writer.add_imm(8, RSP, adjustment as i32);
        writer.out.stack_lowered(-(adjustment as i32), 0);
    }
    for reg in (0..16).rev().map(Reg).filter(|&reg| saved.contains(reg)) {
        if needs.attributes.extensions().returns_to_handler
            && !to_handler
            && EXCEPTION.contains(reg)
        {
            writer.add_imm(8, RSP, 8);
        } else {
            writer.pop(reg);
        }
        writer.out.stack_lowered(-8, 0);
    }
    if has_frame_pointer(&needs) {
        writer.pop(RBP);
        writer.out.frame_is_at(RSP, 8);
    }
}
