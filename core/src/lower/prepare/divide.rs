//! Division of integers that are wider than any routine of the runtime takes.
//!
//! It becomes a loop of restoring division: each turn shifts one bit of the dividend into the
//! remainder, and subtracts the divisor if it fits. A signed division works on the magnitudes.

use super::edit::Editor;
use crate::fault;
use crate::ir::{Binary, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::support::low_mask;
use crate::target::legality::Legality;
use Opcode::{
    AShr, Abs, Ctlz, FShl, LShr, Or, SDiv, SExt, SMax, SMin, SRem, Shl, Sub, Trunc, UDiv, UMin,
    Xor, ZExt,
};

#[inline]
pub(super) fn needs_loop(function: &Function, legality: &Legality, inst: &Inst) -> bool {
    if inst.ty().lane_bits() <= legality.description.runtime_int_bits {
        return false;
    }
    let divisor = function.inst(inst.as_binary().right);
    let is_word = divisor.opcode() == Opcode::Const
        && function.wide_words(&divisor)[1..]
            .iter()
            .all(|&word| word == 0);
    inst.ty().is_vector() || !is_word || !legality.divides_in_line(divisor.bits())
}

/// Long division, a bit of the quotient to a turn. The quotient enters where the dividend leaves.
pub(super) fn by_subtraction(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let Binary { left: a, right: b } = inst.as_binary();
    let ty = inst.ty();
    let opcode = inst.opcode();
    let is_signed = matches!(opcode, SDiv | SRem);
    let (dividend, divisor) = if is_signed {
        (editor.push(Abs, ty, &[a], 0), editor.push(Abs, ty, &[b], 0))
    } else {
        (a, b)
    };
    let nonzero = editor.binary_with(Or, dividend, 1);
    let skipped = editor.push(Ctlz, ty, &[nonzero], 0);
    let start = [
        editor.binary(Shl, dividend, skipped),
        editor.int(ty, 0),
        editor.resize(skipped, Type::I32),
    ];

    let (bits, [digits, rest, done]) = editor.begin_loop(start);
    let one = editor.int(ty, 1);
    let rest = editor.push(FShl, ty, &[rest, digits, one], 0);
    let fits = editor.compare(IntCondition::Uge, rest, divisor);
    let reduced = editor.binary(Sub, rest, divisor);
    let rest = editor.select(fits, reduced, rest);
    let shifted = editor.binary(Shl, digits, one);
    let digit = editor.resize(fits, ty);
    let digits = editor.binary(Or, shifted, digit);
    let done = editor.binary_with(Opcode::Add, done, 1);
    let all = editor.int(Type::I32, ty.bits().into());
    let repeats = editor.compare(IntCondition::Ult, done, all);
    editor.end_loop(&bits, [digits, rest, done], repeats);

    let mut result = if matches!(opcode, UDiv | SDiv) {
        digits
    } else {
        rest
    };
    if is_signed {
        let signs = if opcode == SDiv {
            editor.binary(Xor, a, b)
        } else {
            a
        };
        let sign = editor.sign_fill(signs);
        result = editor.binary(Xor, result, sign);
        result = editor.binary(Sub, result, sign);
    }
    [result, Value::NONE]
}

/// A plain division, wide enough that it cannot overflow. It may need a loop in its turn.
pub(super) fn fixed_point(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let ty = inst.ty();
    let scale = inst.detail();
    let opcode = inst.opcode();
    let is_signed = matches!(opcode, Opcode::SDivFix | Opcode::SDivFixSat);
    let too_wide = fault!(
        Limit,
        "the width and scale of a fixed-point division pass the limit of 4,096 bits"
    );
    let Some(wide) = Type::int(ty.bits() + scale + u32::from(is_signed)) else {
        editor.status = editor.status.and(Err(too_wide));
        return [Value::NONE; 2];
    };
    let extension = if is_signed { SExt } else { ZExt };
    let a = editor.cast(extension, inst.as_binary().left, wide);
    let b = editor.cast(extension, inst.as_binary().right, wide);
    let scaled = editor.binary_with(Shl, a, scale.into());
    let mut quotient = editor.binary(if is_signed { SDiv } else { UDiv }, scaled, b);
    if matches!(opcode, Opcode::SDivFixSat | Opcode::UDivFixSat) {
        let ones = editor.ones(wide);
        let mut greatest = editor.binary_with(LShr, ones, (wide.bits() - ty.bits()).into());
        if is_signed {
            greatest = editor.binary_with(AShr, greatest, 1);
            let least = editor.binary(Xor, greatest, ones);
            quotient = editor.binary(SMax, quotient, least);
        }
        quotient = editor.binary(if is_signed { SMin } else { UMin }, quotient, greatest);
    }
    [editor.cast(Trunc, quotient, ty), Value::NONE]
}

/// A fixed-point division in its own width: a plain one of the magnitudes, and then one more bit of
/// the quotient to each turn of a loop.
pub(super) fn fixed_point_by_bits(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let Binary { left: a, right: b } = inst.as_binary();
    let ty = inst.ty();
    let is_signed = matches!(inst.opcode(), Opcode::SDivFix | Opcode::SDivFixSat);
    let mut magnitudes = [a, b];
    let mut sign = editor.int(ty, 0);
    let mut limit = editor.int(ty, u64::MAX);
    if is_signed {
        magnitudes = [editor.push(Abs, ty, &[a], 0), editor.push(Abs, ty, &[b], 0)];
        let signs = editor.binary(Xor, a, b);
        sign = editor.sign_fill(signs);
        let greatest = editor.int(ty, low_mask(ty.bits() - 1));
        limit = editor.binary(Sub, greatest, sign);
    }
    let [dividend, divisor] = magnitudes;
    let mut quotient = editor.binary(UDiv, dividend, divisor);
    if inst.detail() > 0 {
        let start = [
            quotient,
            editor.binary(Opcode::URem, dividend, divisor),
            editor.int(Type::I32, 1),
        ];
        let (bits, [digits, rest, turn]) = editor.begin_loop(start);
        // Twice the rest may not fit, so it is compared with what the divisor leaves of it.
        let lack = editor.binary(Sub, divisor, rest);
        let fits = editor.compare(IntCondition::Uge, rest, lack);
        let reduced = editor.binary(Sub, rest, lack);
        let doubled = editor.binary(Opcode::Add, rest, rest);
        let rest = editor.select(fits, reduced, doubled);
        let shifted = editor.binary(Opcode::UAddSat, digits, digits);
        let digit = editor.resize(fits, ty);
        quotient = editor.binary(Or, shifted, digit);
        let scale = editor.int(Type::I32, inst.detail().into());
        let repeats = editor.compare(IntCondition::Ult, turn, scale);
        let turn = editor.binary_with(Opcode::Add, turn, 1);
        editor.end_loop(&bits, [quotient, rest, turn], repeats);
    }
    let quotient = editor.binary(UMin, quotient, limit);
    let flipped = editor.binary(Xor, quotient, sign);
    [editor.binary(Sub, flipped, sign), Value::NONE]
}
