//! Operations that take or make floats.

use super::bits::field;
use super::float::{Class, Float, Rounding};
use super::{Operand, Outcome, Output, Site, float, integer, natural};
use crate::ir::{FloatFormat, Opcode};

/// Past this, a power of two takes any number of any format out of range.
const EXPONENT_LIMIT_BITS: u32 = 18;

fn read(operand: Operand, lane: u32) -> u128 {
    u128::from(operand.chunk(lane, 64)) << 64 | u128::from(operand.chunk(lane, 0))
}

impl Output<'_> {
    fn set_bits(&mut self, lane: u32, bits: u128) -> Outcome {
        self.set_lane(lane, &[bits as u64, (bits >> 64) as u64]);
        Outcome::Done
    }

    fn set_float(&mut self, lane: u32, number: Float) -> Outcome {
        self.ty
            .float_format()
            .map_or(Outcome::Unsupported, |format| {
                self.set_bits(lane, number.encode(format))
            })
    }
}

pub(super) fn evaluate(
    site: &Site,
    [output, second]: &mut [Output; 2],
    scratch: &mut [u64],
) -> Outcome {
    use Opcode::*;
    let opcode = site.opcode;
    let lane = site.lane;
    let widest = site.operands[0]
        .ty
        .lane_bits()
        .max(site.operands[1].ty.lane_bits())
        .max(output.ty.lane_bits());
    let Some(register) = scratch.get_mut(..integer::register_words(widest)) else {
        return Outcome::Unsupported;
    };
    let Some(format) = site.operands[0].ty.float_format() else {
        integer::load(register, site.operands[0], lane, opcode == SiToFp);
        return output.set_float(lane, from_integer(register));
    };
    let bits = read(site.operands[0], lane);
    let sign = 1 << (format.bits() - 1);
    let [a, b, c] = site
        .operands
        .map(|operand| Float::decode(format, read(operand, lane)));
    let rounded = |number: Float| Float::decode(format, number.encode(format));
    let number = match opcode {
        FNeg => return output.set_bits(lane, bits ^ sign),
        FAbs => return output.set_bits(lane, bits & !sign),
        CopySign => {
            return output.set_bits(lane, bits & !sign | read(site.operands[1], lane) & sign);
        }
        FCmp | IsFpClass => {
            let is_in_class = site.detail & float::class_bit(format, bits) != 0;
            output.set_truth(
                lane,
                if opcode == FCmp {
                    float::holds(site.detail, a.compare(b))
                } else {
                    is_in_class
                },
            );
            return Outcome::Done;
        }
        FpToSi | FpToUi | FpToSiSat | FpToUiSat | LRound | LRint => {
            let fits = to_integer(
                a.to_whole(rounding(opcode)),
                opcode,
                output.ty.lane_bits(),
                register,
            );
            output.set_lane(lane, register);
            return if fits || matches!(opcode, FpToSiSat | FpToUiSat) {
                Outcome::Done
            } else {
                output.poison(lane)
            };
        }
        FAdd => a.sum(b),
        FSub => a.sum(b.negated()),
        FMul => a.product(b),
        FDiv => a.quotient(b),
        FRem => a.remainder(b),
        Fma => a.fused(b, c),
        FMulAdd => rounded(a.product(b)).sum(c),
        Sqrt => a.square_root(),
        Canonicalize | FpExt | FpTrunc => a,
        Floor | Ceil | FTrunc | Rint | NearbyInt | Round | RoundEven => {
            a.to_whole(rounding(opcode))
        }
        MinNum | MaxNum | Minimum | Maximum | MinimumNum | MaximumNum => match a.compare(b) {
            None if matches!(opcode, Minimum | Maximum) => Float::NAN,
            None if a.class == Class::Nan => b,
            Some(order) if order.then(b.negative.cmp(&a.negative)).is_gt() == is_least(opcode) => b,
            _ => a,
        },
        Modf => {
            let whole = a.to_whole(Rounding::TowardZero);
            second.set_float(lane, whole);
            let fraction = if a.class == Class::Infinite {
                Float::new(false, 0, 0)
            } else {
                a.sum(whole.negated())
            };
            Float {
                negative: a.negative,
                ..fraction
            }
        }
        Frexp if a.class != Class::Finite => a,
        Frexp => {
            second.set_lane(lane, &[(a.exponent + 1) as u64]);
            Float { exponent: -1, ..a }
        }
        Ldexp => {
            integer::load(register, site.operands[1], lane, true);
            integer::clamp(register, EXPONENT_LIMIT_BITS, true);
            Float {
                exponent: a.exponent + register[0] as i32,
                ..a
            }
        }
        PowI => {
            // The order of compiler-rt's products.
            let power = site.operands[1].chunk(0, 0) as i32;
            let mut result = Float::ONE;
            let mut square = a;
            for bit in 0..32 - power.unsigned_abs().leading_zeros() {
                result = if power.unsigned_abs() >> bit & 1 != 0 {
                    rounded(result.product(square))
                } else {
                    result
                };
                square = rounded(square.product(square));
            }
            if power < 0 {
                Float::ONE.quotient(result)
            } else {
                result
            }
        }
        _ if format.bits() > 64 => return Outcome::Unsupported,
        _ => {
            if opcode == SinCos {
                second.set_float(lane, approximate(Cos, a, b).unwrap_or(Float::NAN));
            }
            let Some(number) = approximate(opcode, a, b) else {
                return Outcome::Unsupported;
            };
            number
        }
    };
    output.set_float(lane, number)
}

