//! Pseudo-instructions: those of machine IR that no single encoding describes.
//!
//! Their form depends on the registers that they got, on their immediates or on the frame, so they
//! are expanded only when they are encoded. The allocator sees each as one instruction, and never
//! puts a spill or a move inside it.

use super::encoding::{Encoding, condition, field, five_bits, placed, precision_bit};
use super::memory::Transfer;
use super::registers::{FP, SCRATCH, SP, s};
use super::rules::asm;
use super::writer::{Writer, general};
use super::{branches, frame};
use crate::shared::stack;
use dagling_core::assembler::Gap;
use dagling_core::error::Result;
use dagling_core::ir::ThreadLocalAccess;
use dagling_core::mir::{Address, Anchor, MachineInst, Reg};
use dagling_core::{Referent, Runtime, Symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Nothing,
    Constant,
    AddConstant,
    SubtractConstant,
    /// By way of the scratch register, with an immediate for each single.
    FloatConstant,
    /// A place in the frame, or a block.
    LoadAddress,
    SymbolAddress,
    ThreadLocal,
    /// Its immediates are a position and a width: moves the bits that lie there down.
    Extract,
    /// The same for a shift left and then one right, whose amounts are its immediates.
    ShiftPair,
    /// Its immediates are the position and the width of a hole, and then of the bits to put there.
    Insert,
    /// Adds or subtracts one more if its condition holds.
    WithCarry,
    /// Adds a long product to two registers. Only the lower result can be tied.
    #[cfg(feature = "tuning")]
    Accumulate,
    /// A comparison of floats, and the move of its outcome to the flags.
    CompareFloats,
    /// Gives its second source if its condition holds, and else its first. The sources are its
    /// register operands, and then its immediates.
    Select,
    /// The same with the opposite condition.
    SelectUnless,
    HalfOfDouble,
    CopyBytes,
    ClearCache,
    ThreadPointer,

    Fence,
    AtomicLoad,
    AtomicStore,
    AtomicUpdate,
    CompareExchange,
    Call,
    TailCall,
    Return,
    JumpThroughTable,
    DynamicAlloca,
    FrameAddress,
    VaStart,
    /// One instruction that looks like a shift to `narrow.rs`, but has no form of 16 bits.
    #[cfg(feature = "intrinsics")]
    Whole,
}

pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    encoding: &Encoding,
    inst: &MachineInst<'_>,
) -> Result {
    let reg = |index| inst.reg(index);
    let immediate = |index| inst.immediates.get(index).copied().unwrap_or(0);
    let first = immediate(0);
    let holds = inst.header.condition();
    match sequence {
        Sequence::Nothing => {}
        #[cfg(feature = "intrinsics")]
        Sequence::Whole => writer.whole_word(encoding.with_operands(inst)),
        Sequence::Constant => writer.constant(reg(0), first),
        Sequence::AddConstant => writer.add_constant(reg(0), reg(1), first as i32),
        Sequence::SubtractConstant => {
            writer.add_constant(reg(0), reg(1), first.wrapping_neg() as i32)
        }
        Sequence::FloatConstant => {
            for (number, &bits) in (reg(0).number()..).zip(inst.immediates) {
                writer.constant(SCRATCH, bits);
                let registers = placed(s(number), field::RN) | general(SCRATCH, field::RT);
                writer.whole_word(asm::VMOV_FROM_GENERAL.bits | registers);
            }
        }
        Sequence::LoadAddress => writer.load_address(reg(0), inst.address()),
        Sequence::SymbolAddress => {
            let referent = Referent::of(Symbol::from_raw(first));
            return writer.address_of(reg(0), referent, immediate(1) as i32);
        }
        Sequence::ThreadLocal => {
            let access = ThreadLocalAccess::from_detail(first);
            return writer.thread_local(access.model, access.symbol);
        }
        Sequence::Extract => extract(writer, encoding, inst, first, immediate(1)),
        Sequence::ShiftPair => shift_pair(writer, encoding, inst, first, immediate(1)),
        Sequence::Insert => insert(writer, inst, core::array::from_fn(immediate)),
        Sequence::WithCarry => {
            let subtracts = encoding.bits & SUBTRACTS_WITH_CARRY != 0;
            // A subtraction borrows if the flag is clear.
            set_carry(writer, holds ^ u8::from(subtracts));
            writer.word(encoding.with_operands(inst));
        }
        #[cfg(feature = "tuning")]
        Sequence::Accumulate => accumulate(writer, encoding, inst),
        Sequence::CompareFloats => {
            let precision = precision_bit(inst.header.bytes());
            writer.whole_word(encoding.with_operands(inst) | precision);
            writer.whole_word(asm::VMRS_FLAGS.bits);
        }
        Sequence::Select => select(writer, inst, holds),
        Sequence::SelectUnless => select(writer, inst, holds ^ 1),
        Sequence::HalfOfDouble => {
            let half = s(reg(1).number() + first as u8);
            let registers = general(reg(0), field::RT) | placed(half, field::RN);
            writer.whole_word(asm::VMOV_TO_GENERAL.bits | registers);
        }
        Sequence::CopyBytes => copy_bytes(writer, inst),
        Sequence::ClearCache => {
            return writer.call_by_name(Referent::Runtime(Runtime::CLEAR_CACHE), false);
        }
        Sequence::ThreadPointer => {
            return writer.call_by_name(Referent::Runtime(Runtime::THREAD_POINTER), false);
        }
        Sequence::Fence => writer.fence(inst),
        Sequence::AtomicLoad => writer.atomic_access(Transfer::Load, inst),
        Sequence::AtomicStore => writer.atomic_access(Transfer::Store, inst),
        Sequence::AtomicUpdate => writer.atomic_update(inst),
        Sequence::CompareExchange => writer.compare_exchange(inst),
        Sequence::Call | Sequence::TailCall => {
            return branches::call(writer, inst, sequence == Sequence::TailCall);
        }
        Sequence::Return => branches::ret(writer),
        Sequence::JumpThroughTable => {
            let index = reg(0).0.into();
            return writer.out.gap(Gap::Table { index }, 0);
        }
        Sequence::DynamicAlloca => {
            let needs = &writer.out.frame.needs;
            let outgoing = frame::STACK.outgoing_bytes(needs) as i32;
            let alignment = frame::STACK.allocation_alignment(needs, first);
            writer.op(asm::SUB, reg(0), SP, reg(1));
            writer.add_constant(reg(0), reg(0), outgoing);
            writer.align_down(reg(0), alignment);
            writer.add_constant(SCRATCH, reg(0), -outgoing);
            writer.lower_stack_to_scratch(None);
        }
        Sequence::FrameAddress => {
            stack::check_frame_depth(first)?;
            writer.copy(reg(0), FP, 4);
            (0..first).for_each(|_| writer.access_word(Transfer::Load, reg(0), (reg(0), 0)));
            if immediate(1) != 0 {
                writer.access_word(Transfer::Load, reg(0), (reg(0), 4));
            }
        }
        Sequence::VaStart => {
            let needs = &writer.out.frame.needs;
            let offset =
                stack::fixed_params(needs)?.stack as i32 - frame::unnamed_bytes(needs) as i32;
            writer.load_address(SCRATCH, Address::at(Anchor::Incoming, offset));
            writer.access_word(Transfer::Store, SCRATCH, (reg(0), 0));
        }
    }
    Ok(())
}

/// Tells `sbc` from `adc`.
const SUBTRACTS_WITH_CARRY: u32 = 1 << 21;

/// Sets the carry flag just if `holds` does.
fn set_carry(writer: &mut Writer<'_, '_, '_>, holds: u8) {
    if holds != condition::HS {
        writer.if_then(holds, true);
        writer.constant(SCRATCH, 1);
        writer.constant(SCRATCH, 0);
        writer.compare(asm::CMP_IMM, SCRATCH, 1);
    }
}

