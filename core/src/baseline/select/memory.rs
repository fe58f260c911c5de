//! Accesses to memory: their addresses, loads and stores, atomics, and block copies and fills.

use super::template::Tree;
use super::{Arguments, Call, Machine, Node, Selector};
use crate::baseline::{Context, Kind};
use crate::error::Result;
use crate::ir::runtime::Runtime;
use crate::ir::{Access, AtomicOp, Inst, Opcode, Param, Signature, Symbol, Value};
use crate::mir::{Address, Anchor, VReg};
use crate::target::templates::Scalar;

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

    /// What holds a `kind` in memory, if one instruction moves that with `access`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn in_memory(&self, kind: Kind, access: Access) -> Option<Scalar> {
        let memory = match kind.bits {
            _ if !kind.is_narrow() => kind.scalar,
            1 | 8 => Scalar::I8,
            16 => Scalar::I16,
            _ => return None,
        };
        let is_aligned = access.alignment() >= memory.bits() / 8;
        (is_aligned
            || self
                .legality
                .allows_alignment(memory.ty(), access.alignment()))
        .then_some(memory)
    }
}

/// An address with its registers, and whether those die in the access.
type Located = (Address<VReg>, bool);

impl<M: Machine> Selector<'_, '_, M> {
    /// The address `value` of an access to `memory`, with what is folded into it.
    #[cfg_attr(feature = "speed", inline(always))]
    fn folded_address(&mut self, value: Value, memory: Scalar) -> Result<Option<Located>> {
        let bytes = memory.bits() / 8;
        let sum = self.cx.fold_address(
            value,
            || bytes,
            self.data,
            |value| !self.is_available(value),
        );
        let Some(base) = self.node_of(sum.base, self.cx.word) else {
            return Ok(None);
        };
        let mut address = Address {
            shift: sum.shift,
            ..Address::at(Anchor::None, sum.offset)
        };
        if let Some(index) = sum.index {
            let Some(index) = self.node_of(index, self.cx.word) else {
                return Ok(None);
            };
            address.index = Some(self.register(index)?);
        }
        self.based_on(base, address, bytes).map(Some)
    }

    /// Completes `address` with `base`. If it has an index, the target must take it with a base
    /// register.
    #[cfg_attr(feature = "speed", inline(always))]
    fn based_on(&mut self, base: Node, address: Address<VReg>, bytes: u32) -> Result<Located> {
        match base.vreg() {
            Some(vreg) if (address.offset as u32) < NEAR_OFFSETS => Ok((
                Address {
                    base: Some(vreg),
                    ..address
                },
                base.dies,
            )),
            // The encoder copes with any offset in the frame.
            None if base.opcode == Opcode::SlotAddress
                && address.index.is_none()
                && (address.offset as u32) < NEAR_OFFSETS
                && let Some((anchor, start)) = base
                    .anchor()
                    .filter(|&(_, start)| (start as u32) < NEAR_OFFSETS) =>
            {
                Ok((Address::at(anchor, start + address.offset), true))
            }
            _ => self.based_on_other(base, address, bytes),
        }
    }

    #[inline(never)]
    fn based_on_other(
        &mut self,
        mut base: Node,
        mut address: Address<VReg>,
        bytes: u32,
    ) -> Result<Located> {
        let cx = self.cx;
        let fits = |shape: &Address<()>| {
            cx.target
                .fits_address(shape, bytes, cx.options.relocation_model)
        };
        let anchored = base
            .anchor()
            .and_then(|(anchor, offset)| address.anchored_at(anchor, offset));
        if let Some(anchored) = anchored.filter(|anchored| fits(&anchored.shape())) {
            return Ok((anchored, true));
        }
        if address.index.is_none()
            && !fits(&Address {
                base: Some(()),
                ..address.shape()
            })
        {
            let offset = Node::number(cx.word, core::mem::take(&mut address.offset) as u64);
            base = self.computed(&[
                Node::operation(Opcode::Add, cx.word, 0),
                base.kept(),
                offset,
            ])?;
        }
        Ok((
            Address {
                base: Some(self.register(base)?),
                ..address
            },
            base.dies,
        ))
    }

