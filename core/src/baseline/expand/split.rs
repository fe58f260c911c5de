//! Expands the basic operations on integers that take two registers, into operations on their
//! halves. Every other operation on them expands into these, as it does at any width.
//!
//! The high half has the padding of the whole, so most of this holds for 33 bits as it does for 64.

use super::recipe::Recipe;
use crate::baseline::{Kind, Leaf, Machine, Operation};
use crate::ir::{IntCondition, Opcode};

use IntCondition::{Eq, Ne, Sgt, Slt, Ugt, Ult};
use Opcode::*;

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    #[inline(never)]
    pub(super) fn split(&mut self, operation: &Operation) -> Option<Leaf> {
        let Operation { opcode, to, .. } = *operation;
        let [a, b, c, ..] = operation.operands;
        let halves = match opcode {
            Trunc | ZExt | SExt | PtrToInt | IntToPtr => return Some(self.recut(opcode, to, a)),
            ICmp => return Some(self.order(IntCondition::from_raw(operation.detail), a, b)),
            SMin | SMax | UMin | UMax => {
                let conditions = if opcode.is_signed() {
                    [Slt, Sgt]
                } else {
                    [Ult, Ugt]
                };
                let prefers_a =
                    self.compare(conditions[usize::from(matches!(opcode, SMax | UMax))], a, b);
                return Some(self.select(prefers_a, a, b));
            }
            Select => {
                let [if_true, if_false] = [self.halves(b), self.halves(c)];
                let low = self.select(a, if_true[0], if_false[0]);
                [low, self.select(a, if_true[1], if_false[1])]
            }
            And | Or | Xor | Add | Sub => self.by_halves(opcode, a, b),
            Mul | Shl | LShr | AShr if to.kind().is_narrow() => {
                let whole = self.widen(a, opcode == AShr);
                let whole = self.binary(opcode, whole, b.filled());
                return Some(self.resize(whole, to.bits(), false));
            }
            Mul if self.selector.is_legal(UMulHigh, Kind::I32) => self.product(a, b),
            Shl | LShr | AShr if b.is_number() => {
                let amount = self.selector.bits_of(b) as u32 % 64;
                self.shift(opcode, a, amount)
            }
            Shl | LShr | AShr => {
                let [amount, _] = self.halves(b);
                return Some(self.call_for_integers(opcode, a, amount));
            }
            _ => return None,
        };
        Some(self.pair(to.kind(), halves))
    }

    #[inline(never)]
    fn halves(&mut self, whole: Leaf) -> [Leaf; 2] {
        [self.selector.half(whole, 0), self.selector.half(whole, 1)]
    }

    #[inline(never)]
    fn pair(&mut self, kind: Kind, halves: [Leaf; 2]) -> Leaf {
        self.make(Pair, kind, &halves, 0)
    }

    /// Extends or truncates `from` to the kind of `to`.
    fn recut(&mut self, opcode: Opcode, to: Leaf, from: Leaf) -> Leaf {
        let is_signed = opcode == SExt;
        let [low, high] = match from.kind().is_split() {
            true => self.halves(from),
            false => [self.widen(from, is_signed), Leaf::small(Kind::I32, 0)],
        };
        if !to.kind().is_split() {
            return self.resize(low, to.bits(), false);
        }
        let high = if is_signed && !from.kind().is_split() {
            self.sign_fill(low)
        } else {
            high
        };
        let high = self.resize(high, to.bits() - 32, is_signed);
        self.pair(to.kind(), [low, high])
    }

    fn by_halves(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> [Leaf; 2] {
        let [a, b] = [self.halves(a), self.halves(b)];
        let low = self.binary(opcode, a[0], b[0]);
        let high = self.binary(opcode, a[1], b[1]);
        let carry = match opcode {
            Add => self.compare(Ult, low, a[0]),
            Sub => self.compare(Ult, a[0], b[0]),
            _ => return [low, high],
        };
        [low, self.binary(opcode, high, carry.seen_as(high.kind()))]
    }

    /// The high halves decide, unless they are equal.
    fn order(&mut self, condition: IntCondition, a: Leaf, b: Leaf) -> Leaf {
        let [a, b] = [self.halves(a), self.halves(b)];
        let by_low = self.compare(condition.unsigned(), a[0], b[0]);
        let by_high = self.compare(condition, a[1], b[1]);
        match condition {
            Eq => self.binary(And, by_low, by_high),
            Ne => self.binary(Or, by_low, by_high),
            _ => {
                let is_tie = self.compare(Eq, a[1], b[1]);
                self.select(is_tie, by_low, by_high)
            }
        }
    }

    fn product(&mut self, a: Leaf, b: Leaf) -> [Leaf; 2] {
        let [a, b] = [self.halves(a), self.halves(b)];
        let mut high = self.binary(UMulHigh, a[0], b[0]);
        for side in 0..2 {
            let crossed = self.binary(Mul, a[side], b[1 - side]);
            high = self.binary(Add, high, crossed);
        }
        [self.binary(Mul, a[0], b[0]), high]
    }

    /// Bits move from the *source* half into the *sink*.
    fn shift(&mut self, opcode: Opcode, whole: Leaf, amount: u32) -> [Leaf; 2] {
        let mut halves = self.halves(whole);
        let source = usize::from(opcode != Shl);
        let (toward, away) = if opcode == Shl {
            (Shl, LShr)
        } else {
            (LShr, Shl)
        };
        let leaving = halves[source];
        let shifted = match amount % 32 {
            0 => leaving,
            within => self.with(opcode, leaving, within),
        };
        if amount >= 32 {
            halves[1 - source] = shifted;
            halves[source] = if opcode == AShr {
                self.sign_fill(leaving)
            } else {
                self.zero(leaving)
            };
        } else if amount > 0 {
            let kept = self.with(toward, halves[1 - source], amount);
            let crossing = self.with(away, leaving, 32 - amount);
            halves[1 - source] = self.binary(Or, kept, crossing);
            halves[source] = shifted;
        }
        halves
    }
}
