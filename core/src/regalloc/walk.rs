//! The allocator's state, and its walk over the blocks.
//!
//! The state says which value is in which register at the current position. It is saved at the
//! start and at the end of each block, so that the edges can be repaired afterwards. A block with
//! one predecessor and no parameters simply goes on from that predecessor's state.

use super::liveness::Liveness;
use super::{Action, Edit, Settings};
use crate::arena::{List, Region};
use crate::error::Result;
use crate::mir::{BlockId, ClassData, Graph, Header, MachineFunction, Reg, RegSet, VReg};
use crate::support::{TUNES, UNWINDS};

/// Loops up to this height are always walked twice; taller ones while the budget lasts.
const ALWAYS_REVISITED: u32 = 2;

/// A value in a register at a block's boundary. There are many, so it is packed into one word: the
/// value above the register, above whether its spill slot may lack it.
#[derive(Clone, Copy)]
pub(super) struct Resident(u32);

impl Resident {
    pub fn new(value: VReg, reg: Reg, is_dirty: bool) -> Self {
        Self(value.0 << 9 | u32::from(reg.0) << 1 | u32::from(is_dirty))
    }

    pub fn value(self) -> VReg {
        VReg(self.0 >> 9)
    }

    pub fn reg(self) -> Reg {
        Reg((self.0 >> 1) as u8)
    }

    pub fn is_dirty(self) -> bool {
        self.0 & 1 != 0
    }
}

/// The next instruction of the block that has fixed registers.
#[derive(Clone, Copy, Default)]
pub(super) struct FixedUse {
    pub position: u32,
    /// The fixed registers that it reads or writes.
    pub registers: RegSet,
}

/// A run of [`Walk::residents`].
#[derive(Clone, Copy, Default)]
pub(super) struct Snapshot {
    start: u32,
    end: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Boundaries {
    /// Not kept for a block that just continues its only predecessor. That of a landing is the state
    /// after its call.
    pub entry: Snapshot,
    pub exit: Snapshot,
}

/// Decides which loops are walked a second time.
struct Revisits<'s> {
    /// For each loop.
    in_second_walk: &'s mut [bool],
    /// The words of tall loops that may still be walked again, which keeps the time linear.
    budget: u32,
}

impl Revisits<'_> {
    /// The header to go back to, if `block` ends the first walk of a loop that gets a second.
    #[inline]
    fn after(&mut self, graph: &Graph<'_>, block: BlockId) -> Option<BlockId> {
        let mut id = graph.block(block).in_loop;
        loop {
            let ended = graph
                .loops
                .get(id.index())
                .filter(|around| around.end.0 == block.0 + 1)?;
            let in_second_walk = self.in_second_walk.get_mut(id.index())?;
            let length = graph.limit(block) - graph.block(ended.header).start;
            let cost = if ended.height <= ALWAYS_REVISITED {
                0
            } else {
                length
            };
            // The mark is cleared after a second walk, so that of an outer loop revisits this one
            // too.
            *in_second_walk = !*in_second_walk && cost <= self.budget;
            if *in_second_walk {
                self.budget -= cost;
                return Some(ended.header);
            }
            id = ended.parent;
        }
    }
}

/// The state of the walk: which value is in which register, and the edits made so far.
pub(super) struct Walk<'f, 'c, 'm, 's> {
    pub function: &'f mut MachineFunction<'c>,
    pub liveness: Liveness<'s>,
    pub settings: Settings,
    /// Spares a target without pairs the search for a value's class.
    has_pairs: bool,
    pub edits: List<'m, Edit>,
    /// The value in each register, where `occupied` says that there is one.
    pub holders: &'s mut [VReg; Reg::COUNT],
    /// The register of each value.
    pub places: &'s mut [Option<Reg>],
    pub occupied: RegSet,
    /// Registers whose values are not known to be in their slots.
    pub dirty: RegSet,
    /// Registers that hold constants, which cost little to lose.
    pub cached: RegSet,
    pub used: RegSet,
    /// Free registers that a value has left in this block, and that nothing has written since.
    pub intact: RegSet,

    pub next_fixed: FixedUse,
    /// For each bank, the number of the register that a result got last.
    pub last_numbers: [u8; Reg::ALLOCATED_BANKS],
    residents: List<'s, Resident>,
    pub boundaries: &'s mut [Boundaries],
    pub block: BlockId,
    /// The block is to run before the prologue has saved any register.
    pub is_frameless: bool,
    pub position: u32,
    /// The scratch slots that any one parallel move needs.
    pub scratch_slot_count: u32,
    pub scratch: Region<'s>,
}

