//! Arithmetic, conversions and comparisons, with their short forms.

use dagling_targets::{Flags, Value};

use super::{DaglingValue, value, values};
use crate::compiler::DaglingCompiler;
use crate::operations::{DaglingFloatCondition, DaglingIntCondition, DaglingOperation};
use crate::status::Result;
use crate::types::{DaglingType, decode_bits, decode_type};

/// The unsigned result fits.
pub const DAGLING_FLAG_NO_UNSIGNED_WRAP: u32 = 0x1;
/// The signed result fits.
pub const DAGLING_FLAG_NO_SIGNED_WRAP: u32 = 0x2;
/// A division or right shift loses no bits.
pub const DAGLING_FLAG_EXACT: u32 = 0x4;
/// The operands of an `OR` share no one bit.
pub const DAGLING_FLAG_DISJOINT: u32 = 0x8;
/// The operand is not negative.
pub const DAGLING_FLAG_NOT_NEGATIVE: u32 = 0x10;
/// The operand of a `CTLZ` or `CTTZ` is not zero.
pub const DAGLING_FLAG_NOT_ZERO: u32 = 0x20;
/// No operand or result is a NaN.
pub const DAGLING_FLAG_NO_NANS: u32 = 0x40;
/// No operand or result is infinite.
pub const DAGLING_FLAG_NO_INFINITIES: u32 = 0x80;
/// The sign of a zero does not matter.
pub const DAGLING_FLAG_NO_SIGNED_ZEROS: u32 = 0x100;
/// A multiplication and an addition may be fused.
pub const DAGLING_FLAG_CONTRACT: u32 = 0x200;
/// Float operations may be regrouped.
pub const DAGLING_FLAG_REASSOCIATE: u32 = 0x400;

fn decode_flags(bits: u32) -> Result<Flags> {
    const MEANINGS: &[(u32, Flags)] = &[
        (DAGLING_FLAG_NO_UNSIGNED_WRAP, Flags::NO_UNSIGNED_WRAP),
        (DAGLING_FLAG_NO_SIGNED_WRAP, Flags::NO_SIGNED_WRAP),
        (DAGLING_FLAG_EXACT, Flags::EXACT),
        (DAGLING_FLAG_DISJOINT, Flags::DISJOINT),
        (DAGLING_FLAG_NOT_NEGATIVE, Flags::NOT_NEGATIVE),
        (DAGLING_FLAG_NOT_ZERO, Flags::NOT_ZERO),
        (DAGLING_FLAG_NO_NANS, Flags::NO_NANS),
        (DAGLING_FLAG_NO_INFINITIES, Flags::NO_INFINITIES),
        (DAGLING_FLAG_NO_SIGNED_ZEROS, Flags::NO_SIGNED_ZEROS),
        (DAGLING_FLAG_CONTRACT, Flags::CONTRACT),
        (DAGLING_FLAG_REASSOCIATE, Flags::REASSOCIATE),
    ];
    decode_bits(bits, MEANINGS, "the flags have an unknown bit")
}

/// A `DaglingOperation` on one operand.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_unary(
    compiler: DaglingCompiler,
    operation: u32,
    operand: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.apply(DaglingOperation::decode(operation)?, &[Value(operand)]))
    })
}

/// A `DaglingOperation` on two operands of one type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_binary(
    compiler: DaglingCompiler,
    operation: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.apply(
            DaglingOperation::decode(operation)?,
            &[Value(left), Value(right)],
        ))
    })
}

/// A `DaglingOperation` on `operand` and `number`, which is truncated or sign-extended to its type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_binary_imm(
    compiler: DaglingCompiler,
    operation: u32,
    operand: DaglingValue,
    number: i64,
) -> DaglingValue {
    value(compiler, |b| {
        let operands = [Value(operand), b.int_like(Value(operand), number)];
        Ok(b.apply(DaglingOperation::decode(operation)?, &operands))
    })
}

