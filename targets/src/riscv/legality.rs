//! Which operations RISC-V has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those. `i64` is a legal type only on RV64.

use super::features::*;
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::ir::{AtomicOp, FloatCondition};
use dagling_core::target::legality::{Action, Description, Rule, Types};

const INTS: Types = Types::INTS;
const FLOATS: Types = Types::FLOATS;
const NARROW: Types = Types::I8.or(Types::I16);

/// Those that one comparison decides.
const COMPARED: &[FloatCondition] = {
    use FloatCondition::*;
    &[Oeq, Ogt, Oge, Olt, Ole, Ugt, Uge, Ult, Ule, Une]
};

const UPDATES: &[AtomicOp] = {
    use AtomicOp::*;
    &[Exchange, Add, Sub, And, Or, Xor, SMax, SMin, UMax, UMin]
};

/// Without atomic updates, the runtime may take a lock for them, so loads and stores call it too.
const fn describe(features: u32) -> Description {
    let features = Features(features);
    let word_bits = 8 * features.word_bytes();
    Description {
        word: features.word(),
        types: &[
            (Types::I32, 0),
            (Types::I64, RV64),
            (Types::F32, SINGLE),
            (Types::F64, DOUBLE),
        ],
        rules: RULES,
        passes_by_reference: true,
        prefers_sign_extension: features.is_64_bit(),
        unaligned: if features.has(UNALIGNED) {
            Types::ANY
        } else {
            Types::NONE
        },
        narrowest_atomic: 32,
        widest_atomic: if features.has(ATOMICS) { word_bits } else { 0 },
        runtime_int_bits: 2 * word_bits,
        widest_int_alignment: 2 * features.word_bytes(),
        long_double: Type::F128,
        va_list_bytes: features.word_bytes(),
        steps_pointers: true,
        far_offset: 1 << 11,
        ..Description::BASE
    }
}

/// Each is a constant of its own, so that a target that is one links no other.
pub const fn description(features: Features) -> &'static Description {
    match (
        features.is_64_bit(),
        features.has(ATOMICS | FORCED_ATOMICS),
        features.has(UNALIGNED),
    ) {
        (false, false, false) => &const { describe(RV32) },
        (false, false, true) => &const { describe(RV32 | UNALIGNED) },
        (false, true, false) => &const { describe(RV32 | ATOMICS) },
        (false, true, true) => &const { describe(RV32 | ATOMICS | UNALIGNED) },
        (true, false, false) => &const { describe(RV64) },
        (true, false, true) => &const { describe(RV64 | UNALIGNED) },
        (true, true, false) => &const { describe(RV64 | ATOMICS) },
        (true, true, true) => &const { describe(RV64 | ATOMICS | UNALIGNED) },
    }
}

static RULES: &[Rule] = &[
    // Integers.
    Rule::legal(&[Add, Sub, And, Or, Xor, Shl, LShr, AShr, ICmp], INTS),
    Rule::legal(&[Mul], INTS).needs(MULTIPLY),
    // The runtime of RV64 has no `__mulsi3`.
    Rule::new(Action::Promote, &[Mul], Types::I32).needs(RV64),
    Rule::legal(&[UMulHigh, SMulHigh], Types::I32).needs(MULTIPLY | RV32),
    Rule::legal(&[UMulHigh, SMulHigh], Types::I64).needs(MULTIPLY),
    Rule::legal(&[UDiv, SDiv, URem, SRem], INTS).needs(DIVIDE),
    Rule::legal(
        &[SMin, SMax, UMin, UMax, RotL, RotR, Ctlz, Cttz, CtPop, BSwap],
        INTS,
    )
    .needs(ZBB),
    Rule::legal(&[Trunc, ZExt, SExt, AnyExt], INTS).with(INTS),
    Rule::legal(&[SExtInReg, LoadZExt, LoadSExt, StoreTrunc], INTS).with(NARROW.or(Types::I32)),
    Rule::legal(&[Load, Store, Select], INTS.or(FLOATS)),
    // Floats.
    Rule::legal(
        &[
            FAdd, FSub, FMul, FDiv, Fma, Sqrt, FNeg, FAbs, CopySign, MinNum, MaxNum, MinimumNum,
            MaximumNum,
        ],
        FLOATS,
    ),
    Rule::legal(&[FCmp], FLOATS).float_conditions(COMPARED),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
    Rule::legal(&[SiToFp, UiToFp, Bitcast], FLOATS).with(INTS),
    Rule::legal(&[FpToSi, FpToUi, LRint, LRound, Bitcast], INTS).with(FLOATS),
    // Atomics and the system.
    Rule::legal(&[AtomicLoad, AtomicStore], INTS).with(INTS.or(NARROW)),
    Rule::legal(&[CmpXchg], INTS).with(INTS).needs(ATOMICS),
    Rule::legal(&[AtomicRmw], INTS)
        .with(INTS)
        .atomic_operations(UPDATES)
        .needs(ATOMICS),
    Rule::legal(
        &[Fence, Trap, DebugTrap, VaStart, StackRestore],
        Types::VOID,
    ),
    Rule::legal(
        &[
            DynamicAlloca,
            StackSave,
            FrameAddress,
            ReturnAddress,
            ThreadLocal,
        ],
        INTS,
    ),
    Rule::custom(
        &[VaArg],
        Types::I64.or(Types::F64).or(Types::I128).or(Types::F128),
    )
    .needs(RV32),
];
