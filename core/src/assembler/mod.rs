//! The buffer that encoders write into, with the labels, fixups and relocations that point into it.
//! Unstable.
//!
//! The size of a branch depends on distances that are not known until everything is encoded. So an
//! encoder leaves a [`Gap`] for each, and a place in the code is kept as the bytes and the gaps
//! that precede it. Once the emitter has sized the gaps, each such place resolves to its final
//! offset.
//!
//! No write can fail. Bytes past the end of the buffer are only counted, and the first failure is
//! kept until the end, so encoders need not check anything.

mod call_sites;
mod gap;
mod jump_tables;
mod pseudo;
mod unwind;

pub(crate) use call_sites::PendingCallSite;
pub use gap::Gap;
pub(crate) use gap::GapRecord;
pub use unwind::DebugConventions;
pub(crate) use unwind::{Mark, MarkKind, Recorder};

use core::any::Any;

use crate::arena::{List, Region};
use crate::code::{Referent, Relocation, RelocationModel};
use crate::error::{Fault, Result};
use crate::ir::Block;
use crate::mir::Frame;
use crate::support::{DebugOnly, Optional, RAW};
use crate::{fault, index_type};

index_type! {
    /// A place in the text.
    Label
}

/// A place before branches have their sizes: the bytes and the gaps that precede it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spot {
    pub offset: u32,
    pub gaps: u32,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Label(Label),
    Block(Block),
}

/// Four bytes that get the distance from themselves to a destination added to them.
#[derive(Clone, Copy)]
pub(crate) struct Fixup {
    pub spot: Spot,
    pub destination: Destination,
}

/// What a target encodes into. Writing never fails: the first failure is kept until the end.
pub struct Assembler<'o, 's> {
    pub frame: Frame<'s>,
    pub model: RelocationModel,
    /// The target's own, if it fills packets.
    pub scheduler: Option<&'s mut dyn Any>,
    pub(crate) output: &'o mut [u8],
    pub(crate) length: usize,
    /// Where the bytes start that may still be rewritten.
    sealed: usize,
    pub(crate) labels: &'s mut [Spot],
    pub(crate) gaps: List<'s, GapRecord>,
    pub(crate) fixups: List<'s, Fixup>,
    pub(crate) relocations: List<'s, Relocation>,
    pub(crate) jump_tables: List<'s, jump_tables::TableItem>,
    pub(crate) recorder: DebugOnly<&'s mut Recorder<'s>>,
    pseudo: Optional<&'s mut pseudo::State<'s>, RAW>,
    failure: Option<Fault>,
}

pub(crate) const OUTPUT_FULL: Fault = fault!(OutputFull, "the output buffer is full");

impl<'o, 's> Assembler<'o, 's> {
    pub(crate) fn new(
        output: &'o mut [u8],
        frame: Frame<'s>,
        labels: usize,
        model: RelocationModel,
        region: Region<'s>,
    ) -> Result<Self> {
        let gaps = List::new(region);
        let fixups = List::new(region);
        let relocations = List::new(region);
        let labels = region.filled(labels, Spot::default())?;
        Ok(Self {
            frame,
            model,
            scheduler: None,
            output,
            length: 0,
            sealed: 0,
            labels,
            gaps,
            fixups,
            relocations,
            jump_tables: List::new(region),
            recorder: DebugOnly::NONE,
            pseudo: Optional::NONE,
            failure: None,
        })
    }

    #[inline]
    pub fn byte(&mut self, byte: u8) {
        if let Some(place) = self.output.get_mut(self.length) {
            *place = byte;
        }
        self.length += 1;
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) {
        if let Some(place) = self.output.get_mut(self.length..self.length + bytes.len()) {
            place.copy_from_slice(bytes);
        }
        self.length += bytes.len();
    }

    /// The low `count` bytes of `word`, the lowest first.
    #[inline]
    pub fn low_bytes(&mut self, word: u64, count: usize) {
        let bytes = word.to_le_bytes();
        // Writing them all takes no loop, and what comes next overwrites the rest.
        match self
            .output
            .get_mut(self.length..)
            .and_then(|rest| rest.first_chunk_mut())
        {
            Some(place) => (*place, self.length) = (bytes, self.length + count),
            None => self.bytes(&bytes[..count]),
        }
    }

    /// Has `write` fill some of the next `N` bytes, and tell how many. It may spoil the others. False
    /// if there is not that much room.
    #[inline(always)]
    pub fn in_place<const N: usize>(&mut self, write: impl FnOnce(&mut [u8; N]) -> usize) -> bool {
        let rest = self.output.get_mut(self.length..);
        let count = rest.and_then(|rest| rest.first_chunk_mut()).map(write);
        self.length += count.unwrap_or(0);
        count.is_some()
    }

    /// The bytes written so far. Differences are final within one instruction's sequence.
    pub fn position(&self) -> usize {
        self.length
    }

