//! Expands integer operations into simpler ones at the same type, such as `Abs` into a shift, an
//! `Xor` and a `Sub`.
//!
//! No expansion here cares how wide the type is. If it is illegal, the next round splits or
//! promotes the simpler operations.

use super::{bit_counts, compare, multiply};
use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, IntCondition, Opcode, Type};
use crate::nest;
use IntCondition::*;
use Opcode::*;

/// How `opcode` reads its operands.
pub fn signedness(opcode: Opcode) -> Extension {
    if opcode.is_signed() {
        Extension::Sign
    } else {
        Extension::Zero
    }
}

/// The number nearest to `value` that `bits` bits hold.
pub fn clamp(dag: &mut Dag, value: Val, bits: u32, signedness: Extension) -> Val {
    let ty = dag.ty(value);
    if signedness != Extension::Sign {
        return nest!(dag.binary(UMin, value, dag.ones(ty, 0..bits)));
    }
    let capped = nest!(dag.binary(SMin, value, dag.ones(ty, 0..bits - 1)));
    nest!(dag.binary(SMax, capped, dag.ones(ty, bits - 1..ty.lane_bits())))
}

/// The greatest number, or the least if it is signed and `direction` is negative.
pub fn saturated(dag: &mut Dag, direction: Val, signedness: Extension) -> Val {
    let ty = dag.ty(direction);
    match signedness {
        Extension::Sign => nest!(dag.xor(
            dag.sign_fill(direction),
            dag.ones(ty, 0..ty.lane_bits() - 1)
        )),
        _ => dag.constant(ty, u64::MAX),
    }
}

/// Chooses between the bits of two values with a mask.
pub fn select_by_mask(dag: &mut Dag, node: &Node) -> Val {
    let [condition, a, b] = node.args;
    let a = dag.to_bits(a);
    let b = dag.to_bits(b);
    let mask = dag.condition_to_mask(condition, node.ty.as_int());
    nest!(dag.bitcast(node.ty, dag.xor(dag.and(dag.xor(a, b), mask), b)))
}

#[inline]
pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    match node.opcode {
        ICmp => compare::integers(dag, node),
        Select => Some(select_by_mask(dag, node)),
        CtPop | Ctlz | Cttz | Parity | BSwap | BitReverse => Some(bit_counts::expand(dag, node)),
        Mul | UMulHigh | SMulHigh | UMulWide | SMulWide | UMulOverflow | SMulOverflow | UMulFix
        | SMulFix | UMulFixSat | SMulFixSat | UDiv | SDiv | URem | SRem | UDivRem | SDivRem => {
            multiply::expand(dag, node)
        }
        RotL | RotR | FShl | FShr => Some(funnel_shift(dag, node)),
        ShlBy | LShrBy | AShrBy => shift_by_scalar(dag, node),
        Shl => shift_by_multiplying(dag, node),
        UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | AddCarry | SubBorrow => {
            Some(overflow(dag, node))
        }
        _ => arithmetic(dag, node),
    }
}

fn arithmetic(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let is_signed = signedness(opcode) == Extension::Sign;
    let (less, greater) = if is_signed { (Slt, Sgt) } else { (Ult, Ugt) };
    Some(match opcode {
        SExtInReg => nest!(dag.ashr(
            dag.shl(a, ty.lane_bits() - node.detail()),
            ty.lane_bits() - node.detail()
        )),
        SMin | UMin => nest!(dag.select(dag.compare(less, a, b), a, b)),
        SMax | UMax => nest!(dag.select(dag.compare(greater, a, b), a, b)),
        Abs => {
            let sign = dag.sign_fill(a);
            nest!(dag.sub(dag.xor(a, sign), sign))
        }
        SCmp | UCmp => {
            let above = nest!(dag.condition_to_bit(dag.compare(greater, a, b), ty));
            nest!(dag.sub(above, dag.condition_to_bit(dag.compare(less, a, b), ty)))
        }
        UAddSat => nest!(dag.add(dag.binary(UMin, a, dag.not(b)), b)),
        USubSat => nest!(dag.sub(dag.binary(UMax, a, b), b)),
        SAddSat | SSubSat => {
            let [result, overflows] = dag.binary_pair(
                if opcode == SAddSat {
                    SAddOverflow
                } else {
                    SSubOverflow
                },
                a,
                b,
            );
            let limit = saturated(dag, a, Extension::Sign);
            dag.select(overflows, limit, result)
        }
        SShlSat | UShlSat => {
            let result = dag.binary(Shl, a, b);
            let limit = saturated(dag, a, signedness(opcode));
            let restored = dag.binary(if is_signed { AShr } else { LShr }, result, b);
            nest!(dag.select(dag.compare(Eq, restored, a), result, limit))
        }
        _ => return None,
    })
}

