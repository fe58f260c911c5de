//! A compiled function, in the caller's output buffer.
//!
//! There is no heap to return a structure in, so the text, the constants, the relocations and the
//! tables lie end to end in that buffer. A [`Code`] is a set of slices of it. Records are stored as
//! little-endian bytes, so the buffer needs no alignment.

mod holes;
mod jump_table;
mod relocation;
pub mod tables;
pub mod traps;

pub use holes::Hole;
pub use jump_table::JumpTable;
pub use relocation::{Referent, Relocation};

use crate::ir::{Block, Profile};

use crate::support::{DebugOnly, EXTENSIONS, Optional, PRINTS, TRAPS};

/// The machine code of one function, with what it takes to place it.
#[derive(Clone, Copy, Debug)]
pub struct Code<'o> {
    pub(crate) text: &'o [u8],
    pub(crate) constants: &'o [u8],
    pub(crate) relocations: &'o [[u8; Relocation::BYTES]],
    pub(crate) block_offsets: &'o [[u8; 8]],
    pub(crate) data_ranges: &'o [[u8; 8]],
    pub(crate) jump_tables: Optional<&'o [[u8; 4]], PRINTS>,
    pub(crate) holes: Optional<&'o [u8], EXTENSIONS>,
    pub(crate) tables: DebugOnly<&'o [u8]>,
    pub(crate) traps: Optional<&'o [traps::Entry], TRAPS>,
    pub(crate) text_alignment: u32,
    pub(crate) constants_alignment: u32,
    pub(crate) frame_size: u32,
    pub(crate) statistics: Statistics,
    pub(crate) target: TargetId,
}

/// All that tells the target that code was compiled for from any other.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TargetId {
    pub elf_machine: u16,
    pub features: u32,
    pub profile: Profile,
}

impl<'o> Code<'o> {
    /// The instructions, which start with the function's entry point. Compiling puts them at the
    /// front of the output buffer.
    pub fn text(&self) -> &'o [u8] {
        self.text
    }

    /// The alignment at which the text runs best.
    pub fn text_alignment(&self) -> u32 {
        self.text_alignment
    }

    /// Read-only data that the text refers to as [`Referent::Constants`].
    pub fn constants(&self) -> &'o [u8] {
        self.constants
    }

    /// The alignment that the constants need.
    pub fn constants_alignment(&self) -> u32 {
        self.constants_alignment
    }

    /// The places in the text that depend on addresses, in order. Without any, the text runs
    /// wherever it is copied.
    pub fn relocations(&self) -> impl ExactSizeIterator<Item = Relocation> + use<'o> {
        self.relocations.iter().map(Relocation::from_bytes)
    }

    /// The offset in the text of each block given to
    /// [`Builder::block_address`](crate::Builder::block_address). On WebAssembly it is the block's
    /// address itself.
    pub fn block_offsets(&self) -> impl ExactSizeIterator<Item = (Block, u32)> + use<'o> {
        self.block_offsets
            .iter()
            .map(|&bytes| u64::from_le_bytes(bytes))
            .map(|pair| (Block(pair as u32), (pair >> 32) as u32))
    }

    /// The bytes of stack that the function itself takes, apart from dynamic allocations.
    pub fn frame_size(&self) -> u32 {
        self.frame_size
    }

    /// Counts from the compilation.
    pub fn statistics(&self) -> Statistics {
        self.statistics
    }
}

#[doc(hidden)]
impl<'o> Code<'o> {
    /// Code with no alignment, whose pieces lie end to end in `bytes`. Block offsets fill the rest.
    pub fn packed(
        bytes: &'o [u8],
        text: usize,
        constants: usize,
        relocation_count: usize,
        frame_size: u32,
    ) -> Self {
        let (text, rest) = bytes.split_at(text);
        let (constants, rest) = rest.split_at(constants);
        let (relocations, block_offsets) = rest.split_at(Relocation::BYTES * relocation_count);
        let relocations = relocations.as_chunks().0;
        let block_offsets = block_offsets.as_chunks().0;
        Self {
            text,
            constants,
            relocations,
            block_offsets,
            data_ranges: &[],
            jump_tables: Optional::NONE,
            holes: Optional::NONE,
            tables: DebugOnly::NONE,
            traps: Optional::NONE,
            text_alignment: 1,
            constants_alignment: 1,
            frame_size,
            statistics: Statistics::default(),
            target: TargetId::default(),
        }
    }

    pub fn with_statistics(self, statistics: Statistics) -> Self {
        Self { statistics, ..self }
    }

    /// The parts of the text that are data, on a target whose objects must mark those.
    pub fn data_ranges(&self) -> impl Iterator<Item = core::ops::Range<u32>> + use<'o> {
        self.data_ranges
            .iter()
            .map(|&bytes| u64::from_le_bytes(bytes))
            .map(|pair| pair as u32..(pair >> 32) as u32)
    }

    /// The jump tables among the constants, in a build that prints assembly text.
    pub fn jump_tables(&self) -> impl Iterator<Item = JumpTable> + use<'o> {
        let words = self.jump_tables.get().copied().unwrap_or_default();
        words.as_chunks().0.iter().map(JumpTable::from_bytes)
    }

    /// One of the block offsets that [`packed`](Self::packed) takes.
    pub fn block_entry(block: Block, offset: u32) -> [u8; 8] {
        (u64::from(offset) << 32 | u64::from(block.0)).to_le_bytes()
    }

    /// The same, in the bytes that `copy` makes of each piece.
    pub fn copied<'n, E>(
        &self,
        mut copy: impl FnMut(&[u8]) -> Result<&'n [u8], E>,
    ) -> Result<Code<'n>, E> {
        Ok(Code {
            text: copy(self.text)?,
            constants: copy(self.constants)?,
            relocations: copy(self.relocations.as_flattened())?.as_chunks().0,
            block_offsets: copy(self.block_offsets.as_flattened())?.as_chunks().0,
            data_ranges: copy(self.data_ranges.as_flattened())?.as_chunks().0,
            jump_tables: Optional::new(match self.jump_tables.get() {
                Some(words) => Some(copy(words.as_flattened())?.as_chunks().0),
                None => None,
            }),
            holes: Optional::new(self.holes.get().map(|holes| copy(holes)).transpose()?),
            tables: DebugOnly::new(self.tables.get().map(|tables| copy(tables)).transpose()?),
            traps: Optional::new(match self.traps.get() {
                Some(table) => Some(copy(table.as_flattened())?.as_chunks().0),
                None => None,
            }),
            text_alignment: self.text_alignment,
            constants_alignment: self.constants_alignment,
            frame_size: self.frame_size,
            statistics: self.statistics,
            target: self.target,
        })
    }
}

/// What code may assume about its own address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum RelocationModel {
    /// Nothing. Symbols that are not [near](crate::Symbol::near) are reached through a table of
    /// addresses.
    #[default]
    Pic,
    /// It is linked into an executable at a fixed, low address.
    Static,
}

/// Counts from one compilation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Statistics {
    /// IR instructions in reachable blocks.
    pub instructions: u32,
    /// Instructions and constants that the baseline tier left to the DAG.
    pub fallbacks: u32,
    /// The least [fuel](crate::Options::fuel) that would have served.
    pub fuel: u64,
    /// The least [fuel](crate::Builder::set_fuel) that would have served the builder.
    pub building_fuel: u64,
}
