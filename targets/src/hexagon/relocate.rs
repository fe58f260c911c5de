//! Relocations: their ELF numbers, the bits that each fills in, and the stub for far calls.
//!
//! The target only describes each field. The core's installer computes the value and checks its
//! range.

use super::rules::asm;
use dagling_core::NativeTarget;
use dagling_core::install::{Field, Origin, Redirecting, Relocating, Route, Stub};

use self::relocation::*;
use super::Hexagon;
use super::encoding::ACCESS_TYPE_SHIFT;
use super::packet::{CONTINUES, ENDS_PACKET, extender};
use super::registers::SCRATCH;

/// ELF's relocation types.
pub mod relocation {
    use core::num::NonZeroU8;

    /// The relocations that fill in one immediate.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Kinds {
        /// For the constant extender before the instruction, if it has one.
        pub extender: Option<NonZeroU8>,
        pub instruction: u8,
    }

    /// One of the two words that [`Kinds`] fill in.
    #[derive(Clone, Copy)]
    pub enum Word {
        Extender,
        Instruction,
    }

    impl Kinds {
        const fn extended(extender: u8, instruction: u8) -> Self {
            Self {
                extender: NonZeroU8::new(extender),
                instruction,
            }
        }

        /// The type of the first relocation.
        pub const fn first(self) -> u16 {
            match self.extender {
                Some(kind) => kind.get() as u16,
                None => self.instruction as u16,
            }
        }

        /// Which word a relocation of `kind` fills in, if it is one of these.
        pub fn word_of(self, kind: u16) -> Option<Word> {
            if kind == self.instruction.into() {
                return Some(Word::Instruction);
            }
            (kind == self.first()).then_some(Word::Extender)
        }

        /// Whether the immediate is a distance from the start of the packet.
        pub fn is_relative(self) -> bool {
            self == RELATIVE || self == CALL || self == CALL_THROUGH_PLT
        }
    }

    pub const CALL: Kinds = Kinds {
        extender: None,
        instruction: 1,
    };
    pub const CALL_THROUGH_PLT: Kinds = Kinds {
        extender: None,
        instruction: 36,
    };
    /// By the bits of the instruction's field.
    pub const ABSOLUTE_16: Kinds = Kinds::extended(17, 23);
    pub const ABSOLUTE_11: Kinds = Kinds::extended(17, 25);
    pub const ABSOLUTE_6: Kinds = Kinds::extended(17, 30);
    pub const RELATIVE: Kinds = Kinds::extended(16, 65);
    pub const GOT: Kinds = Kinds::extended(69, 71);
    pub const THREAD_OFFSET_GOT: Kinds = Kinds::extended(80, 82);
    pub const THREAD_OFFSET: Kinds = Kinds::extended(83, 84);
    /// The entry that `__tls_get_addr` takes.
    pub const THREAD_ENTRY: Kinds = Kinds::extended(75, 76);
}

const WORD: u16 = 6;
const RELATIVE_WORD: u16 = 31;
/// For a jump behind an extender.
const EXTENDED_JUMP: u16 = 18;

/// The bits of a number that the instruction behind an extender holds.
const LOW_BITS: u32 = 6;
const JUMP_DISTANCE: u64 = asm::JUMP.immediate(0).mask as u64;

/// `jump ##destination`. Both words count from the start of their packet.
const STUB: Stub = Stub {
    bytes: [
        CONTINUES.to_le_bytes(),
        (asm::JUMP.fixed_bits() | ENDS_PACKET).to_le_bytes(),
    ]
    .as_flattened(),
    relocations: &[(0, RELATIVE.first(), 0), (4, EXTENDED_JUMP, 4)],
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

/// `memw` in place of `memb`.
const OF_WORD: u32 = 4 << ACCESS_TYPE_SHIFT;

/// `r28 = memw(##cell)`, and then `jumpr r28`.
const ENTRY: Stub = Stub {
    bytes: [
        CONTINUES.to_le_bytes(),
        (asm::LOAD_ABSOLUTE.fixed_bits() | OF_WORD | SCRATCH.0 as u32 | ENDS_PACKET).to_le_bytes(),
        (asm::JUMPR.fixed_bits() | (SCRATCH.0 as u32) << 16 | ENDS_PACKET).to_le_bytes(),
    ]
    .as_flattened(),
    relocations: &[
        (0, ABSOLUTE_16.first(), 0),
        (4, ABSOLUTE_16.instruction as u16, 0),
    ],
};

impl NativeTarget for Hexagon {}

impl Redirecting for Hexagon {
    fn entry(&self) -> Option<Stub> {
        Some(ENTRY)
    }
}

impl Relocating for Hexagon {
    fn field(&self, kind: u16, word: u32) -> Option<Field> {
        let upper = Field::new(extender(u32::MAX).into()).above(LOW_BITS);
        let half_of = |kinds: Kinds| kinds.word_of(kind);
        let number = |half| match half {
            Word::Extender => Some(upper),
            Word::Instruction => low_field(word),
        };
        let slot = |half, route| Some(number(half)?.through(route).counted_from(Origin::Table));
        match kind {
            WORD => Some(Field::FOUR_BYTES),
            RELATIVE_WORD => Some(Field::DISTANCE),
            EXTENDED_JUMP => Some(Field::new(0x3F << 1).counted_from(Origin::Place)),
            _ if half_of(CALL).or(half_of(CALL_THROUGH_PLT)).is_some() => Some(
                Field::new(JUMP_DISTANCE)
                    .scaled(2)
                    .counted_from(Origin::Place)
                    .signed()
                    .through(Route::Call),
            ),
            _ if let Some(half) = half_of(RELATIVE) => {
                let field = match half {
                    Word::Extender => upper,
                    Word::Instruction => Field::new(0x3F << 7),
                };
                Some(field.counted_from(Origin::Place))
            }
            _ if let Some(half) = half_of(GOT) => slot(half, Route::Slot),
            _ if let Some(half) = half_of(THREAD_OFFSET_GOT) => slot(half, Route::ThreadSlot),
            _ if let Some(half) = half_of(THREAD_OFFSET) => {
                Some(number(half)?.through(Route::ThreadOffset))
            }
            _ => number(
                [ABSOLUTE_16, ABSOLUTE_11, ABSOLUTE_6]
                    .into_iter()
                    .find_map(half_of)?,
            ),
        }
    }

    fn pointer_kind(&self) -> u16 {
        WORD
    }

    fn stub(&self) -> Option<Stub> {
        Some(STUB)
    }
}
