//! The parts of the `dagling` command. They are a library only so that tests can reach them, and are unstable.
//!
//! [`compile`] turns a text into an [`Image`](image::Image), which [`elf`] writes as an object, [`assembly`] prints
//! and [`load`] places in this process. For WebAssembly the image holds a [`wasm::Unit`], which writes itself.

#![doc(hidden)]

pub mod architecture;
pub mod assembly;
pub mod compile;
mod data;
mod debug;
mod diagnostics;
pub mod elf;
pub mod explain;
pub mod features;
mod functions;
pub mod image;
pub mod install;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod interpret;
mod linker_notes;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
pub mod load;
mod memory;
mod merging;
pub mod report;
mod stack_guard;
pub mod wasm;
