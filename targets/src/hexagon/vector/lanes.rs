//! Between vectors and scalars. HVX moves only whole words.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::{Extension, IntCondition, Opcode};
use dagling_core::{Opcode::*, Type, nest};

use super::{Special, in_lanes, rotate};

/// The vector whose lanes are their own positions.
pub fn positions(dag: &mut Dag<'_>, ty: Type) -> Val {
    dag.constant_from(ty, &|_, lane, _| lane.into())
}

/// Puts each word in at the bottom, and turns it to the top.
pub fn build(dag: &mut Dag<'_>, node: &Node) -> Val {
    let ty = node.ty;
    let bits = node.ty.lane_bits();
    (0..ty.bytes() / 4).fold(dag.undef(ty), |mut vector, index| {
        let mut word = None;
        for position in (0..32).step_by(bits as usize) {
            let scalar = dag.operand(node, ((32 * index + position) / bits) as usize);
            if !dag.is_undef(scalar) {
                let placed = nest!(dag.shl(
                    dag.extend_in_register(dag.to_bits(scalar), bits, Extension::Zero),
                    position
                ));
                word = Some(word.map_or(placed, |word| dag.or(word, placed)));
            }
        }
        if let Some(word) = word {
            vector = Special::InsertWord.make(dag, ty, &[vector, word]);
        }
        rotate(dag, ty, vector, 4)
    })
}

pub fn extract(dag: &mut Dag<'_>, ty: Type, vector: Val, index: Val) -> Val {
    let lane = dag.ty(vector).lane();
    let offset = dag.shl(index, lane.bytes().ilog2());
    let start = dag.binary_with(And, offset, !3);
    let word = Special::ExtractWord.make(dag, Type::I32, &[vector, start]);
    if lane.bits() == 32 {
        return dag.bitcast(ty, word);
    }
    let shifted = nest!(dag.binary(LShr, word, dag.shl(dag.binary_with(And, offset, 3), 3)));
    dag.extend_in_register(shifted, lane.bits(), Extension::Zero)
}

pub fn insert(dag: &mut Dag<'_>, vector: Val, scalar: Val, index: Val) -> Val {
    let ty = dag.ty(vector);
    if dag.is_undef(vector) {
        return dag.splat(ty, scalar);
    }
    // A lane that is known goes in at the front, once the vector is turned so that it is there.
    // Each other position would take a mask of its own in memory.
    let Some(lane) = dag.number(index) else {
        return replace_lane(dag, vector, scalar, index);
    };
    let bytes = ty.lane().bytes() * (lane % u64::from(ty.lanes())) as u32;
    let turned = rotate(dag, ty, vector, bytes);
    let inserted = if ty.lane_bits() == 32 {
        let word = dag.to_bits(scalar);
        Special::InsertWord.make(dag, ty, &[turned, word])
    } else {
        let first = dag.constant(dag.ty(index), 0);
        replace_lane(dag, turned, scalar, first)
    };
    rotate(dag, ty, inserted, ty.bytes() - bytes)
}

fn replace_lane(dag: &mut Dag<'_>, vector: Val, scalar: Val, index: Val) -> Val {
    let ty = dag.ty(vector);
    let everywhere = dag.splat(ty, scalar);
    let positions = positions(dag, ty.as_int());
    nest!(dag.select(
        dag.compare(IntCondition::Eq, positions, dag.splat(ty.as_int(), index)),
        everywhere,
        vector
    ))
}

/// Every lane ends up with the result, so each step may turn the whole vector.
pub fn reduce(dag: &mut Dag<'_>, opcode: Opcode, mut vector: Val) -> Val {
    let lane = dag.ty(vector).lane();
    if (opcode, lane) == (Add, Type::I8) {
        let words = in_lanes(dag.ty(vector), Type::I32);
        let ones = dag.constant(Type::I32, 0x0101_0101);
        vector = Special::SumBytes.make(dag, words, &[vector, ones]);
    }
    let ty = dag.ty(vector);
    for step in (0..ty.lanes().ilog2()).rev() {
        let turned = rotate(dag, ty, vector, ty.lane().bytes() << step);
        vector = dag.binary(opcode, vector, turned);
    }
    nest!(dag.resize(dag.lane(vector, 0), lane, Extension::Any))
}

/// Gives each negative lane of the first 32 its own bit, and joins those.
pub fn sign_mask(dag: &mut Dag<'_>, vector: Val) -> Val {
    let words = Type::I32.with_lanes(dag.ty(vector).lanes().min(32));
    let first = dag.shuffle_from(vector, vector, words.lanes(), &|_, lane| lane);
    let weights = dag.constant_from(words, &|_, lane, _| 1 << lane);
    let bits = nest!(dag.and(
        dag.sign_fill(dag.resize(first, words, Extension::Sign)),
        weights
    ));
    dag.make(Reduce, Type::I32, &[bits], Or as u64)
}
