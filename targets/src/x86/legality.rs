//! Which operations x86-64 has, at which types.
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
const HALVES: Types = Types::F16.or(Types::BF16);
/// Floats that registers hold, but no instruction computes with.
const STORED_FLOATS: Types = HALVES.or(Types::F128);
const SCALARS: Types = INTS.or(FLOATS).or(STORED_FLOATS);

const ORDERINGS: &[FloatCondition] = FloatCondition::ALL.split_at(15).0.split_at(1).1;

pub static DESCRIPTION: Description = BASELINE;
pub static WITH_CX16: Description = Description {
    widest_atomic: 128,
    ..BASELINE
};

const BASELINE: Description = Description {
    word: Type::I64,
    types: &[
        (INTS, 0),
        (SCALARS.or(Types::V128), SSE2),
        (Types::WIDE, AVX),
    ],
    rules: &RULES,
    unaligned: Types::ANY,
    widest_atomic: 64,
    runtime_int_bits: 128,
    long_double: Type::F80,
    has_sincos: true,
    va_list_bytes: 24,
    steps_pointers: true,
    ..Description::BASE
};

legality_rules!(RULES = SCALAR_RULES, super::vector::RULES);

const SCALAR_RULES: &[Rule] = &[
    // Integers.
    Rule::legal(
        &[
            Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, RotL, RotR, FShl, FShr, Abs, BSwap, Ctlz,
            Cttz, ICmp,
        ],
        INTS,
    ),
    Rule::legal(
        &[
            UDivRem, SDivRem, UMulWide, SMulWide, UMulHigh, SMulHigh, AddCarry, SubBorrow,
        ],
        INTS,
    ),
    Rule::legal(
        &[
            SAddOverflow,
            UAddOverflow,
            SSubOverflow,
            USubOverflow,
            SMulOverflow,
            UMulOverflow,
        ],
        INTS,
    ),
    Rule::legal(&[CtPop], INTS).needs(POPCNT),
    Rule::legal(&[Trunc, ZExt, SExt, AnyExt], INTS).with(INTS),
    Rule::legal(&[SExtInReg, LoadZExt, LoadSExt, StoreTrunc], INTS).with(NARROW.or(Types::I32)),
    Rule::legal(&[Load, Store, Select], SCALARS),
    // Floats.
    Rule::legal(
        &[FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs, CopySign],
        FLOATS,
    ),
    Rule::legal(&[FCmp], FLOATS).float_conditions(ORDERINGS),
    Rule::legal(&[Floor, Ceil, FTrunc, Rint, NearbyInt, RoundEven], FLOATS).needs(SSE41),
    Rule::legal(&[Fma], FLOATS).needs(FMA),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
    Rule::legal(&[FpExt], Types::F32)
        .with(Types::F16)
        .needs(F16C),
    Rule::legal(&[FpTrunc], Types::F16)
        .with(Types::F32)
        .needs(F16C),
    Rule::legal(&[SiToFp], FLOATS).with(INTS),
    Rule::legal(&[FpToSi, LRint], INTS).with(FLOATS),
    Rule::legal(&[Bitcast], INTS.or(FLOATS)).with(INTS.or(FLOATS)),
    Rule::legal(&[Bitcast], HALVES).with(Types::I32),
    Rule::legal(&[Bitcast], Types::I32).with(HALVES),
    Rule::custom(&[FAdd, FSub, FMul, FDiv, Sqrt, FCmp], Types::F80).needs(X87),
    Rule::custom(&[FpExt, SiToFp, UiToFp], Types::F80)
        .with(FLOATS.or(INTS).or(NARROW))
        .needs(X87),
    Rule::custom(&[FpTrunc, FpToSi, FpToUi], FLOATS.or(INTS).or(NARROW))
        .with(Types::F80)
        .needs(X87),
    // Atomics and the system.
    Rule::legal(&[AtomicLoad, AtomicStore, CmpXchg], INTS).with(INTS.or(NARROW)),
    Rule::legal(&[AtomicRmw], INTS)
        .with(INTS.or(NARROW))
        .atomic_operations(&[AtomicOp::Exchange, AtomicOp::Add, AtomicOp::Sub]),
    Rule::custom(&[AtomicLoad, AtomicStore, CmpXchg], Types::I128).needs(CX16),
    Rule::legal(
        &[Fence, Trap, DebugTrap, Prefetch, VaStart, StackRestore],
        Types::VOID,
    ),
    Rule::legal(
        &[
            DynamicAlloca,
            StackSave,
            FrameAddress,
            ReturnAddress,
            ThreadLocal,
            CycleCounter,
        ],
        Types::I64,
    ),
    Rule::legal(&[LoadGuard], Types::I64),
    Rule::custom(
        &[VaArg],
        SCALARS
            .or(NARROW)
            .or(Types::I128)
            .or(Types::F80)
            .or(Types::V128),
    ),
];
