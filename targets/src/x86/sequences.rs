//! Pseudo-instructions: those of machine IR that no single encoding describes.
//!
//! Their form depends on the registers that they got, on their immediates or on the frame, so they
//! are expanded only when they are encoded. The allocator sees each as one instruction, and never
//! puts a spill or a move inside it.

use super::abi::va_list;
use super::rules::asm;

use crate::shared::stack;
use dagling_core::error::Result;
use dagling_core::ir::{GuardBase, ThreadLocalModel};
use dagling_core::mir::{Address, Anchor, Header, MachineInst, Reg};
use dagling_core::{Referent, Symbol};

use super::branches::{self, Branch};
use super::encoding::{condition, prefix};
use super::registers::{RAX, RBP, RDX, RSP};
use super::writer::{Rm, Writer};
use super::{atomics, frame};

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
    #[cfg(feature = "simd")]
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
    #[cfg(feature = "intrinsics")]
    OfIntrinsic(super::intrinsics::Expansion),
    X87Push,
    X87Pop,
    X87Operation,
}

pub const SHORT_BRANCH_BYTES: u8 = 2;

/// A short forward branch that still needs its distance. It holds the position just past the
/// branch.
pub struct Skip(usize);

impl Writer<'_, '_, '_> {
    pub fn skip_if(&mut self, condition: u8) -> Skip {
        self.op_immediate(asm::JCC_SHORT.on(condition), 0);
        Skip(self.out.position())
    }

    /// Makes a skip end here.
    pub fn land(&mut self, Skip(from): Skip) {
        self.out.patch(from - 1, (self.out.position() - from) as u8);
    }

    /// Leaves the flags alone.
    pub fn lower_stack(&mut self, bytes: i32) {
        self.lea(8, RSP, Rm::at(RSP, -bytes));
        self.out.stack_lowered(bytes, 0);
    }

    /// A short branch back to the position `start`.
    pub fn repeat_if(&mut self, condition: u8, start: usize) {
        let distance = start.wrapping_sub(self.out.position() + usize::from(SHORT_BRANCH_BYTES));
        self.op_immediate(asm::JCC_SHORT.on(condition), distance as i32);
    }
}

pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    inst: &MachineInst<'_>,
) -> Result {
    let bytes = inst.header.bytes();
    let reg = |index| inst.reg(index);
    let immediate = inst.immediates.first().copied().unwrap_or(0);
    match sequence {
        Sequence::Nothing => {}
        Sequence::Constant => constant(writer, inst),
        Sequence::Sum if reg(0) == reg(1) || reg(0) == reg(2) => {
            let other = if reg(0) == reg(1) { reg(2) } else { reg(1) };
            writer.op(asm::ADD, bytes, reg(0), other);
        }
        Sequence::Sum => {
            // As a base, `rbp` and `r13` need a displacement.
            let (base, index) = if reg(1).number() & 7 == RBP.number() {
                (reg(2), reg(1))
            } else {
                (reg(1), reg(2))
            };
            writer.lea(bytes, reg(0), Rm::sum(base, index));
        }
        Sequence::SumWithConstant => match immediate as i32 {
            addend if reg(0) != reg(1) => writer.lea(bytes, reg(0), Rm::at(reg(1), addend)),
            1 => writer.op_with(asm::INC, bytes, reg(0), 0),
            -1 => writer.op_with(asm::DEC, bytes, reg(0), 0),
            addend => writer.add_imm(bytes, reg(0), addend),
        },
        Sequence::LoadAddress => match inst.address() {
            Address {
                anchor: Anchor::Symbol(symbol),
                base: None,
                offset: offset @ 0..,
                ..
            } if writer.is_static() => {
                writer.absolute_address(reg(0), Referent::of(symbol), offset);
            }
            address => writer.lea(bytes, reg(0), Rm::Memory(address)),
        },
        Sequence::LoadCell => writer.load_cell(reg(0), inst.address()),
        Sequence::SetCondition => {
            writer.op_with(asm::SETCC.on(inst.header.condition()), 4, reg(0), 0);
            writer.op(asm::MOVZX8, 4, reg(0), reg(0));
        }
        Sequence::SelectVector => {
            let skip = writer.skip_if(condition::inverse(inst.header.condition()));
            writer.op(asm::MOVAPS, bytes, reg(0), reg(2));
            writer.land(skip);
        }
        Sequence::UnsignedDivide => {
            writer.op(asm::XOR, 4, RDX, RDX);
            writer.op_with(asm::DIV, bytes, reg(3), 0);
        }
        Sequence::SignedDivide => {
            writer.opcode(if bytes == 8 { asm::CQO } else { asm::CDQ });
            writer.op_with(asm::IDIV, bytes, reg(3), 0);
        }
        Sequence::ByteSwap => writer.op_in_opcode(
            if bytes == 8 {
                asm::BSWAP.wide()
            } else {
                asm::BSWAP
            },
            reg(0),
        ),
        Sequence::IntToFloat => {
            writer.op(asm::XORP, 16, reg(0), reg(0));
            writer.op(
                if immediate == 8 {
                    asm::CVTSI2S_64
                } else {
                    asm::CVTSI2S_32
                },
                bytes,
                reg(0),
                reg(1),
            );
        }
        Sequence::Zero => writer.op(asm::XORP, 16, reg(0), reg(0)),
        #[cfg(feature = "simd")]
        Sequence::AllOnes => writer.op(asm::PCMPEQD, bytes, reg(0), reg(0)),
        Sequence::Call | Sequence::TailCall => {
            return branches::call(writer, inst, sequence == Sequence::TailCall);
        }
        Sequence::Return => branches::ret(writer, inst),
        Sequence::ComputedJump => {
            let has_address = inst.header.has(Header::HAS_ADDRESS);
            writer.branch_to(
                if has_address {
                    Rm::Memory(inst.address())
                } else {
                    reg(0).into()
                },
                Branch::Jump,
            );
        }
        Sequence::JumpThroughTable => super::jump_tables::jump(writer, reg(2), [reg(0), reg(1)]),
        Sequence::DynamicAlloca => {
            let needs = writer.out.frame.needs;
            let outgoing = frame::STACK.outgoing_bytes(&needs) as i32;
            let alignment = frame::STACK.allocation_alignment(&needs, immediate);
            writer.lea(8, reg(0), Rm::at(RSP, outgoing));
            writer.op(asm::SUB, 8, reg(0), reg(1));
            writer.align_down(reg(0), alignment);
            if needs.attributes.probe_stack {
                writer.lea(8, reg(0), Rm::at(reg(0), -outgoing));
                frame::probe_down_to(writer, reg(0));
                writer.lea(8, reg(0), Rm::at(reg(0), outgoing));
            } else {
                writer.lea(8, RSP, Rm::at(reg(0), -outgoing));
            }
        }
        Sequence::StackSave => writer.mov(8, reg(0), RSP),
        Sequence::StackRestore => writer.mov(8, RSP, reg(0)),
        Sequence::FrameAddress => {
            stack::check_frame_depth(immediate)?;
            writer.mov(8, reg(0), RBP);
            (0..immediate).for_each(|_| writer.mov(8, reg(0), Rm::at(reg(0), 0)));
            if inst.immediates[1] != 0 {
                writer.mov(8, reg(0), Rm::at(reg(0), 8));
            }
        }
        Sequence::VaStart => return va_start(writer, reg(0), reg(1)),
        Sequence::ThreadLocal(model) => {
            writer.thread_local(reg(0), model, Referent::of(Symbol::from_raw(immediate)))
        }
        Sequence::LoadGuard => {
            let has_address = inst.header.has(Header::HAS_ADDRESS);
            let offset = if has_address {
                inst.address()
            } else {
                Address::at(Anchor::None, inst.immediates[1] as i32)
            };
            return writer.load_guard(reg(0), GuardBase::from_raw(immediate), offset);
        }
        Sequence::NumberedTrap => {
            writer.out.byte(prefix::ADDR32);
            writer.op(asm::UD1, 4, RAX, Rm::at(RAX, immediate as i32));
        }
        Sequence::ExchangePair => return atomics::exchange_pair(writer, inst),
        Sequence::AtomicCopy => atomics::copy(writer, inst),
        Sequence::ThreadPointer => writer.thread_pointer(reg(0)),
        Sequence::FloatControl => {
            // It goes through memory, below whatever the red zone holds.
            let depth = frame::RED_ZONE as i32 + 8;
            writer.lower_stack(depth);
            writer.op_with(asm::STMXCSR, 4, Rm::at(RSP, 0), 0);
            writer.mov(4, reg(0), Rm::at(RSP, 0));
            writer.lower_stack(-depth);
        }
        Sequence::CycleCounter => {
            writer.opcode(asm::RDTSC);
            writer.op_with(asm::SHL_IMM, 8, reg(1), 32);
            writer.op(asm::OR, 8, reg(0), reg(1));
        }
        #[cfg(feature = "intrinsics")]
        Sequence::OfIntrinsic(expansion) => super::intrinsics::write(writer, expansion, inst),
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
        writer.op(asm::XOR, 4, reg, reg);
    } else if let (Ok(small @ ..0), 8) = (i32::try_from(number as i64), inst.header.bytes()) {
        writer.op_with(asm::STORE_IMM, 8, reg, small);
    } else {
        let is_wide = number > u32::MAX.into();
        writer.op_in_opcode(if is_wide { asm::MOVABS } else { asm::MOV_IMM32 }, reg);
        writer.out.low_bytes(number, if is_wide { 8 } else { 4 });
    }
}

fn va_start(writer: &mut Writer<'_, '_, '_>, scratch: Reg, list: Reg) -> Result {
    let fixed = stack::fixed_params(&writer.out.frame.needs)?;
    if fixed.convention.is_windows() {
        writer.lea(8, scratch, super::windows::first_unnamed(&fixed));
        writer.store(8, Rm::at(list, 0), scratch);
        return Ok(());
    }
    let [general, vector, ..] = fixed.registers.map(i32::from);
    writer.op_with(
        asm::STORE_IMM,
        4,
        Rm::at(list, va_list::GP_OFFSET as i32),
        8 * general,
    );
    writer.op_with(
        asm::STORE_IMM,
        4,
        Rm::at(list, va_list::FP_OFFSET as i32),
        frame::SAVED_GENERAL_BYTES as i32 + 16 * vector,
    );
    let on_stack = Rm::Memory(Address::at(Anchor::Incoming, fixed.stack as i32));
    let saved = frame::saved_arguments(&writer.out.frame, 0);
    for (area, field) in [
        (on_stack, va_list::OVERFLOW_ARG_AREA),
        (saved, va_list::REG_SAVE_AREA),
    ] {
        writer.lea(8, scratch, area);
        writer.store(8, Rm::at(list, field as i32), scratch);
    }
    Ok(())
}
