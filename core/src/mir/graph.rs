//! The blocks, edges and loops of machine IR, with estimates of how often each runs.
//!
//! The graph is made from the IR before any instruction is selected, and never changes afterwards.
//! Blocks are numbered in their order, so an edge to a lower number is a back edge and a loop is a
//! range. Frequencies come from branch weights where the IR has them, and from rules of thumb
//! elsewhere.

use core::ops::Range;

use super::{BlockId, Loop, LoopId};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::index_type;
use crate::ir::analysis::{Cfg, find_loops};
use crate::ir::{Block, Function, IntCondition, Opcode};
use crate::support::{TUNES, UNWINDS};

index_type! {
    /// An edge. Two blocks have at most one from the first to the second.
    EdgeId
}

pub const ENTRY_FREQUENCY: u32 = 1 << 14;
const ITERATIONS: u32 = 8;
const MOST_FREQUENT: u32 = 1 << 27;

/// How control leaves a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// By no edge.
    None,
    /// By the only edge; the jump is implied.
    Jump,
    /// The last instruction takes the first edge if its condition holds, and else the second.
    Branch,
    /// The last instruction jumps through a table; its first immediate finds the entries.
    Table,
    /// The last instruction jumps to a block's address.
    Indirect,
    /// By the first edge, whose jump is implied. The unwinder takes the second, from the block's call
    /// site to a landing.
    Invoke,
}

#[derive(Clone, Copy, Debug)]
pub struct MachineBlock {
    pub source: Block,
    /// The position of the marker word, which the parameters follow.
    pub start: u32,
    /// The positions of the first instruction, and past the last.
    pub body: u32,
    pub end: u32,
    pub frequency: u32,
    /// The innermost loop around the block.
    pub in_loop: LoopId,
    pub(super) first_edge: u32,
    pub(super) first_incoming: u32,
    pub exit: Exit,
    /// Its last instruction stands for `Unreachable`, and has no code. Only the feature `tuning` sets it.
    pub is_dead_end: bool,
}

impl MachineBlock {
    pub(super) const UNSET: Self = Self {
        source: Block::NONE,
        start: 0,
        body: 0,
        end: 0,
        frequency: 0,
        in_loop: LoopId::NONE,
        first_edge: 0,
        first_incoming: 0,
        exit: Exit::None,
        is_dead_end: false,
    };
}

#[derive(Clone, Copy, Debug)]
pub struct MachineEdge {
    pub from: BlockId,
    pub to: BlockId,
    /// The position of the arguments for the target's parameters.
    pub arguments: u32,
    pub frequency: u32,
}

#[derive(Default)]
pub struct Graph<'m> {
    /// With one more at the end, which marks where the last one stops.
    blocks: &'m mut [MachineBlock],
    pub edges: &'m mut [MachineEdge],
    incoming: &'m [EdgeId],
    pub loops: &'m [Loop],
    /// For each block of the IR; none if it is unreachable.
    ids: &'m [BlockId],
    /// The blocks of the IR whose addresses are taken, reachable or not.
    pub labelled: &'m [Block],
}

impl<'m> Graph<'m> {
    /// Orders the reachable blocks of `function`. Positions are left for selection to fill in.
    pub fn new(function: &Function<'_>, region: Region<'m>) -> Result<Self> {
        region.scratch(|scratch| {
            let cfg = Cfg::new(function, scratch)?;
            let unset = MachineBlock::UNSET;
            let blocks = region.filled(cfg.order.len() + 1, unset)?;
            let ids = region.filled(function.block_count(), BlockId::NONE)?;
            let place = |source, id: BlockId, in_loop| {
                blocks[id.index()] = MachineBlock {
                    source,
                    in_loop,
                    ..unset
                }
            };
            let loops = find_loops(function, &cfg, ids, place, region, scratch)?;
            let mut labelled = Vec::new(region);
            for block in (0..ids.len() as u32)
                .map(Block)
                .filter(|&block| function.block(block).address_taken)
            {
                labelled.push(block)?;
            }
            let mut graph = Self {
                blocks,
                edges: &mut [],
                incoming: &[],
                loops,
                ids,
                labelled: labelled.into_slice(),
            };
            let weights = graph.connect(function, &cfg, region, scratch)?;
            graph.estimate_frequencies(weights);
            Ok(graph)
        })
    }

