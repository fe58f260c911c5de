//! The stack frame: its layout, the prologue that builds it and the epilogue that removes it.
//!
//! ```text
//! stack arguments             high addresses
//! frame record: r30, r31      <- r30
//! callee-saved registers
//! saved variadic arguments
//! locals                      from r27, if r29 moves
//! dynamic allocations
//! arguments of calls          <- r29
//! ```
//!
//! `allocframe` stores the record and lowers the stack pointer in one step, so every frame that is
//! not empty has a frame pointer.

use super::abi::PARAMS;
use super::memory::Transfer;
use super::registers::{BASE, FP, GENERAL, LR, SP, Touched, high, r};
use super::rules;
use super::writer::{Writer, encoding};
use crate::shared::based;
use crate::shared::stack::Stack;
use dagling_core::assembler::Assembler;
use dagling_core::mir::{Address, Anchor, Frame, FrameNeeds, Header, Reg, RegSet};

pub const STACK: Stack = Stack { alignment: 8 };
const RECORD_BYTES: u32 = 8;
pub const SAVED_ARGUMENT_BYTES: i32 = 4 * PARAMS as i32;

/// With a stack pointer that moves, `r27` keeps its value from the prologue. Spilled vectors may
/// realign any frame.
pub fn reserved(needs: &FrameNeeds) -> RegSet {
    if needs.dynamic {
        RegSet::single(BASE)
    } else {
        RegSet::EMPTY
    }
}

/// The pairs that are saved, each with its offset from the frame pointer.
fn saved_pairs(frame: &Frame<'_>) -> impl Iterator<Item = (Reg, i32)> + use<> {
    let numbers = frame.saved.numbers(GENERAL);
    RegSet::in_bank(GENERAL, (numbers | numbers >> 1) & 0x5555_5555)
        .zip((1..).map(|position| -8 * position))
}

/// The offset from the frame pointer at which the saved variadic arguments end.
pub fn saved_arguments_end(frame: &Frame<'_>) -> i32 {
    -8 * saved_pairs(frame).count() as i32
}

/// The bytes between the frame record and the locals.
fn saved_bytes(frame: &Frame<'_>) -> i32 {
    frame
        .needs
        .saved_arguments()
        .map_or(0, |_| SAVED_ARGUMENT_BYTES)
        - saved_arguments_end(frame)
}

pub fn lay_out(frame: &mut Frame<'_>) {
    if frame.locals > 0 {
        frame.needs.alignment = frame.needs.alignment.max(frame.widest_class);
    }
    let needs = frame.needs;
    frame.saved |= reserved(&needs);
    frame.locals_offset = STACK.outgoing_bytes(&needs) as i32;
    frame.adjustment = frame.locals_offset as u32 + frame.locals.next_multiple_of(STACK.alignment);
    let below_record = saved_bytes(frame) as u32 + frame.adjustment;
    if below_record > 0 || needs.makes_calls || needs.attributes.frame_pointer {
        frame.size = RECORD_BYTES + below_record + STACK.realignment_padding(&needs);
    }
}

/// What lies `offset` bytes into the locals.
#[inline]
pub fn local(frame: &Frame<'_>, offset: i32) -> Address<Reg> {
    let base = if frame.needs.dynamic { BASE } else { SP };
    based(base, offset.wrapping_add(frame.locals_offset))
}

/// Turns an address in the frame into a base register and an offset.
#[inline]
pub fn resolve(frame: &Frame<'_>, address: Address<Reg>) -> Address<Reg> {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => {
            return local(
                frame,
                address.offset.wrapping_add_unsigned(frame.offset_of(slot)),
            );
        }
        Anchor::Incoming if frame.size > 0 => (FP, RECORD_BYTES as i32),
        Anchor::Incoming | Anchor::Outgoing => (SP, 0),
        _ => return address,
    };
    Address {
        anchor: Anchor::None,
        base: Some(base),
        offset: address.offset.wrapping_add(offset),
        ..address
    }
}

/// Gives the unwind rules that hold after a packet, since only now is it known where each
/// instruction lies.
///
/// Only making or undoing the frame record writes the frame pointer, and the first to read a saved
/// pair is its store.
///
/// An unwinder takes a caller's rules from the byte before the return address. So the rules of a
/// packet that may call start `early` bytes before its end.
#[inline]
pub fn after_packet(out: &mut Assembler<'_, '_>, reads: Touched, writes: Touched, early: u32) {
    if !out.unwinds() {
        return;
    }
    let record = RECORD_BYTES as i32;
    if writes.contains(FP) && out.has_saved(FP) {
        out.begin_epilogue();
        return out.released();
    }
    if writes.contains(FP) {
        out.frame_is_at(FP, record);
        out.saved(FP, -record);
        out.saved(LR, 4 - record);
    } else if reads.contains(FP) {
        for (pair, offset) in saved_pairs(&out.frame).filter(|&(pair, _)| reads.contains(pair)) {
            out.saved(pair, offset - record);
            out.saved(high(pair), offset + 4 - record);
        }
    }
    out.backdate_rules(early);
}

