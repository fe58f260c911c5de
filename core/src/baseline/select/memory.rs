//! Accesses to memory: their addresses, loads and stores, atomics, and block copies and fills.

use super::{Machine, Selector, Tree};
use crate::baseline::{Context, Kind, Leaf};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, AtomicOp, Inst, Opcode, Value};
use crate::mir::{Address, Anchor};
use crate::support::READS_LLVM;
use crate::target::templates::{Place, Scalar};

/// The most bytes that a `MemCopy` moves without a call, and likewise the copy of an argument
/// without a loop.
const INLINE_BYTES: u64 = 32;
const INLINE_ARGUMENT_BYTES: u32 = 128;
/// Every target can add this much to a base register.
const NEAR_OFFSETS: u32 = 128;

impl Context<'_> {
    /// The bytes of a block operation that is done by plain loads and stores.
    #[inline]
    pub(in crate::baseline) fn inline_length(&self, inst: &Inst) -> Option<u32> {
        let length = self
            .function
            .small_constant(*self.function.operands(inst).get(2)?)?;
        (inst.opcode() == Opcode::MemCopy && length <= INLINE_BYTES).then_some(length as u32)
    }

    /// Whether one instruction moves a `kind` with `access`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn moves_at_once(&self, kind: Kind, access: Access) -> bool {
        let memory = in_memory(kind);
        memory < Scalar::Void
            && (access.alignment() >= memory.bits() / 8
                || self
                    .legality
                    .allows_alignment(memory.ty(), access.alignment()))
    }
}

/// What holds a `kind` in memory. It is void for an odd width.
#[cfg_attr(feature = "speed", inline(always))]
fn in_memory(kind: Kind) -> Scalar {
    match kind.bits() {
        _ if !kind.is_narrow() => kind.scalar(),
        1 | 8 => Scalar::I8,
        16 => Scalar::I16,
        _ => Scalar::Void,
    }
}

impl Tree {
    /// The store of `data`, or else the load into it, with no address yet.
    #[cfg_attr(feature = "speed", inline(always))]
    fn access(is_store: bool, data: Leaf, access: Access) -> Self {
        let opcode = match (is_store, data.kind().is_narrow()) {
            (false, false) => Opcode::Load,
            (false, true) => Opcode::LoadZExt,
            (true, false) => Opcode::Store,
            (true, true) => Opcode::StoreTrunc,
        };
        let mut tree = Self::new(opcode, Leaf::NONE, Leaf::NONE, Leaf::NONE);
        tree.set(if is_store { Place::Second } else { Place::Root }, data);
        tree.memory = in_memory(data.kind());
        tree.aux = access.0.into();
        tree
    }
}

impl<M: Machine> Selector<'_, '_, M> {
    #[inline(never)]
    pub(super) fn load_instruction(&mut self, to: Leaf, address: Value, access: Access) -> bool {
        self.access_instruction(false, to, address, access)
    }

    #[inline(never)]
    pub(super) fn any_access_instruction(
        &mut self,
        is_store: bool,
        data: Leaf,
        address: Value,
        access: Access,
    ) -> bool {
        self.access_instruction(is_store, data, address, access)
    }

    /// Selects the store of `data`, or else the load into it, with what is folded into `address`.
    #[inline(always)]
    fn access_instruction(
        &mut self,
        is_store: bool,
        data: Leaf,
        address: Value,
        access: Access,
    ) -> bool {
        if !self.cx.moves_at_once(data.kind(), access) {
            return false;
        }
        let tree = &mut Tree::access(is_store, data, access);
        let bytes = tree.memory.bits() / 8;
        let is_folded = |value| !self.is_available(value);
        let sum = self
            .cx
            .fold_address(address, || bytes, self.data, is_folded);
        let base = self.leaf_of(sum.base, self.cx.word);
        let address = Address {
            base: Some(base),
            index: sum.index.map(|index| self.leaf_of(index, self.cx.word)),
            shift: sum.shift,
            ..Address::at(Anchor::None, sum.offset)
        };
        self.write_access(tree, address);
        true
    }

    /// Selects an access at `address`. If that has an index, the target must take it with a base
    /// register.
    #[cfg_attr(feature = "speed", inline(always))]
    fn write_access(&mut self, tree: &mut Tree, mut address: Address<Leaf>) {
        let is_near = (address.offset as u32) < NEAR_OFFSETS;
        if !(is_near && address.base.is_some_and(Leaf::is_register)) {
            address = self.fitted(address, tree.memory.bits() / 8);
        }
        tree.address = address.pack();
        let absent = Leaf::NONE.seen_as(self.cx.word);
        tree.set(Place::First, address.base.unwrap_or(absent));
        tree.set(Place::InnerFirst, address.index.unwrap_or(Leaf::NONE));
        let to = tree.leaf(Place::Root);
        if to.kind() == Kind::BOOL {
            self.load_condition(tree, to);
        } else if !self.select_access(tree) {
            self.lack_template(tree);
        }
    }

    #[inline]
    fn load_condition(&mut self, tree: &mut Tree, to: Leaf) {
        let byte = self.temporary(Kind::I32);
        tree.set(Place::Root, byte);
        self.require(tree);
        self.clear_padding(to, byte);
    }