    #[inline(never)]
    pub(super) fn load_instruction(&mut self, inst: &Inst, kind: Kind, to: VReg) -> Result<bool> {
        let access = Access(inst.detail());
        let Some(memory) = self.cx.in_memory(kind, access) else {
            return Ok(false);
        };
        let Some(address) = self.folded_address(inst.operand(0), memory)? else {
            return Ok(false);
        };
        self.load_from(&address, kind, memory, access, to)
            .map(|()| true)
    }

    #[inline(never)]
    pub(super) fn store_instruction(&mut self, inst: &Inst) -> Result<bool> {
        let write = inst.as_write();
        let Some(value) = self.node(write.value) else {
            return Ok(false);
        };
        let Some(memory) = self.cx.in_memory(value.kind, write.access) else {
            return Ok(false);
        };

        let Some(address) = self.folded_address(write.address, memory)? else {
            return Ok(false);
        };
        self.store_to(&address, value, memory, write.access)
            .map(|()| true)
    }

    /// Loads a `kind` from `offset` bytes past `base`. `memory` is from [`Context::in_memory`].
    #[inline(never)]
    pub fn load(
        &mut self,
        (base, offset): (Node, u32),
        kind: Kind,
        memory: Scalar,
        access: Access,
        to: VReg,
    ) -> Result {
        let address = self.based_on(
            base,
            Address::at(Anchor::None, offset as i32),
            memory.bits() / 8,
        )?;
        self.load_from(&address, kind, memory, access, to)
    }