impl Writer<'_, '_, '_> {
    /// An instruction that makes or undoes the frame record.
    fn frame_op(&mut self, header: Header, numbers: &[i32], reads: &[Reg], writes: &[Reg]) {
        let mut instruction = self.encode(encoding(header), &[], numbers);
        instruction.reads = Touched::of(reads);
        instruction.writes = Touched::of(writes);
        self.issue(instruction);
    }

    /// No access moves past a change of the stack pointer, since a signal may overwrite what lies
    /// below it.
    pub fn set_stack_pointer(&mut self, header: Header, from: Reg, number: i32) {
        self.in_order(|writer| writer.op(header, &[SP, from], &[number]));
    }

    pub fn prologue(&mut self) {
        let Frame {
            needs,
            adjustment,
            size,
            ..
        } = self.out.frame;
        let growth = needs.attributes.conventions().growth as i32;
        if growth != 0 {
            self.set_stack_pointer(rules::ADD_IMM, SP, -growth);
            self.out.stack_lowered(growth, 0);
        }
        if size == 0 {
            return;
        }
        let saved = saved_bytes(&self.out.frame);
        let adjustment = adjustment as i32;
        let is_small = encoding(rules::ALLOCFRAME)
            .immediate(0)
            .holds(saved + adjustment);
        self.frame_op(
            rules::ALLOCFRAME,
            &[saved + if is_small { adjustment } else { 0 }],
            &[LR],
            &[SP, FP],
        );
        for (pair, offset) in saved_pairs(&self.out.frame) {
            self.access_at(Transfer::Store, 8, pair, FP, offset);
        }
        for number in (needs
            .saved_arguments()
            .map_or(PARAMS, |fixed| fixed.registers[GENERAL] & !1)..PARAMS)
            .step_by(2)
        {
            self.access_at(
                Transfer::Store,
                8,
                r(number),
                FP,
                4 * i32::from(number) - saved,
            );
        }
        if !is_small {
            self.set_stack_pointer(rules::ADD_IMM, SP, -adjustment);
        }
        if STACK.is_realigned(&needs) {
            self.set_stack_pointer(rules::AND_IMM, SP, needs.alignment.wrapping_neg() as i32);
        }
        reserved(&needs).for_each(|base| self.add_constant(base, SP, 0));
    }

    /// It leaves so many bytes of the stack arguments as are `passed_on` to a callee that pops them.
    #[inline]
    pub fn epilogue(&mut self, returns: bool, passed_on: u32) {
        let shift = self.out.frame.shift_for(passed_on);
        self.remove_frame(returns && shift == 0);
        if shift == 0 {
            return;
        }
        if self.out.frame.size == 0 {
            self.out.begin_epilogue();
        }
        self.set_stack_pointer(rules::ADD_IMM, SP, shift);
        self.out.popped();
        if returns {
            self.op(rules::JUMPR, &[LR], &[]);
            self.out.end_epilogue();
        }
    }

    fn remove_frame(&mut self, returns: bool) {
        let Frame { needs, size, .. } = self.out.frame;
        // Near the stack pointer, two loads fit one word.
        let is_near = !STACK.has_variable_size(&needs) && size <= 256;
        let (base, start) = if is_near {
            (SP, size as i32 - RECORD_BYTES as i32)
        } else {
            (FP, 0)
        };
        for (pair, offset) in saved_pairs(&self.out.frame) {
            // A reserved register keeps what the function has pinned in it.
            let is_reserved = |reg| needs.attributes.profile.reserved().contains(reg);
            let (bytes, reg, skipped) = match [pair, high(pair)].map(is_reserved) {
                [true, _] => (4, high(pair), 4),
                [_, true] => (4, pair, 0),
                _ => (8, pair, 0),
            };
            self.access_at(Transfer::Load, bytes, reg, base, start + offset + skipped);
        }
        if size > 0 {
            self.frame_op(
                if returns {
                    rules::DEALLOC_RETURN
                } else {
                    rules::DEALLOCFRAME
                },
                &[],
                &[],
                &[SP, FP, LR],
            );
        } else if returns {
            self.op(rules::JUMPR, &[LR], &[]);
        }
        if returns {
            self.out.end_epilogue();
        }
    }
}
