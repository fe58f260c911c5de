//! What a target describes: data and traits, with no algorithm behind them. Unstable.
//!
//! Every phase above this layer is written once, and asks the target for what differs.
//!
//! | Part | Says | Is read by |
//! |---|---|---|
//! | [`Isa`] | Registers, calling convention, address modes | Lowering and selection |
//! | [`legality`] | Which operations exist at which types | Preparation and the legalizer |
//! | [`patterns`], [`predicates`] | Which instructions compute which trees of operations | The matcher |
//! | [`templates`] | The same for single scalar operations, flattened | The baseline tier |
//! | [`Encoder`], [`Packetizer`] | The frame, and the bytes of each instruction | The emitter |
//! | [`LatePasses`] | What follows selection, on a target without registers | The pipeline |
//! | [`DebugInfo`] | DWARF numbers and patchpoints | The emitter |
//! | [`Primitives`] | Single steps for traps and stack limits | The emitter |
//! | [`features`] | Processors and features by name | The target's own constructor |
//!
//! A target holds no state that changes, so each method gives the same answer whenever it is asked.

#[cfg(feature = "assembly")]
pub mod assembly;
mod debug_info;
mod encoder;
pub mod features;
mod isa;
pub mod legality;

pub mod patterns;
pub mod predicates;
mod primitives;
mod profile;
pub mod templates;

pub use debug_info::DebugInfo;
pub(crate) use debug_info::debug_info;
pub use encoder::{Encoder, LatePasses, LoopBody, Packetizer, ShortTables, TakesMemory};
pub use isa::{Abi, Isa};
pub use primitives::{Conventions, Offered, Primitives};
