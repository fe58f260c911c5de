//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its
//! range.

use super::RiscV;
use super::registers::{SECOND_SCRATCH, ZERO};
use super::rules::asm;
use super::writer::unary;
use dagling_core::NativeTarget;
use dagling_core::install::{Field, Origin, Redirecting, Relocating, Route, Stub};
use relocation::*;

/// ELF's relocation types.
///
/// One at an `auipc` also fills in the instruction after that. In an object, that instruction needs
/// an `R_RISCV_PCREL_LO12_I` of its own, unless the two are a call.
pub mod relocation {
    pub const CALL: u16 = 19;
    pub const GOT: u16 = 20;
    pub const THREAD_OFFSET_GOT: u16 = 21;
    /// The entry that `__tls_get_addr` takes.
    pub const THREAD_ENTRY: u16 = 22;
    pub const RELATIVE: u16 = 23;
    pub const HIGH: u16 = 26;
    pub const LOW: u16 = 27;
    pub const LOW_IN_STORE: u16 = 28;
    pub const THREAD_OFFSET_HIGH: u16 = 29;
    pub const THREAD_OFFSET_LOW: u16 = 30;
}

const ABSOLUTE_32: u16 = 1;
const ABSOLUTE_64: u16 = 2;
const RELATIVE_32: u16 = 57;
const TO_FUNCTION_32: u16 = 59;

const HIGH_BITS: u64 = 0xFFFF_F000;
const LOW_BITS: u64 = 0xFFF0_0000;
const HIGH_PART: Field = Field::new(HIGH_BITS)
    .above(12)
    .with_signed_low_part()
    .signed();
const LOW_PART: Field = Field::new(LOW_BITS);
const PAIR: Field = Field::new(LOW_BITS << 32)
    .continued(HIGH_BITS)
    .with_signed_low_part()
    .counted_from(Origin::Place)
    .signed();

/// `lw`, which is `ld` but for the lowest bit of its width.
const LOAD_WORD: u32 = asm::LD.bits & !(1 << 12);

/// `auipc t1, slot; ld t1, slot(t1); jr t1`, with `load` as the second.
const fn jump_through(load: u32) -> [[u8; 4]; 3] {
    [
        unary(asm::AUIPC.bits, SECOND_SCRATCH, ZERO).to_le_bytes(),
        unary(load, SECOND_SCRATCH, SECOND_SCRATCH).to_le_bytes(),
        unary(asm::JALR.bits, ZERO, SECOND_SCRATCH).to_le_bytes(),
    ]
}

const STUB: Stub = Stub {
    bytes: jump_through(asm::LD.bits).as_flattened(),
    relocations: &[(0, GOT, 0)],
};

/// The same through a cell, on RV32 and on RV64.
const ENTRIES: [&[u8]; 2] = [jump_through(LOAD_WORD).as_flattened(), STUB.bytes];

impl NativeTarget for RiscV {}

impl Redirecting for RiscV {
    fn entry(&self) -> Option<Stub> {
        Some(Stub {
            bytes: ENTRIES[usize::from(self.features().is_64_bit())],
            relocations: &[(0, RELATIVE, 0)],
        })
    }
}

impl Relocating for RiscV {
    fn field(&self, kind: u16, _word: u32) -> Option<Field> {
        let route = match kind {
            CALL | TO_FUNCTION_32 => Route::Call,
            GOT => Route::Slot,
            THREAD_OFFSET_GOT => Route::ThreadSlot,
            THREAD_OFFSET_HIGH | THREAD_OFFSET_LOW => Route::ThreadOffset,
            _ => Route::Direct,
        };
        let field = match kind {
            ABSOLUTE_32 => &const { Field::FOUR_BYTES.unsigned() },
            ABSOLUTE_64 => &Field::EIGHT_BYTES,
            RELATIVE_32 | TO_FUNCTION_32 => &Field::DISTANCE,
            CALL | GOT | THREAD_OFFSET_GOT | RELATIVE => &PAIR,
            HIGH | THREAD_OFFSET_HIGH => &HIGH_PART,
            LOW | THREAD_OFFSET_LOW => &LOW_PART,
            LOW_IN_STORE => &const { Field::new(0x1F << 7).continued(0x7F << 25) },
            _ => return None,
        };
        Some(field.through(route))
    }

    fn pointer_kind(&self) -> u16 {
        if self.features().is_64_bit() {
            ABSOLUTE_64
        } else {
            ABSOLUTE_32
        }
    }

    /// On RV32, a call reaches every address by itself.
    fn stub(&self) -> Option<Stub> {
        self.features().is_64_bit().then_some(STUB)
    }
}
