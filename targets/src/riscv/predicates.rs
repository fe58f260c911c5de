//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction.

use super::encoding::condition::*;
use super::encoding::is_immediate;
use super::features::Features;
use super::writer::upper_bits;
use dagling_core::ir::{FloatCondition, ThreadLocalAccess, ThreadLocalModel};
use dagling_core::support::low_mask;
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;

fn word_bits(node: &Subject<'_>) -> u32 {
    8 * Features(node.features).word_bytes()
}

fn as_immediate(number: i64) -> Answer {
    i32::try_from(number)
        .is_ok_and(is_immediate)
        .then_some(number)
}

// Constants.

pub fn immediate(node: &Subject<'_>) -> Answer {
    as_immediate(node.signed())
}

pub fn negated(node: &Subject<'_>) -> Answer {
    as_immediate(node.signed().wrapping_neg())
}

/// One that takes more than four instructions, and so is loaded from memory.
pub fn long(node: &Subject<'_>) -> Answer {
    when(i32::try_from(upper_bits(node.aux as i64).0).is_err())
}

/// The amount of a shift left that keeps all of an unsigned word.
pub fn word_shift(node: &Subject<'_>) -> Answer {
    (node.aux < 32).then_some(node.aux as i64)
}

pub fn opposite_amount(node: &Subject<'_>) -> Answer {
    amount(&Subject {
        aux: node.aux.wrapping_neg(),
        ..*node
    })
}

/// One bit that no immediate holds; gives its position.
pub fn high_bit(node: &Subject<'_>) -> Answer {
    (node.aux.is_power_of_two() && immediate(node).is_none()).then(|| node.aux.ilog2().into())
}

/// All bits but such a one.
pub fn high_zero(node: &Subject<'_>) -> Answer {
    high_bit(&Subject {
        aux: !node.aux & low_mask(node.ty.bits()),
        ..*node
    })
}

/// For such a bit, the shift that makes it the sign of a register.
pub fn shift_to_sign(node: &Subject<'_>) -> Answer {
    high_bit(node).map(|position| i64::from(word_bits(node)) - 1 - position)
}

// Other nodes.

/// An integer that fills a register. Only such a one stays sign-extended in an operation that has
/// no form for words.
pub fn whole(node: &Subject<'_>) -> Answer {
    when(node.ty.bits() == word_bits(node))
}

/// An `i32` whose two extensions are the same.
pub fn not_negative(node: &Subject<'_>) -> Answer {
    when(node.width < 32)
}

/// An `i64` that is already the sign extension of its low half.
pub fn signed_word(node: &Subject<'_>) -> Answer {
    when(node.signed_width <= 32)
}

/// The format of a conversion's integer, but for its signedness.
pub fn int_format(node: &Subject<'_>) -> Answer {
    Some(if node.ty.bits() == 64 { 2 } else { 0 })
}

/// A thread-local variable that a call finds.
pub fn dynamic(node: &Subject<'_>) -> Answer {
    let model = ThreadLocalAccess::from_detail(node.aux as u32).model;
    when(matches!(
        model,
        ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic
    ))
}

// Conditions.

pub fn condition(node: &Subject<'_>) -> Answer {
    const CONDITIONS: [u8; 10] = [
        EQ,
        NE,
        LTU,
        GEU,
        LTU | SWAPPED,
        GEU | SWAPPED,
        LT,
        GE,
        GT,
        LE,
    ];
    Some(CONDITIONS[node.int_condition() as usize].into())
}

/// For a test of the sign, in place of a comparison of one bit with zero.
pub fn sign_condition(node: &Subject<'_>) -> Answer {
    condition(node).map(|equality| (if equality == EQ.into() { GE } else { LT }).into())
}

/// One that holds for a NaN, and so is the opposite of what an instruction tells.
pub fn unordered(node: &Subject<'_>) -> Answer {
    when(node.aux as u32 & FloatCondition::Uno as u32 != 0)
}

pub fn float_condition(node: &Subject<'_>) -> Answer {
    Some(ordered_condition(node)? | i64::from(unordered(node).is_some()))
}

/// The condition, or its opposite if it holds for a NaN.
pub fn ordered_condition(node: &Subject<'_>) -> Answer {
    use FloatCondition::*;
    let condition = match node.float_condition() {
        Oeq | Une => FLOAT_EQ,
        Olt | Uge => FLOAT_LT,
        Ole | Ugt => FLOAT_LE,
        Ogt | Ule => FLOAT_LT | SWAPPED,
        Oge | Ult => FLOAT_LE | SWAPPED,
        _ => return None,
    };
    Some(condition.into())
}
