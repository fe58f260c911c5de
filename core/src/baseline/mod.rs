//! The baseline tier: from the IR to bytes in one pass, with no machine IR. Unstable.
//!
//! Building machine IR and allocating registers across it is most of what a fast compile would
//! cost. This tier instead decides beforehand where each long-lived value is to be, its *home*. It
//! can then select each instruction, assign its registers and encode it at once.
//!
//! 1. [`Order`] puts the blocks in a row. A *position* is a place in that row.
//! 2. [`liveness`] walks the row backward. It finds what is dead, what folds into its user, and for
//!    each value the interval of positions in which it lives. Each interval gets its home as soon
//!    as it is known.
//! 3. The [`Selector`] walks the row forward, and turns each instruction into machine instructions
//!    by the target's [templates](crate::target::templates). It hands them to a [`Machine`], which
//!    places their operands and encodes them.
//!
//! The machine of every target with registers is in `native`. What has no template goes to a
//! [`Fallback`], and the pass goes on.

mod context;
mod fold;
pub mod liveness;
mod lives;
pub(crate) mod native;
mod order;
mod select;
mod slots;

pub use context::{Context, Kind};
pub use lives::{Home, Life, Lives};
pub use order::Order;
pub use select::{Arguments, Call, Fallback, Machine, Node, Selector, through_dag};
pub use slots::Slots;
