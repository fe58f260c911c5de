//! Vectors of floats. They lie in HVX registers, which convert them with integer instructions and
//! do no arithmetic.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::{Access, IntCondition};
use dagling_core::{Opcode::*, Type, nest};

/// The biased exponent of 2³¹.
const TOP_EXPONENT: u64 = 127 + 31;
const SIGN: u64 = 1 << 31;
/// Lanes that are loaded before any is stored, since a load waits for every store before it.
const BATCH: usize = 4;

/// Rounds to the nearest, and ties to even.
pub fn from_integers(dag: &mut Dag<'_>, node: &Node) -> Val {
    let value = node.args[0];
    let is_signed = node.opcode == SiToFp;
    let ty = dag.ty(value);
    let magnitude = if is_signed {
        dag.unary(Abs, value)
    } else {
        value
    };
    let zeros = nest!(dag.unary(Ctlz, dag.binary_with(Or, magnitude, 1)));
    let normalized = dag.binary(Shl, magnitude, zeros);
    let kept = dag.lshr(normalized, 8);
    let rest = nest!(dag.or(dag.shl(normalized, 24), dag.binary_with(And, kept, 1)));
    let rounded = nest!(dag.sub(kept, dag.compare_with(IntCondition::Ugt, rest, SIGN)));
    // The leading one carries into the exponent.
    let exponent = nest!(dag.shl(dag.sub(dag.constant(ty, TOP_EXPONENT - 1), zeros), 23));
    let is_zero = dag.compare_with(IntCondition::Eq, value, 0);
    let mut bits = nest!(dag.select(is_zero, value, dag.add(exponent, rounded)));
    if is_signed {
        bits = nest!(dag.or(bits, dag.binary_with(And, value, SIGN)));
    }
    dag.bitcast(node.ty, bits)
}

pub fn to_integers(dag: &mut Dag<'_>, node: &Node) -> Val {
    let bits = dag.to_bits(node.args[0]);
    let ty = node.ty;
    let significand = nest!(dag.binary_with(Or, dag.shl(bits, 8), SIGN));
    let down = nest!(dag.sub(
        dag.constant(ty, TOP_EXPONENT),
        dag.lshr(dag.shl(bits, 1), 24)
    ));
    let is_fraction = dag.compare_with(IntCondition::Sgt, down, 31);
    let magnitude = nest!(dag.select(
        is_fraction,
        dag.constant(ty, 0),
        dag.binary(LShr, significand, down)
    ));
    if node.opcode == FpToUi {
        return magnitude;
    }
    let sign = dag.sign_fill(bits);
    nest!(dag.sub(dag.xor(magnitude, sign), sign))
}

/// Lanes reach the scalar unit through memory, which is far quicker than one `vextract` each.
pub fn in_scalar_unit(dag: &mut Dag<'_>, node: &Node) -> Val {
    let ty = node.ty;
    let count = node.inline_operands().len();
    let slot = dag.temporary(ty.bytes() * (count as u32 + 1), ty.bytes());
    let access = Access::aligned(ty.bytes());
    let start = |position: usize| ty.bytes() * (position as u32 + 1);
    let is_uniform =
        |dag: &Dag<'_>, operand| dag.opcode(operand) == Splat || dag.number(operand).is_some();
    for (position, &operand) in node.inline_operands().iter().enumerate() {
        if !is_uniform(dag, operand) {
            dag.store(operand, slot, start(position), access);
        }
    }
    for first in (0..ty.lanes()).step_by(BATCH) {
        let results: [Val; BATCH] = core::array::from_fn(|within| {
            let mut scalars = node.args;
            let offset = 4 * (first + within as u32);
            for (position, operand) in scalars[..count].iter_mut().enumerate() {
                *operand = match is_uniform(dag, *operand) {
                    true => dag.lane(*operand, 0),
                    false => dag.load(Type::F32, slot, start(position) + offset, access),
                };
            }
            dag.make(node.opcode, Type::F32, &scalars[..count], node.aux)
        });
        for (lane, result) in (first..).zip(results) {
            dag.store(result, slot, 4 * lane, access);
        }
    }
    dag.load(ty, slot, 0, access)
}
