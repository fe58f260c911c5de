//! The part of the spill area above the homes. It lends *cells* to evicted values, and to whatever
//! else needs a place in the frame for a short while. All are free again at the start of a trace.

use super::homes::SLOT_UNIT;
use crate::arena::{Region, Vec};
use crate::baseline::Life;
use crate::ensure;
use crate::error::Result;

/// How many of the cells that were given back last are tried, which keeps the search linear.
const TRIED: usize = 8;
/// Every cell's size is a multiple of this, so that the commonest values can share them.
const GRAIN: u32 = 8;

/// In bytes.
#[derive(Clone, Copy)]
pub(super) struct Cell {
    pub offset: u32,
    pub size: u32,
}

pub(super) struct Cells<'s> {
    free: Vec<'s, Cell>,
    start: u32,
    top: u32,
    /// The highest that the top has been.
    pub peak: u32,
}

impl<'s> Cells<'s> {
    pub fn new(start: u32, region: Region<'s>) -> Self {
        Self {
            free: Vec::new(region),
            start,
            top: start,
            peak: start,
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.free.clear();
        self.top = self.start;
    }

    /// The offset of a cell of `size` bytes.
    pub fn take(&mut self, size: u32, alignment: u32) -> Result<u32> {
        let size = size.next_multiple_of(GRAIN);
        let suits = |cell: &Cell| cell.size == size && cell.offset.is_multiple_of(alignment);
        if let Some(back) = self.free.iter().rev().take(TRIED).position(suits) {
            let last = self.free.len() - 1;
            self.free.swap(last - back, last);
            return Ok(self.free.pop().map_or(0, |cell| cell.offset));
        }
        let offset = self.top.next_multiple_of(alignment.max(SLOT_UNIT));
        self.top = offset.saturating_add(size);
        self.peak = self.peak.max(self.top);
        ensure!(
            self.top / SLOT_UNIT < Life::NO_SLOT,
            Limit,
            "the spilled values pass the limit of 256 MiB"
        );
        Ok(offset)
    }

    pub fn give_back(&mut self, Cell { offset, size }: Cell) -> Result {
        self.free.push(Cell {
            offset,
            size: size.next_multiple_of(GRAIN),
        })
    }
}
