//! The nodes of the small trees that templates match: an operation, and its operands.

use super::{Machine, Selector};
use crate::baseline::Kind;
use crate::error::Result;
use crate::ir::{Block, Opcode, Slot, Symbol, Value};
use crate::mir::{Anchor, VReg};
use crate::support::{low_mask, sign_extend};

/// An operation, a constant, or with the opcode `Input` a virtual register.
#[derive(Clone, Copy)]
pub struct Node {
    /// As in a DAG's node: a detail, the bits of a constant, or an offset above a symbol.
    pub aux: u64,
    pub opcode: Opcode,
    pub kind: Kind,
    /// Nothing that is selected later for the same instruction of the IR reads it.
    pub dies: bool,
}

impl Node {
    /// Fills a place that a tree does not have.
    pub const NONE: Self = Self::operation(Opcode::Nop, Kind::I32, 0);

    #[inline]
    const fn new(opcode: Opcode, kind: Kind, aux: u64) -> Self {
        Self {
            aux,
            opcode,
            kind,
            dies: true,
        }
    }

    #[inline]
    pub const fn operation(opcode: Opcode, kind: Kind, detail: u32) -> Self {
        Self::new(opcode, kind, detail as u64)
    }

    #[inline]
    pub const fn input(vreg: VReg, kind: Kind) -> Self {
        Self::new(Opcode::Input, kind, vreg.0 as u64)
    }

    /// The low bits of `bits`.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn number(kind: Kind, bits: u64) -> Self {
        Self::new(Opcode::Const, kind, bits & low_mask(kind.bits as u32))
    }

    /// The address `offset` bytes past `anchor`, which is a place in the frame or a symbol.
    #[inline]
    pub const fn address(word: Kind, anchor: Anchor, offset: i32) -> Self {
        let (opcode, low) = match anchor {
            Anchor::Symbol(symbol) => (Opcode::Global, symbol.raw()),
            _ => (Opcode::SlotAddress, anchor.raw()),
        };
        Self::new(opcode, word, (offset as u32 as u64) << 32 | low as u64)
    }

    /// The same node, for a reader that is not its last.
    #[inline]
    pub const fn kept(self) -> Self {
        Self {
            dies: false,
            ..self
        }
    }

    /// The same register or constant, as another type that lies in it in the same way.
    #[inline]
    pub const fn seen_as(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    #[inline]
    pub const fn vreg(&self) -> Option<VReg> {
        if matches!(self.opcode, Opcode::Input) {
            Some(VReg(self.aux as u32))
        } else {
            None
        }
    }

    /// What a constant address counts from, and the offset from there.
    #[inline]
    pub const fn anchor(&self) -> Option<(Anchor, i32)> {
        let anchor = match self.opcode {
            Opcode::SlotAddress => Anchor::from_raw(self.aux as u32),
            Opcode::Global => Anchor::Symbol(Symbol::from_raw(self.aux as u32)),
            Opcode::BlockAddress => Anchor::Block(Block(self.aux as u32)),
            _ => return None,
        };
        Some((anchor, (self.aux >> 32) as i32))
    }
}

impl<M: Machine> Selector<'_, '_, M> {
    /// `value` as an operand of the instruction being selected, if it has a [`Kind`].
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn node(&self, value: Value) -> Option<Node> {
        self.node_of(value, self.cx.kind(self.cx.function.type_of(value))?)
    }

    /// The same, for a value whose kind is known.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn node_of(&self, value: Value, kind: Kind) -> Option<Node> {
        if self.machine.lives().is_in_place(value, self.position) {
            return Some(Node::input(VReg(value.0), kind));
        }
        match value.inline_number() {
            Some(number) => Some(Node::number(kind, number as u64)),
            None => self.constant(value, kind),
        }
    }

    /// None for what is folded, or for a symbol with an offset that no instruction holds.
    #[inline(never)]
    fn constant(&self, value: Value, kind: Kind) -> Option<Node> {
        let inst = &self.cx.function.inst(value);
        Some(match inst.opcode() {
            Opcode::Const | Opcode::Undef => Node::number(kind, inst.bits()),
            Opcode::Global => {
                let offset = i32::try_from(sign_extend(inst.bits(), kind.bits.into())).ok()?;
                Node::address(kind, Anchor::Symbol(inst.symbol()), offset)
            }
            Opcode::SlotAddress => Node::address(kind, Anchor::Slot(Slot(inst.detail())), 0),
            Opcode::BlockAddress => Node::operation(Opcode::BlockAddress, kind, inst.detail()),
            Opcode::PtrAdd => {
                let (slot, offset) = self.cx.field_of_slot(inst)?;
                Node::address(kind, Anchor::Slot(slot), offset)
            }
            _ => return None,
        })
    }

    /// A new temporary, as a node.
    #[inline]
    pub fn temporary(&mut self, kind: Kind) -> Result<(VReg, Node)> {
        let vreg = self.machine.temporary(self.cx.class(kind.scalar))?;
        Ok((vreg, Node::input(vreg, kind)))
    }

    /// The virtual register that holds `leaf`. A constant gets a temporary.
    #[inline]
    pub fn register(&mut self, leaf: Node) -> Result<VReg> {
        match leaf.vreg() {
            Some(vreg) => Ok(vreg),
            None => self.constant_in_register(leaf),
        }
    }

    #[inline(never)]
    fn constant_in_register(&mut self, constant: Node) -> Result<VReg> {
        let (vreg, _) = self.temporary(constant.kind)?;
        self.require(&[constant], vreg).map(|()| vreg)
    }

    /// Defines `to` as `leaf`.
    pub fn assign(&mut self, to: VReg, leaf: Node) -> Result {
        match leaf.vreg() {
            _ if to == VReg::NONE => Ok(()),
            Some(from) => self.copy(to, from, leaf.dies),
            None => self.require(&[leaf], to),
        }
    }
}
