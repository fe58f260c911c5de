//! Copies blocks, for jump threading and loop rotation.
//!
//! A copy is for some of its original's predecessors, which the caller sends there. Each value of
//! the block then has two definitions. So it becomes one of the builder's variables, which both set,
//! and every use in another block reads that.

use super::graph::Graph;
use super::{notes, slots};
use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::annotations::Note;
use crate::ir::variables::Variables;
use crate::ir::{Block, Edge, Effect, Inst, Merge, Opcode, Shape, Type, Value, Variable};
use crate::support::DEBUGS;

/// What a call counts as, in instructions.
const CALL_COST: usize = 4;
/// Redirecting an edge looks at all those of its block, so a block with more keeps them.
const MOST_SUCCESSORS: usize = 32;

/// How many instructions a copy of `block` would have before its terminator, if it can be copied.
pub(super) fn cost(graph: &Graph<'_, '_>, block: Block) -> Option<usize> {
    use Opcode::*;
    if graph.block(block).address_taken || graph.attributes.calls_returns_twice {
        return None;
    }
    let mut cost = 0;
    let mut cursor = graph.cursor(block);
    while let Some((_, inst)) = cursor.next(graph) {
        cost += match inst.opcode() {
            Branch | Switch | Result | LifetimeStart | LifetimeEnd => 0,
            Load | Store | TrapIf => 1,
            Call => CALL_COST + graph.operands(inst).len(),
            opcode if opcode.effect() == Effect::Pure && opcode.shape() != Shape::Listed => 1,
            _ => return None,
        };
    }
    Some(cost)
}

/// Whether the edges of `block` can be sent elsewhere.
pub(super) fn can_redirect(graph: &Graph<'_, '_>, block: Block) -> bool {
    let terminator = graph.terminator(block);
    terminator.opcode() != Opcode::IndirectJump
        && terminator.as_invoke().is_none()
        && graph.successor_count(&terminator) <= MOST_SUCCESSORS
}

impl Graph<'_, '_> {
    /// A new phi of `block` with the inputs of `phi`. It loses those that `block` has no edge for
    /// when the pass is over.
    pub fn copy_phi(&mut self, phi: Value, block: Block) -> Result<Value> {
        let inst = self.inst(phi);
        let count = self.incoming(&inst).len();
        self.region.burn(count)?;
        let incoming = self.edges.filled(count, Edge::NONE)?;
        for position in 0..count {
            self.edges[incoming][position] = self.incoming(&inst)[position];
        }
        let merge = Merge {
            incoming,
            next: self.block(block).first_phi,
            block,
        };
        let copy = self.add(Inst::phi(inst.ty(), merge), phi);
        self.status?;
        self.blocks[block.index()].first_phi = copy;
        Ok(copy)
    }
}

pub(super) struct Duplicator<'s> {
    variables: Variables<'s>,
    /// The variable of each value that has been copied, and of each copy.
    variable_of: List<'s, Variable>,
    /// For each variable, the latest copy.
    latest: List<'s, Value>,
}

impl<'s> Duplicator<'s> {
    pub fn new(scratch: Region<'s>) -> Self {
        Self {
            variables: Variables::new(scratch),
            variable_of: List::new(scratch),
            latest: List::new(scratch),
        }
    }

    fn variable(&self, value: Value) -> Option<Variable> {
        let variable = self.variable_of.get(value.index()).copied();
        variable.filter(|&variable| variable != Variable::NONE)
    }

    fn pair(&mut self, graph: &Graph<'_, '_>, original: Value, copy: Value) -> Result {
        graph.status?;
        let ty = graph.type_of(original);
        if ty == Type::VOID {
            return Ok(());
        }
        while self.variable_of.len() <= copy.index() {
            self.variable_of.push(Variable::NONE)?;
        }
        if self.variable(original).is_none() {
            self.variable_of[original.index()] = self.variables.declare(ty)?;
            self.latest.push(copy)?;
        }
        let variable = self.variable_of[original.index()];
        self.variable_of[copy.index()] = variable;
        self.latest[variable.index()] = copy;
        Ok(())
    }

    /// What stands for `value` in the copy of `block` that is being made.
    fn copied(&self, graph: &Graph<'_, '_>, block: Block, value: Value) -> Value {
        let variable = self.variable(value).filter(|_| graph.home(value) == block);
        variable.map_or(value, |variable| self.latest[variable.index()])
    }