    /// The code since the last label, branch or [`seal`](Self::seal), which a target may still
    /// improve in place.
    #[inline]
    pub fn recent(&mut self) -> &mut [u8] {
        self.output
            .get_mut(self.sealed..self.length)
            .unwrap_or_default()
    }

    /// Keeps all that is written so far as it is.
    #[inline]
    pub fn seal(&mut self) {
        self.sealed = self.length;
    }

    /// Removes the last `count` bytes of the instruction that was just written, so that others can
    /// take their place.
    pub fn take_back(&mut self, count: usize) {
        self.length -= count;
    }

    /// Changes a byte that was written.
    pub fn patch(&mut self, position: usize, byte: u8) {
        self.output
            .get_mut(position)
            .into_iter()
            .for_each(|place| *place = byte);
    }

    /// Notes a relocation at the next byte.
    pub fn relocate(&mut self, kind: u16, referent: Referent, addend: i32) {
        let noted = self.relocations.push(Relocation {
            offset: self.length as u32,
            kind,
            referent,
            addend,
        });
        self.keep(noted);
    }

    /// Writes `addend` plus the distance from these four bytes to `destination`.
    pub fn distance_from_here(&mut self, destination: Destination, addend: i32) {
        let noted = self.fixups.push(Fixup {
            spot: self.spot(),
            destination,
        });
        self.keep(noted);
        self.bytes(&addend.to_le_bytes());
        self.seal();
    }

    /// The bits in `encoding`. If an instruction has no encoding for its operands, the whole
    /// function fails.
    #[inline]
    pub fn require(&mut self, encoding: Option<u32>) -> u32 {
        if encoding.is_none() {
            self.keep(Err(fault!(
                Internal,
                "an instruction has no form for its operands"
            )));
        }
        encoding.unwrap_or_default()
    }

    #[inline]
    pub fn keep(&mut self, outcome: Result<u32>) {
        if let Err(fault) = outcome {
            self.fail(fault);
        }
    }

    #[cold]
    pub(crate) fn fail(&mut self, fault: Fault) {
        self.failure.get_or_insert(fault);
    }

    #[inline]
    pub(crate) fn spot(&self) -> Spot {
        Spot {
            offset: self.length as u32,
            gaps: self.gaps.len() as u32,
        }
    }

    pub(crate) fn bind(&mut self, label: Label) {
        self.seal();
        self.labels[label.index()] = self.spot();
    }

    /// Leaves room that is filled last. A branch gets `note` back then.
    pub fn gap(&mut self, gap: Gap, note: u8) -> Result {
        self.seal();
        self.gaps
            .push(GapRecord::new(self.length as u32, gap, note))
            .map(drop)
    }

    /// Writes a branch that is always taken.
    pub fn jump_to(&mut self, target: Label) {
        let noted = self.gap(Gap::Branch { target, test: None }, 0);
        self.keep(noted.map(|()| 0));
    }

    /// Adds an entry to the [table](Gap::Table) that was written last.
    pub fn short_entry(&mut self, target: Label) {
        let last = self.gaps.len().saturating_sub(1);
        let table = match self.gaps.get(last).map(GapRecord::gap) {
            Some(Gap::Entry { table, .. }) => table,
            _ => last as u32,
        };
        let noted = self.gap(Gap::Entry { target, table }, 0);
        self.keep(noted.map(|()| 0));
    }

    /// Where a spot lies, given the gaps' current sizes.
    #[inline]
    pub(crate) fn resolve(&self, spot: Spot) -> u32 {
        spot.offset
            + spot
                .gaps
                .checked_sub(1)
                .map_or(0, |last| self.gaps[last as usize].total)
    }

    #[inline]
    pub(crate) fn offset_of(&self, label: Label) -> u32 {
        self.resolve(self.labels[label.index()])
    }

    /// Appends the relocations, and returns how many.
    pub(crate) fn write_relocations(&mut self) -> usize {
        (0..self.relocations.len())
            .for_each(|index| self.bytes(&self.relocations[index].to_bytes()));
        self.relocations.len()
    }

    /// Appends the start and the end of each distance.
    pub(crate) fn write_distance_ranges(&mut self) {
        for index in 0..self.fixups.len() {
            let start = self.resolve(self.fixups[index].spot);
            self.bytes([start, start + 4].map(u32::to_le_bytes).as_flattened());
        }
    }

    /// The first failure so far, if there is one.
    pub fn failure(&self) -> Result {
        self.failure.map_or(Ok(()), Err)
    }

    pub(crate) fn status(&self) -> Result {
        self.failure()?;
        if self.length <= self.output.len() {
            Ok(())
        } else {
            Err(OUTPUT_FULL)
        }
    }

    /// All that was written. The assembler is left without a buffer.
    pub(crate) fn take_bytes(&mut self) -> Result<&'o [u8]> {
        self.status()?;
        Ok(&core::mem::take(&mut self.output)[..self.length])
    }
}
