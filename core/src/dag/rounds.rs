//! The legalizer's rounds: each copies the live nodes, in order, to the other buffer, and combines
//! and legalizes them on the way.
//!
//! A node that the target cannot select is replaced by simpler ones, which may be illegal in their
//! turn. Those are marked as pending, and wait for the next round. So no expansion calls another,
//! and the stack stays shallow. Every expansion ends in strictly simpler operations, so the rounds
//! end.
//!
//! # Example
//!
//! The absolute value of an `i64`, on a 32-bit target that has carries:
//!
//! ```text
//! built                   after round 1            after round 2, without dead nodes
//! x = Join lo, hi         x = Join lo, hi          s     = AShr hi, 31
//! r = Abs x               s = AShr x, 63           a, b  = Xor lo, s;  Xor hi, s
//! Export Part r, 0        t = Xor x, s             c, w  = USubOverflow a, s
//! Export Part r, 1        r = Sub t, s             d     = SubBorrow b, s, w
//!                         Export Part r, 0         Export c
//!                         Export Part r, 1         Export d
//! ```
//!
//! Round 1 expands `Abs` into other operations on `i64`. Round 2 splits each of those into a `Join`
//! of two halves, and a `Part` of a `Join` folds to that half as it is made. The `Join`s are then
//! dead.

use super::{Dag, Node, Val, legalize, state};
use crate::ensure;
use crate::error::Result;
use crate::inspect::Stage;
use crate::ir::{Opcode, Type};

/// Every expansion ends in simpler operations, and the longest chain of them is far shorter than
/// this.
const ROUND_LIMIT: u32 = 64;

impl Dag<'_> {
    /// Combines and legalizes until the target can select every live node, and counts uses.
    pub fn legalize(&mut self, observe: &mut dyn FnMut(Stage, &Self)) -> Result {
        let mut round = 0;
        loop {
            self.status()?;
            let pending = self.count_uses()?;
            if round == 0 || pending.is_some() {
                observe(
                    if round == 0 {
                        Stage::Built
                    } else {
                        Stage::Rewritten
                    },
                    self,
                );
            }
            if pending.is_none() {
                observe(Stage::Legal, self);
                return Ok(());
            }
            if round == ROUND_LIMIT {
                self.failed_operation = pending;
            }
            ensure!(
                round < ROUND_LIMIT,
                Internal,
                "legalization does not settle"
            );
            self.before_round();
            self.rewrite();
            self.after_round();
            round += 1;
        }
    }

    /// How many live nodes use `value`, once the DAG is legal.
    #[inline]
    pub fn uses(&self, value: Val) -> u32 {
        self.use_counts
            .get(value.index())
            .map_or(0, |uses| uses[value.result()])
    }

    /// Whether the node at `index` is ordered or has a used result, once the DAG is legal.
    #[inline]
    pub fn is_live(&self, index: usize) -> bool {
        self.use_counts
            .get(index)
            .is_some_and(|&uses| uses != [0; 2])
            || self.node(Val::new(index, 0)).is_ordered()
    }

    /// The live nodes in the order of the schedule, once the DAG is legal.
    pub fn live_nodes(&self) -> impl DoubleEndedIterator<Item = (Val, &Node)> {
        let values = (0..self.len())
            .filter(|&index| self.is_live(index))
            .map(|index| Val::new(index, 0));
        values.map(|value| (value, self.node(value)))
    }

    /// Returns the first live operation that needs another round.
    fn count_uses(&mut self) -> Result<Option<(Opcode, Type)>> {
        self.use_counts.truncate(0);
        for _ in 0..self.len() {
            self.use_counts.push([0; 2])?;
        }
        let mut pending = None;
        for index in (0..self.len()).rev() {
            let node = &self.current.nodes[index];
            if node.is_ordered() || self.use_counts[index] != [0; 2] {
                if node.state & state::PENDING != 0 {
                    pending = Some((node.opcode, node.ty));
                }
                for operand in self.current.operands(node) {
                    ensure!(operand.index() < index, Internal, "a node lacks an operand");
                    self.use_counts[operand.index()][operand.result()] += 1;
                }
            }
        }
        Ok(pending)
    }

    fn rewrite(&mut self) {
        core::mem::swap(&mut self.current, &mut self.previous);
        self.clear_nodes();
        self.rewriting = true;
        for index in 0..self.previous.nodes.len() {
            let mut node = self.previous.nodes[index];
            let uses = self.use_counts[index];
            if uses == [0; 2] && !node.is_ordered() {
                continue;
            }
            self.pass_node(index);
            self.forward_operands(&mut node);
            if uses[1] == 0 {
                node.opcode = without_second_result(node.opcode);
            }
            let made = self.lower(&mut node);
            if self.failure.is_some() {
                return;
            }
            let results = self.results(made);
            self.inherit_widths(results[0], &node);
            for (value, uses) in results.into_iter().zip(uses) {
                if uses > 1 {
                    self.share(value);
                }
            }
            self.previous.nodes[index] = Node::new(Opcode::Pair, Type::VOID, &results, 0);
        }
    }

    /// For an observer, what the last round made of the results of a node that was live before it,
    /// if there was a round.
    pub fn replacements(&self, old: Val) -> [Val; 2] {
        match self.previous.nodes.get(old.index()) {
            Some(node) if self.rewriting => [node.args[0], node.args[1]],
            _ => [old; 2],
        }
    }

    fn forward_operands(&mut self, node: &mut Node) {
        let forward = |dag: &Self, old: Val| dag.previous.nodes[old.index()].args[old.result()];
        if node.state & state::LISTED == 0 {
            for position in 0..node.inline_operands().len() {
                node.args[position] = forward(self, node.args[position]);
            }
            return;
        }
        let mark = self.mark();
        for position in node.args[1].0..node.args[2].0 {
            self.push(forward(self, self.previous.lists[position as usize]));
        }
        self.take_operands(node, mark);
    }

    fn share(&mut self, value: Val) {
        let inner = self
            .matches(value, Opcode::Join)
            .map_or(value, |[part, ..]| part);
        for value in [value, inner] {
            if let Some(node) = self.current.nodes.get_mut(value.index()) {
                node.state |= state::SHARED;
            }
        }
    }

    /// Makes `node`, or takes it one step toward what the target can select.
    pub(super) fn lower(&mut self, node: &mut Node) -> Val {
        if let Some(value) = self.simplified(node) {
            return value;
        }
        if self.is_legal(node) {
            return self.intern(node, self.deferred);
        }
        if node.opcode == Opcode::SinCos
            && let Some(earlier) = self.find(node)
        {
            return earlier;
        }
        let value = legalize::step(self, node);
        if self.failure.is_some() && self.failed_operation.is_none() {
            self.failed_operation = Some((node.opcode, self.query(node).ty));
        }
        value
    }
}

fn without_second_result(opcode: Opcode) -> Opcode {
    use Opcode::*;
    match opcode {
        SAddOverflow | UAddOverflow => Add,
        SSubOverflow | USubOverflow => Sub,
        SMulOverflow | UMulOverflow | SMulWide | UMulWide => Mul,
        _ => opcode,
    }
}
