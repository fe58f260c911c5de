//! Folds a sum into the richest address that the target has.

use super::Selector;
use super::sketch::is_sketch;
use crate::dag::{Node, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Block, Extension, Flags, Opcode, Slot, Symbol};
use crate::mir::{Address, Anchor, SlotUse, VReg};
use crate::support::sign_extend;

/// The most nodes that one address absorbs.
const DEPTH: usize = 8;
/// The greatest shift of an index on any target.
const LONGEST_SHIFT: u8 = 4;

impl Selector<'_, '_, '_> {
    /// The address of an access to `bytes` bytes at `sum`. If `is_root`, the instruction is to compute `sum` itself.
    pub fn address(&mut self, sum: Val, bytes: u32, is_root: bool) -> Result<Address<VReg>> {
        let mut best = Address { base: Some(sum), ..Address::at(Anchor::None, 0) };
        for _ in 0..DEPTH {
            let fits = |this: &Self, address: &Address<Val>| {
                this.target.fits_address(&address.shape(), bytes, this.options.relocation_model)
            };
            let mut richer =
                self.absorb_base(best, is_root && best.base == Some(sum))?.filter(|address| fits(self, address));
            if richer.is_none() && best.index.is_some() && best.index_extension == Extension::Any {
                richer = self.absorb_index(best).filter(|address| fits(self, address));
                if richer.is_none() && best.shift == 0 {
                    richer = self
                        .absorb_base(Address { base: best.index, index: best.base, ..best }, false)?
                        .filter(|address| fits(self, address));
                }
            }
            let Some(richer) = richer else { break };
            best = richer;
        }
        ensure!(!is_root || best.base != Some(sum), Internal, "a rule takes a node for an address that it is not");
        let base = best.base.map(|base| self.register(base)).transpose()?;
        let index = best.index.map(|index| self.register(index)).transpose()?;
        Ok(best.with_registers(base, index))
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn absorb_base(&mut self, address: Address<Val>, forced: bool) -> Result<Option<Address<Val>>> {
        let Some(base) = address.base.filter(|base| base.result() == 0) else { return Ok(None) };
        let node = self.node(base);
        let (detail, high) = (node.detail(), (node.aux >> 32) as u32);
        let (anchor, offset) = match node.opcode {
            Opcode::Add | Opcode::Or | Opcode::Shl | Opcode::ZExt | Opcode::SExt => {
                return Ok(self.absorb_operation(address, base, forced));
            }
            _ if address.anchor != Anchor::None => return Ok(None),
            Opcode::SlotAddress if high == 0 => (Anchor::Slot(Slot(detail)), 0),
            Opcode::SlotAddress => (Anchor::from_raw(high), 0),
            Opcode::Temporary => (Anchor::Slot(self.temporary_slot(base)?), 0),
            Opcode::Global => (Anchor::Symbol(Symbol::from_raw(detail)), high as i32),

            Opcode::BlockAddress => (Anchor::Block(Block(detail)), 0),
            _ => return Ok(None),
        };
        // The frame's own register is the base; otherwise a lone index can take that place.
        let (base, index) =
            if anchor.is_in_frame() || !is_plain(&address) { (None, address.index) } else { (address.index, None) };
        Ok(address.offset.checked_add(offset).map(|offset| Address { anchor, base, index, offset, ..address }))
    }

    #[inline]
    fn absorb_operation(&self, address: Address<Val>, base: Val, forced: bool) -> Option<Address<Val>> {
        let node = self.node(base);
        let [left, right, _] = node.args;
        let is_wanted = !forced && self.is_computed_anyway(base);
        match (node.opcode, (right != Val::NONE).then(|| self.small_number(right)).flatten()) {
            (Opcode::Shl, Some(shift))
                if (1..=LONGEST_SHIFT.into()).contains(&shift) && is_plain(&address) && !is_wanted =>
            {
                Some(Address { base: address.index, index: Some(left), shift: shift as u8, ..address })
            }
            (Opcode::ZExt | Opcode::SExt, _) if is_plain(&address) && address.index.is_some() => {
                self.absorb_index(Address { base: address.index, index: Some(base), ..address })
            }
            _ if !is_sum(node) || !self.legality.description.offsets_wrap && self.may_wrap(node) => None,
            (_, Some(offset))
                if !is_wanted
                    || self.node(left).inline_operands().is_empty() && self.node(left).opcode != Opcode::Input =>
            {
                Some(Address { base: Some(left), offset: address.offset.checked_add(offset)?, ..address })
            }
            (_, None) if !is_wanted && address.index.is_none() => {
                Some(Address { base: Some(left), index: Some(right), ..address })
            }
            _ => None,
        }
    }

    fn absorb_index(&self, address: Address<Val>) -> Option<Address<Val>> {
        let index = address.index.filter(|index| index.result() == 0)?;
        let node = self.node(index);
        if matches!(node.opcode, Opcode::ZExt | Opcode::SExt) {
            let index_extension = if node.opcode == Opcode::ZExt { Extension::Zero } else { Extension::Sign };
            return Some(Address { index: Some(node.args[0]), index_extension, ..address });
        }
        let is_shift = node.opcode == Opcode::Shl;
        let number = (is_shift || is_sum(node)).then(|| self.small_number(node.args[1]))??;
        let index = Some(node.args[0]).filter(|_| is_shift || !self.is_computed_anyway(index))?;
        if is_shift {
            let shift =
                u8::try_from(number).ok()?.checked_add(address.shift).filter(|&shift| shift <= LONGEST_SHIFT)?;
            return Some(Address { index: Some(index), shift, ..address });
        }
        let offset = address.offset.checked_add(number.checked_mul(1 << address.shift)?)?;
        Some(Address { index: Some(index), offset, ..address })
    }

    #[inline]
    fn small_number(&self, value: Val) -> Option<i32> {
        let node = self.node(value);
        (node.opcode == Opcode::Const).then(|| i32::try_from(sign_extend(node.aux, node.ty.lane_bits())).ok())?
    }

    fn may_wrap(&self, sum: &Node) -> bool {
        let is_in_object =
            matches!(self.node(sum.args[0]).opcode, Opcode::SlotAddress | Opcode::Temporary | Opcode::Global);
        sum.opcode == Opcode::Add && !is_in_object && !sum.flags().contains(Flags::NO_UNSIGNED_WRAP)
    }

    /// Whether later code wants `value` in a register, so that folding it would only keep its operands alive.
    fn is_computed_anyway(&self, value: Val) -> bool {
        !is_sketch(value) && self.node_names[value.0 as usize] != VReg::NONE
    }

    /// The slot of a `Temporary`, kept where the name of a second result would be.
    fn temporary_slot(&mut self, temporary: Val) -> Result<Slot> {
        let (aux, place) = (self.node(temporary).aux, temporary.0 as usize + 1);
        if self.node_names[place] == VReg::NONE {
            let slot = SlotUse::temporary(aux as u32, (aux >> 32) as u32, &self.now);
            self.node_names[place] = VReg(self.machine.add_slot(slot)?.0);
        }
        Ok(Slot(self.node_names[place].0))
    }
}

/// Whether the index, if there is one, could as well be the base.
fn is_plain(address: &Address<Val>) -> bool {
    address.shift == 0 && address.index_extension == Extension::Any
}

fn is_sum(node: &Node) -> bool {
    node.opcode == Opcode::Add || node.opcode == Opcode::Or && node.flags().contains(Flags::DISJOINT)
}
