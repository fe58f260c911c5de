//! The lowering that any code generator needs, whichever way it selects instructions. Unstable.
//!
//! These modules know the IR, machine IR and the target's description. They know nothing of the
//! DAG, of selection or of register allocation, so each tier can call them.

pub mod address;
pub(crate) mod annotations;
pub mod calls;
pub mod conventions;
pub(crate) mod early_returns;
mod effects;
pub mod extensions;
pub mod frame;
pub mod lifetimes;
pub(crate) mod prepare;
pub(crate) mod pseudo;
pub mod registers;
