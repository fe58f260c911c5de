//! Register allocation on SSA form, in one forward walk. Unstable.
//!
//! Graph colouring and backtracking take more time and memory than a small host has. This allocator
//! instead walks the blocks in order, with a map from registers to values, and decides at each
//! instruction what to load and what to evict. The invariant is that **a live value that is in no
//! register is in its spill slot, or is a constant that can be rematerialized**.
//!
//! 1. `liveness` finds each value's live ranges and uses.
//! 2. `coalesce` joins block parameters with their arguments, so that they prefer one register.
//! 3. `walk` visits the blocks. `merge` picks the map that a block starts with, `instruction` meets
//!    the constraints of each instruction, and `choice` picks registers and victims. Each loop is
//!    walked a second time from the map at its latch, which hoists reloads out of it.
//! 4. `edges` repairs each edge whose two ends disagree, with a parallel move.
//! 5. `spills` gives out slots, and moves a spill up to the value's definition if that runs less
//!    often.
//!
//! Operands are rewritten in place. All else that is added is an *edit*, kept in a list beside the
//! code.
//!
//! # Example
//!
//! With only two registers:
//!
//! ```text
//! instruction       edits before it      allocated        r0  r1   why
//! a = load [p]                           r0 = load [p]    a   -
//! b = load [q]                           r1 = load [q]    a   b
//! c = add b, 1      spill a from r0      r0 = add r1, 1   c   b    b is read again sooner than a
//! d = mul b, c                           r0 = mul r1, r0  d   -    b and c die here
//! e = sub d, a      load a into r1       r0 = sub r0, r1  e   -
//! ```

mod check;
mod choice;
mod coalesce;
mod critical_edges;
mod edges;
mod instruction;
mod listing;
mod liveness;
mod memory_operands;
mod merge;
mod parallel_move;
mod spills;
#[cfg(test)]
mod tests;
mod walk;

pub use check::check;
pub use listing::Listing;

use core::ops::Range;

use critical_edges::Placement;

use crate::arena::{List, Region};
use crate::error::Result;
use crate::lower::registers;
use crate::mir::{
    Address, Allocated, Anchor, BlockId, EdgeId, FrameNeeds, Header, MachineFunction, MachineInst,
    Place, Reg, RegSet, RegisterFile, Step, VReg, Visit,
};
use crate::options::Options;
use crate::support::{FOLDS_LOADS, TUNES};
use crate::target::{Encoder, TakesMemory};

/// What the allocator may use, and how hard it tries.
#[derive(Clone, Copy)]
pub struct Settings {
    pub registers: &'static RegisterFile,
    pub allocatable: RegSet,
    /// Registers that a value may stay in when an instruction puts it there, though none is handed
    /// out.
    pub fixed_only: RegSet,
    pub takes_memory: Option<TakesMemory>,
}

impl Settings {
    /// For a function whose frame has these `needs`.
    pub fn new(target: &dyn Encoder, needs: &FrameNeeds, options: &Options<'_>) -> Self {
        let usable = registers::usable(target, needs);
        let allocatable = registers::allocatable(target, usable, options);
        Self {
            registers: target.registers(),
            allocatable,
            fixed_only: usable - allocatable,
            takes_memory: if FOLDS_LOADS {
                target.memory_operands()
            } else {
                None
            },
        }
    }
}

/// Something that allocation adds between instructions or on an edge.
#[derive(Clone, Copy)]
struct Edit {
    /// The position of the instruction that it goes before. Unused while it is on an edge.
    position: u32,
    value: VReg,
    action: Action,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Move {
        from: Reg,
        to: Reg,
    },
    /// Fills a register from the value's slot, or with the constant.
    Load(Reg),
    /// Saves an evicted value; dropped if the value is saved at its definition instead.
    Spill(Reg),
    /// Sets a block parameter's slot.
    Store(Reg),
    /// Saves a register in a numbered scratch slot, and takes it back.
    SaveScratch(Reg, u16),
    LoadScratch(Reg, u16),
}

impl Step<'_> {
    pub(crate) fn is_same_copy(&self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Move { class, from, to },
                Self::Move {
                    class: same,
                    from: source,
                    to: target,
                },
            ) => (class, from, to) == (same, source, target),
            (
                Self::Rematerialize { vreg, to, .. },
                Self::Rematerialize {
                    vreg: same,
                    to: target,
                    ..
                },
            ) => (vreg, to) == (same, target),
            _ => false,
        }
    }
}

