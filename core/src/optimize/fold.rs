//! The peephole rules: constants, identities, and operations that known ranges make cheaper.
//!
//! A rule gives a value that already exists, or an instruction to try again with. These are the
//! rules that help other passes, or that need to see across blocks. What depends on the target is
//! left to the DAG. All are for scalars of at most 64 bits, unless they hold for any type.

use super::facts::Comparison;
use super::graph::Graph;
use super::simplify::Simplifier;
use crate::ir::eval::word;
use crate::ir::{Choice, Flags, Inst, IntCondition, Opcode, Shape, Type, Value};
use crate::support::{low_mask, sign_extend};
use Opcode::*;

pub(super) enum Folded {
    Value(Value),
    Inst(Inst),
}

fn same(value: Value) -> Option<Folded> {
    Some(Folded::Value(value))
}

fn rewrite(opcode: Opcode, ty: Type, operands: &[Value], detail: u32) -> Option<Folded> {
    Some(Folded::Inst(Inst::with_operands(
        opcode, ty, operands, detail,
    )))
}

fn compare(condition: IntCondition, left: Value, right: Value) -> Option<Folded> {
    rewrite(ICmp, Type::I1, &[left, right], condition as u32)
}

impl Graph<'_, '_> {
    /// The result of `inst`, if it is an integer operation and `number` knows its operands.
    pub fn evaluate(&self, inst: &Inst, number: &dyn Fn(Value) -> Option<u64>) -> Option<u64> {
        let second = match inst.opcode().shape() {
            Shape::IntUnary | Shape::Cast => 0,
            shape if shape == Shape::IntBinary || inst.opcode() == ICmp => number(inst.operand(1))?,
            _ => return None,
        };
        let first = number(inst.operand(0))?;
        let bits = self.bits_of(inst.operand(0));
        let result = word::evaluate(inst.opcode(), inst.detail(), bits, first, second)?;
        Some(result & self.mask_of(inst.ty())?)
    }
}

impl Simplifier<'_, '_, '_, '_> {
    pub fn fold(&mut self, inst: &Inst) -> Option<Folded> {
        let graph = &*self.graph;
        if let Some(number) = graph.evaluate(inst, &|operand| graph.number(operand)) {
            return self.constant(inst.ty(), number);
        }
        match inst.opcode() {
            Select => self.fold_select(inst),
            Bitcast => self.fold_bitcast(inst),
            Freeze => (graph.inst(inst.operand(0)).opcode() == Const)
                .then(|| Folded::Value(inst.operand(0))),
            _ if graph.mask_of(inst.ty()).is_none() => None,
            ICmp => self.fold_comparison(Comparison::of(inst, true)?),
            PtrAdd => self.fold_pointer_sum(inst),
            Trunc | ZExt | SExt => self.fold_resize(inst),
            PtrToInt | IntToPtr => self.fold_pointer_cast(inst),
            opcode if opcode.shape() == Shape::IntBinary => self.fold_binary(inst),
            _ => None,
        }
    }

    fn constant(&mut self, ty: Type, number: u64) -> Option<Folded> {
        same(self.graph.constant(ty, number))
    }

    fn with_constant(&mut self, opcode: Opcode, left: Value, number: u64) -> Option<Folded> {
        self.with_promise(opcode, left, number, Flags::NONE)
    }

    fn with_promise(
        &mut self,
        opcode: Opcode,
        left: Value,
        number: u64,
        flags: Flags,
    ) -> Option<Folded> {
        let ty = self.graph.type_of(left);
        rewrite(
            opcode,
            ty,
            &[left, self.graph.constant(ty, number)],
            flags.0,
        )
    }

    fn cast(&mut self, opcode: Opcode, ty: Type, value: Value) -> Value {
        self.value_of(Inst::with_operands(opcode, ty, &[value], 0))
    }

