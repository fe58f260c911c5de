//! A contiguous growing array.

use core::marker::PhantomData;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::Region;
use crate::error::Result;

/// Bytes added at a time by a vector that can grow where it lies.
const STEP: usize = 128;

/// A contiguous array. As the last allocation of the low end it grows in place; anywhere else it doubles and abandons
/// its old storage, so give it a capacity, or use a [`List`](super::List) for what is as long as the function.
pub struct Vec<'a, T> {
    region: Region<'a>,
    start: NonNull<T>,
    len: usize,
    capacity: usize,
    items: PhantomData<T>,
}

impl<'a, T> Vec<'a, T> {
    pub fn new(region: Region<'a>) -> Self {
        Self { region, start: NonNull::dangling(), len: 0, capacity: 0, items: PhantomData }
    }

    pub fn with_capacity(region: Region<'a>, capacity: usize) -> Result<Self> {
        Ok(Self { start: region.allocate(capacity)?, capacity, ..Self::new(region) })
    }

    pub fn region(&self) -> Region<'a> {
        self.region
    }

    /// Makes room for `extra` more items.
    #[inline]
    pub fn reserve(&mut self, extra: usize) -> Result {
        if extra > self.capacity - self.len {
            self.grow(extra)?;
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self, extra: usize) -> Result {
        let needed = self.len.saturating_add(extra);
        (self.start, self.capacity) = {
            let (start, capacity) = grow(self.region, self.start.cast(), size_of::<T>(), self.capacity, needed)?;
            (start.cast(), capacity)
        };
        const { assert!(align_of::<T>() <= super::GRAIN && size_of::<T>() > 0 && !core::mem::needs_drop::<T>()) };
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, item: T) -> Result {
        self.reserve(1)?;
        // SAFETY: `len` is below the capacity.
        unsafe { self.start.add(self.len).write(item) };
        self.len += 1;
        Ok(())
    }

    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: the item was initialized, and is now past the end, so it is read only once.
        Some(unsafe { self.start.add(self.len).read() })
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
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_mut() }
    }
}

impl<T: Copy> Vec<'_, T> {
    #[inline]
    pub fn extend_from_slice(&mut self, items: &[T]) -> Result {
        self.reserve(items.len())?;
        for (index, &item) in items.iter().enumerate() {
            // SAFETY: there is room for all of `items` past `len`.
            unsafe { self.start.add(self.len + index).write(item) };
        }
        self.len += items.len();
        Ok(())
    }

    /// Sets the length, filling any new places with `value`.
    pub fn resize(&mut self, len: usize, value: T) -> Result {
        self.reserve(len.saturating_sub(self.len))?;
        for index in self.len..len {
            // SAFETY: `len` is within the capacity.
            unsafe { self.start.add(index).write(value) };
        }
        self.len = len;
        Ok(())
    }
}

/// Not generic, so that every item type shares one copy.
fn grow(
    region: Region<'_>,
    start: NonNull<u8>,
    item_size: usize,
    capacity: usize,
    needed: usize,
) -> Result<(NonNull<u8>, usize)> {
    let bytes = capacity * item_size;
    let needed_bytes = needed.saturating_mul(item_size);
    if capacity > 0 && region.can_extend(start, bytes) {
        let held = bytes.next_multiple_of(super::GRAIN);
        let added = needed_bytes.saturating_sub(held).max(STEP);
        region.take(added)?;
        return Ok((start, (held + added) / item_size));
    }
    let new_bytes = needed_bytes.max(2 * bytes).max(4 * item_size);
    let new_start = region.take(new_bytes)?;
    // SAFETY: the old storage has `bytes` bytes, and the new one is larger and distinct.
    unsafe { new_start.copy_from_nonoverlapping(start, bytes) };
    Ok((new_start, new_bytes / item_size))
}

impl<T> Deref for Vec<'_, T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialized, and borrowed through `self`.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_ref() }
    }
}

impl<T> DerefMut for Vec<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `len` items are initialized, and borrowed exclusively through `self`.
        unsafe { NonNull::slice_from_raw_parts(self.start, self.len).as_mut() }
    }
}
