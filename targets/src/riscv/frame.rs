//! The stack frame: its layout, the prologue that builds it and the epilogue that removes it.
//!
//! ```text
//! stack arguments             high addresses
//! saved variadic arguments
//! ra, s0                      <- s0 points just above these, if it is a frame pointer
//! other callee-saved registers
//! locals
//! dynamic allocations
//! arguments of calls          <- sp
//! ```
//!
//! The prologue first *pushes*: it lowers `sp` and saves the registers. If the whole frame is within
//! the reach of compressed stores, that one step makes all of it.

use super::abi::{argument_register, general_params};
use super::branches::Test;
use super::encoding::condition;
use super::features::{DOUBLE, EMBEDDED_ABI, Features, SINGLE};
use super::registers::{
    FLOAT, FP, GENERAL, RA, SAVED_BUT_FP, SCRATCH, SECOND_SCRATCH, SP, ZERO, x,
};

use super::writer::{Transfer, Writer};
use crate::shared::stack::{Stack, probes};
use dagling_core::mir::{Address, Anchor, Frame, FrameNeeds, Reg, RegSet};
use dagling_core::support::CONVENTIONS;

/// How many words above the stack pointer a compressed access reaches.
const COMPRESSED_WORDS: u32 = 64;

#[inline]
pub fn stack(features: Features) -> Stack {
    Stack {
        alignment: if features.has(EMBEDDED_ABI) { 4 } else { 16 },
    }
}

/// With a stack pointer that is both realigned and moving, this register keeps its value from the
/// prologue.
fn base_pointer(features: Features, needs: &FrameNeeds) -> Option<Reg> {
    let existing = if features.has(EMBEDDED_ABI) {
        u16::MAX.into()
    } else {
        u32::MAX
    };
    let is_needed = stack(features).needs_base_pointer(needs);
    is_needed.then(|| needs.attributes.profile.first_free(SAVED_BUT_FP & existing))
}

pub fn reserved(features: Features, needs: &FrameNeeds) -> RegSet {
    let frame_pointer = u32::from(stack(features).has_frame_pointer(needs)) << FP.0;
    let base_pointer = base_pointer(features, needs).map_or(0, |reg| 1 << reg.0);
    RegSet::in_bank(GENERAL, frame_pointer | base_pointer)
}

/// The bytes of the registers that may hold unnamed arguments. They are saved right below those on
/// the stack.
pub fn unnamed_bytes(features: Features, needs: &FrameNeeds) -> u32 {
    let count = needs.saved_arguments().map_or(0, |fixed| {
        general_params(features) - fixed.registers[GENERAL]
    });
    u32::from(count) * features.word_bytes()
}

/// How far below the stack arguments the saved registers start, and the frame pointer points.
fn top(features: Features, needs: &FrameNeeds) -> u32 {
    unnamed_bytes(features, needs).next_multiple_of(stack(features).alignment)
}

/// Any instruction here may overwrite `t0`, in which LLVM's callers of a function that preserves more
/// keep values. Code that is interrupted has some in `t1` and `t2` as well.
#[inline(always)]
fn unallocated_to_save(needs: &FrameNeeds) -> RegSet {
    match needs.attributes.conventions().own {
        own if own.is_interrupt() => RegSet::of(&[SCRATCH, SECOND_SCRATCH, x(7)]),
        own => RegSet::single(SCRATCH).only_if(own.preserves_more()),
    }
}

/// A handler saves all of a float register, and any other function what the ABI has it keep.
#[inline(always)]
fn saved_float_bytes(features: Features, needs: &FrameNeeds) -> u32 {
    match needs.attributes.conventions().own.is_interrupt() {
        true if features.has(DOUBLE) => 8,
        true => 4,
        false => features.float_abi_bytes(),
    }
}

/// Steps through the saved registers, from the highest address down.
struct Saved {
    remaining: RegSet,
    features: Features,
    /// The registers that come last, so that `s0` lies right below `ra`.
    waiting: RegSet,
    float_bytes: u32,
    /// How far below the stack arguments the latest lies.
    depth: u32,
}

