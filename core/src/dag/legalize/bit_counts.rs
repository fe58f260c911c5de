//! Counts and reorders bits, in lanes of 8, 16, 32 or 64, on a target with no instruction for that.
//!
//! Each is done on all groups of bits at once, in a number of steps that is the logarithm of the
//! width.

use crate::dag::{Dag, Node, Val};
use crate::ir::{Opcode, Type};
use crate::nest;
use Opcode::*;

/// Groups of `size` ones and `size` zeros in turn, from bit zero up.
fn alternating(dag: &mut Dag, ty: Type, size: u32) -> Val {
    dag.constant(ty, u64::MAX / ((1 << size) + 1))
}

fn doubling(from: u32, below: u32) -> impl Iterator<Item = u32> {
    (from.ilog2()..below.ilog2()).map(|power| 1 << power)
}

pub fn expand(dag: &mut Dag, node: &Node) -> Val {
    let a = node.args[0];
    let ty = node.ty;
    let bits = node.ty.lane_bits();
    let legality = dag.legality;
    let selects = |opcode| legality.selects(opcode, ty, ty, 0);
    let bytes = Type::I8.with_lanes(ty.bytes());
    match node.opcode {
        CtPop => count_ones(dag, a),
        Ctlz => {
            let smeared = doubling(1, bits).fold(a, |value, shift| {
                nest!(dag.or(value, dag.lshr(value, shift)))
            });
            nest!(dag.unary(CtPop, dag.not(smeared)))
        }
        Cttz => {
            let below_lowest = nest!(dag.and(dag.not(a), dag.binary_with(Add, a, u64::MAX)));
            if selects(Ctlz) && !selects(CtPop) {
                return nest!(
                    dag.sub(dag.constant(ty, bits.into()), dag.unary(Ctlz, below_lowest))
                );
            }
            dag.unary(CtPop, below_lowest)
        }
        Parity if selects(CtPop) => nest!(dag.binary_with(And, dag.unary(CtPop, a), 1)),
        Parity => {
            let folded = doubling(1, bits).fold(a, |value, shift| {
                nest!(dag.xor(value, dag.lshr(value, shift)))
            });
            dag.binary_with(And, folded, 1)
        }
        BSwap if ty.is_vector() && legality.has(Shuffle, bytes) => {
            let a = dag.bitcast(bytes, a);
            let swapped = dag.shuffle_from(a, a, bytes.lanes(), &|_, byte| byte ^ (bits / 8 - 1));
            dag.bitcast(ty, swapped)
        }
        BSwap => swap_groups(dag, a, 8, bits),
        _ => {
            let swapped = if bits > 8 { dag.unary(BSwap, a) } else { a };
            swap_groups(dag, swapped, 1, 8)
        }
    }
}

/// Exchanges neighbouring groups of bits, for each size from `from` that is less than `below`.
fn swap_groups(dag: &mut Dag, value: Val, from: u32, below: u32) -> Val {
    doubling(from, below).fold(value, |value, size| {
        let mask = alternating(dag, dag.ty(value), size);
        nest!(dag.or(
            dag.shl(dag.and(value, mask), size),
            dag.and(dag.lshr(value, size), mask)
        ))
    })
}

fn count_ones(dag: &mut Dag, value: Val) -> Val {
    let ty = dag.ty(value);
    let bits = dag.ty(value).lane_bits();
    let [ones, twos, fours] = [1, 2, 4].map(|size| alternating(dag, ty, size));
    let pairs = nest!(dag.sub(value, dag.and(dag.lshr(value, 1), ones)));
    let nibbles = nest!(dag.add(dag.and(pairs, twos), dag.and(dag.lshr(pairs, 2), twos)));
    let bytes = nest!(dag.and(dag.add(nibbles, dag.lshr(nibbles, 4)), fours));
    let total = match dag.legality.selects(Mul, ty, ty, 0) {
        true => dag.binary_with(Mul, bytes, u64::MAX / 255),
        false => doubling(8, bits).fold(bytes, |sums, shift| {
            nest!(dag.add(sums, dag.shl(sums, shift)))
        }),
    };
    dag.lshr(total, bits - 8)
}
