//! The legalizer. Unstable.

mod legality;
mod rules;

pub use legality::{Layout, Legality, Query};
pub use rules::{Action, Description, Lowering, Rule, TargetEvaluator, Types};

use crate::dag::{Dag, Node, Val};

pub(crate) fn step(dag: &mut Dag<'_>, node: &Node) -> Val {
    dag.fail(crate::fault!(Unsupported, "the operation has no expansion"), node.ty)
}
