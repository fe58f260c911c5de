//! Expands operations on integers of any width up to 64 bits.

use super::recipe::Recipe;
use crate::baseline::{Leaf, Machine, Operation};
use crate::ir::{IntCondition, Opcode};

use IntCondition::{Eq, Ne, Sgt, Slt, Ugt, Ult};
use Opcode::*;

impl<M: Machine> Recipe<'_, '_, '_, '_, M> {
    #[inline(never)]
    pub(super) fn integer(&mut self, operation: &Operation) -> Option<Leaf> {
        let Operation { opcode, to, .. } = *operation;
        let [a, b, c, ..] = operation.operands;
        let bits = to.bits();
        let is_signed = opcode.is_signed();
        let made = match opcode {
            Mul | UDiv | SDiv | URem | SRem => {
                let [a, b] = [self.widen(a, is_signed), self.widen(b, is_signed)];
                let whole = self.call_for_integers(opcode, a, b);
                self.resize(whole, bits, false)
            }
            CtPop | Ctlz | Cttz | Parity | BSwap | BitReverse if to.kind().is_narrow() => {
                self.in_whole_register(opcode, a)
            }
            CtPop | Ctlz | Cttz | Parity | BSwap | BitReverse => self.count_or_reorder(opcode, a),
            RotL | RotR => self.funnel_shift(opcode == RotL, [a, a, b]),
            FShl | FShr => self.funnel_shift(opcode == FShl, [a, b, c]),
            Abs => {
                let sign = self.sign_fill(a);
                let flipped = self.binary(Xor, a, sign);
                self.binary(Sub, flipped, sign)
            }
            SCmp | UCmp => {
                let [above, below] =
                    if is_signed { [Sgt, Slt] } else { [Ugt, Ult] }.map(|condition| {
                        let holds = self.compare(condition, a, b);
                        self.resize(holds, bits, false)
                    });
                self.binary(Sub, above, below)
            }
            UAddSat | SAddSat | USubSat | SSubSat | UShlSat | SShlSat => {
                self.saturating(opcode, a, b)
            }
            UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow => {
                let [sum, overflows] = self.sum_with_overflow(opcode, a, b);
                self.second = overflows;
                sum
            }
            UMulHigh | SMulHigh => self.high_half(is_signed, a, b),
            UMulOverflow | SMulOverflow => {
                let [low, high] = self.wide_product(is_signed, a, b);
                let extension = self.extension_of(is_signed, low);
                self.second = self.compare(Ne, high, extension);
                low
            }
            UMulFix | SMulFix | UMulFixSat | SMulFixSat => {
                self.fixed_product(opcode, operation.detail, a, b)
            }
            _ => return None,
        };
        Some(made)
    }

    /// What extends `value` to twice its width.
    fn extension_of(&mut self, is_signed: bool, value: Leaf) -> Leaf {
        if is_signed {
            self.sign_fill(value)
        } else {
            self.zero(value)
        }
    }

    /// The greatest number, or the least if it is signed and `direction` is negative.
    fn limit(&mut self, is_signed: bool, direction: Leaf) -> Leaf {
        if !is_signed {
            return self.ones(direction);
        }
        let sign = self.sign_fill(direction);
        let greatest = self.magnitude_bits(direction);
        self.binary(Xor, sign, greatest)
    }

