//! Assigns locals to the values that do not stay on the operand stack.
//!
//! A local for each value would be correct, but indices past 127 take more bytes and engines limit
//! their number. So this is a linear scan: values whose live intervals do not overlap share a local
//! of their type.
//!
//! Time counts the steps that `stackify` made, which is why the core's liveness does not serve. A
//! value is live from its definition to its last use, or to the end of any loop that has a use but
//! not the definition. An edge reads all its arguments before it writes any parameter, and only on
//! its own path.

use dagling_core::arena::{List, Region, Vec};
use dagling_core::ensure;
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, Header, MachineFunction, RegClass, VReg};

use super::coalesce;
use super::spills::CELLS;
use super::stackify::{Packed, Step, operations};

/// How many of the first locals, whose indices take one byte, and how many of the last are tried
/// for each value.
const FIRST_TRIED: usize = 128;
const LAST_TRIED: usize = 16;
/// In a function with more locals than this, a few in between are tried too, each time further on.
/// Otherwise those would never be used again.
const SWEPT_FROM: usize = 1024;
/// Engines refuse a function with more, its parameters included.
const MOST_LOCALS: usize = 50_000;
/// From here on values are spilled. That leaves room for the emitter's own locals even in wasmi,
/// which takes 30,000.
const SPILLED_FROM: usize = 29_000;
/// A time after every step.
const FOREVER: u32 = u32::MAX;

/// Where a value is kept between its definition and its uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Local(u32),
    /// In the frame, at this offset among the spilled values.
    Spilled(u32),
}

/// An optional [`Home`] in four bytes.
#[derive(Clone, Copy)]
struct PackedHome(u32);

impl PackedHome {
    const NONE: Self = Self(u32::MAX);
    const SPILLED: u32 = 1 << 31;

    fn new(home: Home) -> Self {
        match home {
            Home::Local(index) => Self(index),
            Home::Spilled(offset) => Self(Self::SPILLED | offset),
        }
    }

