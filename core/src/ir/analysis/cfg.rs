//! The control-flow graph of a function: its reachable blocks in reverse postorder, and their
//! predecessors.
//!
//! The IR stores only successors. One depth-first search, on an explicit stack, finds the rest. A
//! block that the entry does not reach is in no list here, which is how later phases come to ignore
//! it.

use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::{Block, Function, Size};

const UNREACHED: u32 = u32::MAX;

pub struct Cfg<'s> {
    /// Reverse postorder: a block comes after its dominators, and a branch's first target before
    /// its second.
    pub order: &'s [Block],
    nodes: &'s [Node],
    predecessors: &'s [Block],
}

#[derive(Clone, Copy)]
struct Node {
    preorder: u32,
    position: u32,
    first_predecessor: u32,
    predecessor_count: u32,
}

impl<'s> Cfg<'s> {
    /// Every block that the entry reaches must be ended.
    #[inline(never)]
    pub fn new(function: &Function<'_>, region: Region<'s>) -> Result<Self> {
        let unreached = Node {
            preorder: UNREACHED,
            position: UNREACHED,
            first_predecessor: 0,
            predecessor_count: 0,
        };
        let nodes = region.filled(function.block_count(), unreached)?;
        let mut order = Vec::with_capacity(region, nodes.len())?;
        region.nested(|scratch| search(function, nodes, &mut order, scratch))?;
        order.reverse();

        let mut edge_count = 0;
        for (position, block) in (0..).zip(order.iter()) {
            let node = &mut nodes[block.index()];
            node.position = position;
            node.first_predecessor = edge_count;
            edge_count += core::mem::take(&mut node.predecessor_count);
        }
        let predecessors = region.filled(edge_count as usize, Block::NONE)?;
        for &block in order.iter() {
            for successor in function.successors(block) {
                let node = &mut nodes[successor.index()];
                let next = (node.first_predecessor + node.predecessor_count) as usize;
                if node.predecessor_count == 0 || predecessors[next - 1] != block {
                    predecessors[next] = block;
                    node.predecessor_count += 1;
                }
            }
        }
        Ok(Self {
            order: order.into_slice(),
            nodes,
            predecessors,
        })
    }

    /// The most bytes that [`new`](Self::new) keeps. Meanwhile it takes less besides than the
    /// dominators do.
    pub(crate) const fn most_bytes(size: Size) -> u64 {
        let blocks = size.blocks as u64;
        Region::bytes_for::<Node>(blocks)
            + Region::bytes_for::<Block>(blocks)
            + Region::bytes_for::<Block>(size.most_edges())
    }

    /// The edges that leave reachable blocks, repeats included.
    #[inline]
    pub fn edge_count(&self) -> usize {
        self.predecessors.len()
    }

    /// Where `block` stands in [`order`](Self::order), unless it is unreachable.
    #[inline]
    pub fn position(&self, block: Block) -> Option<u32> {
        Some(self.nodes[block.index()].position).filter(|&position| position != UNREACHED)
    }

    /// How many blocks the depth-first search met before the reachable `block`.
    #[inline]
    pub fn preorder(&self, block: Block) -> u32 {
        self.nodes[block.index()].preorder
    }

    /// The reachable blocks that lead to `block`, once each, in reverse postorder.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &'s [Block] {
        let node = &self.nodes[block.index()];
        &self.predecessors[node.first_predecessor as usize..][..node.predecessor_count as usize]
    }

    /// Whether the depth-first search came to `block` by way of `ancestor`, or they are the same.
    #[inline]
    pub fn is_ancestor(&self, ancestor: Block, block: Block) -> bool {
        let ancestor = &self.nodes[ancestor.index()];
        let block = &self.nodes[block.index()];
        ancestor.preorder <= block.preorder && ancestor.position <= block.position
    }
}

/// Numbers the blocks in preorder, lists them in postorder, and counts the edges into each.
fn search(
    function: &Function<'_>,
    nodes: &mut [Node],
    postorder: &mut Vec<'_, Block>,
    scratch: Region<'_>,
) -> Result {
    let visit = |block: Block| {
        (
            block,
            function.successor_count(&function.terminator(block)) as u32,
        )
    };
    let mut path = Vec::with_capacity(scratch, nodes.len())?;
    let mut visited = 1;
    nodes[Function::ENTRY.index()].preorder = 0;
    path.push(visit(Function::ENTRY))?;
    while let Some((block, remaining)) = path.last_mut() {
        let next = remaining
            .checked_sub(1)
            .and_then(|last| function.successor(&function.terminator(*block), last as usize));
        let Some(successor) = next else {
            postorder.push(*block)?;
            path.pop();
            continue;
        };
        *remaining -= 1;
        let node = &mut nodes[successor.index()];
        node.predecessor_count += 1;
        if node.preorder == UNREACHED {
            node.preorder = visited;
            visited += 1;
            path.push(visit(successor))?;
        }
    }
    Ok(())
}
