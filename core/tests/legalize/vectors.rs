//! Operations that move lanes and bits.

use dagling_core::{Opcode::*, Type};

use crate::floats::FLOATS;
use crate::integers::{SCALARS, VECTORS};
use crate::program::Program;
use crate::values::{Bits, Random, types};

pub fn all_types() -> Vec<Type> {
    [SCALARS, VECTORS, FLOATS, "v3i1 v40i1 v128i8 v4i24 v3f80"]
        .into_iter()
        .flat_map(types)
        .collect()
}

fn all_vectors() -> impl Iterator<Item = Type> {
    all_types().into_iter().filter(|ty| ty.is_vector())
}

fn check(program: Program, random: &mut Random) {
    program.check(&program.sample(random, 3));
}

#[test]
fn selects_and_freezes() {
    let mut random = Random::seeded(7);
    for ty in all_types() {
        check(Program::single(Freeze, ty, &[ty], 0), &mut random);
        for condition in [Type::I1, ty.with_lane(Type::I1)] {
            check(
                Program::single(Select, ty, &[condition, ty, ty], 0),
                &mut random,
            );
        }
    }
}

#[test]
fn shuffles() {
    let mut random = Random::seeded(8);
    for ty in all_vectors() {
        let n = ty.lanes();
        let start = random.below(ty.lanes());
        let masks: [Vec<u32>; 8] = [
            (0..n).rev().collect(),
            vec![start; n as usize],
            (start..start + n).collect(),
            (0..n).map(|lane| lane / 2 + lane % 2 * n).collect(),
            (n / 2..n).collect(),
            (0..2 * n).collect(),
            (0..n).map(|_| random.below(2 * n)).collect(),
            (0..1 + random.below(40))
                .map(|_| random.below(2 * n))
                .collect(),
        ];
        for mask in masks {
            let mut program = Program::default();
            let operands = [program.input(ty), program.input(ty)];
            let result =
                program.shuffle(operands, mask.into_iter().map(|lane| lane as u16).collect());
            check(program.returning(result), &mut random);
        }
    }
}

#[test]
fn lanes() {
    let mut random = Random::seeded(9);
    for ty in all_vectors() {
        check(Program::single(Splat, ty, &[ty.lane()], 0), &mut random);
        check(
            Program::single(BuildVector, ty, &vec![ty.lane(); ty.lanes() as usize], 0),
            &mut random,
        );
        for is_constant in [false, true] {
            let mut program = Program::default();
            let position = Bits::new(Type::I16, random.below(ty.lanes()).into());
            let vector = program.input(ty);
            let scalar = program.input(ty.lane());
            let variable = program.input(Type::I16);
            let index = if is_constant {
                program.constant(position.clone())
            } else {
                variable
            };
            let inserted = program.apply(InsertLane, ty, &[vector, scalar, index], 0);
            let extracted = program.apply(ExtractLane, ty.lane(), &[vector, index], 0);
            let row = vec![random.sample(ty), random.sample(ty.lane()), position];
            program
                .returning(inserted)
                .returning(extracted)
                .check(&[row]);
        }
    }
}

#[test]
fn reductions() {
    let mut random = Random::seeded(10);
    for ty in all_vectors().filter(|ty| ty.lane() != Type::F80) {
        let unordered = if ty.is_int() {
            &[Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax][..]
        } else {
            &[Minimum, MaximumNum]
        };
        for &opcode in unordered {
            check(
                Program::single(Reduce, ty.lane(), &[ty], opcode as u32),
                &mut random,
            );
        }
        for opcode in [FAdd, FMul].into_iter().filter(|_| ty.is_float()) {
            check(
                Program::single(ReduceOrdered, ty.lane(), &[ty.lane(), ty], opcode as u32),
                &mut random,
            );
        }
    }
}

#[test]
fn bitcasts() {
    let mut random = Random::seeded(11);
    let families = [
        "i3 v3i1 v1i3",
        "i16 f16 bf16 v2i8 v16i1 v1f16 v1i16",
        "i24 v3i8 v24i1 v2i12",
        "i32 f32 v4i8 v2f16 v32i1 v1f32",
        "i64 f64 v2i32 v2f32 v8i8 v4f16 v64i1 v1i64",
        "i65 v5i13",
        "i80 f80 v5i16 v2i40",
        "i96 v3i32 v6i16 v3f32 v4i24 v2i48",
        "i128 f128 v2i64 v4f32 v16i8 v8bf16 v128i1 v1i128",
        "i256 v2f128 v4f64 v32i8 v2i128",
        "i384 v12i32 v48i8 v3i128",
    ];
    for family in families.map(types) {
        for (&from, &to) in family
            .iter()
            .flat_map(|from| family.iter().map(move |to| (from, to)))
        {
            check(Program::single(Bitcast, to, &[from], 0), &mut random);
        }
    }
}

#[test]
fn the_longest_vectors() {
    let mut random = Random::seeded(12);
    let [bytes, words] = [Type::I8, Type::I64].map(|lane| lane.vector(1024).unwrap());
    for program in [
        Program::single(SExt, words, &[bytes], 0),
        Program::single(Trunc, bytes, &[words], 0),
        Program::single(Reduce, Type::I64, &[words], Add as u32),
    ] {
        program.check(&program.sample(&mut random, 1));
    }
}
