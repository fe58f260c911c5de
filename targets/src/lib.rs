//! A code generator for x86-64, AArch64, RISC-V, Thumb-2, WebAssembly and Hexagon that needs no heap
//! and no operating system.
//!
//! A [`Builder`] makes one [`Function`] in an [`Arena`], over any bytes of yours. [`compile`] turns
//! that into [`Code`] for a [`Target`]. An [`Installer`] places any number of those in memory, or a
//! `WasmModule` makes a module of them.
//!
//! ```
//! use core::mem::MaybeUninit;
//! use dagling_targets::{Arena, Builder, Installer, Options, Param, Signature, Symbol, X86, compile};
//!
//! let (mut working, mut output) = ([MaybeUninit::uninit(); 16 << 10], [0; 256]);
//! let (mut arena, target) = (Arena::new(&mut working), X86::default());
//!
//! // The builder keeps its first failure, and `finish` reports it.
//! let mut b = Builder::new(&mut arena, &Signature::new(&[Param::I64], &[Param::I64]));
//! let x = b.param(0);
//! let square = b.mul(x, x);
//! b.ret(&[square]);
//! let code = compile(b.finish()?, &target, &Options::default(), &mut output)?;
//!
//! // You choose the numbers of symbols, and the address at which `memory` is to run.
//! let (symbol, mut memory) = (Symbol::new(0).unwrap(), [0; 256]);
//! let mut installer = Installer::new(&mut arena, &target);
//! installer.function(symbol, &code);
//! let installed = installer.install(&mut memory, 0x8000, |_import| None)?;
//!
//! assert_eq!(installed.address_of(symbol), Some(0x8000));
//! assert!(memory.starts_with(code.text()));
//! # Ok::<(), dagling_targets::Error>(())
//! ```
//!
//! Making the memory executable is yours, and so is a call of `flush_instructions`. With the `std`
//! feature, a `Jit` takes all these steps at once. Running out of anything is an [`Error`], never a
//! panic:
//!
//! ```
//! use dagling_targets::{Arena, Builder, ErrorKind, Signature};
//!
//! let mut arena = Arena::new(&mut []);
//! let mut b = Builder::new(&mut arena, &Signature::new(&[], &[]));
//! b.ret(&[]);
//! assert_eq!(b.finish().err().map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
//! ```
//!
//! # Features
//!
//! | Feature | Gives | Default |
//! |---|---|---|
//! | `x86`, `aarch64`, `riscv`, `thumb`, `wasm`, `hexagon` | The target `X86`, `AArch64`, `RiscV`, `Thumb`, `Wasm` or `Hexagon` | on |
//! | `simd` | Vector instructions. Without it, vectors are computed lane by lane | on |
//! | `speed` | Compiles faster to the same code, for more flash | on |
//! | `debug` | Tables of sources, variables, unwind rules and stack maps | off |
//! | `exceptions` | Calls that unwind to landing pads. It includes `debug` and `raw` | off |
//! | `traps` | Trap codes, leaving to the host, and stack limits. It includes `raw` | off |
//! | `raw` | Pinned registers and raw instructions | off |
//! | `blinding` | Constant blinding, and values that no phase sees through | off |
//! | `defmt` | `defmt::Format` for errors and statistics | off |
//! | `std` | `Jit` and `Mapping`, which map, protect and flush code on an operating system | off |
//!
//! # Stability
//!
//! What these pages show keeps working in later releases. Hidden items change freely, and so do the
//! features `assembly`, `inspect` and `intrinsics`, which serve the `dagling` command.

#![no_std]
#![deny(missing_docs)]
#![deny(unsafe_code)]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::todo,
    clippy::unreachable
)]

#[doc(inline)]
pub use dagling_core::*;

#[macro_use]
mod shared;

#[cfg(feature = "std")]
#[allow(unsafe_code, reason = "it maps and protects pages")]
mod hosted;
#[cfg(feature = "std")]
pub use hosted::Mapping;
#[cfg(all(feature = "std", dagling_has_host))]
pub use hosted::{Jit, JitFunction};

// The list of targets. It is no macro, because rustfmt would not find modules that a macro
// declares.

#[cfg(feature = "aarch64")]
mod aarch64;
#[cfg(feature = "aarch64")]
pub use aarch64::AArch64;

#[cfg(feature = "hexagon")]
mod hexagon;
#[cfg(feature = "hexagon")]
pub use hexagon::Hexagon;

#[cfg(feature = "riscv")]
mod riscv;
#[cfg(feature = "riscv")]
pub use riscv::RiscV;

#[cfg(feature = "thumb")]
mod thumb;
#[cfg(feature = "thumb")]
pub use thumb::Thumb;

#[cfg(feature = "wasm")]
#[doc(hidden)]
pub mod wasm;
#[cfg(feature = "wasm")]
pub use wasm::{Wasm, WasmModule};

#[cfg(feature = "x86")]
mod x86;
#[cfg(feature = "x86")]
pub use x86::X86;

/// Declares `HOST` for each kind of host. `build.rs` says which this one is, and its float ABI.
macro_rules! hosts {
    ($($name:literal: $Target:ident),*) => {$(
        /// The processor, features and ABI that this program was built for.
        ///
        /// It exists only if that target's feature is on, and dagling has the program's ABI. It
        /// lacks those of Windows, UEFI and Apple's AArch64, and cannot tell that of a RISC-V target
        /// that is not built into Rust.
        #[cfg(all(feature = $name, dagling_host = $name))]
        pub const HOST: $Target = $Target::HOST;
    )*};
}

hosts!("x86": X86, "aarch64": AArch64, "riscv": RiscV, "thumb": Thumb, "hexagon": Hexagon);
