//! Dominance frontiers, in memory that is linear in the edges.
//!
//! The frontier of a block is where its dominance ends: the blocks that it does not strictly
//! dominate, though it dominates one of their predecessors. Together the frontiers can be quadratic
//! in the function, so they are never listed.
//!
//! Instead the edges are sorted by their sources, in the preorder of the dominator tree. The edges
//! that leave the blocks that `X` dominates are then a range. Each edge has a key: the number of
//! the source of the previous edge to the same target, or for the first such edge the number of the
//! target's immediate dominator. An edge of the range has a key below the number of `X` just if its
//! target is in the frontier of `X`, and no earlier edge of the range has that target. A segment
//! tree of least keys finds each such edge in logarithmic time.
//!
//! A variable needs no phi in a block from which control cannot get to any of its reads. So the
//! tree also holds how far back control can get from each target, and a search passes over whole
//! runs of edges that lead only past the last read.

use core::ops::Range;

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::analysis::{Cfg, Dominators, Subtree};
use crate::ir::{Block, Function, Size};

/// What a search asks of an edge, or the least of each figure among several edges.
#[derive(Clone, Copy)]
struct Least {
    key: u32,
    /// The earliest position in reverse postorder that control can get to from the target.
    reach: u32,
}

/// No search finds an edge with these figures.
const HIDDEN: Least = Least {
    key: u32::MAX,
    reach: u32::MAX,
};

#[derive(Clone, Copy)]
pub(super) struct FrontierEdge {
    pub target: Block,
    figures: Least,
    position: u32,
}

/// A search for the frontier of one block.
pub(super) struct Search {
    /// The positions of the edges that are yet to be looked at.
    edges: Range<usize>,
    number: u32,
    last_read: u32,
}

pub(super) struct Frontiers<'s> {
    edges: &'s [FrontierEdge],
    /// For the block with each number, where its edges start. One more item says where the last
    /// block's end.
    starts: &'s [u32],
    /// The second half has a leaf for each edge. Each node `n` of the first sums up nodes `2n` and
    /// `2n + 1`.
    tree: &'s mut [Least],
    region: Region<'s>,
}

impl<'s> Frontiers<'s> {
    pub fn new(
        function: &Function<'_>,
        cfg: &Cfg<'_>,
        dominators: &Dominators<'_>,
        region: Region<'s>,
    ) -> Result<Self> {
        let reaches = earliest_reached(function, cfg, region)?;
        let preorder = dominators.preorder(cfg, region)?;
        let next_keys = region.filled(function.block_count(), 0)?;
        for &block in cfg.order {
            next_keys[block.index()] = dominators.subtree(dominators.immediate(block)).first;
        }
        let starts = region.filled(preorder.len() + 1, 0)?;
        let mut edges = Vec::with_capacity(region, cfg.edge_count())?;
        for (number, &source) in (0..).zip(preorder) {
            for target in function.successors(source) {
                let key = core::mem::replace(&mut next_keys[target.index()], number);
                // An edge from the target's immediate dominator, or a repeated one, is in no
                // frontier.
                if key < number {
                    let reach = reaches[target.index()];
                    edges.push(FrontierEdge {
                        target,
                        figures: Least { key, reach },
                        position: edges.len() as u32,
                    })?;
                }
            }
            starts[number as usize + 1] = edges.len() as u32;
        }
        let tree = region.filled(2 * edges.len().next_power_of_two(), HIDDEN)?;
        let mut frontiers = Self {
            edges: edges.into_slice(),
            starts,
            tree,
            region,
        };
        frontiers
            .edges
            .iter()
            .for_each(|&edge| frontiers.restore(edge));
        Ok(frontiers)
    }

    pub const fn most_bytes(size: Size) -> u64 {
        let edges = size.most_edges();
        5 * Region::bytes_for::<u32>(size.blocks as u64 + 1)
            + Region::bytes_for::<FrontierEdge>(edges)
            + Region::bytes_for::<Least>(2 * edges.next_power_of_two())
    }

    /// Starts to look for the blocks in the frontier of the root of `subtree`, from which control
    /// may get to the position `last_read` in reverse postorder, or to an earlier one.
    pub fn search(&self, subtree: Subtree, last_read: u32) -> Search {
        let [start, end] =
            [subtree.first, subtree.end()].map(|number| self.starts[number as usize] as usize);
        Search {
            edges: start..end,
            number: subtree.first,
            last_read,
        }
    }

    /// Finds the next edge for `search`, and may hide it from later searches.
    pub fn take(&mut self, search: &mut Search) -> Result<Option<FrontierEdge>> {
        let leaves = self.tree.len() / 2;
        let may_hold = |node: usize| {
            self.tree[node].key < search.number && self.tree[node].reach <= search.last_read
        };
        // `node` always covers `1 << height` edges, from the first that is yet to be looked at.
        let mut node = leaves + search.edges.start;
        let mut height = 0;
        while !search.edges.is_empty() {
            if !may_hold(node) {
                search.edges.start += 1 << height;
                let levels_up = (node + 1).trailing_zeros();
                node = (node + 1) >> levels_up;
                height += levels_up;
            } else if height > 0 {
                // The two least figures may belong to different edges, and then this step is
                // wasted.
                self.region
                    .burn(usize::from(!may_hold(2 * node) && !may_hold(2 * node + 1)))?;
                node *= 2;
                height -= 1;
            } else {
                let edge = self.edges[search.edges.start];
                search.edges.start += 1;
                self.update(edge, HIDDEN);
                return self.region.burn(1).map(|()| Some(edge));
            }
        }
        Ok(None)
    }

    /// Lets searches find `edge` again.
    pub fn restore(&mut self, edge: FrontierEdge) {
        self.update(edge, edge.figures);
    }

    fn update(&mut self, edge: FrontierEdge, mut figures: Least) {
        let mut node = self.tree.len() / 2 + edge.position as usize;
        while node > 0 {
            self.tree[node] = figures;
            let sibling = self.tree[node ^ 1];
            figures = Least {
                key: figures.key.min(sibling.key),
                reach: figures.reach.min(sibling.reach),
            };
            node /= 2;
        }
    }
}

/// For each block, the earliest position in reverse postorder that control can get to from there.
fn earliest_reached<'s>(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    region: Region<'s>,
) -> Result<&'s [u32]> {
    let earliest = region.filled(function.block_count(), u32::MAX)?;
    let mut waiting = Vec::with_capacity(region, cfg.order.len())?;
    for (position, goal) in (0..).zip(cfg.order) {
        let mut found = Some(core::slice::from_ref(goal));
        while let Some(blocks) = found {
            for &block in blocks {
                if earliest[block.index()] == u32::MAX {
                    earliest[block.index()] = position;
                    waiting.push(block)?;
                }
            }
            found = waiting.pop().map(|block| cfg.predecessors(block));
        }
    }
    Ok(earliest)
}
