//! What each relocation fills in, and the stub for far calls.

use dagling_core::install::{Field, Origin, Relocating, Route, Stub};
use dagling_core::{NativeTarget, Profile};

use super::X86;
use super::modrm::relocation::*;

const BREAKPOINT: u8 = 0xCC;

/// `jmp [rip + slot]`, and traps that stop speculation past it.
const STUB: Stub =
    Stub { bytes: &[0xFF, 0x25, 0, 0, 0, 0, BREAKPOINT, BREAKPOINT], relocations: &[(2, REX_GOT_PC_RELAXABLE, -4)] };

impl NativeTarget for X86 {}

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
            GOT64 => Field::EIGHT_BYTES.through(Route::Slot).counted_from(Origin::Table),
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
