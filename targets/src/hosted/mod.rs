//! What a host with an operating system needs to run its own output: the `std` feature.

#[cfg(dagling_has_host)]
mod jit;
mod mapping;

#[cfg(dagling_has_host)]
pub use jit::{Jit, JitFunction};
pub use mapping::Mapping;
