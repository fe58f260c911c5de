//! What a function that runs untrusted input is given: trap codes, a way out, and a stack limit.

use core::num::NonZeroU32;

use super::raw::Register;
use super::{Symbol, Value};

/// Says why a function trapped. The numbers are the caller's to choose, but zero is no trap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[repr(transparent)]
pub struct TrapCode(NonZeroU32);

impl TrapCode {
    /// The code `number`, unless that is zero.
    pub const fn new(number: u32) -> Option<Self> {
        match NonZeroU32::new(number) {
            Some(number) => Some(Self(number)),
            None => None,
        }
    }

    /// The number given to [`new`](Self::new).
    pub const fn get(self) -> u32 {
        self.0.get()
    }
}

/// What a [`GlobalValue`] starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Base {
    /// The parameter at this position. It must be a pointer that arrives in a register.
    Param(u16),
    /// A register that the target's profile [reserves](crate::Profile::reserving).
    Pinned(Register),
    /// The address of a symbol.
    Symbol(Symbol),
}

/// A pointer that a function can compute anywhere, even before it has a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GlobalValue {
    pub(crate) base: Base,
    pub(crate) offset: i16,
    pub(crate) is_loaded: bool,
}

impl GlobalValue {
    /// `base + offset`.
    pub const fn new(base: Base, offset: i16) -> Self {
        Self {
            base,
            offset,
            is_loaded: false,
        }
    }

    /// The pointer in memory at `base + offset`, which is aligned. It is read anew each time.
    pub const fn loaded(base: Base, offset: i16) -> Self {
        Self {
            base,
            offset,
            is_loaded: true,
        }
    }
}

/// How far down a function may take the stack.
///
/// The function checks it before it writes to its frame, and before each dynamic allocation. What
/// it calls in the host or the runtime is not counted, and neither are interrupts. So leave them
/// room below the limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StackLimit {
    pub(crate) lowest: GlobalValue,
    pub(crate) overflow: TrapCode,
}

impl StackLimit {
    /// The function traps with `overflow` rather than take stack below the address `lowest`.
    pub const fn new(lowest: GlobalValue, overflow: TrapCode) -> Self {
        Self { lowest, overflow }
    }
}

/// What [`Builder::call_catching`](crate::Builder::call_catching) gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Caught {
    /// An `i32`: the number of the trap's code, or zero if the call returned.
    pub code: Value,
    /// The call's first result, as [`Builder::call`](crate::Builder::call) gives it. After a trap,
    /// all its results are poison.
    pub result: Value,
}

/// The way back from a trap to the innermost
/// [`call_catching`](crate::Builder::call_catching) that was given it.
///
/// Generated code fills it in, and restores it when that call is over. It takes 32 bytes on every
/// target. Each thread needs its own.
#[derive(Debug, Default)]
#[repr(C, align(8))]
pub struct TrapExit([u64; 4]);

impl TrapExit {
    /// One that leads nowhere yet.
    pub const fn new() -> Self {
        Self([0; 4])
    }

    /// Where a fault handler has the program resume, in order to leave with a trap. None if no call
    /// is catching.
    ///
    /// That code is a C function which never returns. Its arguments are the exit's address and the
    /// number of the code, and it needs no other register to be right. On Thumb, the address has its
    /// low bit set.
    pub const fn resume_address(&self) -> Option<usize> {
        match self.0[Self::RESUME as usize / 8] as usize {
            0 => None,
            address => Some(address),
        }
    }

    /// Leaves with `code`, from a function of the host that generated code has called. It returns
    /// only if no call is catching.
    ///
    /// # Safety
    /// `exit` must be valid, and only code on this thread's stack may have filled it in. The frames
    /// that are left behind must need nothing done, as for `longjmp`.
    #[allow(unsafe_code)]
    pub unsafe fn leave(exit: *mut Self, code: TrapCode) {
        // SAFETY: the caller vouches for the pointer.
        let Some(address) = unsafe { &*exit }.resume_address() else {
            return;
        };
        let address = core::ptr::with_exposed_provenance::<()>(address);
        // SAFETY: only `call_catching` stores an address there, which is that of such a function.
        let resume: extern "C" fn(*mut Self, u32) -> ! = unsafe { core::mem::transmute(address) };
        resume(exit, code.get())
    }
}

/// The offsets of its fields. Each holds a pointer, in its low bytes.
impl TrapExit {
    pub(crate) const RESUME: i32 = 0;
    pub(crate) const STACK_POINTER: i32 = 8;
    pub(crate) const FRAME_POINTER: i32 = 16;
    pub(crate) const BASE_POINTER: i32 = 24;
}