/// A value's spill slot, packed: its offset, and whether the value is stored there right after its
/// definition and not where it is evicted.

#[derive(Clone, Copy)]
struct SpillSlot(u32);

impl SpillSlot {
    const AT_DEFINITION: u32 = 1 << 31;
    /// For a value that is never spilled.
    const UNUSED: Self = Self(0);

    fn at(offset: u32) -> Self {
        Self(offset)
    }

    fn fill_at_definition(&mut self) {
        self.0 |= Self::AT_DEFINITION;
    }

    fn offset(self) -> u32 {
        self.0 & !Self::AT_DEFINITION
    }

    fn place(self) -> Place {
        Place::Spill(self.offset())
    }

    fn is_filled_at_definition(self) -> bool {
        self.0 & Self::AT_DEFINITION != 0
    }
}

/// The slots at the end of the spill area that hold a value for a moment during a parallel move.
#[derive(Clone, Copy)]
struct ScratchSlots {
    offset: u32,
    stride: u32,
}

/// The result, beside the registers that are written into the function's operands.
pub struct Allocation<'m> {
    edits: List<'m, Edit>,
    /// Where the edits of each block start, then those of each edge, then where the last end.
    starts: &'m [u32],
    spill_slots: &'m [SpillSlot],
    /// For each edge.
    placements: &'m mut [Placement],
    scratch_slots: ScratchSlots,
    pub spill_bytes: u32,
    /// Every register that is written.
    pub used: RegSet,
}

/// The edits of a block that are still to come: its own, and then those of an edge that go before
/// its branch.
struct Pending {
    current: Range<u32>,
    later: Range<u32>,
    /// The position of the first; the greatest number if there is none.
    due: u32,
}

/// Gives every operand of `function` a register.
pub fn allocate<'m>(
    function: &mut MachineFunction<'_>,
    settings: Settings,
    region: Region<'m>,
) -> Result<Allocation<'m>> {
    let starts = region.filled(
        function.graph.block_count() + function.graph.edges.len() + 1,
        0,
    )?;
    let placements = region.filled(function.graph.edges.len(), Placement::Own)?;
    let mut allocation = region.scratch(|scratch| {
        let mut liveness = liveness::Liveness::new(function, settings.registers, scratch)?;
        coalesce::run(function, &mut liveness, scratch)?;
        let mut walk = walk::Walk::new(function, liveness, settings, List::new(region), scratch)?;
        walk.blocks(starts)?;
        walk.repair_edges(starts, placements)?;
        spills::assign(walk, starts, placements, region, scratch)
    })?;
    if TUNES {
        allocation.share_moves(function);
    }
    Ok(allocation)
}

