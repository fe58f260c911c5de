//! Nests control flow, since WebAssembly can branch only to the end of a `block` or the start of a
//! `loop` around the branch.
//!
//! The order of the blocks and their loops come from the core. Blocks keep that order: a
//! `loop` surrounds each loop, and a `block` ends before each target of a forward edge.
//!
//! Every backward edge goes to the header of a loop around it, so irreducible flow shows as a
//! forward edge into the middle of a loop. Such an edge sets a *label* to its target, and goes to
//! the header of the outermost loop that it enters. Each loop on the way tests the label at its top
//! and passes control inward, and the target clears it.

use dagling_core::arena::{List, Region};
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, Loop, LoopId};
use dagling_core::support::{Optional, UNWINDS};

use super::roles::Role;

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

/// What the nesting depends on, of one block.
#[derive(Clone, Copy)]
pub struct Outline {
    /// The first block with an edge to this one. That of the entry block is itself.
    pub earliest: BlockId,
    /// The innermost loop around the block.
    pub in_loop: LoopId,
    /// It ends in a jump or a branch, which need no scope to reach the next block.
    pub may_fall: bool,
}

#[derive(Clone, Copy)]
struct Place {
    /// Just past the block, or past its loop if it heads one.
    end: BlockId,
    /// The outermost scope that opens here.
    opens: PackedScope,
    /// The scope that opens right after this block's `block`, and the one right after its `loop`.
    inner: [PackedScope; 2],
}

/// How control gets from the header of a loop to its side entries.
#[derive(Clone, Copy)]
struct Passing {
    /// For a header, the first block or inner loop that it passes control to.
    first: BlockId,
    /// For one of those, the next.
    next: BlockId,
    is_side_entry: bool,
}

pub struct Scopes<'s> {
    places: &'s mut [Place],
    /// For each block, unless no loop has a side entry.
    passing: &'s mut [Passing],
    /// For each block, unless none has to do with exceptions.
    roles: Optional<&'s [Role], UNWINDS>,
}

/// The header of the innermost loop around the block at `index` that it does not head, if
/// [`Outline::earliest`] lies before that loop.
fn header_passed_by(outlines: &[Outline], loops: &[Loop], index: usize) -> Option<BlockId> {
    let mut around = loops.get(outlines[index].in_loop.index())?;
    if around.header.index() == index {
        around = loops.get(around.parent.index())?;
    }
    (outlines[index].earliest < around.header).then_some(around.header)
}

impl<'s> Scopes<'s> {
    /// `outlines` are in the order of the blocks, and are used up.
    #[inline(never)]
    pub fn new(
        outlines: &mut [Outline],
        loops: &[Loop],
        roles: &'s [Role],
        region: Region<'s>,
        scratch: Region<'_>,
    ) -> Result<Self> {
        let places = region.generated(outlines.len(), |index| Place {
            end: BlockId(index as u32 + 1),
            opens: PackedScope::NONE,
            inner: [PackedScope::NONE; 2],
        })?;
        for each in loops {
            places[each.header.index()].end = each.end;
        }
        let mut scopes = Self {
            places,
            passing: &mut [],
            roles: Optional::new(Some(roles)),
        };
        // A `longjmp` counts as an edge from the entry block.
        for block in scopes.jump_targets() {
            outlines[block.index()].earliest = BlockId(0);
            outlines[0].may_fall = false;
        }
        let is_side_entry = |index| header_passed_by(outlines, loops, index).is_some();
        if (0..outlines.len()).any(is_side_entry) {
            scopes.passing = region.generated(outlines.len(), |index| Passing {
                first: BlockId::NONE,
                next: BlockId::NONE,
                is_side_entry: is_side_entry(index),
            })?;
            scopes.route_side_entries(outlines, loops);
        }
        scopes.nest(outlines, loops, &mut List::new(scratch))?;
        Ok(scopes)
    }

    /// Has each edge into the middle of a loop count as one to its header, and one from there on.
    fn route_side_entries(&mut self, outlines: &mut [Outline], loops: &[Loop]) {
        for index in (0..outlines.len()).rev() {
            let Some(header) = header_passed_by(outlines, loops, index) else {
                continue;
            };
            let earliest = core::mem::replace(&mut outlines[index].earliest, header);
            let above = &mut outlines[header.index()];
            above.earliest = above.earliest.min(earliest);
            let first = &mut self.passing[header.index()].first;
            self.passing[index].next = core::mem::replace(first, BlockId(index as u32));
        }
    }

    /// `spans` are where the outermost scopes so far start and end. A new one grows to hold those
    /// that it cuts.
    fn nest(
        &mut self,
        outlines: &[Outline],
        loops: &[Loop],
        spans: &mut List<'_, (BlockId, BlockId)>,
    ) -> Result {
        for (previous, outline) in (0..).map(BlockId).zip(outlines) {
            let block = BlockId(previous.0 + 1);
            let mut around = loops.get(outline.in_loop.index());
            while let Some(ended) = around.filter(|around| around.end == block) {
                let scope = Scope {
                    target: ended.header,
                    is_loop: true,
                };
                self.add(scope, ended.header, block, spans)?;
                // A pad's region and the scope before it are one `try`, which nothing may cut.
                if self.role(ended.header).is_pad {
                    spans.pop();
                    if let Some((_, end)) = spans.get_mut(spans.len().wrapping_sub(1)) {
                        *end = block;
                    }
                }
                around = loops.get(ended.parent.index());
            }
            let Some(&Outline { earliest, .. }) = outlines.get(block.index()) else {
                break;
            };
            let only_falls_through = earliest == previous
                && outline.may_fall
                && !self.role(block).is_pad
                && self.first_passed(block).is_none()
                && self.first_passed(previous) != Some(block);
            if !only_falls_through {
                let scope = Scope {
                    target: block,
                    is_loop: false,
                };
                self.add(scope, earliest, block, spans)?;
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

    /// Just past `block`, or past its loop if it heads one.
    pub fn end_of(&self, block: BlockId) -> BlockId {
        self.places[block.index()].end
    }

    /// The first of the blocks and inner loops, in order, that the loop of `header` passes control
    /// to.
    pub fn first_passed(&self, header: BlockId) -> Option<BlockId> {
        Some(self.passing.get(header.index())?.first).filter(|&block| block != BlockId::NONE)
    }

    pub fn next_passed(&self, block: BlockId) -> Option<BlockId> {
        Some(self.passing.get(block.index())?.next).filter(|&block| block != BlockId::NONE)
    }

    pub fn is_side_entry(&self, block: BlockId) -> bool {
        self.passing
            .get(block.index())
            .is_some_and(|passing| passing.is_side_entry)
    }

    #[inline]
    fn roles(&self) -> &'s [Role] {
        self.roles.get().copied().unwrap_or_default()
    }

    #[inline]
    pub fn has_roles(&self) -> bool {
        !self.roles().is_empty()
    }

    #[inline]
    pub fn role(&self, block: BlockId) -> Role {
        let role = self.roles().get(block.index());
        role.copied().unwrap_or(Role::NONE)
    }

    /// The blocks to which `setjmp` returns.
    pub fn jump_targets(&self) -> impl Iterator<Item = BlockId> + use<'s> {
        let roles = self.roles().iter().filter(|role| role.sets_jump);
        roles.map(|role| role.successor)
    }

    pub fn has_side_entries(&self) -> bool {
        !self.passing.is_empty()
    }
}
