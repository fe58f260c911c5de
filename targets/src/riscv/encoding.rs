//! The words in which the rules give encodings, the fields of an instruction, and the names of
//! conditions.

use super::sequences::Sequence;
use dagling_core::mir::Reg;

/// The low seven bits of an instruction, by their names in the specification.
pub mod major {
    pub const MASK: u32 = 0x7F;
    pub const LOAD: u32 = 0x03;
    pub const LOAD_FP: u32 = 0x07;
    pub const OP_IMM: u32 = 0x13;
    #[cfg(feature = "assembly")]
    pub const AUIPC: u32 = 0x17;
    pub const OP_IMM_32: u32 = 0x1B;
    pub const STORE: u32 = 0x23;
    pub const STORE_FP: u32 = 0x27;
    pub const OP: u32 = 0x33;
    pub const LUI: u32 = 0x37;
    pub const OP_32: u32 = 0x3B;
    pub const JALR: u32 = 0x67;
}

/// The lowest bit of each field.
pub mod field {
    pub const RD: u32 = 7;
    pub const FUNCT3: u32 = 12;
    pub const RS1: u32 = 15;
    pub const RS2: u32 = 20;
    pub const IMMEDIATE: u32 = 20;
    pub const RS3: u32 = 27;

    /// Makes an operation on integers one on the low 32 bits, on RV64.
    pub const ON_WORDS: u32 = 1 << 3;
    /// Makes an operation on floats one on `f64`.
    pub const ON_DOUBLES: u32 = 1 << 25;
}

/// A comparison of integers is the `funct3` of its branch, so the lowest bit inverts it.
pub mod condition {
    pub const EQ: u8 = 0;
    pub const NE: u8 = 1;
    pub const LT: u8 = 4;
    pub const GE: u8 = 5;
    pub const LTU: u8 = 6;
    pub const GEU: u8 = 7;
    pub const INVERTED: u8 = 1;
    /// The operands change places.
    pub const SWAPPED: u8 = 8;
    pub const GT: u8 = LT | SWAPPED;
    pub const LE: u8 = GE | SWAPPED;

    /// A comparison of floats has its own `funct3` one bit higher.
    pub const FLOAT_LE: u8 = 0;
    pub const FLOAT_LT: u8 = 1 << 1;
    pub const FLOAT_EQ: u8 = 2 << 1;
}

/// How an instruction of machine IR becomes bytes. In all but a sequence, its registers fill `rd`,
/// `rs1`, `rs2` and `rs3` in turn, and its immediate goes where that of `addi` does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// It has another form for `i32` on RV64.
    Integer,
    /// It has another form for `f64`.
    Float,
    Sequence(Sequence),
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub bits: u32,
    pub form: Form,
}

impl Encoding {
    pub const NOTHING: Self = sequence(Sequence::Nothing);

    /// The same bits, as a part of `sequence`.
    pub const fn within(self, sequence: Sequence) -> Self {
        Self {
            form: Form::Sequence(sequence),
            ..self
        }
    }
}

pub const fn op(bits: u32) -> Encoding {
    Encoding {
        bits,
        form: Form::Plain,
    }
}

pub const fn int(bits: u32) -> Encoding {
    Encoding {
        bits,
        form: Form::Integer,
    }
}

pub const fn float(bits: u32) -> Encoding {
    Encoding {
        bits,
        form: Form::Float,
    }
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    op(0).within(sequence)
}

/// `reg`, in the field that starts at `position`.
#[inline(always)]
pub const fn placed(reg: Reg, position: u32) -> u32 {
    (reg.number() as u32) << position
}

/// The low twelve bits of `number`, read as signed.
#[inline]
pub const fn low_part(number: i32) -> i32 {
    number << 20 >> 20
}

/// What `lui` or `auipc` gives, for the low part to complete `number`.
#[inline]
pub const fn high_part(number: i32) -> u32 {
    number.wrapping_sub(low_part(number)) as u32
}

#[inline]
pub const fn is_immediate(number: i32) -> bool {
    low_part(number) == number
}

/// The bits `high` down to `low` of `number`, moved so that the lowest is at `position`.
#[inline(always)]
pub const fn slice(number: u32, high: u32, low: u32, position: u32) -> u32 {
    (number >> low & ((2 << (high - low)) - 1)) << position
}
