//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction. For a single instruction, that has its bits in place.

use super::encoding::condition::{EQ, MI, PL};
use super::encoding::{five_bits, is_addend, modified};
use super::memory::{OFFSETS, PAIRABLE};
use super::writer::is_one_move;
pub use crate::shared::arm::{condition_of as condition, flagged, float_condition};
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;

fn word(node: &Subject<'_>) -> u32 {
    node.aux as u32
}

fn number_if(holds: bool, node: &Subject<'_>) -> Answer {
    holds.then_some(word(node).into())
}

// Constants.

pub fn immediate(node: &Subject<'_>) -> Answer {
    modified(word(node)).map(i64::from)
}

pub fn inverted(node: &Subject<'_>) -> Answer {
    modified(!word(node)).map(i64::from)
}

/// Adding the negation gives the same flags as subtracting, but for zero and the least number.
/// Those two are immediates themselves.
pub fn negated(node: &Subject<'_>) -> Answer {
    modified(word(node).wrapping_neg())
        .filter(|_| immediate(node).is_none())
        .map(i64::from)
}

pub fn addend(node: &Subject<'_>) -> Answer {
    number_if(
        is_addend(word(node)) || is_addend(word(node).wrapping_neg()),
        node,
    )
}

/// One that an address can have as its offset.
pub fn field_offset(node: &Subject<'_>) -> Answer {
    when(OFFSETS.contains(&(word(node) as i32)))
}

pub fn one_move(node: &Subject<'_>) -> Answer {
    number_if(is_one_move(word(node)), node)
}

/// A mask of a byte or a half; gives its width.
pub fn extension(node: &Subject<'_>) -> Answer {
    low_ones(node).filter(|&width| width == 8 || width == 16)
}

/// The amount of a shift that does something.
pub fn shift(node: &Subject<'_>) -> Answer {
    (1..32)
        .contains(&node.aux)
        .then(|| five_bits(word(node)).into())
}

pub fn opposite_shift(node: &Subject<'_>) -> Answer {
    shift(&Subject {
        aux: 32u64.wrapping_sub(node.aux),
        ..*node
    })
}

/// For ones from bit zero up, the shift that keeps only those bits.
pub fn drops_high_bits(node: &Subject<'_>) -> Answer {
    let width = unsigned_top(node)?;
    Some(five_bits(32 - width as u32).into())
}

/// For one bit below the sign, the shift that moves it there.
pub fn shift_to_sign(node: &Subject<'_>) -> Answer {
    let above = word(node).leading_zeros();
    (word(node).is_power_of_two() && above != 0).then(|| five_bits(above).into())
}

/// One more than a power of two; gives the shift.
pub fn shift_and_add(node: &Subject<'_>) -> Answer {
    let power = word(node).wrapping_sub(1);
    (power > 1 && power.is_power_of_two()).then(|| five_bits(power.ilog2()).into())
}

/// The bits that `bfc` keeps.
pub fn cleared(node: &Subject<'_>) -> Answer {
    let [position, width] = hole(node).map(|field| [field as u32, (field >> 32) as u32])?;
    Some((five_bits(position) | (position + width - 1)).into())
}

/// The largest number of some unsigned integer that is narrower than a word; gives its width.
pub fn unsigned_top(node: &Subject<'_>) -> Answer {
    low_ones(node).filter(|&width| width < 32)
}

pub fn least_short(node: &Subject<'_>) -> Answer {
    when(node.signed() == i16::MIN.into())
}

pub fn most_short(node: &Subject<'_>) -> Answer {
    when(node.signed() == i16::MAX.into())
}

/// A float whose sign, three bits of exponent and four of fraction tell all of it.
pub fn float_immediate(node: &Subject<'_>) -> Answer {
    let byte = crate::shared::arm::float_byte(node.aux, node.ty.bits())?;
    Some(((byte >> 4) << 16 | byte & 15).into())
}

// Other nodes.

/// For a test of the sign, in place of a comparison of one bit with zero.
pub fn sign_condition(node: &Subject<'_>) -> Answer {
    condition(node).map(|equality| (if equality == EQ.into() { PL } else { MI }).into())
}

pub fn pairable(node: &Subject<'_>) -> Answer {
    let is_pairable = node.access().alignment() >= 4 && !node.access().is_volatile();
    Some(if is_pairable { PAIRABLE.into() } else { 0 })
}
