//! Contracts.

#[cfg(feature = "assembly")]
pub mod assembly;
mod debug_info;
mod encoder;
pub mod features;
mod isa;
pub mod legality;
pub mod patterns;
pub mod predicates;
mod profile;

pub use debug_info::DebugInfo;
pub(crate) use debug_info::debug_info;
pub use encoder::{Encoder, LatePasses, LoopBody, Packetizer};
pub use isa::{Abi, Isa};
