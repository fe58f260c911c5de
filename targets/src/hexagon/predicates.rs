//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction.

use core::ops::Range;

use dagling_core::RelocationModel;
use dagling_core::ir::{FloatCondition, IntCondition};
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;

use super::encoding::condition;
#[cfg(feature = "simd")]
pub use super::vector::predicates::*;

// Constants.

fn within(number: i64, range: Range<i64>) -> Answer {
    range.contains(&number).then_some(number)
}

/// Any that an extender can give.
pub fn word(node: &Subject<'_>) -> Answer {
    Some(node.signed())
}

pub fn negated(node: &Subject<'_>) -> Answer {
    Some(node.signed().wrapping_neg())
}

pub fn signed_byte(node: &Subject<'_>) -> Answer {
    within(node.signed(), -128..128)
}

pub fn short_mask(node: &Subject<'_>) -> Answer {
    within(node.signed(), -512..512)
}

pub fn six_bits(node: &Subject<'_>) -> Answer {
    within(node.signed(), 0..64)
}

pub fn short_shift(node: &Subject<'_>) -> Answer {
    within(node.signed(), 1..8)
}

/// The greatest number below this one, for a comparison that must be turned around.
pub fn signed_predecessor(node: &Subject<'_>) -> Answer {
    (node.signed() != i32::MIN.into()).then(|| node.signed().wrapping_sub(1))
}

pub fn unsigned_predecessor(node: &Subject<'_>) -> Answer {
    node.aux.checked_sub(1).map(|number| number as i64)
}

pub fn opposite_amount(node: &Subject<'_>) -> Answer {
    Some((node.aux.wrapping_neg() % u64::from(node.ty.bits())) as i64)
}

pub fn single_bit(node: &Subject<'_>) -> Answer {
    node.aux.is_power_of_two().then(|| node.aux.ilog2().into())
}

pub fn single_zero(node: &Subject<'_>) -> Answer {
    single_bit(&Subject {
        aux: (!node.aux as u32).into(),
        ..*node
    })
}

/// Low ones that leave some zeros; gives how many.
pub fn field_width(node: &Subject<'_>) -> Answer {
    low_ones(node).filter(|&width| width < node.ty.bits().into())
}

// Conditions.

fn among(node: &Subject<'_>, conditions: [IntCondition; 2]) -> Answer {
    when(conditions.contains(&node.int_condition()))
}

/// Those that `a > b` decides, and those that `b > a` does, signed and unsigned.
pub fn greater(node: &Subject<'_>) -> Answer {
    among(node, [IntCondition::Sgt, IntCondition::Sle])
}

pub fn less(node: &Subject<'_>) -> Answer {
    among(node, [IntCondition::Slt, IntCondition::Sge])
}

pub fn above(node: &Subject<'_>) -> Answer {
    among(node, [IntCondition::Ugt, IntCondition::Ule])
}

pub fn below(node: &Subject<'_>) -> Answer {
    among(node, [IntCondition::Ult, IntCondition::Uge])
}

/// The condition under which the comparison holds: `set`, or `clear` if the instruction tests its
/// inverse.
pub fn sense(node: &Subject<'_>) -> Answer {
    use IntCondition::*;
    let is_inverted = matches!(node.int_condition(), Ne | Sle | Sge | Ule | Uge);
    Some(
        if is_inverted {
            condition::CLEAR
        } else {
            condition::SET
        }
        .into(),
    )
}

pub fn opposite_sense(node: &Subject<'_>) -> Answer {
    sense(node).map(|sense| sense ^ 1)
}

fn decided_by(node: &Subject<'_>, condition: FloatCondition) -> Answer {
    [condition, condition.inverse()]
        .iter()
        .position(|&each| each == node.float_condition())
        .map(|sense| sense as i64)
}

pub fn float_eq(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Oeq)
}

pub fn float_gt(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Ogt)
}

pub fn float_ge(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Oge)
}

pub fn float_lt(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Olt)
}

pub fn float_le(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Ole)
}

pub fn float_uo(node: &Subject<'_>) -> Answer {
    decided_by(node, FloatCondition::Uno)
}

// Other nodes.

/// A symbol whose address needs no table.
pub fn direct(node: &Subject<'_>) -> Answer {
    let (symbol, _) = node.symbol();
    when(node.model == RelocationModel::Static || symbol.is_near() && !symbol.is_weak())
}
