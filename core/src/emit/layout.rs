//! Block placement: orders the *pieces* of code, which are the blocks and the moves of split
//! critical edges.
//!
//! A jump to the next piece costs nothing, so the order decides how many jumps run. A block that
//! does nothing is left out, and what leads to it goes straight on. Pieces are joined into chains
//! along their most frequent edges, and cold chains go last.

use crate::arena::{Region, Vec};
use crate::assembler::Label;
use crate::error::Result;
use crate::index_type;
use crate::mir::{BlockId, ENTRY_FREQUENCY, EdgeId, Exit, Graph, MachineFunction};
use crate::regalloc::Allocation;
use crate::support::sort_by_key;

/// A chain is cold if every piece runs less often than this.
const COLD: u32 = ENTRY_FREQUENCY / 256;

/// What it is worth to fall through in place of a jump, and in place of a taken branch.
const JUMP_WEIGHT: u32 = 5;
const BRANCH_WEIGHT: u32 = 4;

index_type! {
    /// A block's number, or an edge's number after all blocks.
    PieceId
}

impl PieceId {
    pub(super) fn label(self) -> Label {
        Label(self.0)
    }
}

pub(super) enum Piece {
    Block(BlockId),
    Edge(EdgeId),
}

pub(super) struct Layout<'s> {
    pub order: &'s [PieceId],
    /// For each block and edge, the first piece that does something from there on.
    forwarded: &'s [PieceId],
    block_count: u32,
}

/// A piece's place in a chain. `other_end` is kept only at the two ends.
#[derive(Clone, Copy)]
struct Link {
    next: PieceId,
    other_end: PieceId,
    is_head: bool,
}

impl<'s> Layout<'s> {
    pub fn new(
        function: &MachineFunction<'_>,
        allocation: &Allocation<'_>,

        region: Region<'s>,
    ) -> Result<Self> {
        let graph = &function.graph;
        let block_count = function.graph.block_count() as u32;
        let forwarded = region.generated(block_count as usize + graph.edges.len(), |index| {
            PieceId(index as u32)
        })?;
        let has_moves = |edge| allocation.edge_steps(function, edge).next().is_some();
        // Skip the blocks that do nothing. Going backward means that the target of a forward edge
        // has been dealt with already. An empty block in a cycle of empty blocks must stay.
        for block in graph
            .block_ids()
            .skip(1)
            .rev()
            .filter(|&block| graph.block(block).exit == Exit::Jump)
        {
            let edge = EdgeId(graph.edge_range(block).start);
            let to = graph.edge(edge).to;
            let is_settled = to > block
                || graph.block(to).exit != Exit::Jump
                || graph.block(to).body < graph.block(to).end;
            if is_settled
                && !has_moves(edge)
                && allocation.block_steps(function, block, |_| Err(())).is_ok()
            {
                forwarded[block.index()] = forwarded[to.index()];
            }
        }
        let mut order = Vec::with_capacity(region, block_count as usize)?;
        for block in graph.block_ids() {
            if forwarded[block.index()].0 == block.0 {
                order.push(PieceId(block.0))?;
            }
            // The moves toward the next block go last, to fall into it.
            for toward_next in [false, true] {
                for edge in graph
                    .outgoing(block)
                    .filter(|&edge| (graph.edge(edge).to.0 == block.0 + 1) == toward_next)
                {
                    if let Some(twin) = allocation.shared_with(edge) {
                        forwarded[(block_count + edge.0) as usize] = PieceId(block_count + twin.0);
                    } else if graph.block(block).exit != Exit::Jump && has_moves(edge) {
                        order.push(PieceId(block_count + edge.0))?;
                    } else {
                        forwarded[(block_count + edge.0) as usize] =
                            forwarded[graph.edge(edge).to.index()];
                    }
                }
            }
        }
        let order = order.into_slice();
        let mut layout = Self {
            order: &[],
            forwarded,
            block_count,
        };
        if order.len() > 2 {
            region.scratch(|scratch| layout.chain(graph, order, scratch))?;
        }
        layout.order = order;
        Ok(layout)
    }

    pub fn meaning(&self, piece: PieceId) -> Piece {
        piece
            .0
            .checked_sub(self.block_count)
            .map_or(Piece::Block(BlockId(piece.0)), |edge| {
                Piece::Edge(EdgeId(edge))
            })
    }

    pub fn entry_of(&self, block: BlockId) -> PieceId {
        self.forwarded[block.index()]
    }

    /// Where a branch goes to take `edge`.
    pub fn taking(&self, edge: EdgeId) -> PieceId {
        self.forwarded[(self.block_count + edge.0) as usize]
    }

    /// A label for each piece, then one for each block's jump table.
    pub fn label_count(&self) -> usize {
        self.forwarded.len() + self.block_count as usize
    }

    pub fn table_label(&self, block: BlockId) -> Label {
        Label(self.forwarded.len() as u32 + block.0)
    }

