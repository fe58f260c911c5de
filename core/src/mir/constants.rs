//! The constants that a function's instructions read from memory.

use crate::arena::{List, Region};
use crate::error::Result;
use crate::fault;
use crate::support::mix;

/// How many constants are remembered, so that a repeated one is stored once.
const REMEMBERED: usize = 32;

pub struct ConstantPool<'s> {
    pub words: List<'s, u64>,
    /// In bytes.
    pub alignment: u32,
    /// Positions in `words` by hash. It is empty until there is a second constant, since the first lies at zero.
    recent: &'s mut [u32],
}

impl<'s> ConstantPool<'s> {
    pub fn new(region: Region<'s>) -> Self {
        Self {
            words: List::new(region),
            alignment: 1,
            recent: &mut [],
        }
    }

    /// The offset of `words` in the pool, aligned to their size.
    pub fn add(&mut self, words: &[u64]) -> Result<i32> {
        self.add_aligned(words, 8 * words.len().next_power_of_two() as u32)
    }

    /// The offset of `words` in the pool, which is a multiple of `alignment`.
    pub fn add_aligned(&mut self, words: &[u64], alignment: u32) -> Result<i32> {
        if self.recent.is_empty() && !self.words.is_empty() {
            self.recent = self.words.region().filled(REMEMBERED, 0)?;
        }
        self.alignment = self.alignment.max(alignment);
        let stride = alignment.div_ceil(8) as usize;
        let hash = words.iter().fold(0, |hash, &word| {
            mix(mix(hash, word as u32), (word >> 32) as u32)
        });
        let mut first = 0;
        let recent = self
            .recent
            .get_mut((hash >> 16) as usize % REMEMBERED)
            .unwrap_or(&mut first);
        let is_there = (*recent as usize..)
            .zip(words)
            .all(|(index, word)| self.words.get(index) == Some(word));
        if !is_there || !(*recent as usize).is_multiple_of(stride) {
            while !self.words.len().is_multiple_of(stride) {
                self.words.push(0)?;
            }
            *recent = self.words.len() as u32;
            for &word in words {
                self.words.push(word)?;
            }
        }
        i32::try_from(u64::from(*recent) * 8)
            .map_err(|_| fault!(Limit, "the constants pass the limit of 2 GiB"))
    }
}
