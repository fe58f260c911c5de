//! Failures inside the compiler. Unstable, apart from [`ErrorKind`].
//!
//! Almost every function here can fail, if only because the arena is full, so a failure must be
//! cheap to return. A [`Fault`] is one pointer to a constant kind and message. It becomes the
//! public [`Error`](crate::Error) where the phase is known.

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ErrorKind {
    /// The arena is too small for this function.
    OutOfMemory,
    /// The function takes more work than its [fuel](crate::Options::fuel) allows.
    OutOfFuel,
    /// The output buffer, or the memory to install in, is too small.
    OutputFull,
    /// The input passes one of the [limits](crate::limits).
    Limit,
    /// The input is malformed.
    Invalid,
    /// The input is well formed, but the target cannot express it.
    Unsupported,
    /// The caller has no address for something that the code uses.
    Unresolved,
    /// An address is too far from its use, or beyond those that the target has.
    OutOfRange,
    /// A fault in dagling, caught before it became wrong code.
    Internal,
    /// The callback that writes installed code reported a failure.
    WriteFailed,
}

/// The constant part of an error.
#[derive(Debug, PartialEq, Eq)]
pub struct Cause(pub ErrorKind, pub &'static str);

/// An error in flight. One pointer, so that a `Result` comes back in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault(pub &'static Cause);

pub type Result<T = (), E = Fault> = core::result::Result<T, E>;

/// Makes a [`Fault`] from an [`ErrorKind`] and a message. Unstable.
#[doc(hidden)]
#[macro_export]
macro_rules! fault {
    ($kind:ident, $message:expr) => {
        $crate::error::Fault(&$crate::error::Cause(
            $crate::error::ErrorKind::$kind,
            $message,
        ))
    };
}

/// Returns a [`Fault`] unless the condition holds. Unstable.
#[doc(hidden)]
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $kind:ident, $message:expr) => {
        if !$condition {
            return Err($crate::fault!($kind, $message));
        }
    };
}

/// For an encoder that is asked to move between two spill slots, which allocation never does.
pub const MOVE_WITHIN_MEMORY: Fault =
    fault!(Internal, "a move goes from one spill slot to another");
