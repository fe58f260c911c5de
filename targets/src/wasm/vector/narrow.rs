//! Truncation, which the legalizer spells as a shuffle of even lanes. `narrow` does it in fewer
//! bytes, but saturates, so it serves where the lanes already fit or were just clamped.

use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Node, Val};

use super::Special;

pub fn truncation(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let ty = node.ty;
    let [a, b, _] = node.args;
    (0..ty.lanes())
        .all(|lane| {
            dag.source_lane(node, lane)
                .is_none_or(|source| source == 2 * lane)
        })
        .then_some(())?;
    let wide = |value| {
        let [inner, ..] = dag.matches(value, Bitcast)?;
        (dag.ty(inner).is_int() && dag.ty(inner).lanes() == ty.lanes() / 2).then_some(inner)
    };
    let low = wide(a)?;
    let high = wide(if dag.is_undef(b) { a } else { b })?;
    let (kind, operands) = [Special::NarrowUnsigned, Special::NarrowSigned]
        .into_iter()
        .find_map(|kind| {
            let [low, high] = [low, high].map(|half| {
                dag.before_saturation(half, ty.lane_bits(), kind == Special::NarrowSigned)
            });
            Some((kind, [low?, high?]))
        })?;
    Some(dag.make(Target, ty, &operands, kind as u64))
}
