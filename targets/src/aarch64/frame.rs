//! The stack frame: its layout, the prologue that builds it and the epilogue that removes it.
//!
//! ```text
//! stack arguments             high addresses
//! saved variadic arguments
//! callee-saved registers
//! frame record: x29, x30      <- x29, if there is a record
//! locals
//! dynamic allocations
//! arguments of calls          <- sp
//! ```
//!
//! `sp` is a multiple of 16 at all times, so registers are saved in pairs. The store of the lowest
//! pair moves `sp` past all of them.

use super::abi::PARAMS;
use super::encoding::condition::LS;
use super::encoding::{Encoding, field};
use super::immediates;
use super::memory::{Move, Transfer, WriteBack};
use super::registers::{FP, GENERAL, LR, SAVED_GENERAL, SCRATCH, SP, VECTOR, ZR, v, x};
use super::rules::asm;
use super::writer::{Arrival, Writer};
use crate::shared::based;
use crate::shared::stack::{self, Stack};
use dagling_core::Profile;
use dagling_core::mir::{Address, Anchor, Frame, FrameNeeds, Reg, RegSet};
use dagling_core::support::{CONVENTIONS, READS_LLVM};

pub const STACK: Stack = Stack { alignment: 16 };
pub const SAVED_GENERAL_BYTES: i32 = 8 * PARAMS as i32;

fn has_record(needs: &FrameNeeds) -> bool {
    needs.attributes.frame_pointer
        || needs.makes_calls
        || STACK.has_variable_size(needs)
        || needs.saved_arguments().is_some()
}

/// With a stack pointer that is both realigned and moving, this register keeps its value from the
/// prologue.
fn base_pointer(needs: &FrameNeeds) -> Reg {
    needs.attributes.profile.first_free(SAVED_GENERAL)
}

pub fn reserved(needs: &FrameNeeds) -> RegSet {
    if STACK.needs_base_pointer(needs) {
        RegSet::single(base_pointer(needs))
    } else {
        RegSet::EMPTY
    }
}

fn probes(frame: &Frame<'_>) -> bool {
    stack::probes(&frame.needs, frame.adjustment)
}

/// If the function signs its return address, writes the instruction for its key and returns true.
fn guard_return(writer: &mut Writer<'_, '_, '_>, a_key: Encoding, b_key: Encoding) -> bool {
    let signs = writer.has(if has_record(&writer.out.frame.needs) {
        Profile::SIGNING
    } else {
        Profile::SIGN_ALL
    });
    if signs {
        writer.bare(if writer.has(Profile::B_KEY) {
            b_key
        } else {
            a_key
        });
        writer.out.signing_changed();
    }
    signs
}

/// Whether the function saves all 16 bytes of some vector registers.
#[inline(always)]
fn saves_whole_vectors(frame: &Frame<'_>) -> bool {
    frame.needs.attributes.conventions().own.preserves_all() && frame.saved.numbers(VECTOR) != 0
}

/// The saved registers from the lowest address up: two to every 16 bytes, or one whole vector.
fn saved_pairs(frame: &Frame<'_>) -> impl Iterator<Item = (Reg, Option<Reg>)> + use<> {
    let has_whole_vectors = saves_whole_vectors(frame);
    let pairs = move |mut set: RegSet| {
        core::iter::from_fn(move || {
            let first = set.next()?;
            let is_alone = CONVENTIONS && has_whole_vectors && first.bank() == VECTOR;
            Some((first, if is_alone { None } else { set.next() }))
        })
    };
    let banks = [GENERAL, VECTOR].map(|bank| RegSet::in_bank(bank, frame.saved.numbers(bank)));
    has_record(&frame.needs)
        .then_some((FP, Some(LR)))
        .into_iter()
        .chain(banks.into_iter().flat_map(pairs))
}

