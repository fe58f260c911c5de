//! The numbers that an integer of at most 64 bits may be.
//!
//! A range is an arc of the circle of wrapping numbers, so one form serves signed and unsigned
//! comparisons, and adding a constant loses nothing. Where the true set is no arc, an operation
//! gives an arc around it.

use crate::ir::IntCondition;

/// The numbers from `low` to `low + span`, wrapping. It is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Range {
    pub low: u64,
    pub span: u64,
    /// Ones in each bit of the type.
    pub mask: u64,
}

impl Range {
    pub fn full(mask: u64) -> Self {
        Self::between(0, mask, mask)
    }

    /// From `low` up to and including `high`, by way of zero if that is less.
    pub fn between(low: u64, high: u64, mask: u64) -> Self {
        Self {
            low: low & mask,
            span: high.wrapping_sub(low) & mask,
            mask,
        }
    }

    pub fn only(number: u64, mask: u64) -> Self {
        Self::between(number, number, mask)
    }

    pub fn number(&self) -> Option<u64> {
        (self.span == 0).then_some(self.low)
    }

    fn high(&self) -> u64 {
        self.low.wrapping_add(self.span) & self.mask
    }

    /// What turns signed order into unsigned order when it is added, if `is_signed`.
    pub fn bias(&self, is_signed: bool) -> u64 {
        if is_signed { self.mask / 2 + 1 } else { 0 }
    }

    /// The least and the greatest member. Signed ones are given with their [`bias`](Self::bias).
    pub fn bounds(&self, is_signed: bool) -> (u64, u64) {
        let low = self.low ^ self.bias(is_signed);
        if self.span <= self.mask - low {
            (low, low + self.span)
        } else {
            (0, self.mask)
        }
    }

    pub fn is_not_negative(&self) -> bool {
        self.bounds(false).1 <= self.mask / 2
    }

    pub fn plus(&self, other: &Self) -> Self {
        if self.span > self.mask - other.span {
            return Self::full(self.mask);
        }
        Self {
            low: self.low.wrapping_add(other.low) & self.mask,
            span: self.span + other.span,
            mask: self.mask,
        }
    }

    pub fn plus_number(&self, number: u64) -> Self {
        self.plus(&Self::only(number, self.mask))
    }

    pub fn negated(&self) -> Self {
        Self {
            low: self.high().wrapping_neg() & self.mask,
            ..*self
        }
    }

    /// How far round from this range's start `other` starts.
    fn distance_to(&self, other: &Self) -> u64 {
        other.low.wrapping_sub(self.low) & self.mask
    }

    fn contains(&self, other: &Self) -> bool {
        let distance = self.distance_to(other);
        self.span == self.mask || distance <= self.span && other.span <= self.span - distance
    }

    pub fn union(&self, other: &Self) -> Self {
        let mut best = Self::full(self.mask);
        for start in [self, other] {
            for end in [self, other] {
                let arc = Self::between(start.low, end.high(), self.mask);
                if arc.span < best.span && arc.contains(self) && arc.contains(other) {
                    best = arc;
                }
            }
        }
        best
    }

    /// None just if they share no number.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let tail = |one: &Self, other: &Self| {
            let left = one.span.checked_sub(one.distance_to(other))?;
            Some(Self {
                span: left.min(other.span),
                ..*other
            })
        };
        match (tail(self, other), tail(other, self)) {
            // Each starts within the other, so they may overlap at both ends.
            (Some(_), Some(_)) => Some(if other.span < self.span {
                *other
            } else {
                *self
            }),
            (one, other) => one.or(other),
        }
    }

    /// The `x` for which `x condition y` holds for some `y` in this range.
    pub fn satisfying(&self, condition: IntCondition) -> Option<Self> {
        use IntCondition::*;
        let bias = self.bias(condition.is_signed());
        let (least, greatest) = self.bounds(condition.is_signed());
        let (low, high) = match condition.unsigned() {
            Eq => return Some(*self),
            Ne if self.span == 0 => (self.low.wrapping_add(1), self.low.wrapping_sub(1)),
            Ult => (0, greatest.checked_sub(1)?),
            Ule => (0, greatest),
            Ugt if least == self.mask => return None,
            Ugt => (least + 1, self.mask),
            Uge => (least, self.mask),
            _ => (0, self.mask),
        };
        Some(Self::between(low ^ bias, high ^ bias, self.mask))
    }

    /// Whether `x condition y` holds, if that is the same for every `x` here and `y` in `other`.
    pub fn compare(&self, condition: IntCondition, other: &Self) -> Option<bool> {
        let may_hold = |condition| {
            (other.satisfying(condition)).is_some_and(|range| self.intersection(&range).is_some())
        };
        match may_hold(condition) {
            true if may_hold(condition.inverse()) => None,
            holds => Some(holds),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Range;
    use crate::ir::eval::word::evaluate;
    use crate::ir::{IntCondition, Opcode};

    const MASK: u64 = 7;

    fn all() -> impl Iterator<Item = Range> {
        (0..64).map(|index| Range::between(index / 8, index, MASK))
    }

    fn members(range: Range) -> impl Iterator<Item = u64> + Clone {
        (0..=range.span).map(move |step| (range.low + step) & MASK)
    }

    fn has(range: Range, number: u64) -> bool {
        members(range).any(|member| member == number & MASK)
    }

    #[test]
    fn every_operation_on_three_bits_keeps_every_member() {
        for (one, other) in all().flat_map(|one| all().map(move |other| (one, other))) {
            let mut shared = members(one).filter(|&x| has(other, x));
            match one.intersection(&other) {
                Some(both) => assert!(shared.clone().count() > 0 && shared.all(|x| has(both, x))),
                None => assert_eq!(shared.count(), 0),
            }
            assert!((members(one).chain(members(other))).all(|x| has(one.union(&other), x)));
            let pairs = members(one).flat_map(|x| members(other).map(move |y| (x, y)));
            let difference = one.plus(&other.negated());
            assert!(pairs.clone().all(|(x, y)| has(difference, x + 8 - y)));
            for &condition in IntCondition::ALL {
                let holds = |(x, y)| evaluate(Opcode::ICmp, condition as u32, 3, x, y) == Some(1);
                let outcomes = [false, true].map(|truth| pairs.clone().any(|p| holds(p) == truth));
                let expected = (outcomes[0] != outcomes[1]).then_some(outcomes[1]);
                assert_eq!(one.compare(condition, &other), expected);
            }
        }
    }
}
