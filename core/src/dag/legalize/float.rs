//! Float arithmetic that the target lacks.
//!
//! An operation on the sign is done on the bits. One on a narrow float is done in a wider format,
//! where that rounds to the same result. The rest call the runtime.

use super::integer::{clamp, select_by_mask};
use super::{call_runtime, compare};
use crate::dag::{Dag, Node, Val, condition_type};
use crate::ir::eval::float::{Class, Float, bias};
use crate::ir::{Access, Extension, Flags, FloatCondition, IntCondition, Opcode, Type};
use crate::nest;
use crate::support::READS_LLVM;
use crate::target::legality::Action;
use FloatCondition::*;
use Opcode::*;

/// The float nearest to `number` in every lane.
pub fn constant(dag: &mut Dag, ty: Type, number: Float) -> Val {
    let bits = ty.float_format().map_or(0, |format| number.encode(format));
    bit_pattern(dag, ty, bits)
}

fn bit_pattern(dag: &mut Dag, ty: Type, bits: u128) -> Val {
    dag.constant_from(ty, &|_, _, offset| (bits >> offset) as u64)
}

/// Whether the operation on a vector comes down to other operations on vectors, and not to calls.
pub fn expands_in_place(opcode: Opcode) -> bool {
    matches!(
        opcode,
        FNeg | FAbs | CopySign | IsFpClass | Select | FMulAdd | Canonicalize | FCmp
    ) || matches!(
        opcode,
        MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum
    )
}

pub fn expand(dag: &mut Dag, node: &Node, action: Action) -> Option<Val> {
    let [a, b, c] = node.args;
    let ty = dag.query(node).ty;
    let opcode = node.opcode;
    Some(match opcode {
        Select => select_by_mask(dag, node),
        FNeg | FAbs | CopySign => change_sign(dag, node),
        IsFpClass if READS_LLVM => classify(dag, a, node.detail())?,
        FMulAdd if dag.legality.selects(Fma, ty, ty, 0) => dag.ternary(Fma, a, b, c),
        FMulAdd => nest!(dag.binary(FAdd, dag.binary(FMul, a, b), c)),
        _ if ty.lane_bits() == 16 || action == Action::Promote && ty.lane() == Type::F32 => {
            promote(dag, node, ty)
        }
        FCmp => return compare::floats(dag, node),
        Canonicalize => {
            let one = constant(dag, ty, Float::ONE);
            dag.binary(FMul, a, one)
        }
        MinNum | MaxNum if action == Action::Libcall && !ty.is_vector() => {
            call_runtime(dag, opcode, ty, &[a, b])
        }
        MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => extreme(dag, node),
        // Outside strict code the mode is to nearest, and more C libraries have `rint`.
        RoundEven if !dag.strict_floats => dag.unary(Rint, a),
        _ if ty.is_vector() => return None,
        _ => call(dag, node),
    })
}

fn change_sign(dag: &mut Dag, node: &Node) -> Val {
    let bits = dag.to_bits(node.args[0]);
    let int = node.ty.as_int();
    let sign = dag.sign_bit(int);
    let rest = dag.ones(int, 0..int.lane_bits() - 1);
    let changed = match node.opcode {
        FNeg => dag.xor(bits, sign),
        FAbs => dag.and(bits, rest),
        _ => nest!(dag.or(
            dag.and(bits, rest),
            dag.and(dag.to_bits(node.args[1]), sign)
        )),
    };
    dag.bitcast(node.ty, changed)
}

/// Tests `value` for each of `classes`. Read as an integer, the bits of each class form one range.
fn classify(dag: &mut Dag, value: Val, classes: u32) -> Option<Val> {
    let ty = dag.ty(value).as_int();
    let format = dag.ty(value).float_format()?;
    let sign = 1 << (format.bits() - 1);
    let infinity = Float::special(Class::Infinite, false).encode(format);
    let least_normal = Float::new(false, 1, 1 - bias(format)).encode(format);
    let starts = [
        0,
        1,
        least_normal,
        infinity,
        infinity + 1,
        Float::NAN.encode(format),
        sign,
    ];
    let bits = dag.to_bits(value);
    let magnitude = dag.extend_in_register(bits, format.bits() - 1, Extension::Zero);
    let mut result = dag.truth(condition_type(ty), false);
    for (rank, [positive, negative]) in crate::ir::CLASS_FLAGS.into_iter().enumerate() {
        let (tested, start) = match (classes >> positive & 1, classes >> negative & 1) {
            (0, 0) => continue,
            (1, 1) => (magnitude, starts[rank]),
            (_, is_negative) => (bits, starts[rank] + sign * u128::from(is_negative)),
        };
        let start = bit_pattern(dag, ty, start);
        let size = bit_pattern(dag, ty, starts[rank + 1] - starts[rank]);
        result = nest!(dag.or(
            result,
            dag.compare(IntCondition::Ult, dag.sub(tested, start), size)
        ));
    }
    Some(result)
}

