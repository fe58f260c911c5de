//! Division by a constant, as a multiplication by its reciprocal (Granlund and Montgomery, 1994).

use crate::dag::{Dag, Node, Val};
use crate::ir::{Flags, Opcode};
use crate::nest;
use crate::support::{TUNES, low_mask, sign_extend};
use Opcode::*;

impl Dag<'_> {
    pub(super) fn combine_division(&mut self, node: &Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let ty = node.ty;
        let bits = node.ty.lane_bits();
        let signed = matches!(node.opcode, SDiv | SRem);
        let wants_quotient = matches!(node.opcode, SDiv | UDiv);
        if signed && self.is_not_negative(a) && self.is_not_negative(b) {
            return Some(self.binary(if wants_quotient { UDiv } else { URem }, a, b));
        }
        let number = self.number(b).filter(|&number| number != 0)?;
        let negative = signed && bits <= 64 && sign_extend(number, bits) < 0;
        let divisor = if negative {
            number.wrapping_neg() & low_mask(bits)
        } else {
            number
        };
        let is_exact = node.flags().contains(Flags::EXACT);
        let quotient = match (divisor.is_power_of_two(), signed) {
            (true, false) if !wants_quotient => return Some(self.binary_with(And, a, divisor - 1)),
            (true, false) => self.lshr(a, divisor.ilog2()),
            (true, true) if is_exact || divisor == 1 => self.ashr(a, divisor.ilog2()),
            (true, true) => {
                let bias = nest!(self.lshr(self.sign_fill(a), bits - divisor.ilog2()));
                nest!(self.ashr(self.add(a, bias), divisor.ilog2()))
            }
            _ if self.legality.description.keeps_divisions && !ty.is_vector() => return None,
            _ if TUNES
                && self.prefers_size
                && !is_exact
                && !ty.is_vector()
                && self.divides(node) =>
            {
                return None;
            }
            // A narrow integer is combined later, once the legalizer has promoted it.
            _ if bits > 64 || self.legality.container(ty) != ty => return None,
            _ if is_exact => {
                let zeros = divisor.trailing_zeros();
                nest!(self.binary_with(
                    Mul,
                    self.binary_with(if signed { AShr } else { LShr }, a, zeros.into()),
                    inverse(divisor >> zeros)
                ))
            }
            (false, true) => self.signed_quotient(a, divisor),
            (false, false) => self.unsigned_quotient(a, divisor),
        };
        Some(match (wants_quotient, negative) {
            (true, true) => self.neg(quotient),
            (true, false) => quotient,
            (false, _) => nest!(self.sub(a, self.binary_with(Mul, quotient, divisor))),
        })
    }

    /// Whether the target has an instruction for the division `node`.
    fn divides(&self, node: &Node) -> bool {
        let opcodes = if matches!(node.opcode, SDiv | SRem) {
            [SDiv, SDivRem]
        } else {
            [UDiv, UDivRem]
        };
        opcodes
            .into_iter()
            .any(|opcode| self.selects(opcode, node.ty))
    }

    fn unsigned_quotient(&mut self, mut dividend: Val, mut divisor: u64) -> Val {
        let bits = self.ty(dividend).lane_bits();
        let mut width = self.width(dividend);
        if 2 * width < bits
            && let Some((factor, shift)) = reciprocal(divisor, width, width, bits - width)
            && shift < bits
        {
            return nest!(self.lshr(self.binary_with(Mul, dividend, factor), shift));
        }
        if reciprocal(divisor, width, bits, bits).is_none() {
            let zeros = divisor.trailing_zeros();
            dividend = self.lshr(dividend, zeros);
            divisor >>= zeros;
            width = width.saturating_sub(zeros);
        }
        if let Some((factor, shift)) = reciprocal(divisor, width, bits, bits) {
            return nest!(self.lshr(self.binary_with(UMulHigh, dividend, factor), shift - bits));
        }
        // The factor needs one more bit, which adds the dividend; halving first keeps the sum in
        // range.
        let factor = wide_reciprocal(divisor, bits + divisor.ilog2() + 1);
        let high = self.binary_with(UMulHigh, dividend, factor);
        nest!(self.lshr(
            self.add(self.lshr(self.sub(dividend, high), 1), high),
            divisor.ilog2()
        ))
    }

    fn signed_quotient(&mut self, dividend: Val, divisor: u64) -> Val {
        let bits = self.ty(dividend).lane_bits();
        let (factor, shift) = reciprocal(divisor, bits - 1, bits, bits).unwrap_or((0, bits));
        let mut high = self.binary_with(SMulHigh, dividend, factor);
        if sign_extend(factor, bits) < 0 {
            high = self.add(high, dividend);
        }
        nest!(self.sub(self.ashr(high, shift - bits), self.sign_fill(dividend)))
    }
}

/// The factor of at most `factor_bits` bits and the least shift from `least_shift` on for which
/// `x * factor >> shift` is `x / divisor`, for every `x` of `width` bits. The divisor is no power
/// of two.
fn reciprocal(divisor: u64, width: u32, least_shift: u32, factor_bits: u32) -> Option<(u64, u32)> {
    let mut quotient = 0;
    let mut remainder = 1;
    for shift in 1..128 {
        (quotient, remainder) = double(quotient, remainder, divisor);
        if quotient >= low_mask(factor_bits).into() {
            break;
        }
        if shift >= least_shift && u128::from(divisor - remainder) <= 1 << (shift - width) {
            return Some((quotient as u64 + 1, shift));
        }
    }
    None
}

/// The low 64 bits of `2^shift / divisor`, rounded up.
fn wide_reciprocal(divisor: u64, shift: u32) -> u64 {
    let (quotient, _) = (0..shift).fold((0, 1), |(quotient, remainder), _| {
        double(quotient, remainder, divisor)
    });
    (quotient as u64).wrapping_add(1)
}

/// One step of long division.
fn double(quotient: u128, remainder: u64, divisor: u64) -> (u128, u64) {
    match remainder.checked_sub(divisor - remainder) {
        Some(rest) => (2 * quotient + 1, rest),
        None => (2 * quotient, 2 * remainder),
    }
}

/// The inverse of an odd number modulo 2⁶⁴. Each of Newton's steps doubles the bits that are right.
fn inverse(odd: u64) -> u64 {
    (0..5).fold(odd, |guess, _| {
        guess.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(guess)))
    })
}
