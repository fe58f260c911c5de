//! Machines that exist only here, chosen so that every generic path runs on one of them.

use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Hooks, Lowering, Node};
use dagling_core::target::legality::{Action, Description, Legality, Rule, Types};
use dagling_core::{FloatCondition as F, IntCondition as I, Opcode, Type};

const BASICS: &[Opcode] = &[Add, Sub, And, Or, Xor, Shl, LShr, AShr];
const FLOAT_BASICS: &[Opcode] = &[FAdd, FSub, FMul, FDiv, Sqrt];
const NARROW: Types = Types::I8.or(Types::I16);
const SIGNED_AND_WIDE: Types = Types::INTS.or(Types::FLOATS);

/// The least that a target may have: 32 bits, no floats, strict alignment.
const BARE: Description = Description {
    rules: &[
        Rule::legal(BASICS, Types::I32),
        Rule::legal(&[Load, Store, Fence], Types::ANY),
        Rule::legal(&[LoadZExt, StoreTrunc], Types::I32).with(NARROW),
        Rule::legal(&[ICmp], Types::I32).int_conditions(&[I::Eq, I::Ult]),
    ],
    ..Description::BASE
};

/// 32-bit limbs beside doubles in one register, with carries and calls for long shifts.
const CARRYING: Description = Description {
    types: &[(Types::I32.or(Types::FLOATS), 0)],
    rules: &[
        Rule::legal(BASICS, Types::I32),
        Rule::legal(&[Load, Store, Select, Fence], Types::ANY),
        Rule::legal(&[LoadZExt, LoadSExt, StoreTrunc, SExtInReg], Types::I32).with(NARROW),
        Rule::legal(
            &[
                Mul,
                UMulHigh,
                UDiv,
                SDiv,
                Ctlz,
                RotR,
                UAddOverflow,
                USubOverflow,
                AddCarry,
                SubBorrow,
            ],
            Types::I32,
        ),
        Rule::legal(&[ICmp], Types::I32).int_conditions(&[I::Ne, I::Sgt]),
        Rule::custom(&[BSwap, Abs], Types::I32.or(Types::I64)),
        Rule::new(Action::Libcall, &[Shl, LShr, AShr, Mul], Types::I64),
        Rule::new(Action::Libcall, &[MinNum, MaxNum], Types::FLOATS),
        Rule::legal(FLOAT_BASICS, Types::FLOATS),
        Rule::legal(&[FCmp], Types::FLOATS).float_conditions(&[F::Oeq, F::Ogt, F::Oge]),
        Rule::legal(&[SiToFp, FpToSi, FpExt, FpTrunc], Types::ANY),
    ],
    runtime_int_bits: 128,
    long_double: Type::F128,
    ..Description::BASE
};

const CARRYING_HOOKS: Hooks = Hooks {
    lower: lower_on_carrying,
    evaluate: Some(swap_bytes_of_pair),
    ..Hooks::NONE
};

/// Gives each of the three answers, and uses a node of its own on a type that is yet to be split.
fn lower_on_carrying(dag: &mut Dag, node: &Node) -> Lowering {
    match (node.opcode, node.ty) {
        (Abs, Type::I32) => Lowering::Keep,
        (BSwap, Type::I64) => {
            let parts = [0, 1].map(|index| dag.part(node.args[0], index));
            let swapped = dag.make(Opcode::Target, Type::I32, &parts, 0);
            Lowering::Replace(dag.join(Type::I64, &mut |dag, index| {
                dag.results(swapped)[index as usize]
            }))
        }
        _ => Lowering::Expand,
    }
}

fn swap_bytes_of_pair(_: &Node, operands: &[&[u64]], [low, high]: [&mut [u64]; 2]) -> bool {
    [high[0], low[0]] = [0, 1].map(|index| (operands[index][0] as u32).swap_bytes().into());
    true
}

/// Computes in 64 bits only.
const PROMOTING: Description = Description {
    word: Type::I64,
    types: &[(SIGNED_AND_WIDE, 0)],
    rules: &[
        Rule::legal(
            &[
                Load, Store, Trunc, ZExt, FpExt, FpTrunc, Bitcast, And, Fence,
            ],
            Types::ANY,
        ),
        Rule::legal(&[LoadZExt, StoreTrunc], Types::I32).with(NARROW),
        Rule::legal(BASICS, Types::I64),
        Rule::legal(
            &[Mul, UDiv, SDiv, URem, SRem, CtPop, ICmp, Select],
            Types::I64,
        ),
        Rule::new(Action::Promote, BASICS, Types::I32),
        Rule::new(
            Action::Promote,
            &[
                Mul, UDiv, SDiv, URem, SRem, CtPop, Ctlz, Cttz, BSwap, ICmp, Select,
            ],
            Types::I32,
        ),
        Rule::new(
            Action::Promote,
            &[
                SAddSat,
                UMulHigh,
                SMulOverflow,
                UAddOverflow,
                Abs,
                RotL,
                UMin,
            ],
            Types::I32,
        ),
        Rule::legal(FLOAT_BASICS, Types::F64),
        Rule::legal(&[FCmp], Types::F64).float_conditions(&[F::Oeq, F::Olt, F::Uno]),
        Rule::new(
            Action::Promote,
            &[FAdd, FSub, FMul, FDiv, Sqrt, FCmp, Fma, Floor],
            Types::F32,
        ),
        Rule::legal(&[SiToFp], Types::FLOATS).with(Types::I64),
        Rule::legal(&[FpToSi], Types::I64),
    ],
    widest_atomic: 64,
    long_double: Type::F128,
    va_list_bytes: 8,
    ..Description::BASE
};

