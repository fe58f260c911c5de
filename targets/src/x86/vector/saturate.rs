//! Clamping to a narrower type and truncating, which one pack does.

use super::{as_lanes, has, special};
use crate::x86::features::SSE41;
use crate::x86::lowering::Special;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::legalize::window;
use dagling_core::dag::{Dag, Node, Val};

pub fn truncation(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let to = node.ty;
    let clamped = node.args[0];
    let part = dag.legality.layout(node.ty).part;
    let is_packed = matches!(
        (dag.ty(clamped).lane(), to.lane()),
        (Type::I32, Type::I16) | (Type::I32 | Type::I16, Type::I8)
    );
    (node.opcode == Trunc && is_packed && part.is_vector() && part.lane() == to.lane())
        .then_some(())?;
    let last_packs = match to.lane() {
        Type::I8 => [
            Some(Special::PackSignedWords),
            Some(Special::PackUnsignedWords),
        ],
        _ => [
            Some(Special::PackSignedDwords),
            has(dag, SSE41).then_some(Special::PackUnsignedDwords),
        ],
    };
    let (source, last) =
        [true, false]
            .into_iter()
            .zip(last_packs)
            .find_map(|(is_signed, pack)| {
                dag.before_saturation(clamped, to.lane_bits(), is_signed)
                    .filter(|&source| source != clamped)
                    .zip(pack)
            })?;
    let lanes = 128 / to.lane_bits();
    Some(dag.join(to, &mut |dag, index| {
        let low = packed(dag, source, index * part.lanes(), to.lane(), last);
        if part.lanes() == lanes {
            return low;
        }
        let high = packed(dag, source, index * part.lanes() + lanes, to.lane(), last);
        dag.make(Concat, part, &[low, high], 0)
    }))
}

/// 128 bits of `lane`s, from the lanes of `source` that follow `start`. It calls itself at most
/// twice over.
fn packed(dag: &mut Dag<'_>, source: Val, start: u32, lane: Type, pack: Special) -> Val {
    let lanes = 128 / lane.bits();
    if lane == dag.ty(source).lane() {
        return window(dag, source, start, lanes, lanes);
    }
    let wider = Type::from_raw(2 * lane.bits());
    let halves = [start, start + lanes / 2]
        .map(|start| packed(dag, source, start, wider, Special::PackSignedDwords));
    let both = special(dag, pack, &halves, 0);
    as_lanes(dag, both, lane)
}
