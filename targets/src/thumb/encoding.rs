//! The words in which the rules give encodings, and the fields of an instruction.
//!
//! An instruction of 32 bits is written as the manual shows it, with its first halfword on top.

use super::memory::Transfer;
use super::registers::GENERAL;
use super::sequences::Sequence;
use dagling_core::mir::{MachineInst, Reg};

pub use crate::shared::arm::condition;

/// The lowest bit of each field for a register, and single bits.
pub mod field {
    pub const RM: u8 = 0;
    pub const RD: u8 = 8;
    /// Also the addend of a product, its low half, and the result of an operation on floats.
    pub const RT: u8 = 12;
    pub const RN: u8 = 16;

    pub const SETS_FLAGS: u32 = 1 << 20;
    /// Makes an operation on floats one on `f64`.
    pub const ON_DOUBLES: u32 = 1 << 8;
}

/// How an instruction of machine IR becomes bytes. In all but a sequence, its registers go to the
/// fields of its encoding, and its immediates are bits that are already in place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// It has another form for `f64`.
    Float,
    /// Its operand goes in two fields.
    Twice,
    /// An instruction of 16 bits without operands.
    Narrow,
    Access(Transfer),
    Sequence(Sequence),
}

#[derive(Clone, Copy)]
pub struct Encoding {
    pub bits: u32,
    /// The field of each operand in turn.
    pub fields: [u8; 4],
    pub form: Form,
}

impl Encoding {
    pub const NOTHING: Self = sequence(Sequence::Nothing);

    /// The same instruction, as a part of `sequence`.
    pub const fn within(self, sequence: Sequence) -> Self {
        self.in_form(Form::Sequence(sequence))
    }

    /// The instruction with the registers and the immediates of `inst`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn with_operands(&self, inst: &MachineInst<'_>) -> u32 {
        let word = inst
            .immediates
            .iter()
            .fold(self.bits, |word, bits| word | bits);
        let operands = inst.operands().zip(self.fields);
        operands.fold(word, |word, (operand, field)| {
            word | placed(operand.reg(), field)
        })
    }

    const fn in_form(self, form: Form) -> Self {
        Self { form, ..self }
    }
}

/// `operands` has a letter for each operand's field: `d`, `n`, `m` or `t`.
pub const fn op(bits: u32, operands: &str) -> Encoding {
    let mut fields = [0; 4];
    let mut index = 0;
    while index < operands.len() {
        fields[index] = match operands.as_bytes()[index] {
            b'd' => field::RD,
            b'n' => field::RN,
            b't' => field::RT,
            _ => field::RM,
        };
        index += 1;
    }
    Encoding {
        bits,
        fields,
        form: Form::Plain,
    }
}

pub const fn float(bits: u32, operands: &str) -> Encoding {
    op(bits, operands).in_form(Form::Float)
}

pub const fn twice(bits: u32) -> Encoding {
    op(bits, "dm").in_form(Form::Twice)
}

pub const fn narrow(bits: u16) -> Encoding {
    op(bits as u32, "").in_form(Form::Narrow)
}

pub const fn access(transfer: Transfer) -> Encoding {
    op(0, "").in_form(Form::Access(transfer))
}

pub const fn sequence(sequence: Sequence) -> Encoding {
    op(0, "").within(sequence)
}

/// `reg`, in the field that starts at `position`. The lowest bit of a single's number lies apart,
/// and a double has the number of its first single without that bit.
#[inline]
pub const fn placed(reg: Reg, position: u8) -> u32 {
    let number = reg.number() as u32;
    if reg.bank() == GENERAL {
        return number << position;
    }
    let lowest = match position {
        field::RT => 22,
        field::RN => 7,
        _ => 5,
    };
    (number >> 1) << position | (number & 1) << lowest
}

/// The bit that makes an operation on floats one on `bytes` bytes.
#[inline]
pub fn precision_bit(bytes: u32) -> u32 {
    if bytes == 8 { field::ON_DOUBLES } else { 0 }
}

/// The low twelve bits of `number`, in the three pieces of an immediate.
#[inline]
pub const fn twelve_bits(number: u32) -> u32 {
    (number >> 11 & 1) << 26 | (number >> 8 & 7) << 12 | number & 0xFF
}

/// The low half of `number`, for `movw` or `movt`.
#[inline]
pub const fn sixteen_bits(number: u32) -> u32 {
    (number >> 12 & 15) << 16 | twelve_bits(number)
}

/// The amount of a shift or the position of a bit field, in its two pieces.
#[inline]
pub const fn five_bits(number: u32) -> u32 {
    (number >> 2 & 7) << 12 | (number & 3) << 6
}

/// `number` as a *modified immediate*: a byte that is shifted, or repeated in a pattern.
pub fn modified(number: u32) -> Option<u32> {
    if number < 256 {
        return Some(number);
    }
    let rotation = number.leading_zeros() + 8;
    let [first, second] = [number & 0xFF, number >> 8 & 0xFF];
    let code = match number.rotate_left(rotation) {
        byte @ ..256 => rotation << 7 | byte & 0x7F,
        _ if number == first * 0x0001_0001 => 0x100 | first,
        _ if number == second * 0x0100_0100 => 0x200 | second,
        _ if number == first * 0x0101_0101 => 0x300 | first,
        _ => return None,
    };
    Some(twelve_bits(code))
}

/// Whether one `add` or `sub` can have `number`.
#[inline]
pub fn is_addend(number: u32) -> bool {
    number < 1 << 12 || modified(number).is_some()
}

/// As much of `number` as one `add` or `sub` can have: all of it, or its highest eight bits.
pub fn first_addend(number: u32) -> u32 {
    if is_addend(number) {
        number
    } else {
        number & 0xFF00_0000 >> number.leading_zeros()
    }
}
