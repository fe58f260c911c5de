//! IEEE arithmetic in software, for every format.

use core::cmp::Ordering;

use crate::ir::FloatFormat;

/// In the order of magnitude.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Zero,
    Finite,
    Infinite,
    Nan,
}

/// How to reach a whole number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    TiesAway,
    TiesToEven,
}

/// A number in no format yet. It is exact, or else its lowest bit is set for what was lost, so it
/// rounds only once.
#[derive(Clone, Copy, Debug)]
pub struct Float {
    pub class: Class,
    pub negative: bool,
    /// The power of two of the significand's top bit, which is set.
    pub exponent: i32,
    pub significand: u128,
}

/// The bits of `format` below its exponent.
pub const fn fraction_bits(format: FloatFormat) -> u32 {
    format.bits() - 1 - format.exponent_bits()
}

pub const fn bias(format: FloatFormat) -> i32 {
    (1 << (format.exponent_bits() - 1)) - 1
}

/// Shifts right, and sets the lowest bit if a one was lost.
fn jam(value: u128, amount: u32) -> u128 {
    value.unbounded_shr(amount) | u128::from(value != 0 && value.trailing_zeros() < amount)
}

impl Float {
    pub const NAN: Self = Self::special(Class::Nan, false);
    pub const ONE: Self = Self::new(false, 1, 0);

    pub const fn special(class: Class, negative: bool) -> Self {
        Self {
            class,
            negative,
            exponent: 0,
            significand: 0,
        }
    }

    /// `magnitude` times two to the power of `scale`.
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn new(negative: bool, magnitude: u128, scale: i32) -> Self {
        if magnitude == 0 {
            return Self::special(Class::Zero, negative);
        }
        let zeros = magnitude.leading_zeros();
        Self {
            class: Class::Finite,
            negative,
            exponent: scale + 127 - zeros as i32,
            significand: magnitude << zeros,
        }
    }

    pub fn decode(format: FloatFormat, bits: u128) -> Self {
        let negative = bits >> (format.bits() - 1) & 1 != 0;
        let leading_one = 1 << (format.precision() - 1);
        let biased = (bits >> fraction_bits(format)) as i32 & (2 * bias(format) + 1);
        let fraction = bits & ((1 << fraction_bits(format)) - 1);
        let scale = biased.max(1) - bias(format) - (format.precision() as i32 - 1);
        match biased {
            _ if biased > 2 * bias(format) && fraction & (leading_one - 1) == 0 => {
                Self::special(Class::Infinite, negative)
            }
            _ if biased > 2 * bias(format) => Self::special(Class::Nan, negative),
            0 => Self::new(negative, fraction, scale),
            _ => Self::new(negative, fraction | leading_one, scale),
        }
    }

    /// The nearest number of `format`, ties to even.
    pub fn encode(self, format: FloatFormat) -> u128 {
        let precision = format.precision();
        let top = 2 * bias(format) + 1;
        let leading_one = 1 << (precision - 1);
        let (biased, significand) = match self.class {
            Class::Zero => (0, 0),
            Class::Infinite => (top, leading_one),
            Class::Nan => (top, leading_one | leading_one >> 1),
            Class::Finite => {
                let exponent = self.exponent.max(1 - bias(format));
                let dropped = 128 - precision + (exponent - self.exponent) as u32;
                match (
                    exponent + bias(format),
                    self.rounded(dropped, Rounding::TiesToEven),
                ) {
                    (_, rounded) if rounded < leading_one => (0, rounded),
                    (biased, rounded) if biased < top && rounded < 2 * leading_one => {
                        (biased, rounded)
                    }
                    (biased, _) => ((biased + 1).min(top), leading_one),
                }
            }
        };
        let sign = u128::from(self.negative && self.class != Class::Nan) << (format.bits() - 1);
        sign | (biased as u128) << fraction_bits(format)
            | significand & ((1 << fraction_bits(format)) - 1)
    }

    /// The significand without its low `dropped` bits, which are two or more.
    fn rounded(self, dropped: u32, rounding: Rounding) -> u128 {
        let guarded = jam(self.significand, dropped - 2);
        let kept = guarded >> 2;
        let rest = guarded & 3;
        let away = match rounding {
            Rounding::Down => self.negative && rest != 0,
            Rounding::Up => !self.negative && rest != 0,
            Rounding::TowardZero => false,
            Rounding::TiesAway => rest >= 2,
            Rounding::TiesToEven => rest + (kept & 1) > 2,
        };
        kept + u128::from(away)
    }

    pub fn to_whole(self, rounding: Rounding) -> Self {
        if self.class != Class::Finite || self.exponent > 125 {
            return self;
        }
        Self::new(
            self.negative,
            self.rounded((127 - self.exponent) as u32, rounding),
            0,
        )
    }

    pub fn negated(self) -> Self {
        Self {
            negative: !self.negative,
            ..self
        }
    }

    /// `None` if either is a NaN.
    pub fn compare(self, other: Self) -> Option<Ordering> {
        let magnitude = |number: Self| (number.class, number.exponent, number.significand);
        Some(
            match (self.class.max(other.class), self.negative, other.negative) {
                (Class::Nan, ..) => return None,
                (Class::Zero, ..) => Ordering::Equal,
                (_, false, false) => magnitude(self).cmp(&magnitude(other)),
                (_, true, true) => magnitude(other).cmp(&magnitude(self)),
                (_, negative, _) => other.negative.cmp(&negative),
            },
        )
    }

    pub fn sum(self, other: Self) -> Self {
        self.fused(Self::ONE, other)
    }

    pub fn product(self, other: Self) -> Self {
        self.fused(other, Self::special(Class::Zero, true))
    }

