//! Objects in the caller's memory, and the checks on pointers from C.
//!
//! The library has no heap, so a compiler, an installer or a module lies at the front of memory that C
//! provides, and works in the rest. Each starts with a mark made from its kind and its own address.
//! A pointer to another kind of handle, to a copy, or to other memory then gives an error, and is
//! not followed.

use core::ffi::{CStr, c_char};
use core::mem::MaybeUninit;

use crate::status::{DaglingStatus, Failure, NULL, Result, invalid};

/// What is left of the memory that C gave to a handle. It lasts as long as the handle is used.
pub struct Memory(&'static mut [MaybeUninit<u8>]);

impl Memory {
    /// # Safety
    /// `start` is null, or its `size` bytes are ours for as long as anything that is put in them is
    /// used.
    pub unsafe fn new(start: *mut core::ffi::c_void, size: usize) -> Result<Self> {
        if start.is_null() {
            return Err(NULL);
        }
        // SAFETY: our caller vouches for the bytes.
        unsafe { slice_mut(start.cast(), size) }.map(Self)
    }

    /// Takes the room for a `T` from the front.
    pub fn take<T>(&mut self) -> Result<&'static mut MaybeUninit<T>> {
        let skipped = self.0.as_ptr().addr().wrapping_neg() % align_of::<T>();
        let room = self.0.split_off_mut(..skipped + size_of::<T>());
        let room = room.ok_or(Failure::Own(DaglingStatus::OutOfMemory, "out of memory"))?;
        // SAFETY: the bytes are aligned, enough for a `T`, and no longer part of `self`.
        Ok(unsafe { &mut *room[skipped..].as_mut_ptr().cast() })
    }

    /// Takes `len` zeros from the front.
    #[cfg(feature = "ebpf")]
    pub fn take_zeros(&mut self, len: usize) -> Option<&'static mut [u8]> {
        let bytes = self.0.split_off_mut(..len)?;
        bytes.fill(MaybeUninit::new(0));
        // SAFETY: each was just written.
        Some(unsafe { bytes.assume_init_mut() })
    }

    #[cfg(feature = "ebpf")]
    pub fn into_rest(self) -> &'static mut [MaybeUninit<u8>] {
        self.0
    }

    /// Makes an arena of the rest.
    pub fn into_arena(mut self) -> Result<&'static mut dagling_targets::Arena<'static>> {
        Ok(self.take()?.write(dagling_targets::Arena::new(self.0)))
    }
}

/// The state behind one kind of handle.
pub trait Kind: Sized + 'static {
    /// Differs between kinds.
    const MARK: usize;
}

#[repr(C)]
pub struct Marked<T> {
    /// The kind's mark mixed with the address, so that a copy is no handle either.
    mark: usize,
    pub failure: Option<Failure>,
    pub state: T,
}

impl<T: Kind> Marked<T> {
    /// Takes the room for a handle from `memory`, and has `make` fill it with the rest.
    pub fn create(mut memory: Memory, make: impl FnOnce(Memory) -> Result<T>) -> Result<*mut Self> {
        // If `make` fails, it may have overwritten what an older handle here points to, so that
        // loses its mark.
        let place = memory.take::<Self>()?;
        *place = MaybeUninit::zeroed();
        let mark = T::MARK ^ place.as_ptr().addr();
        Ok(place.write(Self {
            mark,
            failure: None,
            state: make(memory)?,
        }))
    }

    /// # Safety
    /// `pointer` is null, misaligned or readable, and nothing else uses the handle for `'h`.
    pub unsafe fn open<'h>(pointer: *mut Self) -> Result<&'h mut Self> {
        // SAFETY: our caller vouches for the pointer, which `check` finds to be that of a handle.
        unsafe { Self::check(pointer).map(|()| &mut *pointer) }
    }

    /// Succeeds if there is a handle of this kind at `pointer`.
    ///
    /// # Safety
    /// `pointer` is null, misaligned or readable.
    pub unsafe fn check(pointer: *const Self) -> Result {
        if pointer.is_null() {
            return Err(NULL);
        }
        // SAFETY: the pointer is readable, and only `create` writes this mark at this address.
        let is_marked = pointer.is_aligned()
            && unsafe { pointer.cast::<usize>().read() } == T::MARK ^ pointer.addr();
        is_marked.then_some(()).ok_or(Failure::Own(
            DaglingStatus::BadHandle,
            "the memory does not hold a handle of this kind",
        ))
    }

    /// Runs `step` unless something failed before, and keeps its failure.
    pub fn attempt<R>(&mut self, step: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        self.failure.map_or(Ok(()), Err)?;
        step(&mut self.state).inspect_err(|&failure| self.failure = Some(failure))
    }
}

/// The start of `count` items, which may be null if there are none.
fn checked<T>(start: *mut T, count: usize) -> Result<*mut T> {
    match count {
        0 => Ok(core::ptr::dangling_mut()),
        _ if start.is_null() => Err(NULL),
        _ if !start.is_aligned() || core::alloc::Layout::array::<T>(count).is_err() => {
            Err(invalid("an array is misaligned, or longer than memory"))
        }
        _ => Ok(start),
    }
}

/// # Safety
/// `start` is null, or has `count` items that do not change for `'s`.
pub unsafe fn slice<'s, T>(start: *const T, count: usize) -> Result<&'s [T]> {
    // SAFETY: `checked` and our caller vouch for the items between them.
    checked(start.cast_mut(), count)
        .map(|start| unsafe { core::slice::from_raw_parts(start, count) })
}

/// # Safety
/// `start` is null, or has `count` items that nothing else uses for `'s`.
pub unsafe fn slice_mut<'s, T>(start: *mut T, count: usize) -> Result<&'s mut [T]> {
    // SAFETY: `checked` and our caller vouch for the items between them.
    checked(start, count).map(|start| unsafe { core::slice::from_raw_parts_mut(start, count) })
}

/// # Safety
/// `start` is null, or a string that does not change for `'s`.
pub unsafe fn text<'s>(start: *const c_char) -> Result<&'s str> {
    if start.is_null() {
        return Err(NULL);
    }
    // SAFETY: our caller vouches for the string.
    let string = unsafe { CStr::from_ptr(start) };
    string.to_str().map_err(|_| invalid("a name is not UTF-8"))
}

/// Writes `value` to `place`, unless that is null.
pub fn tell<T>(place: Option<&mut MaybeUninit<T>>, value: T) {
    if let Some(place) = place {
        place.write(value);
    }
}
