//! Expands a shuffle of any length into shuffles of two legal vectors of the result's own type.
//!
//! That is the only form that a target must handle. If it has no shuffle at all, the result is
//! built lane by lane.

use super::promote::rejoin;
use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, Opcode, Type, UNDEFINED_LANE};

const ANY: u32 = UNDEFINED_LANE as u32;

/// `lanes` lanes, of which the first `count` are those of `vector` from `start` on.
pub fn window(dag: &mut Dag, vector: Val, start: u32, count: u32, lanes: u32) -> Val {
    let end = dag.ty(vector).lanes().min(start + count);
    let undefined = dag.undef(dag.ty(vector));
    dag.shuffle_from(vector, undefined, lanes, &|_, lane| {
        if start + lane < end {
            start + lane
        } else {
            ANY
        }
    })
}

pub fn expand(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let legality = dag.legality;
    let from = dag.ty(a);
    let source = legality.layout(from).part;
    let part = legality.layout(ty).part;
    let is_whole = node.opcode != Opcode::Shuffle || from == ty && part == ty;
    if cfg!(feature = "simd") && !is_whole && source.is_vector() && part.is_vector() {
        if source.lane() != ty.lane() || part.lane() != ty.lane() {
            let [a, b] = [a, b].map(|operand| {
                let container = rejoin(dag, operand, legality.container(from));
                dag.resize(container, from.with_lane(part), Extension::Sign)
            });
            let shuffled = dag.make(Opcode::Shuffle, ty.with_lane(part), &[a, b], node.aux);
            return rejoin(dag, shuffled, ty);
        }
        if part.lanes() <= 2 * source.lanes() {
            return dag.join(ty, &mut |dag, index| {
                one_part(dag, node, source, part, index * part.lanes())
            });
        }
    }
    dag.build_vector(ty, &mut |dag, lane| {
        let source = match node.opcode {
            Opcode::Shuffle => dag.source_lane(node, lane),
            _ => Some(node.detail() + lane),
        };
        match source {
            Some(lane) if lane < from.lanes() => dag.lane(a, lane),
            Some(lane) => dag.lane(b, lane - from.lanes()),
            None => dag.undef(ty.lane()),
        }
    })
}

/// The `part` of the result that starts at lane `first`. The operands are cut in chunks of that
/// type, which are merged in one at a time.
fn one_part(dag: &mut Dag, node: &Node, source: Type, part: Type, first: u32) -> Val {
    let [a, b, _] = node.args;
    let size = part.lanes();
    let lanes = dag.ty(a).lanes();
    // Where the second operand starts, once the first is padded to whole parts.
    let second = lanes.next_multiple_of(source.lanes());
    let position = |dag: &Dag, lane: u32| {
        let wanted = dag.source_lane(node, first + lane)?;
        let (operand, position) = if wanted < lanes {
            (a, wanted)
        } else {
            (b, wanted - lanes + second)
        };
        (!dag.is_undef(operand)).then_some(if a == b { position % second } else { position })
    };
    let chunk = |dag: &mut Dag, index: u32| {
        if size > source.lanes() {
            let halves = [a, b].map(|operand| dag.part(operand, 0));
            return dag.make(Opcode::Concat, part, &halves, 0);
        }
        let start = index * size % second;
        let whole = dag.part(
            if index * size < second { a } else { b },
            start / source.lanes(),
        );
        if source == part {
            whole
        } else {
            dag.make(
                Opcode::Subvector,
                part,
                &[whole],
                (start % source.lanes()).into(),
            )
        }
    };
    let chunk_from = |dag: &Dag, least: u32| {
        (0..size)
            .filter_map(|lane| Some(position(dag, lane)? / size))
            .filter(|&index| index >= least)
            .min()
    };
    let undefined = dag.undef(part);
    let Some(lowest) = chunk_from(dag, 0) else {
        return undefined;
    };
    let mut merged = chunk(dag, lowest);
    let mut last = lowest;
    loop {
        let next = chunk_from(dag, last + 1);
        let other = next.map_or(undefined, |next| chunk(dag, next));
        merged = dag.shuffle_from(
            merged,
            other,
            size,
            &|dag, lane| match position(dag, lane) {
                Some(position) if Some(position / size) == next => size + position % size,
                Some(position) if position / size > last => ANY,
                Some(position) if last == lowest => position % size,
                Some(_) => lane,
                None => ANY,
            },
        );
        match next {
            Some(next) if chunk_from(dag, next + 1).is_some() => last = next,
            _ => return merged,
        }
    }
}
