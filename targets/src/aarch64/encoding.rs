//! The vocabulary in which `rules/` defines each instruction's encoding.
//!
//! An instruction is one word: a template, with its registers in their fields, bits for its size,
//! and its immediates. These are all joined by `or`, so an immediate must already be in its place.
//! For a rule a predicate puts it there, and for Rust code a function of [`field`].

use dagling_core::mir::Reg;

use super::memory::Transfer;
use super::sequences::Sequence;

pub mod condition {
    pub use crate::shared::arm::condition::*;

    /// Not of the flags: an access has no use for those, so its condition says whether it must stay
    /// as it is.
    pub const AS_VOLATILE: u8 = 1;
}

/// Each function moves an immediate to its place in the word.
pub mod field {
    /// Shifts the immediate of `add` or `sub` left by twelve bits.
    pub const LSL_12: u32 = 1 << 22;
    /// Turns `cbz` into `cbnz`, and `tbz` into `tbnz`.
    pub const IF_NONZERO: u32 = 1 << 24;
    /// Takes a whole register as an extended operand, which lets the others be the stack pointer.
    pub const UXTX: u32 = extension(false, 8);

    /// For `add`, `sub` and `cmp`.
    pub const fn imm12(number: u32) -> u32 {
        number << 10
    }

    /// For `csel`, `ccmp` and their like.
    pub const fn cond(condition: u8) -> u32 {
        (condition as u32) << 12
    }

    /// Extends the low `bytes` of the last operand.
    pub const fn extension(is_signed: bool, bytes: u32) -> u32 {
        ((is_signed as u32) << 2 | bytes.trailing_zeros()) << 13
    }

    /// For `movz`, `movn` and `movk`: the quarter of the register at `index`, and its bits.
    pub const fn quarter(index: u32, bits: u16) -> u32 {
        index << 21 | (bits as u32) << 5
    }

    /// The distance of `b.cond`, `cbz` or `adr`, in words.
    pub const fn words19(words: i32) -> u32 {
        (words as u32 & 0x7_FFFF) << 5
    }

    /// The distance of `b`, in words.
    pub const fn words26(words: i32) -> u32 {
        words as u32 & 0x3FF_FFFF
    }
}

/// What the encoder does besides filling in the fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// With the instruction's condition in bit 12 and up, or its inverse.
    Conditional,
    InverseConditional,
    Access(Transfer),
    /// Ends a block. Its distance takes this many bits, from bit five up.
    Branch(u8),
    Sequence(Sequence),
}

/// How the size of the data changes the word.
#[derive(Clone, Copy)]
enum Size {
    Fixed,
    Integer,
    BitField,
    Float,
    Access,
    #[cfg(feature = "simd")]
    Vector,
}

#[derive(Clone, Copy)]
pub struct Encoding {
    template: u32,
    /// For each operand, four bits: whether it goes in each of [`FIELDS`].
    fields: PackedFields,
    size: Size,
    pub form: Form,
}

/// A load of four registers has its address as its fifth operand.
#[cfg(feature = "intrinsics")]
type PackedFields = u32;
#[cfg(not(feature = "intrinsics"))]
type PackedFields = u16;

/// Where `d`, `n`, `a` and `m` start.
const FIELDS: [u32; 4] = [0, 5, 10, 16];

/// `fields` has a letter for each operand: `d`, `n`, `a` or `m` as Arm's manual names the fields,
/// `b` for both `n` and `m`, or `_` for none.
#[expect(
    clippy::panic,
    reason = "rules are encoded at build time, so a wrong letter stops the build"
)]
pub const fn op(template: u32, fields: &str) -> Encoding {
    let mut packed = 0;
    let mut letters = fields.as_bytes();
    while let [rest @ .., letter] = letters {
        let places = match letter {
            b'd' => 1,
            b'n' => 2,
            b'a' => 4,
            b'm' => 8,
            b'b' => 2 | 8,
            b'_' => 0,

            _ => panic!("a field has an unknown letter"),
        };
        packed = packed << 4 | places;
        letters = rest;
    }
    Encoding {
        template,
        fields: packed,
        size: Size::Fixed,
        form: Form::Plain,
    }
}

/// An instruction on `w` or `x` registers.
pub const fn int(template: u32, fields: &str) -> Encoding {
    Encoding {
        size: Size::Integer,
        ..op(template, fields)
    }
}

/// One that repeats its size in the `N` bit.
pub const fn bit_field(template: u32, fields: &str) -> Encoding {
    Encoding {
        size: Size::BitField,
        ..op(template, fields)
    }
}

/// One on `s` or `d` registers.
pub const fn float(template: u32, fields: &str) -> Encoding {
    Encoding {
        size: Size::Float,
        ..op(template, fields)
    }
}

/// One on vectors of 64 or 128 bits.
#[cfg(feature = "simd")]
pub const fn neon(template: u32, fields: &str) -> Encoding {
    Encoding {
        size: Size::Vector,
        ..op(template, fields)
    }
}

/// A load or store of its first operand, or of zero if it has only an address. Any condition marks
/// it as volatile.
pub const fn access(transfer: Transfer) -> Encoding {
    Encoding {
        form: Form::Access(transfer),
        ..Encoding::NOTHING
    }
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    Encoding {
        form: Form::Sequence(sequence),
        ..Encoding::NOTHING
    }
}

impl Encoding {
    pub const NOTHING: Self = Self {
        form: Form::Sequence(Sequence::Nothing),
        ..op(0, "")
    };

    /// The logarithm of the size goes in the top two bits.
    pub const fn access_size(self) -> Self {
        Self {
            size: Size::Access,
            ..self
        }
    }

    pub const fn conditional(self) -> Self {
        Self {
            form: Form::Conditional,
            ..self
        }
    }

    pub const fn inverse_conditional(self) -> Self {
        Self {
            form: Form::InverseConditional,
            ..self
        }
    }

    pub const fn branch(self, distance_bits: u8) -> Self {
        Self {
            form: Form::Branch(distance_bits),
            ..self
        }
    }

    /// The word with zero in every field.
    pub const fn bits(self) -> u32 {
        self.template
    }

    /// The template, and whether bit 30 may ask for a long vector.
    #[cfg(feature = "assembly")]
    pub const fn template(self) -> (u32, bool) {
        match self.size {
            #[cfg(feature = "simd")]
            Size::Vector => (self.template, true),
            _ => (self.template, false),
        }
    }

    #[inline]
    pub fn word(self, bytes: u32, registers: impl Iterator<Item = Reg>) -> u32 {
        let is_long = u32::from(bytes == 8);
        let mut word = self.template
            | match self.size {
                Size::Fixed => 0,
                Size::Integer => is_long << 31,
                Size::BitField => is_long << 31 | is_long << 22,
                Size::Float => is_long << 22,
                Size::Access => bytes.trailing_zeros() << 30,
                #[cfg(feature = "simd")]
                Size::Vector => u32::from(bytes == 16) << 30,
            };
        #[allow(clippy::useless_conversion, reason = "the width depends on a feature")]
        let mut fields = u32::from(self.fields);
        for reg in registers {
            let places = FIELDS.iter().enumerate().fold(0, |places, (bit, start)| {
                places | (fields >> bit & 1) << start
            });
            word |= u32::from(reg.number()) * places;
            fields >>= 4;
        }
        word
    }
}
