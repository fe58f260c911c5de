//! Pseudo-instructions: those of machine IR that no single encoding describes.
//!
//! Their form depends on the registers that they got, on their immediates or on the frame, so they
//! are expanded only when they are encoded. The allocator sees each as one instruction, and never
//! puts a spill or a move inside it.

use super::branches::{self, Test, reg_or_zero};
use super::encoding::{condition, field, placed};
use super::features::{ZBA, ZBB, ZBS, ZIFENCEI};
use super::frame;
use super::registers::{FP, SCRATCH, SECOND_SCRATCH, SP, ZERO};
use super::rules::asm;
use super::writer::{Transfer, Writer, precision_bit};
use crate::shared::stack;
use dagling_core::assembler::Destination;

use dagling_core::error::Result;
use dagling_core::ir::ThreadLocalAccess;
use dagling_core::mir::{Address, Anchor, MachineInst, Reg};
use dagling_core::support::READS_LLVM;
use dagling_core::{Referent, Runtime, Symbol};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Nothing,
    Constant,
    /// An `f32`, by way of a general register.
    FloatConstant,
    /// A place in the frame, or a block.
    LoadAddress,
    SymbolAddress,
    ThreadLocal,
    Load,
    LoadUnsigned,
    Store,
    /// One instruction, whose operand goes in `rs2`.
    OfZeroAnd,
    /// One instruction on floats, which takes its operand twice.
    Twice,
    /// Its immediates are a position and a width: moves the bits that lie there down.
    Extract,
    ExtractSigned,
    /// Its immediate is a shift left, of the low 32 bits.
    ShiftUnsignedWord,
    /// A product on a processor that cannot multiply.
    MultiplyLoop,
    /// Gives 0 or 1. The second operand is a register or an immediate.
    Compare,
    CompareFloats,
    /// A branch around a move.
    Select,
    /// On RV32, an `f64` goes to and from general registers through the stack.
    HalfOfDouble,
    DoubleFromHalves,
    CopyBytes,
    ClearCache,
    Fence,
    AtomicLoad,
    AtomicStore,
    AtomicUpdate,
    CompareExchange,
    Call,
    TailCall,
    Return,
    Jump,
    JumpThroughTable,
    DynamicAlloca,
    StackRestore,
    FrameAddress,
    VaStart,
}

