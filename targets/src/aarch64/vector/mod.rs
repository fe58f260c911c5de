//! NEON: which vector operations are instructions, and how the others are made from them.

pub mod predicates;
mod shuffle;

use super::lowering::Special;
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::ir::{Extension, FloatCondition, Opcode};
use dagling_core::target::legality::{Rule, Types};
use dagling_core::{Type, nest};

const ALL: Types = Types::V64.or(Types::V128);
const FLOATS: Types = Types::FLOAT_VECTORS;
const INTS: Types = Types::INT_VECTORS;
const B: Types = Types::vectors_of(Types::I8);
const H: Types = Types::vectors_of(Types::I16);
const S: Types = Types::vectors_of(Types::I32);
const D: Types = Types::vectors_of(Types::I64);
const SINGLES: Types = Types::vectors_of(Types::F32);
const DOUBLES: Types = Types::vectors_of(Types::F64);

const fn short(types: Types) -> Types {
    types.and(Types::V64)
}

const TO_FLOAT: &[Opcode] = &[SiToFp, UiToFp];
const TO_INT: &[Opcode] = &[FpToSi, FpToUi, FpToSiSat, FpToUiSat];
const BITS_OF_64: Types = Types::V64.or(Types::I64).or(Types::F64);
const BITS_OF_128: Types = Types::V128.or(Types::F128);

pub const RULES: &[Rule] = &[
    Rule::legal(
        &[
            Load,
            Store,
            And,
            Or,
            Xor,
            Select,
            Splat,
            InsertLane,
            ExtractLane,
        ],
        ALL,
    ),
    Rule::legal(&[Bitcast], BITS_OF_64).with(BITS_OF_64),
    Rule::legal(&[Bitcast], BITS_OF_128).with(BITS_OF_128),
    Rule::legal(&[Subvector], Types::V64).with(Types::V128),
    Rule::legal(&[Concat], Types::V128).with(Types::V64),
    Rule::custom(&[Shuffle], ALL),
    // Floats.
    Rule::legal(
        &[
            FAdd, FSub, FMul, FDiv, Fma, Sqrt, FNeg, FAbs, MinNum, MaxNum, Minimum, Maximum,
        ],
        FLOATS,
    ),
    Rule::legal(
        &[Floor, Ceil, FTrunc, Rint, NearbyInt, Round, RoundEven],
        FLOATS,
    ),
    Rule::legal(&[FCmp], FLOATS).float_conditions(&[
        FloatCondition::Oeq,
        FloatCondition::Oge,
        FloatCondition::Ogt,
    ]),
    Rule::legal(TO_FLOAT, SINGLES).with(S),
    Rule::legal(TO_FLOAT, DOUBLES).with(D),
    Rule::custom(TO_FLOAT, DOUBLES).with(short(S)),
    Rule::legal(TO_INT, S).with(SINGLES),
    Rule::legal(TO_INT, D).with(DOUBLES),
    Rule::custom(&[FpToSi, FpToUi], short(S)).with(DOUBLES),
    Rule::legal(&[FpExt], DOUBLES).with(short(SINGLES)),
    Rule::legal(&[FpTrunc], short(SINGLES)).with(DOUBLES),
    // Integers.
    Rule::legal(
        &[
            Add, Sub, Abs, Shl, LShr, AShr, ICmp, SAddSat, UAddSat, SSubSat, USubSat,
        ],
        INTS,
    ),
    Rule::legal(&[Mul, SMin, SMax, UMin, UMax, Ctlz], B.or(H).or(S)),
    Rule::legal(&[CtPop, BitReverse], B),
    Rule::legal(&[CtPop], Types::INTS).needs(super::features::IMPLICIT_NEON),
    Rule::legal(&[ZExt, SExt], H).with(short(B)),
    Rule::legal(&[ZExt, SExt], S).with(short(H)),
    Rule::legal(&[ZExt, SExt], D).with(short(S)),
    Rule::legal(&[Trunc], short(B)).with(H),
    Rule::legal(&[Trunc], short(H)).with(S),
    Rule::legal(&[Trunc], short(S)).with(D),
    Rule::custom(&[Mul, CtPop, BitReverse], INTS),
    // No instruction reduces two lanes.
    Rule::custom(&[SignMask], B.or(H).or(S.and(Types::V128))),
    Rule::custom(&[Reduce], B.or(H).or(S.and(Types::V128)))
        .reductions(&[Add, SMin, SMax, UMin, UMax]),
];

/// The bits that say how wide lanes are.
fn size_field(lane_bytes: u32) -> u32 {
    lane_bytes.trailing_zeros() << 22
}

pub fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let bytes = Type::I8.with_lanes(ty.bytes());
    let wide = Type::I64.with_lanes(2);
    Lowering::Replace(match node.opcode {
        Shuffle => shuffle::lower(dag, node),
        // Lanes of 64 bits have only the widening multiplication.
        Mul => {
            let is_widened = |value| dag.ty(dag.node(value).args[0]) == Type::I32.with_lanes(2);
            let widens = matches!((dag.opcode(a), dag.opcode(b)), (ZExt, ZExt) | (SExt, SExt));
            return if widens && is_widened(a) && is_widened(b) {
                Lowering::Keep
            } else {
                Lowering::Expand
            };
        }
        SiToFp | UiToFp => {
            nest!(dag.cast(
                node.opcode,
                ty,
                dag.cast(if node.opcode == SiToFp { SExt } else { ZExt }, wide, a)
            ))
        }
        FpToSi | FpToUi => nest!(dag.cast(Trunc, ty, dag.cast(node.opcode, wide, a))),
        BitReverse => nest!(dag.bitcast(
            ty,
            dag.unary(BitReverse, dag.bitcast(bytes, dag.unary(BSwap, a)))
        )),
        CtPop => {
            let counts = nest!(dag.unary(CtPop, dag.bitcast(bytes, a)));
            let sizes = [1, 2, 4]
                .into_iter()
                .take_while(|&size| size < ty.lane().bytes());
            sizes.fold(counts, |counts, size| {
                dag.make(
                    Target,
                    ty,
                    &[counts],
                    Special::AddPairsLong.aux(size_field(size)),
                )
            })
        }
        SignMask => sign_mask(dag, a),
        Reduce => reduce(dag, Opcode::from_raw(node.detail()), a),
        _ => return Lowering::Expand,
    })
}

fn reduce(dag: &mut Dag<'_>, opcode: Opcode, vector: Val) -> Val {
    let kind = match opcode {
        SMin => Special::SMinAcross,
        SMax => Special::SMaxAcross,
        UMin => Special::UMinAcross,
        UMax => Special::UMaxAcross,
        _ => Special::AddAcross,
    };
    let ty = dag.ty(vector);
    nest!(dag.lane(
        dag.make(
            Target,
            ty,
            &[vector],
            kind.aux(size_field(ty.lane().bytes()))
        ),
        0
    ))
}

/// Gives each negative lane its own bit, and adds them up. Sixteen bytes pair up into wider lanes
/// first.
fn sign_mask(dag: &mut Dag<'_>, vector: Val) -> Val {
    let ty = dag.ty(vector);
    let weights = dag.constant_from(ty, &|_, lane, _| 1 << (lane % 8));
    let mut bits = nest!(dag.and(dag.sign_fill(vector), weights));
    if ty.lanes() == 16 {
        let paired = dag.shuffle_from(bits, bits, 16, &|_, byte| byte / 2 + byte % 2 * 8);
        bits = dag.bitcast(Type::I16.with_lanes(8), paired);
    }
    let total = reduce(dag, Add, bits);
    dag.resize(total, Type::I32, Extension::Zero)
}
