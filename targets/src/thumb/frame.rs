//! The stack frame: its layout, the prologue that builds it and the epilogue that removes it.
//!
//! ```text
//! stack arguments                          high addresses
//! r0 to r3, for `va_arg` or a split struct
//! lr
//! saved general registers                  <- r7 points to its own, if it is a frame pointer
//! saved doubles
//! locals
//! dynamic allocations
//! arguments of calls                       <- sp
//! ```
//!
//! A frame pointer needs `lr` right above it, so `r8` to `r11` then take a second `push`.

use super::abi::GENERAL_PARAMS;
use super::encoding::{condition, field, first_addend, placed};
use super::memory::Transfer;
use super::registers::{
    BASE_POINTER, FIRST_SAVED_FLOAT, FLOAT, FP, GENERAL, LOW, LR, PC, SAVED, SCRATCH, SP, SPARE, r,
    s,
};
use super::rules::asm;
use super::writer::{Writer, general};
use crate::shared::stack::{self, Stack};
use dagling_core::mir::{Address, Anchor, Frame, FrameNeeds, Reg, RegSet};

pub const STACK: Stack = Stack { alignment: 8 };
const LINK: u32 = 1 << LR.0;

pub fn reserved(needs: &FrameNeeds) -> RegSet {
    let frame_pointer = u32::from(STACK.has_frame_pointer(needs)) << FP.0;
    let base_pointer = u32::from(STACK.needs_base_pointer(needs)) << BASE_POINTER.0;
    RegSet::in_bank(GENERAL, frame_pointer | base_pointer)
}

/// The bytes of the registers that may hold unnamed arguments.
pub fn unnamed_bytes(needs: &FrameNeeds) -> u32 {
    let fixed = needs.saved_arguments();
    fixed.map_or(0, |fixed| {
        4 * u32::from(GENERAL_PARAMS - fixed.registers[GENERAL])
    })
}

/// The bytes of the argument registers that go right below the arguments on the stack.
fn pushed_arguments(needs: &FrameNeeds) -> u32 {
    unnamed_bytes(needs).max(needs.pushed_arguments.into())
}

/// How far below the stack arguments the frame pointer points.
fn frame_pointer_depth(needs: &FrameNeeds) -> i32 {
    pushed_arguments(needs) as i32 + 8
}

/// How many singles are saved. They are whole doubles, from the first on.
fn saved_singles(saved: RegSet) -> u32 {
    let numbers = saved.numbers(FLOAT) >> FIRST_SAVED_FLOAT;
    (u32::BITS - numbers.leading_zeros()).next_multiple_of(2)
}

/// The bytes of all that the prologue pushes.
fn pushed(frame: &Frame<'_>) -> u32 {
    let words = frame.saved.numbers(GENERAL).count_ones() + saved_singles(frame.saved);
    pushed_arguments(&frame.needs) + 4 * words
}

/// The numbers of the registers in each `push`.
fn groups(frame: &Frame<'_>) -> [u32; 2] {
    let all = frame.saved.numbers(GENERAL);
    let first = match STACK.has_frame_pointer(&frame.needs) {
        true => all & (LOW | LINK),
        false => all,
    };
    [first, all & !first]
}

pub fn lay_out(frame: &mut Frame<'_>) {
    let needs = frame.needs;
    frame.locals_offset = STACK.outgoing_bytes(&needs) as i32;
    let body = frame.locals_offset as u32 + frame.locals;
    frame.saved |= reserved(&needs);
    // Beside any other register, saving `lr` costs no code, and popping it returns. It is also the
    // first probe.
    if needs.makes_calls || frame.saved.numbers(GENERAL) != 0 || stack::probes(&needs, body) {
        frame.saved |= RegSet::single(LR);
    }
    let is_aligned = needs.makes_calls || needs.dynamic || body != 0;
    let mut size = pushed(frame) + body;
    if is_aligned {
        size = size.next_multiple_of(STACK.alignment);
    }
    // One more register is shorter than an adjustment that only pads.
    let mut unsaved = RegSet::in_bank(GENERAL, SAVED & LOW & !SPARE) - frame.saved;
    if body == 0 && size != pushed(frame) && frame.saved.contains(LR) {
        frame.saved |= unsaved.next().map_or(RegSet::EMPTY, RegSet::single);
    }
    frame.adjustment = size - pushed(frame);
    frame.size = size + STACK.realignment_padding(&needs);
}

