//! The meaning of every pure operation. Unstable.

pub mod bits;
