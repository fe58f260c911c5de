//! Instructions of machine IR whose bytes depend on their registers or the frame, or that are several in a row.

use dagling_core::error::Result;
use dagling_core::ir::{GuardBase, ThreadLocalModel};
use dagling_core::mir::{Address, Anchor, Header, MachineInst, Reg};
use dagling_core::{Referent, Symbol, fault};

use super::branches::{self, Branch};
use super::encoding::{Encoding, plain, scalar, sized, sse};
use super::modrm::{Fixed, Rm, Writer};
use super::registers::{RAX, RBP, RDX, RSP};
use super::{atomics, frame};

pub const EQUAL: u8 = 4;
/// The prefix for an address of 32 bits.
pub const SHORT_ADDRESS: u8 = 0x67;

pub const MOVE: Encoding = sized(0x8B);
pub const STORE: Encoding = sized(0x89);
pub const ADD: Encoding = sized(0x03);
const XOR: Encoding = sized(0x33);
pub const LEA: Encoding = sized(0x8D);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    Nothing,
    /// `mov` in its shortest form, or `xor`.
    Constant,
    /// `add`, `inc` or `dec` in place, and `lea` into another register.
    Sum,
    SumWithConstant,
    LoadAddress,
    /// The address of a symbol that no instruction reaches directly.
    LoadCell,
    /// `setcc`, zero-extended.
    SetCondition,
    /// A branch around a move, for registers that have no `cmov`.
    SelectVector,
    UnsignedDivide,
    SignedDivide,
    ByteSwap,
    /// Clears the result first, since `cvtsi2sd` would wait for its old upper lanes.
    IntToFloat,
    /// `xorps` or `pcmpeqd` of a vector register with itself.
    Zero,
    #[cfg_attr(not(feature = "simd"), allow(dead_code))]
    AllOnes,
    Call,
    TailCall,
    Return,
    ComputedJump,
    JumpThroughTable,
    DynamicAlloca,
    StackSave,
    StackRestore,
    FrameAddress,
    VaStart,
    ThreadLocal(ThreadLocalModel),
    ThreadPointer,
    LoadGuard,
    /// `ud1`, with a number for the handler in its address.
    NumberedTrap,
    ExchangePair,
    AtomicCopy,
    /// `stmxcsr`, into a register.
    FloatControl,
    /// `rdtsc`, with its halves joined.
    CycleCounter,
    X87Push,
    X87Pop,
    X87Operation,
}

/// A short forward branch within a sequence, by the position past it.
pub struct Skip(usize);

impl Writer<'_, '_, '_> {
    pub fn skip_if(&mut self, condition: u8) -> Skip {
        self.out.bytes(&[0x70 + condition, 0]);
        Skip(self.out.position())
    }

    pub fn land(&mut self, Skip(from): Skip) {
        self.out.patch(from - 1, (self.out.position() - from) as u8);
    }

    /// Leaves the flags alone.
    pub fn lower_stack(&mut self, bytes: i32) {
        self.op(LEA, 8, RSP, Rm::at(RSP, -bytes));
        self.out.stack_lowered(bytes, 0);
    }

    /// A short branch back to the position `start`.
    pub fn repeat_if(&mut self, condition: u8, start: usize) {
        let distance = start.wrapping_sub(self.out.position() + 2);
        self.out.bytes(&[0x70 + condition, distance as u8]);
    }
}

