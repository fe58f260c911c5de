//! Which operations Thumb-2 has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those.

use super::features::*;
use crate::shared::arm::FLAGGED;
use dagling_core::Opcode::*;
use dagling_core::ir::AtomicOp;
use dagling_core::support::TUNES;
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

/// The FPU's loads and stores fault at an address that is not aligned, whatever the others do.
const fn describe(features: u32) -> Description {
    Description {
        types: &[(INT, 0), (Types::F32, SINGLE), (Types::F64, DOUBLE)],
        rules: RULES,
        splits_copies: true,
        unaligned: if features & STRICT_ALIGN == 0 {
            INT.or(NARROW)
        } else {
            Types::NONE
        },
        has_sync_routines: features & SYNC_ROUTINES != 0,
        widest_int_alignment: 8,
        has_eabi_runtime: true,
        steps_pointers: true,
        ..Description::BASE
    }
}

/// Each is a constant of its own, so that a target that is one links no other.
pub const fn description(features: Features) -> &'static Description {
    match (features.has(STRICT_ALIGN), features.has(SYNC_ROUTINES)) {
        (false, false) => &const { describe(0) },
        (false, true) => &const { describe(SYNC_ROUTINES) },
        (true, false) => &const { describe(STRICT_ALIGN) },
        (true, true) => &const { describe(STRICT_ALIGN | SYNC_ROUTINES) },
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
    Rule::custom(if TUNES { &[ICmp, Add] } else { &[ICmp] }, Types::I64),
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
