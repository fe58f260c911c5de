//! The size of a function, and what follows from it for the counts of its parts.

use crate::limits;
use crate::support::min;

/// The most that a function has of each thing, counted in calls of its [`Builder`](crate::Builder).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Parameters of the function, and calls that make a value or an instruction: operations,
    /// terminators, phis, constants, symbols and stack slots. A call with several results counts
    /// once for each, and [`offset`](crate::Builder::offset) and [`field`](crate::Builder::field)
    /// count twice.
    pub instructions: u32,
    /// Operands and arguments; the parameters and results of the function's signature, and the
    /// results of each call's; phi inputs, switch cases and targets of indirect jumps; lanes of
    /// shuffle masks, and words of constants wider than 64 bits; and each
    /// [`get`](crate::Builder::get) and [`set`](crate::Builder::set).
    pub operands: u32,
    /// Blocks, with the entry. One counts again each time that it is left without a terminator
    /// after a `get` or a `set`.
    pub blocks: u32,
    /// [Variables](crate::Builder::variable).
    pub variables: u32,
    /// Those of the operands that are switch cases, or targets of indirect jumps.
    pub cases: u32,
}

impl Size {
    /// A function with at most so many of each. Debug information is not counted, and takes more.
    pub const fn new(instructions: u32, operands: u32, blocks: u32, variables: u32) -> Self {
        Self {
            instructions,
            operands,
            blocks,
            variables,
            cases: operands,
        }
    }

    /// The same, with at most so many [`cases`](Self::cases). Each of those may need an input in a
    /// phi of each variable, so this lowers the bounds a great deal.
    pub const fn with_cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }
}

/// Unstable.
#[doc(hidden)]
impl Size {
    /// The most values in the finished function.
    pub const fn most_values(self) -> u64 {
        // Each variable may also need an undefined value.
        let values = self.instructions as u64 + self.most_new_phis() + self.variables as u64;
        min(values, limits::VALUES as u64)
    }

    /// The most inputs that all its phis have together.
    pub const fn most_phi_inputs(self) -> u64 {
        (self.operands as u64).saturating_add(self.most_new_phi_inputs())
    }

    /// The most edges between its blocks, repeats included.
    pub const fn most_edges(self) -> u64 {
        let terminators = min(self.blocks as u64, self.instructions as u64);
        // Each edge of a terminator but its first takes an operand: a condition, or a case.
        terminators + min(self.operands as u64, terminators + self.cases as u64)
    }

    /// The most reads and assignments of variables that are recorded: for each variable, one of
    /// each in a block.
    pub(super) const fn most_occurrences(self) -> u64 {
        let pairs = self.variables as u64 * self.blocks as u64;
        min(self.operands as u64, pairs.saturating_mul(2))
    }

    /// The most variables that have phis: each is both set and read.
    const fn most_merged_variables(self) -> u64 {
        min(self.variables as u64, self.operands as u64 / 2)
    }

    /// The most phis that variables need: one for each, in each block but the entry.
    pub(super) const fn most_new_phis(self) -> u64 {
        let joins = (self.blocks as u64).saturating_sub(1);
        min(self.most_merged_variables() * joins, limits::VALUES as u64)
    }

    pub(super) const fn most_new_phi_inputs(self) -> u64 {
        // A phi has one input for each predecessor, however many edges come from that.
        let blocks = self.blocks as u64;
        let edges = min(self.most_edges(), blocks * blocks.saturating_sub(1));
        self.most_merged_variables().saturating_mul(edges)
    }
}