    /// `self * factor + term`, all three from a format.
    pub fn fused(self, factor: Self, term: Self) -> Self {
        let negative = self.negative != factor.negative;
        match (
            self.class.min(factor.class),
            self.class.max(factor.class),
            term.class,
        ) {
            (_, Class::Nan, _) | (_, _, Class::Nan) | (Class::Zero, Class::Infinite, _) => {
                return Self::NAN;
            }
            (_, Class::Infinite, Class::Infinite) if negative != term.negative => return Self::NAN,
            (_, Class::Infinite, _) => return Self::special(Class::Infinite, negative),
            (Class::Zero, _, Class::Zero) => {
                return Self::special(Class::Zero, negative && term.negative);
            }
            (Class::Zero, ..) | (_, _, Class::Infinite) => return term,
            _ => {}
        }
        // Both are 256 bits, high half first, with the top two bits clear and the lowest 28 too.
        let (low, high) = (self.significand >> 1).carrying_mul(factor.significand >> 1, 0);
        let product_scale = self.exponent + factor.exponent - 252;
        let term_scale = if term.class == Class::Zero {
            product_scale
        } else {
            term.exponent - 253
        };
        let scale = product_scale.max(term_scale);
        let align = |(high, low): (u128, u128), amount: u32| match amount {
            0 => (high, low),
            1..128 => (high >> amount, high << (128 - amount) | jam(low, amount)),
            _ => (0, jam(high, amount - 128) | u128::from(low != 0)),
        };
        let product = align((high, low), (scale - product_scale) as u32);
        let addend = align((term.significand >> 2, 0), (scale - term_scale) as u32);
        let large = product.max(addend);
        let small = product.min(addend);
        let (high, low) = if negative == term.negative {
            let (low, carry) = large.1.overflowing_add(small.1);
            (large.0 + small.0 + u128::from(carry), low)
        } else {
            let (low, borrow) = large.1.overflowing_sub(small.1);
            (large.0 - small.0 - u128::from(borrow), low)
        };
        let negative = (high, low) != (0, 0)
            && if product > addend {
                negative
            } else {
                term.negative
            };
        let excess = 128 - high.leading_zeros();
        Self::new(
            negative,
            align((high, low), excess).1,
            scale + excess as i32,
        )
    }

    pub fn quotient(self, divisor: Self) -> Self {
        let negative = self.negative != divisor.negative;
        match (self.class, divisor.class) {
            (Class::Finite, Class::Finite) => {
                let (quotient, remainder) =
                    divide(self.significand >> 2, divisor.significand >> 2, 120);
                Self::new(
                    negative,
                    quotient | u128::from(remainder != 0),
                    self.exponent - divisor.exponent - 120,
                )
            }
            (top, bottom) if top == bottom || top.max(bottom) == Class::Nan => Self::NAN,
            (top, bottom) => Self::special(
                if top < bottom {
                    Class::Zero
                } else {
                    Class::Infinite
                },
                negative,
            ),
        }
    }

    /// C's `fmod`.
    pub fn remainder(self, divisor: Self) -> Self {
        match (self.class, divisor.class) {
            (Class::Infinite | Class::Nan, _) | (_, Class::Zero | Class::Nan) => Self::NAN,
            (Class::Finite, Class::Finite) if self.exponent >= divisor.exponent => {
                let steps = (self.exponent - divisor.exponent) as u32;
                let (_, remainder) = divide(self.significand >> 2, divisor.significand >> 2, steps);
                Self::new(self.negative, remainder, divisor.exponent - 125)
            }
            _ => self,
        }
    }

    pub fn square_root(self) -> Self {
        match self.class {
            Class::Zero => return self,
            _ if self.negative => return Self::NAN,
            Class::Finite => {}
            _ => return self,
        }
        let mut digits = self.significand >> (!self.exponent & 1);
        let mut root = 0u128;
        let mut rest = 0u128;
        for _ in 0..120 {
            rest = rest << 2 | digits >> 126;
            digits <<= 2;
            let trial = root << 2 | 1;
            root = root << 1 | u128::from(rest >= trial);
            rest = rest.checked_sub(trial).unwrap_or(rest);
        }
        Self::new(
            false,
            root | u128::from(rest != 0),
            (self.exponent >> 1) - 119,
        )
    }
}

/// The low bits of the quotient of `dividend << steps`, and the remainder. The operands are equally
/// wide.
fn divide(dividend: u128, divisor: u128, steps: u32) -> (u128, u128) {
    let mut quotient = 0u128;
    let mut rest = dividend;
    for step in 0..=steps {
        rest <<= u32::from(step > 0);
        quotient = quotient << 1 | u128::from(rest >= divisor);
        rest = rest.checked_sub(divisor).unwrap_or(rest);
    }
    (quotient, rest)
}

/// The one of LLVM's ten class bits that holds of `bits`.
pub fn class_bit(format: FloatFormat, bits: u128) -> u32 {
    let number = Float::decode(format, bits);
    let rank = match number.class {
        Class::Nan => return 1 << (bits >> (format.precision() - 2) & 1),
        Class::Zero => 0,
        Class::Finite if number.exponent < 1 - bias(format) => 1,
        Class::Finite => 2,
        Class::Infinite => 3,
    };
    if number.negative {
        1 << (5 - rank)
    } else {
        1 << (6 + rank)
    }
}

/// Whether the `FloatCondition` with the bits `condition` holds of operands in this `order`.
pub fn holds(condition: u32, order: Option<Ordering>) -> bool {
    let outcome = match order {
        Some(Ordering::Equal) => 1,
        Some(Ordering::Greater) => 2,
        Some(Ordering::Less) => 4,
        None => 8,
    };
    condition & outcome != 0
}
