//! The start of a function that may return before it has set up its frame.

use super::BlockId;

/// Blocks that need no frame, as long as their values fit in registers that need no saving.
#[derive(Clone, Copy)]
pub struct Frameless<'m> {
    /// The entry, and then blocks that only earlier ones of these lead to.
    pub blocks: &'m [BlockId],
    /// The blocks that return, of those that `blocks` lead to. Others may lead to them too.
    pub returns: &'m [BlockId],
    /// The only other block that `blocks` lead to. Each edge from them to it leaves a branch.
    pub rest: BlockId,
}

impl Frameless<'_> {
    #[inline]
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.contains(&block) || self.returns.contains(&block)
    }
}
