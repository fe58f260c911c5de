//! C's `long double`. Its values live as two integers, and visit the x87 stack only for one operation or a return.

use super::encoding::{Encoding, plain, scalar};
use super::frame::RED_ZONE;
use super::lowering::Special;
use super::modrm::{Rm, Writer};
use super::registers::RSP;
use super::sequences::{self, Sequence};
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::error::Result;
use dagling_core::ir::{Access, Extension, FloatCondition, IntCondition};
use dagling_core::mir::{MachineInst, Reg};
use dagling_core::{Opcode, Type, fault};

/// An operation on a block of memory: the first operand and the result at its start, the second operand after them.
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

const SECOND: u32 = 16;
const BLOCK_BYTES: u32 = 32;

/// An opcode and digit that access the block at an offset, or else the two bytes of an instruction on the x87 stack.
#[derive(Clone, Copy)]
enum Piece {
    Memory(u32, u8, u32),
    Stack(u8, u8),
}

const LOAD_FIRST: Piece = Piece::Memory(0xDB, 5, 0);
const LOAD_SECOND: Piece = Piece::Memory(0xDB, 5, SECOND);
const STORE: Piece = Piece::Memory(0xDB, 7, 0);
const LOAD_SINGLE: Piece = Piece::Memory(0xD9, 0, 0);
const LOAD_DOUBLE: Piece = Piece::Memory(0xDD, 0, 0);
const STORE_SINGLE: Piece = Piece::Memory(0xD9, 3, 0);
const STORE_DOUBLE: Piece = Piece::Memory(0xDD, 3, 0);
/// `movss` or `movsd`, from memory and to it.
const FLOAT_MOVES: [Encoding; 2] = [scalar(0x0F10).unary(), scalar(0x0F11).unary()];

/// By [`Operation`].
const PROGRAMS: [&[Piece]; 12] = {
    use Piece::*;
    [
        &[LOAD_FIRST, LOAD_SECOND, Stack(0xDE, 0xC1), STORE],
        &[LOAD_FIRST, LOAD_SECOND, Stack(0xDE, 0xE9), STORE],
        &[LOAD_FIRST, LOAD_SECOND, Stack(0xDE, 0xC9), STORE],
        &[LOAD_FIRST, LOAD_SECOND, Stack(0xDE, 0xF9), STORE],
        &[LOAD_FIRST, Stack(0xD9, 0xFA), STORE],
        &[LOAD_SECOND, LOAD_FIRST, Stack(0xDA, 0xE9), Memory(0xDD, 7, 0)],
        &[LOAD_SINGLE, STORE],
        &[LOAD_DOUBLE, STORE],
        &[Memory(0xDF, 5, 0), STORE],
        &[LOAD_FIRST, STORE_SINGLE],
        &[LOAD_FIRST, STORE_DOUBLE],
        // The second operand is a control word that truncates; the caller's waits beside it.
        &[
            LOAD_FIRST,
            Memory(0xD9, 7, SECOND + 2),
            Memory(0xD9, 5, SECOND),
            Memory(0xDF, 7, 0),
            Memory(0xD9, 5, SECOND + 2),
        ],
    ]
};

/// Extended precision, every exception masked, and rounding toward zero.
const TRUNCATING: u64 = 0x0F7F;

pub fn write(writer: &mut Writer<'_, '_, '_>, sequence: Sequence, inst: &MachineInst<'_>) -> Result {
    let run = |writer: &mut Writer<'_, '_, '_>, piece: Piece, block: Reg| match piece {
        Piece::Memory(opcode, digit, offset) => {
            writer.op_with(plain(opcode).digit(digit), 8, Rm::at(block, offset as i32), 0)
        }
        Piece::Stack(first, second) => writer.out.bytes(&[first, second]),
    };
    if sequence == Sequence::X87Operation {
        let program =
            PROGRAMS.get(inst.immediates[0] as usize).ok_or(fault!(Internal, "an x87 operation is unknown"))?;
        program.iter().for_each(|&piece| run(writer, piece, inst.reg(0)));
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
        _ => (LOAD_FIRST, STORE, [sequences::MOVE, sequences::STORE]),
    };
    writer.lower_stack(depth);
    if is_pop {
        run(writer, store, RSP);
    }
    for part in 0..inst.header.operand_count() {
        writer.op(if is_pop { read } else { write }, bytes, inst.reg(part), Rm::at(RSP, 8 * part as i32));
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
    for (&operand, offset) in operands.iter().zip([0, SECOND]) {
        dag.store(operand, block, offset, access);
    }
    dag.make(Opcode::TargetOrdered, Type::VOID, &[block], Special::X87.aux(operation as u32));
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
        (Opcode::SiToFp | Opcode::UiToFp, ..) if from.bits() + u32::from(node.opcode == Opcode::UiToFp) <= 64 => {
            let integer =
                dag.resize(a, Type::I64, if node.opcode == Opcode::SiToFp { Extension::Sign } else { Extension::Zero });
            perform(dag, Operation::FromInteger, &[integer], to)
        }
        (Opcode::FpToSi | Opcode::FpToUi, ..) if to.bits() + u32::from(node.opcode == Opcode::FpToUi) <= 64 => {
            let control = dag.constant(Type::I32, TRUNCATING);
            let integer = perform(dag, Operation::ToInteger, &[a, control], Type::I64);
            dag.resize(integer, to, Extension::Any)
        }
        _ => return Lowering::Expand,
    })
}

fn compare(dag: &mut Dag<'_>, condition: FloatCondition, left: Val, right: Val) -> Val {
    // The status word's C3 and C0 are 00 for greater, 01 for less, 10 for equal and 11 for unordered.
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