pub fn lay_out(frame: &mut Frame<'_>) {
    let needs = frame.needs;
    frame.saved |= reserved(&needs);
    frame.locals_offset = STACK.outgoing_bytes(&needs) as i32;
    frame.adjustment = frame.locals_offset as u32 + frame.locals.next_multiple_of(STACK.alignment);
    // Storing the record is the first probe, since the caller may have left some of its own frame
    // untouched.
    frame.needs.attributes.frame_pointer |= probes(frame);
    let mut pushed = 16 * saved_pairs(frame).count() as u32;
    if READS_LLVM && let Some(fixed) = &mut frame.needs.variadic {
        if needs.attributes.profile.has(Profile::GENERAL_REGISTERS) {
            // Registers that do not exist count as taken.
            fixed.registers[VECTOR] = PARAMS;
        }
        pushed += SAVED_GENERAL_BYTES as u32 + 16 * u32::from(PARAMS - fixed.registers[VECTOR]);
    }
    frame.size = pushed + frame.adjustment + STACK.realignment_padding(&needs);
}

/// The bytes from the frame record up to the stack arguments.
fn pushed(frame: &Frame<'_>) -> i32 {
    (frame.size - frame.adjustment - STACK.realignment_padding(&frame.needs)) as i32
}

/// The base and offset of what lies `offset` bytes into the locals.
#[inline]
pub fn local(frame: &Frame<'_>, offset: i32) -> (Reg, i32) {
    let offset = offset + frame.locals_offset;
    match frame.needs.dynamic {
        false => (SP, offset),
        true if STACK.is_realigned(&frame.needs) => (base_pointer(&frame.needs), offset),
        true => (FP, offset - frame.adjustment as i32),
    }
}

/// Turns an address in the frame into a base register and an offset.
#[inline]
pub fn resolve(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => local(frame, frame.offset_of(slot) as i32),
        Anchor::Incoming if STACK.has_variable_size(&frame.needs) => (FP, pushed(frame)),
        Anchor::Incoming => (SP, frame.adjustment as i32 + pushed(frame)),
        Anchor::Outgoing => (SP, 0),
        _ => return address,
    };
    Address {
        anchor: Anchor::None,
        base: Some(base),
        offset: address.offset + offset,
        ..address
    }
}

/// Saves or restores the pair at `index`. The lowest moves the stack pointer over them all.
fn move_pair(
    writer: &mut Writer<'_, '_, '_>,
    transfer: Transfer,
    index: usize,
    (reg, second): (Reg, Option<Reg>),
) {
    // Whole vectors can take more room than one access moves the stack pointer over.
    let has_whole_vectors = saves_whole_vectors(&writer.out.frame);
    let moves_apart = has_whole_vectors && index == 0;
    if moves_apart && transfer == Transfer::Store {
        raise_stack(writer, -pushed(&writer.out.frame));
    }
    let (offset, write_back) = match (index, transfer) {
        _ if moves_apart => (0, WriteBack::Never),
        (0, Transfer::Store) => (-pushed(&writer.out.frame), WriteBack::Before),
        (0, _) => (pushed(&writer.out.frame), WriteBack::After),
        _ => (16 * index as i32, WriteBack::Never),
    };
    let word = writer.out.require(
        Move {
            transfer,
            bytes: if has_whole_vectors && reg.bank() == VECTOR {
                16
            } else {
                8
            },
            reg,
            second,
            base: SP,
            offset,
        }
        .word(write_back),
    );
    writer.word(word);
    if moves_apart && transfer != Transfer::Store {
        if has_record(&writer.out.frame.needs) {
            writer.out.frame_is_at(SP, pushed(&writer.out.frame));
        }
        writer.add_constant(SP, SP, pushed(&writer.out.frame));
    }
    match (index, transfer) {
        _ if !writer.out.unwinds() => {}
        (_, Transfer::Store) => {
            let top = pushed(&writer.out.frame);
            let at = 16 * index as i32;
            writer
                .out
                .stack_lowered(if index == 0 && !moves_apart { top } else { 0 }, 0);
            [reg]
                .into_iter()
                .chain(second)
                .zip([at, at + 8])
                .for_each(|(reg, at)| writer.out.saved(reg, at - top));
        }
        (0, _) => writer.out.released(),
        // The registers keep their rules until the stack pointer moves.
        (1.., _) => {}
    }
}

