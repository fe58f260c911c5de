//! Which operations AArch64 has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those.

use super::features::*;
use crate::shared::arm::FLAGGED;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::ir::AtomicOp;
use dagling_core::target::legality::{Description, Rule, Types};

const INTS: Types = Types::INTS;
const FLOATS: Types = Types::FLOATS;
const NARROW: Types = Types::I8.or(Types::I16);
const HALVES: Types = Types::F16.or(Types::BF16);
const SCALARS: Types = INTS.or(FLOATS).or(HALVES).or(Types::F128);
const VECTORS: Types = Types::V64.or(Types::V128);

const UPDATES: &[AtomicOp] = {
    use AtomicOp::*;
    &[
        Exchange, Add, Sub, And, Or, Xor, SMax, SMin, UMax, UMin, Nand,
    ]
};
const OUTLINED_UPDATES: &[AtomicOp] = UPDATES.split_at(6).0;

pub static DESCRIPTION: Description = Description {
    unaligned: Types::ANY,
    ..ALIGNED
};
/// With the MMU off, all memory is device memory, which faults on an unaligned access.
pub static STRICT: Description = ALIGNED;

const ALIGNED: Description = Description {
    word: Type::I64,
    types: &[(INTS, 0), (SCALARS.or(VECTORS), FLOAT_UNIT)],
    rules: &RULES,
    widest_atomic: 128,
    runtime_int_bits: 128,
    long_double: Type::F128,
    has_sincos: true,
    va_list_bytes: 32,
    multiplies_halves: true,
    steps_pointers: true,
    ..Description::BASE
};

legality_rules!(RULES = SCALAR_RULES, super::vector::RULES);

const SCALAR_RULES: &[Rule] = &[
    // Integers.
    Rule::legal(
        &[
            Add, Sub, Mul, UDiv, SDiv, And, Or, Xor, Shl, LShr, AShr, RotL, RotR, ICmp,
        ],
        INTS,
    ),
    Rule::legal(
        &[
            Abs, BSwap, BitReverse, Ctlz, Cttz, UMulHigh, SMulHigh, AddCarry, SubBorrow,
        ],
        INTS,
    ),
    Rule::legal(
        &[SAddOverflow, UAddOverflow, SSubOverflow, USubOverflow],
        INTS,
    ),
    Rule::custom(&[FShl, FShr], INTS),
    Rule::legal(&[Trunc, ZExt, SExt, AnyExt], INTS).with(INTS),
    Rule::legal(&[SExtInReg, LoadZExt, LoadSExt, StoreTrunc], INTS).with(NARROW.or(Types::I32)),
    Rule::legal(&[Load, Store, Select], SCALARS),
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
    Rule::legal(&[FCmp], FLOATS).float_conditions(FLAGGED),
    Rule::legal(&[FpExt, FpTrunc], FLOATS.or(Types::F16)).with(FLOATS.or(Types::F16)),
    Rule::legal(&[SiToFp, UiToFp], FLOATS).with(INTS),
    Rule::legal(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRound], INTS).with(FLOATS),
    Rule::legal(&[Bitcast], INTS.or(FLOATS)).with(INTS.or(FLOATS)),
    Rule::legal(&[Bitcast], HALVES).with(Types::I32),
    Rule::legal(&[Bitcast], Types::I32).with(HALVES),
    // Atomics and the system.
    Rule::legal(&[CmpXchg], INTS)
        .with(INTS.or(NARROW))
        .needs(LSE),
    Rule::legal(&[AtomicRmw], INTS)
        .with(INTS.or(NARROW))
        .atomic_operations(UPDATES)
        .needs(LSE),
    Rule::custom(&[CmpXchg], INTS)
        .with(INTS.or(NARROW))
        .needs(OUTLINE_ATOMICS),
    Rule::custom(&[AtomicRmw], INTS)
        .with(INTS.or(NARROW))
        .atomic_operations(OUTLINED_UPDATES)
        .needs(OUTLINE_ATOMICS),
    Rule::legal(&[AtomicLoad, AtomicStore, CmpXchg], INTS).with(INTS.or(NARROW)),
    Rule::legal(&[AtomicRmw], INTS)
        .with(INTS.or(NARROW))
        .atomic_operations(UPDATES),
    Rule::custom(&[AtomicLoad, AtomicStore, CmpXchg], Types::I128),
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
    Rule::custom(&[VaArg], SCALARS.or(NARROW).or(Types::I128).or(VECTORS)),
];
