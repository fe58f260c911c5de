//! Makes [`Leaf`]s of the IR's values and of constants, and reads constants back.

use super::{Machine, Selector, Tree};
use crate::baseline::{Kind, Leaf};
use crate::ir::{Block, Opcode, Slot, Symbol, Value};
use crate::mir::{Anchor, Header, Operand, Role, VReg};
use crate::support::{SPEED, low_mask, sign_extend};

/// A constant as a DAG's node has it: a number's bits, or an offset above what an address counts
/// from.
#[derive(Clone, Copy)]
pub(super) struct Constant {
    pub aux: u64,
    pub opcode: Opcode,
}

impl<M: Machine> Selector<'_, '_, M> {
    /// `value` as an operand of the instruction being selected. It is none if the value has no
    /// [`Kind`], or is folded.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn leaf(&mut self, value: Value) -> Leaf {
        match self.cx.kind(self.cx.function.type_of(value)) {
            Some(kind) => self.leaf_of(value, kind),
            None => Leaf::NONE,
        }
    }

    /// The same, for a value whose kind is known.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn leaf_of(&mut self, value: Value, kind: Kind) -> Leaf {
        if self.machine.lives().is_in_place(value, self.position) {
            return Leaf::register(VReg(value.0), kind);
        }
        match value.inline_number() {
            Some(number)
                if SPEED && Leaf::is_small(number) && (number >= 0 || !kind.is_narrow()) =>
            {
                Leaf::small(kind, number)
            }
            _ => self.constant_leaf(value, kind),
        }
    }

    #[inline(never)]
    fn constant_leaf(&mut self, value: Value, kind: Kind) -> Leaf {
        let inst = &self.cx.function.inst(value);
        let (anchor, offset) = match inst.opcode() {
            Opcode::Const | Opcode::Undef => return self.number(kind, inst.bits()),
            Opcode::Global => match i32::try_from(sign_extend(inst.bits(), kind.bits())) {
                Ok(offset) => (Anchor::Symbol(inst.symbol()), offset),
                Err(_) => {
                    let symbol = self.address(Anchor::Symbol(inst.symbol()), 0);
                    let offset = self.number(kind, inst.bits());
                    return self.computed(Opcode::Add, symbol, offset);
                }
            },
            Opcode::SlotAddress => (Anchor::Slot(Slot(inst.detail())), 0),
            Opcode::BlockAddress => (Anchor::Block(Block(inst.detail())), 0),
            Opcode::PtrAdd if let Some((slot, offset)) = self.cx.field_of_slot(inst) => {
                (Anchor::Slot(slot), offset)
            }
            _ => return Leaf::NONE,
        };
        self.address(anchor, offset)
    }

    /// The low bits of `bits`.
    #[inline(never)]
    pub fn number(&mut self, kind: Kind, bits: u64) -> Leaf {
        let bits = bits & low_mask(kind.bits());
        match i32::try_from(sign_extend(bits, kind.scalar().bits())) {
            Ok(contents) if Leaf::is_small(contents) => Leaf::small(kind, contents),
            _ => self.list(kind, Opcode::Const, bits),
        }
    }

    /// The address `offset` bytes past `anchor`: a place in the frame, a symbol or a block.
    #[inline(never)]
    pub fn address(&mut self, anchor: Anchor, offset: i32) -> Leaf {
        let (opcode, low) = match anchor {
            Anchor::Symbol(symbol) => (Opcode::Global, symbol.raw()),
            Anchor::Block(block) => (Opcode::BlockAddress, block.0),
            _ => (Opcode::SlotAddress, anchor.raw()),
        };
        let aux = u64::from(offset as u32) << 32 | u64::from(low);
        self.list(self.cx.word, opcode, aux)
    }

    /// The address of some bytes of the frame, which last as long as a temporary.
    pub fn temporary_area(&mut self, size: u32, alignment: u32) -> Leaf {
        let offset = self.machine.temporary_area(size, alignment);
        self.address(self.cx.temporary_areas(), offset as i32)
    }

    #[inline]
    fn list(&mut self, kind: Kind, opcode: Opcode, aux: u64) -> Leaf {
        let position = self.listed.len();
        let pushed = self.listed.push(Constant { aux, opcode });
        self.machine.keep(pushed);
        Leaf::listed(kind, position, opcode == Opcode::Const)
    }

    /// What `leaf` is. For anything but a constant, the opcode is `Input`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn constant(&self, leaf: Leaf) -> Constant {
        const NONE: Constant = Constant {
            aux: 0,
            opcode: Opcode::Input,
        };
        match leaf.contents() {
            _ if leaf.is_register() => NONE,
            Ok(contents) => Constant {
                aux: match leaf.scalar().bits() {
                    32 => (contents as u32).into(),
                    _ => contents as u64,
                },
                opcode: Opcode::Const,
            },
            Err(position) => self.listed.get(position).copied().unwrap_or(NONE),
        }
    }

    /// The bits of a number.
    #[inline(never)]
    pub fn bits_of(&self, number: Leaf) -> u64 {
        self.constant(number).aux
    }

    /// What a constant address counts from, and the offset from there.
    #[inline]
    pub fn anchor(&self, leaf: Leaf) -> Option<(Anchor, i32)> {
        let Constant { aux, opcode } = self.constant(leaf);
        let anchor = match opcode {
            Opcode::SlotAddress => Anchor::from_raw(aux as u32),
            Opcode::Global => Anchor::Symbol(Symbol::from_raw(aux as u32)),
            Opcode::BlockAddress => Anchor::Block(Block(aux as u32)),
            _ => return None,
        };
        Some((anchor, (aux >> 32) as i32))
    }

    /// A new temporary, or none of a void kind.
    #[inline(never)]
    pub fn temporary(&mut self, kind: Kind) -> Leaf {
        if kind == Kind::VOID {
            return Leaf::NONE;
        }
        let class = self.cx.class(kind.scalar());
        let first = self.machine.temporary(class);
        if kind.is_split() {
            self.machine.temporary(class);
        }
        Leaf::register(first, kind)
    }

    /// `leaf` in a register. A constant gets a temporary.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn in_register(&mut self, leaf: Leaf) -> Leaf {
        if leaf.is_register() {
            return leaf;
        }
        let made = self.temporary(leaf.kind());
        if leaf.kind().is_split() {
            self.assign(made, leaf);
        } else {
            self.make_constant(made, leaf);
        }
        made
    }

    #[inline(never)]
    fn make_constant(&mut self, to: Leaf, leaf: Leaf) {
        let Constant { aux, opcode } = self.constant(leaf);
        let mut tree = Tree::new(opcode, to, Leaf::NONE, Leaf::NONE);
        tree.aux = aux;
        if let Some((anchor, offset)) = self.anchor(leaf) {
            tree.anchor_at(anchor, offset);
        }
        self.require(&mut tree);
    }

    /// Defines `to`, unless it is none, as `leaf`.
    #[inline(never)]
    pub fn assign(&mut self, to: Leaf, leaf: Leaf) {
        if to.is_none() {
            return;
        }
        let count = 1 + u32::from(to.kind().is_split());
        for index in 0..count {
            let [to, leaf] = match count {
                1 => [to, leaf],
                _ => [self.half(to, index), self.half(leaf, index)],
            };
            if leaf.is_register() {
                self.copy(to.vreg(), leaf.vreg(), leaf.dies());
            } else {
                self.make_constant(to, leaf);
            }
        }
    }

    /// Defines `to` as what `from` holds. With `dies`, the current instructions do not read `from`
    /// again.
    pub fn copy(&mut self, to: VReg, from: VReg, dies: bool) {
        let mut operands = [
            Operand::new(Role::Tied, to).0,
            Operand::new(Role::Use, from).0,
        ];
        let header = Header::ENTRY.with_counts(operands.len(), 0);
        if SPEED && dies {
            return self.machine.plain::<1, 2>(header, &mut operands, &[]);
        }
        self.machine
            .instruction(header, &mut operands, &[], u32::from(dies) << 1);
    }

    /// The low half of a split `leaf`, or with an `index` of one the high half. That has the
    /// padding.
    #[inline(never)]
    pub fn half(&mut self, leaf: Leaf, index: u32) -> Leaf {
        let kind = Kind::I32.padded(leaf.kind().padding() * index);
        if !leaf.is_register() {
            let bits = self.bits_of(leaf);
            return self.number(kind, if index == 0 { bits } else { bits >> 32 });
        }
        if self.machine.lives().is_temporary(leaf.vreg()) {
            return leaf.later(index).seen_as(kind);
        }
        Leaf::register(self.machine.part(Value(leaf.vreg().0), index), kind)
    }
}
