//! Moves scalars into and out of vectors.
//!
//! For a split vector and a constant index, the operation goes to the part that holds the lane.
//! Where no instruction serves, the vector goes through a stack slot.

use super::memory::{slot_for, spill};
use crate::dag::{Dag, Node, Val};
use crate::ir::{Access, Extension, Opcode, Type};
use crate::nest;
use crate::target::legality::Layout;
use Opcode::*;

/// One lane of a vector condition, or of a vector of `i1`, as a scalar condition.
pub fn lane_condition(dag: &mut Dag, vector: Val, lane: u32) -> Val {
    nest!(dag.binary_with(
        And,
        dag.resize(dag.lane(vector, lane), Type::I32, Extension::Any),
        1
    ))
}

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let ty = dag.query(node).ty;
    let index = match node.opcode {
        ExtractLane => node.args[1],
        InsertLane => node.args[2],
        SignMask => return Some(sign_mask(dag, node.args[0])),
        _ => Val::NONE,
    };
    let lane = dag
        .number(index)
        .map(|lane| lane.min(ty.lanes().into()) as u32);
    let layout = dag.legality.layout(ty);
    Some(match (node.opcode, lane) {
        (_, Some(lane)) if lane == ty.lanes() => dag.undef(node.ty),
        (ExtractLane, Some(lane)) if layout.part != ty => {
            extract_from_parts(dag, node, layout, lane)
        }
        (Splat | BuildVector, _) | (InsertLane, Some(_)) if layout.part != ty => {
            fill_parts(dag, node, layout, lane)
        }
        (Splat | BuildVector, _) if cfg!(feature = "simd") => build(dag, node),
        _ => through_memory(dag, node, index),
    })
}

fn sign_mask(dag: &mut Dag, vector: Val) -> Val {
    let ty = dag.ty(vector);
    let zero = dag.constant(Type::I32, 0);
    (0..ty.lanes()).fold(zero, |mask, lane| {
        let sign = nest!(dag.lshr(dag.to_bits(dag.lane(vector, lane)), ty.lane_bits() - 1));
        nest!(dag.or(
            mask,
            dag.shl(dag.resize(sign, Type::I32, Extension::Zero), lane)
        ))
    })
}

/// Changes a scalar between the lane of a vector and the lane of its parts.
fn convert_lane(dag: &mut Dag, scalar: Val, to: Type) -> Val {
    if dag.ty(scalar) == to {
        return scalar;
    }
    nest!(dag.bitcast(
        to,
        dag.resize(dag.to_bits(scalar), to.as_int(), Extension::Any)
    ))
}

fn extract_from_parts(
    dag: &mut Dag,
    node: &Node,
    Layout { part, count }: Layout,
    lane: u32,
) -> Val {
    let vector = node.args[0];
    let ty = dag.ty(node.args[0]);
    let scalar = if part.is_vector() {
        let held = nest!(dag.lane(dag.part(vector, lane / part.lanes()), lane % part.lanes()));
        convert_lane(dag, held, ty.lane())
    } else {
        dag.join(ty.lane(), &mut |dag, index| {
            dag.part(vector, lane * (count / ty.lanes()) + index)
        })
    };
    if node.ty == ty.lane() {
        scalar
    } else {
        dag.cast(ZExt, node.ty, scalar)
    }
}

/// `Splat`, `BuildVector`, or `InsertLane` at `inserted`, for each part.
fn fill_parts(
    dag: &mut Dag,
    node: &Node,
    Layout { part, count }: Layout,
    inserted: Option<u32>,
) -> Val {
    let ty = node.ty;
    let per_lane = (count / node.ty.lanes()).max(1);
    let scalar = |dag: &mut Dag, lane: u32| match node.opcode {
        Splat => node.args[0],
        InsertLane => node.args[1],
        _ if lane < ty.lanes() => dag.operand(node, lane as usize),
        _ => dag.undef(ty.lane()),
    };
    let held = |dag: &mut Dag, lane: u32| {
        let scalar = scalar(dag, lane);
        let is_ready = dag.ty(scalar) == Type::I32 && part.lane_bits() <= 32;
        if is_ready {
            scalar
        } else {
            convert_lane(dag, scalar, part.lane())
        }
    };
    dag.join(ty, &mut |dag, index| {
        let first = index / per_lane * part.lanes();
        match inserted.map(|lane| lane.wrapping_sub(first)) {
            Some(lane) if lane >= part.lanes() => dag.part(node.args[0], index),
            _ if !cfg!(feature = "simd") || !part.is_vector() => {
                let scalar = scalar(dag, first);
                dag.part(scalar, index % per_lane)
            }
            Some(lane) => {
                let scalar = held(dag, 0);
                nest!(dag.set_lane(dag.part(node.args[0], index), scalar, lane))
            }
            None if node.opcode == Splat => {
                let scalar = held(dag, 0);
                dag.splat(part, scalar)
            }
            None => dag.build_vector(part, &mut |dag, lane| held(dag, first + lane)),
        }
    })
}

/// `Splat` and `BuildVector` at a legal type.
fn build(dag: &mut Dag, node: &Node) -> Val {
    let ty = node.ty;
    let undefined = dag.undef(node.ty);
    let inserts = dag.legality.has(InsertLane, ty);
    if node.opcode == Splat && inserts && dag.legality.has(Shuffle, ty) {
        let first = dag.set_lane(undefined, node.args[0], 0);
        return dag.shuffle_from(first, undefined, ty.lanes(), &|_, _| 0);
    }
    let scalar = |dag: &Dag, lane: u32| {
        dag.operand(
            node,
            if node.opcode == Splat {
                0
            } else {
                lane as usize
            },
        )
    };
    if inserts {
        return (0..ty.lanes()).fold(undefined, |vector, lane| {
            dag.set_lane(vector, scalar(dag, lane), lane)
        });
    }
    let (slot, access) = slot_for(dag, ty);
    for lane in 0..ty.lanes() {
        let scalar = convert_lane(dag, scalar(dag, lane), ty.lane());
        dag.store(scalar, slot, lane * ty.lane().bytes(), access);
    }
    dag.load(ty, slot, 0, access)
}

/// `ExtractLane` and `InsertLane` at any index. One past the end is poison, but must stay within
/// the slot.
fn through_memory(dag: &mut Dag, node: &Node, index: Val) -> Val {
    let vector = node.args[0];
    let ty = dag.ty(node.args[0]);
    let size = ty.lane().bytes().next_power_of_two();
    let is_addressable = ty.lane_bits() == 8 * size;
    let stored = if is_addressable {
        ty
    } else {
        ty.with_lane(Type::from_raw(8 * size))
    };
    let vector = convert_lane(dag, vector, stored);
    let (slot, access) = spill(dag, vector);
    let bounded = dag.binary_with(
        if ty.lanes().is_power_of_two() {
            And
        } else {
            UMin
        },
        index,
        u64::from(ty.lanes()) - 1,
    );
    let address = nest!(dag.add(slot, dag.shl(bounded, size.ilog2())));
    let lane_access = Access::aligned(size.min(access.alignment()));
    if node.opcode == ExtractLane {
        let loaded = dag.load(stored.lane(), address, 0, lane_access);
        let scalar = convert_lane(dag, loaded, ty.lane());
        return if node.ty == ty.lane() {
            scalar
        } else {
            dag.cast(ZExt, node.ty, scalar)
        };
    }
    let scalar = convert_lane(dag, node.args[1], stored.lane());
    dag.store(scalar, address, 0, lane_access);
    let updated = dag.load(stored, slot, 0, access);
    convert_lane(dag, updated, ty)
}
