//! Which operations Hexagon has, at which types.
//!
//! A `legal` operation must have a pattern in `rules/`, and a `custom` one goes to `lowering.rs`.
//! The core's legalizer expands everything else into those.

use super::features::HVX;
use dagling_core::Opcode::*;
use dagling_core::ir::FloatCondition;
use dagling_core::target::legality::{Description, Rule, Types};

const INTS: Types = Types::INTS;
const FLOATS: Types = Types::FLOATS;
const SCALARS: Types = INTS.or(FLOATS);
const NARROW: Types = Types::I8.or(Types::I16);
pub const VECTORS: Types = Types::WIDE.and(Types::vectors_of(NARROW.or(Types::I32).or(Types::F32)));
pub const MUSL_VA_LIST_BYTES: u32 = 12;

/// All but the two that no single comparison decides.
const COMPARED: &[FloatCondition] = {
    use FloatCondition::*;
    &[Oeq, Ogt, Oge, Olt, Ole, Ord, Uno, Ugt, Uge, Ult, Ule, Une]
};

/// By whether the C library is musl, and then by whether vectors are short.
pub static DESCRIPTIONS: [[Description; 2]; 2] = [
    [describe(4, 128), describe(4, 64)],
    [
        describe(MUSL_VA_LIST_BYTES, 128),
        describe(MUSL_VA_LIST_BYTES, 64),
    ],
];

const fn describe(va_list_bytes: u32, vector_bytes: u32) -> Description {
    Description {
        types: &[(SCALARS, 0), (VECTORS, HVX)],
        wide_vector_bits: 8 * vector_bytes,
        // Fewer lanes do not repay the way from an HVX register to a general one.
        least_lanes: 16,
        passed_layout: super::abi::passed_layout,
        rules: &RULES,
        unaligned: VECTORS,
        masks_short_vectors: true,
        indexes_lanes: true,
        has_signed_shift_amounts: true,
        widest_int_alignment: 8,
        narrowest_atomic: 32,
        widest_atomic: 64,
        has_sincos: va_list_bytes == MUSL_VA_LIST_BYTES,
        va_list_bytes,
        ..Description::BASE
    }
}

legality_rules!(RULES = SCALAR_RULES, super::vector::RULES);

const SCALAR_RULES: &[Rule] = &[
    // Integers.
    Rule::legal(
        &[
            Add, Sub, Mul, And, Or, Xor, Shl, LShr, AShr, ICmp, SMin, SMax, UMin, UMax,
        ],
        INTS,
    ),
    Rule::legal(&[Abs, BSwap, BitReverse, Ctlz, Cttz, CtPop], INTS),
    Rule::legal(&[UMulHigh, SMulHigh, SAddSat, SSubSat], Types::I32),
    Rule::custom(&[RotL, RotR], INTS),
    Rule::legal(&[Trunc, ZExt, SExt, AnyExt], INTS).with(INTS),
    Rule::legal(&[SExtInReg], INTS).with(NARROW.or(Types::I32)),
    Rule::legal(&[LoadZExt, LoadSExt, StoreTrunc], Types::I32).with(NARROW),
    Rule::legal(&[Load, Store, Select], SCALARS),
    Rule::legal(&[Bitcast], SCALARS).with(SCALARS),
    // Floats.
    Rule::legal(&[FAdd, FSub, FNeg, FAbs], FLOATS),
    Rule::legal(&[FMul, Fma, MinNum, MaxNum], Types::F32),
    Rule::legal(&[FCmp], FLOATS).float_conditions(COMPARED),
    Rule::legal(&[FpExt, FpTrunc], FLOATS).with(FLOATS),
    Rule::legal(&[SiToFp, UiToFp], FLOATS).with(INTS),
    Rule::legal(&[FpToSi, FpToUi], INTS).with(FLOATS),
    // Atomics and the system.
    Rule::legal(&[AtomicLoad, AtomicStore], Types::I32).with(NARROW.or(Types::I32)),
    Rule::legal(&[AtomicLoad, AtomicStore], Types::I64).with(Types::I64),
    Rule::legal(&[CmpXchg], INTS).with(INTS),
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
        ],
        Types::I32,
    ),
    Rule::legal(&[CycleCounter], Types::I64),
    Rule::custom(&[VaArg], SCALARS),
];
