//! Casts between vectors, whose parts hold different numbers of lanes if the lanes differ in width.

use super::by_parts;
use super::shuffle::window;
use crate::dag::{Dag, Node, Val};
use crate::ir::{IntCondition, Opcode, Type, UNDEFINED_LANE};
use crate::nest;
use crate::target::legality::Action;
use Opcode::*;

pub fn lanewise(dag: &mut Dag, node: &Node, action: Action) -> Option<Val> {
    let from = dag.ty(node.args[0]);
    let to = node.ty;
    let legality = dag.legality;
    let is_plain = |ty: Type| legality.container(ty) == ty;
    let is_whole = legality.is_legal_type(from) && legality.is_legal_type(to);
    if is_plain(from) && is_plain(to) && !is_whole {
        if let Some(result) = by_native_casts(dag, node) {
            return Some(result);
        }
        if from.lane_bits() == to.lane_bits()
            && node.opcode != LRound
            && node.opcode != LRint
            && is_unpadded(dag, to)
        {
            return Some(by_parts(dag, node));
        }
    }
    // Only `by_native_casts` makes a cast with unequal lane counts. If one comes back here, the
    // target has declined it, and the generic expansions cannot take it.
    if from.lanes() != to.lanes() && (from.is_float() || to.is_float()) {
        return None;
    }
    super::lanewise(dag, node, action)
}

fn is_unpadded(dag: &Dag, ty: Type) -> bool {
    ty.lanes()
        .is_multiple_of(dag.legality.layout(ty).part.lanes())
}

/// Casts each part of the side with the wider lanes, if the target can.
fn by_native_casts(dag: &mut Dag, node: &Node) -> Option<Val> {
    let value = node.args[0];
    let to = node.ty;
    let legality = dag.legality;
    let from = dag.ty(value);
    let opcode = if node.opcode == AnyExt {
        ZExt
    } else {
        node.opcode
    };
    let source = legality.layout(from);
    let result = legality.layout(to).part;
    if to.lane_bits() >= from.lane_bits() {
        let piece = legality.vector_holding(from.lane(), result.lanes())?;
        return legality.has_variant(opcode, result, piece, 0).then(|| {
            dag.join(to, &mut |dag, index| {
                let lanes = window(
                    dag,
                    value,
                    index * result.lanes(),
                    result.lanes(),
                    piece.lanes(),
                );
                dag.cast(opcode, result, lanes)
            })
        });
    }
    let size = source.part.lanes();
    let piece = legality.vector_holding(to.lane(), size)?;
    (from.lane_bits() == 2 * to.lane_bits() && legality.has_variant(opcode, piece, source.part, 0))
        .then(|| {
            dag.join(to, &mut |dag, index| {
                let [low, high] =
                    [2 * index, 2 * index + 1].map(|index| match index < source.count {
                        true => nest!(dag.cast(opcode, piece, dag.part(value, index))),
                        false => dag.undef(piece),
                    });
                dag.shuffle_from(low, high, result.lanes(), &|_, lane| match lane / size {
                    half @ (0 | 1) => half * piece.lanes() + lane % size,
                    _ => UNDEFINED_LANE.into(),
                })
            })
        })
}

/// Changes the width of integer lanes with shuffles, by a factor of two at a time.
pub fn resize(dag: &mut Dag, node: &Node) -> Option<Val> {
    let value = node.args[0];
    let to = node.ty;
    let opcode = node.opcode;
    let from = dag.ty(value);
    let bits = if opcode == Trunc {
        from.lane_bits() / 2
    } else {
        from.lane_bits() * 2
    };
    let step = to.with_lane(Type::from_raw(bits));
    if !cfg!(feature = "simd") || dag.legality.container(step) != step || to.lanes() > from.lanes()
    {
        return None;
    }
    if opcode == AnyExt && dag.legality.has_variant(ZExt, to, from, 0) {
        return Some(dag.cast(ZExt, to, value));
    }
    if step != to {
        return Some(nest!(dag.cast(opcode, to, dag.cast(opcode, step, value))));
    }
    if opcode == Trunc {
        let halves = dag.bitcast(to.with_lanes(2 * from.lanes()), value);
        let undefined = dag.undef(dag.ty(halves));
        return Some(dag.shuffle_from(halves, undefined, to.lanes(), &|_, lane| 2 * lane));
    }
    let is_signed = opcode == SExt && dag.signed_width(value) > 1;
    let part = dag.legality.layout(to).part;
    // To extend by the sign, put each lane beside a copy of itself and shift right. Putting it
    // beside its sign would take a zero and a comparison.
    let shifts = is_signed && dag.legality.selects(AShrBy, part, part, 0);
    let upper = match opcode {
        ZExt => dag.constant(from, 0),
        SExt if is_signed && !shifts => dag.compare_with(IntCondition::Slt, value, 0),
        _ => value,
    };
    let pairs = dag.shuffle_from(value, upper, 2 * to.lanes(), &|_, lane| {
        lane / 2 + lane % 2 * from.lanes()
    });
    let wide = dag.bitcast(to, pairs);
    Some(if shifts {
        dag.ashr(wide, from.lane_bits())
    } else {
        wide
    })
}
