//! The code that a target adds to the DAG's own: custom lowering, and combines for its vectors.
//!
//! These are kept apart from the target's legality, which is plain data, so that a tier without a
//! DAG can read that data and link none of this.

use super::{Dag, Node, Val};

/// A target's part in building and legalizing a DAG. Start from [`Hooks::NONE`].
pub struct Hooks {
    /// Custom lowering. The legalizer calls it for a node whose action is `Custom`, before that
    /// node is in the DAG. The node's operands are in the DAG, but may have illegal types.
    pub lower: fn(&mut Dag<'_>, &Node) -> Lowering,
    /// When optimizing, the combiner offers it each `Intrinsic`, and each `BuildVector` and `Trunc`
    /// of a vector before anything is legalized. It may give a better value.
    pub combine_vector: fn(&mut Dag<'_>, &Node) -> Option<Val>,
    /// For tests: what a `Target` node computes.
    pub evaluate: Option<TargetEvaluator>,
}

/// Sets the words of both results of a node from those of its operands, or returns false.
pub type TargetEvaluator = fn(&Node, &[&[u64]], [&mut [u64]; 2]) -> bool;

impl Hooks {
    /// Leaves everything to the generic code.
    pub const NONE: Self = Self {
        lower: |_, _| Lowering::Expand,
        combine_vector: |_, _| None,
        evaluate: None,
    };
}

/// The answer of [`Hooks::lower`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lowering {
    /// The target selects the node as it is.
    Keep,
    /// This value replaces it: a [`Dag::pair`] for two results, anything for none.
    Replace(Val),
    /// The generic expansion applies.
    Expand,
}
