//! Atomic updates that the target lacks, as loops around a compare-exchange.

use super::edit::Editor;
use crate::ir::{Access, AtomicOp, Inst, IntCondition, Opcode, Ordering, Type, Value, Write};
use crate::target::legality::Legality;
use Opcode::{And, AtomicLoad, Bitcast, CmpXchg, LShr, Or, Shl, Xor};

pub(super) fn is_too_narrow(legality: &Legality, inst: &Inst) -> bool {
    let ty = inst.ty().without_pointers(legality.word());
    ty.bits() < legality.description.narrowest_atomic
        && legality.is_lock_free(ty, Access(inst.detail()))
}

pub(super) fn lacks_update(legality: &Legality, inst: &Inst) -> bool {
    let mut ty = inst.ty().without_pointers(legality.word());
    let access = Access(inst.detail());
    if access.operation() == AtomicOp::Exchange {
        ty = Type::from_raw(ty.bits());
    }
    let is_native = legality.has_variant(
        Opcode::AtomicRmw,
        legality.container(ty),
        ty,
        access.operation() as u32,
    );
    !is_native || !legality.is_lock_free(ty, access) || is_too_narrow(legality, inst)
}

pub(super) fn update(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let Write {
        address,
        value: operand,
        ..
    } = inst.as_write();
    let ty = inst.ty();
    let operation = Access(inst.detail()).operation();
    let access = Access(inst.detail()).with_operation(AtomicOp::Exchange);
    // Bits are compared, since a NaN equals nothing.
    let bits_type = if ty.is_pointer() {
        ty
    } else {
        Type::from_raw(ty.bits())
    };
    let first = if lacks_load(editor.legality, inst) {
        editor.int(bits_type, 0)
    } else {
        let relaxed = access.with_ordering(Ordering::Relaxed);
        editor.push(AtomicLoad, bits_type, &[address], relaxed.0)
    };
    let (attempts, [expected]) = editor.begin_loop([first]);
    let old = editor.cast(Bitcast, expected, ty);
    let new = updated(editor, operation, old, operand);
    let new = editor.cast(Bitcast, new, bits_type);
    let seen = editor.push(CmpXchg, bits_type, &[address, expected, new], access.0);
    let failed = editor.binary_with(Xor, Value(seen.0 + 1), 1);
    editor.end_loop(&attempts, [seen], failed);
    [old, Value::NONE]
}

pub(super) fn lacks_load(legality: &Legality, inst: &Inst) -> bool {
    let bits = inst.ty().without_pointers(legality.word()).bits();
    legality.calls_sync_routine(Type::from_raw(bits), Access(inst.detail()))
}

/// Exchanges a value for itself until that succeeds. What a failure returns is only a guess: GCC's
/// `__sync_val_compare_and_swap_8` gets it from a plain load, which may tear.
pub(super) fn load(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let address = inst.operand(0);
    let first = editor.int(Type::I64, 0);
    let (attempts, [guess]) = editor.begin_loop([first]);
    let seen = editor.push(CmpXchg, Type::I64, &[address, guess, guess], inst.detail());
    let failed = editor.binary_with(Xor, Value(seen.0 + 1), 1);
    editor.end_loop(&attempts, [seen], failed);
    [editor.cast(Bitcast, seen, inst.ty()), Value::NONE]
}

fn updated(editor: &mut Editor, operation: AtomicOp, old: Value, operand: Value) -> Value {
    let ty = editor.function.type_of(old);
    let opcode = match operation {
        AtomicOp::Exchange => return operand,
        AtomicOp::Add => Opcode::Add,
        AtomicOp::Sub => Opcode::Sub,
        AtomicOp::And => And,
        AtomicOp::Or => Or,
        AtomicOp::Xor => Xor,
        AtomicOp::SMax => Opcode::SMax,
        AtomicOp::SMin => Opcode::SMin,
        AtomicOp::UMax => Opcode::UMax,
        AtomicOp::UMin => Opcode::UMin,
        AtomicOp::FAdd => Opcode::FAdd,
        AtomicOp::FSub => Opcode::FSub,
        AtomicOp::FMax => Opcode::MaxNum,
        AtomicOp::FMin => Opcode::MinNum,
        AtomicOp::FMaximum => Opcode::Maximum,
        AtomicOp::FMinimum => Opcode::Minimum,
        AtomicOp::SubSaturating => Opcode::USubSat,
        AtomicOp::Nand => {
            let both = editor.binary(And, old, operand);
            let ones = editor.ones(ty);
            return editor.binary(Xor, both, ones);
        }
        AtomicOp::IncrementWrap => {
            let next = editor.binary_with(Opcode::Add, old, 1);
            let zero = editor.int(ty, 0);
            let wraps = editor.compare(IntCondition::Uge, old, operand);
            return editor.select(wraps, zero, next);
        }
        AtomicOp::DecrementWrap => {
            let previous = editor.binary_with(Opcode::Sub, old, 1);
            return editor.binary(Opcode::UMin, previous, operand);
        }
        AtomicOp::SubIfFits => {
            let difference = editor.binary(Opcode::Sub, old, operand);
            return editor.binary(Opcode::UMin, difference, old);
        }
    };
    editor.binary(opcode, old, operand)
}

/// Exchanges the whole word around a narrow integer, and tries again whenever only its neighbours
/// were in the way.
pub(super) fn exchange_within_word(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let operands = editor.function.operands(inst);
    let address = operands[0];
    let expected = operands[1];
    let new = operands[2];
    let access = Access(inst.detail());
    let word = Type::from_raw(editor.legality.description.narrowest_atomic);
    let access = Access(access.at_offset(1).0 | Access::aligned(word.bytes()).0);
    let number = editor.push(Opcode::PtrToInt, editor.legality.word(), &[address], 0);
    let offset = editor.binary_with(And, number, u64::from(word.bytes()) - 1);
    let aligned = editor.binary(Xor, number, offset);
    let aligned = editor.push(
        Opcode::IntToPtr,
        editor.function.type_of(address),
        &[aligned],
        0,
    );
    let offset = editor.resize(offset, word);
    let shift = editor.binary_with(Shl, offset, 3);
    let mut placed = [expected, new, editor.int(inst.ty(), u64::MAX)];
    for value in &mut placed {
        let wide = editor.resize(*value, word);
        *value = editor.binary(Shl, wide, shift);
    }
    let others = editor.binary_with(Xor, placed[2], u64::MAX);
    let first = editor.push(
        AtomicLoad,
        word,
        &[aligned],
        access.with_ordering(Ordering::Relaxed).0,
    );
    let first = editor.binary(And, first, others);

    let (attempts, [neighbours]) = editor.begin_loop([first]);
    let expected = editor.binary(Or, neighbours, placed[0]);
    let new = editor.binary(Or, neighbours, placed[1]);
    let seen = editor.push(CmpXchg, word, &[aligned, expected, new], access.0);
    let current = editor.binary(And, seen, others);
    let have_changed = editor.compare(IntCondition::Ne, current, neighbours);
    editor.end_loop(&attempts, [current], have_changed);

    let old = editor.binary(LShr, seen, shift);
    [editor.resize(old, inst.ty()), Value(seen.0 + 1)]
}