    fn saturating(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> Leaf {
        let is_signed = opcode.is_signed();
        let [result, overflows] = match opcode {
            UAddSat => self.sum_with_overflow(UAddOverflow, a, b),
            SAddSat => self.sum_with_overflow(SAddOverflow, a, b),
            USubSat => self.sum_with_overflow(USubOverflow, a, b),
            SSubSat => self.sum_with_overflow(SSubOverflow, a, b),
            _ => {
                let result = self.binary(Shl, a, b);
                let restored = self.binary(if is_signed { AShr } else { LShr }, result, b);
                [result, self.compare(Ne, restored, a)]
            }
        };
        let limit = if opcode == USubSat {
            self.zero(a)
        } else {
            self.limit(is_signed, a)
        };
        self.select(overflows, limit, result)
    }

    /// A signed result has overflowed if it lies on the wrong side of `a` for the sign of `b`.
    fn sum_with_overflow(&mut self, opcode: Opcode, a: Leaf, b: Leaf) -> [Leaf; 2] {
        let adds = matches!(opcode, UAddOverflow | SAddOverflow);
        let result = self.binary(if adds { Add } else { Sub }, a, b);
        if !opcode.is_signed() {
            return [
                result,
                self.compare(if adds { Ult } else { Ugt }, result, a),
            ];
        }
        let went_down = self.compare(Slt, result, a);
        let should_go_down = self.compare_with_zero(if adds { Slt } else { Sgt }, b);
        [result, self.binary(Xor, went_down, should_go_down)]
    }

    fn funnel_shift(&mut self, goes_left: bool, [high, low, amount]: [Leaf; 3]) -> Leaf {
        let bits = high.bits();
        if bits == 1 {
            return if goes_left { high } else { low };
        }
        let amount = if bits.is_power_of_two() {
            self.with(And, amount, bits - 1)
        } else {
            self.with(URem, amount, bits)
        };
        // The other side moves in two steps, since a shift by the whole width is poison.
        let last = self.like(amount, (bits - 1).into());
        let rest = self.binary(Sub, last, amount);
        let (main, toward, other, away) = if goes_left {
            (high, Shl, low, LShr)
        } else {
            (low, LShr, high, Shl)
        };
        let main = self.binary(toward, main, amount);
        let other = self.with(away, other, 1);
        let other = self.binary(away, other, rest);
        self.binary(Or, main, other)
    }

    /// Counts or reorders the bits of a narrow integer, by doing so in all of its register.
    fn in_whole_register(&mut self, opcode: Opcode, narrow: Leaf) -> Leaf {
        let bits = narrow.bits();
        let mut whole = self.widen(narrow, false);
        let padding = whole.bits().wrapping_sub(bits);
        if opcode == Cttz {
            let stop = self.like(whole, 1 << bits);
            whole = self.binary(Or, whole, stop);
        }
        whole = self.unary(opcode, whole);
        match opcode {
            Ctlz => whole = self.with(Sub, whole, padding),
            BSwap | BitReverse => whole = self.with(LShr, whole, padding),
            _ => {}
        }
        self.resize(whole, bits, false)
    }

    /// Each of these works on all groups of bits at once, for groups of one bit, two bits and so
    /// on.
    fn count_or_reorder(&mut self, opcode: Opcode, mut value: Leaf) -> Leaf {
        let sizes = |from: u32, bits: u32| (from.ilog2()..bits.ilog2()).map(|power| 1u32 << power);
        let bits = value.bits().max(1);
        match opcode {
            Parity => {
                let count = self.unary(CtPop, value);
                return self.with(And, count, 1);
            }
            Cttz => {
                let less = self.with(Sub, value, 1);
                let inverse = self.not(value);
                let below_lowest = self.binary(And, less, inverse);
                return self.unary(CtPop, below_lowest);
            }
            Ctlz => {
                for size in sizes(1, bits) {
                    let lower = self.with(LShr, value, size);
                    value = self.binary(Or, value, lower);
                }
                let above_highest = self.not(value);
                return self.unary(CtPop, above_highest);
            }
            _ => {}
        }

        for size in sizes(if opcode == BSwap { 8 } else { 1 }, bits) {
            let mask = self.like(value, alternating_groups(size));
            let lower = self.binary(And, value, mask);
            let upper = self.with(LShr, value, size);
            let upper = self.binary(And, upper, mask);
            let lower = if opcode == CtPop {
                lower
            } else {
                self.with(Shl, lower, size)
            };
            value = self.binary(Add, lower, upper);
        }
        value
    }

    fn wide_product(&mut self, is_signed: bool, a: Leaf, b: Leaf) -> [Leaf; 2] {
        let high = self.binary(if is_signed { SMulHigh } else { UMulHigh }, a, b);
        [self.binary(Mul, a, b), high]
    }

    fn high_half(&mut self, is_signed: bool, a: Leaf, b: Leaf) -> Leaf {
        let bits = a.bits();
        if bits < 64 {
            let [a, b] = [a, b].map(|value| self.resize(value, 64, is_signed));
            // Raising one factor to the top of the register leaves the wanted bits in the high
            // half.
            let high = if bits <= 32 {
                let product = self.binary(Mul, a, b);
                self.with(LShr, product, bits)
            } else {
                let raised = self.with(Shl, a, 64 - bits);
                self.binary(if is_signed { SMulHigh } else { UMulHigh }, raised, b)
            };
            return self.resize(high, bits, false);
        }
        if is_signed {
            let mut high = self.binary(UMulHigh, a, b);
            for (one, other) in [(a, b), (b, a)] {
                let sign = self.sign_fill(one);
                let excess = self.binary(And, sign, other);
                high = self.binary(Sub, high, excess);
            }
            return high;
        }
        // Schoolbook multiplication, on digits of 32 bits.
        let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|value| self.digits(value));
        let lowest = self.binary(Mul, a_low, b_low);
        let [_, carry] = self.digits(lowest);
        let [middle, first_carry] = self.product_plus(a_high, b_low, carry);
        let [_, second_carry] = self.product_plus(a_low, b_high, middle);
        let highest = self.binary(Mul, a_high, b_high);
        let sum = self.binary(Add, highest, first_carry);
        self.binary(Add, sum, second_carry)
    }

    fn digits(&mut self, value: Leaf) -> [Leaf; 2] {
        [self.with(And, value, u32::MAX), self.with(LShr, value, 32)]
    }

    fn product_plus(&mut self, a: Leaf, b: Leaf, addend: Leaf) -> [Leaf; 2] {
        let product = self.binary(Mul, a, b);
        let sum = self.binary(Add, product, addend);
        self.digits(sum)
    }

    fn fixed_product(&mut self, opcode: Opcode, scale: u32, a: Leaf, b: Leaf) -> Leaf {
        let is_signed = opcode.is_signed();
        let [low, high] = self.wide_product(is_signed, a, b);
        if scale >= a.bits() {
            return high;
        }
        let amount = self.like(a, scale.into());
        let result = self.make(FShr, a.kind(), &[high, low, amount], 0);
        if matches!(opcode, UMulFix | SMulFix) {
            return result;
        }
        // The product fits if the bits above it only extend it.
        let excess = self.binary(if is_signed { AShr } else { LShr }, high, amount);
        let extension = self.extension_of(is_signed, result);
        let fits = self.compare(Eq, excess, extension);
        let limit = self.limit(is_signed, high);
        self.select(fits, result, limit)
    }
}

/// Groups of `size` ones and `size` zeros in turn, from bit zero up.
fn alternating_groups(size: u32) -> u64 {
    let sizes = [32, 16, 8, 4, 2, 1]
        .into_iter()
        .take_while(|&each| each >= size);
    sizes.fold(u64::MAX, |groups, each| groups ^ groups << each)
}
