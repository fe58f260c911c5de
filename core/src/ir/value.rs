//! The handles that name things in a function.

use core::fmt;

use super::runtime::Runtime;
use super::{Inst, Type};
use crate::support::{low_mask, sign_extend};
use crate::{index_type, limits};

index_type! {
    /// A value in the function being built: a constant, a parameter or an instruction's result.
    // Either an index of an instruction, or, with the top bit set, a small constant or a symbol
    // that takes no storage.
    Value in words
}

index_type! {
    /// A basic block.
    Block
}

index_type! {
    /// A name that can be assigned many times. The builder turns it into SSA values.
    Variable
}

index_type! {
    /// A piece of the stack frame.
    Slot
}

const INLINE: u32 = 1 << 31;
const PAYLOAD_BITS: u32 = 28;
const INLINE_TYPES: [Type; 6] = [
    Type::I1,
    Type::I8,
    Type::I16,
    Type::I32,
    Type::I64,
    Type::PTR,
];
const SYMBOL_TAG: u32 = 6;

#[doc(hidden)]
impl Value {
    /// The `i1` zero.
    pub const FALSE: Self = Self(INLINE);

    /// Whether this value is spelled out in its handle, and so has no place in a side table.
    #[inline]
    pub const fn is_inline(self) -> bool {
        self.0 & INLINE != 0
    }

    #[inline]
    pub fn inline_constant(ty: Type, bits: u64) -> Option<Self> {
        let (tag, width) = match ty {
            Type::I1 => (0, 1),
            Type::I8 => (1, 8),
            Type::I16 => (2, 16),
            Type::I32 => (3, 32),
            Type::I64 => (4, 64),
            Type::PTR => (5, 64),
            _ => return None,
        };
        debug_assert!(INLINE_TYPES[tag as usize] == ty);
        let number = sign_extend(bits, width);
        (sign_extend(number as u64, PAYLOAD_BITS) == number).then(|| {
            Self(INLINE | tag << PAYLOAD_BITS | (number as u64 & low_mask(PAYLOAD_BITS)) as u32)
        })
    }

    #[inline]
    pub const fn inline_symbol(symbol: Symbol) -> Self {
        Self(INLINE | SYMBOL_TAG << PAYLOAD_BITS | symbol.0)
    }

    /// The type of an inline value, and void for any other.
    #[inline]
    pub fn inline_type(self) -> Type {
        const BY_TAG: [Type; 8] = {
            let [a, b, c, d, e, f] = INLINE_TYPES;
            [a, b, c, d, e, f, Type::PTR, Type::VOID]
        };
        if self.is_inline() {
            BY_TAG[(self.0 >> PAYLOAD_BITS & 7) as usize]
        } else {
            Type::VOID
        }
    }

    /// The number that an inline integer or pointer is, read as signed.
    #[inline]
    pub const fn inline_number(self) -> Option<i32> {
        let unused = 32 - PAYLOAD_BITS;
        let is_number = self.0.wrapping_sub(INLINE) < SYMBOL_TAG << PAYLOAD_BITS;
        if is_number {
            Some(((self.0 << unused) as i32) >> unused)
        } else {
            None
        }
    }

    /// The instruction that an inline value stands for. [`Value::NONE`] reads as a void `Nop`.
    #[inline]
    pub fn inline_inst(self) -> Inst {
        let payload = u64::from(self.0) & low_mask(PAYLOAD_BITS);
        let tag = (self.0 & !INLINE) >> PAYLOAD_BITS;
        match INLINE_TYPES.get(tag as usize) {
            Some(&ty) => Inst::constant(
                ty,
                sign_extend(payload, PAYLOAD_BITS) as u64 & low_mask(ty.lane_bits()),
            ),
            None if tag == SYMBOL_TAG => Inst::global(Symbol::from_raw(payload as u32), 0),
            None => Inst::NOP,
        }
    }
}

/// A function or datum outside the function being compiled. The caller numbers its symbols, and
/// meets the numbers again in relocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(u32);

impl Symbol {
    const NEAR: u32 = limits::SYMBOLS;
    const WEAK: u32 = limits::SYMBOLS << 1;
    /// The index is that of a routine of the runtime, and not one of the caller's numbers.
    const RUNTIME: u32 = limits::SYMBOLS << 2;
    const WITHOUT_STUB: u32 = limits::SYMBOLS << 3;

    /// The symbol numbered `index`, if that is below [`limits::SYMBOLS`]. It may lie anywhere in
    /// memory.
    pub const fn new(index: u32) -> Option<Self> {
        if index < limits::SYMBOLS {
            Some(Self(index))
        } else {
            None
        }
    }

    /// Promises that the symbol is linked into the same image as the code, which can then reach it
    /// directly.
    pub const fn near(self) -> Self {
        Self(self.0 | Self::NEAR)
    }

    /// Says that the symbol may be absent, and its address null.
    pub const fn weak(self) -> Self {
        Self(self.0 | Self::WEAK)
    }

    /// The number given to [`Symbol::new`].
    pub const fn index(self) -> u32 {
        self.0 % limits::SYMBOLS
    }
}

#[doc(hidden)]
impl Symbol {
    /// The bits that [`raw`](Self::raw) takes.
    pub const BITS: u32 = 28;

    /// A function or variable of the runtime.
    pub const fn of_runtime(routine: Runtime) -> Self {
        Self(Self::RUNTIME | routine.raw() as u32)
    }

    /// What of the runtime the symbol stands for, unless it is one of the caller's.
    #[inline]
    pub const fn runtime(self) -> Option<Runtime> {
        if self.0 & Self::RUNTIME != 0 {
            Some(Runtime::from_raw(self.index() as u16))
        } else {
            None
        }
    }

    /// Has calls take the address from the table of addresses, so that they need no stub that is
    /// bound lazily.
    pub const fn without_stub(self) -> Self {
        Self(self.0 | Self::WITHOUT_STUB)
    }

    pub const fn is_without_stub(self) -> bool {
        self.0 & Self::WITHOUT_STUB != 0
    }

    pub const fn is_near(self) -> bool {
        self.0 & Self::NEAR != 0
    }

    pub const fn is_weak(self) -> bool {
        self.0 & Self::WEAK != 0
    }

    pub const fn raw(self) -> u32 {
        self.0
    }

    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }
}

impl fmt::Display for Symbol {
    /// `@` and its number, or the name of a routine.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.runtime() {
            Some(routine) => routine.fmt(f),
            None => write!(f, "@{}", self.index()),
        }
    }
}
