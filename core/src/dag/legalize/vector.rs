//! Lanewise operations on illegal vectors, and reductions.
//!
//! An operation is done on each legal part if it can be, and is otherwise unrolled into scalars.
//! The last part may have padding lanes that hold anything, so an operation that could trap on
//! those is unrolled too.

use super::integer::plain_shift;
use super::lanes::lane_condition;
use super::shuffle::window;
use super::{by_parts, float, vector_cast, with_each_result};
use crate::dag::{Dag, Node, Val, condition_type};
use crate::ir::{Extension, IntCondition, Opcode, Shape, Type};
use crate::nest;
use crate::target::legality::Action;
use Opcode::*;

pub fn lanewise(dag: &mut Dag, node: &Node, action: Action) -> Val {
    let in_vectors = if cfg!(feature = "simd") {
        in_vectors(dag, node, action)
    } else {
        None
    };
    in_vectors.unwrap_or_else(|| unroll(dag, node))
}

fn in_vectors(dag: &mut Dag, node: &Node, action: Action) -> Option<Val> {
    let legality = dag.legality;
    let opcode = node.opcode;
    let query = dag.query(node);
    let ty = query.ty;
    let part = legality.layout(query.ty).part;
    let operand_part = legality.layout(dag.ty(node.args[0])).part;
    let is_padded = !ty.lanes().is_multiple_of(part.lanes())
        || !ty.lanes().is_multiple_of(operand_part.lanes());
    let is_cast = opcode.shape() == Shape::Cast || opcode == AnyExt;
    let divides = matches!(opcode, UDiv | SDiv | URem | SRem);
    // What padding holds must not trap, nor raise an exception.
    let may_trap = divides || dag.strict_floats && (ty.is_float() || query.second.is_float());
    if !part.is_vector() || !operand_part.is_vector() || is_padded && may_trap {
        return None;
    }
    if is_cast {
        return vector_cast::lanewise(dag, node, action);
    }
    if part.lane() == ty.lane() && part != ty && !matches!(opcode, SCmp | UCmp) {
        let is_native = legality.has_variant(opcode, part, part, query.variant);
        let is_call = divides || ty.is_float() && !float::expands_in_place(opcode);
        let is_uniform = !matches!(opcode, Ldexp | Frexp);
        return (is_uniform && (is_native || !is_call)).then(|| by_parts(dag, node));
    }
    super::lanewise(dag, node, action)
}

/// Does `node` on one lane after another.
fn unroll(dag: &mut Dag, node: &Node) -> Val {
    let opcode = plain_shift(node.opcode);
    let count = node.inline_operands().len();
    let compares = matches!(opcode, ICmp | FCmp | IsFpClass);
    with_each_result(dag, node, &mut |dag, ty, result| {
        dag.build_vector(ty, &mut |dag, lane| {
            let mut operands = node.args;
            for (position, operand) in operands[..count].iter_mut().enumerate() {
                *operand = match position {
                    0 if opcode == Select => lane_condition(dag, *operand, lane),
                    1 if opcode != node.opcode => dag.resize(*operand, ty.lane(), Extension::Zero),
                    _ => dag.lane(*operand, lane),
                };
            }
            let scalar_type = if compares {
                condition_type(ty.lane())
            } else {
                node.ty.lane()
            };
            let made = dag.make(opcode, scalar_type, &operands[..count], node.aux);
            let scalar = dag.results(made)[result];
            let is_condition = compares || result == 1 && opcode.shape() == Shape::Overflow;
            if is_condition {
                dag.condition_to_mask(scalar, ty.lane())
            } else {
                scalar
            }
        })
    })
}

pub fn reduce(dag: &mut Dag, node: &Node) -> Val {
    let opcode = Opcode::from_raw(node.detail());
    let (mut total, mut vector) = match node.opcode {
        Reduce => (Val::NONE, node.args[0]),
        _ => (node.args[0], node.args[1]),
    };
    let legality = dag.legality;
    let ty = dag.ty(vector);
    let take = |dag: &mut Dag, total: Val, scalar| {
        if total == Val::NONE {
            scalar
        } else {
            dag.binary(opcode, total, scalar)
        }
    };
    if cfg!(feature = "simd")
        && node.opcode == Reduce
        && legality.layout(ty).part.is_vector()
        && !dag.strict_floats
    {
        if ty.lane() == Type::I1 && legality.has(SignMask, legality.layout(ty).part) {
            return reduce_booleans(dag, opcode, vector);
        }
        let part = legality.layout(ty).part;
        if part.lane() == ty.lane()
            && ty.lane().is_int()
            && legality.has(opcode, part)
            && part.lanes() > ty.lanes()
            && ty.lanes().is_power_of_two()
        {
            return reduce_padded(dag, opcode, vector);
        }
        // The halves are exact, so no padding takes part.
        while let lanes @ 2.. = dag.ty(vector).lanes() {
            let action = dag.action(&Node::new(Reduce, node.ty, &[vector], node.aux));
            if dag.ty(vector) != ty && matches!(action, Action::Legal | Action::Custom) {
                let scalar = dag.make(Reduce, node.ty, &[vector], node.aux);
                return take(dag, total, scalar);
            }
            if lanes % 2 == 1 {
                let last = dag.lane(vector, lanes - 1);
                total = take(dag, total, last);
            }
            let [low, high] =
                [0, lanes / 2].map(|start| window(dag, vector, start, lanes / 2, lanes / 2));
            vector = dag.binary(opcode, low, high);
        }
    }
    (0..dag.ty(vector).lanes()).fold(total, |total, lane| {
        let scalar = dag.lane(vector, lane);
        take(dag, total, scalar)
    })
}

fn reduce_booleans(dag: &mut Dag, opcode: Opcode, vector: Val) -> Val {
    let bits = dag.bitcast(Type::from_raw(dag.ty(vector).lanes()), vector);
    let result = match opcode {
        Add | Xor => dag.unary(Parity, bits),
        Or | UMax | SMin => dag.compare_with(IntCondition::Ne, bits, 0),
        _ => nest!(dag.compare(IntCondition::Eq, bits, dag.constant(dag.ty(bits), u64::MAX))),
    };
    dag.cast(Trunc, Type::I1, result)
}

/// Reduces a vector that fills only part of a register. Each step turns the whole register, and
/// the padding never reaches the first lane.
fn reduce_padded(dag: &mut Dag, opcode: Opcode, vector: Val) -> Val {
    let steps = dag.ty(vector).lanes().ilog2();
    let mut whole = dag.part(vector, 0);
    let lanes = dag.ty(whole).lanes();
    for step in (0..steps).rev() {
        let turned = dag.shuffle_from(whole, whole, lanes, &|_, lane| (lane + (1 << step)) % lanes);
        whole = dag.binary(opcode, whole, turned);
    }
    dag.lane(whole, 0)
}
