//! The C interface of dagling. The comments on its items go into `include/dagling.h`, which starts
//! with the contract that every caller keeps.

#![no_std]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::todo,
    clippy::unreachable
)]

#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(not(any(
    feature = "x86",
    feature = "aarch64",
    feature = "hexagon",
    feature = "riscv",
    feature = "thumb",
    feature = "wasm"
)))]
compile_error!("turn on the feature of at least one target");

mod builder;
mod code;
mod compiler;
#[cfg(feature = "ebpf")]
mod ebpf;
/// cbindgen:ignore
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod handle;
mod imports;
mod installed;
mod installer;
mod interpreter;
mod limits;
#[cfg(feature = "wasm")]
mod module;
mod operations;
mod options;
#[cfg(not(any(feature = "std", test)))]
mod panic;
mod signature;
mod size;
mod status;
mod string;
#[cfg(feature = "debug")]
mod tables;
mod target;
#[cfg(test)]
mod tests;
#[cfg(feature = "traps")]
mod traps;
#[allow(dead_code, reason = "only C names the commonest types")]
mod types;
