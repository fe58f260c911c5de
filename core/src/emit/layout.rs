//! Block placement: orders the *pieces* of code, which are the blocks and the moves of split
//! critical edges.
//!
//! A jump to the next piece costs nothing, so the order decides how many jumps run. A block that
//! does nothing is left out, and what leads to it goes straight on. Pieces are joined into chains
//! along their most frequent edges, and cold chains go last.

use super::tails;
use crate::arena::{List, Region, Vec};
use crate::assembler::Label;
use crate::error::Result;
use crate::index_type;
use crate::mir::{BlockId, ENTRY_FREQUENCY, EdgeId, Exit, Frameless, Graph, MachineFunction};
use crate::regalloc::Allocation;
use crate::support::{TUNES, sort_by_key};

/// A chain is cold if every piece runs less often than this.
const COLD: u32 = ENTRY_FREQUENCY / 256;

/// What it is worth to fall through in place of a jump, and in place of a taken branch.
const JUMP_WEIGHT: u32 = 8;
const BRANCH_WEIGHT: u32 = 4;

index_type! {
    /// A block's number, or an edge's number after all blocks, or a shared tail's after all edges.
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

/// Some of the steps of a block or an edge. Those of a block that ends in a jump include the moves of
/// its edge.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub source: PieceId,
    pub start: u32,
    pub end: u32,
    /// Where it goes on, or `PieceId::NONE` if it ends as its source does.
    pub then: PieceId,
    pub frequency: u32,
    /// It also runs in place of the steps of some other source.
    pub is_shared: bool,
}

