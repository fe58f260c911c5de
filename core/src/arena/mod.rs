//! A bump allocator over the caller's buffer, and the containers built on it. Unstable, apart from
//! [`Arena`].
//!
//! Each end of the buffer is a stack of scopes, and only the innermost scope of an end may allocate
//! there, so closing a scope frees exactly what it handed out. Sizes round up to eight bytes, which
//! makes the bytes in use independent of the buffer's size. All `unsafe` code of the core is in
//! this module, apart from the two calls of `Region::free_all`.

mod index;
mod list;
mod map;
mod pool;
mod sanitizer;
mod vec;

use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

pub use list::List;
pub use map::Map;
pub use pool::{Pool, Span};
pub use vec::Vec;

use crate::error::{Fault, Result};
use crate::support::INSPECTS;
use crate::{ensure, fault};

#[repr(align(8))]
struct Grain;

const GRAIN: usize = align_of::<Grain>();
const OUT_OF_MEMORY: Fault = fault!(OutOfMemory, "out of memory");

/// The working memory of the compiler: one function's IR, and everything needed to compile it.
///
/// Starting a [`Builder`](crate::Builder) empties the arena, so one arena serves any number of
/// functions in turn.
pub struct Arena<'m> {
    bounds: Bounds,
    memory: PhantomData<&'m mut [MaybeUninit<u8>]>,
}

// SAFETY: an arena is an exclusive borrow of plain bytes; nothing points into it unless the arena
// itself is borrowed.
unsafe impl Send for Arena<'_> {}

struct Bounds {
    base: NonNull<u8>,
    size: usize,
    used: [Cell<usize>; 2],
    depth: [Cell<u32>; 2],
    peak: Cell<usize>,
    /// The peak of the phases that an observer has heard of.
    earlier_peak: Cell<usize>,
    /// The work that may still be done. It is here because every phase has a region.
    fuel: Cell<u64>,
    /// Counts allocations down to the one that a test wants to fail. Zero if none is to fail.
    countdown: Cell<u64>,
}

impl Bounds {
    fn empty(base: NonNull<u8>, size: usize) -> Self {
        let (used, depth, earlier_peak, countdown) = Default::default();
        Self {
            base,
            size,
            used,
            depth,
            peak: Cell::new(0),
            earlier_peak,
            fuel: Cell::new(u64::MAX),
            countdown,
        }
    }

    /// The address of the `bytes` bytes that lie `distance` bytes in from `end`.
    #[inline]
    fn address(&self, end: End, distance: usize, bytes: usize) -> *mut u8 {
        self.base.as_ptr().wrapping_add(if end == End::Low {
            distance
        } else {
            self.size - distance - bytes
        })
    }

