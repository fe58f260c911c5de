//! Nests control flow, since WebAssembly can branch only to the end of a `block` or the start of a
//! `loop` around the branch.
//!
//! The order of the blocks and their loops come from the core's graph. Blocks keep that order: a
//! `loop` surrounds each loop, and a `block` ends before each target of a forward edge.
//!
//! Every backward edge goes to the header of a loop around it, so irreducible flow shows as a
//! forward edge into the middle of a loop. Such an edge sets a *label* to its target, and goes to
//! the header of the outermost loop that it enters. Each loop on the way tests the label at its top
//! and passes control inward, and the target clears it.

use dagling_core::arena::{List, Region};
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, Exit, Graph, Loop};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Scope {
    /// The header of a loop, or the block that a `block` ends before.
    pub target: BlockId,
    pub is_loop: bool,
}

/// An optional [`Scope`] in four bytes, since each block has three.
#[derive(Clone, Copy)]
struct PackedScope(u32);

impl PackedScope {
    const NONE: Self = Self(u32::MAX);

    fn new(scope: Scope) -> Self {
        Self(scope.target.0 << 1 | u32::from(scope.is_loop))
    }

    fn get(self) -> Option<Scope> {
        (self.0 != Self::NONE.0).then_some(Scope {
            target: BlockId(self.0 >> 1),
            is_loop: self.0 & 1 != 0,
        })
    }
}

#[derive(Clone, Copy)]
struct Place {
    /// The first block with an edge to this one or, for a header, into its loop.
    earliest: BlockId,
    /// The outermost scope that opens here.
    opens: PackedScope,
    /// The scope that opens right after this block's `block`, and the one right after its `loop`.
    inner: [PackedScope; 2],
    /// For a header, the first block or inner loop that it passes control to. For one of those, the
    /// next.
    first_passed: BlockId,
    next_passed: BlockId,
    is_side_entry: bool,
}

pub struct Scopes<'s> {
    places: &'s mut [Place],
    pub has_side_entries: bool,
}

/// The innermost loop around `block` that it does not head.
fn loop_around<'g>(graph: &Graph<'g>, block: BlockId) -> Option<&'g Loop> {
    graph.loop_of(block).and_then(|own| {
        if own.header == block {
            graph.loops.get(own.parent.index())
        } else {
            Some(own)
        }
    })
}

/// Just past `block`, or past its loop if it heads one.
pub fn end_of(graph: &Graph<'_>, block: BlockId) -> BlockId {
    graph
        .loop_of(block)
        .filter(|own| own.header == block)
        .map_or(BlockId(block.0 + 1), |own| own.end)
}

impl<'s> Scopes<'s> {
    #[inline(never)]
    pub fn new(graph: &Graph<'_>, region: Region<'s>) -> Result<Self> {
        let none = BlockId::NONE;
        let opens = PackedScope::NONE;
        let unset = Place {
            earliest: none,
            opens,
            inner: [opens; 2],
            first_passed: none,
            next_passed: none,
            is_side_entry: false,
        };
        let mut scopes = Self {
            places: region.filled(graph.block_count(), unset)?,
            has_side_entries: false,
        };
        scopes.find_side_entries(graph);
        region.scratch(|scratch| scopes.nest(graph, &mut List::new(scratch)))?;
        Ok(scopes)
    }

    fn find_side_entries(&mut self, graph: &Graph<'_>) {
        for block in graph.block_ids().rev() {
            let own = graph
                .incoming(block)
                .first()
                .map_or(block, |&edge| graph.edge(edge).from);
            let earliest = own.min(self.places[block.index()].earliest);
            self.places[block.index()].earliest = earliest;
            let Some(header) = loop_around(graph, block)
                .map(|around| around.header)
                .filter(|&header| earliest < header)
            else {
                continue;
            };
            let above = &mut self.places[header.index()];
            above.earliest = above.earliest.min(earliest);
            let next_passed = core::mem::replace(&mut above.first_passed, block);
            let place = &mut self.places[block.index()];
            place.earliest = header;
            place.next_passed = next_passed;
            place.is_side_entry = own < header;
            self.has_side_entries = true;
        }
    }

    /// `spans` are where the outermost scopes so far start and end. A new one grows to hold those
    /// that it cuts.
    fn nest(&mut self, graph: &Graph<'_>, spans: &mut List<'_, (BlockId, BlockId)>) -> Result {
        for previous in graph.block_ids() {
            let block = BlockId(previous.0 + 1);
            let mut around = graph.loop_of(previous);
            while let Some(ended) = around.filter(|around| around.end == block) {
                self.add(
                    Scope {
                        target: ended.header,
                        is_loop: true,
                    },
                    ended.header,
                    block,
                    spans,
                )?;
                around = graph.loops.get(ended.parent.index());
            }
            let Some(&Place {
                earliest,
                first_passed,
                ..
            }) = self.places.get(block.index())
            else {
                break;
            };
            let has_twin_edges = graph
                .incoming(block)
                .get(1)
                .is_some_and(|&edge| graph.edge(edge).from == previous);
            let only_falls_through = earliest == previous
                && !has_twin_edges
                && matches!(graph.block(previous).exit, Exit::Jump | Exit::Branch)
                && first_passed == BlockId::NONE
                && self.places[previous.index()].first_passed != block;
            if !only_falls_through {
                self.add(
                    Scope {
                        target: block,
                        is_loop: false,
                    },
                    earliest,
                    block,
                    spans,
                )?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        scope: Scope,
        mut start: BlockId,
        end: BlockId,
        spans: &mut List<'_, (BlockId, BlockId)>,
    ) -> Result {
        while let Some(&(inner, _)) = spans
            .get(spans.len().wrapping_sub(1))
            .filter(|(_, inner_end)| *inner_end > start)
        {
            start = start.min(inner);
            spans.pop();
        }
        let inner = core::mem::replace(
            &mut self.places[start.index()].opens,
            PackedScope::new(scope),
        );
        self.places[scope.target.index()].inner[usize::from(scope.is_loop)] = inner;
        spans.push((start, end)).map(drop)
    }

    /// The outermost scope that opens before `block`.
    pub fn first_at(&self, block: BlockId) -> Option<Scope> {
        self.places[block.index()].opens.get()
    }

    /// The scope that opens right after `scope`.
    pub fn inside(&self, scope: Scope) -> Option<Scope> {
        self.places[scope.target.index()].inner[usize::from(scope.is_loop)].get()
    }

    /// The first of the blocks and inner loops, in order, that the loop of `header` passes control
    /// to.
    pub fn first_passed(&self, header: BlockId) -> Option<BlockId> {
        Some(self.places[header.index()].first_passed).filter(|&block| block != BlockId::NONE)
    }

    pub fn next_passed(&self, block: BlockId) -> Option<BlockId> {
        Some(self.places[block.index()].next_passed).filter(|&block| block != BlockId::NONE)
    }

    pub fn is_side_entry(&self, block: BlockId) -> bool {
        self.places[block.index()].is_side_entry
    }
}
