//! Combines for comparisons and selects.
//!
//! Known bits decide some comparisons outright. A select between booleans becomes logic, and an
//! inverted condition becomes the opposite comparison.

use crate::dag::{Dag, Node, Val};
use crate::ir::eval::word::holds;
use crate::ir::{IntCondition, Opcode, Type};
use crate::support::{TUNES, low_mask};
use Opcode::*;

impl Dag<'_> {
    /// The opposite of the comparison `value`, if the target selects it.
    pub(super) fn inverse_comparison(&mut self, value: Val) -> Option<Val> {
        let node = self.node(value);
        let inverse = match node.opcode {
            ICmp => node.int_condition().inverse() as u32,
            FCmp if !self.strict_floats => node.float_condition().inverse() as u32,
            _ => return None,
        };
        let opcode = node.opcode;
        let ty = node.ty;
        let [a, b, _] = node.args;
        let is_selected = self
            .legality
            .selects(opcode, self.ty(a), self.ty(a), inverse);
        is_selected.then(|| self.make(opcode, ty, &[a, b], inverse.into()))
    }

    pub(super) fn combine_comparison(&mut self, node: &Node) -> Option<Val> {
        use IntCondition::*;
        let [a, b, _] = node.args;
        let condition = node.int_condition();
        if a == b {
            return Some(self.truth(node.ty, holds(condition, core::cmp::Ordering::Equal)));
        }
        let number = self.number(b)?;
        let ty = self.ty(a);
        let width = self.width(a);
        if width <= 64
            && (!condition.is_signed() || self.is_not_negative(a) && self.is_not_negative(b))
        {
            let [at_least, at_most] =
                [0, low_mask(width)].map(|bound| holds(condition, bound.cmp(&number)));
            if at_least == at_most && (!condition.is_equality() || number > low_mask(width)) {
                return Some(self.truth(node.ty, at_least));
            }
            if width == 1 && ty == Type::I32 {
                return Some(if at_most { a } else { self.invert(a) });
            }
        }
        if TUNES && let Some(unmasked) = self.unmasked_offset(a, condition, number) {
            return Some(self.compare(condition, unmasked, b));
        }
        if ty.is_vector() || !matches!(condition, Eq | Ne) {
            return None;
        }
        let [x, y, _] = self.node(a).args;
        match self.opcode(a) {
            ZExt if self
                .legality
                .selects(ICmp, self.ty(x), self.ty(x), condition as u32)
                && number <= low_mask(self.ty(x).bits()) =>
            {
                Some(self.compare_with(condition, x, number))
            }
            Xor if number == 0 => Some(self.compare(condition, x, y)),
            UCmp | SCmp if TUNES && number == 0 => Some(self.compare(condition, x, y)),
            Sub if number == 0 && self.negated(a).is_some() => Some(self.compare(condition, y, b)),
            _ => None,
        }
    }

    /// The `x - low` of a range check on a narrow `x`, which is `((x - low) & mask) < bound`. The
    /// mask is needless if the range does not wrap: below it, the difference is large either way.
    fn unmasked_offset(&mut self, value: Val, condition: IntCondition, bound: u64) -> Option<Val> {
        let (sum, mask) = self.matches_with_number(value, And)?;
        let (x, minus_low) = self.matches_with_number(sum, Add)?;
        let bits = mask.trailing_ones();
        let low = minus_low.wrapping_neg() & mask;
        let is_range =
            !condition.is_signed() && !condition.is_equality() && !self.ty(x).is_vector();
        let is_narrow = bits <= 16
            && mask == low_mask(bits)
            && self.width(x) <= bits
            && self.ty(x).bits() <= 64;
        (is_range && is_narrow && bound <= mask - low)
            .then(|| self.binary_with(Add, x, low.wrapping_neg()))
    }

    pub(super) fn combine_select(&mut self, node: &Node) -> Option<Val> {
        let [condition, b, c] = node.args;
        let ty = node.ty;
        if let Some((inverse, number)) = self.matches_with_number(condition, Xor)
            && if ty.is_vector() {
                self.signed_width(inverse) == 1 && number != 0
            } else {
                number == 1
            }
            && (ty.is_vector() || self.width(inverse) <= 1)
        {
            return Some(self.select(inverse, c, b));
        }
        if ty.is_vector() || !ty.is_int() || !self.legality.is_legal_type(ty) {
            return None;
        }
        let (opcode, inverts, other) = match (self.number(b), self.number(c)) {
            (Some(all), Some(0)) if all == low_mask(ty.bits()) => {
                return Some(self.condition_to_mask(condition, ty));
            }
            (_, Some(0)) => (And, false, b),
            (Some(0), _) => (And, true, c),
            (Some(1), _) => (Or, false, c),
            (_, Some(1)) => (Or, true, b),
            _ => return None,
        };
        (self.width(other) <= 1).then(|| {
            let condition = if inverts {
                self.invert(condition)
            } else {
                condition
            };
            crate::nest!(self.binary(opcode, self.condition_to_bit(condition, ty), other))
        })
    }
}
