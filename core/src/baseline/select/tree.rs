//! One operation with its operands, as templates match it.

use crate::baseline::{Kind, Leaf};
use crate::ir::Opcode;
use crate::mir::{Address, Anchor, Header};
use crate::target::templates::{Facts, Instruction, Named, Place, Scalar};

/// An operation on leaves. One operand may be an operation in its turn, the *inner* one.
pub(super) struct Tree {
    /// By the [names](Named) of templates. The root's leaf is the result. The inner operation's is
    /// none, seen as the kind of that operation.
    pub leaves: [Leaf; Named::COUNT],
    /// As in a DAG's node: the detail of an operation, or all of a constant.
    pub aux: u64,
    /// What an instruction's address has besides its registers. Its base is the first operand, and
    /// its index is the inner first one.
    pub address: [u32; 2],
    pub opcode: Opcode,
    /// `Nop` if there is none.
    pub inner: Opcode,
    pub inner_detail: u8,
    /// What the operation loads or stores.
    pub memory: Scalar,
}

impl Tree {
    #[cfg_attr(feature = "speed", inline(always))]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn new(opcode: Opcode, to: Leaf, first: Leaf, second: Leaf) -> Self {
        let mut tree = Self {
            leaves: [Leaf::NONE; Named::COUNT],
            aux: 0,
            address: Address::BASE_ALONE,
            opcode,
            inner: Opcode::Nop,
            inner_detail: 0,
            memory: Scalar::Void,
        };
        tree.set(Place::Root, to);
        tree.set(Place::First, first);
        tree.set(Place::Second, second);
        tree
    }

    #[inline(always)]
    pub fn leaf(&self, place: Place) -> Leaf {
        self.leaves[place as usize]
    }

    #[inline(always)]
    pub fn set(&mut self, place: Place, leaf: Leaf) {
        self.leaves[place as usize] = leaf;
    }

    /// Has the first operand be the comparison `opcode` of `operands`.
    #[inline]
    pub fn compare(&mut self, opcode: Opcode, condition: u32, operands: [Leaf; 2]) {
        self.inner_detail = condition as u8;
        self.nest(opcode, operands);
        self.set(Place::First, Leaf::NONE.seen_as(Kind::I32));
    }

    #[inline]
    pub fn nest(&mut self, opcode: Opcode, [first, second]: [Leaf; 2]) {
        self.inner = opcode;
        self.set(Place::InnerFirst, first);
        self.set(Place::InnerSecond, second);
    }

    /// The inner operation, with the result `to`.
    #[inline]
    pub fn inner_tree(&self, to: Leaf) -> Self {
        let first = self.leaf(Place::InnerFirst);
        let mut tree = Self::new(self.inner, to, first, self.leaf(Place::InnerSecond));
        tree.aux = self.inner_detail.into();
        tree
    }

    /// The inner comparison, as the condition of the flags.
    #[inline]
    pub fn comparison(&self) -> Self {
        self.inner_tree(Leaf::NONE.seen_as(Kind::I32))
    }

    /// The header of `instruction`, with its size.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn sized(&self, instruction: &Instruction) -> Header {
        let scalar = match instruction.size {
            None => return instruction.header,
            Some(Place::Memory) => self.memory,
            Some(place) => self.leaf(place).scalar(),
        };
        instruction.header.with(scalar.size_in_header())
    }

    /// Gives the tree an address with no register.
    #[inline]
    pub fn anchor_at(&mut self, anchor: Anchor, offset: i32) {
        self.address = Address::<()>::at(anchor, offset).pack();
    }

    #[cfg_attr(feature = "speed", inline(always))]
    pub fn facts(&self) -> Facts {
        use Place::*;
        let mut facts =
            Facts::of_type(Root, self.leaf(Root).scalar()).and(Facts::of_type(Memory, self.memory));
        if self.inner == Opcode::Nop {
            facts = facts.and(Facts::NOTHING_IS_NESTED);
        }
        for place in [First, Second, Third, InnerFirst, InnerSecond] {
            let leaf = self.leaf(place);
            facts = facts.and(Facts::of_operand(place, leaf.scalar(), leaf.is_number()));
        }
        facts
    }
}