    #[inline]
    fn get(self) -> Option<Home> {
        match self.0 {
            index @ ..Self::SPILLED => Some(Home::Local(index)),
            u32::MAX => None,
            marked => Some(Home::Spilled(marked - Self::SPILLED)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct LiveInterval {
    pub start: u32,
    /// Zero for a value that is never read from a local. For the leader of a coalesced set, the end
    /// of all its members.
    pub end: u32,
    /// Leads to the value that stands for all that share this one's local.
    pub leader: VReg,
}

#[derive(Clone, Copy)]
struct Local {
    class: RegClass,
    busy_until: u32,
}

pub struct Locals<'s> {
    /// For each register.
    homes: &'s mut [PackedHome],
    all: List<'s, Local>,
    /// The next local to try between the first and the last ones.
    sweep: usize,
    pub param_count: u32,
    pub spilled_bytes: u32,
}

/// The function's parameters, in order.
pub fn params(function: &MachineFunction<'_>) -> impl Iterator<Item = VReg> + Clone {
    let entries = operations(function, BlockId(0))
        .take_while(|(_, each)| each.inst.header.opcode() == Header::ENTRY.opcode());
    entries.flat_map(|(_, entry)| entry.results())
}

pub fn leader(intervals: &mut [LiveInterval], mut vreg: VReg) -> VReg {
    while intervals[vreg.index()].leader != vreg {
        let next = intervals[vreg.index()].leader;
        intervals[vreg.index()].leader = intervals[next.index()].leader;
        vreg = next;
    }
    vreg
}

impl<'s> Locals<'s> {
    /// Only the parameters, so far.
    pub fn new(function: &MachineFunction<'_>, region: Region<'s>) -> Result<Self> {
        let mut all = List::new(region);
        for param in params(function) {
            all.push(Local {
                class: function.classes[param.index()],
                busy_until: FOREVER,
            })?;
        }
        Ok(Self {
            homes: region.filled(function.classes.len(), PackedHome::NONE)?,
            param_count: all.len() as u32,
            all,
            sweep: 0,
            spilled_bytes: 0,
        })
    }

    /// A local that no value gets.
    pub fn reserve(&mut self, class: RegClass) -> Result<u32> {
        ensure!(
            self.all.len() < MOST_LOCALS,
            Limit,
            "the function passes the limit of 50,000 locals"
        );
        self.all.push(Local {
            class,
            busy_until: FOREVER,
        })
    }

    /// The home of `vreg`, unless it only passes over the operand stack.
    #[inline]
    pub fn of(&self, vreg: VReg) -> Option<Home> {
        self.homes[vreg.index()].get()
    }

    /// The class of each local, the parameters first.
    pub fn classes(&self) -> impl Iterator<Item = RegClass> + Clone {
        (0..self.all.len()).map(|index| self.all[index].class)
    }

    #[inline(never)]
    pub fn colour(
        &mut self,
        function: &MachineFunction<'_>,
        steps: &[Packed],
        optimize: bool,
    ) -> Result {
        self.all.region().scratch(|scratch| {
            let starts = block_starts(function, steps, scratch)?;
            let interval = |index| LiveInterval {
                start: 0,
                end: 0,
                leader: VReg(index as u32),
            };
            let intervals = scratch.generated(function.classes.len(), interval)?;
            scratch.nested(|scratch| measure(function, steps, starts, intervals, scratch))?;
            if optimize {
                scratch
                    .nested(|scratch| coalesce::run(function, steps, starts, intervals, scratch))?;
            }
            // The pointer to further arguments is the last parameter, and is read without a
            // register.
            let ordinary = self.param_count - u32::from(function.needs.variadic.is_some());
            for (index, param) in (0..ordinary).zip(params(function)) {
                let leader = leader(intervals, param).index();
                self.homes[leader] = PackedHome::new(Home::Local(index));
                self.all[index as usize].busy_until = intervals[leader].end;
            }
            // A coalesced set gets its local at its earliest definition.
            for step in steps {
                match step.step() {
                    Step::Set(vreg) | Step::Tee(vreg) => self.assign(function, intervals, vreg)?,
                    Step::End(block) => block_params(function, BlockId(block.0 + 1))
                        .try_for_each(|param| self.assign(function, intervals, param))?,
                    Step::Run(_)
                    | Step::Get(_)
                    | Step::Rematerialize(_)
                    | Step::Drop
                    | Step::Base { .. } => {}
                }
            }
            params(function).for_each(|param| {
                self.homes[param.index()] = self.homes[leader(intervals, param).index()]
            });
            Ok(())
        })
    }

    fn assign(
        &mut self,
        function: &MachineFunction<'_>,
        intervals: &mut [LiveInterval],
        vreg: VReg,
    ) -> Result {
        let leader = leader(intervals, vreg).index();
        let class = function.classes[vreg.index()];
        let now = intervals[vreg.index()].start;
        let busy_until = intervals[leader].end;
        let count = self.all.len();
        if self.homes[leader].get().is_none() && busy_until != 0 {
            let mut tried = (0..count.min(FIRST_TRIED))
                .chain(count.saturating_sub(LAST_TRIED).max(FIRST_TRIED)..count);
            let is_free = |&index: &usize| {
                self.all[index].busy_until <= now && self.all[index].class == class
            };
            let mut swept = (0..if count > SWEPT_FROM { LAST_TRIED } else { 0 }).map(|_| {
                self.sweep = (self.sweep + 1) % count;
                self.sweep
            });
            let free = tried.find(is_free).or_else(|| swept.find(is_free));
            if let (None, SPILLED_FROM.., Some(cell)) =
                (free, count, CELLS.get(usize::from(class.0)))
            {
                let offset = self.spilled_bytes.next_multiple_of(cell.bytes);
                self.spilled_bytes = offset + cell.bytes;
                self.homes[leader] = PackedHome::new(Home::Spilled(offset));
            } else {
                let index = free.map_or_else(|| self.reserve(class), |index| Ok(index as u32))?;
                self.homes[leader] = PackedHome::new(Home::Local(index));
                self.all[index as usize].busy_until = busy_until;
            }
        }
        self.homes[vreg.index()] = self.homes[leader];
        Ok(())
    }
}

/// The parameters of `block`; none past the last block.
fn block_params(function: &MachineFunction<'_>, block: BlockId) -> impl Iterator<Item = VReg> {
    let count = if block.index() < function.graph.block_count() {
        function.param_count(block)
    } else {
        0
    };
    (0..count).map(move |index| function.param(block, index).vreg())
}

/// When each block starts, and when the last one has ended.
fn block_starts<'s>(
    function: &MachineFunction<'_>,
    steps: &[Packed],
    scratch: Region<'s>,
) -> Result<&'s [u32]> {
    let starts = scratch.filled(function.graph.block_count() + 1, 0)?;
    for (after, step) in (1..).zip(steps) {
        if let Step::End(block) = step.step() {
            starts[block.index() + 1] = after;
        }
    }
    Ok(starts)
}

/// Gives `visit` each value that `step` reads from a local.
pub fn for_each_read(function: &MachineFunction<'_>, step: Step, visit: &mut impl FnMut(VReg)) {
    match step {
        Step::Get(vreg) => visit(vreg),
        Step::End(block) => {
            let arguments = function
                .graph
                .outgoing(block)
                .flat_map(|edge| function.bindings(edge));
            arguments
                .map(|(_, argument)| argument)
                .filter(|&argument| !function.is_constant(argument))
                .for_each(visit);
        }
        Step::Run(_)
        | Step::Set(_)
        | Step::Tee(_)
        | Step::Rematerialize(_)
        | Step::Drop
        | Step::Base { .. } => {}
    }
}

fn measure(
    function: &MachineFunction<'_>,
    steps: &[Packed],
    starts: &[u32],
    intervals: &mut [LiveInterval],
    scratch: Region<'_>,
) -> Result {
    // When each loop around the current step starts and ends, the outermost first.
    let mut loops: Vec<'_, (u32, u32)> = Vec::new(scratch);
    for (now, step) in (0..).zip(steps) {
        for_each_read(function, step.step(), &mut |vreg| {
            let interval = &mut intervals[vreg.index()];
            let outermost = loops.get(loops.partition_point(|&(start, _)| start <= interval.start));
            interval.end = interval.end.max(outermost.map_or(now + 1, |&(_, end)| end));
        });
        match step.step() {
            Step::Set(vreg) | Step::Tee(vreg) => intervals[vreg.index()].start = now,
            Step::End(block) if block.index() + 1 < function.graph.block_count() => {
                let next = BlockId(block.0 + 1);
                let still_open = loops.partition_point(|&(_, end)| end > now + 1);
                loops.truncate(still_open);
                if let Some(entered) = function
                    .graph
                    .loop_of(next)
                    .filter(|entered| entered.header == next)
                {
                    loops.push((now + 1, starts[entered.end.index()]))?;
                }
                block_params(function, next)
                    .for_each(|param| intervals[param.index()].start = now + 1);
            }
            Step::End(_)
            | Step::Run(_)
            | Step::Get(_)
            | Step::Rematerialize(_)
            | Step::Drop
            | Step::Base { .. } => {}
        }
    }
    Ok(())
}
