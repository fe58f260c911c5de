//! Dominators, by Lengauer and Tarjan's algorithm: O(edges × log blocks) on any graph, irreducible
//! ones included.

use super::Cfg;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::{Block, Function, Size};

/// For each block, the numbers that a walk of the dominator tree gives to the blocks that it
/// dominates.
pub struct Dominators<'s>(&'s [Subtree]);

/// A block and those that it dominates, as a range of numbers in the preorder of the dominator
/// tree.
#[derive(Clone, Copy)]
pub struct Subtree {
    /// The number of the block itself.
    pub first: u32,
    pub size: u32,
    immediate_dominator: Block,
}

impl Subtree {
    pub fn end(self) -> u32 {
        self.first + self.size
    }
}

/// A reachable block. Vertices are numbered, and name each other, in the preorder of the
/// depth-first search.
#[derive(Clone, Copy)]
struct Vertex {
    block: Block,
    /// A vertex above this one in the search tree: at first its parent.
    ancestor: u32,
    /// The vertex with the least semidominator from here up to just below `ancestor`.
    best: u32,
    semidominator: u32,
    dominator: u32,
    /// The list of vertices whose semidominator this is. Zero, the entry, ends it.
    first_in_bucket: u32,
    next_in_bucket: u32,
}

impl<'s> Dominators<'s> {
    #[inline(never)]
    pub fn new(function: &Function<'_>, cfg: &Cfg<'_>, region: Region<'s>) -> Result<Self> {
        let alone = Subtree {
            first: 0,
            size: 1,
            immediate_dominator: Function::ENTRY,
        };
        let subtrees = region.filled(function.block_count(), alone)?;
        region.nested(|scratch| -> Result {
            let entry = Vertex {
                block: Function::ENTRY,
                ancestor: 0,
                best: 0,
                semidominator: 0,
                dominator: 0,
                first_in_bucket: 0,
                next_in_bucket: 0,
            };
            let vertices = scratch.filled(cfg.order.len(), entry)?;
            cfg.order
                .iter()
                .for_each(|&block| vertices[cfg.preorder(block) as usize].block = block);
            find_immediate_dominators(cfg, vertices);

            for vertex in &*vertices {
                let dominator = vertices[vertex.dominator as usize].block;
                subtrees[vertex.block.index()].immediate_dominator = dominator;
            }
            Ok(())
        })?;
        // A dominator comes before what it dominates. Sizes go up the tree, and then ranges are
        // dealt out down it, to the children of each block in reverse postorder. In between,
        // `first` counts back from the end of the parent's range.
        for child in cfg.order[1..].iter().rev() {
            let Subtree {
                size,
                immediate_dominator,
                ..
            } = subtrees[child.index()];
            let parent = &mut subtrees[immediate_dominator.index()];
            parent.size += size;
            subtrees[child.index()].first = parent.size - 1;
        }
        for child in &cfg.order[1..] {
            let parent = subtrees[subtrees[child.index()].immediate_dominator.index()];
            subtrees[child.index()].first = parent.end() - subtrees[child.index()].first;
        }
        Ok(Self(subtrees))
    }

    /// The most bytes that [`new`](Self::new) keeps, and the most that it takes besides meanwhile.
    pub(crate) const fn most_bytes(size: Size) -> (u64, u64) {
        let blocks = size.blocks as u64;
        (
            Region::bytes_for::<Subtree>(blocks),
            Region::bytes_for::<Vertex>(blocks),
        )
    }

    /// The reachable blocks, in the preorder of the dominator tree.
    pub fn preorder<'r>(&self, cfg: &Cfg<'_>, region: Region<'r>) -> Result<&'r [Block]> {
        let blocks = region.filled(cfg.order.len(), Block::NONE)?;
        for &block in cfg.order {
            blocks[self.subtree(block).first as usize] = block;
        }
        Ok(blocks)
    }

    #[inline]
    pub fn subtree(&self, block: Block) -> Subtree {
        self.0[block.index()]
    }

    /// The nearest block that strictly dominates the reachable `block`. For the entry, it is the
    /// entry.
    pub fn immediate(&self, block: Block) -> Block {
        self.0[block.index()].immediate_dominator
    }

    /// Whether every path from the entry to `block` passes `dominator`. Both must be reachable.
    #[inline]
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        let Subtree { first, size, .. } = self.0[dominator.index()];
        self.0[block.index()].first.wrapping_sub(first) < size
    }
}

fn find_immediate_dominators(cfg: &Cfg<'_>, vertices: &mut [Vertex]) {
    for current in (1..vertices.len() as u32).rev() {
        let mut waiting = vertices[current as usize].first_in_bucket;
        while waiting != 0 {
            let best = least_above(vertices, waiting, current);
            vertices[waiting as usize].dominator =
                if vertices[best as usize].semidominator < current {
                    best
                } else {
                    current
                };
            waiting = vertices[waiting as usize].next_in_bucket;
        }
        let mut parent = 0;
        let mut semidominator = current;
        for &predecessor in cfg.predecessors(vertices[current as usize].block) {
            let predecessor = cfg.preorder(predecessor);
            if predecessor < current {
                parent = parent.max(predecessor);
                semidominator = semidominator.min(predecessor);
            } else if predecessor > current {
                let best = least_above(vertices, predecessor, current);
                semidominator = semidominator.min(vertices[best as usize].semidominator);
            }
        }
        let next_in_bucket = core::mem::replace(
            &mut vertices[semidominator as usize].first_in_bucket,
            current,
        );
        let vertex = &mut vertices[current as usize];
        *vertex = Vertex {
            ancestor: parent,
            best: current,
            semidominator,
            next_in_bucket,
            ..*vertex
        };
    }
    for index in 1..vertices.len() {
        let Vertex {
            dominator,
            semidominator,
            ..
        } = vertices[index];
        if dominator != semidominator {
            vertices[index].dominator = vertices[dominator as usize].dominator;
        }
    }
}

/// The vertex with the least semidominator among `vertex` and its ancestors after `current`. It
/// halves the path.
fn least_above(vertices: &mut [Vertex], mut vertex: u32, current: u32) -> u32 {
    let lesser = |vertices: &[Vertex], one: u32, other: u32| {
        if vertices[other as usize].semidominator < vertices[one as usize].semidominator {
            other
        } else {
            one
        }
    };
    let mut least = vertex;
    while vertex > current {
        let Vertex { ancestor, best, .. } = vertices[vertex as usize];
        if ancestor > current {
            let above = vertices[ancestor as usize];
            vertices[vertex as usize].best = lesser(vertices, best, above.best);
            vertices[vertex as usize].ancestor = above.ancestor;
        }
        least = lesser(vertices, least, vertices[vertex as usize].best);
        vertex = vertices[vertex as usize].ancestor;
    }
    least
}