/// `bits` are those of the encoding, for a sequence that is one instruction.
pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    bits: u32,
    inst: &MachineInst<'_>,
) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let immediate = |index| inst.immediates.get(index).copied().unwrap_or(0);
    let first = immediate(0);
    match sequence {
        Sequence::Nothing => {}
        Sequence::Constant if bytes == 8 => {
            writer.long_constant(reg(0), i64::from(immediate(1)) << 32 | i64::from(first))
        }
        Sequence::Constant => writer.constant(reg(0), first as i32),
        Sequence::FloatConstant => {
            let source = writer.constant_operand(first as i32);
            writer.with_fields(asm::FMV_FROM_GENERAL.bits, reg(0), source);
        }
        Sequence::LoadAddress => load_address(writer, reg(0), inst.address()),
        Sequence::SymbolAddress => {
            writer.symbol_address(reg(0), Symbol::from_raw(first), immediate(1) as i32)
        }
        Sequence::ThreadLocal => {
            let access = ThreadLocalAccess::from_detail(first);
            writer.thread_local(reg(0), access.model, Referent::of(access.symbol));
        }
        Sequence::Load => access(writer, Transfer::Load, inst),
        Sequence::LoadUnsigned => access(writer, Transfer::LoadUnsigned, inst),
        Sequence::Store => access(writer, Transfer::Store, inst),
        Sequence::OfZeroAnd => writer.with_fields(
            bits | writer.size_bit(bytes) | placed(reg(1), field::RS2),
            reg(0),
            ZERO,
        ),
        Sequence::Twice => writer.with_fields(
            bits | precision_bit(bytes) | placed(reg(1), field::RS2),
            reg(0),
            reg(1),
        ),
        Sequence::Extract | Sequence::ExtractSigned => {
            let width = immediate(1).min(8 * bytes - first);
            extract(
                writer,
                reg(0),
                reg(1),
                (first, width),
                sequence == Sequence::ExtractSigned,
            );
        }
        Sequence::ShiftUnsignedWord => {
            writer.op_immediate(asm::SLLI, reg(0), reg(1), 32);
            writer.op_immediate(asm::SRLI, reg(0), reg(0), 32 - first as i32);
        }
        Sequence::MultiplyLoop => multiply_loop(writer, inst),
        Sequence::Compare => compare(writer, inst),
        Sequence::CompareFloats => compare_floats(writer, inst),
        Sequence::Select => select(writer, inst),
        Sequence::HalfOfDouble => {
            borrow_stack(writer, BORROWED_BYTES);
            writer.access(Transfer::Store, 8, reg(1), (SP, 0));
            writer.access(Transfer::Load, 4, reg(0), (SP, 4 * first as i32));
            borrow_stack(writer, -BORROWED_BYTES);
        }
        Sequence::DoubleFromHalves => {
            borrow_stack(writer, BORROWED_BYTES);
            writer.access(Transfer::Store, 4, reg(1), (SP, 0));
            writer.access(Transfer::Store, 4, reg(2), (SP, 4));
            writer.access(Transfer::Load, 8, reg(0), (SP, 0));
            borrow_stack(writer, -BORROWED_BYTES);
        }
        Sequence::CopyBytes => copy_bytes(writer, inst),
        Sequence::ClearCache if writer.features.has(ZIFENCEI) => writer.word(asm::FENCE_I.bits),
        Sequence::ClearCache => writer.call_by_name(Referent::Runtime(Runtime::CLEAR_CACHE), false),
        Sequence::Fence => writer.fence(inst),
        Sequence::AtomicLoad => writer.atomic_access(Transfer::Load, inst),
        Sequence::AtomicStore => writer.atomic_access(Transfer::Store, inst),
        Sequence::AtomicUpdate => writer.atomic_update(inst),
        Sequence::CompareExchange => writer.compare_exchange(inst),
        Sequence::Call | Sequence::TailCall => {
            return branches::call(writer, inst, sequence == Sequence::TailCall);
        }
        Sequence::Return => branches::ret(writer),
        Sequence::Jump => writer.call_through(reg(0), true),
        Sequence::JumpThroughTable => super::jump_tables::jump(writer, reg(0)),
        Sequence::DynamicAlloca => {
            let stack = frame::stack(writer.features);
            let needs = &writer.out.frame.needs;
            let outgoing = stack.outgoing_bytes(needs) as i32;
            let alignment = stack.allocation_alignment(needs, first);
            writer.op(asm::SUB, reg(0), SP, reg(1));
            writer.add_constant(reg(0), reg(0), outgoing);
            writer.align_down(reg(0), alignment);
            writer.add_constant(SECOND_SCRATCH, reg(0), -outgoing);
            writer.lower_stack_to_second_scratch();
        }
        Sequence::StackRestore => writer.add_constant(SP, reg(0), 0),
        Sequence::FrameAddress => {
            stack::check_frame_depth(first)?;
            let word = writer.features.word_bytes() as i32;
            writer.add_constant(reg(0), FP, 0);
            (0..first)
                .for_each(|_| writer.access_word(Transfer::Load, reg(0), (reg(0), -2 * word)));
            if immediate(1) != 0 {
                writer.access_word(Transfer::Load, reg(0), (reg(0), -word));
            }
        }
        Sequence::VaStart => {
            let needs = &writer.out.frame.needs;
            let fixed = stack::fixed_params(needs)?;
            let offset = fixed.stack as i32 - frame::unnamed_bytes(writer.features, needs) as i32;
            load_address(
                writer,
                SECOND_SCRATCH,
                Address::at(Anchor::Incoming, offset),
            );
            writer.access_word(Transfer::Store, SECOND_SCRATCH, (reg(0), 0));
        }
    }
    Ok(())
}

/// Enough for an `f64`, with the stack's alignment.
const BORROWED_BYTES: i32 = 16;

fn borrow_stack(writer: &mut Writer<'_, '_, '_>, bytes: i32) {
    writer.add_constant(SP, SP, -bytes);
    writer.out.stack_lowered(bytes, 0);
}