impl Saved {
    fn new(features: Features, frame: &Frame<'_>) -> Self {
        Self {
            remaining: frame.saved,
            waiting: unallocated_to_save(&frame.needs),
            float_bytes: saved_float_bytes(features, &frame.needs),
            features,
            depth: top(features, &frame.needs),
        }
    }

    /// The next register, and its bytes.
    fn next(&mut self) -> Option<(Reg, u32)> {
        let reg = match (self.remaining - self.waiting.only_if(CONVENTIONS)).next() {
            None if CONVENTIONS => self.remaining.next()?,
            first => first?,
        };
        self.remaining -= RegSet::single(reg);
        let bytes = if reg.bank() == GENERAL {
            self.features.word_bytes()
        } else {
            self.float_bytes
        };
        self.depth = (self.depth + 2 * bytes - 1) & bytes.wrapping_neg();
        Some((reg, bytes))
    }
}

pub fn lay_out(features: Features, frame: &mut Frame<'_>) {
    let stack = stack(features);
    let needs = &frame.needs;
    frame.locals_offset = stack.outgoing_bytes(needs) as i32;
    let body = frame.locals_offset as u32 + frame.locals;
    frame.adjustment = body.next_multiple_of(stack.alignment);
    // Saving the return address is the first probe, since the caller may have left some of its own
    // frame untouched.
    let probes = probes(needs, frame.adjustment);
    let saves_return_address = needs.makes_calls || probes || stack.has_frame_pointer(needs);
    frame.saved |= reserved(features, needs)
        | RegSet::in_bank(GENERAL, u32::from(saves_return_address) << RA.0);
    frame.saved |= unallocated_to_save(needs);
    if needs.attributes.conventions().own.is_interrupt() && !features.has(SINGLE) {
        frame.saved -= RegSet::in_bank(FLOAT, u32::MAX);
    }

    let mut saved = Saved::new(features, frame);
    while saved.next().is_some() {}
    let whole = (saved.depth + body).next_multiple_of(stack.alignment);
    let is_near = whole <= COMPRESSED_WORDS * features.word_bytes() || saved.depth == 0;
    if is_near && !probes && !stack.is_realigned(needs) {
        frame.size = whole;
        frame.adjustment = 0;
    } else {
        frame.size = saved.depth.next_multiple_of(stack.alignment)
            + frame.adjustment
            + stack.realignment_padding(needs);
    }
}

/// The bytes of the prologue's first step.
fn pushed(features: Features, frame: &Frame<'_>) -> i32 {
    (frame.size - frame.adjustment - stack(features).realignment_padding(&frame.needs)) as i32
}

/// The base and offset of what lies `offset` bytes into the locals.
#[inline]
pub fn local(features: Features, frame: &Frame<'_>, offset: i32) -> (Reg, i32) {
    let offset = offset + frame.locals_offset;
    if !frame.needs.dynamic {
        return (SP, offset);
    }
    match base_pointer(features, &frame.needs) {
        Some(base) => (base, offset),
        None => (
            FP,
            offset + top(features, &frame.needs) as i32 - frame.size as i32,
        ),
    }
}

/// The base and offset of `address`, which has a base register or lies in the frame.
#[inline]
pub fn resolve(features: Features, frame: &Frame<'_>, address: Address<Reg>) -> (Reg, i32) {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => local(features, frame, frame.offset_of(slot) as i32),
        Anchor::Incoming if stack(features).has_variable_size(&frame.needs) => {
            (FP, top(features, &frame.needs) as i32)
        }
        Anchor::Incoming => (SP, frame.size as i32),
        _ => (address.base.unwrap_or(SP), 0),
    };
    (base, offset + address.offset)
}

fn lower_stack(writer: &mut Writer<'_, '_, '_>, bytes: i32) {
    writer.add_constant(SP, SP, -bytes);
    if writer.out.unwinds() {
        writer.out.stack_lowered(bytes, 0);
    }
}

fn move_saved(writer: &mut Writer<'_, '_, '_>, transfer: Transfer, pushed: i32) {
    let mut saved = Saved::new(writer.features, &writer.out.frame);
    while let Some((reg, bytes)) = saved.next() {
        writer.access(transfer, bytes, reg, (SP, pushed - saved.depth as i32));
        if transfer == Transfer::Store {
            writer.out.saved(reg, -(saved.depth as i32));
        }
    }
}