pub fn write(writer: &mut Writer<'_, '_, '_>, sequence: Sequence, inst: &MachineInst<'_>) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let immediate = inst.immediates.first().copied().unwrap_or(0);
    match sequence {
        Sequence::Nothing => {}
        Sequence::Constant => constant(writer, inst),
        Sequence::Sum if reg(0) == reg(1) => writer.op(ADD, bytes, reg(0), reg(2)),
        Sequence::Sum if reg(0) == reg(2) => writer.op(ADD, bytes, reg(0), reg(1)),
        Sequence::Sum => {
            // As a base, `rbp` and `r13` need a displacement.
            let (base, index) = if reg(1).number() & 7 == RBP.number() { (reg(2), reg(1)) } else { (reg(1), reg(2)) };
            writer.op(LEA, bytes, reg(0), Rm::sum(base, index));
        }
        Sequence::SumWithConstant => match immediate as i32 {
            addend if reg(0) != reg(1) => writer.op(LEA, bytes, reg(0), Rm::at(reg(1), addend)),
            addend @ (1 | -1) => writer.op_with(sized(0xFF).digit(u8::from(addend < 0)), bytes, reg(0), 0),
            addend => writer.op_with(sized(0x81).digit(0).short_imm(), bytes, reg(0), addend),
        },
        Sequence::LoadAddress => match inst.address() {
            Address { anchor: Anchor::Symbol(symbol), base: None, offset: offset @ 0.., .. } if writer.is_static() => {
                writer.absolute_address(reg(0), Referent::of(symbol), offset);
            }
            address => writer.op(LEA, bytes, reg(0), Rm::Memory(address)),
        },
        Sequence::LoadCell => writer.load_cell(reg(0), inst.address()),
        Sequence::SetCondition => {
            writer.op_with(plain(0x0F90 + u32::from(inst.header.condition())).digit(0).byte_source(), 4, reg(0), 0);
            writer.op(plain(0x0FB6).byte_source(), 4, reg(0), reg(0));
        }
        Sequence::SelectVector => {
            let skip = writer.skip_if(inst.header.condition() ^ 1);
            writer.op(sse(0x0F28).unary(), bytes, reg(0), reg(2));
            writer.land(skip);
        }
        Sequence::UnsignedDivide => {
            writer.op(XOR, 4, RDX, RDX);
            writer.op_with(sized(0xF7).digit(6), bytes, reg(3), 0);
        }
        Sequence::SignedDivide => {
            writer.out.bytes(if bytes == 8 { &[0x48, 0x99] } else { &[0x99] });
            writer.op_with(sized(0xF7).digit(7), bytes, reg(3), 0);
        }
        Sequence::ByteSwap => writer.op_in_opcode(&[0x0F, 0xC8], bytes == 8, reg(0)),
        Sequence::IntToFloat => {
            writer.op(sse(0x0F57), 16, reg(0), reg(0));
            writer.op(if immediate == 8 { scalar(0x0F2A).wide() } else { scalar(0x0F2A) }, bytes, reg(0), reg(1));
        }
        Sequence::Zero => writer.op(sse(0x0F57), 16, reg(0), reg(0)),
        Sequence::AllOnes => writer.op(sse(0x66_0F76), bytes, reg(0), reg(0)),
        Sequence::Call | Sequence::TailCall => return branches::call(writer, inst, sequence == Sequence::TailCall),
        Sequence::Return => branches::ret(writer, inst),
        Sequence::ComputedJump => {
            let has_address = inst.header.has(Header::HAS_ADDRESS);
            writer.branch_to(if has_address { Rm::Memory(inst.address()) } else { reg(0).into() }, Branch::Jump);
        }
        Sequence::JumpThroughTable => {
            let table = reg(0);
            let target = reg(1);
            let index = reg(2);
            writer.relative_to_next(0x8D, table);
            writer.out.distance_to(writer.out.table, None, -4);
            let entry = Address { base: Some(table), index: Some(index), shift: 2, ..Address::at(Anchor::None, 0) };
            writer.op(sized(0x63), 8, target, Rm::Memory(entry));
            writer.op(ADD, 8, target, table);
            writer.op_with(plain(0xFF).digit(4), 8, target, 0);
        }
        Sequence::DynamicAlloca => {
            let needs = writer.out.frame.needs;
            let outgoing = needs.outgoing_bytes(frame::STACK_ALIGNMENT) as i32;
            let alignment = immediate.max(needs.alignment).max(frame::STACK_ALIGNMENT);
            writer.op(LEA, 8, reg(0), Rm::at(RSP, outgoing));
            writer.op(sized(0x2B), 8, reg(0), reg(1));
            writer.op_with(sized(0x81).digit(4).short_imm(), 8, reg(0), (alignment as i32).wrapping_neg());
            if needs.attributes.probe_stack {
                writer.op(LEA, 8, reg(0), Rm::at(reg(0), -outgoing));
                frame::probe_down_to(writer, reg(0));
                writer.op(LEA, 8, reg(0), Rm::at(reg(0), outgoing));
            } else {
                writer.op(LEA, 8, RSP, Rm::at(reg(0), -outgoing));
            }
        }
        Sequence::StackSave => writer.op(MOVE, 8, reg(0), RSP),
        Sequence::StackRestore => writer.op(MOVE, 8, RSP, reg(0)),
        Sequence::FrameAddress => {
            dagling_core::ensure!(
                immediate <= dagling_core::limits::FRAME_DEPTH,
                Limit,
                "a frame's depth passes the limit of 1,024"
            );
            writer.op(MOVE, 8, reg(0), RBP);
            (0..immediate).for_each(|_| writer.op(MOVE, 8, reg(0), Rm::at(reg(0), 0)));
            if inst.immediates[1] != 0 {
                writer.op(MOVE, 8, reg(0), Rm::at(reg(0), 8));
            }
        }
        Sequence::VaStart => return va_start(writer, reg(0), reg(1)),
        Sequence::ThreadLocal(model) => writer.thread_local(reg(0), model, Referent::of(Symbol::from_raw(immediate))),
        Sequence::LoadGuard => {
            let has_address = inst.header.has(Header::HAS_ADDRESS);
            let offset =
                if has_address { inst.address() } else { Address::at(Anchor::None, inst.immediates[1] as i32) };
            return writer.load_guard(reg(0), GuardBase::from_raw(immediate), offset);
        }
        Sequence::NumberedTrap => {
            writer.out.byte(SHORT_ADDRESS);
            writer.op(plain(0x0FB9), 4, RAX, Rm::at(RAX, immediate as i32));
        }
        Sequence::ExchangePair => return atomics::exchange_pair(writer, inst),
        Sequence::AtomicCopy => atomics::copy(writer, inst),
        Sequence::ThreadPointer => writer.thread_pointer(reg(0)),
        Sequence::FloatControl => {
            // It goes through memory, below whatever the red zone holds.
            let depth = frame::RED_ZONE as i32 + 8;
            writer.lower_stack(depth);
            writer.op_with(plain(0x0FAE).digit(3), 4, Rm::at(RSP, 0), 0);
            writer.op(MOVE, 4, reg(0), Rm::at(RSP, 0));
            writer.lower_stack(-depth);
        }
        Sequence::CycleCounter => {
            writer.out.bytes(&[0x0F, 0x31]);
            writer.op_with(sized(0xC1).digit(4).imm8(), 8, reg(1), 32);
            writer.op(sized(0x0B), 8, reg(0), reg(1));
        }
        Sequence::X87Push | Sequence::X87Pop | Sequence::X87Operation => {
            return super::x87::write(writer, sequence, inst);
        }
    }
    Ok(())
}

