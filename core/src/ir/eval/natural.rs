//! Two's complement arithmetic on slices of words that are all one length.

use core::cmp::Ordering;

use super::bits::field;
use crate::support::low_mask;

pub fn is_negative(number: &[u64]) -> bool {
    number.last().is_some_and(|&top| (top as i64) < 0)
}

pub fn is_zero(number: &[u64]) -> bool {
    number.iter().all(|&word| word == 0)
}

/// The position above the highest one bit.
pub fn width(number: &[u64]) -> u32 {
    number
        .iter()
        .rposition(|&word| word != 0)
        .map_or(0, |top| 64 * top as u32 + number[top].ilog2() + 1)
}

pub fn trailing_zeros(number: &[u64]) -> Option<u32> {
    number
        .iter()
        .position(|&word| word != 0)
        .map(|low| 64 * low as u32 + number[low].trailing_zeros())
}

pub fn compare(left: &[u64], right: &[u64]) -> Ordering {
    is_negative(right)
        .cmp(&is_negative(left))
        .then_with(|| left.iter().rev().cmp(right.iter().rev()))
}

/// Replaces every bit from position `bits` up with the same bit of `fill`.
pub fn fill_above(number: &mut [u64], bits: u32, fill: u64) {
    for (index, word) in number.iter_mut().enumerate() {
        let kept = low_mask(bits.saturating_sub(64 * index as u32));
        *word = *word & kept | fill & !kept;
    }
}

/// Reads the low `bits` bits as the whole number.
pub fn extend(number: &mut [u64], bits: u32, signed: bool) {
    let negative = signed && field(number, bits.saturating_sub(1), 1) != 0;
    fill_above(number, bits, u64::from(negative).wrapping_neg());
}

/// Adds `term` and `carry`, or subtracts them.
pub fn add(sum: &mut [u64], term: &[u64], carry: bool, subtract: bool) {
    let flip = u64::from(subtract).wrapping_neg();
    let mut carry = carry != subtract;
    for (index, word) in sum.iter_mut().enumerate() {
        (*word, carry) = word.carrying_add(term.get(index).unwrap_or(&0) ^ flip, carry);
    }
}

pub fn negate_if(number: &mut [u64], negate: bool) {
    if negate {
        number.iter_mut().for_each(|word| *word = !*word);
        add(number, &[], true, false);
    }
}

/// Makes `number` its own magnitude, and returns whether it was negative.
pub fn take_sign(number: &mut [u64]) -> bool {
    let negative = is_negative(number);
    negate_if(number, negative);
    negative
}

pub fn multiply(product: &mut [u64], left: &[u64], right: &[u64]) {
    product.fill(0);
    for (shift, &factor) in left.iter().enumerate() {
        let mut carry = 0;
        for (word, &other) in product[shift..].iter_mut().zip(right) {
            (*word, carry) = factor.carrying_mul_add(other, *word, carry);
        }
    }
}

/// Turns a natural `number` into its quotient by a positive `divisor`.
pub fn divide(number: &mut [u64], divisor: &[u64], remainder: &mut [u64]) {
    remainder.fill(0);
    for position in (0..width(number)).rev() {
        shift_left(remainder, 1);
        remainder[0] |= field(number, position, 1);
        let fits = compare(remainder, divisor).is_ge();
        if fits {
            add(remainder, divisor, false, true);
        }
        super::bits::set_field(number, position, 1, fits.into());
    }
}

pub fn shift_left(number: &mut [u64], amount: u32) {
    for index in (0..number.len()).rev() {
        let start = 64 * index as u32;
        number[index] = match start.checked_sub(amount) {
            Some(source) => field(number, source, 64),
            None => number[0].checked_shl(amount - start).unwrap_or(0),
        };
    }
}

pub fn shift_right(number: &mut [u64], amount: u32) {
    let fill = u64::from(is_negative(number)).wrapping_neg();
    for index in 0..number.len() {
        number[index] = field(number, 64 * index as u32 + amount, 64);
    }
    fill_above(
        number,
        (64 * number.len() as u32).saturating_sub(amount),
        fill,
    );
}
