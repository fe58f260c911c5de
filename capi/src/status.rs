//! Error codes and messages.

use core::ffi::c_char;

use dagling_targets::{Error, ErrorKind};

use crate::handle::slice_mut;
use crate::string::write_string;

/// What went wrong. Later versions may add codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum DaglingStatus {
    /// Nothing.
    Ok,
    /// A pointer is null.
    NullPointer,
    /// The memory of a handle does not hold one.
    BadHandle,
    /// The input is malformed, or a call comes out of turn. A value, block or variable that does
    /// not exist is such.
    Invalid,
    /// The target cannot express the input, or the library was built without the target.
    Unsupported,
    /// The input passes a limit.
    Limit,
    /// The memory of the handle is too small.
    OutOfMemory,
    /// The function takes more work than its fuel allows.
    OutOfFuel,
    /// The output buffer, or the memory to install in, is too small.
    OutputFull,
    /// The callback has no address for something that the code uses.
    Unresolved,
    /// An address is too far from its use, or beyond those that the target has.
    OutOfRange,
    /// A fault in dagling, caught before it became wrong code.
    Internal,
    /// The callback that writes installed code reported a failure.
    WriteFailed,
}

#[derive(Clone, Copy)]
pub enum Failure {
    Own(DaglingStatus, &'static str),
    Library(Error),
}

/// cbindgen:ignore
pub type Result<T = (), E = Failure> = core::result::Result<T, E>;

pub(crate) const NULL: Failure = Failure::Own(DaglingStatus::NullPointer, "a pointer is null");

pub(crate) const LACKING_FEATURE: Failure = Failure::Own(
    DaglingStatus::Unsupported,
    "the library was built without a feature",
);

pub const fn invalid(message: &'static str) -> Failure {
    Failure::Own(DaglingStatus::Invalid, message)
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Library(error.without_location())
    }
}

impl From<Result> for DaglingStatus {
    fn from(outcome: Result) -> Self {
        match outcome {
            Ok(()) => Self::Ok,
            Err(Failure::Own(status, _)) => status,
            Err(Failure::Library(error)) => match error.kind() {
                ErrorKind::Invalid => Self::Invalid,
                ErrorKind::Unsupported => Self::Unsupported,
                ErrorKind::Limit => Self::Limit,
                ErrorKind::OutOfMemory => Self::OutOfMemory,
                ErrorKind::OutOfFuel => Self::OutOfFuel,
                ErrorKind::OutputFull => Self::OutputFull,
                ErrorKind::Unresolved => Self::Unresolved,
                ErrorKind::OutOfRange => Self::OutOfRange,
                ErrorKind::WriteFailed => Self::WriteFailed,
                _ => Self::Internal,
            },
        }
    }
}

/// Writes the message of `outcome` to `buffer`, unless that is null.
///
/// # Safety
/// `buffer` is null or has `size` bytes.
pub unsafe fn report(outcome: Result, buffer: *mut c_char, size: usize) -> DaglingStatus {
    // SAFETY: our caller vouches for the buffer.
    let buffer = unsafe { slice_mut(buffer.cast::<u8>(), size) }.unwrap_or_default();
    match outcome {
        Ok(()) => write_string(buffer, &""),
        Err(Failure::Own(_, message)) => write_string(buffer, &message),
        Err(Failure::Library(error)) => write_string(buffer, &error),
    }
    outcome.into()
}