impl<'f, 'c, 'm, 's> Walk<'f, 'c, 'm, 's> {
    pub fn new(
        function: &'f mut MachineFunction<'c>,
        liveness: Liveness<'s>,
        settings: Settings,
        edits: List<'m, Edit>,
        scratch: Region<'s>,
    ) -> Result<Self> {
        Ok(Self {
            holders: scratch.boxed([VReg::NONE; Reg::COUNT])?,
            places: scratch.filled(liveness.value_count(), None)?,
            boundaries: scratch.filled(function.graph.block_count(), Boundaries::default())?,
            residents: List::new(scratch),
            occupied: RegSet::EMPTY,
            dirty: RegSet::EMPTY,
            cached: RegSet::EMPTY,
            used: RegSet::EMPTY,
            intact: RegSet::EMPTY,
            next_fixed: FixedUse::default(),
            last_numbers: [31; Reg::ALLOCATED_BANKS],
            block: BlockId(0),
            is_frameless: false,
            position: 0,
            scratch_slot_count: 0,
            has_pairs: settings.registers.classes.iter().any(|class| class.pair),
            function,
            liveness,
            settings,
            edits,
            scratch,
        })
    }

    /// Allocates every block, and notes in `starts` where its edits start.
    pub fn blocks(&mut self, starts: &mut [u32]) -> Result {
        let loop_count = self.function.graph.loops.len();
        let mut revisits = Revisits {
            in_second_walk: self.scratch.filled(loop_count, false)?,
            budget: 2 * self.function.words.len() as u32,
        };
        let mut from_latch = false;
        while self.block.index() < self.function.graph.block_count() {
            let block = self.block;
            self.scratch.burn(
                (self.function.graph.limit(block) - self.function.graph.block(block).start)
                    as usize,
            )?;
            let frameless = self.function.frameless.get().copied();
            self.is_frameless = frameless.is_some_and(|frameless| frameless.contains(block));
            let in_loop = self.function.graph.block(block).in_loop;
            let is_settled = revisits.in_second_walk.get(in_loop.index()) == Some(&true);
            self.enter(from_latch, is_settled, starts)?;
            if frameless.is_some_and(|frameless| frameless.rest == block) && !from_latch {
                self.move_to_callee_saved(self.occupied - self.cached)?;
            }
            self.body()?;
            self.boundaries[block.index()].exit = self.snapshot()?;

            let header = revisits.after(&self.function.graph, block);
            from_latch = header.is_some();
            self.block = header.unwrap_or(BlockId(block.0 + 1));
        }
        Ok(())
    }

    /// `is_settled` says that this is the second walk of the innermost loop.
    fn enter(&mut self, from_latch: bool, is_settled: bool, starts: &mut [u32]) -> Result {
        let block = self.block;
        self.intact = RegSet::EMPTY;
        self.position = self.function.graph.block(block).start;
        let Some(only) = self.continued_block(block) else {
            self.merge(from_latch, is_settled);
            if from_latch {
                self.edits.truncate(starts[block.index()] as usize);
                self.residents
                    .truncate(self.boundaries[block.index()].entry.start as usize);
            }
            starts[block.index()] = self.edits.len() as u32;
            self.boundaries[block.index()].entry = self.snapshot()?;
            return Ok(());
        };
        starts[block.index()] = self.edits.len() as u32;
        let graph = &self.function.graph;
        if UNWINDS && graph.is_unwinding(graph.incoming(block)[0]) {
            self.restore(self.boundaries[block.index()].entry);
        } else if only.0 + 1 != block.0 {
            self.restore(self.boundaries[only.index()].exit);
        }
        for reg in self.occupied {
            let value = self.holders[reg.index()];
            if !self.liveness.is_live_at(value, self.position) {
                self.release(value);
            }
        }
        Ok(())
    }

    /// The only predecessor of a block without parameters. The edge between them needs no repair.
    #[inline]
    pub fn continued_block(&self, block: BlockId) -> Option<BlockId> {
        match self.function.graph.incoming(block) {
            &[edge] if self.function.param_count(block) == 0 => {
                Some(self.function.graph.edge(edge).from)
            }
            _ => None,
        }
    }

    fn body(&mut self) -> Result {
        let block = *self.function.graph.block(self.block);
        self.position = block.body;
        self.next_fixed.position = 0;
        while self.position < block.end {
            if self.position >= self.next_fixed.position {
                self.look_ahead(block.end);
            }
            let header = Header(self.function.words[self.position as usize]);
            self.instruction(header)?;
            if let Some(edge) = self.function.graph.unwinding_edge(self.block)
                && self.function.inst(self.position).ends_call_site()
            {
                let landing = self.function.graph.edge(edge).to;
                self.boundaries[landing.index()].entry = self.snapshot()?;
            }
            self.position += header.length() as u32;
        }
        Ok(())
    }

    /// Finds the next instruction with fixed registers after this one, and before `end`. If there is
    /// none, a call soon after may serve.
    fn look_ahead(&mut self, end: u32) {
        const SOON: u32 = 300;
        let words = &*self.function.words;
        let header = |position: u32| Header(words[position as usize]);
        let mut position = self.position + header(self.position).length() as u32;
        while position < end && !header(position).is_constrained() {
            position += header(position).length() as u32;
        }
        let mut is_found = position < end;
        if TUNES && !is_found {
            let call = self.liveness.next_call(end);
            is_found = call < (end + SOON).min(words.len() as u32);
            position = if is_found { call } else { end };
        }
        let mut registers = RegSet::EMPTY;
        if is_found {
            for fixed in self
                .function
                .inst(position)
                .operands()
                .filter(|operand| operand.is_fixed())
            {
                registers |= self.units(fixed.vreg(), fixed.reg());
            }
        }
        self.next_fixed = FixedUse {
            position,
            registers,
        };
    }

