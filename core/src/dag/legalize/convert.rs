//! Conversions to and from floats that the target lacks.
//!
//! A conversion goes by way of a type that the target has, or calls the runtime, or works on the
//! bits. Two steps that each rounded could give the wrong last bit, so **each conversion rounds
//! only once**.

use super::call_runtime;
use super::float::{constant, make_odd};
use super::integer::signedness;
use super::promote::{narrow, widen};
use crate::dag::{Dag, Node, Val};
use crate::ir::eval::float::{Float, bias, fraction_bits};
use crate::ir::{Extension, Flags, FloatCondition, FloatFormat, IntCondition, Opcode, Type};
use crate::nest;
use Extension::{Sign, Zero};
use FloatCondition::*;
use Opcode::*;

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let a = node.args[0];
    let to = node.ty;
    let from = dag.ty(a);
    let single = to.with_lane(Type::F32);
    Some(match node.opcode {
        FpExt if from.lane() == Type::BF16 => {
            nest!(dag.cast(
                FpExt,
                to,
                dag.bitcast(
                    single,
                    dag.shl(dag.cast(AnyExt, single.as_int(), dag.to_bits(a)), 16)
                )
            ))
        }
        opcode if from.is_float() && from.lane_bits() == 16 && to != single => {
            nest!(dag.cast(opcode, to, dag.cast(FpExt, single, a)))
        }
        FpTrunc if to.lane() == Type::BF16 && from == single => single_to_brain(dag, a, to),
        FpTrunc if to.lane() == Type::BF16 || to.lane() == Type::F16 && from.lane_bits() > 64 => {
            let nearest = dag.cast(FpTrunc, single, a);
            let back = dag.cast(FpExt, from, nearest);
            let grew = nest!(dag.compare_floats(Ogt, dag.unary(FAbs, back), dag.unary(FAbs, a)));
            let is_inexact = dag.compare_floats(One, back, a);
            let odd = make_odd(dag, nearest, is_inexact, grew);
            dag.cast(FpTrunc, to, odd)
        }
        LRound | LRint => nest!(dag.cast(
            FpToSi,
            to,
            dag.unary(if node.opcode == LRound { Round } else { Rint }, a)
        )),
        FpToSiSat | FpToUiSat => saturate(dag, node),
        SiToFp | UiToFp => return from_integer(dag, node),
        FpToSi | FpToUi => return to_integer(dag, node),
        FpExt | FpTrunc if !to.is_vector() => call_runtime(dag, node.opcode, to, &[a]),
        _ => return None,
    })
}

fn single_to_brain(dag: &mut Dag, value: Val, to: Type) -> Val {
    let bits = dag.to_bits(value);
    let to_even = nest!(dag.binary_with(And, dag.lshr(bits, 16), 1));
    let rounded = nest!(dag.add(dag.binary_with(Add, bits, 0x7FFF), to_even));
    let is_nan = nest!(dag.compare_with(
        IntCondition::Sgt,
        dag.extend_in_register(bits, 31, Zero),
        0x7F80_0000
    ));
    let chosen = nest!(dag.select(is_nan, dag.binary_with(Or, bits, 1 << 22), rounded));
    nest!(dag.bitcast(to, dag.cast(Trunc, to.as_int(), dag.lshr(chosen, 16))))
}

/// The integer at which to convert an `int` instead, if that is a wider one.
fn wider_integer(
    dag: &Dag,
    int: Type,
    has_signed: &dyn Fn(Type) -> bool,
    is_signed: bool,
) -> Option<Type> {
    let bits = int.lane_bits();
    let standard = bits.next_power_of_two().max(32);
    if bits != standard && standard <= dag.legality.description.runtime_int_bits {
        return Some(int.with_lane(Type::from_raw(standard)));
    }
    (int == Type::I32 && has_signed(Type::I64) && !(is_signed && has_signed(int)))
        .then_some(Type::I64)
}

