//! A vector from its lanes: whichever of a constant, a splat, a shuffle and a swizzle fills the
//! most, and then an insertion for each of the rest.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::UNDEFINED_LANE;
use dagling_core::{Opcode::*, Type};

use super::Special;

const BYTES: Type = Type::I8.with_lanes(16);

/// A set of lanes, as bits.
type Lanes = u32;

fn lanes_where(node: &Node, test: impl Fn(u32) -> bool) -> Lanes {
    (0..node.ty.lanes()).fold(0, |lanes, lane| lanes | u32::from(test(lane)) << lane)
}

/// The commonest of the keys that lanes have, and those that have it.
fn commonest<K: PartialEq>(node: &Node, key: impl Fn(u32) -> Option<K>) -> Option<(K, Lanes)> {
    let with_lanes = |lane| {
        key(lane).map(|own| {
            (
                lanes_where(node, |other| key(other).as_ref() == Some(&own)),
                own,
            )
        })
    };
    let (lanes, own) = (0..node.ty.lanes())
        .rev()
        .filter_map(with_lanes)
        .max_by_key(|(lanes, _)| lanes.count_ones())?;
    Some((own, lanes))
}

/// The vector and the index, if the low bits of `scalar` are those of a lane of a `ty`.
fn extraction(dag: &Dag<'_>, mut scalar: Val, ty: Type) -> Option<(Val, Val)> {
    /// More casts than the DAG puts around a narrow lane.
    const CASTS: usize = 6;
    for _ in 0..CASTS {
        let node = dag.node(scalar);
        let keeps_lane = match node.opcode {
            ExtractLane => {
                return (dag.ty(node.args[0]) == ty).then_some((node.args[0], node.args[1]));
            }
            Trunc | ZExt | AnyExt => node.ty.bits() >= ty.lane_bits(),
            Join | Part => {
                (ty.lane_bits()..=32).contains(&node.ty.bits().min(dag.ty(node.args[0]).bits()))
                    && dag.ty(node.args[0]).bits() <= 32
            }
            And => dag
                .number(node.args[1])
                .is_some_and(|mask| mask.trailing_ones() >= ty.lane_bits()),
            _ => false,
        };
        scalar = keeps_lane.then_some(node.args[0])?;
    }
    None
}

fn insert_others(dag: &mut Dag<'_>, node: &Node, start: Val, filled: Lanes) -> Val {
    let others = (0..node.ty.lanes()).filter(|lane| filled >> lane & 1 == 0);
    others.fold(start, |vector, lane| {
        dag.set_lane(vector, dag.operand(node, lane as usize), lane)
    })
}

pub fn cheapest(dag: &mut Dag<'_>, node: &Node) -> Val {
    let ty = node.ty;
    let scalar = |dag: &Dag<'_>, lane: u32| dag.operand(node, lane as usize);
    let source = |dag: &Dag<'_>, lane| {
        let (vector, index) = extraction(dag, scalar(dag, lane), ty)?;
        Some((
            vector,
            dag.number(index)
                .filter(|&index| index < ty.lanes().into())? as u32,
        ))
    };
    let constants = lanes_where(node, |lane| dag.is_constant(scalar(dag, lane)));
    let (repeated, splatted) = commonest(node, |lane| {
        Some(scalar(dag, lane)).filter(|&scalar| !dag.is_undef(scalar))
    })
    .unwrap_or((Val::NONE, 0));
    let (first, from_first) =
        commonest(node, |lane| Some(source(dag, lane)?.0)).unwrap_or((Val::NONE, 0));
    let (second, from_second) = commonest(node, |lane| {
        Some(source(dag, lane)?.0).filter(|&vector| vector != first)
    })
    .unwrap_or((first, 0));
    // Where they fill equally many, the later is the shorter.
    let filled = [from_first | from_second, constants, splatted]
        .into_iter()
        .max_by_key(|lanes| lanes.count_ones())
        .unwrap_or(0);
    let start = match filled {
        0 => dag.undef(ty),
        _ if filled == splatted => dag.splat(ty, repeated),
        _ if filled == constants => dag.constant_from(ty, &|dag, lane, _| {
            if constants >> lane & 1 != 0 {
                dag.constant_chunk(scalar(dag, lane), 0, 0)
            } else {
                0
            }
        }),
        _ => dag.shuffle_from(
            first,
            second,
            ty.lanes(),
            &|dag, lane| match source(dag, lane) {
                Some((vector, index)) if vector == first => index,
                Some((vector, index)) if vector == second => ty.lanes() + index,
                _ => UNDEFINED_LANE.into(),
            },
        ),
    };
    insert_others(dag, node, start, filled)
}

/// Bytes that are each picked from one vector by the same lane of another. This must be found
/// before the legalizer sends each pick through memory.
pub fn by_swizzle(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    (node.opcode == BuildVector && node.ty == BYTES && dag.legality.is_legal_type(BYTES))
        .then_some(())?;
    let (operands, filled) = commonest(node, |lane| {
        let (table, index) = extraction(dag, dag.operand(node, lane as usize), BYTES)?;
        let (indices, position) = extraction(dag, index, BYTES)?;
        (dag.number(position) == Some(lane.into())).then_some([table, indices])
    })?;
    let start = dag.make(Target, BYTES, &operands, Special::Swizzle as u64);
    Some(insert_others(dag, node, start, filled))
}
