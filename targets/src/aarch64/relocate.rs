//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its
//! range.

use super::rules::asm;
use super::writer::LOAD_CELL;
use dagling_core::NativeTarget;
use dagling_core::install::{Field, Origin, Redirecting, Relocating, Route, Stub};

use self::relocation::*;
use super::AArch64;

/// ELF's relocation types.
pub mod relocation {
    /// For each quarter of an address, from the lowest.
    pub const QUARTERS: [u16; 4] = [264, 266, 268, 269];
    pub const PAGE: u16 = 275;
    pub const ADD_LOW: u16 = 277;
    pub const JUMP: u16 = 282;
    pub const CALL: u16 = 283;
    /// For an access of one byte, two, four, eight or sixteen.
    pub const ACCESS_LOW: [u16; 5] = [278, 284, 285, 286, 299];
    pub const GOT: [u16; 2] = [311, 312];
    pub const THREAD_OFFSET_GOT: [u16; 2] = [541, 542];
    /// For two additions: of the upper twelve bits, and of the lower.
    pub const THREAD_OFFSET: [u16; 2] = [549, 551];
    pub const DESCRIPTOR_PAGE: u16 = 562;
    pub const DESCRIPTOR_LOAD: u16 = 563;
    pub const DESCRIPTOR_ADD: u16 = 564;
    pub const DESCRIPTOR_CALL: u16 = 569;
}

const ABSOLUTE_64: u16 = 257;
const ABSOLUTE_32: u16 = 258;
const RELATIVE_64: u16 = 260;
const RELATIVE_32: u16 = 261;
const TO_FUNCTION_32: u16 = 314;
/// For `movz` of the lowest three quarters, when no higher one follows.
const LAST_QUARTERS: [u16; 3] = [263, 265, 267];

/// `adrp` has the lowest two bits of its immediate above the rest.
const PAGES: Field = Field::new(3 << 29)
    .continued(0x7_FFFF << 5)
    .scaled(12)
    .counted_from(Origin::Page)
    .signed();

const X16: u32 = 16;

/// `adrp x16, slot; ldr x16, [x16, :lo12:slot]; br x16`. A landing pad for calls admits a jump
/// through `x16`.
const JUMP_THROUGH: [[u8; 4]; 3] = [
    (asm::ADRP.bits() | X16).to_le_bytes(),
    (LOAD_CELL.bits() | X16 << 5 | X16).to_le_bytes(),
    (asm::BR.bits() | X16 << 5).to_le_bytes(),
];

const STUB: Stub = Stub {
    bytes: JUMP_THROUGH.as_flattened(),
    relocations: &[(0, GOT[0], 0), (4, GOT[1], 0)],
};

/// The offset within a page, for an access to `1 << scale` bytes.
const fn in_page(scale: u32) -> Field {
    Field::new(0xFFF >> scale << 10).scaled(scale)
}

const fn quarter(index: u32) -> Field {
    Field::new(0xFFFF << 5).above(16 * index)
}

/// `bti c; adrp x16, cell; ldr x16, [x16, :lo12:cell]; br x16`. Without landing pads, the first is a
/// no-op.
const ENTRY: Stub = Stub {
    bytes: [
        asm::BTI_C.bits().to_le_bytes(),
        JUMP_THROUGH[0],
        JUMP_THROUGH[1],
        JUMP_THROUGH[2],
    ]
    .as_flattened(),
    relocations: &[(4, PAGE, 0), (8, ACCESS_LOW[3], 0)],
};

impl NativeTarget for AArch64 {}

impl Redirecting for AArch64 {
    fn entry(&self) -> Option<Stub> {
        Some(ENTRY)
    }
}

impl Relocating for AArch64 {
    fn field(&self, kind: u16, _word: u32) -> Option<Field> {
        let among = |kinds: &[u16]| {
            kinds
                .iter()
                .position(|&each| each == kind)
                .map(|index| index as u32)
        };
        let of_slot = |index: u32, route| [PAGES, in_page(3)][index as usize].through(route);
        Some(match kind {
            ABSOLUTE_64 => Field::EIGHT_BYTES,
            ABSOLUTE_32 => Field::FOUR_BYTES.unsigned(),
            RELATIVE_64 => Field::EIGHT_BYTES.counted_from(Origin::Place),
            RELATIVE_32 => Field::DISTANCE,
            TO_FUNCTION_32 => Field::DISTANCE.through(Route::Call),
            PAGE => PAGES,
            ADD_LOW => in_page(0),
            CALL | JUMP => Field::new(0x3FF_FFFF)
                .scaled(2)
                .counted_from(Origin::Place)
                .signed()
                .through(Route::Call),
            _ if kind == THREAD_OFFSET[0] => {
                in_page(0).above(12).unsigned().through(Route::ThreadOffset)
            }
            _ if kind == THREAD_OFFSET[1] => in_page(0).through(Route::ThreadOffset),
            _ if let Some(scale) = among(&ACCESS_LOW) => in_page(scale),
            _ if let Some(index) = among(&GOT) => of_slot(index, Route::Slot),
            _ if let Some(index) = among(&THREAD_OFFSET_GOT) => of_slot(index, Route::ThreadSlot),
            _ if let Some(index) = among(&QUARTERS) => quarter(index),
            _ => quarter(among(&LAST_QUARTERS)?).unsigned(),
        })
    }

    fn pointer_kind(&self) -> u16 {
        ABSOLUTE_64
    }

    fn stub(&self) -> Option<Stub> {
        Some(STUB)
    }
}