    fn is_not_negative(&self, value: Value) -> bool {
        (self.facts.range(self.graph, value)).is_some_and(|range| range.is_not_negative())
    }

    /// `value` as another plus a constant.
    fn as_sum(&self, value: Value) -> (Value, u64) {
        self.graph.with_number(value, Add).unwrap_or((value, 0))
    }

    fn fold_binary(&mut self, inst: &Inst) -> Option<Folded> {
        let (opcode, ty) = (inst.opcode(), inst.ty());
        let (left, right) = (inst.operand(0), inst.operand(1));
        if opcode.is_commutative() && self.graph.number(left).is_some() {
            (self.graph.number(right).is_none()).then_some(())?;
            return rewrite(opcode, ty, &[right, left], inst.detail());
        }
        let unsigned = match opcode {
            AShr => Some(LShr),
            SDiv => Some(UDiv),
            SRem => Some(URem),
            _ => None,
        };
        if let Some(unsigned) = unsigned
            && self.is_not_negative(left)
            && (opcode == AShr || self.is_not_negative(right))
        {
            return rewrite(unsigned, ty, &[left, right], inst.detail());
        }
        if let Some(number) = self.graph.number(right) {
            return self.fold_with_number(inst, number);
        }
        let first = self.graph.inst(left);
        let is_sum = first.opcode() == Add;
        match opcode {
            And | Or | SMin | SMax | UMin | UMax if left == right => same(left),
            Xor | USubSat if left == right => self.constant(ty, 0),
            Sub if self.as_sum(left).0 == self.as_sum(right).0 => {
                self.constant(ty, self.as_sum(left).1.wrapping_sub(self.as_sum(right).1))
            }
            Sub if is_sum && first.operand(0) == right => same(first.operand(1)),
            Sub if is_sum && first.operand(1) == right => same(first.operand(0)),
            Add if first.opcode() == Sub && first.operand(1) == right => same(first.operand(0)),
            Or => self
                .find_rotation(left, right)
                .or_else(|| self.find_rotation(right, left)),
            _ => None,
        }
    }

    /// `x << n | x >> (bits - n)`, for a constant `n`.
    fn find_rotation(&mut self, up: Value, down: Value) -> Option<Folded> {
        let (source, amount) = self.graph.with_number(up, Shl)?;
        let bits = u64::from(self.graph.bits_of(source));
        let rest = bits.checked_sub(amount)?;
        let is_rotation = bits >= 32 && self.graph.with_number(down, LShr) == Some((source, rest));
        is_rotation.then(|| self.with_constant(RotL, source, amount))?
    }

    fn fold_with_number(&mut self, inst: &Inst, number: u64) -> Option<Folded> {
        let (opcode, ty, left) = (inst.opcode(), inst.ty(), inst.operand(0));
        let bits = ty.bits();
        let mask = low_mask(bits);
        let flags = Flags(inst.detail());
        if word::is_neutral(opcode, number) || (opcode, number) == (USubSat, 0) {
            return same(left);
        }
        if word::is_absorbing(opcode, number, bits) {
            return same(inst.operand(1));
        }
        let inner = self.graph.inst(left);
        let earlier = self.graph.with_number(left, opcode);
        match (opcode, earlier) {
            (Sub, _) => {
                // The least number is its own negation, so its promise would be another.
                let is_kept = number != mask / 2 + 1;
                let kept = if is_kept {
                    flags & Flags::NO_SIGNED_WRAP
                } else {
                    Flags::NONE
                };
                self.with_promise(Add, left, number.wrapping_neg(), kept)
            }
            (And, _) if self.facts.possible_ones(self.graph, left) & !number == 0 => same(left),
            (And, _) if self.facts.possible_ones(self.graph, left) & number == 0 => {
                self.constant(ty, 0)
            }
            (Add | Mul | And | Or | Xor, Some((source, first))) => {
                let merged = word::evaluate(opcode, 0, bits, first, number)?;
                self.with_constant(opcode, source, merged)
            }
            (Shl | LShr | AShr, Some((source, first)))
                if first.saturating_add(number) < bits.into() =>
            {
                self.with_constant(opcode, source, first + number)
            }
            (And, _) if inner.opcode() == SExt => {
                let source = inner.operand(0);
                (number <= low_mask(self.graph.bits_of(source))).then_some(())?;
                let extended = self.cast(ZExt, ty, source);
                self.with_constant(And, extended, number)
            }
            (Xor, _) if let Some(opposite) = Comparison::of(&inner, false) => {
                compare(opposite.condition, opposite.left, opposite.right)
            }
            (SDiv, _)
                if flags.contains(Flags::EXACT)
                    && number.is_power_of_two()
                    && number <= mask / 2 =>
            {
                self.with_promise(AShr, left, number.ilog2().into(), Flags::EXACT)
            }
            (UDiv, _) if number.is_power_of_two() => {
                self.with_constant(LShr, left, number.ilog2().into())
            }
            (URem, _) if number.is_power_of_two() => self.with_constant(And, left, number - 1),
            _ => None,
        }
    }

