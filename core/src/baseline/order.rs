//! The order of the blocks, and the traces within it.
//!
//! Any reverse postorder will do, since all that the tier needs is that a block follows its
//! dominators. This one stays close to the order in which the blocks were filled, where a loop is
//! most likely in one piece.
//!
//! A *trace* is a run of blocks that control can enter only at the top: each block but the first is
//! reached from the one before it alone. What is in registers stays there along a trace.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Function, Opcode, Value};
use crate::support::UNWINDS;

/// How control gets to a block.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Arrival {
    Never,
    /// By one edge.
    Once,
    /// By one edge, from the block before it.
    FromAbove,
    /// By several edges.
    Merging,
    /// By a jump table, a computed jump or the unwinder, and perhaps otherwise too.
    Indirectly,
}

pub struct Order<'s> {
    /// The reachable blocks.
    pub blocks: &'s [Block],
    arrivals: &'s [Arrival],
    pub has_computed_jump: bool,
}

/// The search starts with room for a path of so many blocks.
const FIRST_PATH: usize = 32;

/// A block on the path of the depth-first search.
struct Visit {
    block: Block,
    /// The successors that are still to be looked at: those of a jump or a branch from the last, or else so many cases.
    direct: [Block; 2],
    remaining: u32,
    is_direct: bool,
    has_child: bool,
}

impl<'s> Order<'s> {
    #[inline(never)]
    pub fn new(function: &Function<'_>, region: Region<'s>) -> Result<Self> {
        let arrivals = region.filled(function.block_count(), Arrival::Never)?;
        let mut blocks = Vec::with_capacity(region, arrivals.len())?;
        let has_computed_jump =
            region.nested(|scratch| search(function, arrivals, &mut blocks, scratch))?;
        blocks.reverse();
        Ok(Self {
            blocks: blocks.into_slice(),
            arrivals,
            has_computed_jump,
        })
    }

    /// The reachable `blocks` in the order given, where each follows its dominators. Each is a
    /// trace of its own, and counts as reached in every way.
    pub fn given(function: &Function<'_>, blocks: &'s [Block], region: Region<'s>) -> Result<Self> {
        let arrivals = region.filled(function.block_count(), Arrival::Never)?;
        let mut has_computed_jump = false;
        for &block in blocks {
            arrivals[block.index()] = Arrival::Indirectly;
            has_computed_jump |= function.terminator(block).opcode() == Opcode::IndirectJump;
        }
        Ok(Self {
            blocks,
            arrivals,
            has_computed_jump,
        })
    }

    /// Whether `block` is in the same trace as the block before it.
    #[inline]
    pub fn continues_trace(&self, block: Block) -> bool {
        self.arrivals[block.index()] == Arrival::FromAbove
    }

    /// Whether a jump table, a computed jump or the unwinder leads to `block`.
    #[inline]
    pub fn is_reached_indirectly(&self, block: Block) -> bool {
        self.arrivals[block.index()] == Arrival::Indirectly
    }

    pub fn is_reached(&self, block: Block) -> bool {
        self.arrivals[block.index()] != Arrival::Never
    }
}

/// Lists the blocks in postorder. Returns whether any ends in a computed jump.
fn search(
    function: &Function<'_>,
    arrivals: &mut [Arrival],
    postorder: &mut Vec<'_, Block>,
    scratch: Region<'_>,
) -> Result<bool> {
    let mut has_computed_jump = false;
    let mut path = Vec::with_capacity(scratch, arrivals.len().min(FIRST_PATH))?;
    arrivals[Function::ENTRY.index()] = Arrival::Merging;
    path.push(begin(function, Function::ENTRY))?;
    while let Some(visit) = path.last_mut() {
        let is_direct = visit.is_direct;
        let mut child = None;
        while child.is_none()
            && let Some(successor) = visit.next(function)
        {
            let arrival = &mut arrivals[successor.index()];
            child = (*arrival == Arrival::Never).then_some(successor);
            *arrival = match *arrival {
                _ if !is_direct => Arrival::Indirectly,
                Arrival::Never => Arrival::Once,
                Arrival::Indirectly => Arrival::Indirectly,
                _ => Arrival::Merging,
            };
        }
        if let Some(child) = child {
            visit.has_child = true;
            path.push(begin(function, child))?;
            continue;
        }
        if UNWINDS && let Some(edges) = function.terminator(visit.block).as_invoke() {
            arrivals[edges.landing.index()] = Arrival::Indirectly;
        }
        // The child that was finished last comes right after its parent. An edge with moves for
        // phis ends a trace.
        if let Some(&below) = postorder.last().filter(|_| visit.has_child)
            && arrivals[below.index()] == Arrival::Once
            && function.block(below).first_phi == Value::NONE
        {
            arrivals[below.index()] = Arrival::FromAbove;
        }
        has_computed_jump |=
            !is_direct && function.terminator(visit.block).opcode() == Opcode::IndirectJump;
        postorder.push(visit.block)?;
        path.pop();
    }
    Ok(has_computed_jump)
}

/// What the search visits first comes last, so it starts with the side of a branch that was filled
/// later, or that is cold.
#[cfg_attr(feature = "speed", inline(always))]
fn begin(function: &Function<'_>, block: Block) -> Visit {
    let terminator = function.terminator(block);
    let mut direct = [0, 1].map(|position| terminator.direct_successor(position));
    let lateness = |block| {
        let data = function.block(block);
        if data.cold { u32::MAX } else { data.start }
    };
    if terminator.opcode() == Opcode::Branch && lateness(direct[0]) > lateness(direct[1]) {
        direct.reverse();
    }
    Visit {
        block,
        direct,
        remaining: function.successor_count(&terminator) as u32,
        is_direct: terminator.direct_successors() > 0,
        has_child: false,
    }
}

impl Visit {
    #[inline]
    fn next(&mut self, function: &Function<'_>) -> Option<Block> {
        self.remaining = self.remaining.checked_sub(1)?;
        match self.is_direct {
            true => Some(self.direct[self.remaining as usize % 2]),
            false => function.successor(&function.terminator(self.block), self.remaining as usize),
        }
    }
}
