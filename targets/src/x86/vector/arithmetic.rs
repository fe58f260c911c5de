//! Integer operations at the lane widths that have no instruction for them.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::{Extension, IntCondition};
use dagling_core::{Opcode::*, Type, nest};

use super::{as_lanes, has, special};
use crate::x86::features::SSE42;
use crate::x86::lowering::Special;

/// `pshufd` patterns that copy the odd, or the even, 32 bits of each 64 into both.
const ODD_DWORDS: u32 = 0b11_11_01_01;
const EVEN_DWORDS: u32 = 0b10_10_00_00;

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let result = match (node.opcode, ty.lane_bits()) {
        (Mul, 8) => multiply_bytes(dag, a, b),
        (Mul, 32) => multiply_dwords(dag, a, b),
        (Mul, 64) => multiply_qwords(dag, a, b),
        (ShlBy, 8) if dag.number(b) == Some(1) => dag.add(a, a),
        (ShlBy | LShrBy, 8) => {
            // Shift words, and clear what crossed from one byte to the other.
            let words = as_lanes(dag, a, Type::I16);
            let all = dag.constant(Type::I32, 0xFF);
            let shifted = nest!(dag.bitcast(ty, dag.binary(node.opcode, words, b)));
            let kept = dag.binary(if node.opcode == ShlBy { Shl } else { LShr }, all, b);
            nest!(dag.and(shifted, dag.splat(ty, kept)))
        }
        (AShrBy, 8 | 64) => {
            let shifted = dag.binary(LShrBy, a, b);
            let sign = nest!(dag.binary(LShrBy, dag.sign_bit(ty), b));
            nest!(dag.sub(dag.xor(shifted, sign), sign))
        }
        (ICmp, 64) if !has(dag, SSE42) => compare_qwords(dag, node.int_condition(), a, b),
        _ => return None,
    };
    Some(dag.bitcast(ty, result))
}

fn multiply_bytes(dag: &mut Dag<'_>, a: Val, b: Val) -> Val {
    let [a, b] = [a, b].map(|bytes| as_lanes(dag, bytes, Type::I16));
    let even = nest!(dag.binary_with(And, dag.mul(a, b), 0x00FF));
    let odd = nest!(dag.mul(dag.lshr(a, 8), dag.binary_with(And, b, 0xFF00)));
    dag.or(even, odd)
}

fn multiply_dwords(dag: &mut Dag<'_>, a: Val, b: Val) -> Val {
    if dag.signed_width(a) <= 16 && dag.signed_width(b) <= 16 {
        // With one upper half cleared, a sum of two 16-bit products is just the lower one.
        let low = dag.extend_in_register(b, 16, Extension::Zero);
        return special(dag, Special::MultiplyAddWords, &[a, low], 0);
    }
    let even = special(dag, Special::MultiplyEvenDwords, &[a, b], 0);
    let [a, b] = [a, b].map(|value| {
        if dag.number(value).is_some() {
            value
        } else {
            special(dag, Special::ShuffleDwords, &[value], ODD_DWORDS)
        }
    });
    let odd = special(dag, Special::MultiplyEvenDwords, &[a, b], 0);
    let gathered = special(dag, Special::ShufflePairs, &[even, odd], 0b10_00_10_00);
    special(dag, Special::ShuffleDwords, &[gathered], 0b11_01_10_00)
}

fn multiply_qwords(dag: &mut Dag<'_>, a: Val, b: Val) -> Val {
    let mut product = special(dag, Special::MultiplyEvenDwords, &[a, b], 0);
    for (wide, other) in [(a, b), (b, a)] {
        if dag.width(wide) > 32 {
            let high = dag.lshr(wide, 32);
            let cross = special(dag, Special::MultiplyEvenDwords, &[high, other], 0);
            product = nest!(dag.add(product, dag.shl(cross, 32)));
        }
    }
    product
}

/// The upper 32 bits decide, unless they are equal.
fn compare_qwords(dag: &mut Dag<'_>, condition: IntCondition, a: Val, b: Val) -> Val {
    use IntCondition::*;
    let is_inverted = matches!(condition, Ne | Uge | Ule | Sge | Sle);
    let strict = if is_inverted {
        condition.inverse()
    } else {
        condition
    };
    let (a, b) = if matches!(strict, Ult | Slt) {
        (b, a)
    } else {
        (a, b)
    };
    let flipped: u64 = match strict {
        Eq => 0,
        Slt | Sgt => 1 << 31,
        _ => 1 << 31 | 1 << 63,
    };
    let [a, b] = [a, b].map(|value| {
        let value = dag.binary_with(Xor, value, flipped);
        as_lanes(dag, value, Type::I32)
    });
    let equal = dag.compare(Eq, a, b);
    let lower = if strict == Eq {
        equal
    } else {
        dag.compare(Sgt, a, b)
    };
    let upper_equal = special(dag, Special::ShuffleDwords, &[equal], ODD_DWORDS);
    let lower_holds = special(dag, Special::ShuffleDwords, &[lower], EVEN_DWORDS);
    let mut holds = dag.and(upper_equal, lower_holds);
    if strict != Eq {
        let upper_holds = special(dag, Special::ShuffleDwords, &[lower], ODD_DWORDS);
        holds = dag.or(holds, upper_holds);
    }
    if is_inverted { dag.not(holds) } else { holds }
}
