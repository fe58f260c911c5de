//! Vectors in narrower lanes. C computes in `int`, so loops on bytes arrive in lanes that their
//! values never fill.

use crate::dag::{Dag, Node, Val};
use crate::ir::{IntCondition, Opcode, Type};
use crate::nest;
use crate::support::low_mask;
use Opcode::*;

impl Dag<'_> {
    /// Improves an operation on a vector, while the DAG is first built.
    #[inline(never)]
    pub(super) fn narrow_lanes(&mut self, node: &Node) -> Option<Val> {
        let layout = self.legality.layout(node.ty);
        if node.opcode == Trunc {
            return self
                .high_product(node, layout.part)
                .or_else(|| self.mean(node, layout.part))
                .or_else(|| (self.hooks.combine_vector)(self, node));
        }
        if !layout.part.is_vector() || !matches!(node.ty.lane(), Type::I16 | Type::I32 | Type::I64)
        {
            return None;
        }
        match node.opcode {
            Select => self.absolute_difference(node),
            UMin => self.saturating_sum(node),
            Abs => self.absolute_value(node),
            _ => None,
        }
        .or_else(|| {
            (layout.count > 1 || self.extends_by_shuffles(node.ty))
                .then(|| self.in_half_lanes(node))?
        })
    }

    /// Whether it takes several instructions to make the one register of `ty` from lanes half as
    /// wide.
    fn extends_by_shuffles(&self, ty: Type) -> bool {
        let half = ty.with_lane(Type::from_raw(ty.lane_bits() / 2));
        let [part, half_part] = [ty, half].map(|ty| self.legality.layout(ty).part);
        half_part.is_vector()
            && half_part.lane() == half.lane()
            && !self.legality.has_variant(SExt, part, half_part, 0)
    }

    /// The signed lanes that give `value` when they are saturated to `bits` bits.
    pub fn before_saturation(&self, value: Val, bits: u32, is_signed: bool) -> Option<Val> {
        let greatest = low_mask(bits - u32::from(is_signed));
        let least = if is_signed {
            low_mask(self.ty(value).lane_bits()) ^ greatest
        } else {
            0
        };
        let without = |value, opcode, bound| {
            self.matches_with_number(value, opcode)
                .filter(|&(_, number)| number == bound)
                .map(|(inner, _)| inner)
        };
        let capped = without(value, SMin, greatest)
            .or(without(value, UMin, greatest).filter(|_| !is_signed));
        let fits = if is_signed {
            self.signed_width(value)
        } else {
            self.width(value)
        } <= bits;
        capped
            .and_then(|capped| {
                without(capped, SMax, least).or(self.is_not_negative(capped).then_some(capped))
            })
            .or_else(|| without(without(value, SMax, least)?, SMin, greatest))
            .or(fits.then_some(value))
    }

    /// The operand of `value`, if it is this extension.
    fn extended(&self, value: Val, extension: Opcode) -> Option<Val> {
        self.matches(value, extension).map(|[narrow, ..]| narrow)
    }

    /// Does `node` in lanes half as wide, if its operands come from such lanes and its result fits
    /// them.
    fn in_half_lanes(&mut self, node: &Node) -> Option<Val> {
        let bits = node.ty.lane_bits() / 2;
        let half = node.ty.with_lane(Type::from_raw(bits));
        let [first, second, third] = node.args;
        let operands = if node.opcode == Select {
            [second, third]
        } else {
            [first, second]
        };
        let is_free = |value| {
            let narrow = self.extended(value, ZExt).or(self.extended(value, SExt));
            self.is_constant(value)
                || narrow.is_some_and(|narrow| self.ty(narrow).lane_bits() <= bits)
        };
        let is_exact = match node.opcode {
            Add | Sub | Mul | And | Or | Xor | Select => true,
            UMin | UMax => operands.iter().all(|&value| self.width(value) <= bits),
            SMin | SMax => operands
                .iter()
                .all(|&value| self.signed_width(value) <= bits),
            _ => false,
        };
        let extension = match self.infer_widths(node).map(u32::from) {
            _ if !is_exact || !operands.into_iter().all(is_free) => return None,
            [unsigned, _] if unsigned <= bits => ZExt,
            [_, signed] if signed <= bits => SExt,
            _ => return None,
        };
        // Numbers without a sign compare alike either way, and a target may have just one of the
        // two.
        let part = self.legality.layout(half).part;
        let is_small = operands.iter().all(|&value| self.width(value) < bits);
        let opcode = match node.opcode {
            opcode if self.selects(opcode, part) => opcode,
            UMin if is_small && self.selects(SMin, part) => SMin,
            UMax if is_small && self.selects(SMax, part) => SMax,
            _ => return None,
        };
        let [a, b] = operands.map(|value| self.cast(Trunc, half, value));
        let result = if opcode == Select {
            self.select(first, a, b)
        } else {
            self.binary(opcode, a, b)
        };
        Some(self.cast(extension, node.ty, result))
    }

    /// The upper half of a product of extended lanes.
    fn high_product(&mut self, node: &Node, part: Type) -> Option<Val> {
        let shifted = node.args[0];
        let (product, amount) = self
            .matches_with_number(shifted, LShr)
            .or(self.matches_with_number(shifted, AShr))?;
        let [a, b, _] = self
            .matches(product, Mul)
            .filter(|_| amount == node.ty.lane_bits().into())?;
        let (opcode, extension) = if self.opcode(a) == SExt {
            (SMulHigh, SExt)
        } else {
            (UMulHigh, ZExt)
        };
        let a = self.extended(a, extension)?;
        let b = self.extended(b, extension)?;
        let is_half = [a, b].map(|value| self.ty(value)) == [node.ty; 2]
            && self.ty(product).lane_bits() >= 2 * amount as u32;
        (is_half && part.lane() == node.ty.lane() && self.selects(opcode, part))
            .then(|| self.binary(opcode, a, b))
    }

    /// `(a + b) / 2` or `(a + b + 1) / 2` of extended lanes, in a form that needs no wider ones.
    fn mean(&mut self, node: &Node, part: Type) -> Option<Val> {
        let halved = self.extended(node.args[0], ZExt).unwrap_or(node.args[0]);
        let (sum, _) = self
            .matches_with_number(halved, LShr)
            .filter(|&(_, amount)| amount == 1)?;
        let mut terms = [sum; 3];
        let mut count = 1;
        let mut rounds = false;
        // At most two additions, in any order, of two narrow operands and a one.
        for _ in 0..2 {
            let bare = |value| {
                self.extended(value, ZExt)
                    .filter(|&inner| self.opcode(inner) == Add)
                    .unwrap_or(value)
            };
            let Some((index, [a, b, _])) =
                (0..count).find_map(|index| Some((index, self.matches(bare(terms[index]), Add)?)))
            else {
                break;
            };
            if self.ty(a).lane_bits() <= node.ty.lane_bits() {
                return None;
            }
            match self.number(b) {
                Some(1) if !rounds => (terms[index], rounds) = (a, true),
                _ => (terms[index], terms[count], count) = (a, b, count + 1),
            }
        }
        let [a, b] = [
            self.extended(terms[0], ZExt)?,
            self.extended(terms[1], ZExt)?,
        ];
        if count != 2
            || [a, b].map(|value| self.ty(value)) != [node.ty; 2]
            || part.lane() != node.ty.lane()
        {
            return None;
        }
        let half = nest!(self.lshr(self.xor(a, b), 1));
        Some(if rounds {
            nest!(self.sub(self.or(a, b), half))
        } else {
            nest!(self.add(self.and(a, b), half))
        })
    }

    /// `min(a + b, greatest)`, for unsigned `a` and `b` of a narrower type.
    fn saturating_sum(&mut self, node: &Node) -> Option<Val> {
        let sum = self.extended(node.args[0], ZExt).unwrap_or(node.args[0]);
        let [a, b, _] = self.matches(sum, Add)?;
        let a = self.extended(a, ZExt)?;
        let b = self.extended(b, ZExt)?;
        let narrow = self.ty(a);
        let greatest = self.number(node.args[1])?;
        let part = self.legality.layout(narrow).part;
        let fits = self.ty(b) == narrow
            && part.lane() == narrow.lane()
            && greatest == low_mask(narrow.lane_bits());
        (fits && self.selects(UAddSat, part))
            .then(|| nest!(self.cast(ZExt, node.ty, self.binary(UAddSat, a, b))))
    }

    /// The operands of a subtraction that cannot wrap, before they were extended with zeros.
    fn unsigned_difference(&self, value: Val) -> Option<[Val; 2]> {
        let [a, b, _] = self.matches(self.extended(value, SExt).unwrap_or(value), Sub)?;
        let [a, b] = [self.extended(a, ZExt)?, self.extended(b, ZExt)?];
        (self.ty(a) == self.ty(b)).then_some([a, b])
    }

    /// `a > b ? a - b : b - a`.
    fn absolute_difference(&mut self, node: &Node) -> Option<Val> {
        let [mask, if_true, if_false] = node.args;
        let comparison = self.node(self.extended(mask, SExt)?);
        let [x, y, _] = comparison.args;
        let greater_first = match (comparison.opcode == ICmp).then(|| comparison.int_condition())? {
            IntCondition::Ugt | IntCondition::Uge => [x, y],
            IntCondition::Ult | IntCondition::Ule => [y, x],
            _ => return None,
        };
        let [a, b] = self.unsigned_difference(if_true)?;
        let [c, d] = self.unsigned_difference(if_false)?;
        ([a, b] == greater_first && [d, c] == greater_first).then(|| self.distance(node.ty, a, b))
    }

    fn absolute_value(&mut self, node: &Node) -> Option<Val> {
        self.unsigned_difference(node.args[0])
            .map(|[a, b]| self.distance(node.ty, a, b))
    }

    fn distance(&mut self, ty: Type, a: Val, b: Val) -> Val {
        nest!(self.cast(
            ZExt,
            ty,
            self.sub(self.binary(UMax, a, b), self.binary(UMin, a, b))
        ))
    }
}
