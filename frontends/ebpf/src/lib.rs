//! A safe eBPF JIT for firmware and kernels: bytes in, a function out, with no heap.
//!
//! | Step | Call |
//! |---|---|
//! | Check raw instructions, or link a program of an ELF object | [`Program::new`], [`Object::link`] |
//! | Compile it | [`Program::install`] in your own buffers, or with the `std` feature `Program::jit` |
//! | Run it on the [`Region`]s that you grant | [`Executable::run`] |
//!
//! Whatever its bytes, a program touches only its own stack and those regions, calls only your
//! [`Helpers`], and ends within its budget. Anything else is a [`Fault`] that names the instruction.
//! `docs/ebpf.md` has a tutorial, and says what is not covered.

#![no_std]
#![deny(missing_docs)]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::todo,
    clippy::unreachable
)]

#[cfg(feature = "std")]
extern crate std;

mod classes;
mod context;
mod error;
mod executable;
mod flow;
mod helpers;
mod instruction;
mod interpret;
mod maps;
mod memory;
mod object;
mod program;
mod translate;

pub use error::{Error, Fault, FaultKind};
pub use executable::Executable;
#[cfg(feature = "std")]
pub use executable::Tier;
pub use helpers::{Environment, Helpers};
pub use instruction::{Helper, Reference};
pub use maps::ArrayMaps;
pub use memory::{MOST_REGIONS, Memory, Region};
pub use object::{Data, Import, MapDefinition, Object};
pub use program::{FRAME_BYTES, MOST_FRAMES, MOST_INSTRUCTIONS, Program};
pub use translate::{Config, SIGNATURE, arena_bytes};