fn from_integer(dag: &mut Dag, node: &Node) -> Option<Val> {
    let a = node.args[0];
    let to = node.ty;
    let opcode = node.opcode;
    let legality = dag.legality;
    let from = dag.ty(a);
    let format = to.float_format()?;
    let bits = from.lane_bits();
    let has_signed = |int| legality.has_variant(SiToFp, to, int, 0);
    // An integer that a single cannot hold exactly is far past the greatest half.
    if format == FloatFormat::Half || format == FloatFormat::Brain && bits <= 24 {
        return Some(nest!(dag.cast(
            FpTrunc,
            to,
            dag.cast(opcode, to.with_lane(Type::F32), a)
        )));
    }
    if format != FloatFormat::Brain
        && let Some(wide) = wider_integer(dag, from, &has_signed, opcode == SiToFp)
    {
        let wide = widen(dag, a, wide, signedness(opcode));
        return Some(dag.cast(SiToFp, to, wide));
    }
    if opcode == UiToFp && has_signed(from) {
        if dag.is_not_negative(a) || node.flags().contains(Flags::NOT_NEGATIVE) {
            return Some(dag.cast(SiToFp, to, a));
        }
        let is_large = dag.compare_with(IntCondition::Slt, a, 0);
        if bits <= format.precision() {
            let whole_range = constant(dag, to, Float::new(false, 1, bits as i32));
            let correction = nest!(dag.select(is_large, whole_range, dag.constant(to, 0)));
            return Some(nest!(dag.binary(FAdd, dag.cast(SiToFp, to, a), correction)));
        }
        let halved = nest!(dag.or(dag.lshr(a, 1), dag.binary_with(And, a, 1)));
        let converted = nest!(dag.cast(SiToFp, to, dag.select(is_large, halved, a)));
        return Some(nest!(dag.select(
            is_large,
            dag.binary(FAdd, converted, converted),
            converted
        )));
    }
    if to.is_vector() {
        return None;
    }
    if format == FloatFormat::Brain || bits > legality.description.runtime_int_bits {
        return Some(assemble(dag, a, format, signedness(opcode)));
    }
    Some(call_runtime(dag, opcode, to, &[a]))
}

/// Converts an integer with integer operations alone.
fn assemble(dag: &mut Dag, value: Val, format: FloatFormat, signedness: Extension) -> Val {
    let precision = format.precision();
    let int = Type::from_raw(format.bits().max(32));
    let bits = dag.ty(value).bits().max(precision + 2).next_multiple_of(32);
    let value = dag.resize(value, Type::from_raw(bits), signedness);
    let magnitude = if signedness == Sign {
        dag.unary(Abs, value)
    } else {
        value
    };
    let zeros = dag.unary(Ctlz, magnitude);
    let normalized = dag.binary(Shl, magnitude, zeros);
    let kept = dag.lshr(normalized, bits - precision);
    let rest = nest!(dag.or(
        dag.shl(normalized, precision),
        dag.binary_with(And, kept, 1)
    ));
    let rounds_up = nest!(dag.compare(IntCondition::Ugt, rest, dag.sign_bit(Type::from_raw(bits))));
    // One less than the biased exponent, since the leading one carries into it.
    let top = bias(format) as u64 + u64::from(bits) - 2;
    let exponent = nest!(dag.sub(
        dag.constant(Type::I32, top),
        dag.resize(zeros, Type::I32, Zero)
    ));
    let exponent = nest!(dag.resize(
        dag.binary_with(UMin, exponent, 2 * bias(format) as u64),
        int,
        Zero
    ));
    let significand = nest!(dag.add(
        dag.resize(kept, int, Zero),
        dag.condition_to_bit(rounds_up, int)
    ));
    let infinity = dag.ones(int, precision - 1..precision - 1 + format.exponent_bits());
    let mut encoded = nest!(dag.binary(
        UMin,
        dag.add(dag.shl(exponent, precision - 1), significand),
        infinity
    ));
    if format == FloatFormat::X87 {
        let fraction = nest!(dag.or(
            dag.extend_in_register(encoded, 63, Zero),
            dag.ones(int, 63..64)
        ));
        encoded = nest!(dag.or(dag.shl(dag.lshr(encoded, 63), 64), fraction));
    }
    encoded = nest!(dag.select(
        dag.compare_with(IntCondition::Eq, value, 0),
        dag.constant(int, 0),
        encoded
    ));
    if signedness == Sign {
        let sign = nest!(dag.condition_to_bit(dag.compare_with(IntCondition::Slt, value, 0), int));
        encoded = nest!(dag.or(encoded, dag.shl(sign, format.bits() - 1)));
    }
    nest!(dag.bitcast(format.ty(), dag.resize(encoded, format.ty().as_int(), Zero)))
}

