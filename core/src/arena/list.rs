//! A growing array whose items never move.
//!
//! Several arrays often grow side by side in one bump allocator, where none can be extended in
//! place and a copy would waste the old bytes. A [`List`] therefore takes its room in chunks of a
//! fixed size, and keeps a table of those. Every item below its length is initialized.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut};
use core::ptr::NonNull;

use super::{Region, Vec};
use crate::error::Result;
use crate::support::max;

/// The places in the first table of chunks. Each later one has twice those of the last.
const FIRST_TABLE: usize = 2;

/// An array that grows a chunk at a time, so that several can grow side by side and waste almost
/// nothing. Chunks past a truncation are used again.
pub struct List<'a, T> {
    chunks: Vec<'a, NonNull<u8>>,
    len: usize,
    items: PhantomData<T>,
}

impl<'a, T: Copy> List<'a, T> {
    /// Items in a chunk: a power of two that makes it one or two hundred bytes, or a little more.
    const CHUNK: usize = match size_of::<T>() {
        0..=4 => 32,
        5..=16 => 16,
        _ => 8,
    };

    pub fn new(region: Region<'a>) -> Self {
        const { assert!(align_of::<T>() <= super::GRAIN) };
        Self {
            chunks: Vec::new(region),
            len: 0,
            items: PhantomData,
        }
    }

    /// The most bytes that a list takes for `len` items.
    pub(crate) const fn most_bytes(len: u64) -> u64 {
        let chunks = len.div_ceil(Self::CHUNK as u64);
        if chunks == 0 {
            return 0;
        }
        // The earlier tables together are smaller than the last.
        let first = FIRST_TABLE as u64;
        let places = 2 * max(first, chunks.next_power_of_two()) - first;
        Region::bytes_for::<T>(chunks.saturating_mul(Self::CHUNK as u64))
            .saturating_add(Region::bytes_for::<NonNull<u8>>(places))
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn region(&self) -> Region<'a> {
        self.chunks.region()
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Appends `item`, and returns its index.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn push(&mut self, item: T) -> Result<u32> {
        let place = place_at_end(&mut self.chunks, self.len, Self::CHUNK, size_of::<T>())?;
        // SAFETY: the place is in a chunk, and has room for one item.
        unsafe { place.cast().write(item) };
        self.len += 1;
        Ok(self.len as u32 - 1)
    }

    pub fn pop(&mut self) -> Option<T> {
        let last = *self.get(self.len.checked_sub(1)?)?;
        self.len -= 1;
        Some(last)
    }

    pub fn last(&self) -> Option<T> {
        self.get(self.len.checked_sub(1)?).copied()
    }

    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<&T> {
        // SAFETY: items below `len` are in a chunk and initialized.
        (index < self.len).then(|| unsafe { self.place(index).as_ref() })
    }

    #[inline]
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        // SAFETY: items below `len` are in a chunk and initialized, and the list is borrowed
        // exclusively.
        (index < self.len).then(|| unsafe { self.place(index).as_mut() })
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = T> + ExactSizeIterator {
        (0..self.len).map(|index| self[index])
    }

    /// Calls `visit` on each item, in order.
    #[inline]
    pub fn for_each_mut(&mut self, mut visit: impl FnMut(&mut T)) {
        let mut left = self.len;
        for chunk in self.chunks.iter() {
            let len = left.min(Self::CHUNK);
            left -= len;
            // SAFETY: that many items of the chunk are initialized, and the list is borrowed
            // exclusively.
            let items = unsafe { NonNull::slice_from_raw_parts(chunk.cast(), len).as_mut() };
            items.iter_mut().for_each(&mut visit);
        }
    }

    /// The items, as many at a time as lie side by side.
    #[inline]
    pub fn chunks(&self) -> impl Iterator<Item = &[T]> {
        (0..self.len).step_by(Self::CHUNK).map(|start| {
            let len = Self::CHUNK.min(self.len - start);
            // SAFETY: `start` is the first item of a chunk, and the items below the list's length
            // are initialized.
            unsafe { NonNull::slice_from_raw_parts(self.place(start), len).as_ref() }
        })
    }

    /// A contiguous copy in `region`.
    pub fn to_slice<'b>(&self, region: Region<'b>) -> Result<&'b mut [T]> {
        region.generated(self.len, |index| self[index])
    }

    /// # Safety
    /// The chunk that holds `index` must exist.
    #[inline]
    unsafe fn place(&self, index: usize) -> NonNull<T> {
        // SAFETY: the caller vouches for the chunk, and every chunk has room for `CHUNK` items.
        unsafe {
            self.chunks
                .get_unchecked(index / Self::CHUNK)
                .cast::<T>()
                .add(index % Self::CHUNK)
        }
    }

    #[inline]
    fn check(&self, index: usize) {
        assert!(index < self.len);
    }
}

/// The place of the item after the first `len`, in chunks of `chunk_items` items.
#[cfg_attr(feature = "speed", inline(always))]
#[cfg_attr(not(feature = "speed"), inline(never))]
fn place_at_end(
    chunks: &mut Vec<'_, NonNull<u8>>,
    len: usize,
    chunk_items: usize,
    item_size: usize,
) -> Result<NonNull<u8>> {
    if len == chunks.len() * chunk_items {
        add_chunk(chunks, chunk_items * item_size)?;
    }
    // SAFETY: the chunks have room for more than `len` items.
    Ok(unsafe {
        chunks
            .get_unchecked(len / chunk_items)
            .add(len % chunk_items * item_size)
    })
}

/// Not generic, so that every item type shares one copy.
#[cold]
#[inline(never)]
fn add_chunk(chunks: &mut Vec<'_, NonNull<u8>>, bytes: usize) -> Result {
    let region = chunks.region();
    if chunks.is_empty() {
        *chunks = Vec::with_capacity(region, FIRST_TABLE)?;
    }
    let chunk = region.take(bytes)?;
    let old_table = chunks.start().cast::<u8>();
    let old_bytes = size_of_val::<[_]>(chunks);
    chunks.push(chunk)?;
    if chunks.start().cast() != old_table {
        // The table has moved, and its old place serves as further chunks.
        for index in 0..old_bytes / bytes {
            // SAFETY: this lies within the old table, which nothing else uses any more.
            chunks.push(unsafe { old_table.add(index * bytes) })?;
        }
    }
    Ok(())
}

impl<T: Copy> Index<usize> for List<'_, T> {
    type Output = T;

    #[inline]
    fn index(&self, index: usize) -> &T {
        self.check(index);
        // SAFETY: items below `len` are in a chunk and initialized.
        unsafe { self.place(index).as_ref() }
    }
}

impl<T: Copy> IndexMut<usize> for List<'_, T> {
    #[inline]
    fn index_mut(&mut self, index: usize) -> &mut T {
        self.check(index);
        // SAFETY: items below `len` are in a chunk and initialized, and the list is borrowed
        // exclusively.
        unsafe { self.place(index).as_mut() }
    }
}
