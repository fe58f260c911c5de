//! The stored form of a [`Code`]: bytes that outlive the program and the version that made them.
//!
//! They are a header, a list of tagged sections and a checksum, as `docs/stored-code.md` describes.
//! A section holds the very records that a `Code` reads, so loading only checks and borrows them.
//!
//! Every number here is frozen, and so are the feature bits of each target, the bits of a profile
//! and of a symbol, and the records of each table. The samples in the tests fail if one changes.

mod load;
mod store;

use crc::{CRC_32_ISO_HDLC, Crc};

use crate::code::{Code, TargetId};
use crate::support::SPEED;

const MAGIC: &[u8; 8] = b"\x7Fdagling";
const VERSION: u32 = 1;

/// The size of every number, each of which is little-endian.
const WORD_BYTES: usize = 4;
const TARGET_WORDS: usize = 5;
/// The magic, the version, the whole length, the target, two alignments and the frame's size.
const HEADER_BYTES: usize = MAGIC.len() + (2 + TARGET_WORDS + 3) * WORD_BYTES;
/// The tag and the length.
const SECTION_HEADER_BYTES: usize = 2 * WORD_BYTES;

/// Names a section. A reader skips one that it does not know, unless it starts with a capital.
type Tag = [u8; WORD_BYTES];

const TEXT: Tag = *b"TEXT";
const CONSTANTS: Tag = *b"CNST";
const RELOCATIONS: Tag = *b"RELO";
const BLOCK_OFFSETS: Tag = *b"blck";
const DATA_RANGES: Tag = *b"data";
const TRAP_TABLE: Tag = *b"trap";
const DEBUG_TABLES: Tag = *b"dbug";

/// One table of 1 KiB makes the checksum several times as fast as none.
type Method = crc::Table<{ SPEED as usize }>;

/// The CRC-32 of zlib and Ethernet.
static CHECKSUM: Crc<u32, Method> = Crc::<u32, Method>::new(&CRC_32_ISO_HDLC);

impl TargetId {
    fn words(self) -> [u32; TARGET_WORDS] {
        let [options, intervals, reserved] = self.profile.words();
        [
            self.elf_machine.into(),
            self.features,
            options,
            intervals,
            reserved,
        ]
    }
}

impl<'o> Code<'o> {
    /// Each section that is not empty, in the order in which they are stored.
    fn sections(&self) -> impl Iterator<Item = (Tag, &'o [u8])> {
        let all = [
            (TEXT, self.text),
            (CONSTANTS, self.constants),
            (RELOCATIONS, self.relocations.as_flattened()),
            (BLOCK_OFFSETS, self.block_offsets.as_flattened()),
            (DATA_RANGES, self.data_ranges.as_flattened()),
            #[cfg(feature = "traps")]
            (TRAP_TABLE, self.trap_table().as_flattened()),
            (DEBUG_TABLES, self.tables.get().copied().unwrap_or_default()),
        ];
        all.into_iter().filter(|(_, bytes)| !bytes.is_empty())
    }
}
