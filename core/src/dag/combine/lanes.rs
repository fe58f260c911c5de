//! Combines for scalars on their way into and out of vectors.
//!
//! A vector of one repeated scalar becomes a `Splat`, and a lane that was put in is taken straight
//! from where it came from.

use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, Opcode};

impl Dag<'_> {
    pub(super) fn find_splat(&mut self, node: &Node) -> Option<Val> {
        let first = node.args[0];
        let scalar = if node.opcode == Opcode::BuildVector {
            self.operands(node)
                .iter()
                .all(|&operand| operand == first)
                .then_some(first)?
        } else {
            let is_first =
                (0..node.ty.lanes()).all(|lane| self.source_lane(node, lane).unwrap_or(0) == 0);
            is_first.then(|| self.known_lane(first, 0))??
        };
        Some(self.splat(node.ty, scalar))
    }

    pub(super) fn combine_extraction(&mut self, node: &Node) -> Option<Val> {
        let vector = node.args[0];
        let lane = u32::try_from(self.number(node.args[1])?).ok()?;
        let source = *self.node(vector);
        let [first, second, index] = source.args;
        let scalar = match source.opcode {
            Opcode::Shuffle => match (self.source_lane(&source, lane)?, self.ty(first).lanes()) {
                (lane, lanes) if lane < lanes => self.lane(first, lane),
                (lane, lanes) => self.lane(second, lane - lanes),
            },
            Opcode::InsertLane if self.number(index)? != lane.into() => self.lane(first, lane),
            _ => {
                self.known_lane(vector, lane)?;
                self.lane(vector, lane)
            }
        };
        Some(self.resize(scalar, node.ty, Extension::Zero))
    }
}
