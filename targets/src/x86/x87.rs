//! C's `long double`, which only the x87 unit computes.
//!
//! The x87 registers are a stack, which the allocator cannot manage. So a value lives as two
//! integers. An operation stores its operands in a block of the frame, works on that, and loads the
//! result back. The x87 stack is empty between operations, except that a result is returned on it.

use super::encoding::Encoding;
use super::frame::RED_ZONE;
use super::lowering::Special;
use super::registers::RSP;
use super::rules::asm;
use super::sequences::Sequence;
use super::writer::{Rm, Writer};
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::error::Result;
use dagling_core::ir::{Access, Extension, FloatCondition, IntCondition};
use dagling_core::mir::{MachineInst, Reg};
use dagling_core::{Opcode, Type, fault};

/// An operation on a block of memory: the first operand and the result at its start, the second
/// operand after them.
#[derive(Clone, Copy)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    SquareRoot,
    /// Leaves the status word.
    Compare,
    FromSingle,
    FromDouble,
    FromInteger,
    ToSingle,
    ToDouble,
    ToInteger,
}

const SECOND: u8 = 16;
const BLOCK_BYTES: u32 = 32;

/// One x87 instruction.
#[derive(Clone, Copy)]
enum Piece {
    /// It accesses the block at an offset.
    Memory(Encoding, u8),
    /// It works on the x87 stack, with this in its `rm` field.
    Stack(Encoding, Reg),
}

const ST1: Reg = Reg(1);
/// `fsqrt` shares its opcode and digit with seven others, and `rm` tells them apart.
const SQUARE_ROOT: Piece = Piece::Stack(asm::FSQRT, Reg(2));
const LOAD_FIRST: Piece = Piece::Memory(asm::FLDT, 0);
const LOAD_SECOND: Piece = Piece::Memory(asm::FLDT, SECOND);
const STORE_RESULT: Piece = Piece::Memory(asm::FSTPT, 0);
const LOAD_SINGLE: Piece = Piece::Memory(asm::FLDS, 0);
const LOAD_DOUBLE: Piece = Piece::Memory(asm::FLDL, 0);
const STORE_SINGLE: Piece = Piece::Memory(asm::FSTPS, 0);
const STORE_DOUBLE: Piece = Piece::Memory(asm::FSTPL, 0);
/// `movss` or `movsd`, from memory and to it.
const FLOAT_MOVES: [Encoding; 2] = [asm::LOAD_SCALAR, asm::STORE_SCALAR];

/// The instructions of each [`Operation`], in its order.
const PROGRAMS: [&[Piece]; 12] = {
    use Piece::*;
    [
        &[
            LOAD_FIRST,
            LOAD_SECOND,
            Stack(asm::FADDP, ST1),
            STORE_RESULT,
        ],
        &[
            LOAD_FIRST,
            LOAD_SECOND,
            Stack(asm::FSUBP, ST1),
            STORE_RESULT,
        ],
        &[
            LOAD_FIRST,
            LOAD_SECOND,
            Stack(asm::FMULP, ST1),
            STORE_RESULT,
        ],
        &[
            LOAD_FIRST,
            LOAD_SECOND,
            Stack(asm::FDIVP, ST1),
            STORE_RESULT,
        ],
        &[LOAD_FIRST, SQUARE_ROOT, STORE_RESULT],
        &[
            LOAD_SECOND,
            LOAD_FIRST,
            Stack(asm::FUCOMPP, ST1),
            Memory(asm::FNSTSW, 0),
        ],
        &[LOAD_SINGLE, STORE_RESULT],
        &[LOAD_DOUBLE, STORE_RESULT],
        &[Memory(asm::FILDLL, 0), STORE_RESULT],
        &[LOAD_FIRST, STORE_SINGLE],
        &[LOAD_FIRST, STORE_DOUBLE],
        // The second operand is a control word that truncates. The caller's is saved beside it, and
        // restored.
        &[
            LOAD_FIRST,
            Memory(asm::FNSTCW, SECOND + 2),
            Memory(asm::FLDCW, SECOND),
            Memory(asm::FISTPLL, 0),
            Memory(asm::FLDCW, SECOND + 2),
        ],
    ]
};

/// Extended precision, every exception masked, and rounding toward zero.
const TRUNCATING: u64 = 0x0F7F;