    fn snapshot(&mut self) -> Result<Snapshot> {
        let start = self.residents.len() as u32;
        for reg in self.occupied {
            let value = self.holders[reg.index()];
            if self.places[value.index()] == Some(reg) {
                self.residents
                    .push(Resident::new(value, reg, self.dirty.contains(reg)))?;
            }
        }
        Ok(Snapshot {
            start,
            end: self.residents.len() as u32,
        })
    }

    #[inline]
    pub fn resident(&self, snapshot: Snapshot, index: u32) -> Option<Resident> {
        (index < snapshot.end - snapshot.start)
            .then(|| self.residents[(snapshot.start + index) as usize])
    }

    pub fn find(&self, snapshot: Snapshot, value: VReg) -> Option<Resident> {
        (snapshot.start..snapshot.end)
            .map(|index| self.residents[index as usize])
            .find(|resident| resident.value() == value)
    }

    pub fn clear(&mut self) {
        for reg in self.occupied {
            self.places[self.holders[reg.index()].index()] = None;
        }
        self.occupied = RegSet::EMPTY;
        self.dirty = RegSet::EMPTY;
        self.cached = RegSet::EMPTY;
    }

    pub fn restore(&mut self, snapshot: Snapshot) {
        self.clear();
        for index in snapshot.start..snapshot.end {
            let resident = self.residents[index as usize];
            self.occupy(resident.value(), resident.reg(), resident.is_dirty());
        }
    }

    #[inline]
    pub fn class(&self, value: VReg) -> &'static ClassData {
        self.settings.registers.class(self.liveness[value].class)
    }

    /// The registers that `value` fills when it is in `reg`.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn units(&self, value: VReg, reg: Reg) -> RegSet {
        if self.has_pairs {
            self.class(value).units(reg)
        } else {
            RegSet::single(reg)
        }
    }

    /// Notes that `value` is in `reg`, which was free.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn occupy(&mut self, value: VReg, reg: Reg, is_dirty: bool) {
        let units = self.units(value, reg);
        self.holders[reg.index()] = value;
        if units != RegSet::single(reg) {
            self.holders[reg.index() | 1] = value;
        }
        self.places[value.index()] = Some(reg);
        self.occupied |= units;
        self.overwrite(units);
        self.used |= units;
        if self.function.is_constant(value) {
            self.cached |= units;
        } else if is_dirty {
            self.dirty |= units;
        }
    }

    #[inline(always)]
    pub fn overwrite(&mut self, registers: RegSet) {
        if TUNES {
            self.intact -= registers;
        }
    }

    /// Whether `reg` still has a copy of `value`, which has moved on from there.
    #[inline]
    pub fn has_copy(&self, value: VReg, reg: Reg) -> bool {
        TUNES
            && self.holders[reg.index()] == value
            && self.units(value, reg) - self.intact == RegSet::EMPTY
    }

    /// Forgets the register of `value`, if it has one.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn release(&mut self, value: VReg) {
        if let Some(reg) = self.places[value.index()].take() {
            let units = self.units(value, reg);
            self.occupied -= units;
            self.dirty -= units;
            self.cached -= units;
        }
    }

    /// Takes the values out of `registers` without saving them.
    #[inline]
    pub fn forget(&mut self, registers: RegSet) {
        for reg in registers & self.occupied {
            self.release(self.holders[reg.index()]);
        }
    }

    /// Saves `value` if its slot may lack it. It stays in its register.
    pub fn spill_if_dirty(&mut self, value: VReg) -> Result {
        match self.places[value.index()] {
            Some(reg) if self.dirty.contains(reg) => {
                self.dirty -= self.units(value, reg);
                self.edit(value, Action::Spill(reg))
            }
            _ => Ok(()),
        }
    }

    /// Empties `registers`, saving what they hold.
    #[inline]
    pub fn evict(&mut self, registers: RegSet) -> Result {
        for reg in registers & self.occupied {
            let value = self.holders[reg.index()];
            self.spill_if_dirty(value)?;
            self.release(value);
        }
        Ok(())
    }

    /// Moves `value` from its register to `to`, which holds at most a constant.
    pub fn relocate(&mut self, value: VReg, from: Reg, to: Reg) -> Result {
        let is_dirty = self.dirty.contains(from);
        self.release(value);
        self.evict(self.units(value, to))?;
        self.occupy(value, to, is_dirty);
        if TUNES {
            self.intact |= self.units(value, from);
        }
        self.edit(value, Action::Move { from, to })
    }

    #[inline]
    pub fn edit(&mut self, value: VReg, action: Action) -> Result {
        if TUNES
            && let Action::Move { to, .. } | Action::Load(to) | Action::LoadScratch(to, _) = action
        {
            self.overwrite(self.units(value, to));
        }
        self.edits
            .push(Edit {
                position: self.position,
                value,
                action,
            })
            .map(drop)
    }
}
