//! A growing array in one piece, for when a slice is needed.
//!
//! It grows in place while it is the latest allocation at its end of the arena. Otherwise it moves,
//! and its old bytes stay taken until their scope closes.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::Region;
use crate::error::Result;

/// Bytes added at a time by a vector that can grow where it lies.
const STEP: usize = 128;

/// A contiguous array. As the last allocation of the low end it grows in place; anywhere else it
/// doubles and abandons its old storage, so give it a capacity, or use a [`List`](super::List) for
/// what is as long as the function.
pub struct Vec<'a, T> {
    storage: Storage<'a>,
    len: usize,
    items: PhantomData<T>,
}

/// Not generic, so that every item type shares the code that grows it.
struct Storage<'a> {
    region: Region<'a>,
    start: NonNull<u8>,
    /// In items.
    capacity: usize,
}

impl<'a, T> Vec<'a, T> {
    pub fn new(region: Region<'a>) -> Self {
        Self::lying_at(region, NonNull::dangling(), 0)
    }

    pub fn with_capacity(region: Region<'a>, capacity: usize) -> Result<Self> {
        Ok(Self::lying_at(region, region.allocate(capacity)?, capacity))
    }

    fn lying_at(region: Region<'a>, start: NonNull<T>, capacity: usize) -> Self {
        const {
            assert!(
                align_of::<T>() <= super::GRAIN
                    && size_of::<T>() > 0
                    && !core::mem::needs_drop::<T>()
            )
        };
        Self {
            storage: Storage {
                region,
                start: start.cast(),
                capacity,
            },
            len: 0,
            items: PhantomData,
        }
    }

    /// The most bytes that a vector takes for `len` items: it doubles, and the old storage stays.
    pub(crate) const fn most_bytes(len: u64) -> u64 {
        Self::most_bytes_in_place(len.saturating_mul(4)).saturating_add(2 * STEP as u64)
    }

    /// The most bytes that a vector takes for `len` items, if it can always grow in place.
    pub(crate) const fn most_bytes_in_place(len: u64) -> u64 {
        Region::bytes_for::<T>(len).saturating_add(STEP as u64)
    }

    pub fn region(&self) -> Region<'a> {
        self.storage.region
    }

    #[inline]
    pub(super) fn start(&self) -> NonNull<T> {
        self.storage.start.cast()
    }

    /// Makes room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Result {
        if extra > self.storage.capacity - self.len {
            self.storage.grow(size_of::<T>(), self.len, extra)?;
        }
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result {
        let place = self.storage.next_place(size_of::<T>(), &mut self.len)?;
        // SAFETY: the place is within the capacity, and has room for one item.
        unsafe { place.cast().write(item) };
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item was initialized, and is now past the end, so it is read only once.
        Some(unsafe { self.start().add(self.len).read() })
    }

    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.len = 0;
    }

    pub fn into_slice(self) -> &'a mut [T] {
        // SAFETY: the first `len` items are initialized, and the vector that owned them is gone.
        unsafe { NonNull::slice_from_raw_parts(self.start(), self.len).as_mut() }
    }
}

impl<T: Copy> Vec<'_, T> {
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result {
        self.reserve(items.len())?;
        for (index, &item) in items.iter().enumerate() {
            // SAFETY: there is room for all of `items` past `len`.
            unsafe { self.start().add(self.len + index).write(item) };
        }
        self.len += items.len();
        Ok(())
    }

    /// Sets the length, filling any new places with `value`.
    pub fn resize(&mut self, len: usize, value: T) -> Result {
        self.reserve(len.saturating_sub(self.len))?;
        for index in self.len..len {
            // SAFETY: `len` is within the capacity.
            unsafe { self.start().add(index).write(value) };
        }
        self.len = len;
        Ok(())
    }
}

impl Storage<'_> {
    /// Counts one more item in `len`, and returns its place, which the caller must fill.
    #[cfg_attr(feature = "speed", inline(always))]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    fn next_place(&mut self, item_size: usize, len: &mut usize) -> Result<NonNull<u8>> {
        if *len == self.capacity {
            self.grow(item_size, *len, 1)?;
        }
        // SAFETY: `len` is below the capacity.
        let place = unsafe { self.start.add(*len * item_size) };
        *len += 1;
        Ok(place)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self, item_size: usize, len: usize, extra: usize) -> Result {
        let bytes = self.capacity * item_size;
        let needed_bytes = len.saturating_add(extra).saturating_mul(item_size);
        if self.capacity > 0 && self.region.can_extend(self.start, bytes) {
            let held = bytes.next_multiple_of(super::GRAIN);
            let added = needed_bytes.saturating_sub(held).max(STEP);
            self.region.take(added)?;
            self.capacity = (held + added) / item_size;
            return Ok(());
        }
        let new_bytes = needed_bytes.max(2 * bytes).max(4 * item_size);
        let new_start = self.region.take(new_bytes)?;
        // SAFETY: the old storage has `bytes` bytes, and the new one is larger and distinct.
        unsafe { new_start.copy_from_nonoverlapping(self.start, bytes) };
        self.start = new_start;
        self.capacity = new_bytes / item_size;
        Ok(())
    }
}

impl<T> Deref for Vec<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialized, and borrowed through `self`.
        unsafe { NonNull::slice_from_raw_parts(self.start(), self.len).as_ref() }
    }
}

impl<T> DerefMut for Vec<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialized, and borrowed exclusively through `self`.
        unsafe { NonNull::slice_from_raw_parts(self.start(), self.len).as_mut() }
    }
}
