//! Many short slices in shared pages, each named by a 32-bit [`Span`].
//!
//! A slice reference would not fit in an instruction of 16 bytes, but a span does.

use core::marker::PhantomData;
use core::ops::{Index, IndexMut, Range};
use core::ptr::NonNull;

use super::{Region, Vec};
use crate::error::Result;
use crate::support::max;
use crate::{ensure, limits};

const FIELD_BITS: u32 = 6;
const FIELD: u32 = (1 << FIELD_BITS) - 1;
/// The length field of a slice that has a page to itself.
const WHOLE_PAGE: u32 = FIELD;
/// Items in a shared page. The first three pages are smaller, since most pools hold very little.
const PAGE_ITEMS: usize = 1 << FIELD_BITS;
/// A longer slice has a page to itself.
const LONGEST_SHARED: usize = PAGE_ITEMS / 4;

/// Names a slice in a [`Pool`]: its page, its offset and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub u32);

impl Span {
    pub const EMPTY: Self = Self(0);

    #[inline]
    fn new(page: u32, offset: u32, len: u32) -> Self {
        Self((page << FIELD_BITS | offset) << FIELD_BITS | len)
    }
}

/// Slices of fixed length, packed into pages.
pub struct Pool<'a, T> {
    pages: Pages<'a>,
    items: PhantomData<T>,
}

/// Not generic, so that every item type shares the code.
struct Pages<'a> {
    table: Vec<'a, Page>,
    /// The page that short slices go to, and how many more items it takes.
    open: u32,
    room: u16,
    /// How many pages have been opened for short slices.
    shared: u16,
}

#[derive(Clone, Copy)]
struct Page {
    start: NonNull<u8>,
    /// The items that have been handed out. They are initialized.
    len: usize,
}

impl<'a, T: Copy> Pool<'a, T> {
    pub fn new(region: Region<'a>) -> Self {
        const { assert!(align_of::<T>() <= super::GRAIN) };
        Self {
            pages: Pages {
                table: Vec::new(region),
                open: 0,
                room: 0,
                shared: 0,
            },
            items: PhantomData,
        }
    }

    /// Adds a slice of `len` copies of `value`.
    #[inline]
    pub fn filled(&mut self, len: usize, value: T) -> Result<Span> {
        if len == 0 {
            return Ok(Span::EMPTY);
        }
        let (span, start) = self.pages.hand_out(len, size_of::<T>())?;
        for index in 0..len {
            // SAFETY: there is aligned room for `len` items.
            unsafe { start.cast::<T>().add(index).write(value) };
        }
        Ok(span)
    }

    /// Adds a copy of `items`.
    pub fn push(&mut self, items: &[T]) -> Result<Span> {
        let Some(&first) = items.first() else {
            return Ok(Span::EMPTY);
        };
        let span = self.filled(items.len(), first)?;
        self[span].copy_from_slice(items);
        Ok(span)
    }

    /// Calls `visit` on each item of each slice.
    #[inline]
    pub fn for_each_mut(&mut self, mut visit: impl FnMut(&mut T)) {
        for page in self.pages.table.iter() {
            // SAFETY: the page has that many initialized items, and the pool is borrowed
            // exclusively.
            let items =
                unsafe { NonNull::slice_from_raw_parts(page.start.cast(), page.len).as_mut() };
            items.iter_mut().for_each(&mut visit);
        }
    }
}

