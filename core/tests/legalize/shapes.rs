//! What the legal DAG looks like, and how legalization fails.

use std::mem::MaybeUninit;

use dagling_core::dag::{Dag, Node};
use dagling_core::ir::Shape;
use dagling_core::{Arena, ErrorKind, IntCondition, Opcode, Opcode::*, Runtime, Type};

use crate::integers::targets_for;
use crate::program::{Program, access_at, with_dag};
use crate::targets::{TARGETS, Target};
use crate::values::{Bits, types};
use crate::vectors::all_types;

static VECTOR: &Target = &TARGETS[3];

/// The operations of the legal DAG, with each routine by its name.
fn operations(target: &Target, program: &Program) -> String {
    with_dag(target, |dag| {
        program.build(dag).unwrap();
        let name = |node: &Node| match node.opcode {
            Input | Export | Const | Undef | Argument | Global | CallResult | Temporary => None,
            Call => Some(Runtime::from_raw(dag.node(node.args[0]).aux as u16).to_string()),
            opcode => Some(opcode.name().into()),
        };
        dag.live_nodes()
            .filter_map(|(_, node)| name(node))
            .collect::<Vec<String>>()
            .join(" ")
    })
}

/// Every lanewise opcode at `ty`, as a program.
fn lanewise_programs(ty: Type) -> impl Iterator<Item = (Opcode, Program)> {
    Opcode::ALL.iter().filter_map(move |&opcode| {
        let fits = match opcode.shape() {
            _ if opcode == BSwap => ty.is_int() && ty.lane_bits().is_multiple_of(16),
            Shape::IntUnary
            | Shape::IntBinary
            | Shape::IntTernary
            | Shape::Overflow
            | Shape::FixedPoint => ty.is_int(),
            Shape::FloatUnary | Shape::FloatBinary | Shape::FloatTernary | Shape::FloatPair => {
                ty.is_float()
            }
            _ => false,
        };
        fits.then(|| {
            (
                opcode,
                Program::single(opcode, ty, &vec![ty; opcode.inline_operands().unwrap()], 0),
            )
        })
    })
}

#[test]
fn no_pair_of_opcode_and_type_lacks_a_path() {
    let lanes = (1..=70)
        .chain([127, 129, 192, 257])
        .filter_map(Type::int)
        .chain(types("f16 bf16 f32 f64 f128"));
    let short_vectors = lanes
        .clone()
        .step_by(3)
        .map(|lane| lane.with_lanes(2 + lane.bits() % 5));
    for ty in lanes
        .chain(short_vectors)
        .chain(all_types())
        .filter(|ty| ty.lane() != Type::F80)
    {
        for (opcode, program) in lanewise_programs(ty) {
            for target in targets_for(opcode, ty) {
                assert_eq!(
                    with_dag(target, |dag| program.build(dag)),
                    Ok(()),
                    "{opcode:?} {ty} on {}",
                    target.name
                );
            }
        }
    }
}

#[test]
fn running_out_of_memory_anywhere_is_an_error() {
    let mut buffer = vec![MaybeUninit::uninit(); 12_000];
    for ty in types("i65 v3i13 v3f16 f128") {
        for (index, (opcode, program)) in lanewise_programs(ty).enumerate() {
            for target in [0, 3]
                .map(|at| &TARGETS[at])
                .into_iter()
                .filter(|_| !targets_for(opcode, ty).is_empty())
            {
                for size in (8 * index..buffer.len()).step_by(328) {
                    let mut arena = Arena::new(&mut buffer[..size]);
                    match program
                        .build(&mut Dag::new(
                            arena.reset(),
                            &target.legality,
                            &target.hooks,
                        ))
                        .map_err(|fault| fault.0.0)
                    {
                        Err(ErrorKind::OutOfMemory) => {}
                        Err(ErrorKind::Unsupported)
                            if matches!(opcode, UDiv | SDiv | URem | SRem) =>
                        {
                            break;
                        }
                        Err(kind) => panic!("{kind:?}: {opcode:?} {ty} in {size} bytes"),
                        Ok(()) => break,
                    }
                }
            }
        }
    }
}

