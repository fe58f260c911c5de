//! Combines for sums, products, bitwise operations and shifts.
//!
//! Folding has already moved a constant operand to the right. Most of these merge that with a
//! constant further down, or drop work on bits that nothing reads.

use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, Opcode, Type};
use crate::nest;
use crate::support::{TUNES, low_mask, sign_extend};
use Opcode::*;

/// Offsets within this stay in reach of any relocation that reaches the symbol.
const SYMBOL_REACH: i64 = 1 << 20;

impl Dag<'_> {
    pub(super) fn combine_arithmetic(&mut self, node: &Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let ty = node.ty;
        let bits = node.ty.lane_bits();
        let Some(number) = self.number(b) else {
            return match (node.opcode, self.negated(b)) {
                (Sub, _) if a == b => Some(self.constant(ty, 0)),
                (Add, Some(b)) => Some(self.sub(a, b)),
                (Sub, Some(b)) => Some(self.add(a, b)),
                (Add, None) if TUNES => self.add_carry(a, b).or_else(|| self.add_carry(b, a)),
                _ => None,
            };
        };
        match node.opcode {
            Mul if number.is_power_of_two() => Some(self.shl(a, number.ilog2())),
            _ if bits > 64 => None,
            Mul if number == low_mask(bits) => Some(self.neg(a)),
            Sub => Some(self.binary_with(Add, a, number.wrapping_neg())),
            Add if self.opcode(a) == Global => {
                let symbol = self.node(a).symbol();
                let offset = i64::from(self.node(a).symbol_offset());
                let offset = offset.checked_add(sign_extend(number, bits))?;
                (symbol.is_near() && (0..SYMBOL_REACH).contains(&offset))
                    .then(|| self.global(symbol, offset as i32))
            }
            _ => self.merge_constants(node),
        }
    }

    /// `addend + bit` as one more link of a carry chain, if `bit` is a carry.
    fn add_carry(&mut self, addend: Val, bit: Val) -> Option<Val> {
        let carry = self.matches(bit, ZExt).map_or(bit, |[narrow, ..]| narrow);
        let ty = self.ty(addend);
        let is_carry = carry.result() == 1 && matches!(self.opcode(carry), UAddOverflow | AddCarry);
        (is_carry && !ty.is_vector() && self.selects(AddCarry, ty)).then(|| {
            let zero = self.constant(ty, 0);
            self.ternary(AddCarry, addend, zero, carry)
        })
    }

    /// The `x` of `0 - x`.
    pub(super) fn negated(&self, value: Val) -> Option<Val> {
        self.matches(value, Sub)
            .filter(|&[zero, ..]| self.number(zero) == Some(0))
            .map(|[_, operand, _]| operand)
    }

    /// `(x op c) op d` is `x op (c op d)`.
    fn merge_constants(&mut self, node: &Node) -> Option<Val> {
        let [inner, constant, _] = self.matches(node.args[0], node.opcode)?;
        let flags = node.aux
            & self.node(node.args[0]).aux
            & if node.opcode == Add {
                self.legality.field_flags()
            } else {
                0
            };
        self.is_constant(constant).then(|| {
            let merged = self.binary(node.opcode, constant, node.args[1]);
            self.make(node.opcode, node.ty, &[inner, merged], flags)
        })
    }

    pub(super) fn combine_bitwise(&mut self, node: &mut Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let ty = node.ty;
        let opcode = node.opcode;
        if a == b {
            return Some(if opcode == Xor {
                self.constant(ty, 0)
            } else {
                a
            });
        }
        if ty.is_vector() && ty.lane() == Type::I1 {
            return self.combine_booleans(node);
        }
        let number = self.number(b).filter(|_| ty.lane_bits() <= 64)?;
        if opcode == Xor
            && number
                == if ty.is_vector() {
                    low_mask(ty.lane_bits())
                } else {
                    1
                }
        {
            return self
                .inverse_comparison(a)
                .or_else(|| self.merge_constants(node));
        }
        if opcode == And {
            let wanted = 64 - number.leading_zeros();
            let simpler = self.low_bits_of(a, wanted);
            if simpler != a {
                return Some(self.and(simpler, b));
            }
            if number == low_mask(wanted)
                && let Some(load) = self.reload(a, ty, wanted, Extension::Zero)
            {
                return Some(load);
            }
        }
        self.merge_constants(node)
    }

    /// Logic on vectors of `i1` stays in the wide lanes that comparisons gave.
    fn combine_booleans(&mut self, node: &Node) -> Option<Val> {
        let [a, b, _] = node.args;
        let [wide, ..] = self.matches(a, Trunc).filter(|_| !self.rewriting)?;
        (self.is_constant(b) || self.opcode(b) == Trunc).then(|| {
            nest!(self.cast(
                Trunc,
                node.ty,
                self.binary(
                    node.opcode,
                    wide,
                    self.resize(b, self.ty(wide), Extension::Sign)
                )
            ))
        })
    }

    /// A value, no harder to make than `value`, that agrees with it in the low `bits` bits of each
    /// lane.
    pub(super) fn low_bits_of(&self, value: Val, bits: u32) -> Val {
        let node = self.node(value);
        let [a, b, _] = node.args;
        match node.opcode {
            And if self
                .number(b)
                .is_some_and(|mask| mask.trailing_ones() >= bits) =>
            {
                a
            }
            Or | Xor | Add
                if self
                    .number(b)
                    .is_some_and(|term| term.trailing_zeros() >= bits) =>
            {
                a
            }
            SExtInReg if node.detail() >= bits => a,
            Sub if bits == 1 => self.negated(value).unwrap_or(value),
            _ => value,
        }
    }

    pub(super) fn combine_shift(&mut self, node: &Node) -> Option<Val> {
        let [a, b, c] = node.args;
        let ty = node.ty;
        let opcode = node.opcode;
        let bits = ty.lane_bits();
        if matches!(opcode, FShl | FShr) {
            let rotate = if opcode == FShl { RotL } else { RotR };
            return (a == b && self.selects(rotate, ty)).then(|| self.binary(rotate, a, c));
        }
        if opcode == AShr && self.is_not_negative(a) {
            return Some(self.binary(LShr, a, b));
        }
        let amount = self.number(b).filter(|&amount| amount < bits.into())? as u32;
        if let Some((inner, first)) = self.matches_with_number(a, opcode) {
            let total = first.saturating_add(amount.into());
            return Some(match total < bits.into() || opcode == AShr {
                true => self.binary_with(opcode, inner, total.min(u64::from(bits) - 1)),
                false => self.constant(ty, 0),
            });
        }
        let shifted_up = self
            .matches_with_number(a, Shl)
            .filter(|&(_, first)| first == amount.into());
        match (opcode, shifted_up) {
            (LShr, _) if self.width(a) <= amount => Some(self.constant(ty, 0)),
            (AShr, _) if self.signed_width(a) == 1 => Some(a),
            (LShr, _)
                if TUNES
                    && amount == bits - 1
                    && let Some([signed, ..]) = self.matches(a, AShr)
                    && self.number(self.node(a).args[1]) == Some(amount.into()) =>
            {
                Some(self.binary(LShr, signed, b))
            }
            (LShr, Some((inner, _))) if bits - amount <= 32 => {
                Some(self.extend_in_register(inner, bits - amount, Extension::Zero))
            }
            (AShr, Some((inner, _)))
                if self
                    .legality
                    .selects(SExtInReg, ty, Type::from_raw(bits - amount), 0) =>
            {
                Some(self.extend_in_register(inner, bits - amount, Extension::Sign))
            }
            _ => None,
        }
    }
}
