//! Simplification of nodes as they are made.

use super::{Dag, Node, Val};

impl Dag<'_> {
    pub(super) fn simplified(&mut self, node: &mut Node) -> Option<Val> {
        let _ = self.depth;
        let _ = (self.tail, super::state::PAIRED);
        (node.opcode == crate::ir::Opcode::AnyExt && self.ty(node.args[0]) == node.ty).then_some(node.args[0])
    }
}
