//! What the compiler tells tools and tests about its work. Unstable.

use core::fmt::{self, Display};
use core::ops::Range;

use crate::arena::Region;
use crate::dag::{Dag, Stage, Val};
use crate::mir::{Listing, MachineInst};
use crate::{Block, Function, Options, Phase, Value};

/// Whether the hidden fields of [`Options`] have any effect.
#[doc(hidden)]
pub const INSPECTS: bool = cfg!(feature = "inspect");

/// Receives a line of a listing, with the value or the position of its instruction if it has one.
pub type Lines<'l> = &'l mut dyn FnMut(Option<u32>, &dyn Display) -> fmt::Result;

/// What a phase made.
#[derive(Clone, Copy)]
pub enum View<'v> {
    Given(&'v Function<'v>),
    Prepared(&'v Function<'v>),
    Dag(Stage, &'v Dag<'v>),
    Machine(&'v Listing<'v>),
}

impl View<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Given(_) => "ir",
            Self::Prepared(_) => "prepared",
            Self::Dag(Stage::Built, _) => "dag",
            Self::Dag(Stage::Rewritten, _) => "rewritten dag",
            Self::Dag(Stage::Legal, _) => "legal dag",
            Self::Machine(Listing { allocation: None, .. }) => "selected",
            Self::Machine(_) => "allocated",
        }
    }
}

impl Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(function) | Self::Prepared(function) => function.fmt(f),
            Self::Dag(_, dag) => dag.fmt(f),
            Self::Machine(listing) => listing.lines(&mut |_, line| writeln!(f, "{line}")),
        }
    }
}

/// Something that the compiler did. Selection runs backward, so `written` counts machine words from the function's end.
#[derive(Clone)]
#[doc(hidden)]
pub enum Event<'e> {
    Made(View<'e>),
    /// Selection turns to these instructions of `block`, and to its terminator if `ends`. Without either, to its
    /// parameters or to a constant that an edge passes.
    Selecting {
        block: Block,
        values: Range<u32>,
        ends: bool,
        written: u32,
    },
    /// `node` stands for `value`, and so do the nodes that are new in a DAG that now has `nodes`.
    Translated {
        value: Value,
        node: Val,
        nodes: usize,
    },
    SelectingNode {
        node: Val,
        written: u32,
    },
    /// A rule matched, which has this position among the flags rules or among the others.
    Rule {
        sets_flags: bool,
        position: usize,
    },
    Encoded(&'e MachineInst<'e>, &'e [u8]),
    /// A phase is over. It had at most `peak` bytes of the arena in use, and leaves `kept`.
    Ended {
        phase: Phase,
        peak: usize,
        kept: usize,
    },
}

impl Options<'_> {
    #[doc(hidden)]
    #[inline]
    pub fn tell(&self, event: Event<'_>) {
        if INSPECTS && let Some(observer) = self.observer {
            observer(event);
        }
    }

    #[inline]
    pub(crate) fn end(&self, phase: Phase, region: Region<'_>) {
        if INSPECTS && let Some(observer) = self.observer {
            let (peak, kept) = region.end_phase();
            observer(Event::Ended { phase, peak, kept });
        }
    }
}
