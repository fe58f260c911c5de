//! Many short slices in shared pages, each named by a 32-bit [`Span`].
//!
//! A slice reference would not fit in an instruction of 16 bytes, but a span does.

use core::ops::{Index, IndexMut};

use super::{Region, Vec};
use crate::error::Result;
use crate::{ensure, limits};

const FIELD_BITS: u32 = 6;
const FIELD: u32 = (1 << FIELD_BITS) - 1;
/// The length field of a slice that has a page to itself.
const WHOLE_PAGE: u32 = FIELD;
const PAGE_BYTES: usize = 256;

/// Names a slice in a [`Pool`]: its page, its offset and its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span(pub u32);

impl Span {
    pub const EMPTY: Self = Self(0);

    #[inline]
    fn fields(self) -> (usize, usize, u32) {
        (
            (self.0 >> (2 * FIELD_BITS)) as usize,
            (self.0 >> FIELD_BITS & FIELD) as usize,
            self.0 & FIELD,
        )
    }
}

/// Slices of fixed length, packed into pages.
pub struct Pool<'a, T> {
    pages: Vec<'a, &'a mut [T]>,
    open_page: u32,
    room: u32,
}

impl<'a, T: Copy> Pool<'a, T> {
    const PAGE: usize = if size_of::<T>() < 4 {
        64
    } else {
        PAGE_BYTES / size_of::<T>()
    };

    pub fn new(region: Region<'a>) -> Self {
        Self {
            pages: Vec::new(region),
            open_page: 0,
            room: 0,
        }
    }

    /// Adds a slice of `len` copies of `value`.
    pub fn filled(&mut self, len: usize, value: T) -> Result<Span> {
        if len == 0 {
            return Ok(Span::EMPTY);
        }
        if len > Self::PAGE / 2 {
            return Ok(Span(
                self.add_page(len, value)? << (2 * FIELD_BITS) | WHOLE_PAGE,
            ));
        }
        if len > self.room as usize {
            // Most pools of a small function hold very little.
            let size = if self.pages.is_empty() {
                len.max(Self::PAGE / 4)
            } else {
                Self::PAGE
            };
            self.open_page = self.add_page(size, value)?;
            self.room = size as u32;
        }
        let offset = self.pages[self.open_page as usize].len() as u32 - self.room;
        self.room -= len as u32;
        let span = Span((self.open_page << FIELD_BITS | offset) << FIELD_BITS | len as u32);
        self[span].fill(value);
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

    fn add_page(&mut self, len: usize, value: T) -> Result<u32> {
        const { assert!(limits::LIST_PAGES <= 1 << (32 - 2 * FIELD_BITS)) };
        ensure!(
            self.pages.len() < limits::LIST_PAGES as usize,
            Limit,
            "the function passes the limit of 1,048,576 long lists"
        );
        let page = self.pages.region().filled(len, value)?;
        self.pages.push(page)?;
        Ok(self.pages.len() as u32 - 1)
    }
}

impl<T> Index<Span> for Pool<'_, T> {
    type Output = [T];

    #[inline]
    fn index(&self, span: Span) -> &[T] {
        match span.fields() {
            (_, _, 0) => &[],
            (page, _, WHOLE_PAGE) => self.pages[page],
            (page, offset, len) => &self.pages[page][offset..offset + len as usize],
        }
    }
}

impl<T> IndexMut<Span> for Pool<'_, T> {
    #[inline]
    fn index_mut(&mut self, span: Span) -> &mut [T] {
        match span.fields() {
            (_, _, 0) => &mut [],
            (page, _, WHOLE_PAGE) => self.pages[page],
            (page, offset, len) => &mut self.pages[page][offset..offset + len as usize],
        }
    }
}
