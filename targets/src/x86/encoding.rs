//! The vocabulary in which `rules/` defines each instruction's encoding.
//!
//! x86-64 has few opcodes and many variations on each: operand sizes, short immediates, VEX forms.
//! An [`Encoding`] is one opcode with the variations that it allows, and the writer picks among
//! them.
//!
//! Operands are numbered with the results first. Unless an encoding says otherwise, the first
//! operand goes in ModRM's `reg` field, and the address, or else the last operand, in `rm`. A VEX
//! form names the second operand in `vvvv`.

use super::sequences::Sequence;

/// The conditions of the flags, as `jcc`, `setcc` and `cmovcc` number them.
pub mod condition {
    pub const OVERFLOW: u8 = 0x0;
    pub const BELOW: u8 = 0x2;
    pub const ABOVE_OR_EQUAL: u8 = 0x3;
    pub const EQ: u8 = 0x4;
    pub const NE: u8 = 0x5;
    pub const BELOW_OR_EQUAL: u8 = 0x6;
    pub const ABOVE: u8 = 0x7;
    pub const SIGN: u8 = 0x8;
    pub const PARITY: u8 = 0xA;
    pub const NO_PARITY: u8 = 0xB;
    pub const LT: u8 = 0xC;
    pub const GE: u8 = 0xD;
    pub const LE: u8 = 0xE;
    pub const GT: u8 = 0xF;
    pub const CARRY: u8 = BELOW;
    pub const NO_CARRY: u8 = ABOVE_OR_EQUAL;

    pub const fn inverse(condition: u8) -> u8 {
        condition ^ 1
    }
}

/// The bytes that can come before an opcode.
pub mod prefix {
    pub const LOCK: u8 = 0xF0;
    /// Operands of 16 bits.
    pub const DATA16: u8 = 0x66;
    /// An address of 32 bits.
    pub const ADDR32: u8 = 0x67;
    /// The `sd` and `ss` forms of an SSE instruction.
    pub const DOUBLE: u8 = 0xF2;
    pub const SINGLE: u8 = 0xF3;
    pub const CS: u8 = 0x2E;
    pub const FS: u8 = 0x64;
    pub const GS: u8 = 0x65;
    /// Its low four bits are W, R, X and B, from the highest down.
    pub const REX: u8 = 0x40;
    pub const REX64: u8 = REX | 8;
    pub const VEX2: u8 = 0xC5;
    pub const VEX3: u8 = 0xC4;
    /// Leaves the map of one-byte opcodes. One of the next two may follow.
    pub const ESCAPE: u8 = 0x0F;
    pub const ESCAPE_38: u8 = 0x38;
    pub const ESCAPE_3A: u8 = 0x3A;
}

/// Which operands go in the two fields of the ModRM byte.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fields {
    /// `reg` is the first operand, `rm` the last.
    RegRm,
    /// `rm` is the first operand, `reg` the last.
    RmReg,
    /// `rm` is the last operand, and `reg` extends the opcode.
    Digit(u8),
    /// No ModRM byte.
    Bare,
    /// Not one instruction.
    Sequence(Sequence),
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub fields: Fields,
    /// `0x66`, `0xF2`, `0xF3` or none.
    pub prefix: u8,
    /// None, `0F`, `0F 38` or `0F 3A`, numbered as VEX does.
    pub map: u8,
    pub opcode: u8,
    pub properties: u32,
}

pub mod property {
    /// The size picks the operand-size prefix or REX.W.
    pub const SIZED: u32 = 1;
    /// For a size of one byte, the opcode is one less.
    pub const BYTE_FORM: u32 = 1 << 1;
    /// `rm` is a byte register.
    pub const BYTE_SOURCE: u32 = 1 << 2;
    pub const IMM8: u32 = 1 << 3;
    /// An immediate of the operand's size, up to four bytes.
    pub const IMM: u32 = 1 << 4;
    /// A small immediate takes one byte, and adds two to the opcode.
    pub const SHORT_FORM: u32 = 1 << 5;
    pub const CONDITIONAL: u32 = 1 << 6;
    pub const LOCKED: u32 = 1 << 7;
    /// Has a VEX form, which AVX uses. The size picks its length.
    pub const VECTOR: u32 = 1 << 8;
    /// Has only the VEX form.
    pub const VEX_ONLY: u32 = 1 << 9;
    /// The size picks the prefix of single or double precision.
    pub const SCALAR: u32 = 1 << 10;
    /// The VEX form leaves `vvvv` unused.
    pub const TWO_OPERANDS: u32 = 1 << 11;
    /// `vvvv` is the last operand, and `rm` the second.
    pub const COUNT_LAST: u32 = 1 << 12;
    /// `vvvv` is the result.
    pub const RESULT_IN_VVVV: u32 = 1 << 13;
    pub const WIDE: u32 = 1 << 14;
    /// The first use is the result again, so `vvvv` is the second.
    pub const ACCUMULATES: u32 = 1 << 15;
    /// The last operand is a count in `cl`, which no field names.
    pub const COUNTED: u32 = 1 << 16;
    /// `reg` is the third operand; the two before it are implied.
    pub const REG_THIRD: u32 = 1 << 17;
    /// The last operand is named in the upper half of an immediate byte.
    pub const FOURTH: u32 = 1 << 18;
    /// The last operand may be left in memory, of which the instruction reads its own size. A packed SSE
    /// instruction needs that aligned.
    pub const OR_MEMORY: u32 = 1 << 19;
    /// Likewise, but it reads no more than that operand has, whatever its own size.
    pub const OR_NARROW_MEMORY: u32 = 1 << 20;
}