pub fn write(
    writer: &mut Writer<'_, '_, '_>,
    sequence: Sequence,
    inst: &MachineInst<'_>,
) -> Result {
    let run = |writer: &mut Writer<'_, '_, '_>, piece: Piece, block: Reg| match piece {
        Piece::Memory(encoding, offset) => {
            writer.op_with(encoding, 8, Rm::at(block, offset.into()), 0)
        }
        Piece::Stack(encoding, rm) => writer.op_with(encoding, 8, rm, 0),
    };
    if sequence == Sequence::X87Operation {
        let program = PROGRAMS
            .get(inst.immediates[0] as usize)
            .ok_or(fault!(Internal, "an x87 operation is unknown"))?;
        program
            .iter()
            .for_each(|&piece| run(writer, piece, inst.reg(0)));
        return Ok(());
    }
    // The value passes through the stack, below anything in the red zone.
    let depth = (RED_ZONE + BLOCK_BYTES) as i32;
    let is_pop = sequence == Sequence::X87Pop;
    let bytes = inst.header.bytes();
    // A `long double` is two integers, and a `float` or a `double` is one vector register.
    let (load, store, [read, write]) = match (inst.header.operand_count(), bytes) {
        (1, 4) => (LOAD_SINGLE, STORE_SINGLE, FLOAT_MOVES),
        (1, _) => (LOAD_DOUBLE, STORE_DOUBLE, FLOAT_MOVES),
        _ => (LOAD_FIRST, STORE_RESULT, [asm::LOAD, asm::STORE]),
    };
    writer.lower_stack(depth);
    if is_pop {
        run(writer, store, RSP);
    }
    for part in 0..inst.header.operand_count() {
        writer.op(
            if is_pop { read } else { write },
            bytes,
            inst.reg(part),
            Rm::at(RSP, 8 * part as i32),
        );
    }
    if !is_pop {
        run(writer, load, RSP);
    }
    writer.lower_stack(-depth);
    Ok(())
}

fn perform(dag: &mut Dag<'_>, operation: Operation, operands: &[Val], result: Type) -> Val {
    let block = dag.temporary(BLOCK_BYTES, 16);
    let access = Access::aligned(16);
    for (&operand, offset) in operands.iter().zip([0, SECOND.into()]) {
        dag.store(operand, block, offset, access);
    }
    dag.make(
        Opcode::TargetOrdered,
        Type::VOID,
        &[block],
        Special::X87.aux(operation as u32),
    );
    dag.load(result, block, 0, access)
}

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [a, b, _] = node.args;
    let to = node.ty;
    let from = dag.ty(a);
    Lowering::Replace(match (node.opcode, from, to) {
        (Opcode::FAdd, ..) => perform(dag, Operation::Add, &[a, b], to),
        (Opcode::FSub, ..) => perform(dag, Operation::Subtract, &[a, b], to),
        (Opcode::FMul, ..) => perform(dag, Operation::Multiply, &[a, b], to),
        (Opcode::FDiv, ..) => perform(dag, Operation::Divide, &[a, b], to),
        (Opcode::Sqrt, ..) => perform(dag, Operation::SquareRoot, &[a], to),
        (Opcode::FCmp, ..) => compare(dag, node.float_condition(), a, b),
        (Opcode::FpExt, Type::F32, _) => perform(dag, Operation::FromSingle, &[a], to),
        (Opcode::FpExt, Type::F64, _) => perform(dag, Operation::FromDouble, &[a], to),
        (Opcode::FpTrunc, _, Type::F32) => perform(dag, Operation::ToSingle, &[a], to),
        (Opcode::FpTrunc, _, Type::F64) => perform(dag, Operation::ToDouble, &[a], to),
        (Opcode::SiToFp | Opcode::UiToFp, ..)
            if from.bits() + u32::from(node.opcode == Opcode::UiToFp) <= 64 =>
        {
            let integer = dag.resize(
                a,
                Type::I64,
                if node.opcode == Opcode::SiToFp {
                    Extension::Sign
                } else {
                    Extension::Zero
                },
            );
            perform(dag, Operation::FromInteger, &[integer], to)
        }
        (Opcode::FpToSi | Opcode::FpToUi, ..)
            if to.bits() + u32::from(node.opcode == Opcode::FpToUi) <= 64 =>
        {
            let control = dag.constant(Type::I32, TRUNCATING);
            let integer = perform(dag, Operation::ToInteger, &[a, control], Type::I64);
            dag.resize(integer, to, Extension::Any)
        }
        _ => return Lowering::Expand,
    })
}

fn compare(dag: &mut Dag<'_>, condition: FloatCondition, left: Val, right: Val) -> Val {
    // The status word's C3 and C0 are 00 for greater, 01 for less, 10 for equal and 11 for
    // unordered.
    let status = perform(dag, Operation::Compare, &[left, right], Type::I32);
    let [c0, c3] = [(8, 1), (13, 2)].map(|(shift, bit)| {
        let shifted = dag.lshr(status, shift);
        dag.binary_with(Opcode::And, shifted, bit)
    });
    let outcome = dag.or(c0, c3);
    let bits = condition as u64;
    let accepted = dag.constant(Type::I32, bits >> 1 & 3 | (bits & 1) << 2 | bits & 8);
    let shifted = dag.binary(Opcode::LShr, accepted, outcome);
    let holds = dag.binary_with(Opcode::And, shifted, 1);
    dag.compare_with(IntCondition::Ne, holds, 0)
}
