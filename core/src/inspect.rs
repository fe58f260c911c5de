//! What the compiler tells tools and tests about its work. Unstable.
//!
//! Every phase reports [`Event`]s to the observer in the options. This module lies below all the
//! phases, so it knows their data structures only through the traits [`DagView`] and
//! [`MachineView`].

use core::fmt::{self, Display};
use core::ops::Range;

use crate::ir::{Block, Function, Lines, Phase, Value};
use crate::mir::MachineInst;

/// When an observer sees the DAG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// As it was built.
    Built,
    /// After a round that left more to do.
    Rewritten,
    /// Ready for selection.
    Legal,
}

/// A selection DAG. Nodes go by their positions.
pub trait DagView: Display {
    /// The number of nodes, dead ones included.
    fn node_count(&self) -> usize;

    fn is_live(&self, node: usize) -> bool;

    /// The node that gives the operand at `position`, if there are that many.
    fn operand_node(&self, node: usize, position: usize) -> Option<usize>;

    /// Writes one node. A drawing shows the operands as edges, and leaves out their `names`.
    fn write_node(&self, node: usize, names: bool, f: &mut fmt::Formatter<'_>) -> fmt::Result;

    /// The nodes that the latest round made for the results of `old`, a live node of the DAG
    /// before it. A position past the last node stands for none.
    fn replacements(&self, old: usize) -> [usize; 2];
}

/// A function in machine IR, before or after register allocation.
pub trait MachineView {
    fn is_allocated(&self) -> bool;

    fn word_count(&self) -> u32;

    fn lines(&self, line: Lines<'_>) -> fmt::Result;
}

/// What a phase made.
#[derive(Clone, Copy)]
pub enum View<'v> {
    /// What `optimize` is given. What it makes is given to `compile`.
    Unoptimized(&'v Function<'v>),
    Given(&'v Function<'v>),
    Prepared(&'v Function<'v>),
    Dag(Stage, &'v dyn DagView),
    Machine(&'v dyn MachineView),
}

impl View<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unoptimized(_) => "unoptimized",
            Self::Given(_) => "ir",
            Self::Prepared(_) => "prepared",
            Self::Dag(Stage::Built, _) => "dag",
            Self::Dag(Stage::Rewritten, _) => "rewritten dag",
            Self::Dag(Stage::Legal, _) => "legal dag",
            Self::Machine(machine) if machine.is_allocated() => "allocated",
            Self::Machine(_) => "selected",
        }
    }
}

impl Display for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unoptimized(function) | Self::Given(function) | Self::Prepared(function) => {
                function.fmt(f)
            }
            Self::Dag(_, dag) => dag.fmt(f),
            Self::Machine(listing) => listing.lines(&mut |_, line| writeln!(f, "{line}")),
        }
    }
}

/// Something that the compiler did. A DAG is selected backward, so `written` counts machine words
/// from the end of the function, or of a stretch that the baseline tier has left to a DAG.
#[derive(Clone)]
#[doc(hidden)]
pub enum Event<'e> {
    Made(View<'e>),
    /// For each value that `optimize` has left, the one that it came from, or `Value::NONE`.
    Renumbered(&'e [Value]),
    /// Selection turns to these instructions of `block`, and to its terminator if `ends`. Without
    /// either, to its parameters or to a constant that an edge passes.
    Selecting {
        block: Block,
        values: Range<u32>,
        ends: bool,
        written: u32,
    },
    /// `node` stands for `value`, and so do the nodes that are new in a DAG that now has `nodes`.
    Translated {
        value: Value,
        node: usize,
        nodes: usize,
    },
    SelectingNode {
        node: usize,
        written: u32,
    },
    /// A rule matched, which has this position among the flags rules or among the others.
    Rule {
        sets_flags: bool,
        position: usize,
    },
    /// The baseline tier starts its pass, which runs forward. If it has started one before, the
    /// events since then no longer count.
    Pass,
    /// The baseline tier applies the template at this position.
    Template(usize),
    /// It turns to the instruction of a DAG's stretch that starts `written` words from the end. At
    /// zero, it has passed the last.
    Inserting {
        written: u32,
    },
    /// It has encoded the instruction that has this position in its listing.
    Placed(u32),
    Encoded(&'e MachineInst<'e>, &'e [u8]),
    /// A phase is over. It had at most `peak` bytes of the arena in use, and leaves `kept`.
    Ended {
        phase: Phase,
        peak: usize,
        kept: usize,
    },
}
