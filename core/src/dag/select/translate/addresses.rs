//! Chooses how an address is put together, so that its access can add as much of it as the target allows.

use super::Importer;
use crate::dag::select::is_constant;
use crate::dag::{Dag, Val};
use crate::ir::{Opcode, Value};
use crate::lower::address::constant_offset;
use crate::mir::{Address, Anchor};
use crate::nest;
use crate::support::TUNES;

/// How many constant offsets from other blocks are added up again for one address.
const SUNK_OFFSETS: usize = 3;

const INDEX_AND_OFFSET: Address<()> = Address {
    base: Some(()),
    index: Some(()),
    ..Address::at(Anchor::None, 1)
};

const INDEX_ALONE: Address<()> = Address {
    offset: 0,
    ..INDEX_AND_OFFSET
};

impl Importer<'_> {
    /// `value` as a pointer and a constant offset. Offsets from other blocks count, or with
    /// `from_anywhere` all do.
    fn split_address(&self, dag: &Dag<'_>, mut value: Value, from_anywhere: bool) -> (Value, u64) {
        let mut offset = 0u64;
        for _ in 0..SUNK_OFFSETS {
            let Some((base, more)) = constant_offset(self.function, dag.legality, value)
                .filter(|_| from_anywhere || self.may_recompute(value))
                .filter(|&(base, more)| {
                    self.is_worth_sinking(dag, base, offset.wrapping_add(more))
                })
            else {
                break;
            };
            value = base;
            offset = offset.wrapping_add(more);
        }
        (value, offset)
    }

    /// An offset that no access can add would be added anew in each block, so it stays where it is.
    #[inline]
    fn is_worth_sinking(&self, dag: &Dag<'_>, base: Value, offset: u64) -> bool {
        const ALWAYS_NEAR: u64 = 256;

        !self.chooses()
            || offset < ALWAYS_NEAR
            || is_constant(&self.function.inst(base))
            || fits_offset(dag, offset)
    }

    /// An address. Constant offsets from other blocks are added again here, where they fold into
    /// the access.
    pub(super) fn address(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        let (base, offset) = self.split_address(dag, value, false);
        let base = self.value(dag, base);
        if offset == 0 {
            base
        } else {
            dag.field(base, offset)
        }
    }

    /// The address of a load or a store. An offset that is too far for it is added in two steps, so
    /// that neighbouring accesses share the first.
    pub(super) fn accessed(&self, dag: &mut Dag<'_>, value: Value) -> Val {
        const PAGE: i32 = 1 << 12;
        let address = self.address(dag, value);
        let far = dag
            .matches(address, Opcode::Add)
            .filter(|_| self.chooses())
            .and_then(|[base, offset, _]| {
                let offset = i32::try_from(dag.number(offset)?)
                    .ok()
                    .filter(|offset| (PAGE / 2..1 << 24).contains(offset))?;
                let is_near = |offset: i32| fits_offset(dag, offset as u64);
                (!is_near(offset) && dag.opcode(base) != Opcode::SlotAddress).then_some(())?;
                let low = [offset % PAGE, offset % PAGE - PAGE]
                    .into_iter()
                    .find(|&low| is_near(low))?;
                Some((base, offset - low, low))
            });
        let Some((base, high, low)) = far else {
            return address;
        };
        // The combiner would add the two together again.
        let page = nest!(dag.unary(Opcode::Freeze, dag.field(base, high as u64)));
        dag.field(page, i64::from(low) as u64)
    }

    /// What a `PtrAdd` with a variable index adds that to, and a constant to add afterwards.
    pub(super) fn indexed_base(&self, dag: &mut Dag<'_>, base: Value) -> (Val, u64) {
        let is_anchored =
            |dag: &Dag<'_>| is_constant(&self.function.inst(self.split_address(dag, base, true).0));
        if dag.fits(&INDEX_AND_OFFSET, 1) || !dag.legality.description.offsets_wrap {
            (self.address(dag, base), 0)
        } else if dag.fits(&INDEX_ALONE, 1) {
            // The access will add the index, so the offset is best added once.
            (
                if is_anchored(dag) {
                    self.address(dag, base)
                } else {
                    self.value(dag, base)
                },
                0,
            )
        } else {
            let (base, offset) = self.split_address(dag, base, true);
            (self.value(dag, base), offset)
        }
    }

    /// The counter and the number, if `index` is `counter | number` as an unrolled loop has it. Such
    /// addresses can share the sum of their base and the counter, which pays on a target whose
    /// accesses cannot add both an index and an offset.
    pub(super) fn unrolled(&self, dag: &Dag<'_>, index: Value) -> Option<(Value, u64)> {
        const MOST_COPIES: u64 = 32;

        let inst = self.function.insts.get(index.index())?;
        let pays = inst.is_sum()
            // Where an access can add an index, a plain sum is as good as the counter.
            && (inst.opcode() == Opcode::Or || TUNES && !dag.fits(&INDEX_ALONE, 1))
            && inst.ty() == dag.legality.word()
            && self.request.is_none()
            && dag.legality.description.offsets_wrap
            && !dag.fits(&INDEX_AND_OFFSET, 1);
        let sum = pays.then(|| inst.as_binary())?;
        let number = self.function.small_constant(sum.right)?;
        (number < MOST_COPIES).then_some((sum.left, number))
    }
}

/// Whether an access that is as wide as `offset` is aligned can add it to a base.
fn fits_offset(dag: &Dag<'_>, offset: u64) -> bool {
    let address = Address {
        base: Some(()),
        ..Address::at(Anchor::None, offset as i32)
    };
    address.offset.unsigned_abs() < dag.legality.description.far_offset
        && dag.fits(&address, 1 << offset.trailing_zeros().min(2))
}
