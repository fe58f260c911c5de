//! Which operations Thumb-2 has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those.

use super::features::*;
use crate::shared::arm::FLAGGED;
use dagling_core::Opcode::*;
use dagling_core::ir::AtomicOp;
use dagling_core::target::legality::{Description, Rule, Types};

const INT: Types = Types::I32;
const FLOATS: Types = Types::FLOATS;
const NARROW: Types = Types::I8.or(Types::I16);

const UPDATES: &[AtomicOp] = {
    use AtomicOp::*;
    &[
        Exchange, Add, Sub, And, Or, Xor, SMax, SMin, UMax, UMin, Nand,
    ]
};

const STRICT: Description = Description {
    types: &[(INT, 0), (Types::F32, SINGLE), (Types::F64, DOUBLE)],
    rules: RULES,
    widest_int_alignment: 8,
    has_eabi_runtime: true,
    splits_copies: true,
    ..Description::BASE
};

/// The FPU's loads and stores fault at an address that is not aligned, whatever the others do.
pub const fn description(features: Features) -> &'static Description {
    if features.has(STRICT_ALIGN) {
        &STRICT
    } else {
        &Description {
            unaligned: const { INT.or(NARROW) },
            ..STRICT
        }
    }
}

static RULES: &[Rule] = &[
    // Integers.
    Rule::legal(
        &[
            Add,
            Sub,
            Mul,
            UDiv,
            SDiv,
            And,
            Or,
            Xor,
            Shl,
            LShr,
            AShr,
            RotL,
            RotR,
            ICmp,
            SMin,
            SMax,
            UMin,
            UMax,
            BSwap,
            BitReverse,
            Ctlz,
            Cttz,
            UMulHigh,
            SMulHigh,
            UMulWide,
            SMulWide,
            SAddOverflow,
            UAddOverflow,
            SSubOverflow,
            USubOverflow,
            AddCarry,
            SubBorrow,
        ],
        INT,
    ),
    Rule::legal(&[SAddSat, SSubSat], INT).needs(DSP),
    Rule::custom(&[ICmp], Types::I64),
    Rule::legal(&[SExtInReg, LoadZExt, LoadSExt, StoreTrunc], INT).with(NARROW),
    Rule::legal(&[Load, Store, Select], INT.or(FLOATS)),
    // Floats.
    Rule::legal(&[FAdd, FSub, FMul, FDiv, Sqrt, FNeg, FAbs], FLOATS),
    Rule::legal(&[Fma], FLOATS).needs(FUSED),
    Rule::legal(
        &[
            MinNum, MaxNum, Floor, Ceil, FTrunc, Rint, NearbyInt, Round, RoundEven,
        ],
        FLOATS,
    )
    .needs(ROUNDING),
    Rule::legal(&[FCmp], FLOATS).float_conditions(FLAGGED),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
    Rule::legal(&[SiToFp, UiToFp, Bitcast], FLOATS).with(INT),
    Rule::legal(&[FpToSi, FpToUi, FpToSiSat, FpToUiSat, Bitcast], INT).with(FLOATS),
    // Atomics and the system.
    Rule::legal(&[AtomicLoad, AtomicStore, CmpXchg], INT).with(INT.or(NARROW)),
    Rule::legal(&[AtomicRmw], INT)
        .with(INT.or(NARROW))
        .atomic_operations(UPDATES),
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
        INT,
    ),
];
