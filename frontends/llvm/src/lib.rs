//! A reader of LLVM IR text for the dagling code generator, as clang 14 to 22 and rustc write it.
//! Its interface is unstable.
//!
//! Attribute groups, metadata and named types may follow their uses, so reading has three passes.
//! [`Outline::scan`] finds where each top-level entity lies, [`Module::new`] reads everything but
//! the bodies of functions, and [`FunctionReader::read`] feeds one body to a
//! [`Builder`](dagling_core::Builder). Only the function's IR goes in the arena. All else is on the
//! heap, most of it in a [`Bump`] that lasts as long as the module.
//!
//! No text can make the reader recurse, and whatever a text asks for is honoured, known to change
//! nothing, or refused. Inside the crate an error is a bare `Fault`, whose place is wherever the
//! cursor was left; it leaves the crate as a [`TextError`].

#![no_std]
#![deny(missing_docs)]
#![forbid(unsafe_code)]
#![deny(
    clippy::unwrap_used,
    clippy::expect_used,
    clippy::panic,
    clippy::todo,
    clippy::unreachable
)]

extern crate alloc;

mod aggregates;
mod attributes;
mod conventions;
mod cursor;
mod error;
mod flags;
mod function;
mod globals;
mod handlers;
mod inert;
mod layout;
mod linker_notes;
mod map;
mod metadata;
mod mnemonics;
mod module;
mod nesting;
mod numbers;
mod outline;
mod types;

pub use attributes::SectionKind;
pub use bumpalo::Bump;
pub use conventions::ArmVariant;
pub use error::TextError;
pub use flags::{GuardFlags, ModuleFlags};
pub use function::{
    AssemblyArgument, AssemblyCall, Choice, Constraint, Description, FlaggedCall, FunctionReader,
    NO_ASSEMBLER, NO_SEGMENTS, Nonlocal, Operand, Role, TargetHooks,
};
pub use globals::{
    Comdat, Contents, Data, DataRelocation, Global, GlobalId, LabelId, Linkage, Patchable, Place,
    Storage, Structor, Visibility,
};
pub use handlers::{Clause, Handlers, TypeInfo};
pub use linker_notes::{LinkerNote, LinkerNoteKind};
pub use metadata::{Field, Metadata, NodeId};
pub use module::{Module, words_of_assembly};
pub use outline::Outline;
