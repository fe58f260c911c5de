//! The parts of the `dagling` command. They are a library only so that tests can reach them, and
//! are unstable.
//!
//! [`compile`] reads a text as a [`program`], has `functions` compile each function, and gathers
//! the results. For an ELF target that gives an [`image`], which [`elf`] writes as an object or as
//! assembly and [`load`] places in this process. For WebAssembly it gives a [`wasm::Unit`], which
//! writes itself. All that differs between targets is data in [`architecture`].

#![doc(hidden)]

pub mod architecture;
mod assembler;
pub mod compile;
pub mod compiled;
mod debug;
mod directives;
pub mod ebpf;
pub mod elf;
pub mod explain;
pub mod features;
mod functions;
pub mod image;
pub mod install;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod interpret;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod load;
mod lsda;
mod memory;
mod merging;
mod placement;
pub mod program;
pub mod report;
pub mod settings;
mod spelling;
mod statements;
mod synthesize;
pub mod tools;
pub mod wasm;
