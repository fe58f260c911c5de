//! What an instruction absorbs of those that make its operands: address arithmetic, and a
//! comparison.
//!
//! The analysis folds an operand only if no later instruction reads it, and then keeps that
//! operand's own operands alive instead. So selection finds the same decisions by one rule: **an
//! operand whose life does not reach its user is folded into it**.

use super::{Context, Kind};
use crate::ir::{BlockData, Inst, Opcode, Slot, Type, Value};
use crate::lower::address::constant_step;
use crate::mir::{Address, Anchor};
use crate::support::SPEED;

/// How many additions one address looks through.
const ADDRESS_DEPTH: usize = 3;
/// The greatest offset from a stack slot that counts as part of a constant.
const FARTHEST_FIELD: u64 = 1 << 20;

/// `base + (index << shift) + offset`.
#[derive(Clone, Copy)]
pub(super) struct Sum {
    pub base: Value,
    pub index: Option<Value>,
    pub shift: u8,
    pub offset: i32,
}

fn is_in(block: &BlockData, value: Value) -> bool {
    (block.start..block.end).contains(&value.0)
}

impl Context<'_> {
    /// The address `value`, for an access to so many `bytes` in `block`. It looks through the
    /// additions for which `may_fold` holds.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn fold_address(
        &self,
        value: Value,
        bytes: impl Fn() -> u32,
        block: &BlockData,
        may_fold: impl Fn(Value) -> bool,
    ) -> Sum {
        let mut sum = Sum {
            base: value,
            index: None,
            shift: 0,
            offset: 0,
        };
        for depth in 0..ADDRESS_DEPTH {
            let addition = may_fold(sum.base).then(|| self.function.insts.get(sum.base.index()));
            let Some(inst) = addition
                .flatten()
                .filter(|inst| inst.opcode() == Opcode::PtrAdd)
            else {
                break;
            };
            // The address of a field is by far the commonest.
            if let (true, 0, Some(elements)) = (SPEED, depth, inst.operand(1).inline_number())
                && let Some(offset) = elements.checked_mul(inst.stride() as i32)
                && self.legality.description.offsets_wrap
            {
                sum.base = inst.operand(0);
                sum.offset = offset;
                continue;
            }
            match self.absorb(sum, inst, block) {
                Some(richer) if richer.index.is_none() || self.fits(&richer, bytes()) => {
                    sum = richer
                }
                _ => break,
            }
        }
        sum
    }

    /// `sum` with its base taken apart, which is the `PtrAdd` `inst`.
    #[inline(never)]
    fn absorb(&self, sum: Sum, inst: &Inst, block: &BlockData) -> Option<Sum> {
        if let Some((base, bytes)) = constant_step(self.function, self.legality, inst) {
            let offset = sum.offset.checked_add(i32::try_from(bytes as i64).ok()?)?;
            return Some(Sum {
                base,
                offset,
                ..sum
            });
        }
        let addition = inst.as_pointer_sum();
        let can_index = sum.index.is_none()
            && matches!(addition.stride, 1 | 2 | 4 | 8)
            && is_in(block, sum.base)
            && self.legality.description.offsets_wrap
            && self.function.type_of(addition.index) == self.legality.word();
        can_index.then(|| Sum {
            base: addition.base,
            index: Some(addition.index),
            shift: addition.stride.ilog2() as u8,
            offset: sum.offset,
        })
    }

    fn fits(&self, sum: &Sum, bytes: u32) -> bool {
        let shape = Address {
            base: Some(()),
            index: Some(()),
            shift: sum.shift,
            ..Address::at(Anchor::None, sum.offset)
        };
        self.target
            .fits_address(&shape, bytes, self.options.relocation_model)
    }

    /// The comparison that `condition` is, if a branch or a select in `block` can make it itself.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn foldable_comparison(&self, condition: Value, block: &BlockData) -> Option<&Inst> {
        let inst = self.function.insts.get(condition.index())?;
        let is_comparison = matches!(inst.opcode(), Opcode::ICmp | Opcode::FCmp);
        (is_comparison && is_in(block, condition)).then_some(())?;
        let ty = self.function.type_of(inst.operand(0));
        let has_template = match inst.opcode() {
            Opcode::ICmp => self.kind(ty).is_some_and(|kind| !kind.is_split()),
            _ => self.compares_floats(ty, inst.detail()),
        };
        has_template.then_some(inst)
    }

    #[inline(never)]
    fn compares_floats(&self, ty: Type, condition: u32) -> bool {
        self.kind(ty).is_some_and(Kind::is_float)
            && !self.function.attributes.strict_floats
            && self.legality.selects(Opcode::FCmp, ty, ty, condition)
    }

    /// The slot and the offset, if the `PtrAdd` `addition` is the address of a field of a stack
    /// slot. That is a constant like the slot's own address, so it is folded into every user.
    #[inline]
    pub(super) fn field_of_slot(&self, addition: &Inst) -> Option<(Slot, i32)> {
        let base = self
            .function
            .insts
            .get(addition.as_pointer_sum().base.index())?;
        (base.opcode() == Opcode::SlotAddress).then_some(())?;
        let (_, offset) = constant_step(self.function, self.legality, addition)?;
        (offset < FARTHEST_FIELD).then_some((Slot(base.detail()), offset as i32))
    }
}
