//! Constants and shuffle masks: making them and reading them.

use core::ops::Range;

use super::{Dag, Node, Val};
use crate::ir::eval::bits::{field, set_field};
use crate::ir::{Opcode, Type};
use crate::support::low_mask;

impl Dag<'_> {
    /// The constant whose bits are `words` and then zeros, with lanes packed from bit zero up.
    pub fn wide_constant(&mut self, ty: Type, words: &[u64]) -> Val {
        let lane_bits = ty.lane_bits();
        self.constant_from(ty, &|_, lane, offset| {
            field(words, lane * lane_bits + offset, 64)
        })
    }

    /// The constant for which `chunk(dag, lane, offset)` gives 64 bits of a lane from `offset` up.
    pub fn constant_from(&mut self, ty: Type, chunk: &dyn Fn(&Self, u32, u32) -> u64) -> Val {
        if ty.raw() <= Type::I64.raw() {
            return self.leaf(Opcode::Const, ty, chunk(self, 0, 0) & low_mask(ty.raw()));
        }
        let start = self.words.len();
        let lane_bits = ty.lane_bits();
        let grown = self
            .words
            .resize(start + ty.bits().div_ceil(64) as usize, 0);
        if self.check(grown).is_none() {
            return Val::failed(ty);
        }
        for lane in 0..ty.lanes() {
            for offset in (0..lane_bits).step_by(64) {
                let bits = chunk(self, lane, offset);
                set_field(
                    &mut self.words[start..],
                    lane * lane_bits + offset,
                    (lane_bits - offset).min(64),
                    bits,
                );
            }
        }
        let aux = if ty.bits() <= 64 {
            self.words.get(start).copied().unwrap_or(0)
        } else {
            start as u64
        };
        let value = self.leaf(Opcode::Const, ty, aux);
        if ty.bits() <= 64 || self.node(value).aux != aux {
            self.words.truncate(start);
        }
        value
    }

    /// The constant with the low bits of `bits` in every lane. A lane wider than 64 bits takes it
    /// as signed.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Val {
        if !ty.is_vector() && ty.lane_bits() <= 64 {
            return self.leaf(Opcode::Const, ty, bits & low_mask(ty.lane_bits()));
        }
        self.constant_from(ty, &|_, _, offset| {
            if offset == 0 {
                bits
            } else {
                (bits as i64 >> 63) as u64
            }
        })
    }

    /// The constant with ones at the positions `range` of every lane.
    pub fn ones(&mut self, ty: Type, range: Range<u32>) -> Val {
        let below = |end: u32, offset: u32| low_mask(end.saturating_sub(offset));
        self.constant_from(ty, &|_, _, offset| {
            below(range.end, offset) & !below(range.start, offset)
        })
    }

    /// The constant with only the top bit of every lane.
    pub fn sign_bit(&mut self, ty: Type) -> Val {
        self.ones(ty, ty.lane_bits() - 1..ty.lane_bits())
    }

    pub fn undef(&mut self, ty: Type) -> Val {
        self.leaf(Opcode::Undef, ty, 0)
    }

    fn leaf(&mut self, opcode: Opcode, ty: Type, aux: u64) -> Val {
        self.intern(
            &Node::new(opcode, ty, &[], aux),
            !self.legality.is_legal_type(ty),
        )
    }

    /// The bits of a `Const`.
    pub fn words<'n>(&'n self, constant: &'n Node) -> &'n [u64] {
        match constant.ty.bits().div_ceil(64) as usize {
            0 | 1 => core::slice::from_ref(&constant.aux),
            count => self
                .words
                .get(constant.aux as usize..)
                .and_then(|words| words.get(..count))
                .unwrap_or(&[]),
        }
    }

    /// Up to 64 bits of a lane of the constant `value`, from `offset` up. Zeros lie past the lane
    /// and the vector.
    pub fn constant_chunk(&self, value: Val, lane: u32, offset: u32) -> u64 {
        let node = self.node(value);
        if node.ty.raw() <= Type::I64.raw() {
            return if lane == 0 {
                node.aux.unbounded_shr(offset)
            } else {
                0
            };
        }
        let lane_bits = node.ty.lane_bits();
        field(
            self.words(node),
            lane * lane_bits + offset,
            lane_bits.saturating_sub(offset).min(64),
        )
    }

    pub fn is_constant(&self, value: Val) -> bool {
        self.opcode(value) == Opcode::Const
    }

    pub fn is_undef(&self, value: Val) -> bool {
        self.opcode(value) == Opcode::Undef
    }

    /// The number in every lane of `value`, if it is such a constant and the number is below 2⁶⁴.
    #[inline]
    pub fn number(&self, value: Val) -> Option<u64> {
        let node = self.node(value);
        match node.opcode {
            Opcode::Const if node.ty.raw() <= Type::I64.raw() => Some(node.aux),
            Opcode::Const => self.uniform_number(value),
            _ => None,
        }
    }

    fn uniform_number(&self, value: Val) -> Option<u64> {
        let ty = self.ty(value);
        let first = self.constant_chunk(value, 0, 0);
        let is_first = |lane| {
            self.constant_chunk(value, lane, 0) == first
                && (64..ty.lane_bits())
                    .step_by(64)
                    .all(|offset| self.constant_chunk(value, lane, offset) == 0)
        };
        (0..ty.lanes()).all(is_first).then_some(first)
    }

    /// The lanes of `first` and then `second` that `source` names for each of `lanes` lanes;
    /// `UNDEFINED_LANE` for any.
    pub fn shuffle_from(
        &mut self,
        first: Val,
        second: Val,
        lanes: u32,
        source: &dyn Fn(&Self, u32) -> u32,
    ) -> Val {
        let start = self.masks.len();
        let ty = self.ty(first).with_lanes(lanes);
        let reserved = self.masks.reserve(lanes as usize);
        self.check(reserved);
        for lane in 0..lanes {
            let pushed = self.masks.push(source(self, lane) as u16);
            self.check(pushed);
        }
        let first_new = self.len();
        let value = self.make(Opcode::Shuffle, ty, &[first, second], start as u64);
        // A shuffle that was folded or lowered at once leaves no node that needs its mask.
        let needs_mask = |node: &Node| node.opcode == Opcode::Shuffle && node.aux >= start as u64;
        if !(first_new..self.len()).any(|index| needs_mask(self.node(Val::new(index, 0)))) {
            self.masks.truncate(start);
        }
        value
    }

    pub fn shuffle(&mut self, first: Val, second: Val, mask: &[u16]) -> Val {
        self.shuffle_from(first, second, mask.len() as u32, &|_, lane| {
            mask[lane as usize].into()
        })
    }

    /// The mask of a `Shuffle`.
    pub fn mask(&self, shuffle: &Node) -> &[u16] {
        let lanes = shuffle.ty.lanes() as usize;
        self.masks
            .get(shuffle.aux as usize..)
            .and_then(|masks| masks.get(..lanes))
            .unwrap_or(&[])
    }

    /// The lane of its operands that `lane` of a `Shuffle` takes, unless it may be anything.
    pub fn source_lane(&self, shuffle: &Node, lane: u32) -> Option<u32> {
        let source = *self.mask(shuffle).get(lane as usize)?;
        (source != crate::ir::UNDEFINED_LANE).then_some(source.into())
    }
}