    fn fold_resize(&mut self, inst: &Inst) -> Option<Folded> {
        let (opcode, ty, source) = (inst.opcode(), inst.ty(), inst.operand(0));
        let inner = self.graph.inst(source);
        let origin = inner.operand(0);
        let resized = |extension| match self.graph.bits_of(origin).cmp(&ty.bits()) {
            core::cmp::Ordering::Less => rewrite(extension, ty, &[origin], 0),
            core::cmp::Ordering::Equal => same(origin),
            core::cmp::Ordering::Greater => rewrite(Trunc, ty, &[origin], 0),
        };
        let narrow_mask = low_mask(inner.ty().bits());
        let is_whole = |is_signed| {
            let range = self.facts.range(self.graph, origin);
            let half = if is_signed { narrow_mask / 2 + 1 } else { 0 };
            range.is_some_and(|range| range.plus_number(half).bounds(false).1 <= narrow_mask)
        };
        match (opcode, inner.opcode()) {
            (Trunc, Trunc | ZExt | SExt) | (ZExt | SExt, ZExt) | (SExt, SExt) => {
                resized(inner.opcode())
            }
            (ZExt | SExt, Trunc) if is_whole(opcode == SExt) => resized(opcode),
            (Trunc, And)
                if (self.graph.number(inner.operand(1)))
                    .is_some_and(|kept| kept.trailing_ones() >= ty.bits()) =>
            {
                rewrite(Trunc, ty, &[origin], 0)
            }
            (SExt, _) if self.is_not_negative(source) => {
                rewrite(ZExt, ty, &[source], Flags::NOT_NEGATIVE.0)
            }
            _ => None,
        }
    }

    fn fold_bitcast(&mut self, inst: &Inst) -> Option<Folded> {
        let (ty, source) = (inst.ty(), inst.operand(0));
        let inner = self.graph.inst(source);
        match inner.opcode() {
            _ if inner.ty() == ty => same(source),
            _ if ty.is_pointer() => None,
            Bitcast if self.graph.type_of(inner.operand(0)) == ty => same(inner.operand(0)),
            Const if ty.is_scalar_int() && ty.bits() <= 64 => self.constant(ty, inner.bits()),
            Const if ty.bits() <= 64 => same(self.graph.floating(Inst::constant(ty, inner.bits()))),
            _ => None,
        }
    }

