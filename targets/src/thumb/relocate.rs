//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its
//! range.

use super::Thumb;
use super::branches::{JUMP_BITS, jump_offset};
use super::encoding::{field, sixteen_bits};
use super::registers::{PC, SCRATCH};
use super::rules::asm;
use super::writer::{general, in_memory};
use dagling_core::NativeTarget;
use dagling_core::install::{Field, Origin, Redirecting, Relocating, Route, Stub};
use dagling_core::support::sign_extend;
use relocation::*;

/// ELF's relocation types.
pub mod relocation {
    pub const CALL: u16 = 10;
    pub const JUMP: u16 = 30;
    /// The halves of an address, for `movw` and `movt`.
    pub const LOW: u16 = 47;
    pub const HIGH: u16 = 48;
    pub const RELATIVE_LOW: u16 = 49;
    pub const RELATIVE_HIGH: u16 = 50;
    /// The rest are words of data in the text.
    pub const GOT: u16 = 96;
    /// The entry that `__tls_get_addr` takes.
    pub const THREAD_ENTRY: u16 = 104;
    pub const THREAD_OFFSET_GOT: u16 = 107;
    pub const THREAD_OFFSET: u16 = 108;
}

const NONE: u16 = 0;
const ABSOLUTE_32: u16 = 2;
const RELATIVE_32: u16 = 3;
/// A distance in the low 31 bits of a word.
const RELATIVE_31: u16 = 42;

/// Two of these are `udf`.
const FILLER: u8 = 0xDE;

const JUMP_MASK: u32 = in_memory(0x07FF_2FFF);
const HALF_MASK: u32 = in_memory(sixteen_bits(0xFFFF));

fn jump_bits(halfwords: u32) -> u32 {
    in_memory(jump_offset((halfwords << 1) as i32))
}

fn half_bits(number: u32) -> u32 {
    in_memory(sixteen_bits(number))
}

/// It drops the Thumb bit, since such a jump stays in Thumb code.
const JUMP_FIELD: Field = Field::shuffled(JUMP_MASK, jump_bits)
    .above(1)
    .counted_from(Origin::Place)
    .signed();
const LOW_HALF: Field = Field::shuffled(HALF_MASK, half_bits);
const HIGH_HALF: Field = LOW_HALF.above(16);

/// `movw r12, low; movt r12, high; bx r12`. It has no data, so it serves execute-only code too.
const STUB: Stub = Stub {
    bytes: [
        in_memory(asm::MOVW.bits | general(SCRATCH, field::RD)).to_le_bytes(),
        in_memory(asm::MOVT.bits | general(SCRATCH, field::RD)).to_le_bytes(),
        (asm::UDF.bits << 16 | asm::BX.bits | general(SCRATCH, 3)).to_le_bytes(),
    ]
    .as_flattened(),
    relocations: &[(0, LOW, 0), (4, HIGH, 0)],
};

/// `ldr.w` with no offset.
const LOAD_WORD: u32 = 0xF8D0_0000;

/// `movw r12, low; movt r12, high; ldr pc, [r12]`.
const ENTRY: Stub = Stub {
    bytes: [
        in_memory(asm::MOVW.bits | general(SCRATCH, field::RD)).to_le_bytes(),
        in_memory(asm::MOVT.bits | general(SCRATCH, field::RD)).to_le_bytes(),
        in_memory(LOAD_WORD | general(PC, field::RT) | general(SCRATCH, field::RN)).to_le_bytes(),
    ]
    .as_flattened(),
    ..STUB
};

impl NativeTarget for Thumb {}

impl Redirecting for Thumb {
    fn entry(&self) -> Option<Stub> {
        Some(ENTRY)
    }
}

impl Relocating for Thumb {
    fn field(&self, kind: u16, _word: u32) -> Option<Field> {
        let route = match kind {
            CALL | JUMP => Route::Call,
            GOT => Route::Slot,
            THREAD_OFFSET_GOT => Route::ThreadSlot,
            THREAD_OFFSET => Route::ThreadOffset,
            _ => Route::Direct,
        };
        let field = match kind {
            CALL | JUMP => &JUMP_FIELD,
            ABSOLUTE_32 | THREAD_OFFSET => &Field::FOUR_BYTES,
            RELATIVE_32 | GOT | THREAD_OFFSET_GOT => &Field::DISTANCE,
            LOW | RELATIVE_LOW => &LOW_HALF,
            HIGH | RELATIVE_HIGH => &HIGH_HALF,
            _ => return None,
        };
        Some(match kind {
            RELATIVE_LOW | RELATIVE_HIGH => field.counted_from(Origin::Place),
            _ => field.through(route),
        })
    }

    fn pointer_kind(&self) -> u16 {
        ABSOLUTE_32
    }

    fn stub(&self) -> Option<Stub> {
        Some(STUB)
    }

    fn code_bit(&self) -> u8 {
        1
    }

    fn filler(&self) -> u8 {
        FILLER
    }
}

/// What the command asks, to write an object. Unstable.
#[doc(hidden)]
impl Thumb {
    /// The four bytes `word`, changed to hold the addend of a relocation of `kind`, if that fits.
    /// Arm's objects have no other place for it.
    pub fn with_addend(kind: u32, word: u32, addend: i64) -> Option<u32> {
        let number = addend as u32;
        let (mask, bits, width) = match u16::try_from(kind).ok()? {
            NONE => return Some(word),
            CALL | JUMP => (JUMP_MASK, jump_bits(number >> 1), JUMP_BITS),
            // Even `movt` holds the whole addend.
            LOW | HIGH | RELATIVE_LOW | RELATIVE_HIGH => (HALF_MASK, half_bits(number), 16),
            RELATIVE_31 => (u32::MAX >> 1, number, 31),
            // Addresses wrap around.
            _ => return Some(number),
        };
        (sign_extend(addend as u64, width) == addend).then_some(word & !mask | bits & mask)
    }
}
