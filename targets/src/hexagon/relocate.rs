//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its range.

use dagling_core::NativeTarget;
use dagling_core::install::{Field, Origin, Relocating, Route, Stub};

use self::relocation::*;
use super::Hexagon;
use super::packet::{CONTINUES, ENDS_PACKET, extender};

/// ELF relocation types. A pair is for an extender and for the instruction after it.
pub mod relocation {
    pub const CALL: [u8; 2] = [0, 1];
    pub const CALL_THROUGH_PLT: [u8; 2] = [0, 36];
    /// By the bits of the instruction's field.
    pub const ABSOLUTE_16: [u8; 2] = [17, 23];
    pub const ABSOLUTE_11: [u8; 2] = [17, 25];
    pub const ABSOLUTE_6: [u8; 2] = [17, 30];
    pub const RELATIVE: [u8; 2] = [16, 65];
    pub const GOT: [u8; 2] = [69, 71];
    pub const THREAD_OFFSET_GOT: [u8; 2] = [80, 82];
    pub const THREAD_OFFSET: [u8; 2] = [83, 84];
    /// The entry that `__tls_get_addr` takes.
    pub const THREAD_ENTRY: [u8; 2] = [75, 76];
}

const WORD: u16 = 6;
const RELATIVE_WORD: u16 = 31;
/// For a jump behind an extender.
const EXTENDED_JUMP: u16 = 18;

/// The bits of a number that the instruction behind an extender holds.
const LOW_BITS: u32 = 6;
const JUMP: u32 = 0x5800_0000;
const JUMP_DISTANCE: u64 = 0x01FF_3FFE;

/// `jump ##destination`. Both words count from the start of their packet.
const STUB: Stub = Stub {
    bytes: [CONTINUES.to_le_bytes(), (JUMP | ENDS_PACKET).to_le_bytes()].as_flattened(),
    relocations: &[(0, RELATIVE[0] as u16, 0), (4, EXTENDED_JUMP, 4)],
};

/// Where the low bits go in `word`, an access or a move of a constant. The top byte tells the form.
fn low_field(word: u32) -> Option<Field> {
    let mask = match word >> 24 {
        // A store to an absolute address, or with a base or an index.
        0x48 | 0xA0..=0xA7 | 0xAD => 0x3F,
        // A load of the first two kinds, or a move.
        0x49 | 0x90..=0x97 | 0x78 => 0x3F << 5,
        // A load with an index.
        0x9D => 0xF << 8 | 3 << 5,
        _ => return None,
    };
    Some(Field::new(mask))
}

impl NativeTarget for Hexagon {}

impl Relocating for Hexagon {
    fn field(&self, kind: u16, word: u32) -> Option<Field> {
        let upper = Field::new(extender(u32::MAX).into()).above(LOW_BITS);
        let half_of = |pair: [u8; 2]| pair.iter().position(|&each| u16::from(each) == kind && each != 0);
        let number = |half: usize| if half == 0 { Some(upper) } else { low_field(word) };
        let slot = |half, route| Some(number(half)?.through(route).counted_from(Origin::Table));
        match kind {
            WORD => Some(Field::FOUR_BYTES),
            RELATIVE_WORD => Some(Field::DISTANCE),
            EXTENDED_JUMP => Some(Field::new(0x3F << 1).counted_from(Origin::Place)),
            _ if half_of(CALL).or(half_of(CALL_THROUGH_PLT)).is_some() => {
                Some(Field::new(JUMP_DISTANCE).scaled(2).counted_from(Origin::Place).signed().through(Route::Call))
            }
            _ if let Some(half) = half_of(RELATIVE) => {
                Some([upper, Field::new(0x3F << 7)][half].counted_from(Origin::Place))
            }
            _ if let Some(half) = half_of(GOT) => slot(half, Route::Slot),
            _ if let Some(half) = half_of(THREAD_OFFSET_GOT) => slot(half, Route::ThreadSlot),
            _ if let Some(half) = half_of(THREAD_OFFSET) => Some(number(half)?.through(Route::ThreadOffset)),
            _ => number([ABSOLUTE_16, ABSOLUTE_11, ABSOLUTE_6].into_iter().find_map(half_of)?),
        }
    }

    fn pointer_kind(&self) -> u16 {
        WORD
    }

    fn stub(&self) -> Option<Stub> {
        Some(STUB)
    }
}