/// Computes in a wider format, and rounds the result to `ty`. The wider format has over twice the
/// precision, so rounding twice gives what rounding once would.
fn promote(dag: &mut Dag, node: &Node, ty: Type) -> Val {
    let needs_double = ty.lane() == Type::F32 || matches!(node.opcode, Fma | Ldexp);
    let wide = ty.with_lane(if needs_double { Type::F64 } else { Type::F32 });
    let operands = node.args.map(|operand| {
        if dag.ty(operand) == ty {
            dag.cast(FpExt, wide, operand)
        } else {
            operand
        }
    });
    let [a, b, c] = operands;
    let made = match node.opcode {
        FCmp => {
            return nest!(dag.condition_for(dag.compare_floats(node.float_condition(), a, b), ty));
        }
        Fma => {
            let product = dag.binary(FMul, a, b);
            sum_rounded_to_odd(dag, product, c)
        }
        opcode => dag.make(
            opcode,
            wide,
            &operands[..node.inline_operands().len()],
            node.aux,
        ),
    };
    let results = dag.results(made);
    super::with_each_result(dag, node, &mut |dag, ty, position| match ty.is_float() {
        true => dag.cast(FpTrunc, ty, results[position]),
        false => results[position],
    })
}

/// Finds the error of the sum exactly, by Knuth's TwoSum.
fn sum_rounded_to_odd(dag: &mut Dag, a: Val, b: Val) -> Val {
    let sum = dag.binary(FAdd, a, b);
    let ty = dag.ty(a);
    let b_share = dag.binary(FSub, sum, a);
    let a_error = nest!(dag.binary(FSub, a, dag.binary(FSub, sum, b_share)));
    let error = nest!(dag.binary(FAdd, a_error, dag.binary(FSub, b, b_share)));
    let is_inexact = nest!(dag.compare_floats(One, error, dag.constant(ty, 0)));
    let went_up = nest!(dag.compare_with(
        IntCondition::Slt,
        dag.xor(dag.to_bits(sum), dag.to_bits(error)),
        0
    ));
    make_odd(dag, sum, is_inexact, went_up)
}

/// Turns a result rounded to nearest into one whose last bit records any inexactness, so that it
/// can be rounded again.
pub fn make_odd(dag: &mut Dag, nearest: Val, is_inexact: Val, grew_in_magnitude: Val) -> Val {
    let bits = dag.to_bits(nearest);
    let int = dag.ty(nearest).as_int();
    let truncated = nest!(dag.sub(
        bits,
        dag.condition_to_bit(dag.and(is_inexact, grew_in_magnitude), int)
    ));
    nest!(dag.bitcast(
        dag.ty(nearest),
        dag.or(truncated, dag.condition_to_bit(is_inexact, int))
    ))
}

fn extreme(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let is_least = matches!(opcode, MinNum | Minimum | MinimumNum);
    let mut result = nest!(dag.select(
        dag.compare_floats(if is_least { Olt } else { Ogt }, a, b),
        a,
        b
    ));
    if !matches!(opcode, MinNum | MaxNum) && !node.flags().contains(Flags::NO_SIGNED_ZEROS) {
        // Equal numbers differ at most in the sign of a zero.
        let merged = nest!(dag.bitcast(
            ty,
            dag.binary(
                if is_least { Or } else { And },
                dag.to_bits(a),
                dag.to_bits(b)
            )
        ));
        result = nest!(dag.select(dag.compare_floats(Oeq, a, b), merged, result));
    }
    if node.flags().contains(Flags::NO_NANS) {
        return result;
    }
    // So far, a NaN on either side gives `b`.
    let tested = if matches!(opcode, Minimum | Maximum) {
        a
    } else {
        b
    };
    nest!(dag.select(dag.compare_floats(Uno, tested, tested), a, result))
}

fn call(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let size = ty.bytes().next_power_of_two();
    let access = Access::aligned(size);
    match opcode {
        SinCos if !dag.legality.description.has_sincos => {
            nest!(dag.pair(dag.unary(Sin, a), dag.unary(Cos, a)))
        }
        SinCos => {
            let slot = dag.temporary(2 * size, size);
            let cosine = dag.binary_with(Add, slot, size.into());
            call_runtime(dag, opcode, Type::VOID, &[a, slot, cosine]);
            nest!(dag.pair(
                dag.load(ty, slot, 0, access),
                dag.load(ty, slot, size, access)
            ))
        }
        Modf | Frexp => {
            let slot = dag.temporary(size, size);
            let fraction = call_runtime(dag, opcode, ty, &[a, slot]);
            nest!(dag.pair(fraction, dag.load(node.second_type(), slot, 0, access)))
        }
        Ldexp | PowI => {
            let exponent = if dag.ty(b).bits() > 32 {
                clamp(dag, b, 32, Extension::Sign)
            } else {
                b
            };
            let exponent = dag.resize(exponent, Type::I32, Extension::Sign);
            call_runtime(dag, opcode, ty, &[a, exponent])
        }
        _ => call_runtime(dag, opcode, ty, node.inline_operands()),
    }
}