    /// One block without edges, which stands for some instructions of `source`.
    pub fn single(source: Block, region: Region<'m>) -> Result<Self> {
        let blocks = region.filled(
            2,
            MachineBlock {
                source,
                ..MachineBlock::UNSET
            },
        )?;
        Ok(Self {
            blocks,
            ..Self::default()
        })
    }

    /// A graph that knows no loops, and not the edges into a block.
    pub(super) fn from_parts(blocks: &'m mut [MachineBlock], edges: &'m mut [MachineEdge]) -> Self {
        Self {
            blocks,
            edges,
            ..Self::default()
        }
    }

    pub fn block_count(&self) -> usize {
        self.blocks.len() - 1
    }

    pub fn block_ids(
        &self,
    ) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone + use<> {
        (0..self.block_count() as u32).map(BlockId)
    }

    #[inline]
    pub fn block(&self, id: BlockId) -> &MachineBlock {
        &self.blocks[id.index()]
    }

    pub(crate) fn block_mut(&mut self, id: BlockId) -> &mut MachineBlock {
        &mut self.blocks[id.index()]
    }

    #[inline]
    pub fn edge(&self, id: EdgeId) -> &MachineEdge {
        &self.edges[id.index()]
    }

    #[inline]
    pub fn id_of(&self, source: Block) -> BlockId {
        self.ids[source.index()]
    }

    /// The position just past everything in the block.
    #[inline]
    pub fn limit(&self, id: BlockId) -> u32 {
        self.blocks[id.index() + 1].start
    }

    #[inline]
    pub fn outgoing(
        &self,
        id: BlockId,
    ) -> impl DoubleEndedIterator<Item = EdgeId> + ExactSizeIterator + Clone + use<> {
        self.edge_range(id).map(EdgeId)
    }

    #[inline]
    pub fn edge_range(&self, id: BlockId) -> Range<u32> {
        self.block(id).first_edge..self.blocks[id.index() + 1].first_edge
    }

    /// The edge that the unwinder takes from the block, if there is one.
    #[inline(always)]
    pub fn unwinding_edge(&self, id: BlockId) -> Option<EdgeId> {
        let block = UNWINDS.then(|| self.block(id))?;
        (block.exit == Exit::Invoke).then_some(EdgeId(block.first_edge + 1))
    }

    /// Whether the unwinder takes `edge`.
    #[inline(always)]
    pub fn is_unwinding(&self, edge: EdgeId) -> bool {
        UNWINDS && self.unwinding_edge(self.edge(edge).from) == Some(edge)
    }