    /// Frees all but the first `kept` bytes at `end`.
    #[inline]
    fn shrink(&self, end: End, kept: usize) {
        let freed = self.used[end as usize].replace(kept).saturating_sub(kept);
        sanitizer::forbid(self.address(end, kept, freed), freed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum End {
    Low,
    High,
}

impl<'m> Arena<'m> {
    /// Works in `memory`, less any bytes before its first and after its last multiple of eight.
    pub fn new(memory: &'m mut [MaybeUninit<u8>]) -> Self {
        let skipped = (memory.as_ptr().addr().wrapping_neg() % GRAIN).min(memory.len());
        let memory = &mut memory[skipped..];
        let size = memory.len() / GRAIN * GRAIN;
        let base = if size == 0 {
            NonNull::<Grain>::dangling().cast()
        } else {
            NonNull::from(memory).cast()
        };
        Self {
            bounds: Bounds::empty(base, size),
            memory: PhantomData,
        }
    }

    /// The most bytes in use at once for the latest function: the least aligned buffer that would
    /// have served.
    pub fn peak(&self) -> usize {
        self.bounds.peak.get().max(self.bounds.earlier_peak.get())
    }

    /// The bytes in use now. Unstable.
    #[doc(hidden)]
    pub fn used(&self) -> usize {
        self.bounds.used[0].get() + self.bounds.used[1].get()
    }

    /// Fails one allocation, the `nth` from now, as if the arena were full. Unstable.
    #[doc(hidden)]
    pub fn fail_allocation(&mut self, nth: u64) {
        self.bounds.countdown.set(if INSPECTS { nth } else { 0 });
    }

    /// Whether the allocation that is to fail is yet to come. Unstable.
    #[doc(hidden)]
    pub fn awaits_failure(&self) -> bool {
        self.bounds.countdown.get() > 0
    }

    /// Frees everything, and returns the outermost scope of the low end.
    #[doc(hidden)]
    pub fn reset(&mut self) -> Region<'_> {
        self.bounds.shrink(End::Low, 0);
        self.bounds.shrink(End::High, 0);
        let countdown = self.bounds.countdown.clone();
        self.bounds = Bounds {
            countdown,
            ..Bounds::empty(self.bounds.base, self.bounds.size)
        };
        Region {
            bounds: &self.bounds,
            end: End::Low,
            depth: 0,
        }
    }
}

impl Arena<'_> {
    /// Frees everything, and returns the regions of a function's IR and of its builder's variables.
    /// The IR takes the high end, which leaves the low end to the machine IR.
    pub(crate) fn reset_for_function(&mut self) -> (Region<'_>, Region<'_>) {
        let low = self.reset();
        (
            Region {
                end: End::High,
                ..low
            },
            low,
        )
    }
}

/// The right to allocate in one scope. What it hands out lives for `'a`.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    bounds: &'a Bounds,
    end: End,
    depth: u32,
}

impl<'a> Region<'a> {
    /// Runs `work` in a scope at the other end of the buffer. This region can still allocate
    /// meanwhile.
    pub fn scratch<R>(self, work: impl FnOnce(Region<'_>) -> R) -> R {
        self.scope_at(
            if self.end == End::Low {
                End::High
            } else {
                End::Low
            },
            work,
        )
    }

    /// Runs `work` in a scope at this end of the buffer. This region cannot allocate meanwhile.
    pub fn nested<R>(self, work: impl FnOnce(Region<'_>) -> R) -> R {
        self.scope_at(self.end, work)
    }

    #[inline]
    fn scope_at<R>(self, end: End, work: impl FnOnce(Region<'_>) -> R) -> R {
        let (inner, outer_used) = self.enter(end);
        let result = work(inner);
        inner.leave(outer_used);
        result
    }

    /// Opens a scope at `end`. Returns it, and the bytes in use there before it.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    fn enter(self, end: End) -> (Self, usize) {
        let depth = self.bounds.depth[end as usize].get() + 1;
        self.bounds.depth[end as usize].set(depth);
        (
            Self { end, depth, ..self },
            self.bounds.used[end as usize].get(),
        )
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    fn leave(self, outer_used: usize) {
        self.bounds.shrink(self.end, outer_used);
        self.bounds.depth[self.end as usize].set(self.depth - 1);
    }

    /// Frees all that this outermost scope has handed out, so that the next phase works in the same
    /// bytes. While another scope covers it, this does nothing.
    ///
    /// # Safety
    /// Nothing that was allocated in this region, or in a copy of it, may be used afterwards.
    pub(crate) unsafe fn free_all(self) {
        if self.bounds.depth[self.end as usize].get() == 0 {
            self.bounds.shrink(self.end, 0);
        }
    }

    /// The most bytes in use since the last call, and those in use now.
    pub(crate) fn end_phase(self) -> (usize, usize) {
        let used = self.bounds.used[0].get() + self.bounds.used[1].get();
        let peak = self.bounds.peak.replace(used);
        self.bounds.earlier_peak.update(|earlier| earlier.max(peak));
        (peak, used)
    }

    pub(crate) fn fuel(self) -> &'a Cell<u64> {
        &self.bounds.fuel
    }

    /// Pays for work on `items` instructions, nodes or words. The count must not depend on the
    /// host.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn burn(self, items: usize) -> Result {
        let left = self.fuel().get().checked_sub(items as u64);
        left.map(|left| self.fuel().set(left))
            .ok_or(fault!(OutOfFuel, "out of fuel"))
    }

    /// The bytes that a slice of `len` items takes.
    pub(crate) const fn bytes_for<T>(len: u64) -> u64 {
        let bytes = len.saturating_mul(size_of::<T>() as u64);
        bytes.saturating_add(bytes.wrapping_neg() % GRAIN as u64)
    }

    /// Moves `value` into the arena.
    pub fn boxed<T>(self, value: T) -> Result<&'a mut T> {
        self.boxed_with(|| value)
    }

