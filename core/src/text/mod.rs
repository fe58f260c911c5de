//! A reader for LLVM IR text, as clang 14 to 22 and rustc write it. Unstable.
//!
//! Attribute groups, metadata and named types may follow their uses, so reading has three steps. [`Outline::scan`]
//! finds where each top-level entity lies, [`Module::new`] reads everything but the bodies of functions, and
//! [`FunctionReader::read`] feeds one body to a [`Builder`](crate::Builder). Only the function's IR goes in the arena;
//! all else is in a bump that lasts as long as the module.
//!
//! Inside, an error is a bare `Fault`, and its place is wherever the cursor was left.

mod addresses;
mod aggregates;
mod assembly;
mod atomics;
mod attributes;
mod body;
mod calls;
mod constants;
mod constraints;
mod cursor;
mod data;
mod error;
mod flags;
mod globals;
mod inert;
mod instructions;
mod intrinsics;
mod layout;
mod linker_notes;
mod locals;
mod map;
mod memory;
mod metadata;
mod mnemonics;
mod module;
mod numbers;
mod operands;
mod outline;
mod outside_memory;
mod phis;
mod protector;
mod reader;
mod records;
mod sites;
mod symbols;
mod terminators;
mod thread_locals;
mod traps;
mod types;
mod updates;

pub use bumpalo::Bump;
pub use error::TextError;
pub use flags::{GuardFlags, ModuleFlags};
pub use globals::{
    Comdat, Contents, Data, DataRelocation, Global, GlobalId, LabelId, Linkage, Place, Storage, Structor, Visibility,
};
pub use linker_notes::{LinkerNote, LinkerNoteKind};
pub use metadata::{Field, Metadata, NodeId};
pub use module::Module;
pub use outline::Outline;
pub use reader::{FlaggedCall, FunctionReader};
pub use records::{Description, Operand};

use bumpalo::collections::Vec;
use map::Map;

/// What is open around the cursor, in place of recursion.
struct Nest<T>(heapless::Vec<T, { crate::limits::NESTING }>);

const TOO_DEEP: crate::error::Fault = crate::fault!(Limit, "nesting passes the limit of 256 levels");

impl<T> Nest<T> {
    const fn new() -> Self {
        Self(heapless::Vec::new())
    }

    fn enter(&mut self, level: T) -> crate::error::Result {
        self.0.push(level).map_err(|_| TOO_DEEP)
    }

    fn innermost(&mut self) -> Option<&mut T> {
        self.0.last_mut()
    }

    fn leave(&mut self) -> Option<T> {
        self.0.pop()
    }
}
