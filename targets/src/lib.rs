//! The targets of dagling, one feature each, and everything in `dagling-core`.

#![no_std]
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::todo, clippy::unreachable)]

pub use dagling_core::*;

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "hexagon")]
mod hexagon;
#[cfg(feature = "wasm")]
#[doc(hidden)]
pub mod wasm;
#[cfg(feature = "x86")]
mod x86;

#[cfg(feature = "aarch64")]
pub use aarch64::AArch64;
#[cfg(feature = "hexagon")]
pub use hexagon::Hexagon;
#[cfg(feature = "wasm")]
pub use wasm::{Wasm, WasmModule};
#[cfg(feature = "x86")]
pub use x86::X86;
