//! HVX: which vector operations are instructions, and how the others are made from them.

mod arithmetic;
mod float;
mod lanes;
mod masked;
mod network;
pub mod predicates;
pub mod q_registers;
mod shuffle;

use super::legality::VECTORS as ALL;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::{Dag, Lowering, Node, Val};
use dagling_core::target::legality::{Rule, Types};

const B: Types = Types::vectors_of(Types::I8);
const H: Types = Types::vectors_of(Types::I16);
const W: Types = Types::vectors_of(Types::I32);
const INTS: Types = B.or(H).or(W);
const FLOATS: Types = Types::vectors_of(Types::F32);

pub const RULES: &[Rule] = &[
    Rule::legal(&[Load, Store, And, Or, Xor, Select, Splat], ALL),
    Rule::legal(&[Bitcast], ALL).with(ALL),
    Rule::legal(
        &[
            Add, Sub, Abs, ICmp, SAddSat, UAddSat, SSubSat, USubSat, SMin, SMax,
        ],
        INTS,
    ),
    Rule::legal(&[UMin, UMax], B.or(H)),
    Rule::legal(&[Shl, LShr, AShr, ShlBy, LShrBy, AShrBy, Ctlz], H.or(W)),
    Rule::legal(&[LShrBy], B),
    Rule::legal(&[Mul, CtPop], H),
    Rule::legal(&[RotR], W),
    Rule::custom(
        &[
            Shl, LShr, AShr, Ctlz, Mul, UMulHigh, SMulHigh, CtPop, SignMask,
        ],
        INTS,
    ),
    Rule::custom(&[ZExt, SExt], H).with(B),
    Rule::custom(&[ZExt, SExt], W).with(H),
    Rule::custom(&[Reduce], INTS),
    Rule::custom(
        &[
            Shuffle,
            BuildVector,
            ExtractLane,
            InsertLane,
            MaskedLoad,
            MaskedStore,
        ],
        ALL,
    ),
    Rule::custom(&[SiToFp, UiToFp], FLOATS).with(W),
    Rule::custom(&[FpToSi, FpToUi], W).with(FLOATS),
    Rule::custom(&[FAdd, FSub, FMul, Fma, MinNum, MaxNum], FLOATS),
];

/// The target's own nodes, of one instruction each: see `rules/vector.rules`. Their operands may
/// have any lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Rotate,
    Align,
    AlignLeft,
    Mux,
    Delta,
    ReverseDelta,
    ExtractWord,
    InsertWord,
    SumBytes,
    StoreIf,
    PackEvenB,
    PackOddB,
    PackEvenH,
    PackOddH,
    MixEvenB,
    MixOddB,
    MixEvenH,
    MixOddH,
    /// The rest have two results.
    Interleave,
    Deal,
    UnpackB,
    UnpackUB,
    UnpackH,
    UnpackUH,
    MultiplyUB,
    MultiplyB,
    MultiplyUH,
    MultiplyH,
}

impl Special {
    fn make(self, dag: &mut Dag<'_>, ty: Type, operands: &[Val]) -> Val {
        dag.make(Target, ty, operands, self as u64)
    }

    fn both(self, dag: &mut Dag<'_>, ty: Type, operands: &[Val]) -> [Val; 2] {
        let made = self.make(dag, ty, operands);
        dag.results(made)
    }

    /// The operands of `value`, if it is a result of this node.
    fn operands(self, dag: &Dag<'_>, value: Val) -> Option<[Val; 3]> {
        let node = dag.node(value);
        (node.opcode == Target && node.aux == self as u64).then_some(node.args)
    }
}

/// The vector that is as long as `ty`, in lanes of `lane`.
fn in_lanes(ty: Type, lane: Type) -> Type {
    lane.with_lanes(ty.bits() / lane.bits())
}

/// `vector` as a `ty`, turned so that the byte at `bytes` comes first. Turns in a row become one.
fn rotate(dag: &mut Dag<'_>, ty: Type, vector: Val, bytes: u32) -> Val {
    let earlier = Special::Rotate
        .operands(dag, vector)
        .and_then(|[inner, amount, _]| Some((inner, dag.number(amount)?)));
    let (vector, bytes) = earlier.map_or((vector, bytes), |(inner, amount)| {
        (inner, bytes + amount as u32)
    });
    if bytes.is_multiple_of(ty.bytes()) || dag.is_undef(vector) {
        return dag.bitcast(ty, vector);
    }
    let amount = dag.constant(Type::I32, (bytes % ty.bytes()).into());
    Special::Rotate.make(dag, ty, &[vector, amount])
}

pub fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [a, b, c] = node.args;
    Lowering::Replace(match node.opcode {
        Shuffle => return shuffle::lower(dag, node).map_or(Lowering::Expand, Lowering::Replace),
        BuildVector => lanes::build(dag, node),
        ExtractLane => lanes::extract(dag, node.ty, a, b),
        InsertLane => lanes::insert(dag, a, b, c),
        SignMask => lanes::sign_mask(dag, a),
        Reduce => lanes::reduce(dag, dagling_core::Opcode::from_raw(node.detail()), a),
        MaskedLoad => masked::load(dag, node),
        MaskedStore => masked::store(dag, node),
        SiToFp | UiToFp | FpToSi | FpToUi if dag.strict_floats => return Lowering::Expand,
        SiToFp | UiToFp => float::from_integers(dag, node),
        FpToSi | FpToUi => float::to_integers(dag, node),
        _ if node.ty.is_float() => float::in_scalar_unit(dag, node),
        _ => return arithmetic::lower(dag, node),
    })
}