/// A `DaglingOperation` on `count` operands, whose first result has the type of the first. `flags`
/// has any of the `DAGLING_FLAG_` bits, which are promises: where one is broken, the result is
/// poison.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_apply(
    compiler: DaglingCompiler,
    operation: u32,
    operands: *const DaglingValue,
    count: usize,
    flags: u32,
) -> DaglingValue {
    // SAFETY: the caller vouches for the array.
    let operands = unsafe { values(operands, count) };
    value(compiler, |b| {
        Ok(b.apply_with(
            DaglingOperation::decode(operation)?,
            operands?,
            decode_flags(flags)?,
        ))
    })
}

/// Zero minus the integer `operand`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_neg(compiler: DaglingCompiler, operand: DaglingValue) -> DaglingValue {
    value(compiler, |b| Ok(b.neg(Value(operand))))
}

/// The integer `operand` with every bit flipped.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_not(compiler: DaglingCompiler, operand: DaglingValue) -> DaglingValue {
    value(compiler, |b| Ok(b.not(Value(operand))))
}

/// A fixed-point `DaglingOperation` on numbers with `scale` bits of fraction.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_fixed_point(
    compiler: DaglingCompiler,
    operation: u32,
    left: DaglingValue,
    right: DaglingValue,
    scale: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.fixed_point(
            DaglingOperation::decode(operation)?,
            Value(left),
            Value(right),
            scale,
        ))
    })
}

/// `DAGLING_OPERATION_SCMP` or `DAGLING_OPERATION_UCMP`, with a result of `type`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_three_way(
    compiler: DaglingCompiler,
    operation: u32,
    left: DaglingValue,
    right: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.three_way(
            DaglingOperation::decode(operation)?,
            Value(left),
            Value(right),
            decode_type(r#type)?,
        ))
    })
}

/// A `DaglingOperation` that converts `operand` to `type`. If it has that type already, it is the
/// result.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_cast(
    compiler: DaglingCompiler,
    operation: u32,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.cast(
            DaglingOperation::decode(operation)?,
            Value(operand),
            decode_type(r#type)?,
        ))
    })
}

/// `operand` widened to `type` with zeros, unless it has that type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_zext(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.zext(Value(operand), decode_type(r#type)?))
    })
}

/// `operand` widened to `type` with copies of its sign, unless it has that type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_sext(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.sext(Value(operand), decode_type(r#type)?))
    })
}

/// `operand` narrowed to `type`, unless it has that type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trunc(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.trunc(Value(operand), decode_type(r#type)?))
    })
}

/// The low bits of `operand` that fit `type`, with zeros above them. Its own type stays.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_zext_in_reg(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.zext_in_reg(Value(operand), decode_type(r#type)?))
    })
}

/// The same, with copies of their sign above them.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_sext_in_reg(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.sext_in_reg(Value(operand), decode_type(r#type)?))
    })
}

/// Whether a `DaglingIntCondition` holds.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_icmp(
    compiler: DaglingCompiler,
    condition: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.icmp(
            DaglingIntCondition::decode(condition)?,
            Value(left),
            Value(right),
        ))
    })
}

/// Whether a `DaglingIntCondition` holds between `operand` and `number`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_icmp_imm(
    compiler: DaglingCompiler,
    condition: u32,
    operand: DaglingValue,
    number: i64,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.icmp_imm(
            DaglingIntCondition::decode(condition)?,
            Value(operand),
            number,
        ))
    })
}

/// Whether a `DaglingFloatCondition` holds.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_fcmp(
    compiler: DaglingCompiler,
    condition: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.fcmp(
            DaglingFloatCondition::decode(condition)?,
            Value(left),
            Value(right),
        ))
    })
}

/// One of two values.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_select(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    if_true: DaglingValue,
    if_false: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.select(Value(condition), Value(if_true), Value(if_false)))
    })
}