    /// A copy of `block`, which has a [`cost`]. It ends in a jump to `target`, or without one in the
    /// block's own branch.
    pub fn copy(
        &mut self,
        graph: &mut Graph<'_, '_>,
        block: Block,
        target: Option<Block>,
    ) -> Result<Block> {
        let terminator = target.map_or(graph.terminator(block), Inst::jump);
        let twin = graph.add_block_like(block, terminator)?;
        let end = graph.block(twin).terminator;
        let mut next = graph.block(block).first_phi;
        while let Some((phi, _)) = graph.next_phi(&mut next) {
            let copy = graph.copy_phi(phi, twin)?;
            self.pair(graph, phi, copy)?;
        }
        let mut cursor = graph.cursor(block);
        while let Some((value, inst)) = cursor.next_or_note(graph) {
            let mut inst = *inst;
            if let Some(note) = notes::of(graph, &inst) {
                let value = self.copied(graph, block, note.value);
                notes::insert(graph, Note { value, ..note }, end)?;
                continue;
            }
            let mut copy = end;
            if inst.opcode().effect() != Effect::Terminator {
                if inst.opcode() == Opcode::Call {
                    let count = graph.operands(&inst).len();
                    let span = graph.values.filled(count, Value::NONE)?;
                    for position in 0..count {
                        graph.values[span][position] = graph.operands(&inst)[position];
                    }
                    inst = Inst::listed(Opcode::Call, inst.ty(), span, inst.detail());
                }
                copy = graph.add(inst, value);
                self.pair(graph, value, copy)?;
                graph.link(copy, end);
            }
            for position in 0..graph.operands_mut(copy).len() {
                let operand = graph.operands_mut(copy)[position];
                graph.operands_mut(copy)[position] = self.copied(graph, block, operand);
            }
        }
        if target.is_none() {
            graph.blocks[twin.index()].taken = graph.block(block).taken;
        }
        Ok(twin)
    }

    /// Gives each use of a value that has been copied the definition that reaches it.
    pub fn finish(&mut self, graph: &mut Graph<'_, '_>, scratch: Region<'_>) -> Result {
        if self.latest.is_empty() {
            return Ok(());
        }
        let cfg = graph.control_flow(scratch)?;
        let entered_from = scratch.filled(graph.block_count(), Block::NONE)?;
        for &block in cfg.order {
            self.variables.start_block();
            self.read_operands(graph, block)?;
            self.set_variables(graph, block)?;
            let terminator = graph.terminator(block);
            let mut position = 0;
            while let Some(successor) = graph.successor(&terminator, position) {
                position += 1;
                if core::mem::replace(&mut entered_from[successor.index()], block) == block {
                    continue;
                }
                let mut next = graph.block(successor).first_phi;
                while let Some((_, phi)) = graph.next_phi(&mut next) {
                    if let Some(variable) = self.foreign(graph, block, graph.input(&phi, block)) {
                        graph.set_input(&phi, block, self.variables.get(variable, block)?);
                    }
                }
            }
        }
        slots::bind_reads(graph, &cfg, &mut self.variables, scratch)
    }

    /// The variable to read in `block`, in place of `value`.
    fn foreign(&self, graph: &Graph<'_, '_>, block: Block, value: Value) -> Option<Variable> {
        self.variable(value).filter(|_| graph.home(value) != block)
    }

    fn read_operands(&mut self, graph: &mut Graph<'_, '_>, block: Block) -> Result {
        let mut cursor = graph.cursor(block);
        while let Some((value, &inst)) = cursor.next(graph) {
            for position in 0..graph.operands(&inst).len() {
                if let Some(variable) = self.foreign(graph, block, graph.operands(&inst)[position])
                {
                    graph.operands_mut(value)[position] = self.variables.get(variable, block)?;
                }
            }
        }
        // A note must not be the reason for a phi, so it only shares a read that is made anyway.
        let mut cursor = graph.cursor(block);
        while DEBUGS
            && graph.annotations.is_some()
            && let Some((_, &inst)) = cursor.next_or_note(graph)
        {
            if let Some(note) = notes::of(graph, &inst)
                && let Some(variable) = self.foreign(graph, block, note.value)
            {
                let read = self.variables.in_block(variable);
                notes::set_value(graph, &inst, read.unwrap_or(Value::NONE));
            }
        }
        Ok(())
    }

    fn set_variables(&mut self, graph: &Graph<'_, '_>, block: Block) -> Result {
        let mut cursor = graph.cursor(block);
        let instructions = core::iter::from_fn(|| Some(cursor.next(graph)?.0));
        for value in graph.phis(block).map(|(phi, _)| phi).chain(instructions) {
            if let Some(variable) = self.variable(value) {
                self.variables.set(variable, block, value)?;
            }
        }
        Ok(())
    }
}
