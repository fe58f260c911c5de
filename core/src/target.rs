//! What the core asks of a target.

/// A processor and its ABI. Only dagling's own targets implement it.
pub trait Target {}
