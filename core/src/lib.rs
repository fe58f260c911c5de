//! The target-independent half of dagling, a code generator that works in one buffer that the caller owns.
//!
//! Programs depend on `dagling-targets`, which re-exports all of this, and whose front page teaches it.
//!
//! What these pages show is stable. The hidden items serve the targets, the command and the tests, and change freely, as
//! does all that the features `alloc`, `assembly`, `inspect` and `text` add.

#![no_std]
#![deny(missing_docs)]
#![deny(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::todo, clippy::unreachable)]

#[cfg(feature = "alloc")]
extern crate alloc;

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod arena;
#[cfg(feature = "assembly")]
#[doc(hidden)]
pub mod assembly;
#[doc(hidden)]
pub mod cfg;
mod code;
mod compile;
#[doc(hidden)]
pub mod dag;
#[doc(hidden)]
pub mod debug;
#[doc(hidden)]
pub mod emit;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod eval;
#[doc(hidden)]
pub mod features;
#[doc(hidden)]
pub mod inspect;
#[doc(hidden)]
pub mod install;
#[doc(hidden)]
pub mod interpret;
#[doc(hidden)]
pub mod ir;
#[doc(hidden)]
pub mod legalize;
pub mod limits;
#[doc(hidden)]
pub mod mir;
mod options;
mod prepare;
mod profile;
#[doc(hidden)]
pub mod regalloc;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod select;
#[doc(hidden)]
pub mod support;
#[doc(hidden)]
pub mod target;
#[cfg(feature = "text")]
#[doc(hidden)]
pub mod text;

pub use arena::Arena;
pub use code::{Code, Referent, Relocation, Statistics};
pub use compile::compile;
#[cfg(feature = "debug")]
pub use debug::{LiveValue, SourceRange, StackMap, UnwindRow, UnwindRule, ValueLocation, VariableRange};
pub use error::{Error, ErrorKind, Phase};
#[doc(hidden)]
pub use inspect::{Event, INSPECTS};
pub use install::{Import, Installed, Installer, NativeTarget};
pub use interpret::{Host, Stop, interpret};
pub use ir::{
    Access, AtomicOp, Attributes, Block, Builder, Convention, Flags, FloatCondition, Function, IntCondition, Intrinsic,
    Opcode, Ordering, Param, Signature, StackProtector, Symbol, TailCall, ThreadLocalModel, Type, Value, Variable,
};
pub use options::{Level, Options, RelocationModel};
pub use profile::Profile;
pub use runtime::Runtime;
pub use target::Target;
