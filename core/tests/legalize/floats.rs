//! Float operations and conversions, one at a time.

use dagling_core::ir::Shape;
use dagling_core::{FloatCondition, Opcode, Opcode::*, Type};

use crate::program::Program;
use crate::targets::{TARGETS, Target};
use crate::values::{Bits, Random, types};

pub const FLOATS: &str =
    "f16 bf16 f32 f64 f80 f128 v4f16 v3bf16 v2f32 v3f32 v8f32 v2f64 v5f64 v2f128";

fn check(program: &Program, result: Type, random: &mut Random) {
    let has_x87 = program
        .inputs
        .iter()
        .chain([&result])
        .any(|ty| ty.lane() == Type::F80);
    let is_served =
        |target: &&Target| !has_x87 || target.legality.description.long_double == Type::F80;
    let targets: Vec<&Target> = TARGETS.iter().filter(is_served).collect();
    let rows = program.sample(random, if result.is_vector() { 6 } else { 60 });
    program.check_on(&targets, &rows);
    let mut strict = program.clone();
    strict.strict_floats = true;
    strict.check_optimized(random.pick(&targets), &rows);
}

fn is_transcendental(opcode: Opcode) -> bool {
    (Cbrt as u8..=Log10 as u8).contains(&(opcode as u8)) || matches!(opcode, Pow | Atan2 | SinCos)
}

#[test]
fn arithmetic() {
    let mut random = Random::seeded(4);
    for ty in types(FLOATS) {
        for &opcode in Opcode::ALL {
            let shapes = [
                Shape::FloatUnary,
                Shape::FloatBinary,
                Shape::FloatTernary,
                Shape::FloatPair,
            ];
            // In another format, a transcendental function rounds differently or has no evaluator.
            let is_comparable = !is_transcendental(opcode) || ty.lane() == Type::F64;
            if (shapes.contains(&opcode.shape()) || opcode == Frexp) && is_comparable {
                let program =
                    Program::single(opcode, ty, &vec![ty; opcode.inline_operands().unwrap()], 0);
                check(&program, ty, &mut random);
            }
        }
        for exponent in types("i8 i32 i64") {
            check(
                &Program::single(Ldexp, ty, &[ty, ty.with_lane(exponent)], 0),
                ty,
                &mut random,
            );
        }
        if ty.lane_bits() > 16 {
            check(
                &Program::single(PowI, ty, &[ty, Type::I32], 0),
                ty,
                &mut random,
            );
        }
    }
}

#[test]
fn conditions_and_classes() {
    let mut random = Random::seeded(5);
    for ty in types(FLOATS) {
        let result = ty.with_lane(Type::I1);
        for &condition in FloatCondition::ALL {
            check(
                &Program::single(FCmp, result, &[ty, ty], condition as u32),
                result,
                &mut random,
            );
        }
        for classes in (0..10)
            .map(|class| 1 << class)
            .chain([0, 0x1F8, 0x207, 0x3FF])
        {
            check(
                &Program::single(IsFpClass, result, &[ty], classes),
                result,
                &mut random,
            );
        }
    }
}

#[test]
fn conversions() {
    let mut random = Random::seeded(6);
    for ty in types(FLOATS) {
        for int in types("i1 i8 i16 i24 i32 i33 i64 i100 i128 i200")
            .into_iter()
            .map(|lane| ty.with_lane(lane))
        {
            for opcode in [SiToFp, UiToFp] {
                check(&Program::single(opcode, ty, &[int], 0), ty, &mut random);
            }
            for opcode in [FpToSi, FpToUi, FpToSiSat, FpToUiSat, LRound, LRint] {
                check(&Program::single(opcode, int, &[ty], 0), int, &mut random);
            }
        }
        for other in types("f16 bf16 f32 f64 f80 f128")
            .into_iter()
            .map(|lane| ty.with_lane(lane))
        {
            if other.lane_bits() != ty.lane_bits() {
                let opcode = if other.lane_bits() > ty.lane_bits() {
                    FpExt
                } else {
                    FpTrunc
                };
                check(
                    &Program::single(opcode, other, &[ty], 0),
                    other,
                    &mut random,
                );
            }
        }
    }
}

/// Numbers just past a tie of the narrow format, which a wider format on the way would round onto
/// the tie.
#[test]
fn nothing_rounds_twice() {
    let past_tie = |precision: i32| 1.0 + 2f64.powi(-precision) + 2f64.powi(-50);
    for (ty, precision) in [(Type::F16, 11), (Type::BF16, 8)] {
        let row = vec![Bits::new(Type::F64, past_tie(precision).to_bits())];
        Program::single(FpTrunc, ty, &[Type::F64], 0).check(&[row]);
    }
    for (ty, precision) in [(Type::BF16, 8), (Type::F32, 24), (Type::F64, 53)] {
        let row = vec![Bits::new(Type::I64, 1 << 63 | 1 << (63 - precision) | 1)];
        Program::single(UiToFp, ty, &[Type::I64], 0).check(&[row]);
    }
    // 1.0625 squared is a tie, and the least number breaks it upward.
    let row = [0x3F88, 0x3F88, 0x0001]
        .map(|bits| Bits::new(Type::BF16, bits))
        .to_vec();
    Program::single(Fma, Type::BF16, &[Type::BF16; 3], 0).check(&[row]);
}
