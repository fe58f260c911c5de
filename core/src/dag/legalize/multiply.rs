//! Expands each form of multiplication and division into the forms that the target has, or into a
//! call.
//!
//! For example, a high half comes from a wide product, and a remainder from a quotient.

use super::integer::{saturated, signedness};
use super::{call_runtime, promote};
use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, IntCondition, Opcode, Type};
use crate::nest;
use Opcode::*;

/// Calls the runtime, if it has a routine for `node`.
pub fn call(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    if ty.is_vector() || ty.bits() > dag.legality.description.runtime_int_bits {
        return None;
    }
    let wide = Type::from_raw(ty.bits().next_power_of_two());
    let b = match node.opcode {
        Mul | UDiv | SDiv | URem | SRem => dag.resize(b, wide, signedness(node.opcode)),
        Shl | LShr | AShr if ty.bits() > 32 => dag.resize(b, Type::I32, Extension::Zero),
        _ => return None,
    };
    let a = dag.resize(a, wide, signedness(node.opcode));
    let result = call_runtime(dag, node.opcode, wide, &[a, b]);
    Some(dag.resize(result, ty, Extension::Any))
}

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let legality = dag.legality;
    let is_signed = signedness(opcode) == Extension::Sign;
    let [high, wide, divide, both] = if is_signed {
        [SMulHigh, SMulWide, SDiv, SDivRem]
    } else {
        [UMulHigh, UMulWide, UDiv, UDivRem]
    };
    let doubled = ty.with_lane(Type::from_raw(2 * ty.lane_bits().min(64)));
    let doubles = ty.lane_bits() <= 32 && legality.has(Mul, legality.layout(doubled).part) && {
        legality.layout(doubled).part.lane() == doubled.lane()
            && legality.layout(doubled).part.is_vector() == ty.is_vector()
    };
    Some(match opcode {
        Mul if doubles && ty.is_vector() => return promote::operation(dag, node, doubled),
        UMulHigh | SMulHigh if legality.selects(wide, ty, ty, 0) => dag.binary_pair(wide, a, b)[1],
        UMulHigh | SMulHigh if doubles => return promote::operation(dag, node, doubled),
        SMulHigh => {
            let unsigned = dag.binary(UMulHigh, a, b);
            signed_high_half(dag, unsigned, a, b)
        }
        UMulHigh => high_half_by_halves(dag, a, b),
        UMulWide | SMulWide => nest!(dag.pair(dag.mul(a, b), dag.binary(high, a, b))),
        UMulOverflow | SMulOverflow => {
            let [low, high] = dag.binary_pair(wide, a, b);
            let expected = if is_signed {
                dag.sign_fill(low)
            } else {
                dag.constant(ty, 0)
            };
            nest!(dag.pair(low, dag.compare(IntCondition::Ne, high, expected)))
        }
        UMulFix | SMulFix | UMulFixSat | SMulFixSat => fixed_point(dag, node, wide),
        UDiv | SDiv | URem | SRem if legality.has(both, ty) => {
            dag.binary_pair(both, a, b)[usize::from(opcode != divide)]
        }
        URem | SRem if legality.has(divide, ty) => {
            nest!(dag.sub(a, dag.mul(dag.binary(divide, a, b), b)))
        }
        UDivRem | SDivRem => {
            let quotient = match legality.selects(divide, ty, ty, 0) {
                true => dag.binary(divide, a, b),
                false => call(dag, &Node::new(divide, ty, &[a, b], 0))?,
            };
            nest!(dag.pair(quotient, dag.sub(a, dag.mul(quotient, b))))
        }
        _ => return call(dag, node),
    })
}

/// The high half of a signed product, from that of the unsigned one.
pub fn signed_high_half(dag: &mut Dag, unsigned: Val, a: Val, b: Val) -> Val {
    nest!(dag.sub(
        dag.sub(unsigned, dag.and(dag.sign_fill(a), b)),
        dag.and(dag.sign_fill(b), a)
    ))
}

fn high_half_by_halves(dag: &mut Dag, a: Val, b: Val) -> Val {
    let half = dag.ty(a).lane_bits() / 2;
    let [a_low, b_low] = [a, b].map(|value| dag.extend_in_register(value, half, Extension::Zero));
    let [a_high, b_high] = [a, b].map(|value| dag.lshr(value, half));
    let first = nest!(dag.add(
        dag.mul(a_high, b_low),
        dag.lshr(dag.mul(a_low, b_low), half)
    ));
    let second = nest!(dag.add(
        dag.mul(a_low, b_high),
        dag.extend_in_register(first, half, Extension::Zero)
    ));
    nest!(dag.add(
        dag.add(dag.mul(a_high, b_high), dag.lshr(first, half)),
        dag.lshr(second, half)
    ))
}

fn fixed_point(dag: &mut Dag, node: &Node, multiply: Opcode) -> Val {
    let scale = node.detail();
    let bits = node.ty.lane_bits();
    let signedness = signedness(node.opcode);
    let [low, high] = dag.binary_pair(multiply, node.args[0], node.args[1]);
    if scale >= bits {
        return high;
    }
    let result = nest!(dag.ternary(FShr, high, low, dag.constant(node.ty, scale.into())));
    let (excess, expected) = match node.opcode {
        SMulFixSat => (dag.ashr(high, scale), dag.sign_fill(result)),
        UMulFixSat => (dag.lshr(high, scale), dag.constant(node.ty, 0)),
        _ => return result,
    };
    let limit = saturated(dag, high, signedness);
    nest!(dag.select(
        dag.compare(IntCondition::Eq, excess, expected),
        result,
        limit
    ))
}
