//! What `rules/intrinsics*.rules` need beyond plain encodings.

use super::encoding::{Encoding, Fields};
use super::frame::RED_ZONE;
use super::registers::{RSP, xmm};
use super::rules::{ENCODINGS, asm};
use super::sequences::Sequence;
use super::writer::{Fixed, Rm, Writer};
use crate::shared::indexed;
use dagling_core::mir::{MachineInst, Reg};

pub const XMM0: Reg = xmm(0);
pub const XMM14: Reg = xmm(14);
pub const XMM15: Reg = xmm(15);

/// An environment is the 28 bytes that `fnstenv` stores, and then MXCSR.
const MXCSR_IN_ENVIRONMENT: i32 = 28;
const ENVIRONMENT_BYTES: i32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Expansion {
    /// Its operands are the result, the spent mask, their first values, the indices and the base.
    /// Its immediate is the logarithm of the scale.
    Gather,
    /// Its ModRM byte has the two operands after the result, and the others are implied.
    ImpliedOperands,
    /// Between a general register and a control register, by way of the stack.
    LoadMxcsr,
    StoreX87Control,
    LoadX87Control,
    /// The same for the whole environment, in four registers.
    StoreEnvironment,
    LoadEnvironment,
    ReadFlags,
    WriteFlags,
}

/// `encoding`, with a vector of indices in its address.
pub const fn gather(encoding: Encoding) -> Encoding {
    within(Expansion::Gather, encoding)
}

pub const fn with_implied_operands(encoding: Encoding) -> Encoding {
    within(Expansion::ImpliedOperands, encoding)
}

pub const fn expanded(expansion: Expansion) -> Encoding {
    within(expansion, Encoding::NOTHING)
}

const fn within(expansion: Expansion, encoding: Encoding) -> Encoding {
    Encoding {
        fields: Fields::Sequence(Sequence::OfIntrinsic(expansion)),
        ..encoding
    }
}

pub fn write(writer: &mut Writer<'_, '_, '_>, expansion: Expansion, inst: &MachineInst<'_>) {
    let encoding = Encoding {
        fields: Fields::RegRm,
        ..ENCODINGS[inst.header.opcode()]
    };
    let immediate = inst.immediates.first().map_or(0, |&word| word as i32);
    let top = Rm::at(RSP, 0);
    let mxcsr = Rm::at(RSP, MXCSR_IN_ENVIRONMENT);
    let words = (0..4).map(|index| (inst.reg(index), Rm::at(RSP, 8 * index as i32)));
    match expansion {
        Expansion::Gather => {
            let address = indexed(inst.reg(5), inst.reg(4), immediate as u8);
            writer.write(&Fixed {
                encoding,
                bytes: inst.header.bytes(),
                reg: inst.reg(0),
                vvvv: inst.reg(1),
                rm: Rm::Memory(address),
                immediate: 0,
            });
        }
        Expansion::ImpliedOperands => {
            writer.op_in_full(encoding, 16, inst.reg(1), &inst.reg(2).into(), immediate)
        }
        Expansion::LoadMxcsr | Expansion::LoadX87Control => with_scratch(writer, |writer| {
            let is_mxcsr = expansion == Expansion::LoadMxcsr;
            writer.store(4, top, inst.reg(0));
            writer.op_with(if is_mxcsr { asm::LDMXCSR } else { asm::FLDCW }, 4, top, 0);
        }),
        Expansion::StoreX87Control => with_scratch(writer, |writer| {
            writer.op_with(asm::FNSTCW, 4, top, 0);
            writer.op(asm::MOVZX_WORD, 4, inst.reg(0), top);
        }),
        Expansion::StoreEnvironment => with_scratch(writer, |writer| {
            // Storing the environment masks every exception, so it is loaded again.
            writer.op_with(asm::FNSTENV, 4, top, 0);
            writer.op_with(asm::FLDENV, 4, top, 0);
            writer.op_with(asm::STMXCSR, 4, mxcsr, 0);
            words.for_each(|(reg, place)| writer.mov(8, reg, place));
        }),
        Expansion::ReadFlags | Expansion::WriteFlags => with_scratch(writer, |writer| {
            let (push, pop) = match expansion {
                Expansion::ReadFlags => ((asm::PUSHF, Reg(0)), (asm::POP, inst.reg(0))),
                _ => ((asm::PUSH, inst.reg(0)), (asm::POPF, Reg(0))),
            };
            for ((encoding, reg), lowered) in [(push, 8), (pop, -8)] {
                writer.op_in_opcode(encoding, reg);
                writer.out.stack_lowered(lowered, 0);
            }
        }),
        Expansion::LoadEnvironment => with_scratch(writer, |writer| {
            words.for_each(|(reg, place)| writer.store(8, place, reg));
            writer.op_with(asm::FLDENV, 4, top, 0);
            writer.op_with(asm::LDMXCSR, 4, mxcsr, 0);
        }),
    }
}

/// Gives `write` room for an environment at the top of the stack, below what the red zone holds.
fn with_scratch(writer: &mut Writer<'_, '_, '_>, write: impl FnOnce(&mut Writer<'_, '_, '_>)) {
    let depth = RED_ZONE as i32 + ENVIRONMENT_BYTES;
    writer.lower_stack(depth);
    write(writer);
    writer.lower_stack(-depth);
}

pub mod predicates {
    use dagling_core::target::patterns::Subject;
    use dagling_core::target::predicates::Answer;

    /// One, two, four or eight; gives its logarithm.
    pub fn index_scale(node: &Subject<'_>) -> Answer {
        matches!(node.aux, 1 | 2 | 4 | 8).then(|| node.aux.ilog2().into())
    }
}