fn constant(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    let reg = inst.reg(0);
    let number = u64::from(inst.immediates[1]) << 32 | u64::from(inst.immediates[0]);
    if number == 0 && !inst.header.has(Header::READS_FLAGS) {
        writer.op(XOR, 4, reg, reg);
    } else if let (Ok(small @ ..0), 8) = (i32::try_from(number as i64), inst.header.bytes()) {
        writer.write(&Fixed {
            encoding: sized(0xC7).digit(0).imm(),
            bytes: 8,
            reg,
            vvvv: reg,
            rm: reg.into(),
            immediate: small,
        });
    } else {
        let is_wide = number > u32::MAX.into();
        writer.op_in_opcode(&[0xB8], is_wide, reg);
        writer.out.bytes(&number.to_le_bytes()[..if is_wide { 8 } else { 4 }]);
    }
}

fn va_start(writer: &mut Writer<'_, '_, '_>, scratch: Reg, list: Reg) -> Result {
    let fixed = writer
        .out
        .frame
        .needs
        .variadic
        .ok_or(fault!(Invalid, "va_start is used in a function that is not variadic"))?;
    let [general, vector, ..] = fixed.registers.map(i32::from);
    writer.op_with(sized(0xC7).digit(0).imm(), 4, Rm::at(list, 0), 8 * general);
    writer.op_with(sized(0xC7).digit(0).imm(), 4, Rm::at(list, 4), frame::SAVED_GENERAL_BYTES as i32 + 16 * vector);
    let on_stack = Rm::Memory(Address::at(Anchor::Incoming, fixed.stack as i32));
    for (area, field) in [(on_stack, 8), (frame::saved_arguments(&writer.out.frame, 0), 16)] {
        writer.op(LEA, 8, scratch, area);
        writer.op(STORE, 8, scratch, Rm::at(list, field));
    }
    Ok(())
}
