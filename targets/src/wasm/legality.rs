//! Which operations WebAssembly has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those.

use super::features::*;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::ir::{AtomicOp, FloatCondition};
use dagling_core::target::legality::{Description, Rule, Types};

const INTS: Types = Types::INTS;
const FLOATS: Types = Types::FLOATS;
const NARROW: Types = Types::I8.or(Types::I16);
const NUMBERS: Types = INTS.or(FLOATS);

pub const FLOAT_CONDITIONS: &[FloatCondition] = {
    use FloatCondition::*;
    &[Oeq, Une, Olt, Ogt, Ole, Oge]
};

const UPDATES: &[AtomicOp] = {
    use AtomicOp::*;
    &[Exchange, Add, Sub, And, Or, Xor]
};

pub static THREADED: Description = Description {
    has_one_thread: false,
    widest_atomic: 64,
    ..ALONE
};
pub static DESCRIPTION: Description = ALONE;

/// Without atomics there is one thread, so an access of any width is atomic.
const ALONE: Description = Description {
    word: Type::I32,
    types: &[
        (NUMBERS, 0),
        (Types::V128, SIMD128),
        (Types::REFERENCES, REFERENCE_TYPES),
    ],
    rules: &RULES,
    unaligned: Types::ANY,
    offsets_wrap: false,
    keeps_divisions: true,
    has_one_thread: true,
    widest_atomic: 128,
    runtime_int_bits: 128,
    long_double: Type::F128,
    ..Description::BASE
};

legality_rules!(RULES = SCALAR_RULES, super::vector::RULES);

const SCALAR_RULES: &[Rule] = &[
    // Integers.
    Rule::legal(
        &[
            Add, Sub, Mul, UDiv, SDiv, URem, SRem, And, Or, Xor, Shl, LShr, AShr, RotL, RotR, ICmp,
        ],
        INTS,
    ),
    Rule::legal(&[Ctlz, Cttz, CtPop], INTS),
    Rule::legal(&[Trunc, ZExt, SExt], INTS).with(INTS),
    Rule::legal(&[SExtInReg, LoadZExt, LoadSExt, StoreTrunc], INTS).with(NARROW.or(Types::I32)),
    Rule::legal(&[Load, Store], NUMBERS),
    Rule::legal(&[Select], NUMBERS.or(Types::REFERENCES)),
    // Floats.
    Rule::legal(
        &[
            FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs, CopySign, Minimum, Maximum,
        ],
        FLOATS,
    ),
    Rule::legal(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven], FLOATS),
    Rule::legal(&[FCmp], FLOATS).float_conditions(FLOAT_CONDITIONS),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
    Rule::legal(&[SiToFp, UiToFp], FLOATS).with(INTS),
    Rule::legal(&[FpToSi, FpToUi], INTS).with(FLOATS),
    Rule::legal(&[FpToSiSat, FpToUiSat], INTS)
        .with(FLOATS)
        .needs(NONTRAPPING_FPTOINT),
    Rule::legal(&[Bitcast], NUMBERS).with(NUMBERS),
    // Atomics and the system.
    Rule::legal(&[AtomicLoad, AtomicStore, CmpXchg], INTS)
        .with(INTS.or(NARROW))
        .needs(ATOMICS),
    Rule::legal(&[AtomicRmw], INTS)
        .with(INTS.or(NARROW))
        .atomic_operations(UPDATES)
        .needs(ATOMICS),
    Rule::custom(&[AtomicLoad, AtomicStore, CmpXchg], INTS).with(INTS.or(NARROW)),
    Rule::custom(&[AtomicLoad, AtomicStore, CmpXchg], Types::I128),
    Rule::legal(&[Fence, Trap, VaStart, StackRestore], Types::VOID),
    Rule::legal(&[DynamicAlloca, StackSave, ThreadLocal], Types::I32),
    Rule::custom(&[FrameAddress, ReturnAddress], Types::I32),
];
