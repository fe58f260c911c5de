//! Facts about a function's control flow: block order, predecessors, dominators and loops.
//!
//! Each is computed here alone. Machine IR keeps the blocks of the IR, so it takes its order and
//! its loops from these analyses too.

mod cfg;
mod dominators;
mod loops;

pub use cfg::Cfg;
pub use dominators::{Dominators, Subtree};
pub use loops::{BlockId, Loop, LoopId, find_loops};
