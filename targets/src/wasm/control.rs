//! Writes the scopes that `scopes.rs` planned, and the branches between blocks.
//!
//! A branch names its target by how many scopes it leaves, so the emitter keeps a stack of the open
//! ones. An edge that must copy arguments or set the label cannot be a bare branch, and gets a
//! small inner scope to do that in.

use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::Block;
use dagling_core::mir::{BlockId, EdgeId, Exit, MachineEdge, MachineInst, VReg};

use super::emit::{Emitter, Latest, Scratch};
use super::encoding::*;
use super::scopes::{Scope, end_of};

/// A computed jump gets a table if at least one in this many entries is a target of it.
const SPARSENESS: usize = 8;

#[derive(Clone, Copy)]
pub struct OpenScope {
    scope: Scope,
    /// The block that it ends before.
    end: BlockId,
}

/// Where a branch toward a block leads.
#[derive(Clone, Copy)]
struct Route {
    /// The place of its scope among the open ones. Without one, it can only fall through.
    level: Option<usize>,
    /// The block itself, or the header of a loop that passes control on to it.
    arrival: BlockId,
}

impl Emitter<'_, '_, '_> {
    pub fn open_inner(&mut self, opcode: u8) {
        self.out.bytes(&[opcode, EMPTY]);
        self.inner_scopes += 1;
    }

    pub fn close_inner(&mut self) {
        self.out.byte(END);
        self.inner_scopes -= 1;
    }

    /// The number that stands for the address of `block`. Zero stays null.
    pub fn address_of(&self, block: Block) -> u32 {
        self.function
            .graph
            .labelled
            .binary_search(&block)
            .map_or(0, |position| position as u32 + 1)
    }

    pub fn enter(&mut self, block: BlockId) -> Result {
        let graph = &self.function.graph;
        let mut next = self.scopes.first_at(block);
        while let Some(scope) = next {
            self.out
                .bytes(&[if scope.is_loop { LOOP } else { BLOCK }, EMPTY]);
            let end = if scope.is_loop {
                end_of(graph, block)
            } else {
                scope.target
            };
            self.open.push(OpenScope { scope, end })?;
            next = self.scopes.inside(scope);
        }
        self.pass_control_inward(block)?;
        if self.scopes.is_side_entry(block) {
            self.set_label(0)?;
        }
        // An index cannot be carried into a scope, so those for a table open before it is computed.
        if matches!(graph.block(block).exit, Exit::Table | Exit::Indirect) {
            self.landings.clear();
            for edge in graph.outgoing(block) {
                let needs_landing = !self.is_plain(edge) && !self.is_sparse(block);
                self.landings
                    .push(needs_landing.then_some(self.inner_scopes))?;
                needs_landing.then(|| self.open_inner(BLOCK));
            }
        }
        Ok(())
    }

    fn label_local(&self) -> Result<u32> {
        self.label
            .ok_or(fault!(Internal, "a loop has a side entry but no label"))
    }

    fn set_label(&mut self, label: u32) -> Result {
        self.out.constant(label as i32);
        self.out.indexed(LOCAL_SET, self.label_local()?);
        Ok(())
    }

    fn compare_label(&mut self, opcode: u8, block: BlockId) -> Result {
        self.out.indexed(LOCAL_GET, self.label_local()?);
        self.out.constant(block.0 as i32);
        self.out.byte(opcode);
        Ok(())
    }

    fn pass_control_inward(&mut self, header: BlockId) -> Result {
        let mut next = self.scopes.first_passed(header);
        if next.is_none() {
            return Ok(());
        }
        self.compare_label(I32_GT_U, header)?;
        self.open_inner(IF);
        while let Some(block) = next {
            next = self.scopes.next_passed(block);
            if let Some(next) = next {
                self.compare_label(I32_LT_U, next)?;
            }
            let depth = self.depth(self.route(header, block))?;
            self.out
                .indexed(if next.is_some() { BR_IF } else { BR }, depth);
        }
        self.close_inner();
        Ok(())
    }

    pub fn leave(&mut self, block: BlockId) -> Result {
        let graph = &self.function.graph;
        let next = BlockId(block.0 + 1);
        let first = EdgeId(graph.edge_range(block).start);
        match graph.block(block).exit {
            Exit::None => {}
            Exit::Jump => self.jump(first, true)?,
            Exit::Branch => self.branch(first, EdgeId(first.0 + 1))?,
            Exit::Indirect if self.is_sparse(block) => self.compare_in_turn(block)?,
            Exit::Table | Exit::Indirect => self.table(block)?,
        }
        while self.open.last().is_some_and(|open| open.end == next) {
            self.open.pop();
            self.out.byte(END);
        }
        if next.index() < graph.block_count() {
            self.enter(next)
        } else {
            Ok(())
        }
    }

    /// Finds the open scope that a branch from `from` to `to` names.
    ///
    /// From the outermost scope inward, ends never get later and loop headers never get earlier, so
    /// a binary search finds it.
    fn route(&self, from: BlockId, to: BlockId) -> Route {
        if to <= from {
            let end = end_of(&self.function.graph, to);
            let is_outside = |open: &OpenScope| {
                open.end > end || open.end == end && (!open.scope.is_loop || open.scope.target < to)
            };
            return Route {
                level: Some(self.open.partition_point(is_outside)),
                arrival: to,
            };
        }
        let level = self.open.partition_point(|open| open.end > to);
        match self.open.get(level).filter(|open| !open.scope.is_loop) {
            Some(open) => Route {
                level: Some(level),
                arrival: open.end,
            },
            None => Route {
                level: None,
                arrival: BlockId(from.0 + 1),
            },
        }
    }

    fn route_of(&self, edge: EdgeId) -> Route {
        let MachineEdge { from, to, .. } = *self.function.graph.edge(edge);
        self.route(from, to)
    }

    fn depth(&self, route: Route) -> Result<u32> {
        let inside = route
            .level
            .and_then(|level| self.open.len().checked_sub(level + 1));
        inside
            .map(|inside| inside as u32 + self.inner_scopes)
            .ok_or(fault!(Internal, "a branch has no scope"))
    }

    fn falls_through(&self, edge: EdgeId) -> bool {
        self.route_of(edge).arrival.0 == self.function.graph.edge(edge).from.0 + 1
    }

    /// The parameter at `index` of the edge's target with its argument, if that must be copied.
    fn copy(&self, edge: EdgeId, index: u32) -> Option<(VReg, VReg)> {
        let function = self.function;
        let param = function.param(function.graph.edge(edge).to, index).vreg();
        let argument = function.argument(edge, index);
        let is_undefined = function.is_constant(argument)
            && Encoding::of(MachineInst::read(function.rematerialization(argument)).header).form
                == Form::Sequence(Sequence::Undefined);
        (!is_undefined && Some(self.locals.of(param)?) != self.locals.of(argument))
            .then_some((param, argument))
    }

    fn param_count(&self, edge: EdgeId) -> u32 {
        self.function.param_count(self.function.graph.edge(edge).to)
    }

    /// Whether a branch is all that the edge takes.
    fn is_plain(&self, edge: EdgeId) -> bool {
        self.route_of(edge).arrival == self.function.graph.edge(edge).to
            && (0..self.param_count(edge)).all(|index| self.copy(edge, index).is_none())
    }

    /// The operand stack makes the copies parallel.
    fn jump(&mut self, edge: EdgeId, may_fall: bool) -> Result {
        for index in 0..self.param_count(edge) {
            self.copy(edge, index)
                .map_or(Ok(()), |(_, argument)| self.get(argument))?;
        }
        for index in (0..self.param_count(edge)).rev() {
            self.copy(edge, index)
                .map_or(Ok(()), |(param, _)| self.local(LOCAL_SET, param))?;
        }
        let route = self.route_of(edge);
        let to = self.function.graph.edge(edge).to;
        if route.arrival != to {
            self.set_label(to.0)?;
        }
        if !may_fall || !self.falls_through(edge) {
            self.out.indexed(BR, self.depth(route)?);
        }
        Ok(())
    }

    /// Takes `edge` if the top of the stack is not zero.
    fn jump_if(&mut self, edge: EdgeId) -> Result {
        if self.is_plain(edge) {
            self.out.indexed(BR_IF, self.depth(self.route_of(edge))?);
            return Ok(());
        }
        self.open_inner(IF);
        self.jump(edge, false)?;
        self.close_inner();
        Ok(())
    }

    /// Negates the top of the stack. If a test has just put it there, its opposite takes that
    /// test's place.
    fn invert_condition(&mut self) {
        let Latest::Test(opposite) = self.latest() else {
            return self.out.byte(I32_EQZ);
        };
        self.out.length -= 1;
        if opposite != NOP {
            self.out.byte(opposite);
        }
    }

    fn branch(&mut self, taken: EdgeId, other: EdgeId) -> Result {
        let inverts =
            !self.falls_through(other) && (self.falls_through(taken) || !self.is_plain(taken));
        if inverts {
            self.invert_condition();
        }
        let (far, near) = if inverts {
            (other, taken)
        } else {
            (taken, other)
        };
        self.jump_if(far)?;
        self.jump(near, true)
    }

    fn is_sparse(&self, block: BlockId) -> bool {
        let graph = &self.function.graph;
        graph.block(block).exit == Exit::Indirect
            && graph.labelled.len() > SPARSENESS * graph.outgoing(block).len()
    }

    fn compare_in_turn(&mut self, block: BlockId) -> Result {
        let graph = &self.function.graph;
        let mut edges = self.function.graph.outgoing(block);
        let last = edges
            .next_back()
            .ok_or(fault!(Internal, "a computed jump has no target"))?;
        self.use_scratch(LOCAL_SET, Scratch::First)?;
        for edge in edges {
            self.use_scratch(LOCAL_GET, Scratch::First)?;
            self.out
                .constant(self.address_of(graph.block(graph.edge(edge).to).source) as i32);
            self.out.byte(I32_EQ);
            self.jump_if(edge)?;
        }
        self.jump(last, true)
    }

    /// The last entry of a table serves as its default, which nothing reaches.
    fn table(&mut self, block: BlockId) -> Result {
        let function = self.function;
        let graph = &self.function.graph;
        let first = EdgeId(graph.edge_range(block).start);
        match function
            .body(block)
            .last()
            .filter(|_| graph.block(block).exit == Exit::Table)
        {
            Some((_, jump)) => {
                self.out
                    .indexed(BR_TABLE, function.table(&jump).count() as u32 - 1);
                function
                    .table(&jump)
                    .try_for_each(|edge| self.table_entry(edge, first))?;
            }
            None => {
                self.out.indexed(BR_TABLE, graph.labelled.len() as u32);
                self.table_entry(first, first)?;
                for target in graph.labelled.iter().map(|&labelled| graph.id_of(labelled)) {
                    let incoming = if target == BlockId::NONE {
                        &[]
                    } else {
                        graph.incoming(target)
                    };
                    let found =
                        incoming.binary_search_by_key(&block, |&edge| graph.edge(edge).from);
                    self.table_entry(found.map_or(first, |position| incoming[position]), first)?;
                }
            }
        }
        for edge in graph.outgoing(block).rev() {
            if self.landings[edge.index() - first.index()].is_some() {
                self.close_inner();
                self.jump(edge, self.inner_scopes == 0)?;
            }
        }
        Ok(())
    }

    fn table_entry(&mut self, edge: EdgeId, first: EdgeId) -> Result {
        let depth = match self.landings[edge.index() - first.index()] {
            Some(outside) => self.inner_scopes - 1 - outside,
            None => self.depth(self.route_of(edge))?,
        };
        self.out.unsigned(depth);
        Ok(())
    }
}