    /// `address` as one that the target has, for an access to so many `bytes`. A constant base
    /// becomes its anchor if it can.
    #[inline(never)]
    fn fitted(&mut self, mut address: Address<Leaf>, bytes: u32) -> Address<Leaf> {
        let cx = self.cx;
        let fits = |address: &Address<Leaf>| {
            cx.target
                .fits_address(&address.shape(), bytes, cx.options.relocation_model)
        };
        let base = address.base.unwrap_or(Leaf::NONE);
        if let Some((anchor, offset)) = self.anchor(base)
            && let Some(anchored) = address.anchored_at(anchor, offset)
            && fits(&anchored)
        {
            return anchored;
        }
        if address.index.is_none() && !fits(&address) {
            let offset = self.number(cx.word, core::mem::take(&mut address.offset) as u64);
            address.base = Some(self.computed(Opcode::Add, base.kept(), offset));
        }
        address
    }

    /// Loads `to` from `offset` bytes past `base`. It is split, or
    /// [moves at once](Context::moves_at_once).
    pub fn load(&mut self, to: Leaf, (base, offset): (Leaf, u32), access: Access) {
        self.access(false, to, base, offset, access);
    }

    /// Likewise stores `value`.
    pub fn store(&mut self, (base, offset): (Leaf, u32), value: Leaf, access: Access) {
        self.access(true, value, base, offset, access);
    }

    #[inline(never)]
    fn access(&mut self, is_store: bool, data: Leaf, base: Leaf, offset: u32, access: Access) {
        if data.kind().is_split() {
            for (index, base) in [(0, base.kept()), (1, base)] {
                let half = self.half(data, index);
                let within = 4 * index;
                self.access(
                    is_store,
                    half,
                    base,
                    offset + within,
                    access.at_offset(within),
                );
            }
            return;
        }
        let address = Address {
            base: Some(base),
            ..Address::at(Anchor::None, offset as i32)
        };
        self.write_access(&mut Tree::access(is_store, data, access), address);
    }

    /// An atomic access that the target has an instruction or a sequence for.
    pub(super) fn atomic(&mut self, tree: &mut Tree) -> bool {
        let access = Access(tree.aux as u32);
        let is_store = tree.opcode == Opcode::AtomicStore;
        let kind = tree
            .leaf(if is_store { Place::Second } else { Place::Root })
            .kind();
        tree.memory = in_memory(kind);
        let legality = self.cx.legality;
        if legality.description.has_one_thread
            || kind.is_float()
            || tree.memory >= Scalar::Void
            || !legality.is_lock_free(tree.memory.ty(), access)
        {
            return false;
        }
        if tree.opcode == Opcode::AtomicRmw
            && matches!(access.operation(), AtomicOp::SMin | AtomicOp::SMax)
        {
            let operand = self.sign_extended(tree.leaf(Place::Second).kept());
            tree.set(Place::Second, operand);
        }
        self.narrowing(tree, true)
    }

    #[inline(never)]
    pub(super) fn block_operation(&mut self, inst: &Inst) -> bool {
        let access = Access(inst.detail());
        let mut operands = [Leaf::NONE; 3];
        if !self.read_operands(inst, &mut operands) {
            return false;
        }
        let [to, from, bytes] = operands;
        if let Some(length) = self.cx.inline_length(inst) {
            self.copy_in_line((to, 0), from, length, access);
            return true;
        }
        if READS_LLVM && access.is_inline()
            || access.is_volatile() && self.cx.select_stretch.is_some()
        {
            return false;
        }
        let bytes = self.resized(bytes.kept_among(&[to, from]), self.cx.word, Opcode::ZExt);
        let routine = Runtime::untyped(inst.opcode());
        self.call_runtime(routine, Leaf::NONE, &[to, from, bytes]);
        true
    }

    /// Copies by loads and stores, between places that are the same or do not overlap.
    fn copy_in_line(&mut self, (to, start): (Leaf, u32), from: Leaf, bytes: u32, access: Access) {
        let mut offset = 0;
        while offset < bytes {
            let access = access.at_offset(offset);
            let kind = self.cx.widest_piece(bytes - offset, access);
            let piece = self.temporary(kind);
            self.load(piece, (from.kept(), offset), access);
            self.store((to.kept(), start + offset), piece, access);
            offset += kind.bits() / 8;
        }
    }

    /// Copies an argument that is passed by value to a place in the frame. That happens while a
    /// call is set up, so it cannot call `memcpy`.
    pub fn copy_argument(&mut self, to: Leaf, from: Leaf, bytes: u32, alignment: u32) {
        if bytes <= INLINE_ARGUMENT_BYTES {
            return self.copy_in_line((to, 0), from, bytes, Access::aligned(alignment.min(8)));
        }
        let tree = &mut Tree::new(Opcode::MemCopy, Leaf::NONE, to, from.kept());
        tree.set(Place::Third, self.number(self.cx.word, bytes.into()));
        tree.aux = Access::UNALIGNED.inline().0.into();
        self.require(tree);
    }
}

impl Context<'_> {
    /// The widest integer of at most so many `bytes` that one instruction moves with `access`.
    pub(in crate::baseline) fn widest_piece(&self, bytes: u32, access: Access) -> Kind {
        let mut size = 8;
        while size > 1 && (size > bytes || !self.moves_at_once(self.int(8 * size), access)) {
            size /= 2;
        }
        self.int(8 * size)
    }
}
