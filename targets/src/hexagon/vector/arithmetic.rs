//! Integer operations that HVX has only at other widths.

use super::{Special, in_lanes};
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::ir::Extension;
use dagling_core::{Type, nest};

pub fn lower(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let halves = in_lanes(ty, Type::I16);
    let is_signed = matches!(opcode, SExt | SMulHigh | AShr);
    Lowering::Replace(match (opcode, ty.lane()) {
        (ZExt | SExt, _) => extend(dag, ty, a, is_signed),
        (Mul, Type::I32) => {
            return widening_product(dag, ty, a, b).map_or(Lowering::Keep, Lowering::Replace);
        }
        (UMulHigh, Type::I32) => high_words(dag, a, b),
        (SMulHigh, Type::I32) => return Lowering::Expand,
        (Mul | UMulHigh | SMulHigh, lane) => {
            let (multiply, mix) = match (lane, opcode) {
                (Type::I8, Mul) => (Special::MultiplyUB, Special::MixEvenB),
                (Type::I8, _) => (
                    if is_signed {
                        Special::MultiplyB
                    } else {
                        Special::MultiplyUB
                    },
                    Special::MixOddB,
                ),
                _ => (
                    if is_signed {
                        Special::MultiplyH
                    } else {
                        Special::MultiplyUH
                    },
                    Special::MixOddH,
                ),
            };
            let products = multiply.both(dag, ty, &[a, b]);
            mix.make(dag, ty, &products)
        }
        (CtPop, Type::I32) => {
            let counts = nest!(dag.bitcast(ty, dag.unary(CtPop, dag.bitcast(halves, a))));
            nest!(dag.lshr(dag.add(counts, dag.shl(counts, 16)), 16))
        }
        (Shl | LShr | AShr, _) if let Some(amount) = uniform_amount(dag, b) => {
            let by_scalar = match opcode {
                Shl => ShlBy,
                LShr => LShrBy,
                _ => AShrBy,
            };
            dag.binary(by_scalar, a, amount)
        }
        // The rest are on bytes, and are done on halves.
        _ => {
            let wide = ty.with_lane(Type::I16);
            let extension = if is_signed {
                Extension::Sign
            } else {
                Extension::Zero
            };
            let a = dag.resize(a, wide, extension);
            let result = match opcode {
                CtPop => dag.unary(CtPop, a),
                Ctlz => nest!(dag.binary_with(Sub, dag.unary(Ctlz, a), 8)),
                _ => nest!(dag.binary(opcode, a, dag.cast(ZExt, wide, b))),
            };
            dag.cast(Trunc, ty, result)
        }
    })
}

/// The `i32` that is in every byte of `amounts`.
fn uniform_amount(dag: &mut Dag<'_>, amounts: Val) -> Option<Val> {
    if let Some(number) = dag.number(amounts) {
        return Some(dag.constant(Type::I32, number % 8));
    }
    dag.matches(amounts, Splat)
        .map(|[scalar, ..]| dag.binary_with(And, scalar, 7))
}

/// One instruction extends both halves of a vector, so the upper one need not be moved down first.
fn extend(dag: &mut Dag<'_>, ty: Type, narrow: Val, is_signed: bool) -> Val {
    let unpack = match (ty.lane(), is_signed) {
        (Type::I16, true) => Special::UnpackB,
        (Type::I16, false) => Special::UnpackUB,
        (_, true) => Special::UnpackH,
        (_, false) => Special::UnpackUH,
    };
    match Special::Rotate.operands(dag, narrow) {
        Some([whole, amount, _]) if dag.number(amount) == Some((ty.bytes() / 2).into()) => {
            unpack.both(dag, ty, &[whole])[1]
        }
        _ => unpack.make(dag, ty, &[narrow]),
    }
}

/// The product of words that were extended from halves, or of such words and a small constant.
fn widening_product(dag: &mut Dag<'_>, ty: Type, a: Val, b: Val) -> Option<Val> {
    let kinds = [
        (Special::UnpackH, Special::MultiplyH),
        (Special::UnpackUH, Special::MultiplyUH),
    ];
    let (unpack, multiply, [left, ..]) = kinds
        .into_iter()
        .find_map(|(unpack, multiply)| Some((unpack, multiply, unpack.operands(dag, a)?)))?;
    let right = match (unpack.operands(dag, b), dag.number(b)) {
        (Some([right, ..]), _) if a.result() == b.result() => right,
        (_, Some(number))
            if if unpack == Special::UnpackH {
                i16::try_from(number as i32).is_ok()
            } else {
                number >> 16 == 0
            } =>
        {
            dag.constant(in_lanes(ty, Type::I16), number)
        }
        _ => return None,
    };
    let [even, odd] = multiply.both(dag, ty, &[left, right]);
    let size = dag.constant(Type::I32, 4u64.wrapping_neg());
    Some(Special::Interleave.both(dag, ty, &[even, odd, size])[a.result()])
}

/// The high halves of unsigned products, from the four products of their halves.
fn high_words(dag: &mut Dag<'_>, a: Val, b: Val) -> Val {
    let ty = dag.ty(a);
    let swapped = dag.binary_with(RotR, b, 16);
    let [low, high] = Special::MultiplyUH.both(dag, ty, &[a, b]);
    let [low_high, high_low] = Special::MultiplyUH.both(dag, ty, &[a, swapped]);
    let first = nest!(dag.add(high_low, dag.lshr(low, 16)));
    let second = nest!(dag.add(low_high, dag.binary_with(And, first, 0xFFFF)));
    nest!(dag.add(dag.add(high, dag.lshr(first, 16)), dag.lshr(second, 16)))
}