    /// The edges into a block, in the order of their sources.
    #[inline]
    pub fn incoming(&self, id: BlockId) -> &'m [EdgeId] {
        &self.incoming[self.block(id).first_incoming as usize
            ..self.blocks[id.index() + 1].first_incoming as usize]
    }

    #[inline]
    pub fn loop_of(&self, id: BlockId) -> Option<&'m Loop> {
        self.loops.get(self.block(id).in_loop.index())
    }

    /// Makes the edges. Returns how likely each is, relative to the others from its block.
    fn connect<'s>(
        &mut self,
        function: &Function<'_>,
        cfg: &Cfg<'_>,
        region: Region<'m>,
        scratch: Region<'s>,
    ) -> Result<&'s [u32]> {
        let mut total = 0;
        for block in self.blocks.iter_mut() {
            block.first_incoming = total;
            total += if block.source == Block::NONE {
                0
            } else {
                cfg.predecessors(block.source).len() as u32
            };
        }
        let incoming = region.filled(total as usize, EdgeId::NONE)?;
        let mut edges: Vec<'m, MachineEdge> = Vec::with_capacity(region, total as usize)?;
        let weights = scratch.filled(total as usize, 0u32)?;
        let arrived = scratch.filled(self.block_count(), 0u32)?;
        for from in self.block_ids() {
            let source = self.block(from).source;
            let terminator = function.terminator(source);
            let first_edge = edges.len() as u32;
            for (position, successor) in function.successors(source).enumerate() {
                let to = self.id_of(successor);
                let weight = self.weight(function, from, to, position);
                let count = &mut arrived[to.index()];
                let first = self.block(to).first_incoming;
                match count
                    .checked_sub(1)
                    .map(|last| incoming[(first + last) as usize])
                {
                    Some(repeated) if repeated.0 >= first_edge => {
                        // Several cases of a switch share this edge.
                        weights[repeated.index()] =
                            weights[repeated.index()].saturating_add(weight / 8);
                    }
                    _ => {
                        incoming[(first + *count) as usize] = EdgeId(edges.len() as u32);
                        *count += 1;
                        weights[edges.len()] = weight;
                        edges.push(MachineEdge {
                            from,
                            to,
                            arguments: 0,
                            frequency: 0,
                        })?;
                    }
                }
            }
            let block = self.block_mut(from);
            block.first_edge = first_edge;
            if TUNES {
                block.is_dead_end = terminator.opcode() == Opcode::Unreachable;
            }
            block.exit = match (edges.len() as u32 - first_edge, terminator.opcode()) {
                (0, _) => Exit::None,
                (1, _) => Exit::Jump,
                (_, Opcode::Branch) => Exit::Branch,
                (_, Opcode::Invoke) if UNWINDS => Exit::Invoke,
                (_, Opcode::IndirectJump) => Exit::Indirect,
                _ => Exit::Table,
            };
        }
        self.block_mut(BlockId(self.block_count() as u32))
            .first_edge = total;
        self.edges = edges.into_slice();
        self.incoming = incoming;
        Ok(weights)
    }

    /// How likely a terminator is to pick its successor at `position`, relative to its others.
    fn weight(&self, function: &Function<'_>, from: BlockId, to: BlockId, position: usize) -> u32 {
        const EVEN: u32 = 1 << 10;
        let source = self.block(from).source;
        let target = self.block(to).source;
        let terminator = function.terminator(source);
        let taken = u32::from(function.block(source).taken);
        if terminator.opcode() == Opcode::Branch && taken != 0 {
            return if position == 0 { taken } else { 256 - taken };
        }
        if function.block(target).cold
            || function.terminator(target).opcode() == Opcode::Unreachable
        {
            return 1;
        }
        if self
            .loop_of(from)
            .is_some_and(|around| !around.contains(to))
        {
            return EVEN / (2 * ITERATIONS);
        }
        // Values are more often unequal, and more often not negative.
        let test = function.inst(terminator.as_branch().condition);
        if terminator.opcode() != Opcode::Branch || test.opcode() != Opcode::ICmp {
            return EVEN;
        }
        let constant = function.small_constant(test.as_binary().right);
        let is_sentinel =
            constant == Some(0) || function.type_of(test.as_binary().left).is_pointer();
        match (IntCondition::from_raw(test.detail()), position) {
            (IntCondition::Eq, 0) | (IntCondition::Ne, 1) if is_sentinel => EVEN * 5 / 8,
            (IntCondition::Slt, 0) | (IntCondition::Sgt, 1) if matches!(constant, Some(0 | 1)) => {
                EVEN * 5 / 8
            }
            _ => EVEN,
        }
    }

    /// One forward pass: a loop multiplies what enters it, and no block outruns the header of its
    /// loop.
    fn estimate_frequencies(&mut self, weights: &[u32]) {
        self.blocks[0].frequency = ENTRY_FREQUENCY;
        for id in self.block_ids() {
            let own = self.loop_of(id);
            let is_header = own.is_some_and(|own| own.header == id);
            let around = if is_header {
                own.and_then(|own| self.loops.get(own.parent.index()))
            } else {
                own
            };
            let ceiling = around.map_or(ENTRY_FREQUENCY, |around| {
                self.block(around.header).frequency
            });
            let entering = self.block(id).frequency.min(ceiling).max(1);
            let frequency = if is_header {
                (entering * ITERATIONS).min(MOST_FREQUENT)
            } else {
                entering
            };
            self.block_mut(id).frequency = frequency;

            let range = self.edge_range(id);
            let range = range.start as usize..range.end as usize;
            let weights = &weights[range.clone()];
            let total: u64 = weights.iter().copied().map(u64::from).sum();
            for (edge, &weight) in self.edges[range].iter_mut().zip(weights) {
                edge.frequency = (u64::from(frequency) * u64::from(weight) / total).max(1) as u32;
                if edge.to > id {
                    let target = &mut self.blocks[edge.to.index()].frequency;
                    *target = target.saturating_add(edge.frequency);
                }
            }
        }
    }
}