    /// Stores `value` at `offset` bytes past `base`.
    #[inline(never)]
    pub fn store(
        &mut self,
        (base, offset): (Node, u32),
        value: Node,
        memory: Scalar,
        access: Access,
    ) -> Result {
        let address = self.based_on(
            base,
            Address::at(Anchor::None, offset as i32),
            memory.bits() / 8,
        )?;
        self.store_to(&address, value, memory, access)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn load_from(
        &mut self,
        (address, dies): &Located,
        kind: Kind,
        memory: Scalar,
        access: Access,
        to: VReg,
    ) -> Result {
        let opcode = if memory == kind.scalar {
            Opcode::Load
        } else {
            Opcode::LoadZExt
        };
        let pointer = Node {
            dies: *dies,
            ..Node::operation(Opcode::Nop, self.cx.word, 0)
        };
        let nodes = [Node::operation(opcode, kind, access.0), pointer];
        let tree = Tree::new(&nodes).accessing(memory, Some(address));
        if kind.bits != 1 {
            return self.access::<1>(&tree, address, to);
        }
        let (vreg, byte) = self.temporary(kind)?;
        self.require_tree(&tree, vreg)?;
        self.clear_padding(byte, to)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn store_to(
        &mut self,
        (address, dies): &Located,
        value: Node,
        memory: Scalar,
        access: Access,
    ) -> Result {
        let opcode = if memory == value.kind.scalar {
            Opcode::Store
        } else {
            Opcode::StoreTrunc
        };
        let pointer = Node {
            dies: *dies,
            ..Node::operation(Opcode::Nop, self.cx.word, 0)
        };
        let nodes = [
            Node::operation(opcode, Kind::VOID, access.0),
            pointer,
            value,
        ];
        self.access::<0>(
            &Tree::new(&nodes).accessing(memory, Some(address)),
            address,
            VReg::NONE,
        )
    }

    /// An atomic access that the target has an instruction or a sequence for. A narrow one leaves
    /// anything above its result.
    pub(super) fn atomic(&mut self, nodes: &mut [Node], to: [VReg; 2]) -> Result<bool> {
        let root = nodes[0];
        let access = Access(root.aux as u32);
        let kind = if root.opcode == Opcode::AtomicStore {
            nodes[2].kind
        } else {
            root.kind
        };
        let Some(memory) = Scalar::int(kind.bits.into()) else {
            return Ok(false);
        };
        let variant = if root.opcode == Opcode::AtomicRmw {
            access.operation() as u32
        } else {
            0
        };
        let legality = self.cx.legality;
        // The DAG may call a routine that picks the processor's best way. The template is always
        // right.
        let is_native = match self.cx.select_stretch {
            Some(_) => legality.selects(root.opcode, kind.scalar.ty(), memory.ty(), variant),
            None => !legality.description.has_one_thread,
        };
        if !is_native || kind.is_float || !legality.is_lock_free(memory.ty(), access) {
            return Ok(false);
        }
        if root.opcode == Opcode::AtomicRmw
            && matches!(access.operation(), AtomicOp::SMin | AtomicOp::SMax)
        {
            nodes[2] = self.sign_extended(nodes[2].kept())?;
        }
        let tree = Tree::new(nodes).accessing(memory, None);
        if !root.kind.is_narrow() {
            return self.select(&tree, to);
        }
        let (vreg, old) = self.temporary(kind)?;
        Ok(self.select(&tree, [vreg, to[1]])? && self.clear_padding(old, to[0]).map(|()| true)?)
    }

    #[inline(never)]
    pub(super) fn block_operation(&mut self, inst: &Inst) -> Result<bool> {
        let access = Access(inst.detail());
        let &[to, from, bytes] = self.cx.function.operands(inst) else {
            return Ok(false);
        };
        let (Some(to), Some(from), Some(bytes)) =
            (self.node(to), self.node(from), self.node(bytes))
        else {
            return Ok(false);
        };
        if let Some(length) = self.cx.inline_length(inst) {
            return self
                .copy_in_line((to, 0), from, length, access)
                .map(|()| true);
        }
        if access.is_inline() || access.is_volatile() && self.cx.select_stretch.is_some() {
            return Ok(false);
        }
        let second = if inst.opcode() == Opcode::MemSet {
            Param::I32
        } else {
            Param::PTR
        };
        let params = [Param::PTR, second, Param::new(self.cx.legality.word())];
        let bytes = self.resized(bytes.kept(), self.cx.word, Opcode::ZExt)?;
        let arguments = [
            to,
            from.whole(),
            Node {
                dies: true,
                ..bytes
            },
        ];
        let signature = Signature::new(&params, &[]);
        self.call_runtime(
            Runtime::untyped(inst.opcode()),
            &signature,
            &arguments,
            VReg::NONE,
        )
    }

    /// Calls `routine`, which has at most one result.
    pub fn call_runtime(
        &mut self,
        routine: Runtime,
        signature: &Signature<'_>,
        arguments: &[Node],
        to: VReg,
    ) -> Result<bool> {
        let call = Call {
            callee: Node::address(self.cx.word, Anchor::Symbol(Symbol::of_runtime(routine)), 0),
            signature: *signature,
            arguments: Arguments::Nodes(arguments),
            results: to,
            is_tail: false,
        };
        M::call(self, &call)
    }

    /// Copies by loads and stores, between places that are the same or do not overlap.
    pub fn copy_in_line(
        &mut self,
        (to, start): (Node, u32),
        from: Node,
        bytes: u32,
        access: Access,
    ) -> Result {
        let mut offset = 0;
        while offset < bytes {
            let access = access.at_offset(offset);
            let fitting = [Scalar::I64, Scalar::I32, Scalar::I16]
                .into_iter()
                .find(|memory| {
                    memory.bits() / 8 <= bytes - offset
                        && self
                            .cx
                            .kind(memory.ty())
                            .and_then(|kind| self.cx.in_memory(kind, access))
                            .is_some()
                });
            let memory = fitting.unwrap_or(Scalar::I8);
            let kind = if memory == Scalar::I64 {
                Kind::whole(memory)
            } else {
                Kind::I32
            };
            let (vreg, piece) = self.temporary(kind)?;
            self.load((from.kept(), offset), kind, memory, access, vreg)?;
            self.store((to.kept(), start + offset), piece, memory, access)?;
            offset += memory.bits() / 8;
        }
        Ok(())
    }

    /// Copies an argument that is passed by value to a place in the frame. That happens while a
    /// call is set up, so it cannot call `memcpy`.
    pub fn copy_argument(
        &mut self,
        (anchor, offset): (Anchor, i32),
        from: Node,
        bytes: u32,
        alignment: u32,
    ) -> Result {
        let to = Node::address(self.cx.word, anchor, offset);
        if bytes <= INLINE_ARGUMENT_BYTES {
            return self.copy_in_line((to, 0), from, bytes, Access::aligned(alignment.min(8)));
        }
        let root = Node::operation(Opcode::MemCopy, Kind::VOID, Access::UNALIGNED.inline().0);
        self.require(
            &[
                root,
                to,
                from.kept(),
                Node::number(self.cx.word, bytes.into()),
            ],
            VReg::NONE,
        )
    }
}
