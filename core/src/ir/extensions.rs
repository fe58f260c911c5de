//! What a function may ask of its frame beyond its convention, as C compilers offer it to firmware
//! and kernels.
//!
//! Without the `extensions` feature the accessor gives the default, so all code that depends on
//! them is dropped.

use super::Attributes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions {
    /// It has no prologue and no epilogue, and compiling fails if it needs a frame.
    pub is_naked: bool,
    /// Some [statement](super::statement) names more registers than an instruction holds.
    pub has_wide_statement: bool,
}

impl Extensions {
    /// All that it and `other` ask for.
    pub fn with(self, other: Self) -> Self {
        Self {
            is_naked: self.is_naked | other.is_naked,
            has_wide_statement: self.has_wide_statement | other.has_wide_statement,
        }
    }
}

#[doc(hidden)]
impl Attributes {
    #[inline(always)]
    pub fn extensions(&self) -> Extensions {
        #[cfg(feature = "extensions")]
        return self.extensions;
        #[cfg(not(feature = "extensions"))]
        Extensions::default()
    }
}
