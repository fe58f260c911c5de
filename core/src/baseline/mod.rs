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

mod bounds;
mod context;
mod expand;
mod fold;
mod leaf;
pub mod liveness;
mod lives;
mod native;
mod order;
mod select;
mod slots;

pub use context::Context;
pub use expand::is_scalar;
pub use leaf::{Kind, Leaf};
pub use lives::{Home, Life, Lives};
pub use order::Order;
pub use select::{Arguments, Call, Fallback, Machine, Operation, Selector};
pub use slots::Slots;

use crate::arena::Region;
use crate::code::Code;
use crate::error::{Fault, Result};
use crate::fault;
use crate::ir::{Block, Error, Function, Phase};
use crate::lower::lifetimes;
use crate::mir::stretch::Work;
use crate::mir::{SlotUse, VReg};
use crate::target::Isa;

const UNFINISHED: Fault = fault!(Internal, "there is no code");

/// A target that has a [`Machine`]. Every target with registers gets this for free.
#[doc(hidden)]
pub trait BaselineMachine: Isa {
    /// Compiles the function of `cx`, which is prepared, with `region` as working memory.
    fn run<F: Fallbacks>(
        &self,
        cx: &Context<'_>,
        region: Region<'_>,
        outcome: &mut Outcome<'_>,
    ) -> Result;
}

/// What the tier writes into, and all that it tells besides a [`Fault`]. Returning these would put
/// a copy in every frame.
pub struct Outcome<'o> {
    pub output: &'o mut [u8],
    /// The finished code, which has taken the output.
    pub code: Option<Code<'o>>,
    /// The phase that a failure belongs to.
    pub phase: Phase,
    /// The whole error, if a failure has more to it than its fault.
    pub error: Option<Error>,
}

impl<'o> Outcome<'o> {
    pub(crate) fn new(output: &'o mut [u8]) -> Self {
        Self {
            output,
            code: None,
            phase: Phase::Select,
            error: None,
        }
    }

    /// Keeps the whole error of `result`.
    fn keep(&mut self, result: Result<(), Error>) -> Result {
        self.error = result.err();
        result.map_err(|_| UNFINISHED)
    }

    /// The code, or else the error of a run whose `result` is a fault.
    pub(crate) fn finish(&mut self, result: Result) -> Result<Code<'o>, Error> {
        let fault = result.err().unwrap_or(UNFINISHED);
        self.code
            .take()
            .ok_or(self.error.unwrap_or(fault.during(self.phase)))
    }
}

/// What differs between the tier's two entry points. It is a type parameter, so that a program
/// links only the one that it calls.
pub trait Fallbacks {
    /// The [`Fallback`].
    fn miss<M: Machine>(selector: &mut Selector<'_, '_, M>, work: Work) -> Result<VReg>;

    /// The function's stack slots, each with its lifetime. `order` has the reachable blocks.
    fn slots<'s>(
        function: &Function<'_>,
        order: &mut dyn Iterator<Item = Block>,
        region: Region<'s>,
    ) -> Result<&'s [SlotUse]>;
}

/// Falls back on the DAG, but for what the tier expands as well in far less time and memory.
pub(crate) struct WithDag;

impl Fallbacks for WithDag {
    fn miss<M: Machine>(selector: &mut Selector<'_, '_, M>, work: Work) -> Result<VReg> {
        if expand::does_as_well(selector, &work) {
            return expand::by_expansion(selector, work);
        }
        select::through_dag(selector, work)
    }

    fn slots<'s>(
        function: &Function<'_>,
        order: &mut dyn Iterator<Item = Block>,
        region: Region<'s>,
    ) -> Result<&'s [SlotUse]> {
        Ok(lifetimes::slots(function, order, region)?)
    }
}

/// Falls back on the tier's own expansions. Only the reader of LLVM IR marks the lifetimes of
/// slots, so it does not look for those.
pub(crate) struct Alone;

impl Fallbacks for Alone {
    fn miss<M: Machine>(selector: &mut Selector<'_, '_, M>, work: Work) -> Result<VReg> {
        expand::by_expansion(selector, work)
    }

    fn slots<'s>(
        function: &Function<'_>,
        _: &mut dyn Iterator<Item = Block>,
        region: Region<'s>,
    ) -> Result<&'s [SlotUse]> {
        Ok(lifetimes::permanent_slots(function, region)?)
    }
}
