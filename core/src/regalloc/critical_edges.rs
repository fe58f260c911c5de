//! Saves the jumps that splitting critical edges would cost.
//!
//! The moves on an edge from a branch cannot go at the end of its block, where the other edge would
//! run them too. So they get a piece of code of their own, which ends in a jump. There are two ways
//! to avoid that: edges into one block share a piece if their moves are equal, and moves that
//! overwrite nothing live go before the branch after all.

use super::walk::Walk;
use super::{Action, Allocation, Edit};
use crate::mir::{EdgeId, Exit, Header, LoopId, MachineFunction, RegSet};
use crate::support::TUNES;

/// How many of the first edges into a block the others are compared with.
const COMPARED: usize = 32;
const MOST_EARLY_MOVES: usize = 2;

/// Where the moves of an edge are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// In a piece of code of their own, if the edge must be split.
    Own,
    /// At the end of the source block, before its branch.
    BeforeBranch,
    /// They are those of another edge.
    Shared(EdgeId),
}

impl Walk<'_, '_, '_, '_> {
    /// Puts the edits from `first` on, which repair `edge`, before its branch, if they are few and
    /// write only what is free there.
    pub fn hoist(&mut self, edge: EdgeId, first: usize) -> Option<()> {
        let graph = &self.function.graph;
        let edge = self.function.graph.edge(edge);
        let block = graph.block(edge.from);
        if let Some(frameless) = self.function.frameless.get() {
            // The prologue comes between such a branch and the moves.
            (edge.to != frameless.rest).then_some(())?;
        }
        let count = self.edits.len() - first;
        // Before the branch, the moves also run when the other edge is taken. For a rare edge that
        // costs time and saves only bytes, so it is done for just one move, and never in a loop.
        let is_rare =
            edge.frequency < block.frequency / 8 && !self.function.needs.attributes.prefers_size();
        let most = if is_rare {
            usize::from(block.in_loop == LoopId::NONE)
        } else {
            MOST_EARLY_MOVES
        };
        (block.exit == Exit::Branch && count.wrapping_sub(1) < most).then_some(())?;
        let (position, branch) = self.function.body(edge.from).last()?;
        let busy = branch.operands().fold(self.occupied, |busy, read| {
            busy | self.units(read.vreg(), read.reg())
        });
        let mut written = RegSet::EMPTY;
        for index in first..first + count {
            let Edit { value, action, .. } = self.edits[index];
            let to = match action {
                Action::Move { to, .. } => to,
                Action::Load(to) if self.function.is_constant(value) => to,
                _ => return None,
            };
            (!self.units(value, to).overlaps(busy)).then_some(())?;
            if TUNES {
                written |= self.units(value, to);
            }
            self.edits[index].position = position;
        }
        // Before the comparison, a constant may change the flags, and so has shorter forms. And
        // processors fuse a comparison with a branch right after it.
        if TUNES
            && branch.header.has(Header::READS_FLAGS)
            && let Some((position, test)) = self
                .function
                .body(edge.from)
                .find(|(start, inst)| start + inst.header.length() as u32 == position)
            && !test.header.is_constrained()
            && test.header.opcode() != Header::ENTRY.opcode()
            && test.operands().all(|operand| operand.is_use())
        {
            let read = test.operands().fold(RegSet::EMPTY, |read, operand| {
                read | self.units(operand.vreg(), operand.reg())
            });
            if !read.overlaps(written) {
                (first..first + count).for_each(|index| self.edits[index].position = position);
            }
        }
        Some(())
    }
}

impl Allocation<'_> {
    /// Lets edges into one block share equal moves. That saves more than going before a branch
    /// does, so it overrules that.
    pub(super) fn share_moves(&mut self, function: &MachineFunction<'_>) {
        let graph = &function.graph;
        let lies_apart = |edge| {
            matches!(
                graph.block(graph.edge(edge).from).exit,
                Exit::Branch | Exit::Table
            )
        };
        for (edge, data) in (0..)
            .map(EdgeId)
            .zip(graph.edges.iter())
            .filter(|&(edge, _)| lies_apart(edge))
        {
            // A frequent edge must not end up among the cold code.
            let is_near = |other| {
                graph.edge(other).frequency >= data.frequency / 4
                    || function.needs.attributes.prefers_size()
            };
            for &other in graph
                .incoming(data.to)
                .iter()
                .take(COMPARED)
                .take_while(|&&other| other < edge)
            {
                if lies_apart(other)
                    && is_near(other)
                    && self.shared_with(other).is_none()
                    && self.move_alike(function, edge, other)
                {
                    self.placements[edge.index()] = Placement::Shared(other);
                    self.placements[other.index()] = Placement::Own;
                    break;
                }
            }
        }
    }

    /// Whether two edges have moves, and the same ones.
    pub(crate) fn move_alike(
        &self,
        function: &MachineFunction<'_>,
        one: EdgeId,
        other: EdgeId,
    ) -> bool {
        let mut ones = self.edits_of(function, one);
        let mut others = self.edits_of(function, other);
        let mut has_moves = false;
        loop {
            match (
                self.next_step(function, &mut ones),
                self.next_step(function, &mut others),
            ) {
                (None, None) => return has_moves,
                (Some(one), Some(other)) if one.is_same_copy(&other) => has_moves = true,
                _ => return false,
            }
        }
    }

    /// The edge whose moves serve for `edge` too.
    #[inline]
    pub fn shared_with(&self, edge: EdgeId) -> Option<EdgeId> {
        if TUNES && let Some(&Placement::Shared(twin)) = self.placements.get(edge.index()) {
            Some(twin)
        } else {
            None
        }
    }

    #[inline]
    pub(super) fn is_before_branch(&self, edge: EdgeId) -> bool {
        self.placements.get(edge.index()) == Some(&Placement::BeforeBranch)
    }
}
