//! Writes the scopes that `scopes.rs` planned, and finds the one that a branch names.
//!
//! A branch names its target by how many scopes it leaves, so the body keeps a stack of the open
//! ones.

use dagling_core::error::Result;
use dagling_core::fault;
use dagling_core::ir::Block;
use dagling_core::mir::BlockId;

use super::body::{Body, Latest};
use super::encoding::*;
use super::scopes::Scope;

#[derive(Clone, Copy)]
pub struct OpenScope {
    pub scope: Scope,
    /// The block that it ends before.
    end: BlockId,
}

/// Where a branch toward a block leads.
#[derive(Clone, Copy)]
pub struct Route {
    /// The place of its scope among the open ones. Without one, it can only fall through.
    pub level: Option<usize>,
    /// The block itself, or the header of a loop that passes control on to it.
    pub arrival: BlockId,
}

impl Body<'_, '_, '_> {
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
        self.plan
            .labelled
            .binary_search(&block)
            .map_or(0, |position| position as u32 + 1)
    }

    pub fn enter(&mut self, block: BlockId) -> Result {
        self.block = block;
        if self.is_pad(block) {
            self.land()?;
        }
        let mut next = self.plan.scopes.first_at(block);
        while let Some(scope) = next {
            if self.is_pad(scope.target) {
                self.open_for_pad(scope)?;
            } else {
                self.out
                    .bytes(&[if scope.is_loop { LOOP } else { BLOCK }, EMPTY]);
            }
            let end = if scope.is_loop {
                self.plan.scopes.end_of(block)
            } else {
                scope.target
            };
            self.open.push(OpenScope { scope, end })?;
            next = self.plan.scopes.inside(scope);
        }
        self.pass_control_inward(block)?;
        if self.plan.scopes.is_side_entry(block) {
            self.set_label(0)?;
        }
        if self.plan.scopes.has_roles() {
            self.direct_calls()?;
        }
        Ok(())
    }

    /// A jump to such a block is a false edge, and needs no code.
    #[inline]
    pub fn is_pad(&self, block: BlockId) -> bool {
        self.plan.scopes.role(block).is_pad
    }

    pub fn label_local(&self) -> Result<u32> {
        self.label
            .ok_or(fault!(Internal, "a loop has a side entry but no label"))
    }

    pub fn set_label(&mut self, label: u32) -> Result {
        self.out.constant(label as i32);
        self.out.indexed(LOCAL_SET, self.label_local()?);
        Ok(())
    }

    pub fn compare_label(&mut self, opcode: u8, block: BlockId) -> Result {
        self.out.indexed(LOCAL_GET, self.label_local()?);
        self.out.constant(block.0 as i32);
        self.out.byte(opcode);
        Ok(())
    }

    fn pass_control_inward(&mut self, header: BlockId) -> Result {
        let mut next = self.plan.scopes.first_passed(header);
        if next.is_none() {
            return Ok(());
        }
        self.compare_label(I32_GT_U, header)?;
        self.open_inner(IF);
        while let Some(block) = next {
            next = self.plan.scopes.next_passed(block);
            if let Some(next) = next {
                self.compare_label(I32_LT_U, next)?;
            }
            let depth = self.depth(self.route(block))?;
            self.out
                .indexed(if next.is_some() { BR_IF } else { BR }, depth);
        }
        self.close_inner();
        Ok(())
    }

    /// Closes the scopes that end with the current block.
    pub fn leave(&mut self) {
        let next = BlockId(self.block.0 + 1);
        if self.plan.scopes.has_roles() {
            self.release_calls();
        }
        while let Some(&open) = self.open.last().filter(|open| open.end == next) {
            self.open.pop();
            // A pad ends its scope itself.
            if open.scope.is_loop || !self.is_pad(next) {
                self.out.byte(END);
            }
        }
    }

    /// Finds the open scope that a branch from the current block to `to` names.
    ///
    /// From the outermost scope inward, ends never get later and loop headers never get earlier, so
    /// a binary search finds it.
    pub fn route(&self, to: BlockId) -> Route {
        let from = self.block;
        if to <= from {
            let end = self.plan.scopes.end_of(to);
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

    pub fn depth(&self, route: Route) -> Result<u32> {
        let inside = route
            .level
            .and_then(|level| self.open.len().checked_sub(level + 1));
        inside
            .map(|inside| inside as u32 + self.inner_scopes)
            .ok_or(fault!(Internal, "a branch has no scope"))
    }

    /// Whether the block after the current one is where `route` leads.
    #[inline]
    pub fn falls_through(&self, route: Route) -> bool {
        route.arrival.0 == self.block.0 + 1
    }

    /// Negates the top of the stack. If a test has just put it there, its opposite takes that
    /// test's place.
    pub fn invert_condition(&mut self) {
        let Latest::Test(opposite) = self.latest() else {
            return self.out.byte(I32_EQZ);
        };
        self.out.length -= 1;
        if opposite != NOP {
            self.out.byte(opposite);
        }
    }
}