/// The base and offset of what lies `offset` bytes into the locals.
#[inline]
pub fn local(frame: &Frame<'_>, offset: i32) -> (Reg, i32) {
    let offset = offset + frame.locals_offset;
    if !frame.needs.dynamic {
        (SP, offset)
    } else if STACK.needs_base_pointer(&frame.needs) {
        (BASE_POINTER, offset)
    } else {
        let bottom = frame_pointer_depth(&frame.needs) - frame.size as i32;
        (FP, bottom + offset)
    }
}

/// The base and offset of `address`, which has a base register or lies in the frame.
#[inline]
pub fn resolve(frame: &Frame<'_>, address: Address<Reg>) -> (Reg, i32) {
    let (base, offset) = match address.anchor {
        Anchor::Slot(slot) => local(frame, frame.offset_of(slot) as i32),
        Anchor::Incoming if STACK.has_variable_size(&frame.needs) => {
            (FP, frame_pointer_depth(&frame.needs))
        }
        Anchor::Incoming => (SP, frame.size as i32),
        _ => (address.base.unwrap_or(SP), 0),
    };
    (base, offset + address.offset)
}

pub fn prologue(writer: &mut Writer<'_, '_, '_>) {
    let frame = &writer.out.frame;
    let needs = frame.needs;
    let adjustment = frame.adjustment as i32;
    let [first, second] = groups(frame);
    let singles = saved_singles(frame.saved);
    let has_frame_pointer = STACK.has_frame_pointer(&needs);

    let growth = needs.attributes.conventions().growth as i32;
    if growth != 0 {
        writer.lower_stack(growth);
    }
    let mut depth = pushed_arguments(&needs) as i32;
    let all_arguments = (1 << GENERAL_PARAMS) - 1;
    writer.push_or_pop(
        Transfer::Store,
        all_arguments & !(all_arguments >> (depth / 4)),
    );
    writer.save(first, &mut depth);
    if has_frame_pointer {
        writer.add_constant(FP, SP, depth - frame_pointer_depth(&needs));
        writer.out.frame_is_at(FP, frame_pointer_depth(&needs));
    }
    writer.save(second, &mut depth);
    writer.move_doubles(Transfer::Store, singles);
    for number in (0..singles as u8).rev() {
        depth += 4;
        writer.out.saved(s(FIRST_SAVED_FLOAT + number), -depth);
    }

    let is_realigned = STACK.is_realigned(&needs);
    if !is_realigned && !stack::probes(&needs, adjustment as u32) {
        return writer.lower_stack(adjustment);
    }
    writer.add_constant(SCRATCH, SP, -adjustment);
    if is_realigned {
        writer.align_down(SCRATCH, needs.alignment);
    }
    writer.lower_stack_to_scratch((!has_frame_pointer).then_some(depth + adjustment));
    if STACK.needs_base_pointer(&needs) {
        writer.copy(BASE_POINTER, SP, 4);
    }
}

/// Leaves the scratch register alone. If it `may_return`, it tells whether it did. It leaves so
/// many bytes of the stack arguments as are `passed_on` to a callee that pops them.
pub fn epilogue(writer: &mut Writer<'_, '_, '_>, may_return: bool, passed_on: u32) -> bool {
    let frame = &writer.out.frame;
    let shift = frame.shift_for(passed_on);
    let needs = frame.needs;
    let adjustment = frame.adjustment as i32;
    let pushed = pushed(frame) as i32;
    let [first, second] = groups(frame);
    let singles = saved_singles(frame.saved);
    writer.out.begin_epilogue();
    if STACK.has_variable_size(&needs) {
        // No instruction computes the stack pointer from another register.
        writer.add_constant(FP, FP, frame_pointer_depth(&needs) - pushed);
        writer.out.frame_is_at(FP, pushed);
        writer.copy(SP, FP, 4);
    } else {
        writer.lower_stack(-adjustment);
    }
    if STACK.has_frame_pointer(&needs) {
        writer.out.frame_is_at(SP, pushed);
    }
    writer.move_doubles(Transfer::Load, singles);
    writer.push_or_pop(Transfer::Load, second);
    let arguments = pushed_arguments(&needs) as i32;
    let returns = may_return && arguments == 0 && shift == 0 && first & LINK != 0;
    if returns {
        writer.list(Transfer::Load, first & !LINK | 1 << PC.0);
        return true;
    }
    writer.push_or_pop(Transfer::Load, first);
    writer.lower_stack(-arguments);
    if pushed != 0 {
        writer.out.released();
    }
    if shift != 0 {
        writer.move_stack(-shift);
        writer.out.popped();
    }
    false
}

