//! Truncation, which the legalizer spells as a shuffle of even lanes. `narrow` does it in fewer bytes, but saturates, so
//! it serves where the lanes already fit or were just clamped.

use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Node, Val};
use dagling_core::support::low_mask;

use super::Special;

pub fn truncation(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let (ty, [a, b, _]) = (node.ty, node.args);
    (0..ty.lanes()).all(|lane| dag.source_lane(node, lane).is_none_or(|source| source == 2 * lane)).then_some(())?;
    let wide = |value| {
        let [inner, ..] = dag.matches(value, Bitcast)?;
        (dag.ty(inner).is_int() && dag.ty(inner).lanes() == ty.lanes() / 2).then_some(inner)
    };
    let (low, high) = (wide(a)?, wide(if dag.is_undef(b) { a } else { b })?);
    let (kind, operands) = [Special::NarrowUnsigned, Special::NarrowSigned].into_iter().find_map(|kind| {
        let [low, high] = [low, high].map(|half| saturated(dag, half, ty.lane_bits(), kind == Special::NarrowSigned));
        Some((kind, [low?, high?]))
    })?;
    Some(dag.make(Target, ty, &operands, kind as u64))
}

/// What gives `value` when it is saturated to `bits` bits.
fn saturated(dag: &Dag<'_>, value: Val, bits: u32, is_signed: bool) -> Option<Val> {
    let greatest = low_mask(bits - u32::from(is_signed));
    let least = if is_signed { low_mask(2 * bits) ^ greatest } else { 0 };
    let without = |value, opcode, bound| {
        dag.matches(value, opcode)
            .filter(|&[_, constant, _]| dag.number(constant) == Some(bound))
            .map(|[inner, ..]| inner)
    };
    let capped = without(value, SMin, greatest).or(without(value, UMin, greatest).filter(|_| !is_signed));
    let fits = if is_signed { dag.signed_width(value) } else { dag.width(value) } <= bits;
    capped
        .and_then(|capped| without(capped, SMax, least).or(dag.is_not_negative(capped).then_some(capped)))
        .or_else(|| without(without(value, SMax, least)?, SMin, greatest))
        .or(fits.then_some(value))
}