    fn fold_pointer_cast(&mut self, inst: &Inst) -> Option<Folded> {
        let (ty, source) = (inst.ty(), inst.operand(0));
        let inner = self.graph.inst(source);
        let origin = inner.operand(0);
        let word = self.graph.machine.word;
        if ![[word, Type::PTR], [Type::PTR, word]].contains(&[ty, inner.ty()]) {
            return None;
        }
        match inner.opcode() {
            PtrToInt | IntToPtr if self.graph.type_of(origin) == ty => same(origin),
            // Alias analysis sees the constant offsets of pointers, and not those of integers.
            Add if self.graph.number(inner.operand(1)).is_some() => {
                let base = self.graph.inst(origin);
                let base = match base.opcode() {
                    PtrToInt if self.graph.type_of(base.operand(0)) == ty => base.operand(0),
                    _ => self.cast(IntToPtr, ty, origin),
                };
                rewrite(PtrAdd, ty, &[base, inner.operand(1)], 1)
            }
            PtrAdd if self.graph.inst(origin).opcode() == SlotAddress => {
                let step = self.graph.constant_step(&inner)?;
                let base = self.cast(PtrToInt, ty, origin);
                self.with_constant(Add, base, step)
            }
            _ => None,
        }
    }

    fn fold_pointer_sum(&mut self, inst: &Inst) -> Option<Folded> {
        let sum = inst.as_pointer_sum();
        let ty = inst.ty();
        let word = self.graph.machine.word;
        let Some(step) = self.graph.constant_step(inst) else {
            // `p[i + 1]` is a constant away from `p[i]`, which an access adds for nothing.
            let (index, more) = self.split_index(sum.index)?;
            let near = Inst::with_operands(PtrAdd, ty, &[sum.base, index], sum.stride);
            let step = self
                .graph
                .constant(word, more.wrapping_mul(sum.stride.into()));
            return rewrite(PtrAdd, ty, &[self.value_of(near), step], 1);
        };
        let step = sign_extend(step, word.bits());
        let promise = if step >= 0 {
            inst.detail() & Inst::NO_WRAP
        } else {
            0
        };
        let base = self.graph.inst(sum.base);
        let (base, step, promise) = match base.opcode() {
            _ if step == 0 => return same(sum.base),
            Const => return self.constant(ty, base.bits().wrapping_add(step as u64)),
            Global => {
                let offset = (base.bits() as i64).wrapping_add(step);
                return same(match offset {
                    0 => Value::inline_symbol(base.symbol()),
                    _ => self.graph.floating(Inst::global(base.symbol(), offset)),
                });
            }
            PtrAdd if let Some(first) = self.graph.constant_step(&base) => (
                base.operand(0),
                step.wrapping_add(first as i64),
                promise & base.detail(),
            ),
            _ if sum.stride == 1 && self.graph.type_of(sum.index) == word => return None,
            _ => (sum.base, step, promise),
        };
        let step = self.graph.constant(word, step as u64);
        rewrite(PtrAdd, ty, &[base, step], promise | 1)
    }

    /// An index as a variable one plus a short constant.
    fn split_index(&mut self, index: Value) -> Option<(Value, u64)> {
        const FARTHEST: u64 = 256;
        let outer = self.graph.inst(index);
        let extends_sign = outer.opcode() == SExt
            || outer.opcode() == ZExt && Flags(outer.detail()).contains(Flags::NOT_NEGATIVE);
        let sum = if extends_sign {
            outer.operand(0)
        } else {
            index
        };
        let (variable, term) = self.graph.with_number(sum, Add)?;
        let term = sign_extend(term, self.graph.bits_of(sum));
        let word = self.graph.machine.word;
        let is_exact = self.graph.type_of(sum) == word
            || Flags(self.graph.inst(sum).detail()).contains(Flags::NO_SIGNED_WRAP);
        if !is_exact || outer.ty() != word || term.unsigned_abs() > FARTHEST {
            return None;
        }
        let variable = match extends_sign {
            false => variable,
            true if !self.is_not_negative(variable) => self.cast(SExt, word, variable),
            true => {
                let flags = Flags::NOT_NEGATIVE.0;
                self.value_of(Inst::with_operands(ZExt, word, &[variable], flags))
            }
        };
        Some((variable, term as u64))
    }