impl Writer<'_, '_, '_> {
    fn note_lowered(&mut self, transfer: Transfer, bytes: i32) {
        if self.out.unwinds() {
            let is_push = transfer == Transfer::Store;
            self.out
                .stack_lowered(if is_push { bytes } else { -bytes }, 0);
        }
    }

    /// Lowers the stack pointer by `bytes`, with no word to the unwind rules.
    pub fn move_stack(&mut self, bytes: i32) {
        self.in_steps(bytes, |_, _| {});
    }

    fn lower_stack(&mut self, bytes: i32) {
        self.in_steps(bytes, |writer, step| {
            writer.note_lowered(Transfer::Store, step)
        });
    }

    #[inline(always)]
    fn in_steps(&mut self, bytes: i32, note: impl Fn(&mut Self, i32)) {
        // One instruction at a time, so that the unwind rules hold between them.
        let mut left = bytes.unsigned_abs();
        while left != 0 {
            let piece = first_addend(left);
            let step = piece as i32 * bytes.signum();
            self.add_constant(SP, SP, -step);
            note(self, step);
            left -= piece;
        }
    }

    /// Pushes or pops the general registers whose numbers are in `list`, if there are any.
    fn list(&mut self, transfer: Transfer, list: u32) {
        let (narrow, single, wide, extra) = match transfer {
            Transfer::Store => (asm::PUSH_NARROW, asm::PUSH_ONE, asm::PUSH, LR),
            _ => (asm::POP_NARROW, asm::POP_ONE, asm::POP, PC),
        };
        match list {
            0 => {}
            _ if list & !(LOW | 1 << extra.0) == 0 => {
                self.half(narrow.bits | list >> extra.0 << 8 | list & LOW)
            }
            _ if list.is_power_of_two() => self.whole_word(single.bits | list.ilog2() << field::RT),
            _ => self.whole_word(wide.bits | list),
        }
    }

    fn push_or_pop(&mut self, transfer: Transfer, list: u32) {
        self.list(transfer, list);
        self.note_lowered(transfer, 4 * list.count_ones() as i32);
    }

    /// Pushes `list` at `depth` below the stack arguments, and moves that on.
    fn save(&mut self, list: u32, depth: &mut i32) {
        self.push_or_pop(Transfer::Store, list);
        for number in (0..=LR.0).rev().filter(|number| list >> number & 1 != 0) {
            *depth += 4;
            self.out.saved(r(number), -*depth);
        }
    }

    fn move_doubles(&mut self, transfer: Transfer, singles: u32) {
        if singles != 0 {
            let is_push = transfer == Transfer::Store;
            let bits = if is_push { asm::VPUSH } else { asm::VPOP }.bits;
            self.whole_word(bits | placed(s(FIRST_SAVED_FLOAT), field::RT) | singles);
            self.note_lowered(transfer, 4 * singles as i32);
        }
    }

    /// Moves the stack pointer down to the address in the scratch register, and never past it, since
    /// an interrupt would write there. With probes, touches each page on the way. `depth` is how far
    /// below the stack arguments that address is, if the unwind rules have no frame pointer.
    pub fn lower_stack_to_scratch(&mut self, depth: Option<i32>) {
        let attributes = self.out.frame.needs.attributes;
        let frame_is_at = |writer: &mut Self, base, above: i32| {
            if let Some(depth) = depth {
                writer.out.frame_is_at(base, depth - above);
            }
        };
        if attributes.probe_stack {
            let interval = attributes.profile.probe_interval() as i32;
            self.add_constant(SCRATCH, SCRATCH, interval);
            frame_is_at(self, SCRATCH, interval);
            let start = self.out.position();
            self.compare(asm::CMP, SP, general(SCRATCH, field::RM));
            let is_near = self.skip_if(condition::LS);
            self.add_constant(SP, SP, -interval);
            self.access_word(Transfer::Store, SCRATCH, (SP, 0));
            self.branch_to(condition::HI, start);
            self.land(is_near);
            self.add_constant(SCRATCH, SCRATCH, -interval);
            frame_is_at(self, SCRATCH, 0);
        }
        self.copy(SP, SCRATCH, 4);
        frame_is_at(self, SP, 0);
        if attributes.probe_stack {
            self.access_word(Transfer::Load, SCRATCH, (SP, 0));
        }
    }
}
