//! The IR: SSA instructions of 16 bytes in one dense array. Unstable, apart from what the crate's
//! root re-exports.
//!
//! A value is the index of the instruction that makes it, so a table about values is a plain array.
//! The [`Builder`] is the only way to make a [`Function`], and verifies it, so every later phase
//! may trust its types and its dominance.

pub(crate) mod aliases;
pub mod analysis;
pub mod annotations;
mod builder;
mod conventions;
mod detail;
mod error;
pub mod eval;
mod exceptions;
mod extensions;
mod function;
mod inst;
pub mod interpret;
mod intrinsic;
mod opcode;
mod print;
mod profile;
mod protector;
pub mod raw;
pub mod runtime;
mod signature;
mod size;
pub mod statement;
pub mod traps;
mod types;
mod value;
pub(crate) mod variables;
pub(crate) mod verify;

pub use builder::Builder;
pub use conventions::{ConventionKind, ConventionNeeds};
pub(crate) use detail::CLASS_FLAGS;
pub use detail::{
    Access, AtomicOp, Flags, FloatCondition, GuardBase, IntCondition, Ordering, ThreadLocalAccess,
    ThreadLocalModel,
};
pub use error::{Error, Phase};
#[cfg(feature = "exceptions")]
pub use exceptions::Exception;
pub use extensions::{Cleared, Extensions, Interrupt};
pub use function::{Attributes, BlockData, CallSite, Edge, Function, SlotData, UNDEFINED_LANE};
pub use inst::{
    Binary, Choice, Insertion, Inst, Merge, MultiWay, PointerSum, TwoWay, Unwinding, Write,
};
pub use intrinsic::{Intrinsic, Particulars, Program};
pub use opcode::{Effect, Opcode, Shape};
pub use print::Lines;
pub use profile::Profile;
pub use protector::{SlotRisk, StackGuard, StackProtector};
pub use signature::{Convention, Extension, Param, Purpose, Signature, TailCall};
pub use size::Size;
pub use types::{FloatFormat, Type};
pub use value::{Block, Slot, Symbol, Value, Variable};