impl Writer<'_, '_, '_> {
    /// A register that holds `number`: the zero register, or else the scratch one.
    fn constant_operand(&mut self, number: i32) -> Reg {
        if number == 0 {
            return ZERO;
        }
        self.constant(SCRATCH, number);
        SCRATCH
    }

    fn invert_if(&mut self, condition: u8, reg: Reg) {
        if condition & condition::INVERTED != 0 {
            self.op_immediate(asm::XORI, reg, reg, 1);
        }
    }
}

/// A store of zero has no operand but those of its address.
#[inline]
fn access(writer: &mut Writer<'_, '_, '_>, transfer: Transfer, inst: &MachineInst<'_>) {
    let address = inst.address();
    let bytes = inst.header.bytes();
    let has_data = inst.header.operand_count() > usize::from(address.base.is_some());
    let data = if has_data { inst.reg(0) } else { ZERO };
    let referent = match address.anchor {
        Anchor::Constants => Referent::Constants,
        Anchor::Symbol(symbol) => Referent::of(symbol),
        Anchor::Block(_) => {
            load_address(writer, SCRATCH, address);
            return writer.access(transfer, bytes, data, (SCRATCH, 0));
        }
        _ => {
            let place = frame::resolve(writer.features, &writer.out.frame, address);
            return writer.access(transfer, bytes, data, place);
        }
    };
    writer.access_referent(transfer, bytes, data, (referent, address.offset));
}

fn load_address(writer: &mut Writer<'_, '_, '_>, reg: Reg, address: Address<Reg>) {
    if let Anchor::Block(block) = address.anchor {
        return writer.code_address(reg, Destination::Block(block));
    }
    let (base, offset) = frame::resolve(writer.features, &writer.out.frame, address);
    writer.add_constant(reg, base, offset);
}

/// Unless one instruction does it, the field goes to the top of the register, and then down.
fn extract(
    writer: &mut Writer<'_, '_, '_>,
    result: Reg,
    source: Reg,
    (position, width): (u32, u32),
    is_signed: bool,
) {
    let features = writer.features;
    let single = match (position, width, is_signed) {
        (0, 8, true) if features.has(ZBB) => asm::SEXT_B.bits,
        (0, 16, true) if features.has(ZBB) => asm::SEXT_H.bits,
        (0, 16, false) if features.has(ZBB) => asm::ZEXT_H.bits | writer.size_bit(4),
        (0, 32, true) => asm::ADDI.bits | writer.size_bit(4),
        (0, 32, false) if features.has(ZBA) && features.is_64_bit() => asm::ADD_UW.bits,
        (_, 1, false) if features.has(ZBS) => asm::BEXTI.bits | position << field::IMMEDIATE,
        _ => {
            let above = (8 * features.word_bytes() - width) as i32;
            writer.op_immediate(asm::SLLI, result, source, above - position as i32);
            return writer.op_immediate(
                if is_signed { asm::SRAI } else { asm::SRLI },
                result,
                result,
                above,
            );
        }
    };
    writer.with_fields(single, result, source);
}

/// Adds the first factor, shifted, for each one in the second. The second result is a temporary.
fn multiply_loop(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [product, bit] = [inst.reg(0), inst.reg(1)];
    let size = writer.size_bit(inst.header.bytes());
    writer.add_constant(SCRATCH, inst.reg(2), 0);
    writer.add_constant(SECOND_SCRATCH, inst.reg(3), 0);
    writer.constant(product, 0);
    let start = writer.out.position();
    writer.op_immediate(asm::ANDI, bit, SECOND_SCRATCH, 1);
    let is_clear = writer.skip_if(Test::new(condition::EQ, bit, ZERO));
    writer.with_fields(
        asm::ADD.bits | size | placed(SCRATCH, field::RS2),
        product,
        product,
    );
    writer.land(is_clear);
    writer.op_immediate(asm::SLLI, SCRATCH, SCRATCH, 1);
    writer.op_immediate(asm::SRLI, SECOND_SCRATCH, SECOND_SCRATCH, 1);
    writer.branch_to(Some(Test::new(condition::NE, SECOND_SCRATCH, ZERO)), start);
}