const RICH: u32 = 1;
const STORED: Types = Types::F16.or(Types::BF16).or(Types::F128);
const SHORT_LANES: Types = Types::vectors_of(NARROW.or(Types::I32));
const LONG_LANES: Types = Types::INT_VECTORS.without(Types::vectors_of(Types::I8));

/// Like a desktop processor, with one size of vector, or with two and more instructions.
const VECTOR: Description = Description {
    word: Type::I64,
    types: &[
        (SIGNED_AND_WIDE.or(STORED).or(Types::V128), 0),
        (Types::WIDE, RICH),
    ],
    rules: &[
        Rule::legal(
            &[Load, Store, Bitcast, Add, Sub, And, Or, Xor, Fence],
            Types::ANY,
        ),
        Rule::legal(
            &[
                Shuffle,
                Subvector,
                Concat,
                ExtractLane,
                InsertLane,
                SignMask,
            ],
            Types::VECTORS,
        ),
        Rule::legal(&[LoadZExt, LoadSExt, StoreTrunc, SExtInReg], Types::INTS)
            .with(NARROW.or(Types::I32)),
        Rule::legal(
            &[
                Shl, LShr, AShr, RotL, FShl, FShr, Mul, UMulWide, SMulWide, UDivRem, SDivRem, ICmp,
            ],
            Types::INTS,
        ),
        Rule::legal(
            &[Trunc, ZExt, SExt, AnyExt, BSwap, SAddOverflow, SMulOverflow],
            Types::INTS,
        ),
        Rule::legal(&[AtomicLoad, AtomicStore, AtomicRmw, CmpXchg], Types::INTS),
        Rule::legal(&[Select], SIGNED_AND_WIDE.or(STORED)),
        Rule::legal(FLOAT_BASICS, Types::FLOATS.or(Types::FLOAT_VECTORS)),
        Rule::legal(&[FCmp], Types::FLOATS).float_conditions(&[F::Ogt, F::Oge, F::Ueq, F::Uno]),
        Rule::legal(&[FCmp], Types::FLOAT_VECTORS).float_conditions(&[
            F::Oeq,
            F::Olt,
            F::Ole,
            F::Uno,
        ]),
        Rule::legal(&[SiToFp, FpToSi, FpExt, FpTrunc], SIGNED_AND_WIDE).with(SIGNED_AND_WIDE),
        Rule::legal(&[SiToFp], Types::FLOAT_VECTORS).with(Types::vectors_of(Types::I32)),
        Rule::legal(&[FpToSi], Types::vectors_of(Types::I32)),
        Rule::legal(&[FpExt, FpTrunc], Types::FLOAT_VECTORS),
        Rule::legal(&[ICmp], SHORT_LANES).int_conditions(&[I::Eq, I::Sgt]),
        Rule::legal(&[ShlBy, LShrBy], LONG_LANES),
        Rule::legal(&[AShrBy], LONG_LANES.and(SHORT_LANES)),
        Rule::legal(
            &[Mul, UMulHigh, SMin, UAddSat],
            Types::vectors_of(Types::I16),
        ),
        Rule::legal(
            &[ZExt, SExt, Select, Splat, BuildVector, ICmp, Abs, UMin],
            Types::VECTORS,
        )
        .needs(RICH),
        Rule::legal(&[Mul, Shl, LShr, AShr], LONG_LANES).needs(RICH),
        Rule::legal(&[Trunc], Types::V128)
            .with(Types::WIDE)
            .needs(RICH),
        Rule::legal(&[Reduce], Types::V128)
            .reductions(&[Add, UMin])
            .needs(RICH),
        Rule::legal(&[Ctlz, Cttz, CtPop], Types::INTS).needs(RICH),
    ],
    unaligned: Types::ANY,
    widest_atomic: 64,
    runtime_int_bits: 128,
    long_double: Type::F80,
    has_sincos: true,
    va_list_bytes: 24,
    ..Description::BASE
};

/// Has vector registers of two sizes, and can do next to nothing with them.
const STORING: Description = Description {
    types: &[(
        Types::INTS
            .or(Types::F16)
            .or(Types::V64.or(Types::V128).and(SHORT_LANES)),
        0,
    )],
    rules: &[
        Rule::legal(BASICS, Types::INTS),
        Rule::legal(&[Load, Store, Fence], Types::ANY),
        Rule::legal(&[ICmp, Select, Mul, Trunc, ZExt], Types::INTS),
        Rule::legal(&[LoadZExt, StoreTrunc], Types::I32).with(NARROW),
    ],
    ..Description::BASE
};

pub struct Target {
    pub name: &'static str,
    pub legality: Legality,
    pub hooks: Hooks,
}

pub static TARGETS: [Target; 6] = [
    Target {
        name: "bare",
        legality: Legality::new(&BARE, 0),
        hooks: Hooks::NONE,
    },
    Target {
        name: "carrying",
        legality: Legality::new(&CARRYING, 0),
        hooks: CARRYING_HOOKS,
    },
    Target {
        name: "promoting",
        legality: Legality::new(&PROMOTING, 0),
        hooks: Hooks::NONE,
    },
    Target {
        name: "vector",
        legality: Legality::new(&VECTOR, 0),
        hooks: Hooks::NONE,
    },
    Target {
        name: "rich",
        legality: Legality::new(&VECTOR, RICH),
        hooks: Hooks::NONE,
    },
    Target {
        name: "storing",
        legality: Legality::new(&STORING, 0),
        hooks: Hooks::NONE,
    },
];