    /// Where a computed jump goes to reach `block`: the moves of its edge come first. Any place
    /// does for a block that nothing reaches.
    pub fn address_of(&self, graph: &Graph<'_>, block: BlockId) -> Label {
        if block == BlockId::NONE {
            return Label(0);
        }
        let computed = graph
            .incoming(block)
            .iter()
            .find(|&&edge| graph.block(graph.edge(edge).from).exit == Exit::Indirect);
        computed
            .map_or(self.entry_of(block), |&edge| self.taking(edge))
            .label()
    }

    /// For each piece, whether a jump table or a computed jump leads to it.
    pub fn indirect_targets(&self, graph: &Graph<'_>, region: Region<'s>) -> Result<&'s [bool]> {
        let is_target = region.filled(self.forwarded.len(), false)?;
        for (id, edge) in (0..).map(EdgeId).zip(graph.edges.iter()) {
            is_target[self.taking(id).index()] |=
                matches!(graph.block(edge.from).exit, Exit::Table | Exit::Indirect);
        }
        Ok(is_target)
    }

    /// Whether `piece` is the first of an innermost loop that runs often.
    pub fn starts_hot_loop(
        &self,
        function: &MachineFunction<'_>,
        piece: PieceId,
        before: PieceId,
    ) -> bool {
        let graph = &function.graph;
        let block_of = |piece| match self.meaning(piece) {
            Piece::Block(block) => block,
            Piece::Edge(edge) => graph.edge(edge).to,
        };
        let block = block_of(piece);
        let before = self.source_of(graph, before);
        graph.loop_of(block).is_some_and(|around| {
            around.height == 1
                && !around.contains(before)
                && graph.block(block).frequency >= 2 * ENTRY_FREQUENCY
        })
    }

    fn source_of(&self, graph: &Graph<'_>, piece: PieceId) -> BlockId {
        match self.meaning(piece) {
            Piece::Block(block) => block,
            Piece::Edge(edge) => graph.edge(edge).from,
        }
    }

    /// Reorders the pieces. Each starts as a chain by itself. The possible fall-throughs are taken
    /// from the most frequent down, and each joins the tail of one chain to the head of another.
    fn chain(&self, graph: &Graph<'_>, order: &mut [PieceId], scratch: Region<'_>) -> Result {
        let mut falls = Vec::with_capacity(scratch, 2 * order.len())?;
        for &piece in order.iter() {
            // Falling through removes a jump entirely, but a branch only from being taken.
            let (edges, to, weight): (_, &dyn Fn(EdgeId) -> PieceId, _) = match self.meaning(piece)
            {
                Piece::Edge(edge) => (
                    edge.0..edge.0 + 1,
                    &|edge| self.entry_of(graph.edge(edge).to),
                    JUMP_WEIGHT,
                ),
                Piece::Block(block) if graph.block(block).exit == Exit::Jump => (
                    graph.edge_range(block),
                    &|edge| self.taking(edge),
                    JUMP_WEIGHT,
                ),
                Piece::Block(block) if graph.block(block).exit == Exit::Branch => (
                    graph.edge_range(block),
                    &|edge| self.taking(edge),
                    BRANCH_WEIGHT,
                ),
                Piece::Block(_) => continue,
            };
            for edge in edges.map(EdgeId) {
                // Falling back to a header would rotate the loop, which pays only if it saves a
                // jump.
                let is_back = graph.edge(edge).to <= graph.edge(edge).from;
                if !is_back || weight == JUMP_WEIGHT {
                    falls.push((
                        piece,
                        to(edge),
                        graph.edge(edge).frequency.saturating_mul(weight),
                    ))?;
                }
            }
        }
        sort_by_key(&mut falls, |&(from, _, weight)| {
            u64::from(!weight) << 32 | u64::from(from.0)
        });

        let links = scratch.generated(self.forwarded.len(), |index| Link {
            next: PieceId::NONE,
            other_end: PieceId(index as u32),
            is_head: true,
        })?;
        for &(from, to, _) in falls.iter() {
            let head = links[from.index()].other_end;
            let tail = links[to.index()].other_end;
            if links[from.index()].next == PieceId::NONE && links[to.index()].is_head && head != to
            {
                links[from.index()].next = to;
                links[to.index()].is_head = false;
                links[head.index()].other_end = tail;
                links[tail.index()].other_end = head;
            }
        }

        let members = |head: PieceId| {
            core::iter::successors(Some(head), |piece| {
                Some(links[piece.index()].next).filter(|&next| next != PieceId::NONE)
            })
        };
        let frequency = |piece| match self.meaning(piece) {
            Piece::Block(block) => graph.block(block).frequency,
            Piece::Edge(edge) => graph.edge(edge).frequency,
        };
        let heads = scratch.copied(order)?;
        let mut places = order.iter_mut();
        for cold in [false, true] {
            for &head in heads.iter().filter(|head| links[head.index()].is_head) {
                if members(head).all(|piece| frequency(piece) < COLD) == cold {
                    members(head)
                        .zip(&mut places)
                        .for_each(|(piece, place)| *place = piece);
                }
            }
        }
        Ok(())
    }
}