/// The operands are the result, its value if the comparison fails, that if it holds, and those of
/// the comparison.
fn select(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let bytes = inst.header.bytes();
    let [result, mut otherwise, mut chosen] = [inst.reg(0), inst.reg(1), inst.reg(2)];
    let mut test = Test::of(inst, 3);
    if result == chosen {
        core::mem::swap(&mut otherwise, &mut chosen);
        test = test.inverse();
    }
    if result != otherwise {
        let compared = [inst.reg(3), reg_or_zero(inst, 4)];
        if compared.contains(&result) {
            writer.add_constant(SCRATCH, result, 0);
            let [left, right] = compared.map(|reg| if reg == result { SCRATCH } else { reg });
            test = Test::new(inst.header.condition(), left, right);
        }
        writer.copy(result, otherwise, bytes);
    }
    let keeps = writer.skip_if(test.inverse());
    writer.copy(result, chosen, bytes);
    writer.land(keeps);
}

/// The processor only tells whether one number is less than another.
fn compare(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    const UNSIGNED: u8 = condition::LT ^ condition::LTU;
    let condition = inst.header.condition();
    let [result, mut left, mut right] = [inst.reg(0), inst.reg(1), reg_or_zero(inst, 2)];
    let number = inst.immediates.first().map(|&bits| bits as i32);
    if condition <= condition::NE {
        match number {
            Some(0) => {}
            Some(number) if number > -32 && number <= 32 => {
                writer.op_immediate(asm::ADDI, result, left, -number)
            }
            Some(number) => writer.op_immediate(asm::XORI, result, left, number),
            None => writer.op(asm::XOR, result, left, right),
        }
        let difference = if number == Some(0) { left } else { result };
        return match condition {
            condition::EQ => writer.op_immediate(asm::SLTIU, result, difference, 1),
            _ => writer.op(asm::SLTU, result, ZERO, difference),
        };
    }
    let is_unsigned = condition & UNSIGNED != 0;
    let is_swapped = condition & condition::SWAPPED != 0;
    match number {
        Some(number) if !is_swapped => writer.op_immediate(
            if is_unsigned { asm::SLTIU } else { asm::SLTI },
            result,
            left,
            number,
        ),
        _ => {
            if let Some(number) = number {
                right = writer.constant_operand(number);
            }
            if is_swapped {
                core::mem::swap(&mut left, &mut right);
            }
            writer.op(
                if is_unsigned { asm::SLTU } else { asm::SLT },
                result,
                left,
                right,
            );
        }
    }
    writer.invert_if(condition, result);
}

/// `flt` and `fle` raise the invalid exception for any NaN. Strict code takes that back, and has
/// `feq` raise it for a signalling one.
fn compare_floats(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let condition = inst.header.condition();
    let swap = usize::from(condition & condition::SWAPPED != 0);
    let [result, left, right] = [inst.reg(0), inst.reg(1 + swap), inst.reg(2 - swap)];
    let comparison = |condition: u8| {
        let funct3 = u32::from(condition & !condition::SWAPPED) >> 1;
        asm::FLE.bits
            | funct3 << field::FUNCT3
            | precision_bit(inst.header.bytes())
            | placed(right, field::RS2)
    };
    let is_strict = READS_LLVM && writer.out.frame.needs.attributes.strict_floats;
    let keeps_flags = is_strict && condition & condition::FLOAT_EQ == 0;
    if keeps_flags {
        writer.with_fields(asm::FRFLAGS.bits, SCRATCH, ZERO);
    }
    writer.with_fields(comparison(condition), result, left);
    if keeps_flags {
        writer.with_fields(asm::FSFLAGS.bits, ZERO, SCRATCH);
        writer.with_fields(comparison(condition::FLOAT_EQ), ZERO, left);
    }
    writer.invert_if(condition, result);
}

/// Copies at least one byte, from the last to the first. The result is the count that is left.
fn copy_bytes(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let [left, to, from] = [inst.reg(0), inst.reg(1), inst.reg(2)];
    writer.add_constant(left, inst.reg(3), 0);
    let start = writer.out.position();
    writer.add_constant(left, left, -1);
    for (transfer, base) in [(Transfer::Load, from), (Transfer::Store, to)] {
        writer.op(asm::ADD, SCRATCH, base, left);
        writer.access(transfer, 1, SECOND_SCRATCH, (SCRATCH, 0));
    }
    writer.branch_to(Some(Test::new(condition::NE, left, ZERO)), start);
}
