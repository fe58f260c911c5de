//! The third pass: the body of one function, fed to a [`Builder`](dagling_core::Builder).
//!
//! dagling's IR has no aggregates, so a struct or an array value is flattened into its scalars and
//! vectors, called its *leaves*. Each instruction is built as it is read, with no tree in between;
//! a name that is used before its definition gets a placeholder, which the definition then binds.
//!
//! `reader` holds the tables, `body` reads statements, and each other file reads one family of
//! instructions.

mod addresses;
mod assembly;
mod atomics;
mod body;
mod calls;
mod comparisons;
mod constraints;
mod empty_assembly;
#[cfg(feature = "exceptions")]
mod exceptions;
#[cfg(feature = "exceptions")]
mod funclets;
mod hooks;
mod instructions;
mod intrinsics;
mod locals;
mod memory;
mod nonlocal;
mod operands;
mod outside_memory;
mod phis;
mod protector;
mod reader;
mod records;
mod segments;
mod sites;
mod swift;
mod terminators;
mod thread_locals;
mod traps;
mod updates;
mod windows;
#[cfg(not(feature = "exceptions"))]
mod without_exceptions;

pub use assembly::NO_ASSEMBLER;
pub use constraints::{Choice, Constraint, Role};
pub use hooks::{AssemblyArgument, AssemblyCall, Nonlocal, TargetHooks};
pub use reader::{FlaggedCall, FunctionReader};
pub use records::{Description, Operand};
pub use segments::NO_SEGMENTS;