impl Allocation<'_> {
    /// Visits what `block` does, in order.
    #[inline]
    pub fn block_steps<'f, E>(
        &self,
        function: &'f MachineFunction<'_>,
        block: BlockId,
        mut visit: impl FnMut(Step<'f>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut edits = self.edits_in(function, block);
        let save = |operand: crate::mir::Operand| {
            let slot = self.spill_slots[operand.vreg().index()];
            let class = function.classes[operand.vreg().index()];
            slot.is_filled_at_definition().then(|| Step::Move {
                class,
                from: Place::Reg(operand.reg()),
                to: slot.place(),
            })
        };
        // A parameter that starts in a register is marked as fixed there.
        let params = (0..function.param_count(block)).map(|index| function.param(block, index));
        params
            .filter(|param| param.is_fixed())
            .filter_map(save)
            .try_for_each(&mut visit)?;
        let mut body = function.body(block);
        loop {
            let inst = body.next();
            while edits.due < inst.map_or(u32::MAX, |(position, _)| position + 1) {
                let keep_flags = inst.is_some_and(|(_, inst)| inst.header.has(Header::READS_FLAGS));
                let edit = &self.edits[edits.current.start as usize];
                edits = self.pending(edits.current.start + 1..edits.current.end, edits.later);
                self.step(function, edit, keep_flags)
                    .map_or(Ok(()), &mut visit)?;
            }
            let Some((_, inst)) = inst else { return Ok(()) };
            visit(Step::Inst(inst))?;
            inst.operands()
                .take_while(|operand| !operand.is_use())
                .filter_map(save)
                .try_for_each(&mut visit)?;
        }
    }

    #[inline]
    fn edits_in(&self, function: &MachineFunction<'_>, block: BlockId) -> Pending {
        let mut edges = function
            .graph
            .outgoing(block)
            .take(self.placements.len().min(2));
        let hoisted = edges
            .find(|&edge| self.is_before_branch(edge))
            .map_or(0..0, |edge| self.edits_of(function, edge));
        self.pending(
            self.starts[block.index()]..self.starts[block.index() + 1],
            hoisted,
        )
    }

    #[inline]
    fn pending(&self, current: Range<u32>, later: Range<u32>) -> Pending {
        let (current, later) = if current.is_empty() {
            (later, 0..0)
        } else {
            (current, later)
        };
        let due = if current.is_empty() {
            u32::MAX
        } else {
            self.edits[current.start as usize].position
        };
        Pending {
            current,
            later,
            due,
        }
    }

    #[inline]
    fn edits_of(&self, function: &MachineFunction<'_>, edge: EdgeId) -> Range<u32> {
        let index = function.graph.block_count() + edge.index();
        self.starts[index]..self.starts[index + 1]
    }

    /// Where an operand that is [in memory](crate::mir::Operand::in_memory) lies.
    pub fn address_of(&self, function: &MachineFunction<'_>, vreg: VReg) -> Address<Reg> {
        if function.is_constant(vreg) {
            MachineInst::read(function.rematerialization(vreg)).address()
        } else {
            Address::at(Anchor::None, self.spill_slots[vreg.index()].offset() as i32)
        }
    }

    /// Whether any move goes between the instructions of `block`.
    pub fn has_edits(&self, block: BlockId) -> bool {
        self.starts[block.index()] != self.starts[block.index() + 1]
    }

    /// The moves on `edge`, in order.
    pub fn edge_steps(
        &self,
        function: &MachineFunction<'_>,
        edge: EdgeId,
    ) -> impl Iterator<Item = Step<'static>> {
        let mut edits = if self.is_before_branch(edge) {
            0..0
        } else {
            self.edits_of(function, edge)
        };
        core::iter::from_fn(move || self.next_step(function, &mut edits))
    }

    #[inline]
    fn next_step(
        &self,
        function: &MachineFunction<'_>,
        edits: &mut Range<u32>,
    ) -> Option<Step<'static>> {
        edits.find_map(|index| self.step(function, &self.edits[index as usize], false))
    }

    #[inline]
    fn step(
        &self,
        function: &MachineFunction<'_>,
        edit: &Edit,
        keep_flags: bool,
    ) -> Option<Step<'static>> {
        let vreg = edit.value;
        let slot = self.spill_slots[edit.value.index()];
        let scratch = |number: u16| {
            Place::Spill(self.scratch_slots.offset + self.scratch_slots.stride * u32::from(number))
        };
        let (from, to) = match edit.action {
            Action::Move { from, to } => (Place::Reg(from), Place::Reg(to)),
            Action::Load(to) if function.is_constant(vreg) => {
                return Some(Step::Rematerialize {
                    vreg,
                    to,
                    keep_flags,
                });
            }
            Action::Load(to) => (slot.place(), Place::Reg(to)),
            Action::Spill(_) if slot.is_filled_at_definition() => return None,
            Action::Spill(from) | Action::Store(from) => (Place::Reg(from), slot.place()),
            Action::SaveScratch(from, number) => (Place::Reg(from), scratch(number)),
            Action::LoadScratch(to, number) => (scratch(number), Place::Reg(to)),
        };
        Some(Step::Move {
            class: function.classes[vreg.index()],
            from,
            to,
        })
    }
}

impl Allocated for Allocation<'_> {
    fn visit_block<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        block: BlockId,
        visit: Visit<'_, 'f>,
    ) -> Result {
        self.block_steps(function, block, visit)
    }

    fn visit_edge<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        edge: EdgeId,
        visit: Visit<'_, 'f>,
    ) -> Result {
        for step in self.edge_steps(function, edge) {
            visit(step)?;
        }
        Ok(())
    }

    fn spill_of(&self, vreg: VReg) -> Place {
        self.spill_slots[vreg.index()].place()
    }

    fn written(&self) -> RegSet {
        self.used
    }

    fn spill_bytes(&self) -> u32 {
        self.spill_bytes
    }
}
