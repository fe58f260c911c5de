//! SIMD128: which vector operations are instructions, and how the others are made from them.

mod build;
mod narrow;
pub mod predicates;

use super::legality::FLOAT_CONDITIONS;
pub use build::by_swizzle;
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Lowering, Node};
use dagling_core::ir::IntCondition;
use dagling_core::target::legality::{Rule, Types};

const ALL: Types = Types::V128;
const INTS: Types = Types::INT_VECTORS;
const FLOATS: Types = Types::FLOAT_VECTORS;
const B: Types = Types::vectors_of(Types::I8);
const H: Types = Types::vectors_of(Types::I16);
const S: Types = Types::vectors_of(Types::I32);
const D: Types = Types::vectors_of(Types::I64);

const SIGNED_CONDITIONS: &[IntCondition] = {
    use IntCondition::*;
    &[Eq, Ne, Slt, Sgt, Sle, Sge]
};

/// The target's own nodes, each one instruction. The kind is a node's detail.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Special {
    Swizzle,
    NarrowSigned,
    NarrowUnsigned,
}

pub const RULES: &[Rule] = &[
    Rule::legal(&[Load, Store, Select, Splat, InsertLane, ExtractLane], ALL),
    Rule::legal(&[Bitcast], ALL).with(ALL),
    Rule::custom(&[Shuffle], B.or(H)),
    Rule::legal(&[Shuffle], ALL),
    Rule::custom(&[BuildVector], ALL),
    // Integers.
    Rule::legal(
        &[Add, Sub, Abs, And, Or, Xor, ShlBy, LShrBy, AShrBy, SignMask],
        INTS,
    ),
    Rule::legal(&[Mul], H.or(S).or(D)),
    Rule::legal(&[SMin, SMax, UMin, UMax, ICmp], B.or(H).or(S)),
    Rule::legal(&[ICmp], D).int_conditions(SIGNED_CONDITIONS),
    Rule::legal(&[SAddSat, UAddSat, SSubSat, USubSat], B.or(H)),
    Rule::legal(&[CtPop], B),
    Rule::legal(&[ZExt, SExt], H).with(B),
    Rule::legal(&[ZExt, SExt], S).with(H),
    Rule::legal(&[ZExt, SExt], D).with(S),
    // Floats.
    Rule::legal(
        &[FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs, Minimum, Maximum],
        FLOATS,
    ),
    Rule::legal(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven], FLOATS),
    Rule::legal(&[FCmp], FLOATS).float_conditions(FLOAT_CONDITIONS),
    Rule::legal(&[SiToFp, UiToFp], FLOATS).with(S),
    Rule::legal(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat], S).with(FLOATS),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
];

pub fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        Shuffle => narrow::truncation(dag, node).map_or(Lowering::Keep, Lowering::Replace),
        BuildVector => Lowering::Replace(build::cheapest(dag, node)),
        _ => Lowering::Expand,
    }
}