/// An opcode as manuals write it, such as `0x660F3800`.
const fn parsed(bytes: u32, properties: u32) -> Encoding {
    let (map, prefix) = match bytes.to_be_bytes() {
        [prefix, 0x0F, 0x38, _] => (2, prefix),
        [prefix, 0x0F, 0x3A, _] => (3, prefix),
        [_, prefix, 0x0F, _] => (1, prefix),
        [_, _, prefix, _] => (0, prefix),
    };
    Encoding {
        fields: Fields::RegRm,
        prefix,
        map,
        opcode: bytes as u8,
        properties,
    }
}

/// An instruction on general registers of the instruction's size.
pub const fn sized(bytes: u32) -> Encoding {
    parsed(bytes, property::SIZED)
}

/// A [`sized`] instruction whose opcode for bytes is one less.
pub const fn any_size(bytes: u32) -> Encoding {
    parsed(bytes, property::SIZED | property::BYTE_FORM)
}

/// An instruction that ignores the size.
pub const fn plain(bytes: u32) -> Encoding {
    parsed(bytes, 0)
}

pub const fn bare(bytes: u32) -> Encoding {
    Encoding {
        fields: Fields::Bare,
        ..plain(bytes)
    }
}

/// An SSE instruction, or its AVX form.
pub const fn sse(bytes: u32) -> Encoding {
    parsed(bytes, property::VECTOR)
}

/// The `ss` or `sd` form of an SSE instruction.
pub const fn scalar(bytes: u32) -> Encoding {
    parsed(bytes, property::VECTOR | property::SCALAR)
}

/// A BMI instruction.
pub const fn vex_sized(bytes: u32) -> Encoding {
    parsed(bytes, property::VEX_ONLY | property::SIZED)
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    Encoding {
        fields: Fields::Sequence(sequence),
        ..plain(0)
    }
}

macro_rules! modifiers {
    ($($name:ident $property:expr,)*) => {$(
        #[cfg_attr(not(feature = "simd"), allow(dead_code))]
        pub const fn $name(self) -> Self {
            use property::*;
            Self { properties: self.properties | $property, ..self }
        }
    )*};
}

impl Encoding {
    pub const NOTHING: Self = sequence(Sequence::Nothing);

    pub const fn digit(self, digit: u8) -> Self {
        Self {
            fields: Fields::Digit(digit),
            ..self
        }
    }

    /// The form of a conditional instruction for one [`condition`].
    pub const fn on(self, condition: u8) -> Self {
        Self {
            opcode: self.opcode + condition,
            ..self
        }
    }

    pub const fn reversed(self) -> Self {
        Self {
            fields: Fields::RmReg,
            ..self
        }
    }

    modifiers! {
        byte_source BYTE_SOURCE,
        imm8 IMM8,
        imm IMM,
        short_imm IMM | SHORT_FORM,
        conditional CONDITIONAL,
        locked LOCKED,
        unary TWO_OPERANDS,
        count_last COUNT_LAST,
        result_in_vvvv RESULT_IN_VVVV,
        wide WIDE,
        also_sized SIZED,
        accumulating ACCUMULATES,
        counted COUNTED,
        fourth_in_immediate FOURTH | IMM8,
        reg_third REG_THIRD,
        or_memory OR_MEMORY,
        or_narrow_memory OR_NARROW_MEMORY,
    }

    /// Whether it is a plain integer instruction with a ModRM byte, as most are.
    #[inline(always)]
    pub const fn is_ordinary(&self) -> bool {
        use property::*;
        const ORDINARY: u32 = OR_MEMORY
            | OR_NARROW_MEMORY
            | SIZED
            | BYTE_FORM
            | BYTE_SOURCE
            | IMM8
            | IMM
            | SHORT_FORM;
        matches!(self.fields, Fields::RegRm | Fields::Digit(_))
            && self.properties & !ORDINARY | self.prefix as u32 | (self.map >> 1) as u32 == 0
    }

    #[inline]
    pub const fn has(self, property: u32) -> bool {
        self.properties & property != 0
    }
}
