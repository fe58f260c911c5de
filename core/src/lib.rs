//! The target-independent half of dagling, a code generator that works in one buffer that the
//! caller owns.
//!
//! Programs depend on `dagling-targets`, which re-exports all of this, and whose front page teaches
//! it.
//!
//! What these pages show is stable. The hidden items serve the targets, the command and the tests,
//! and change freely, as does all that the features `assembly`, `inspect` and `llvm-ir` add.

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

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod arena;
#[doc(hidden)]
pub mod assembler;
mod backend;
#[doc(hidden)]
pub mod baseline;
#[doc(hidden)]
pub mod code;
mod compile;
#[doc(hidden)]
pub mod dag;
mod emit;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod inspect;
#[doc(hidden)]
pub mod install;
#[doc(hidden)]
pub mod ir;
pub mod limits;
#[doc(hidden)]
pub mod lower;
#[doc(hidden)]
pub mod mir;
mod optimize;
mod options;
#[doc(hidden)]
pub mod regalloc;
mod stored;
#[doc(hidden)]
pub mod support;
#[doc(hidden)]
pub mod target;

pub use arena::Arena;
pub use backend::{BaselineTarget, Target};
#[cfg(feature = "exceptions")]
pub use code::tables::CallSite;
#[cfg(feature = "debug")]
pub use code::tables::{
    LiveValue, SourceRange, StackMap, UnwindRow, UnwindRule, ValueLocation, VariableRange,
};
pub use code::{Code, Referent, Relocation, RelocationModel, Statistics};
pub use compile::{compile, compile_baseline};
pub use error::ErrorKind;
#[doc(hidden)]
pub use inspect::Event;
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", not(any(target_vendor = "apple", windows))),
    all(target_arch = "arm", target_os = "none"),
    all(
        any(target_arch = "riscv32", target_arch = "riscv64"),
        any(target_os = "none", target_os = "linux")
    )
))]
pub use install::cache::flush_instructions;
pub use install::{Import, Installed, Installer, NativeTarget, redirect};
#[cfg(feature = "exceptions")]
pub use ir::Exception;
pub use ir::interpret::{Host, Stop, interpret};
#[cfg(feature = "raw")]
pub use ir::raw::{RawInstruction, Register};
pub use ir::runtime::Runtime;
#[cfg(feature = "traps")]
pub use ir::traps::{Base, Caught, GlobalValue, StackLimit, TrapCode, TrapExit};
pub use ir::{
    Access, AtomicOp, Attributes, Block, Builder, Convention, Error, Flags, FloatCondition,
    Function, IntCondition, Intrinsic, Opcode, Ordering, Param, Phase, Profile, Signature, Size,
    StackProtector, Symbol, TailCall, ThreadLocalModel, Type, Value, Variable,
};
#[doc(hidden)]
pub use optimize::{Machine, PASS_COUNT};
pub use optimize::{OptimizerTarget, optimize};
pub use options::{Level, Options};
#[doc(hidden)]
pub use support::INSPECTS;
