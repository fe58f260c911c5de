//! Memory operands: one form of address that covers those of every target.
//!
//! A part of an address is often not known when the instruction is selected, such as the offset of
//! a stack slot or the place of a symbol. An [`Anchor`] names that part, and the encoder resolves
//! it.

use super::{Operand, Reg};
use crate::ir::{Block, Extension, Slot, Symbol};
use crate::support::SPEED;

/// The part of an address that is known only when the frame is laid out or the code is placed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Anchor {
    None,
    Slot(Slot),
    /// The arguments that this function passes on the stack.
    Outgoing,
    /// The arguments that this function was passed on the stack.
    Incoming,
    Constants,
    Symbol(Symbol),
    /// The cell that holds a symbol's address.
    SymbolCell(Symbol),
    Block(Block),
}

impl Anchor {
    /// A symbol takes all but two bits, which say that it is one. The other anchors have a second
    /// tag below those.
    const SYMBOL: u32 = 1 << Symbol::BITS;
    const SYMBOL_CELL: u32 = 2 << Symbol::BITS;
    const TAG_SHIFT: u32 = 26;
    const SLOT: u32 = 1 << Self::TAG_SHIFT;
    const BLOCK: u32 = 2 << Self::TAG_SHIFT;

    /// Whether it is reached from the stack or frame pointer.
    pub const fn is_in_frame(self) -> bool {
        matches!(self, Self::Slot(_) | Self::Outgoing | Self::Incoming)
    }

    /// The anchor in 30 bits.
    pub const fn raw(self) -> u32 {
        match self {
            Self::None => 0,
            Self::Outgoing => 1,
            Self::Incoming => 2,
            Self::Constants => 3,
            Self::Slot(slot) => Self::SLOT | slot.0,
            Self::Block(block) => Self::BLOCK | block.0,
            Self::Symbol(symbol) => Self::SYMBOL | symbol.raw(),
            Self::SymbolCell(symbol) => Self::SYMBOL_CELL | symbol.raw(),
        }
    }

    #[inline]
    pub const fn from_raw(raw: u32) -> Self {
        match raw {
            0 => Self::None,
            1 => Self::Outgoing,
            2 => Self::Incoming,
            3..Self::SLOT => Self::Constants,
            Self::SLOT..Self::BLOCK => Self::Slot(Slot(raw - Self::SLOT)),
            Self::BLOCK..Self::SYMBOL => Self::Block(Block(raw - Self::BLOCK)),
            Self::SYMBOL..Self::SYMBOL_CELL => Self::Symbol(Symbol::from_raw(raw - Self::SYMBOL)),
            Self::SYMBOL_CELL.. => Self::SymbolCell(Symbol::from_raw(raw - Self::SYMBOL_CELL)),
        }
    }
}

/// `anchor + base + (index << shift) + offset`, over nodes, virtual registers or physical ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<R> {
    pub anchor: Anchor,
    pub base: Option<R>,
    pub index: Option<R>,
    /// How an index of 32 bits becomes one of 64, before it is shifted. `Any` for an index as wide
    /// as an address.
    pub index_extension: Extension,
    /// At most seven.
    pub shift: u8,
    pub offset: i32,
}

/// In the mode word: whether there is a base, and whether there is an index.
const FORM_SHIFT: u32 = 30;
/// In the mode word, above any slot's number: the index's shift in three bits, then its extension
/// in two.
const SCALING_SHIFT: u32 = 21;

impl<R> Address<R> {
    pub const fn at(anchor: Anchor, offset: i32) -> Self {
        Self {
            anchor,
            base: None,
            index: None,
            index_extension: Extension::Any,
            shift: 0,
            offset,
        }
    }

    /// The same shape, without naming its registers.
    #[inline]
    pub fn shape(&self) -> Address<()> {
        self.with_registers(self.base.as_ref().map(drop), self.index.as_ref().map(drop))
    }

    #[inline]
    pub fn with_registers<S>(&self, base: Option<S>, index: Option<S>) -> Address<S> {
        let Self {
            anchor,
            index_extension,
            shift,
            offset,
            ..
        } = *self;
        Address {
            anchor,
            base,
            index,
            index_extension,
            shift,
            offset,
        }
    }

    /// The two immediates that hold all but the registers. A symbol's number leaves no room for an
    /// index.
    #[inline]
    pub const fn pack(&self) -> [u32; 2] {
        let form = self.base.is_some() as u32 | (self.index.is_some() as u32) << 1;
        let scaling = (self.index_extension as u32) << 3 | self.shift as u32;
        [
            form << FORM_SHIFT | scaling << SCALING_SHIFT | self.anchor.raw(),
            self.offset as u32,
        ]
    }
}

impl<R: Copy> Address<R> {
    /// Whether the index, if there is one, is neither scaled nor extended, and so could be the
    /// base.
    #[inline]
    pub fn has_plain_index(&self) -> bool {
        self.shift == 0 && self.index_extension == Extension::Any
    }

    /// The address with `anchor + offset` in the place of its base.
    #[inline]
    pub fn anchored_at(self, anchor: Anchor, offset: i32) -> Option<Self> {
        let anchored = Self {
            anchor,
            base: None,
            offset: self.offset.checked_add(offset)?,
            ..self
        };
        // An address in the frame has the stack or frame pointer as its base. Otherwise that place
        // is free.
        if anchor.is_in_frame() || !self.has_plain_index() {
            return Some(anchored);
        }
        Some(Self {
            base: self.index,
            index: None,
            ..anchored
        })
    }
}

impl Address<()> {
    /// The [packed](Self::pack) address that is just its base register.
    pub const BASE_ALONE: [u32; 2] = [1 << FORM_SHIFT, 0];

    /// Whether a [packed](Self::pack) address has a base, and whether it has an index.
    #[inline]
    pub const fn registers_in([mode, _]: [u32; 2]) -> [bool; 2] {
        [mode >> FORM_SHIFT & 1 != 0, mode >> FORM_SHIFT & 2 != 0]
    }
}

impl Address<Reg> {
    #[cfg_attr(feature = "speed", inline(always))]
    pub(super) fn unpack(operands: &[u32], immediates: &[u32]) -> Self {
        let [mode, offset] = immediates.last_chunk().copied().unwrap_or_default();
        if let (true, Some(&base)) = (SPEED && mode == Address::BASE_ALONE[0], operands.last()) {
            return Self {
                base: Some(Operand(base).reg()),
                ..Self::at(Anchor::None, offset as i32)
            };
        }
        let mut registers = operands.iter().rev().map(|&word| Operand(word).reg());
        let index = if mode >> FORM_SHIFT & 2 != 0 {
            registers.next()
        } else {
            None
        };
        let base = if mode >> FORM_SHIFT & 1 != 0 {
            registers.next()
        } else {
            None
        };
        let scaling = if index.is_some() {
            mode >> SCALING_SHIFT & 31
        } else {
            0
        };
        let anchor = Anchor::from_raw(mode & ((1 << FORM_SHIFT) - 1) & !(scaling << SCALING_SHIFT));
        let index_extension = [
            Extension::Any,
            Extension::Zero,
            Extension::Sign,
            Extension::Any,
        ][scaling as usize >> 3];
        Self {
            anchor,
            base,
            index,
            index_extension,
            shift: scaling as u8 & 7,
            offset: offset as i32,
        }
    }
}
