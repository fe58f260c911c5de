//! Hands out slots to values in memory. Values whose intervals do not overlap share a slot.
//!
//! Intervals arrive from the latest to the earliest, so a slot needs to remember only from when on
//! it is taken. The search for a free one is bounded, which keeps it linear and may waste a few.

use super::Life;
use crate::arena::{List, Region};
use crate::ensure;
use crate::error::Result;

/// How many slots are tried from the first on, and then how many from where the last search ended.
const TRIED: usize = 24;

#[derive(Clone, Copy)]
struct Slot {
    offset: u32,
    /// Only values of one shape share a slot, so that their parts coincide.
    shape: Shape,
    taken_from: u32,
}

/// The number of a slot's parts, above the size of each.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape(u32);

impl Shape {
    const PARTS_SHIFT: u32 = 6;

    /// The size is a power of two or a small number.
    fn new(size: u32, parts: u32) -> Self {
        let size = if size < 32 { size } else { 32 + size.ilog2() };
        Self(parts << Self::PARTS_SHIFT | size)
    }
}

/// Offsets and sizes are in the machine's own units.
pub struct Slots<'s> {
    slots: List<'s, Slot>,
    cursor: usize,
    may_share: bool,
    /// Where the slots end.
    pub size: u32,
}

impl<'s> Slots<'s> {
    pub(super) const BYTES_FOR_SLOT: usize = size_of::<Slot>();

    /// The first slot will lie at the offset `start`.
    pub fn new(may_share: bool, start: u32, region: Region<'s>) -> Self {
        Self {
            slots: List::new(region),
            cursor: 0,
            may_share,
            size: start,
        }
    }

    /// The offset of a slot for `parts` parts of `size` each, which is free from the position
    /// `start` up to `end`. It is the `wanted` one if that will do.
    #[inline(never)]
    pub fn assign(
        &mut self,
        (size, parts): (u32, u32),
        (start, end): (u32, u32),
        wanted: Option<u32>,
    ) -> Result<u32> {
        let shape = Shape::new(size, parts);
        let count = self.slots.len();
        let mut position = wanted.map_or(0, |offset| self.position_of(offset));
        for tries in 0..count.min(2 * TRIED) + 1 {
            if let Some(slot) = self.slots.get_mut(position)
                && slot.taken_from >= end
                && slot.shape == shape
                && self.may_share
            {
                slot.taken_from = start;
                return Ok(slot.offset);
            }
            position = tries;
            if tries >= TRIED {
                self.cursor = if self.cursor + 1 < count {
                    self.cursor + 1
                } else {
                    0
                }
                .max(TRIED);
                position = self.cursor;
            }
        }
        let offset = self.size.next_multiple_of(size);
        self.size = offset.saturating_add(size.saturating_mul(parts));
        ensure!(
            self.size < Life::NO_SLOT,
            Limit,
            "the spilled values pass the limit of 256 MiB"
        );
        let slot = Slot {
            offset,
            shape,
            taken_from: start,
        };
        self.slots.push(slot).map(|_| offset)
    }

    /// [`assign`](Self::assign), for a user whose intervals arrive from the earliest to the latest.
    /// The slot is free at all the positions from `first` to `last`.
    #[inline]
    pub fn assign_forward(&mut self, shape: (u32, u32), first: u32, last: u32) -> Result<u32> {
        let mirrored = (Life::LAST_POSITION - last, Life::LAST_POSITION - first + 1);
        self.assign(shape, mirrored, None)
    }

    /// The last slot that starts at or before `offset`. They are in the order of their offsets.
    fn position_of(&self, offset: u32) -> usize {
        let mut range = 0..self.slots.len();
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            if self.slots[middle].offset <= offset {
                range.start = middle
            } else {
                range.end = middle
            }
        }
        range.start
    }
}