pub fn prologue(writer: &mut Writer<'_, '_, '_>) {
    let features = writer.features;
    let needs = writer.out.frame.needs;
    let adjustment = writer.out.frame.adjustment as i32;
    let pushed = pushed(features, &writer.out.frame);
    let growth = needs.attributes.conventions().growth as i32;
    if growth != 0 {
        lower_stack(writer, growth);
    }
    lower_stack(writer, pushed);
    move_saved(writer, Transfer::Store, pushed);
    if let Some(fixed) = needs.saved_arguments() {
        let mut offset = pushed;
        for position in (fixed.registers[GENERAL]..general_params(features)).rev() {
            offset -= features.word_bytes() as i32;
            writer.access_word(
                Transfer::Store,
                argument_register(GENERAL, position),
                (SP, offset),
            );
        }
    }
    let has_frame_pointer = stack(features).has_frame_pointer(&needs);
    if has_frame_pointer {
        let top = top(features, &needs) as i32;
        writer.add_constant(FP, SP, pushed - top);
        writer.out.frame_is_at(FP, top);
    }
    let is_realigned = stack(features).is_realigned(&needs);
    if !is_realigned && !probes(&needs, adjustment as u32) {
        return lower_stack(writer, adjustment);
    }
    writer.add_constant(SECOND_SCRATCH, SP, -adjustment);
    if is_realigned {
        writer.align_down(SECOND_SCRATCH, needs.alignment);
    }
    if !has_frame_pointer {
        writer.out.frame_is_at(SECOND_SCRATCH, pushed + adjustment);
    }
    writer.lower_stack_to_second_scratch();
    if !has_frame_pointer {
        writer.out.frame_is_at(SP, pushed + adjustment);
    }
    if let Some(base) = base_pointer(features, &needs) {
        writer.add_constant(base, SP, 0);
    }
}

/// It leaves so many bytes of the stack arguments as are `passed_on` to a callee that pops them.
pub fn epilogue(writer: &mut Writer<'_, '_, '_>, passed_on: u32) {
    let features = writer.features;
    let frame = &writer.out.frame;
    let pushed = pushed(features, frame);
    let has_frame_pointer = stack(features).has_frame_pointer(&frame.needs);
    let from_frame_pointer = stack(features)
        .has_variable_size(&frame.needs)
        .then(|| top(features, &frame.needs) as i32 - pushed);
    let adjustment = frame.adjustment as i32;
    writer.out.begin_epilogue();
    match from_frame_pointer {
        Some(offset) => writer.add_constant(SP, FP, offset),
        None => lower_stack(writer, -adjustment),
    }
    if has_frame_pointer {
        writer.out.frame_is_at(SP, pushed);
    }
    move_saved(writer, Transfer::Load, pushed);
    if pushed != 0 {
        writer.add_constant(SP, SP, pushed);
        writer.out.released();
    }
    let shift = writer.out.frame.shift_for(passed_on);
    if shift != 0 {
        writer.add_constant(SP, SP, shift);
        writer.out.popped();
    }
}

impl Writer<'_, '_, '_> {
    /// Moves the stack pointer down to the address in the second scratch register, and never past
    /// it, since an interrupt would write there. With probes, touches each page on the way.
    pub fn lower_stack_to_second_scratch(&mut self) {
        let attributes = self.out.frame.needs.attributes;
        if attributes.probe_stack {
            let start = self.out.position();
            self.add_constant(SCRATCH, SP, -(attributes.profile.probe_interval() as i32));
            let has_arrived = self.skip_if(Test::new(condition::GEU, SECOND_SCRATCH, SCRATCH));
            self.add_constant(SP, SCRATCH, 0);
            self.access_word(Transfer::Load, ZERO, (SP, 0));
            self.branch_to(None, start);
            self.land(has_arrived);
        }
        self.add_constant(SP, SECOND_SCRATCH, 0);
        if attributes.probe_stack {
            self.access_word(Transfer::Load, ZERO, (SP, 0));
        }
    }
}
