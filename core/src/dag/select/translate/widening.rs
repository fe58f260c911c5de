//! Moves extensions and widening products to their users.
//!
//! A narrow value takes fewer registers than its extension, and a pattern can only use a widening
//! instruction if it sees the extension in its own DAG.

use super::Importer;
use crate::dag::node::Source;
use crate::dag::{Dag, Val};
use crate::ir::{Binary, Inst, Opcode, Type, Value};
use crate::support::TUNES;

impl Importer<'_> {
    /// The node for `value`, which is not among those translated, if there is a better one than an `Input`.
    #[inline(never)]
    pub(super) fn widened(&self, dag: &mut Dag<'_>, value: Value, inst: &Inst) -> Option<Val> {
        if value.0 >= self.first && self.is_movable_product(value, inst) {
            return Some(self.product(dag, inst));
        }
        let ty = inst.ty();
        let layout = dag.legality.layout(ty);
        (layout.count > 1).then_some(())?;
        if matches!(inst.opcode(), Opcode::ZExt | Opcode::SExt) && self.is_movable(value) {
            let narrow = inst.operand(0);
            let narrow = self.imported(dag, narrow, &self.function.inst(narrow));
            return Some(dag.operation(inst.opcode(), ty, &[narrow], inst.detail())[0]);
        }
        (!ty.is_vector() && self.bits_of(inst) <= layout.part.bits()).then(|| {
            let low = dag.input(layout.part, |part| Source::Part(value, part).raw());
            dag.cast(Opcode::ZExt, ty, low)
        })
    }

    #[inline]
    fn is_movable(&self, value: Value) -> bool {
        TUNES && (self.body.0..self.body.1).contains(&value.0)
    }

    /// The result of `inst`, which is a scalar, is zero above this many bits.
    fn bits_of(&self, inst: &Inst) -> u32 {
        let bits = inst.ty().bits();
        let number = || {
            let right = self.function.inst(inst.as_binary().right);
            (right.opcode() == Opcode::Const
                && bits <= 128
                && self.function.constant_word(&right, 1) == 0)
                .then(|| right.bits())
        };
        match inst.opcode() {
            Opcode::ZExt => self.function.type_of(inst.operand(0)).bits(),
            Opcode::And if let Some(mask) = number() => 64 - mask.leading_zeros(),
            Opcode::LShr if let Some(amount) = number().filter(|&amount| amount < bits.into()) => {
                bits - amount as u32
            }
            _ => u32::MAX,
        }
    }

    /// Whether `inst` is a widening product in this block. Such products share their factors, and often
    /// all come before the sums that take them. So each is made where it is first used, and then needs
    /// no register for long.
    pub(super) fn is_movable_product(&self, value: Value, inst: &Inst) -> bool {
        let is_narrow = |factor| {
            let factor = self.function.inst(factor);
            matches!(factor.opcode(), Opcode::SExt | Opcode::Const)
                || self.bits_of(&factor) <= inst.ty().bits() / 2
        };
        let Binary { left, right } = inst.as_binary();
        inst.opcode() == Opcode::Mul
            && self.is_movable(value)
            && inst.ty().bits() >= 64
            && !inst.ty().is_vector()
            && is_narrow(left)
            && is_narrow(right)
    }

    #[inline(never)]
    pub(super) fn product(&self, dag: &mut Dag<'_>, inst: &Inst) -> Val {
        let factors = [0, 1].map(|position| self.factor(dag, inst.operand(position), inst.ty()));
        dag.operation(Opcode::Mul, inst.ty(), &factors, inst.detail())[0]
    }

    /// A factor of a product of `ty`. An extension from elsewhere is done again here, if that makes
    /// the product a widening one.
    pub(super) fn factor(&self, dag: &mut Dag<'_>, value: Value, ty: Type) -> Val {
        let inst = self.function.inst(value);
        let is_extension = matches!(inst.opcode(), Opcode::ZExt | Opcode::SExt) && !ty.is_vector();
        let widens = || {
            dag.legality.layout(ty).count > 1
                || dag.legality.description.multiplies_halves
                    && [self.function.type_of(inst.operand(0)), ty] == [Type::I32, Type::I64]
        };
        if !(is_extension && self.may_recompute(value) && widens()) {
            return self.value(dag, value);
        }
        let narrow = self.value(dag, inst.operand(0));
        dag.operation(inst.opcode(), ty, &[narrow], inst.detail())[0]
    }
}