/// `encoding` is that of `ubfx` or `sbfx`.
fn extract(
    writer: &mut Writer<'_, '_, '_>,
    encoding: &Encoding,
    inst: &MachineInst<'_>,
    position: u32,
    width: u32,
) {
    let [result, source] = [inst.reg(0), inst.reg(1)];
    let operand = general(source, field::RM);
    let width = width.min(32 - position);
    let is_signed = encoding.bits == asm::SBFX.bits;
    match (position, width, is_signed) {
        (0, 32, _) => writer.copy(result, source, 4),
        (0, 8, false) => writer.unary(asm::UXTB, result, operand),
        (0, 16, false) => writer.unary(asm::UXTH, result, operand),
        (0, 8, true) => writer.unary(asm::SXTB, result, operand),
        (0, 16, true) => writer.unary(asm::SXTH, result, operand),
        _ => writer.compute(
            encoding.bits,
            result,
            source,
            five_bits(position) | (width - 1),
        ),
    }
}

fn shift_pair(
    writer: &mut Writer<'_, '_, '_>,
    encoding: &Encoding,
    inst: &MachineInst<'_>,
    left: u32,
    right: u32,
) {
    if left <= right {
        return extract(writer, encoding, inst, right - left, 32 - right);
    }
    extract(writer, encoding, inst, 0, 32 - left);
    let shifted = general(inst.reg(0), field::RM) | five_bits(left - right);
    writer.unary(asm::MOV, inst.reg(0), shifted);
}

/// The result is tied to the operand with the hole. One instruction does it if the bits fill that.
fn insert(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, fields: [u32; 4]) {
    let [hole, hole_width, position, width] = fields;
    let [result, bits] = [inst.reg(0), inst.reg(2)];
    let width = width.min(32 - position);
    let span = five_bits(hole) | (hole + hole_width - 1);
    if (hole, hole_width) == (position, width) {
        return writer.compute(asm::BFI.bits, result, bits, span);
    }
    writer.compute(asm::UBFX.bits, SCRATCH, bits, width - 1);
    writer.unary(asm::BFC, result, span);
    let shifted = general(SCRATCH, field::RM) | five_bits(position);
    writer.compute(asm::ORR.bits, result, result, shifted);
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Register(Reg),
    Number(u32),
}

fn select(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, mut holds: u8) {
    let result = inst.reg(0);
    let registers = inst.header.operand_count() - 1;
    let [mut otherwise, mut chosen] = [0, 1].map(|index| match index < registers {
        true => Source::Register(inst.reg(1 + index)),
        false => Source::Number(inst.immediates[index - registers]),
    });
    if chosen == Source::Register(result) {
        core::mem::swap(&mut otherwise, &mut chosen);
        holds ^= 1;
    }
    let has_else = otherwise != Source::Register(result);
    writer.if_then(holds, has_else);
    for source in [chosen, otherwise]
        .into_iter()
        .take(1 + usize::from(has_else))
    {
        match source {
            Source::Register(from) => writer.copy(result, from, inst.header.bytes()),
            Source::Number(number) => writer.constant(result, number),
        }
    }
}

#[cfg(feature = "tuning")]
fn accumulate(writer: &mut Writer<'_, '_, '_>, encoding: &Encoding, inst: &MachineInst<'_>) {
    let [low, high, _, old_high, left, right] = core::array::from_fn(|index| inst.reg(index));
    let is_factor = high != old_high && (high == left || high == right);
    let sum = if is_factor { SCRATCH } else { high };
    if sum != old_high {
        writer.copy(sum, old_high, 4);
    }
    let bits = encoding.bits | general(low, field::RT);
    writer.compute(bits, sum, left, general(right, field::RM));
    if is_factor {
        writer.copy(high, sum, 4);
    }
}

/// Copies at least one byte, from the last to the first. The result is the count that is left.
fn copy_bytes(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [left, to, from] = [inst.reg(0), inst.reg(1), inst.reg(2)];
    writer.copy(left, inst.reg(3), 4);
    let start = writer.out.position();
    writer.compute(asm::SUB_IMM.bits | field::SETS_FLAGS, left, left, 1);
    writer.access_indexed(Transfer::Load, 1, SCRATCH, (from, left, 0));
    writer.access_indexed(Transfer::Store, 1, SCRATCH, (to, left, 0));
    writer.branch_to(condition::NE, start);
}
