//! Liveness: the live ranges and the uses of each value, and how much it wants a register.
//!
//! A value that stays in its block has one live range. The others get exact ranges by walking back
//! from their uses to their definition. That can be quadratic, so it has a budget that is linear in
//! the function. Once that is spent, a value gets one range that covers every loop. A range that is
//! too long only costs a register, while one that is too short would be wrong.

use core::ops::{Index, IndexMut};

use crate::arena::{List, Region, Vec};
use crate::error::Result;
use crate::mir::{
    BlockId, Header, MachineFunction, Operand, Reg, RegClass, RegisterFile, Role, VReg,
};

use crate::support::TUNES;

/// Block visits allowed for each word of the function.
const BUDGET: usize = 24;
/// Positions to an entry of the tables that find a position's block and its next call.
const STRIDE: usize = 16;

/// Live from `start`, and dead again at `end`: an instruction at `end` may read the value and reuse
/// its register.
#[derive(Clone, Copy)]
pub(super) struct LiveRange {
    pub start: u32,
    pub end: u32,
}

#[derive(Clone, Copy)]
pub(super) struct ValueData {
    /// From its definition to the last position at which it is live. It may be dead in between.
    pub interval: LiveRange,
    /// Where its uses start in the list of all uses.
    first_use: u32,
    /// If it is dead somewhere inside its interval, its ranges run from here to the next value's.
    first_range: u32,
    /// The summed frequencies of its uses, and of the calls that it lives across.
    pub use_weight: u32,
    pub call_weight: u32,
    /// The leader of its coalesced set, whose spill slot and preferred register it shares.
    pub leader: VReg,
    /// A result or a block parameter that this value flows into, and that is best in the same
    /// register.
    pub feeds: VReg,
    pub hint: Option<Reg>,
    pub class: RegClass,
    has_holes: bool,
}

pub(super) struct Liveness<'s> {
    /// With one more at the end.
    values: &'s mut [ValueData],
    uses: &'s mut [u32],
    ranges: List<'s, LiveRange>,
    first_block_at: &'s [BlockId],
    /// The position of each call, with the summed frequencies of those before it; then the same for
    /// the function's end.
    calls: List<'s, (u32, u64)>,
    calls_before_stride: &'s [u32],
}

impl<'s> Liveness<'s> {
    pub fn new(
        function: &MachineFunction<'_>,
        file: &RegisterFile,
        region: Region<'s>,
    ) -> Result<Self> {
        let values = region.generated(function.classes.len() + 1, |index| ValueData {
            interval: LiveRange { start: 0, end: 0 },
            first_use: 0,
            first_range: 0,
            use_weight: 0,
            call_weight: 0,
            leader: VReg(index as u32),
            feeds: VReg::NONE,
            hint: None,
            class: function.classes.get(index).copied().unwrap_or(RegClass(0)),
            has_holes: false,
        })?;
        let mut block = BlockId(0);
        let first_block_at = region.generated(function.words.len().div_ceil(STRIDE), |index| {
            while function.graph.limit(block) as usize <= index * STRIDE {
                block.0 += 1;
            }
            block
        })?;
        let ranges = List::new(region);
        let calls = List::new(region);
        let mut liveness = Self {
            values,
            uses: &mut [],
            ranges,
            first_block_at,
            calls,
            calls_before_stride: &[],
        };
        liveness.count(function, file)?;
        let mut count = 0;
        liveness.calls_before_stride =
            region.generated(function.words.len() / STRIDE + 1, |index| {
                while (liveness.calls[count].0 as usize) < index * STRIDE {
                    count += 1;
                }
                count as u32
            })?;
        liveness.list_uses(function, region)?;
        region.scratch(|scratch| liveness.find_ranges(function, scratch))?;
        Ok(liveness)
    }

    pub fn value_count(&self) -> usize {
        self.values.len() - 1
    }

    /// Whether `value` is still needed after the instruction or the block marker at `position`.
    #[inline]
    pub fn is_live_at(&self, value: VReg, position: u32) -> bool {
        let data = &self[value];
        (data.interval.start..data.interval.end).contains(&position)
            && (!data.has_holes || self.is_in_range(value, position))
    }

    fn is_in_range(&self, value: VReg, position: u32) -> bool {
        let mut low = self[value].first_range as usize;
        let mut high = self.values[value.index() + 1].first_range as usize;
        while high - low > 1 {
            let middle = low.midpoint(high);
            *(if self.ranges[middle].start <= position {
                &mut low
            } else {
                &mut high
            }) = middle;
        }
        position < self.ranges[low].end
    }

    pub fn ranges(&self, value: VReg) -> impl Iterator<Item = LiveRange> {
        let listed =
            self[value].first_range as usize..self.values[value.index() + 1].first_range as usize;
        listed
            .map(|index| self.ranges[index])
            .chain((!self[value].has_holes).then_some(self[value].interval))
    }

    /// The positions that read `value`, in order. An edge's arguments are read at the end of its
    /// block's body.
    #[inline]
    pub fn uses(&self, value: VReg) -> &[u32] {
        &self.uses
            [self[value].first_use as usize..self.values[value.index() + 1].first_use as usize]
    }

