//! Writes the branches that end a block, for either tier.
//!
//! An edge that must copy values or set the label cannot be a bare branch, and gets a small inner
//! scope to do that in. For an edge of a table, that scope is its *landing*.

use dagling_core::error::Result;
use dagling_core::ir::Block;
use dagling_core::mir::BlockId;
use dagling_core::{fault, index_type};

use super::body::{Body, Scratch};
use super::control::Route;
use super::encoding::*;

/// A computed jump gets a table if at least one in this many entries is a target of it.
const SPARSENESS: usize = 8;

index_type! {
    /// An edge of the current block, by its position among those. No two have the same target.
    Edge
}

/// What a tier knows of the edges of the current block.
pub trait Edges<'f, 'o, 's> {
    fn body(&self) -> &Body<'f, 'o, 's>;
    fn body_mut(&mut self) -> &mut Body<'f, 'o, 's>;

    fn edge_count(&self) -> u32;
    fn target(&self, edge: Edge) -> BlockId;
    fn target_in_ir(&self, edge: Edge) -> Block;

    /// Asked only of a table or a computed jump.
    fn edge_to(&self, target: Block) -> Option<Edge>;

    fn has_copies(&self, edge: Edge) -> bool;

    /// Fills the target's phis. The operand stack makes the copies parallel.
    fn write_copies(&mut self, edge: Edge) -> Result;

    fn route_of(&self, edge: Edge) -> Route {
        self.body().route(self.target(edge))
    }

    /// Whether a branch along `route` is all that the edge takes.
    fn is_plain(&self, edge: Edge, route: Route) -> bool {
        route.arrival == self.target(edge) && !self.has_copies(edge)
    }

    fn jump(&mut self, edge: Edge, may_fall: bool) -> Result {
        self.jump_along(edge, self.route_of(edge), may_fall)
    }

    fn jump_along(&mut self, edge: Edge, route: Route, may_fall: bool) -> Result {
        let to = self.target(edge);
        if self.body().is_pad(to) {
            return Ok(());
        }
        self.write_copies(edge)?;
        let body = self.body_mut();
        if route.arrival != to {
            body.set_label(to.0)?;
        }
        if !may_fall || !body.falls_through(route) {
            body.out.indexed(BR, body.depth(route)?);
        }
        Ok(())
    }

    /// Takes `edge` if the top of the stack is not zero.
    fn jump_if(&mut self, edge: Edge, route: Route) -> Result {
        let is_plain = self.is_plain(edge, route);
        let body = self.body_mut();
        if is_plain {
            body.out.indexed(BR_IF, body.depth(route)?);
            return Ok(());
        }
        body.open_inner(IF);
        self.jump_along(edge, route, false)?;
        self.body_mut().close_inner();
        Ok(())
    }

    /// Takes the first edge if the top of the stack is not zero, and else the second.
    fn branch(&mut self) -> Result {
        if self.body().is_pad(self.target(Edge(0))) {
            self.body_mut().out.byte(DROP);
            return self.jump(Edge(1), true);
        }
        let routes = [self.route_of(Edge(0)), self.route_of(Edge(1))];
        let body = self.body();
        let inverts = !body.falls_through(routes[1])
            && (body.falls_through(routes[0]) || !self.is_plain(Edge(0), routes[0]));
        if inverts {
            self.body_mut().invert_condition();
        }
        let far = Edge(inverts.into());
        let near = Edge((!inverts).into());
        self.jump_if(far, routes[far.index()])?;
        self.jump_along(near, routes[near.index()], true)
    }

    /// Whether a computed jump is better off without a table.
    fn is_sparse(&self) -> bool {
        self.body().plan.labelled.len() > SPARSENESS * self.edge_count() as usize
    }

    /// Readies a table or a computed jump. Its operand cannot be carried into a scope, so this must
    /// come before that is pushed.
    fn open_landings(&mut self, is_computed: bool) -> Result {
        let has_table = !is_computed || !self.is_sparse();
        self.body_mut().landings.clear();
        for edge in (0..self.edge_count()).map(Edge) {
            let needs_landing = has_table && !self.is_plain(edge, self.route_of(edge));
            let body = self.body_mut();
            body.landings
                .push(needs_landing.then_some(body.inner_scopes))?;
            if needs_landing {
                body.open_inner(BLOCK);
            }
        }
        Ok(())
    }

    /// Goes to the block whose address is on top of the stack.
    fn computed_jump(&mut self) -> Result {
        if self.is_sparse() {
            return self.compare_in_turn();
        }
        let labelled = self.body().plan.labelled;
        let mut targets = core::iter::once(None).chain(labelled.iter().map(Some));
        self.table(1 + labelled.len(), |this| this.edge_to(*targets.next()??))
    }

    fn compare_in_turn(&mut self) -> Result {
        let last = self.edge_count().checked_sub(1);
        let last = last.ok_or(fault!(Internal, "a computed jump has no target"))?;
        self.body_mut().use_scratch(LOCAL_SET, Scratch::First)?;
        for edge in (0..last).map(Edge) {
            let address = self.body().address_of(self.target_in_ir(edge));
            let body = self.body_mut();
            body.use_scratch(LOCAL_GET, Scratch::First)?;
            body.out.constant(address as i32);
            body.out.byte(I32_EQ);
            self.jump_if(edge, self.route_of(edge))?;
        }
        self.jump(Edge(last), true)
    }

    /// A table of `count` entries, which `next` gives in turn. One that is never chosen needs no
    /// edge. The last serves as the default, which nothing reaches.
    fn table(&mut self, count: usize, mut next: impl FnMut(&Self) -> Option<Edge>) -> Result {
        self.body_mut().out.indexed(BR_TABLE, count as u32 - 1);
        for _ in 0..count {
            let edge = next(self).unwrap_or(Edge(0));
            let body = self.body();
            let depth = match body.landings[edge.index()] {
                Some(outside) => body.inner_scopes - 1 - outside,
                None => body.depth(self.route_of(edge))?,
            };
            self.body_mut().out.unsigned(depth);
        }
        for edge in (0..self.edge_count()).rev().map(Edge) {
            if self.body().landings[edge.index()].is_some() {
                self.body_mut().close_inner();
                self.jump(edge, self.body().inner_scopes == 0)?;
            }
        }
        Ok(())
    }
}
