//! Moving scalars into and out of vectors.

use super::{as_lanes, half, has, special};
use crate::x86::features::{AVX2, SSE41};
use crate::x86::lowering::Special;
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::ir::Extension;
use dagling_core::{Type, nest};

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [a, b, c] = node.args;
    let lane = |dag: &Dag<'_>, index| {
        dag.number(index)
            .and_then(|lane| u32::try_from(lane).ok())
            .filter(|&lane| lane < dag.ty(a).lanes())
    };
    match node.opcode {
        Splat => Lowering::Replace(splat(dag, node.ty, a)),
        BuildVector => Lowering::Replace(build(dag, node)),
        InsertLane => lane(dag, c).map_or(Lowering::Expand, |lane| insert(dag, a, b, lane)),
        _ => lane(dag, b).map_or(Lowering::Expand, |lane| extract(dag, a, lane)),
    }
}

/// A vector of `ty` with `scalar` in its lowest bits, and anything above.
fn lowest(dag: &mut Dag<'_>, ty: Type, scalar: Val) -> Val {
    dag.make(Target, ty, &[scalar], Special::FromScalar.aux(0))
}

fn splat(dag: &mut Dag<'_>, ty: Type, scalar: Val) -> Val {
    if ty.bits() == 256 && !has(dag, AVX2) {
        let half = dag.splat(ty.with_lanes(ty.lanes() / 2), scalar);
        return dag.make(Concat, ty, &[half, half], 0);
    }
    let first = lowest(dag, ty, scalar);
    let undefined = dag.undef(ty);
    dag.shuffle_from(first, undefined, ty.lanes(), &|_, _| 0)
}

fn build(dag: &mut Dag<'_>, node: &Node) -> Val {
    let ty = node.ty;
    let lanes = node.ty.lanes();
    let scalar = |dag: &Dag<'_>, lane: u32| dag.operand(node, lane as usize);
    if ty.bits() == 256 {
        let halves = [0, lanes / 2].map(|first| {
            dag.build_vector(ty.with_lanes(lanes / 2), &mut |dag, lane| {
                scalar(dag, first + lane)
            })
        });
        return dag.make(Concat, ty, &halves, 0);
    }
    if lanes == 16 && !has(dag, SSE41) {
        let words = dag.build_vector(Type::I16.with_lanes(8), &mut |dag, word| match [0, 1]
            .map(|byte| scalar(dag, 2 * word + byte))
        {
            [low, high] if dag.is_undef(high) => low,
            [low, high] => nest!(dag.or(
                dag.extend_in_register(low, 8, Extension::Zero),
                dag.shl(high, 8)
            )),
        });
        return dag.bitcast(ty, words);
    }
    if lanes >= 8 || has(dag, SSE41) && ty.is_int() {
        let mut vector = dag.undef(ty);
        for lane in 0..lanes {
            vector = if dag.is_undef(scalar(dag, lane)) {
                vector
            } else {
                dag.make(
                    Target,
                    ty,
                    &[vector, scalar(dag, lane)],
                    Special::InsertInt.aux(lane),
                )
            };
        }
        return vector;
    }
    let joined = |dag: &mut Dag<'_>, kind, low: Val, high: Val| {
        if dag.is_undef(high) {
            low
        } else {
            special(dag, kind, &[low, high], 0)
        }
    };
    let one = |dag: &mut Dag<'_>, lane| {
        if dag.is_undef(scalar(dag, lane)) {
            dag.undef(ty)
        } else {
            lowest(dag, ty, scalar(dag, lane))
        }
    };
    let [low, high] = [0, 1].map(|index| match lanes {
        2 => one(dag, index),
        _ => {
            let [low, high] = [0, 1].map(|lane| one(dag, 2 * index + lane));
            joined(dag, Special::UnpackLow32, low, high)
        }
    });
    joined(dag, Special::UnpackLow64, low, high)
}

fn insert(dag: &mut Dag<'_>, vector: Val, scalar: Val, lane: u32) -> Lowering {
    let ty = dag.ty(vector);
    let lanes = dag.ty(vector).lanes();
    Lowering::Replace(match ty.lane_bits() {
        _ if lane == 0 && dag.is_undef(vector) => lowest(dag, ty, scalar),
        _ if ty.bits() == 256 => {
            let mut halves = [0, 1].map(|index| half(dag, vector, index));
            let changed = &mut halves[(2 * lane / lanes) as usize];
            *changed = dag.set_lane(*changed, scalar, lane % (lanes / 2));
            dag.make(Concat, ty, &halves, 0)
        }
        bits if ty.is_int() && (bits == 16 || has(dag, SSE41)) => {
            special(dag, Special::InsertInt, &[vector, scalar], lane)
        }
        8 => {
            let words = as_lanes(dag, vector, Type::I16);
            let shift = 8 * (lane % 2);
            let old = nest!(dag.resize(dag.lane(words, lane / 2), Type::I32, Extension::Any));
            let new = nest!(dag.shl(dag.extend_in_register(scalar, 8, Extension::Zero), shift));
            let word = nest!(dag.or(dag.binary_with(And, old, 0xFF00 >> shift), new));
            nest!(dag.bitcast(ty, dag.set_lane(words, word, lane / 2)))
        }
        _ => {
            let other = lowest(dag, ty, scalar);
            dag.shuffle_from(vector, other, lanes, &|_, each| {
                if each == lane { lanes } else { each }
            })
        }
    })
}

fn extract(dag: &mut Dag<'_>, vector: Val, lane: u32) -> Lowering {
    let ty = dag.ty(vector);
    let lanes = dag.ty(vector).lanes();
    let at = |dag: &mut Dag<'_>, result: Type, vector: Val, lane: u32| {
        let index = dag.constant(Type::I64, lane.into());
        dag.make(ExtractLane, result, &[vector, index], 0)
    };
    let result = if ty.lane_bits() < 32 {
        Type::I32
    } else {
        ty.lane()
    };
    Lowering::Replace(match ty.lane_bits() {
        _ if ty.bits() == 256 => {
            let half = half(dag, vector, 2 * lane / lanes);
            at(dag, result, half, lane % (lanes / 2))
        }
        bits if bits == 16 || ty.is_int() && has(dag, SSE41) || bits >= 32 && lane == 0 => {
            return Lowering::Keep;
        }
        8 => {
            let words = as_lanes(dag, vector, Type::I16);
            let word = at(dag, result, words, lane / 2);
            nest!(dag.extend_in_register(dag.lshr(word, 8 * (lane % 2)), 8, Extension::Zero))
        }
        _ => {
            let dword = lane * ty.lane_bits() / 32;
            let moved = special(
                dag,
                Special::ShuffleDwords,
                &[vector],
                dword | ((dword + 1) % 4) << 2,
            );
            at(dag, result, moved, 0)
        }
    })
}

/// For words, and for 256 bits of bytes before AVX2.
pub fn sign_mask(dag: &mut Dag<'_>, vector: Val) -> Val {
    let ty = dag.ty(vector);
    let [low, high] = if ty.bits() == 256 {
        [0, 1].map(|index| half(dag, vector, index))
    } else {
        [vector, dag.constant(ty, 0)]
    };
    if ty.lane() == Type::I8 {
        return nest!(dag.or(
            dag.cast(SignMask, Type::I32, low),
            dag.shl(dag.cast(SignMask, Type::I32, high), 16)
        ));
    }
    let packed = special(dag, Special::PackSignedWords, &[low, high], 0);
    let bytes = as_lanes(dag, packed, Type::I8);
    dag.cast(SignMask, Type::I32, bytes)
}
