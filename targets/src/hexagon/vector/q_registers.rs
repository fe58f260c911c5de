//! The intrinsics that make and read predicates, as common operations on byte masks. The combiner
//! then cancels the trips between `Q` and vector registers, and a comparison feeds its reader
//! directly.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::IntCondition;
use dagling_core::{Opcode, Type};

use super::in_lanes;
use crate::hexagon::rules;

pub fn improve(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let intrinsic = rules::TABLE
        .intrinsics
        .get(usize::from(node.detail() as u16));
    let name = intrinsic
        .filter(|_| node.opcode == Opcode::Intrinsic)?
        .name
        .strip_prefix("hexagon.V6.")?;
    let name = name.strip_suffix(".128B").unwrap_or(name);
    let [a, b, _] = node.args;
    let bytes = in_lanes(node.ty, Type::I8);
    // A vector, or a word in every place.
    let as_bytes = |dag: &mut Dag<'_>, value| {
        let vector = if dag.ty(value).is_vector() {
            value
        } else {
            dag.splat(in_lanes(bytes, Type::I32), value)
        };
        dag.bitcast(bytes, vector)
    };
    let masked = |dag: &mut Dag<'_>, mask| match dag.number(b) {
        Some(0xFFFF_FFFF) => mask,
        _ => {
            let kept = as_bytes(dag, b);
            dag.and(mask, kept)
        }
    };
    let result = match name {
        "pred.and" => dag.and(a, b),
        "pred.or" => dag.or(a, b),
        "pred.xor" => dag.binary(Opcode::Xor, a, b),
        "pred.not" => dag.not(a),
        "vandqrt" | "vandvqv" => masked(dag, a),
        "vandvrt" => {
            let all = as_bytes(dag, a);
            let tested = masked(dag, all);
            if dag.signed_width(tested) == 1 {
                tested
            } else {
                dag.compare_with(IntCondition::Ne, tested, 0)
            }
        }
        _ => {
            let (condition, lane) = comparison(name)?;
            let [left, right] = [a, b].map(|operand| dag.bitcast(in_lanes(bytes, lane), operand));
            dag.compare(condition, left, right)
        }
    };
    Some(dag.bitcast(node.ty, result))
}

/// The condition and the lane of a name such as `vgtuh`.
fn comparison(name: &str) -> Option<(IntCondition, Type)> {
    let (stem, size) = name.split_at_checked(name.len().checked_sub(1)?)?;
    let conditions = [
        ("veq", IntCondition::Eq),
        ("vgt", IntCondition::Sgt),
        ("vgtu", IntCondition::Ugt),
    ];
    let lanes = [("b", Type::I8), ("h", Type::I16), ("w", Type::I32)];
    Some((
        conditions.iter().find(|each| each.0 == stem)?.1,
        lanes.iter().find(|each| each.0 == size)?.1,
    ))
}
