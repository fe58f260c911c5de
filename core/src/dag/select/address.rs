//! Shows nodes to the [address folder](crate::lower::address), for the memory operand of a rule.

use super::sketch::{frame_anchor, is_sketch};
use super::{Context, Matcher};
use crate::dag::{Node, Val};
use crate::ensure;
use crate::error::Result;
use crate::ir::{Block, Extension, Flags, Opcode, Slot};
use crate::lower::address;
use crate::lower::address::{Term, Terms};
use crate::mir::{Address, Anchor, SlotUse, VReg};
use crate::support::sign_extend;

/// The nodes under one access to `bytes` bytes.
struct NodeTerms<'t, 'f, 'm, 's> {
    matcher: &'t mut Matcher<'f, 'm, 's>,
    bytes: u32,
}

impl Matcher<'_, '_, '_> {
    /// The address of an access to `bytes` bytes at `sum`. If `is_root`, the instruction is to
    /// compute `sum` itself.
    pub fn address(&mut self, sum: Val, bytes: u32, is_root: bool) -> Result<Address<VReg>> {
        let best = address::fold(
            &mut NodeTerms {
                matcher: self,
                bytes,
            },
            sum,
            is_root,
        )?;
        ensure!(
            !is_root || best.base != Some(sum),
            Internal,
            "a rule takes a node for an address that it is not"
        );
        let base = best.base.map(|base| self.register(base)).transpose()?;
        let index = best.index.map(|index| self.register(index)).transpose()?;
        Ok(best.with_registers(base, index))
    }

    /// The stack slot of a `Temporary`, which gets one when it is first used.
    fn temporary_slot(&mut self, temporary: Val) -> Result<Slot> {
        self.node_slots.resize(self.nodes.dag.len(), Slot::NONE)?;
        if self.node_slots[temporary.index()] == Slot::NONE {
            let (size, alignment) = self.nodes.node(temporary).size_and_alignment();
            let slot = SlotUse::temporary(size, alignment, &self.now);
            self.node_slots[temporary.index()] = self.out.machine.add_slot(slot)?;
        }
        Ok(self.node_slots[temporary.index()])
    }
}

impl NodeTerms<'_, '_, '_, '_> {
    #[inline]
    fn node(&self, value: Val) -> &Node {
        self.matcher.nodes.node(value)
    }

    /// Whether the target's addition of an offset, which may not wrap around, gives what `sum`
    /// does.
    #[inline]
    fn can_fold(&self, sum: &Node) -> bool {
        let is_object = |opcode| {
            matches!(
                opcode,
                Opcode::SlotAddress | Opcode::Temporary | Opcode::Global
            )
        };
        self.matcher.cx.legality.description.offsets_wrap
            || sum.flags().contains(Flags::NO_UNSIGNED_WRAP)
            || is_object(self.node(sum.args[0]).opcode)
    }
}

impl Terms for NodeTerms<'_, '_, '_, '_> {
    type Value = Val;

    #[cfg_attr(feature = "speed", inline(always))]
    fn term(&self, value: Val) -> Term<Val> {
        let node = self.node(value);
        let [left, right, _] = node.args;
        match node.opcode {
            _ if value.result() != 0 => Term::Other,
            Opcode::Add if self.can_fold(node) => Term::Sum { left, right },
            Opcode::Or if node.flags().contains(Flags::DISJOINT) => Term::Sum { left, right },
            Opcode::Shl => Term::Shift {
                value: left,
                amount: right,
            },
            Opcode::ZExt => Term::Extension {
                narrow: left,
                extension: Extension::Zero,
            },
            Opcode::SExt => Term::Extension {
                narrow: left,
                extension: Extension::Sign,
            },
            _ => Term::Other,
        }
    }

    #[inline]
    fn offset(&self, value: Val) -> Option<i32> {
        let node = self.node(value);
        (node.opcode == Opcode::Const)
            .then(|| i32::try_from(sign_extend(node.aux, node.ty.lane_bits())).ok())?
    }

    #[inline]
    fn anchor(&mut self, value: Val) -> Result<Option<(Anchor, i32)>> {
        let node = self.node(value);
        Ok(Some(match node.opcode {
            Opcode::SlotAddress => (frame_anchor(node), 0),
            Opcode::Temporary => (Anchor::Slot(self.matcher.temporary_slot(value)?), 0),
            Opcode::Global => (Anchor::Symbol(node.symbol()), node.symbol_offset()),
            Opcode::BlockAddress => (Anchor::Block(Block(node.detail())), 0),
            _ => return Ok(None),
        }))
    }

    #[inline]
    fn is_computed_anyway(&self, value: Val) -> bool {
        !is_sketch(value) && self.matcher.node_registers[value.0 as usize] != VReg::NONE
    }

    #[inline]
    fn is_rematerializable(&self, value: Val) -> bool {
        let node = self.node(value);
        node.inline_operands().is_empty() && node.opcode != Opcode::Input
    }

    #[inline]
    fn fits(&self, address: &Address<()>) -> bool {
        let Context {
            target, options, ..
        } = self.matcher.cx;
        target.fits_address(address, self.bytes, options.relocation_model)
    }
}