    #[inline(always)]
    pub fn uses_from(&self, value: VReg, from: u32) -> &[u32] {
        let uses = self.uses(value);
        &uses[uses.partition_point(|&position| position < from)..]
    }

    #[inline]
    pub fn next_use(&self, value: VReg, from: u32) -> Option<u32> {
        self.uses_from(value, from).first().copied()
    }

    /// The position of the first call from `position` on, or the function's end.
    pub fn next_call(&self, position: u32) -> u32 {
        self.calls[self.calls_before(position)].0
    }

    /// The summed frequencies of the calls from `start` up to `end`.
    #[inline]
    fn weight_of_calls(&self, start: u32, end: u32) -> u64 {
        self.calls[self.calls_before(end)].1 - self.calls[self.calls_before(start)].1
    }

    #[inline]
    fn calls_before(&self, position: u32) -> usize {
        let mut count = self.calls_before_stride[position as usize / STRIDE] as usize;
        while self.calls[count].0 < position {
            count += 1;
        }
        count
    }

    #[inline]
    pub fn block_at(&self, function: &MachineFunction<'_>, position: u32) -> BlockId {
        let mut block = self.first_block_at[position as usize / STRIDE];
        while function.graph.limit(block) <= position {
            block.0 += 1;
        }
        block
    }

    /// Finds each value's interval in the order of positions, its weight and its hints, and counts
    /// its uses.
    fn count(&mut self, function: &MachineFunction<'_>, file: &RegisterFile) -> Result {
        let mut call_weight = 0;
        for id in function.graph.block_ids() {
            let block = function.graph.block(id);
            let note = |values: &mut [ValueData], operand: Operand, position: u32| {
                let data = &mut values[operand.vreg().index()];
                data.interval.end = position;
                if !operand.is_use() {
                    data.interval.start = position;
                    return;
                }
                data.first_use += 1;
                data.use_weight = data.use_weight.saturating_add(block.frequency);

                if operand.is_fixed() && data.hint.is_none() {
                    data.hint = Some(operand.reg());
                }
            };
            (0..function.param_count(id))
                .for_each(|index| note(self.values, function.param(id, index), block.start));
            for (position, inst) in function.body(id) {
                let mut follower = VReg::NONE;
                for operand in inst.operands() {
                    note(self.values, operand, position);
                    match operand.role() {
                        Role::Tied | Role::Hinted => follower = operand.vreg(),
                        Role::Use if follower != VReg::NONE => {
                            self[operand.vreg()].feeds =
                                core::mem::replace(&mut follower, VReg::NONE)
                        }
                        _ => {}
                    }
                }
                // A call that preserves more is no reason to want a callee-saved register.
                let kind = inst.header.convention();
                let is_harmless =
                    kind.preserves_more() && file.preserved(kind).registers != file.callee_saved;
                if inst.header.has(Header::CALLS) && !is_harmless {
                    self.calls.push((position, call_weight))?;
                    call_weight += u64::from(block.frequency);
                }
            }
            let arguments = &function.words[block.end as usize..function.graph.limit(id) as usize];
            arguments
                .iter()
                .for_each(|&word| note(self.values, Operand(word), block.end));
        }
        self.calls
            .push((function.words.len() as u32, call_weight))
            .map(drop)
    }

    fn list_uses(&mut self, function: &MachineFunction<'_>, region: Region<'s>) -> Result {
        // A counting sort. The next free place for the uses of each value is kept in the value
        // after it. Once all are listed, that has become the later value's own start.
        let mut total = 0;
        let mut start = 0;
        for data in self.values.iter_mut() {
            let count = core::mem::replace(&mut data.first_use, start);
            start = total;
            total += count;
        }
        self.uses = region.filled(total as usize, 0)?;
        let mut note = |operand: Operand, position: u32| {
            let cursor = &mut self.values[operand.vreg().index() + 1].first_use;
            self.uses[*cursor as usize] = position;
            *cursor += 1;
        };
        for id in function.graph.block_ids() {
            for (position, inst) in function.body(id) {
                inst.operands()
                    .filter(|operand| operand.is_use())
                    .for_each(|operand| note(operand, position));
            }
            let end = function.graph.block(id).end;
            function.words[end as usize..function.graph.limit(id) as usize]
                .iter()
                .for_each(|&word| note(Operand(word), end));
        }
        Ok(())
    }