    /// The same for a large value, which can then be made where it is to lie.
    #[inline(always)]
    pub fn boxed_with<T>(self, make: impl FnOnce() -> T) -> Result<&'a mut T> {
        let mut place = self.allocate::<T>(1)?;
        // SAFETY: the place is aligned, large enough, and ours alone for `'a`.
        unsafe {
            place.write(make());
            Ok(place.as_mut())
        }
    }

    /// A slice of `len` copies of `value`.
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub fn filled<T: Copy>(self, len: usize, value: T) -> Result<&'a mut [T]> {
        self.generated(len, |_| value)
    }

    /// A copy of `items`.
    pub fn copied<T: Copy>(self, items: &[T]) -> Result<&'a mut [T]> {
        self.generated(items.len(), |index| items[index])
    }

    /// A slice whose item at each index is `item(index)`.
    #[inline]
    pub fn generated<T>(self, len: usize, mut item: impl FnMut(usize) -> T) -> Result<&'a mut [T]> {
        let start = self.allocate::<T>(len)?;
        for index in 0..len {
            // SAFETY: the allocation has room for `len` items.
            unsafe { start.add(index).write(item(index)) };
        }
        // SAFETY: every item is initialized, and the memory is ours alone for `'a`.
        Ok(unsafe { NonNull::slice_from_raw_parts(start, len).as_mut() })
    }

    /// Uninitialized room for `len` items, which nothing else uses for `'a`.
    #[inline]
    fn allocate<T>(self, len: usize) -> Result<NonNull<T>> {
        const { assert!(align_of::<T>() <= GRAIN && !core::mem::needs_drop::<T>()) };
        Ok(self.take_items(len, size_of::<T>())?.cast())
    }

    /// Not generic, so that every item type shares one copy.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    fn take_items(self, len: usize, size: usize) -> Result<NonNull<u8>> {
        self.take(len.saturating_mul(size))
    }

    #[inline(never)]
    fn take(self, bytes: usize) -> Result<NonNull<u8>> {
        let Bounds {
            size,
            used,
            depth,
            peak,
            countdown,
            ..
        } = self.bounds;
        ensure!(
            depth[self.end as usize].get() == self.depth,
            Internal,
            "allocation in a covered scope"
        );
        let total = used[0].get() + used[1].get();
        let is_made_to_fail = INSPECTS && countdown.replace(countdown.get().saturating_sub(1)) == 1;
        if is_made_to_fail || bytes > size - total {
            return Err(OUT_OF_MEMORY);
        }
        let bytes = bytes.next_multiple_of(GRAIN);
        let before = used[self.end as usize].replace(used[self.end as usize].get() + bytes);
        peak.set(peak.get().max(total + bytes));
        let start = self.bounds.address(self.end, before, bytes);
        sanitizer::allow(start, bytes);
        // SAFETY: the free space is a multiple of the grain, so the rounded size still fits between
        // the two ends. An address within the buffer is not null.
        Ok(unsafe { NonNull::new_unchecked(start) })
    }

    /// Whether the next allocation would start right after the `bytes` bytes at `start`.
    fn can_extend(self, start: NonNull<u8>, bytes: usize) -> bool {
        let top = self.bounds.base.addr().get() + self.bounds.used[End::Low as usize].get();
        self.end == End::Low && start.addr().get() + bytes.next_multiple_of(GRAIN) == top
    }
}

#[cfg(test)]
mod tests;