#[test]
fn routines_have_their_usual_names() {
    let name = |target: usize, opcode, names: &str| {
        let types = types(names);
        operations(
            &TARGETS[target],
            &Program::single(opcode, types[0], &types[1..], 0),
        )
    };
    assert_eq!(name(0, SRem, "i64 i64 i64"), "__moddi3");
    assert_eq!(name(0, FMul, "f32 f32 f32"), "__mulsf3");
    assert_eq!(name(0, FpToUi, "i64 f64"), "__fixunsdfdi");
    assert_eq!(name(0, UiToFp, "f32 i32"), "__floatunsisf");
    assert_eq!(name(3, UDiv, "i128 i128 i128"), "__udivti3");
    assert_eq!(name(3, FpTrunc, "f16 f64"), "__truncdfhf2");
    assert_eq!(name(3, FRem, "f80 f80 f80"), "fmodl");
    assert_eq!(name(3, Sqrt, "f128 f128"), "sqrtf128");
    assert_eq!(name(1, Sqrt, "f128 f128"), "sqrtl");
}

#[test]
fn a_sine_and_its_cosine_share_a_call() {
    let mut program = Program::default();
    let angle = program.input(Type::F32);
    let [cosine, sine] = [Cos, Sin].map(|opcode| program.apply(opcode, Type::F32, &[angle], 0));
    assert_eq!(
        operations(VECTOR, &program.returning(cosine).returning(sine)),
        "add sincosf load load"
    );
}

#[test]
fn a_quotient_and_its_remainder_share_a_division() {
    let mut program = Program::default();
    let operands = [program.input(Type::I64), program.input(Type::I64)];
    let [quotient, remainder] =
        [SDiv, SRem].map(|opcode| program.apply(opcode, Type::I64, &operands, 0));
    assert_eq!(
        operations(VECTOR, &program.returning(quotient).returning(remainder)),
        "sdivrem"
    );
}

#[test]
fn narrow_loads_need_no_extensions() {
    for (extension, expected) in [(ZExt, "load_zext"), (SExt, "load_sext")] {
        let mut program = Program::default();
        let address = program.address(0);
        let byte = program.apply(Load, Type::I8, &[address], access_at(0));
        let wide = program.apply(extension, Type::I64, &[byte], 0);
        assert_eq!(operations(VECTOR, &program.returning(wide)), expected);
    }
}

#[test]
fn a_widening_multiplication_is_one_instruction() {
    for (extension, expected) in [(ZExt, "umul_wide"), (SExt, "smul_wide")] {
        let mut program = Program::default();
        let factors = [(); 2]
            .map(|()| program.input(Type::I64))
            .map(|x| program.apply(extension, Type::I128, &[x], 0));
        let product = program.apply(Mul, Type::I128, &factors, 0);
        assert_eq!(operations(VECTOR, &program.returning(product)), expected);
    }
}

#[test]
#[cfg(feature = "simd")]
fn masks_stay_in_wide_lanes() {
    let mut program = Program::default();
    let ty = Type::I32.with_lanes(16);
    let a = program.input(ty);
    let b = program.constant(Bits::new(ty, 7));
    let below = program.apply(
        ICmp,
        ty.with_lane(Type::I1),
        &[a, b],
        IntCondition::Slt as u32,
    );
    let chosen = program.apply(Select, ty, &[below, a, b], 0);
    assert_eq!(
        operations(&TARGETS[4], &program.returning(chosen)),
        "icmp icmp select select"
    );
}

#[test]
fn wide_shifts_grow_linearly() {
    let nodes = |bits: u32| {
        let ty = Type::int(bits).unwrap();
        operations(&TARGETS[0], &Program::single(AShr, ty, &[ty, ty], 0))
            .split(' ')
            .count()
    };
    assert!(nodes(4096) < 5 * nodes(1024));
}
