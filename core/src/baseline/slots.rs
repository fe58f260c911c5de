//! Hands out slots to the values whose home is in memory. Values whose intervals do not overlap
//! share a slot.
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
    shape: u32,
    taken_from: u32,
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
    pub fn new(may_share: bool, region: Region<'s>) -> Self {
        Self {
            slots: List::new(region),
            cursor: 0,
            may_share,
            size: 0,
        }
    }

    /// The offset of a slot for `parts` parts of `size` each, which is free `during` that time. It
    /// is the `wanted` one if that will do.
    pub fn assign(
        &mut self,
        size: u32,
        parts: u32,
        during: (u32, u32),
        wanted: Option<u32>,
    ) -> Result<u32> {
        let (start, end) = during;
        let shape = parts << 8 | size;
        let is_free = |slot: &Slot| slot.taken_from >= end && slot.shape == shape;
        let position = wanted
            .and_then(|offset| self.position_of(offset))
            .filter(|&position| is_free(&self.slots[position]))
            .or_else(|| {
                self.slots
                    .iter()
                    .take(TRIED)
                    .position(|slot| is_free(&slot))
            })
            .or_else(|| {
                (0..self.slots.len().saturating_sub(TRIED).min(TRIED)).find_map(|_| {
                    self.cursor = if self.cursor + 1 < self.slots.len() {
                        self.cursor + 1
                    } else {
                        TRIED
                    };
                    is_free(&self.slots[self.cursor]).then_some(self.cursor)
                })
            });
        if let Some(position) = position.filter(|_| self.may_share) {
            self.slots[position].taken_from = start;
            return Ok(self.slots[position].offset);
        }
        let offset = self.size.next_multiple_of(size);
        self.size = offset + size * parts;
        ensure!(
            self.size < Life::NO_SLOT,
            Limit,
            "the spilled values pass the limit of 256 MiB"
        );
        self.slots.push(Slot {
            offset,
            shape,
            taken_from: start,
        })?;
        Ok(offset)
    }

    /// The slots are in the order of their offsets.
    fn position_of(&self, offset: u32) -> Option<usize> {
        let mut range = 0..self.slots.len();
        while range.len() > 1 {
            let middle = range.start.midpoint(range.end);
            if self.slots[middle].offset <= offset {
                range.start = middle
            } else {
                range.end = middle
            }
        }
        range.find(|&position| self.slots[position].offset == offset)
    }
}