fn to_integer(dag: &mut Dag, node: &Node) -> Option<Val> {
    let a = node.args[0];
    let to = node.ty;
    let opcode = node.opcode;
    let legality = dag.legality;
    let from = dag.ty(a);
    let has_signed = |int| legality.has_variant(FpToSi, int, from, 0);
    if let Some(wide) = wider_integer(dag, to, &has_signed, opcode == FpToSi) {
        let wide = dag.cast(FpToSi, wide, a);
        return Some(narrow(dag, wide, to));
    }
    if opcode == FpToUi && has_signed(to) {
        let limit = constant(dag, from, Float::new(false, 1, to.lane_bits() as i32 - 1));
        let is_large = dag.compare_floats(Oge, a, limit);
        let reduced =
            nest!(dag.binary(FSub, a, dag.select(is_large, limit, dag.constant(from, 0))));
        let top_bit = nest!(dag.shl(dag.condition_to_bit(is_large, to), to.lane_bits() - 1));
        return Some(nest!(dag.xor(dag.cast(FpToSi, to, reduced), top_bit)));
    }
    match to.bits() {
        _ if to.is_vector() => None,
        bits if bits <= legality.description.runtime_int_bits => {
            Some(call_runtime(dag, opcode, to, &[a]))
        }
        _ => Some(disassemble(dag, a, from.float_format()?, to)),
    }
}

/// Converts to an integer with integer operations alone.
fn disassemble(dag: &mut Dag, value: Val, format: FloatFormat, to: Type) -> Val {
    let precision = format.precision();
    let wide = Type::from_raw(to.bits().max(format.bits()));
    let bits = dag.to_bits(value);
    let field = nest!(dag.resize(dag.lshr(bits, fraction_bits(format)), Type::I32, Zero));
    let biased = dag.extend_in_register(field, format.exponent_bits(), Zero);
    let scale = dag.binary_with(Sub, biased, (bias(format) as u32 + precision - 1).into());
    let fraction = nest!(dag.resize(
        dag.extend_in_register(bits, precision - 1, Zero),
        wide,
        Zero
    ));
    let significand = nest!(dag.or(fraction, dag.ones(wide, precision - 1..precision)));
    let down = nest!(dag.binary_with(
        SMin,
        dag.binary_with(SMax, dag.neg(scale), 0),
        precision.into()
    ));
    let up = dag.binary_with(SMax, scale, 0);
    let whole = nest!(dag.binary(LShr, significand, dag.resize(down, wide, Zero)));
    let magnitude = nest!(dag.resize(dag.binary(Shl, whole, dag.resize(up, wide, Zero)), to, Zero));
    let sign = nest!(dag.resize(dag.sign_fill(bits), to, Sign));
    nest!(dag.sub(dag.xor(magnitude, sign), sign))
}

fn saturate(dag: &mut Dag, node: &Node) -> Val {
    let a = node.args[0];
    let to = node.ty;
    let is_signed = node.opcode == FpToSiSat;
    let from = dag.ty(a);
    let magnitude_bits = to.lane_bits() - u32::from(is_signed);
    let converted = dag.cast(if is_signed { FpToSi } else { FpToUi }, to, a);
    let above = constant(dag, from, Float::new(false, 1, magnitude_bits as i32));
    let capped = nest!(dag.select(
        dag.compare_floats(Oge, a, above),
        dag.ones(to, 0..magnitude_bits),
        converted
    ));
    let zero = dag.constant(to, 0);
    if !is_signed {
        return nest!(dag.select(
            dag.compare_floats(Ogt, a, dag.constant(from, 0)),
            capped,
            zero
        ));
    }
    let least = constant(dag, from, Float::new(true, 1, magnitude_bits as i32));
    let clamped = nest!(dag.select(dag.compare_floats(Ogt, a, least), capped, dag.sign_bit(to)));
    nest!(dag.select(dag.compare_floats(Uno, a, a), zero, clamped))
}