    fn find_ranges(&mut self, function: &MachineFunction<'_>, scratch: Region<'_>) -> Result {
        let graph = &function.graph;
        let mut search = Search {
            marks: scratch.filled(graph.block_count().div_ceil(64), Marks::default())?,
            work: Vec::with_capacity(scratch, graph.block_count())?,
            budget: BUDGET * function.words.len(),
        };
        let retreating = graph.edges.iter().filter(|edge| edge.to <= edge.from);
        let end_of_cycles = retreating
            .map(|edge| graph.limit(edge.from))
            .max()
            .unwrap_or(0);
        let mut home = BlockId(0);
        for value in (0..self.value_count() as u32).map(VReg) {
            let first_range = self.ranges.len();
            let interval = self[value].interval;
            self.values[value.index() + 1].first_range = first_range as u32;
            if function.is_constant(value) {
                // A constant can be dropped at any time, so its range only says how long it is
                // worth keeping. One that takes long to make is worth a callee-saved register.
                let around = graph.loop_of(self.block_at(function, interval.end));
                self[value].interval.end =
                    around.map_or(interval.end, |around| graph.block(around.end).start);

                if TUNES
                    && let &[first, _, ..] = self.uses(value)
                    && function.is_long_constant(value)
                {
                    let crossed = self.weight_of_calls(first, self[value].interval.end);
                    self[value].call_weight = u32::try_from(crossed).unwrap_or(u32::MAX);
                }
                continue;
            }
            while graph.limit(home) <= interval.start {
                home.0 += 1;
            }
            if interval.end >= graph.limit(home) && search.budget == 0 {
                self[value].interval.end = interval.end.max(end_of_cycles);
            } else if interval.end >= graph.limit(home) {
                let last = search.mark(self, function, value, home)?;
                self.collect(function, value, (home, last), search.marks)?;
                self.values[value.index() + 1].first_range = self.ranges.len() as u32;
            } else if self.next_call(interval.start + 1) >= interval.end {
                continue;
            }
            let crossed = self
                .ranges(value)
                .map(|range| self.weight_of_calls(range.start + 1, range.end));
            self[value].call_weight = u32::try_from(crossed.sum::<u64>()).unwrap_or(u32::MAX);
        }
        Ok(())
    }

    /// Turns the marks on the blocks from `home` to `last` into ranges, and clears them.
    fn collect(
        &mut self,
        function: &MachineFunction<'_>,
        value: VReg,
        (home, last): (BlockId, BlockId),
        marks: &mut [Marks],
    ) -> Result {
        let graph = &function.graph;
        let first_range = self.ranges.len();
        let mut open = LiveRange {
            start: self[value].interval.start,
            end: graph.limit(home),
        };
        let first = home.index() / 64;
        for (index, marks) in (first..).zip(&mut marks[first..=last.index() / 64]) {
            let Marks {
                mut live_in,
                live_out,
            } = core::mem::take(marks);
            while live_in != 0 {
                let bit = live_in.trailing_zeros();
                live_in &= live_in - 1;
                let block = BlockId(64 * index as u32 + bit);
                let start = graph.block(block).start;
                let mut end = graph.limit(block);
                if live_out >> bit & 1 == 0 {
                    let uses = self.uses(value);
                    end = uses[uses.partition_point(|&position| position < end) - 1];
                }
                if start != open.end {
                    self.ranges.push(open)?;
                    open.start = start;
                }
                open.end = end;
            }
        }
        self[value].interval.end = open.end;
        if self.ranges.len() > first_range {
            self[value].has_holes = true;
            self.ranges.push(open)?;
        }
        Ok(())
    }
}

/// For 64 blocks, where the value being searched is live.
#[derive(Clone, Copy, Default)]
struct Marks {
    live_in: u64,
    live_out: u64,
}

struct Search<'s> {
    marks: &'s mut [Marks],
    work: Vec<'s, BlockId>,
    budget: usize,
}

impl Search<'_> {
    /// Marks the blocks on the ways from `home`, which defines `value`, to its uses. Returns the
    /// last of them.
    fn mark(
        &mut self,
        liveness: &Liveness<'_>,
        function: &MachineFunction<'_>,
        value: VReg,
        home: BlockId,
    ) -> Result<BlockId> {
        let mut last = home;
        for &position in liveness.uses(value) {
            self.enter(liveness.block_at(function, position), home)?;
        }
        while let Some(block) = self.work.pop() {
            last = last.max(block);
            let incoming = function.graph.incoming(block);
            self.budget = self.budget.saturating_sub(incoming.len());
            for &edge in incoming {
                let from = function.graph.edge(edge).from;
                self.marks[from.index() / 64].live_out |= 1 << (from.0 % 64);
                self.enter(from, home)?;
            }
        }
        self.budget = self
            .budget
            .saturating_sub((last.index() - home.index()) / 64);
        Ok(last)
    }

    #[inline]
    fn enter(&mut self, block: BlockId, home: BlockId) -> Result {
        let live_in = &mut self.marks[block.index() / 64].live_in;
        let bit = 1 << (block.0 % 64);
        if block == home || *live_in & bit != 0 {
            return Ok(());
        }
        *live_in |= bit;
        self.work.push(block)
    }
}

impl Index<VReg> for Liveness<'_> {
    type Output = ValueData;

    #[inline]
    fn index(&self, value: VReg) -> &ValueData {
        &self.values[value.index()]
    }
}

impl IndexMut<VReg> for Liveness<'_> {
    #[inline]
    fn index_mut(&mut self, value: VReg) -> &mut ValueData {
        &mut self.values[value.index()]
    }
}