impl<T> Pool<'_, T> {
    /// The most that the tables take for one page: they double, and the old ones stay.
    const ENTRY_BYTES: u64 = 4 * size_of::<Page>() as u64;

    /// The most bytes that a pool takes for `items` items, in slices of any lengths.
    pub(crate) const fn most_bytes(items: u64) -> u64 {
        let size = size_of::<T>() as u64;
        let page = PAGE_ITEMS as u64;
        let longest = LONGEST_SHARED as u64;
        // An item lies in a page of its slice's own, or in a shared one that may be closed early.
        let own = size + (Self::ENTRY_BYTES + super::GRAIN as u64).div_ceil(longest + 1);
        let shared = (page * size + Self::ENTRY_BYTES).div_ceil(page - longest + 1);
        items
            .saturating_mul(max(own, shared))
            .saturating_add(Self::most_unused_bytes(items))
    }

    /// The part of [`most_bytes`](Self::most_bytes) that does not keep growing with the items: the
    /// small pages and the open one, which may be nearly empty.
    pub(crate) const fn most_unused_bytes(items: u64) -> u64 {
        let mut bytes = 0;
        let mut pages = 0;
        // It takes more items than one page holds to open the next.
        let mut capacity_before = 0;
        while pages < 4 && items > capacity_before {
            capacity_before = (PAGE_ITEMS as u64 / 8) << pages;
            bytes += capacity_before * size_of::<T>() as u64 + Self::ENTRY_BYTES;
            pages += 1;
        }
        bytes
    }

    #[inline]
    fn locate(&self, span: Span) -> NonNull<[T]> {
        let (start, Range { start: first, end }) = self.pages.locate(span);
        // SAFETY: the range lies among the items of the page, or is empty and starts at zero.
        let start = unsafe { start.cast::<T>().add(first) };
        NonNull::slice_from_raw_parts(start, end - first)
    }
}

impl Pages<'_> {
    /// Room for `len` items, at least one. The caller must initialize them at once.
    #[cfg_attr(feature = "speed", inline(always))]
    fn hand_out(&mut self, len: usize, item_size: usize) -> Result<(Span, NonNull<u8>)> {
        if len > LONGEST_SHARED {
            let number = self.add(len.saturating_mul(item_size))?;
            let page = &mut self.table[number as usize];
            page.len = len;
            return Ok((Span::new(number, 0, WHOLE_PAGE), page.start));
        }
        if len > self.room as usize {
            let items = len.max((PAGE_ITEMS / 8) << self.shared.min(3));
            self.shared = self.shared.saturating_add(1);
            self.open = self.add(items * item_size)?;
            self.room = items as u16;
        }
        let page = &mut self.table[self.open as usize];
        let offset = page.len;
        page.len += len;
        self.room -= len as u16;
        // SAFETY: the page has room for more than `offset` items.
        let start = unsafe { page.start.add(offset * item_size) };
        Ok((Span::new(self.open, offset as u32, len as u32), start))
    }

    /// Adds an empty page, and returns its number.
    #[inline(never)]
    fn add(&mut self, bytes: usize) -> Result<u32> {
        const { assert!(limits::LIST_PAGES <= 1 << (32 - 2 * FIELD_BITS)) };
        let number = self.table.len();
        ensure!(
            number < limits::LIST_PAGES as usize,
            Limit,
            "the function passes the limit of 1,048,576 long lists"
        );
        let region = self.table.region();
        if number == 0 {
            self.table = Vec::with_capacity(region, 1)?;
        }
        let start = region.take(bytes)?;
        self.table.push(Page { start, len: 0 })?;
        Ok(number as u32)
    }

    /// The start of the page of `span`, and its range among the initialized items there.
    #[cfg_attr(feature = "speed", inline(always))]
    fn locate(&self, span: Span) -> (NonNull<u8>, Range<usize>) {
        let len = span.0 & FIELD;
        if len == 0 {
            return (NonNull::<super::Grain>::dangling().cast(), 0..0);
        }
        let page = self.table[(span.0 >> (2 * FIELD_BITS)) as usize];
        if len == WHOLE_PAGE {
            return (page.start, 0..page.len);
        }
        let offset = (span.0 >> FIELD_BITS & FIELD) as usize;
        let end = offset + len as usize;
        assert!(end <= page.len);
        (page.start, offset..end)
    }
}

impl<T> Index<Span> for Pool<'_, T> {
    type Output = [T];

    #[inline]
    fn index(&self, span: Span) -> &[T] {
        // SAFETY: the items are initialized, and borrowed through `self`.
        unsafe { self.locate(span).as_ref() }
    }
}

impl<T> IndexMut<Span> for Pool<'_, T> {
    #[inline]
    fn index_mut(&mut self, span: Span) -> &mut [T] {
        // SAFETY: the items are initialized, and borrowed exclusively through `self`.
        unsafe { self.locate(span).as_mut() }
    }
}
