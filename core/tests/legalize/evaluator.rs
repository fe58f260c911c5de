//! The evaluator, which every other test trusts, against `rustc_apfloat` and Rust's own arithmetic.

use crate::values::{Bits, Random, evaluate};
use dagling_core::Opcode::*;
use dagling_core::ir::eval::{Operation, Outcome};
use dagling_core::{FloatCondition, Opcode, Type};
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round as Mode};

fn apply(opcode: Opcode, detail: u32, ty: Type, operands: &[&Bits]) -> u128 {
    evaluate(
        &Operation {
            opcode,
            detail,
            mask: &[],
        },
        [ty, Type::VOID],
        operands,
    )
    .0[0]
        .wide()
}

fn check_format<F: Float>(ty: Type)
where
    Quad: FloatConvert<F>,
{
    let mut random = Random::seeded(ty.raw().into());
    for _ in 0..20_000 {
        let [a, b, c, quad, int] = [ty, ty, ty, Type::F128, Type::I128].map(|ty| random.sample(ty));
        let [x, y, z] = [&a, &b, &c].map(|bits| F::from_bits(bits.wide()));
        let check = |opcode: Opcode, operands: &[&Bits], expected: F| {
            let expected = if expected.is_nan() { F::NAN } else { expected };
            assert_eq!(
                apply(opcode, 0, ty, operands),
                expected.to_bits(),
                "{opcode:?} {operands:?}"
            );
        };
        check(FAdd, &[&a, &b], (x + y).value);
        check(FSub, &[&a, &b], (x - y).value);
        check(FMul, &[&a, &b], (x * y).value);
        check(FDiv, &[&a, &b], (x / y).value);
        check(Fma, &[&a, &b, &c], x.mul_add(y, z).value);
        let cancelling = -(x * y).value;
        check(
            Fma,
            &[&a, &b, &Bits::from_wide(ty, cancelling.to_bits())],
            x.mul_add(y, cancelling).value,
        );
        if x.ilogb().saturating_sub(y.ilogb()) < 200 {
            check(FRem, &[&a, &b], x.c_fmod(y).value);
        }
        for (opcode, mode) in [
            (Floor, Mode::TowardNegative),
            (Ceil, Mode::TowardPositive),
            (FTrunc, Mode::TowardZero),
            (Round, Mode::NearestTiesToAway),
            (Rint, Mode::NearestTiesToEven),
        ] {
            check(opcode, &[&a], x.round_to_integral(mode).value);
        }
        check(
            FpTrunc,
            &[&quad],
            Quad::from_bits(quad.wide()).convert(&mut false).value,
        );
        check(UiToFp, &[&int], F::from_u128(int.wide()).value);
        check(SiToFp, &[&int], F::from_i128(int.wide() as i128).value);
        assert_eq!(
            apply(FpToSiSat, 0, Type::I64, &[&a]) as u64,
            x.to_i128(64).value as u64,
            "{a:?}"
        );
        assert_eq!(
            apply(FpToUiSat, 0, Type::I128, &[&a]),
            x.to_u128(128).value,
            "{a:?}"
        );
        assert_eq!(
            apply(FCmp, FloatCondition::Ole as u32, Type::I1, &[&a, &b]) == 1,
            x <= y
        );
    }
}

#[test]
fn floats_agree_with_apfloat() {
    check_format::<Half>(Type::F16);
    check_format::<BFloat>(Type::BF16);
    check_format::<Single>(Type::F32);
    check_format::<Double>(Type::F64);
    check_format::<X87DoubleExtended>(Type::F80);
    check_format::<Quad>(Type::F128);
}

#[test]
fn square_roots_agree_with_the_host() {
    let mut random = Random::seeded(17);
    for _ in 0..20_000 {
        let operand = random.sample(Type::F64);
        let actual = apply(Sqrt, 0, Type::F64, &[&operand]) as u64;
        let expected = f64::from_bits(operand.low()).sqrt();
        assert!(
            actual == expected.to_bits() || expected.is_nan() && f64::from_bits(actual).is_nan(),
            "{operand:?}"
        );
    }
}

#[test]
fn wide_integers_agree_with_the_host() {
    let mut random = Random::seeded(18);
    for _ in 0..3_000 {
        let [a, b] = [(); 2].map(|()| random.sample(Type::I128));
        let x = a.wide();
        let y = b.wide();
        let amount = random.below(128);
        let signed_x = x as i128;
        let signed_y = y as i128;
        let shift = Bits::new(Type::I128, amount.into());
        let cases = [
            (Add, &b, Some(x.wrapping_add(y))),
            (Mul, &b, Some(x.wrapping_mul(y))),
            (UMulHigh, &b, Some(x.carrying_mul(y, 0).1)),
            (UDiv, &b, x.checked_div(y)),
            (
                SDiv,
                &b,
                signed_x.checked_div(signed_y).map(i128::cast_unsigned),
            ),
            (
                SRem,
                &b,
                signed_x.checked_rem(signed_y).map(i128::cast_unsigned),
            ),
            (SAddSat, &b, Some(signed_x.saturating_add(signed_y) as u128)),
            (USubSat, &b, Some(x.saturating_sub(y))),
            (
                SMulFixSat,
                &b,
                Some(signed_x.saturating_mul(signed_y) as u128),
            ),
            (SMin, &b, Some(signed_x.min(signed_y) as u128)),
            (Shl, &shift, Some(x << amount)),
            (AShr, &shift, Some((signed_x >> amount) as u128)),
            (RotR, &b, Some(x.rotate_right(y as u32))),
            (Ctlz, &b, Some(x.leading_zeros().into())),
            (BSwap, &b, Some(x.swap_bytes())),
            (BitReverse, &b, Some(x.reverse_bits())),
        ];
        for (opcode, right, expected) in cases {
            let operation = Operation {
                opcode,
                detail: 0,
                mask: &[],
            };
            let ([result, _], outcome) =
                evaluate(&operation, [Type::I128, Type::VOID], &[&a, right]);
            assert_eq!(
                (outcome == Outcome::Done).then(|| result.wide()),
                expected,
                "{opcode:?} {a:?} {right:?}"
            );
        }
    }
}

#[test]
fn a_sign_mask_leaves_out_the_lanes_past_its_bits() {
    let signs = Bits::from_lanes(Type::I8.with_lanes(128), |lane| {
        Bits::new(Type::I8, u64::from(lane % 65 == 0) << 7)
    });
    let operation = Operation {
        opcode: SignMask,
        detail: 0,
        mask: &[],
    };
    assert_eq!(
        evaluate(&operation, [Type::I32, Type::VOID], &[&signs]).0[0].low(),
        1
    );
}