    fn fold_comparison(&mut self, comparison: Comparison) -> Option<Folded> {
        use IntCondition::*;
        let Comparison {
            condition,
            left,
            right,
        } = comparison;
        if let Some(truth) = self.facts.decide(self.graph, comparison) {
            return self.constant(Type::I1, truth.into());
        }
        if self.graph.number(left).is_some() {
            return compare(condition.swapped(), right, left);
        }
        let inner = self.graph.inst(left);
        let source = inner.operand(0);
        let number = self.graph.number(right);
        match (inner.opcode(), number) {
            (_, Some(0)) if matches!(condition, Ugt | Ule) => {
                compare(if condition == Ugt { Ne } else { Eq }, left, right)
            }
            // It is not decided, so it tells zero from one.
            (_, Some(number)) if inner.ty() == Type::I1 => {
                match word::evaluate(ICmp, condition as u32, 1, 1, number)? {
                    0 => self.with_constant(Xor, left, 1),
                    _ => same(left),
                }
            }
            (ZExt | SExt, _) => {
                let narrow = self.narrowed(right, inner.opcode(), self.graph.type_of(source))?;
                let is_unsigned = inner.opcode() == ZExt;
                let condition = if is_unsigned {
                    condition.unsigned()
                } else {
                    condition
                };
                compare(condition, source, narrow)
            }
            (Sub | Xor, Some(0)) if condition.is_equality() => {
                compare(condition, source, inner.operand(1))
            }
            (Select, Some(number)) => {
                let choice = inner.as_select();
                let bits = self.graph.bits_of(left);
                let outcome = |side| {
                    word::evaluate(
                        ICmp,
                        condition as u32,
                        bits,
                        self.graph.number(side)?,
                        number,
                    )
                };
                let outcomes = [outcome(choice.if_true)?, outcome(choice.if_false)?];
                let [if_true, if_false] =
                    outcomes.map(|truth| self.graph.constant(Type::I1, truth));
                rewrite(Select, Type::I1, &[choice.condition, if_true, if_false], 0)
            }
            _ => None,
        }
    }

    /// The `narrow` value that `extension` makes `wide` of, if there is one at hand.
    fn narrowed(&mut self, wide: Value, extension: Opcode, narrow: Type) -> Option<Value> {
        let inst = self.graph.inst(wide);
        if inst.opcode() == extension {
            return Some(inst.operand(0)).filter(|&source| self.graph.type_of(source) == narrow);
        }
        let number = self.graph.number(wide)?;
        let low = number & low_mask(narrow.bits());
        let extended = word::evaluate(extension, 0, narrow.bits(), low, 0)?;
        (extended & low_mask(inst.ty().bits()) == number).then(|| self.graph.constant(narrow, low))
    }

    fn fold_select(&mut self, inst: &Inst) -> Option<Folded> {
        let Choice {
            condition,
            if_true,
            if_false,
        } = inst.as_select();
        let ty = inst.ty();
        if if_true == if_false {
            return same(if_true);
        }
        if let Some(truth) = self.graph.number(condition) {
            return same(if truth != 0 { if_true } else { if_false });
        }
        if let Some((inverse, 1)) = self.graph.with_number(condition, Xor) {
            return rewrite(Select, ty, &[inverse, if_false, if_true], 0);
        }
        match [if_true, if_false].map(|side| self.graph.number(side)) {
            _ if !ty.is_scalar_int() => None,
            [Some(1), Some(0)] if ty == Type::I1 => same(condition),
            [Some(1), Some(0)] => rewrite(ZExt, ty, &[condition], 0),
            [Some(0), Some(1)] if ty == Type::I1 => self.with_constant(Xor, condition, 1),
            [_, Some(0)] if ty == Type::I1 => rewrite(And, ty, &[condition, if_true], 0),
            [Some(1), _] if ty == Type::I1 => rewrite(Or, ty, &[condition, if_false], 0),
            _ => None,
        }
    }
}