/// Adds `bytes` to the stack pointer.
#[inline]
fn raise_stack(writer: &mut Writer<'_, '_, '_>, bytes: i32) {
    writer.add_constant(SP, SP, bytes);
    if writer.out.unwinds() {
        // Up to 24 bits, the upper and the lower twelve take an instruction each.
        let last = if bytes.unsigned_abs() >> 24 != 0 || bytes % 4096 == 0 {
            bytes
        } else {
            bytes % 4096
        };
        writer.out.stack_lowered(last - bytes, 4);
        writer.out.stack_lowered(-last, 0);
    }
}

pub fn prologue(writer: &mut Writer<'_, '_, '_>) {
    let Frame {
        needs, adjustment, ..
    } = &writer.out.frame;
    let top = pushed(&writer.out.frame);
    let needs = *needs;
    let adjustment = *adjustment as i32;
    // Signing is a landing pad for calls too.
    if !guard_return(writer, asm::PACIASP, asm::PACIBSP) {
        writer.landing_pad(Arrival::Call);
    }
    let growth = needs.attributes.conventions().growth as i32;
    if growth != 0 {
        raise_stack(writer, -growth);
    }
    for (index, pair) in saved_pairs(&writer.out.frame).enumerate() {
        move_pair(writer, Transfer::Store, index, pair);
    }
    if has_record(&needs) {
        writer.add_constant(FP, SP, 0);
        writer.out.frame_is_at(FP, top);
    }
    if let Some(fixed) = needs.saved_arguments() {
        for number in fixed.registers[GENERAL]..PARAMS {
            writer.access_at(
                Transfer::Store,
                8,
                x(number),
                SP,
                top - 8 * i32::from(PARAMS - number),
            );
        }
        for number in fixed.registers[VECTOR]..PARAMS {
            let offset = top - SAVED_GENERAL_BYTES - 16 * i32::from(PARAMS - number);
            writer.access_at(Transfer::Store, 16, v(number), SP, offset);
        }
    }
    if STACK.is_realigned(&needs) || probes(&writer.out.frame) {
        writer.add_constant(SCRATCH, SP, -adjustment);
        writer.align_down(SCRATCH, SCRATCH, needs.alignment.max(STACK.alignment));
        writer.lower_stack_to_scratch();
    } else {
        raise_stack(writer, -adjustment);
    }
    reserved(&needs).for_each(|base| writer.add_constant(base, SP, 0));
}

/// It leaves so many bytes of the stack arguments as are `passed_on` to a callee that pops them.
pub fn epilogue(writer: &mut Writer<'_, '_, '_>, passed_on: u32) {
    writer.out.begin_epilogue();
    match &writer.out.frame {
        frame if STACK.has_variable_size(&frame.needs) => writer.add_constant(SP, FP, 0),
        &Frame { adjustment, .. } => raise_stack(writer, adjustment as i32),
    }
    let mut pairs = saved_pairs(&writer.out.frame).enumerate();
    let lowest = pairs.next();
    pairs
        .chain(lowest)
        .for_each(|(index, pair)| move_pair(writer, Transfer::Load, index, pair));
    guard_return(writer, asm::AUTIASP, asm::AUTIBSP);
    let shift = writer.out.frame.shift_for(passed_on);
    if shift != 0 {
        writer.add_constant(SP, SP, shift);
        writer.out.popped();
    }
}

impl Writer<'_, '_, '_> {
    /// Moves the stack pointer down to the address in the scratch register. With probes, touches
    /// each page on the way.
    pub fn lower_stack_to_scratch(&mut self) {
        let probes = self.out.frame.needs.attributes.probe_stack;
        if probes {
            self.add_constant(
                SP,
                SP,
                -(self.out.frame.needs.attributes.profile.probe_interval() as i32),
            );
            self.op(asm::CMP_EXTENDED, 8, &[SP, SCRATCH], field::UXTX);
            self.skip_if(LS, 2);
            self.access_at(Transfer::Load, 8, ZR, SP, 0);
            self.jump_by(-4);
        }
        self.add_constant(SP, SCRATCH, 0);
        if probes {
            self.access(Transfer::Load, 8, ZR, based(SP, 0), true);
        }
    }

    /// `alignment` is a power of two above one.
    pub fn align_down(&mut self, to: Reg, from: Reg, alignment: u32) {
        let mask = self
            .out
            .require(immediates::logical(u64::from(alignment).wrapping_neg(), 64));
        self.op(asm::AND_IMM, 8, &[to, from], mask);
    }
}
