//! SSE and AVX: which vector operations are instructions, and how the others are made from them.

mod arithmetic;
mod lanes;
pub mod predicates;
pub mod saturate;
mod shuffle;

use super::features::*;
use super::lowering::Special;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::ir::{FloatCondition, IntCondition};
use dagling_core::target::legality::{Rule, Types};

const ALL: Types = Types::V128.or(Types::WIDE);
const FLOATS: Types = Types::FLOAT_VECTORS;
const INTS: Types = Types::INT_VECTORS;
const B: Types = Types::vectors_of(Types::I8);
const W: Types = Types::vectors_of(Types::I16);
const D: Types = Types::vectors_of(Types::I32);
const Q: Types = Types::vectors_of(Types::I64);
const SINGLES: Types = Types::vectors_of(Types::F32);
const DOUBLES: Types = Types::vectors_of(Types::F64);

const fn short(types: Types) -> Types {
    types.and(Types::V128)
}

const SSE_PREDICATES: &[FloatCondition] = {
    use FloatCondition::*;
    &[Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord]
};
const NATIVE_CONDITIONS: &[IntCondition] = &[IntCondition::Eq, IntCondition::Sgt];

pub const RULES: &[Rule] = &[
    Rule::legal(&[Load, Store, And, Or, Xor, Select], ALL),
    Rule::legal(&[Bitcast], ALL.or(Types::F128)).with(ALL.or(Types::F128)),
    Rule::legal(&[Subvector], Types::V128).with(Types::WIDE),
    Rule::legal(&[Concat], Types::WIDE).with(Types::V128),
    // Floats.
    Rule::legal(&[FAdd, FSub, FMul, FDiv, Sqrt], FLOATS),
    Rule::legal(&[FCmp], FLOATS).float_conditions(SSE_PREDICATES),
    Rule::legal(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven], FLOATS).needs(SSE41),
    Rule::legal(&[Fma], FLOATS).needs(FMA),
    Rule::legal(&[SiToFp], SINGLES).with(D),
    Rule::legal(&[SiToFp], DOUBLES).with(short(D)),
    Rule::legal(&[FpToSi], D).with(SINGLES),
    Rule::legal(&[FpToSi], short(D)).with(DOUBLES),
    Rule::legal(&[FpExt], DOUBLES).with(short(SINGLES)),
    Rule::legal(&[FpTrunc], short(SINGLES)).with(DOUBLES),
    Rule::legal(&[SignMask], short(B).or(D).or(Q).or(FLOATS)),
    Rule::legal(&[MaskedLoad, MaskedStore], D.or(Q).or(FLOATS))
        .with(D.or(Q))
        .needs(AVX),
    // Integers. Before AVX2, 256 bits of them are done as two halves.
    Rule::legal(&[Add, Sub], short(INTS)),
    Rule::legal(&[SAddSat, UAddSat, SSubSat, USubSat], short(B.or(W))),
    Rule::legal(&[Mul, SMulHigh, UMulHigh, SMin, SMax], short(W)),
    Rule::legal(&[UMin, UMax], short(B)),
    Rule::legal(&[ShlBy, LShrBy], short(W.or(D).or(Q))),
    Rule::legal(&[AShrBy], short(W.or(D))),
    Rule::legal(&[ICmp], short(B.or(W).or(D))).int_conditions(NATIVE_CONDITIONS),
    Rule::legal(&[Abs], short(B.or(W).or(D))).needs(SSSE3),
    Rule::legal(&[SMin, SMax, UMin, UMax], short(B.or(W).or(D))).needs(SSE41),
    Rule::legal(&[Mul], short(D)).needs(SSE41),
    Rule::legal(&[ZExt, SExt], short(INTS))
        .with(short(INTS))
        .needs(SSE41),
    Rule::legal(&[ICmp], short(Q))
        .int_conditions(NATIVE_CONDITIONS)
        .needs(SSE42),
    Rule::legal(&[Add, Sub], INTS).needs(AVX2),
    Rule::legal(&[SAddSat, UAddSat, SSubSat, USubSat, SignMask], B).needs(AVX2),
    Rule::legal(
        &[SAddSat, UAddSat, SSubSat, USubSat, Mul, SMulHigh, UMulHigh],
        W,
    )
    .needs(AVX2),
    Rule::legal(&[SMin, SMax, UMin, UMax, Abs], B.or(W).or(D)).needs(AVX2),
    Rule::legal(&[ShlBy, LShrBy], W.or(D).or(Q)).needs(AVX2),
    Rule::legal(&[AShrBy], W.or(D)).needs(AVX2),
    Rule::legal(&[Shl, LShr], D.or(Q)).needs(AVX2),
    Rule::legal(&[Mul, AShr], D).needs(AVX2),
    Rule::legal(&[ICmp], INTS)
        .int_conditions(NATIVE_CONDITIONS)
        .needs(AVX2),
    Rule::legal(&[ZExt, SExt], INTS)
        .with(short(INTS))
        .needs(AVX2),
    Rule::custom(
        &[Add, Sub, Mul, ShlBy, LShrBy, AShrBy, ICmp, SignMask],
        INTS,
    ),
    Rule::custom(&[Shuffle, Splat, BuildVector, InsertLane, ExtractLane], ALL),
];

fn has(dag: &Dag<'_>, feature: u32) -> bool {
    dag.legality.features & feature != 0
}

/// One of the target's own nodes, as wide as its first operand.
fn special(dag: &mut Dag<'_>, kind: Special, operands: &[Val], immediate: u32) -> Val {
    dag.make(Target, dag.ty(operands[0]), operands, kind.aux(immediate))
}

/// The same bits, in lanes of `lane`.
fn as_lanes(dag: &mut Dag<'_>, value: Val, lane: Type) -> Val {
    dag.bitcast(lane.with_lanes(dag.ty(value).bits() / lane.bits()), value)
}

/// The low or the high 128 bits of 256.
fn half(dag: &mut Dag<'_>, value: Val, index: u32) -> Val {
    let lanes = dag.ty(value).lanes() / 2;
    dag.make(
        Subvector,
        dag.ty(value).with_lanes(lanes),
        &[value],
        (index * lanes).into(),
    )
}

pub fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let replacement = match node.opcode {
        Shuffle => shuffle::lower(dag, node),
        Splat | BuildVector | InsertLane | ExtractLane => return lanes::lower(dag, node),
        SignMask => Some(lanes::sign_mask(dag, node.args[0])),
        _ if node.ty.bits() == 256 && !has(dag, AVX2) => Some(by_halves(dag, node)),
        _ => arithmetic::lower(dag, node),
    };
    replacement.map_or(Lowering::Expand, Lowering::Replace)
}

fn by_halves(dag: &mut Dag<'_>, node: &Node) -> Val {
    let halves = [0, 1].map(|index| {
        let operands = [node.args[0], node.args[1]].map(|whole| {
            if dag.ty(whole).is_vector() {
                half(dag, whole, index)
            } else {
                whole
            }
        });
        dag.make(
            node.opcode,
            node.ty.with_lanes(node.ty.lanes() / 2),
            &operands,
            node.aux,
        )
    });
    dag.make(Concat, node.ty, &halves, 0)
}
