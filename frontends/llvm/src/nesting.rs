//! An explicit stack for nested types and constants.
//!
//! The text decides how deep they nest, and recursion could overflow a small stack. So each reader
//! of a nested construct keeps its state here, in room of a fixed size.

use dagling_core::error::{Fault, Result};
use dagling_core::{fault, limits};

/// The brackets that are open around the cursor.
pub struct Nest<T>(heapless::Vec<T, { limits::NESTING }>);

pub const TOO_DEEP: Fault = fault!(Limit, "nesting passes the limit of 256 levels");

impl<T> Nest<T> {
    pub const fn new() -> Self {
        Self(heapless::Vec::new())
    }

    pub fn enter(&mut self, level: T) -> Result {
        self.0.push(level).map_err(|_| TOO_DEEP)
    }

    pub fn innermost(&mut self) -> Option<&mut T> {
        self.0.last_mut()
    }

    pub fn leave(&mut self) -> Option<T> {
        self.0.pop()
    }
}
