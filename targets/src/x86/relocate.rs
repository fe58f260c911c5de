//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its
//! range.

use super::rules::asm;
use dagling_core::install::{Field, Origin, Redirecting, Relocating, Route, Stub};
use dagling_core::{NativeTarget, Profile};

use self::relocation::*;
use super::X86;

/// ELF's relocation types.
pub mod relocation {
    pub const ABSOLUTE_64: u16 = 1;
    pub const PC32: u16 = 2;
    pub const PLT32: u16 = 4;
    pub const ABSOLUTE_32: u16 = 10;
    pub const ABSOLUTE_32_SIGNED: u16 = 11;
    pub const TLS_GENERAL_DYNAMIC: u16 = 19;
    pub const TLS_LOCAL_DYNAMIC: u16 = 20;
    pub const DTP_OFFSET_32: u16 = 21;
    pub const GOT_TP_OFFSET: u16 = 22;
    pub const TP_OFFSET_32: u16 = 23;
    pub const PC64: u16 = 24;
    pub const GOT64: u16 = 27;
    pub const GOT_PC64: u16 = 29;
    pub const GOT_PC_RELAXABLE: u16 = 41;
    pub const REX_GOT_PC_RELAXABLE: u16 = 42;
}

const BREAKPOINT: u8 = asm::INT3.opcode;
/// The ModRM byte of `jmp [rip + distance]`.
const JUMP_THROUGH_RIP: u8 = 0x25;

/// `jmp [rip + slot]`, and traps that stop speculation past it.
const STUB: Stub = Stub {
    bytes: &[
        asm::JMP_RM.opcode,
        JUMP_THROUGH_RIP,
        0,
        0,
        0,
        0,
        BREAKPOINT,
        BREAKPOINT,
    ],
    relocations: &[(2, REX_GOT_PC_RELAXABLE, -4)],
};

const ENDBR64: [u8; 4] = [0xF3, 0x0F, 0x1E, 0xFA];

/// `endbr64; jmp [rip + cell]`, and traps as above. Without landing pads, the first is a no-op.
const ENTRY: Stub = Stub {
    bytes: [
        ENDBR64,
        [asm::JMP_RM.opcode, JUMP_THROUGH_RIP, 0, 0],
        [0, 0, BREAKPOINT, BREAKPOINT],
    ]
    .as_flattened(),
    relocations: &[(6, PC32, -4)],
};

impl NativeTarget for X86 {}

impl Redirecting for X86 {
    fn entry(&self) -> Option<Stub> {
        self.stub().and(Some(ENTRY))
    }
}

impl Relocating for X86 {
    fn field(&self, kind: u16, _word: u32) -> Option<Field> {
        Some(match kind {
            ABSOLUTE_64 => Field::EIGHT_BYTES,
            ABSOLUTE_32 => Field::FOUR_BYTES.unsigned(),
            ABSOLUTE_32_SIGNED => Field::FOUR_BYTES.signed(),
            PC32 => Field::DISTANCE,
            PLT32 => Field::DISTANCE.through(Route::Call),
            GOT_PC_RELAXABLE | REX_GOT_PC_RELAXABLE => Field::DISTANCE.through(Route::Slot),
            GOT_TP_OFFSET => Field::DISTANCE.through(Route::ThreadSlot),
            TP_OFFSET_32 => Field::FOUR_BYTES.signed().through(Route::ThreadOffset),
            // The referent of the second is the table itself.
            PC64 | GOT_PC64 => Field::EIGHT_BYTES.counted_from(Origin::Place),
            GOT64 => Field::EIGHT_BYTES
                .through(Route::Slot)
                .counted_from(Origin::Table),
            _ => return None,
        })
    }

    fn pointer_kind(&self) -> u16 {
        ABSOLUTE_64
    }

    /// A stub is the very kind of jump that thunks are there to avoid.
    fn stub(&self) -> Option<Stub> {
        (!self.legality.profile.has(Profile::THUNKS)).then_some(STUB)
    }

    fn filler(&self) -> u8 {
        BREAKPOINT
    }
}