pub(super) struct Layout<'s> {
    pub order: &'s [PieceId],
    /// How many of the first pieces come before the prologue.
    pub frameless_count: usize,
    /// For each block and edge, the first piece that does something from there on.
    forwarded: &'s mut [PieceId],
    /// For each block and edge its position in `parts`, unless it is whole. Empty until one is not.
    part_positions: &'s mut [u32],
    parts: List<'s, Part>,
    /// For each tail, its position in `parts`.
    tails: List<'s, u32>,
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
        frameless: Option<&Frameless<'_>>,
        has_forward_tables: bool,
        has_packets: bool,
        region: Region<'s>,
    ) -> Result<Self> {
        let frameless = frameless.filter(|_| TUNES);
        let graph = &function.graph;
        let block_count = function.graph.block_count() as u32;
        let forwarded = region.generated(block_count as usize + graph.edges.len(), |index| {
            PieceId(index as u32)
        })?;
        let has_moves = |edge| allocation.edge_steps(function, edge).next().is_some();
        let is_frameless =
            |block| frameless.is_some_and(|frameless| frameless.blocks.contains(&block));
        // Skip the blocks that do nothing. Going backward means that the target of a forward edge
        // has been dealt with already. An empty block in a cycle of empty blocks must stay.
        for block in graph
            .block_ids()
            .skip(1)
            .rev()
            .filter(|&block| graph.block(block).exit == Exit::Jump && !is_frameless(block))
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
        let is_from_frameless = |&edge: &EdgeId| is_frameless(graph.edge(edge).from);
        for block in graph.block_ids() {
            // A return that only frameless blocks lead to is all in its copies.
            if frameless.is_some_and(|frameless| frameless.contains(block))
                && graph.incoming(block).iter().all(is_from_frameless)
            {
                continue;
            }
            if forwarded[block.index()].0 == block.0 {
                order.push(PieceId(block.0))?;
            }
            // The moves toward the next block go last, to fall into it.
            for toward_next in [false, true] {
                for edge in graph
                    .outgoing(block)
                    .filter(|&edge| (graph.edge(edge).to.0 == block.0 + 1) == toward_next)
                {
                    if let Some(twin) = allocation
                        .shared_with(edge)
                        .filter(|twin| !is_from_frameless(twin))
                    {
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
        let mut layout = Self {
            order: &[],
            frameless_count: 0,
            forwarded,
            part_positions: &mut [],
            parts: List::new(region),
            tails: List::new(region),
            block_count,
        };
        let attributes = &function.needs.attributes;
        if TUNES
            && order.len() > 2
            && !attributes.no_tail_merging
            && !attributes.calls_returns_twice
        {
            region.scratch(|scratch| {
                tails::merge(
                    function,
                    allocation,
                    &mut layout,
                    &mut order,
                    has_packets,
                    scratch,
                )
            })?;
        }
        let mut first_pieces = Vec::new(region);
        if let Some(frameless) = frameless {
            let through_prologue = layout.place_frameless(
                graph,
                frameless,
                has_moves,
                |one, other| allocation.move_alike(function, one, other),
                &mut first_pieces,
            )?;
            order.push(through_prologue)?;
            order.rotate_right(1);
        }
        if order.len() > 2 {
            region.scratch(|scratch| layout.chain(graph, &mut order, scratch))?;
        }
        let has_table = || {
            graph
                .block_ids()
                .any(|block| graph.block(block).exit == Exit::Table)
        };
        if TUNES && has_forward_tables && has_table() {
            order = region
                .scratch(|scratch| layout.with_forward_tables(graph, &order, region, scratch))?;
        }
        if frameless.is_some() {
            layout.frameless_count = first_pieces.len();
            order.extend_from_slice(&first_pieces)?;
            order.rotate_right(first_pieces.len());
        }
        layout.order = order.into_slice();
        Ok(layout)
    }

    /// Lists the pieces before the prologue in `pieces`, and returns the edge that has the prologue.
    fn place_frameless(
        &mut self,
        graph: &Graph<'_>,
        frameless: &Frameless<'_>,
        has_moves: impl Fn(EdgeId) -> bool,
        move_alike: impl Fn(EdgeId, EdgeId) -> bool,
        pieces: &mut Vec<'_, PieceId>,
    ) -> Result<PieceId> {
        let mut through_prologue = PieceId::NONE;
        let mut returns = Vec::new(pieces.region());
        for &block in frameless.blocks {
            pieces.push(PieceId(block.0))?;
            for edge in graph
                .outgoing(block)
                .filter(|_| graph.block(block).exit == Exit::Branch)
            {
                let to = graph.edge(edge).to;
                let own = PieceId(self.block_count + edge.0);
                let is_alike = |piece: &&PieceId| matches!(self.meaning(**piece), Piece::Edge(other) if graph.edge(other).to == to && if has_moves(edge) { move_alike(edge, other) } else { !has_moves(other) });
                self.forwarded[own.index()] = if to == frameless.rest {
                    if through_prologue == PieceId::NONE {
                        through_prologue = own;
                    }
                    through_prologue
                } else if !has_moves(edge) && frameless.blocks.contains(&to) {
                    PieceId(to.0)
                } else if let Some(&alike) = returns.iter().find(is_alike) {
                    alike
                } else {
                    if frameless.returns.contains(&to) {
                        &mut returns
                    } else {
                        &mut *pieces
                    }
                    .push(own)?;
                    own
                };
            }
        }
        // The returns come last, so that the tests fall through from one to the next.
        pieces.extend_from_slice(&returns)?;
        Ok(through_prologue)
    }

    /// The block or the edge whose steps `piece` has.
    pub fn meaning(&self, piece: PieceId) -> Piece {
        let piece = self.changed(piece).map_or(piece, |part| part.source);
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

    /// Each piece has a label.
    pub fn label_count(&self) -> usize {
        self.forwarded.len() + if TUNES { self.tails.len() } else { 0 }
    }

    /// The part that `piece` is, unless it is all of a block or an edge and serves no other.
    #[inline]
    pub fn changed(&self, piece: PieceId) -> Option<&Part> {
        TUNES.then_some(())?;
        let position = match piece.index().checked_sub(self.forwarded.len()) {
            None => self.part_positions.get(piece.index()),
            Some(tail) => self.tails.get(tail),
        };
        self.parts.get(*position? as usize)
    }

    pub fn frequency(&self, graph: &Graph<'_>, piece: PieceId) -> u32 {
        match (self.changed(piece), self.meaning(piece)) {
            (Some(part), _) => part.frequency,
            (None, Piece::Block(block)) => graph.block(block).frequency,
            (None, Piece::Edge(edge)) => graph.edge(edge).frequency,
        }
    }

    pub fn part(&self, graph: &Graph<'_>, piece: PieceId) -> Part {
        self.changed(piece).copied().unwrap_or_else(|| Part {
            source: piece,
            start: 0,
            end: u32::MAX,
            then: PieceId::NONE,
            frequency: self.frequency(graph, piece),
            is_shared: false,
        })
    }

    pub fn set_part(&mut self, piece: PieceId, part: Part) -> Result {
        if self.part_positions.is_empty() {
            self.part_positions = self.parts.region().filled(self.forwarded.len(), u32::MAX)?;
        }
        let position = match piece.index().checked_sub(self.forwarded.len()) {
            None => &mut self.part_positions[piece.index()],
            Some(tail) => &mut self.tails[tail],
        };
        match self.parts.get_mut(*position as usize) {
            Some(old) => *old = part,
            None => *position = self.parts.push(part)?,
        }
        Ok(())
    }

    /// The piece that has the step at `position` of `source`.
    pub fn part_with(&self, graph: &Graph<'_>, source: PieceId, position: u32) -> PieceId {
        let mut piece = source;
        while let Part { end, then, .. } = self.part(graph, piece)
            && end <= position
        {
            piece = then;
        }
        piece
    }

    /// A piece with the steps of `piece` from `position` on, for others to reach `frequency` times.
    pub fn split(
        &mut self,
        graph: &Graph<'_>,
        piece: PieceId,
        position: u32,
        frequency: u32,
    ) -> Result<PieceId> {
        let whole = self.part(graph, piece);
        let frequency = whole.frequency.saturating_add(frequency);
        let shared = Part {
            start: position,
            frequency,
            is_shared: true,
            ..whole
        };
        if position == whole.start {
            return self.set_part(piece, shared).map(|()| piece);
        }
        let then = self.add_tail(shared)?;
        self.set_part(
            piece,
            Part {
                end: position,
                then,
                ..whole
            },
        )?;
        Ok(then)
    }

    /// Sends all that leads to a block or an edge to `replacement` of it.
    pub fn redirect(&mut self, replacement: impl Fn(PieceId) -> PieceId) {
        self.forwarded
            .iter_mut()
            .for_each(|piece| *piece = replacement(*piece));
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

    /// For each piece, whether a jump table, a computed jump or the unwinder leads to it.
    pub fn indirect_targets(&self, graph: &Graph<'_>, region: Region<'s>) -> Result<&'s [bool]> {
        let is_target = region.filled(self.label_count(), false)?;
        for (id, edge) in (0..).map(EdgeId).zip(graph.edges.iter()) {
            is_target[self.taking(id).index()] |=
                matches!(graph.block(edge.from).exit, Exit::Table | Exit::Indirect)
                    || graph.is_unwinding(id);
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

    pub fn source_of(&self, graph: &Graph<'_>, piece: PieceId) -> BlockId {
        match self.meaning(piece) {
            Piece::Block(block) => block,
            Piece::Edge(edge) => graph.edge(edge).from,
        }
    }

    /// `order`, with a jump after each table for each of its targets that lies before it. One such target
    /// would otherwise make all the entries long.
    fn with_forward_tables(
        &mut self,
        graph: &Graph<'_>,
        order: &[PieceId],
        region: Region<'s>,
        scratch: Region<'_>,
    ) -> Result<Vec<'s, PieceId>> {
        let is_placed = scratch.filled(self.label_count(), false)?;
        let mut longer = Vec::with_capacity(region, order.len())?;
        for &piece in order {
            is_placed[piece.index()] = true;
            longer.push(piece)?;
            let Piece::Block(block) = self.meaning(piece) else {
                continue;
            };
            for edge in graph
                .outgoing(block)
                .filter(|_| graph.block(block).exit == Exit::Table)
            {
                let then = self.taking(edge);
                if is_placed[then.index()] {
                    let source = PieceId(self.block_count + edge.0);
                    let frequency = graph.edge(edge).frequency;
                    let jump = self.add_tail(Part {
                        source,
                        start: 0,
                        end: 0,
                        then,
                        frequency,
                        is_shared: true,
                    })?;
                    self.forwarded[source.index()] = jump;
                    longer.push(jump)?;
                }
            }
        }
        Ok(longer)
    }

    fn add_tail(&mut self, part: Part) -> Result<PieceId> {
        let tail = PieceId(self.label_count() as u32);
        self.tails.push(self.parts.push(part)?)?;
        Ok(tail)
    }

    /// Reorders the pieces. Each starts as a chain by itself. The possible fall-throughs are taken
    /// from the most frequent down, and each joins the tail of one chain to the head of another.
    fn chain(&self, graph: &Graph<'_>, order: &mut [PieceId], scratch: Region<'_>) -> Result {
        let mut falls = Vec::with_capacity(scratch, 2 * order.len())?;
        for &piece in order.iter() {
            if let Some(part) = self
                .changed(piece)
                .filter(|part| part.then != PieceId::NONE)
            {
                falls.push((piece, part.then, part.frequency.saturating_mul(JUMP_WEIGHT)))?;
                continue;
            }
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
                Piece::Block(block) if let Some(unwinding) = graph.unwinding_edge(block) => (
                    unwinding.0 - 1..unwinding.0,
                    &|edge| self.taking(edge),
                    JUMP_WEIGHT,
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
                        self.changed(piece)
                            .filter(|_| weight == JUMP_WEIGHT)
                            .map_or(graph.edge(edge).frequency, |part| part.frequency)
                            .saturating_mul(weight),
                    ))?;
                }
            }
        }
        sort_by_key(&mut falls, |&(from, _, weight)| {
            u64::from(!weight) << 32 | u64::from(from.0)
        });

        let links = scratch.generated(self.label_count(), |index| Link {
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

        let heads = scratch.copied(order)?;
        let mut places = order.iter_mut();
        for cold in [false, true] {
            for &head in heads.iter().filter(|head| links[head.index()].is_head) {
                let is_cold = !(TUNES && head == heads[0])
                    && members(head).all(|piece| self.frequency(graph, piece) < COLD);
                if is_cold == cold {
                    members(head)
                        .zip(&mut places)
                        .for_each(|(piece, place)| *place = piece);
                }
            }
        }
        Ok(())
    }
}