fn is_least(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::MinNum | Opcode::Minimum | Opcode::MinimumNum
    )
}

fn rounding(opcode: Opcode) -> Rounding {
    match opcode {
        Opcode::Floor => Rounding::Down,
        Opcode::Ceil => Rounding::Up,
        Opcode::Round | Opcode::LRound => Rounding::TiesAway,
        Opcode::Rint | Opcode::NearbyInt | Opcode::RoundEven | Opcode::LRint => {
            Rounding::TiesToEven
        }
        _ => Rounding::TowardZero,
    }
}

fn from_integer(number: &mut [u64]) -> Float {
    let negative = natural::take_sign(number);
    let dropped = natural::width(number).saturating_sub(128);
    let is_inexact = natural::trailing_zeros(number).is_some_and(|zeros| zeros < dropped);
    let top =
        u128::from(field(number, dropped + 64, 64)) << 64 | u128::from(field(number, dropped, 64));
    Float::new(negative, top | u128::from(is_inexact), dropped as i32)
}

/// Sets `register` to the nearest integer of `bits` bits, and returns whether that is `whole`
/// itself.
fn to_integer(whole: Float, opcode: Opcode, bits: u32, register: &mut [u64]) -> bool {
    register.fill(0);
    let (magnitude, shift) = match whole.class {
        Class::Zero | Class::Nan => return whole.class == Class::Zero,
        Class::Finite if whole.exponent <= bits as i32 => (
            whole.significand >> (127 - whole.exponent).max(0),
            (whole.exponent - 127).max(0) as u32,
        ),
        _ => (1, bits),
    };
    register
        .iter_mut()
        .zip([magnitude as u64, (magnitude >> 64) as u64])
        .for_each(|(word, half)| *word = half);
    natural::shift_left(register, shift);
    natural::negate_if(register, whole.negative);
    !integer::clamp(
        register,
        bits,
        !matches!(opcode, Opcode::FpToUi | Opcode::FpToUiSat),
    )
}

/// A transcendental function in double precision. C libraries differ in the last bit, so none is
/// ever folded.
fn approximate(opcode: Opcode, a: Float, b: Float) -> Option<Float> {
    use Opcode::*;
    let [a, b] = [a, b].map(|number| f64::from_bits(number.encode(FloatFormat::Double) as u64));
    let result = match opcode {
        Pow => libm::pow(a, b),
        Atan2 => libm::atan2(a, b),
        Cbrt => libm::cbrt(a),
        Sin | SinCos => libm::sin(a),
        Cos => libm::cos(a),
        Tan => libm::tan(a),
        Asin => libm::asin(a),
        Acos => libm::acos(a),
        Atan => libm::atan(a),
        Sinh => libm::sinh(a),
        Cosh => libm::cosh(a),
        Tanh => libm::tanh(a),
        Exp => libm::exp(a),
        Exp2 => libm::exp2(a),
        Exp10 => libm::exp10(a),
        Log => libm::log(a),
        Log2 => libm::log2(a),
        Log10 => libm::log10(a),
        _ => return None,
    };
    Some(Float::decode(FloatFormat::Double, result.to_bits().into()))
}
