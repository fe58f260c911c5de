//! Combines for loads and stores: extending loads, truncating stores and store-to-load forwarding.
//!
//! A load is replaced only while no store has come after it, so the new one sees the same memory. A
//! volatile load is never replaced.

use crate::dag::{Dag, Node, Val, memory_aux};
use crate::ir::{Extension, Opcode, Type};
use crate::mir::{Address, Anchor};
use crate::nest;
use Opcode::*;

impl Dag<'_> {
    /// If `value` is a load with no other user, a new load of a `ty` that gives its low `bits`
    /// bits, extended as `extension` says.
    #[inline(never)]
    pub(super) fn reload(
        &mut self,
        value: Val,
        ty: Type,
        bits: u32,
        extension: Extension,
    ) -> Option<Val> {
        let load = self.node(value);
        if !matches!(load.opcode, Load | LoadZExt | LoadSExt)
            || load.is_ordered()
            || load.chain != self.chain
        {
            return None;
        }
        let loaded_bits = load.memory_type().bits();
        let (bits, is_signed) = match (load.opcode, extension) {
            _ if bits <= loaded_bits => (bits, extension == Extension::Sign),
            (LoadSExt, Extension::Zero) if bits < ty.bits() => return None,
            (opcode, _) => (loaded_bits, opcode == LoadSExt),
        };
        let (opcode, memory_type) = match (bits == ty.bits(), is_signed) {
            (true, _) => (Load, ty),
            _ if ty.is_vector() => return None,
            (false, true) => (LoadSExt, Type::from_raw(bits)),
            (false, false) => (LoadZExt, Type::from_raw(bits)),
        };
        let node = Node::new(
            opcode,
            ty,
            &[load.args[0]],
            memory_aux(memory_type, load.access()),
        );
        (self.is_legal(&node) && self.is_sole_use(value)).then(|| self.intern(&node, false))
    }

    /// A load right after a store to the same place takes the stored value.
    pub(super) fn forward_store(&mut self, node: &Node) -> Option<Val> {
        let store = self.node(self.tail);
        let [address, value, _] = store.args;
        let is_same_place = address == node.args[0] && store.memory_type() == node.memory_type();
        if !matches!(store.opcode, Store | StoreTrunc)
            || !is_same_place
            || node.access().is_volatile()
        {
            return None;
        }
        if node.opcode == Load && self.ty(value) == node.ty {
            return Some(value);
        }
        let extension = if node.opcode == LoadSExt {
            Extension::Sign
        } else {
            Extension::Zero
        };
        let bits = node.memory_type().bits();
        Some(nest!(self.extend_in_register(
            self.resize(value, node.ty, Extension::Any),
            bits,
            extension
        )))
    }

    /// Has an access to a field of a global add its offset itself, if it cannot name the symbol. The
    /// accesses to one global then share its address.
    pub(super) fn share_symbol(&mut self, access: &mut Node) {
        const NEAR: i32 = 1 << 10;
        let global = self.node(access.args[0]);
        if global.opcode != Global || !self.legality.description.offsets_wrap {
            return;
        }
        let (symbol, offset) = (global.symbol(), global.symbol_offset());
        let direct = Address::at(Anchor::Symbol(symbol), 0);
        if offset % NEAR > 0 && !self.fits(&direct, access.memory_type().bytes()) {
            let base = nest!(self.unary(Freeze, self.global(symbol, offset - offset % NEAR)));
            access.args[0] = self.field(base, (offset % NEAR) as u64);
        }
    }

    pub(super) fn combine_store(&mut self, node: &mut Node) {
        let value = node.args[1];
        let memory_type = node.memory_type();
        if memory_type.is_vector() {
            return;
        }
        let inner = self.node(value).args[0];
        let bits = memory_type.bits();
        let simpler = match self.opcode(value) {
            Trunc => inner,
            ZExt | SExt | AnyExt if self.ty(inner).bits() >= bits => inner,
            // An integer constant is the easier one to make.
            Const if memory_type.is_float() && self.selects(Store, memory_type.as_int()) => {
                self.to_bits(value)
            }
            _ if node.opcode == StoreTrunc => self.low_bits_of(value, bits),
            _ => return,
        };
        let opcode = if self.ty(simpler).bits() == bits {
            Store
        } else {
            StoreTrunc
        };
        let store = Node::new(
            opcode,
            Type::VOID,
            &[node.args[0], simpler],
            memory_aux(memory_type.as_int(), node.access()),
        );
        if simpler != value && self.is_legal(&store) {
            *node = store;
        }
    }
}
