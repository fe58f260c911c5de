//! The routines that generated code may call.

use core::fmt;

/// A routine of compiler-rt or of the C library. It displays as its usual name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Runtime(u16);

#[doc(hidden)]
impl Runtime {
    pub const fn raw(self) -> u16 {
        self.0
    }

    pub const fn from_raw(raw: u16) -> Self {
        Self(raw)
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("memcpy")
    }
}