fn overflow(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, carry] = node.args;
    let opcode = node.opcode;
    if matches!(opcode, AddCarry | SubBorrow) {
        let step = if opcode == AddCarry {
            UAddOverflow
        } else {
            USubOverflow
        };
        let [partial, first] = dag.binary_pair(step, a, b);
        let [result, second] =
            nest!(dag.binary_pair(step, partial, dag.condition_to_bit(carry, node.ty)));
        return nest!(dag.pair(result, dag.or(first, second)));
    }
    let result = dag.binary(
        if matches!(opcode, UAddOverflow | SAddOverflow) {
            Add
        } else {
            Sub
        },
        a,
        b,
    );
    let flag = match opcode {
        UAddOverflow => dag.compare(Ult, result, a),
        USubOverflow => dag.compare(Ult, a, b),
        _ => {
            let other = if opcode == SAddOverflow { result } else { a };
            nest!(dag.compare_with(Slt, dag.and(dag.xor(result, a), dag.xor(other, b)), 0))
        }
    };
    dag.pair(result, flag)
}

fn funnel_shift(dag: &mut Dag, node: &Node) -> Val {
    let [high, b, c] = node.args;
    let ty = node.ty;
    let bits = node.ty.lane_bits();
    let (low, amount) = if c == Val::NONE { (high, b) } else { (b, c) };
    let goes_left = matches!(node.opcode, RotL | FShl);
    let reverse = if goes_left { RotR } else { RotL };
    if high == low && dag.legality.selects(reverse, ty, ty, 0) {
        return nest!(dag.binary(reverse, high, dag.neg(amount)));
    }
    match dag
        .number(amount)
        .or((bits == 1).then_some(0))
        .map(|amount| (amount % u64::from(bits)) as u32)
    {
        Some(0) if goes_left => return high,
        Some(0) => return low,
        Some(amount) => {
            let up = if goes_left { amount } else { bits - amount };
            return nest!(dag.or(dag.shl(high, up), dag.lshr(low, bits - up)));
        }
        None => {}
    }
    let last = dag.constant(ty, u64::from(bits) - 1);
    let amount = if bits.is_power_of_two() {
        dag.and(amount, last)
    } else {
        dag.binary_with(URem, amount, bits.into())
    };
    // The other side moves in two steps, since a shift by the whole width is poison.
    let rest = if bits.is_power_of_two() {
        dag.xor(amount, last)
    } else {
        dag.sub(last, amount)
    };
    if goes_left {
        nest!(dag.or(
            dag.binary(Shl, high, amount),
            dag.binary(LShr, dag.lshr(low, 1), rest)
        ))
    } else {
        nest!(dag.or(
            dag.binary(Shl, dag.shl(high, 1), rest),
            dag.binary(LShr, low, amount)
        ))
    }
}

/// Shifts each lane left by its own constant, as a multiplication by powers of two.
fn shift_by_multiplying(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, amounts, _] = node.args;
    (node.ty.is_vector() && dag.is_constant(amounts) && dag.legality.has(Mul, node.ty)).then(|| {
        let factors = dag.constant_from(node.ty, &|dag, lane, _| {
            1 << (dag.constant_chunk(amounts, lane, 0) % 64)
        });
        dag.mul(a, factors)
    })
}

fn shift_by_scalar(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, amount, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let legality = dag.legality;
    let plain = plain_shift(opcode);
    let scalar_shift = |dag: &mut Dag, pattern: u64, plain| {
        let lane = ty.lane();
        let amount = dag.resize(amount, ty.lane(), Extension::Zero);
        nest!(dag.splat(ty, dag.binary(plain, dag.constant(lane, pattern), amount)))
    };
    let pairs = Type::I16.with_lanes(ty.lanes() / 2);
    Some(if !cfg!(feature = "simd") {
        return None;
    } else if legality.selects(plain, ty, ty, 0) {
        nest!(dag.binary(
            plain,
            a,
            dag.splat(ty, dag.resize(amount, ty.lane(), Extension::Zero))
        ))
    } else if opcode == AShrBy {
        let sign = scalar_shift(dag, 1 << (ty.lane_bits() - 1), LShr);
        nest!(dag.sub(dag.xor(dag.binary(LShrBy, a, amount), sign), sign))
    } else if ty.lane() == Type::I8 && legality.has(opcode, pairs) {
        let kept = scalar_shift(dag, u64::MAX, plain);
        nest!(dag.and(
            dag.bitcast(ty, dag.binary(opcode, dag.bitcast(pairs, a), amount)),
            kept
        ))
    } else {
        return None;
    })
}

/// The lanewise shift for one by a scalar; any other opcode as it is.
pub fn plain_shift(opcode: Opcode) -> Opcode {
    match opcode {
        ShlBy => Shl,
        LShrBy => LShr,
        AShrBy => AShr,
        _ => opcode,
    }
}
