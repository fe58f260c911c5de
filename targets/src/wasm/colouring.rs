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
use dagling_core::error::Result;
use dagling_core::mir::{BlockId, Header, MachineFunction, VReg};

use super::coalesce;
use super::locals::{Home, Locals, PackedHome};
use super::stackify::{Packed, Step, operations};

/// How many of the first locals, whose indices take one byte, and how many of the last are tried
/// for each value.
const FIRST_TRIED: usize = 128;
const LAST_TRIED: usize = 16;
/// In a function with more locals than this, a few in between are tried too, each time further on.
/// Otherwise those would never be used again.
const SWEPT_FROM: usize = 1024;
/// A time after every step.
const FOREVER: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub struct LiveInterval {
    pub start: u32,
    /// Zero for a value that is never read from a local. For the leader of a coalesced set, the end
    /// of all its members.
    pub end: u32,
    /// Leads to the value that stands for all that share this one's local.
    pub leader: VReg,
}

struct Colouring<'c, 'l, 's> {
    locals: &'c mut Locals<'l>,
    /// For each register.
    homes: &'c mut [PackedHome],
    /// For each local.
    busy_until: List<'s, u32>,
    /// The next local to try between the first and the last ones.
    sweep: usize,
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

/// The home of each register, unless it only passes over the operand stack. No value gets one of
/// the `locals` that are reserved already.
#[inline(never)]
pub fn run<'s>(
    function: &MachineFunction<'_>,
    steps: &[Packed],
    locals: &mut Locals<'_>,
    region: Region<'s>,
) -> Result<&'s [PackedHome]> {
    let homes = region.filled(function.classes.len(), PackedHome::NONE)?;
    region.scratch(|scratch| {
        let starts = block_starts(function, steps, scratch)?;
        let interval = |index| LiveInterval {
            start: 0,
            end: 0,
            leader: VReg(index as u32),
        };
        let intervals = scratch.generated(function.classes.len(), interval)?;
        scratch.nested(|scratch| measure(function, steps, starts, intervals, scratch))?;
        if function.needs.attributes.calls_returns_twice {
            let read = intervals.iter_mut().filter(|interval| interval.end != 0);
            read.for_each(|interval| interval.end = FOREVER);
        } else {
            scratch.nested(|scratch| coalesce::run(function, steps, starts, intervals, scratch))?;
        }
        let mut colouring = Colouring {
            locals,
            homes,
            busy_until: List::new(scratch),
            sweep: 0,
        };
        colouring.colour(function, steps, intervals)
    })?;
    Ok(homes)
}

impl Colouring<'_, '_, '_> {
    fn colour(
        &mut self,
        function: &MachineFunction<'_>,
        steps: &[Packed],
        intervals: &mut [LiveInterval],
    ) -> Result {
        for _ in 0..self.locals.classes.len() {
            self.busy_until.push(FOREVER)?;
        }
        // The pointer to further arguments is the last parameter, and is read without a register.
        let ordinary = self.locals.param_count - u32::from(function.needs.variadic.is_some());
        for (index, param) in (0..ordinary).zip(params(function)) {
            let leader = leader(intervals, param).index();
            self.homes[leader] = PackedHome::new(Home::Local(index));
            self.busy_until[index as usize] = intervals[leader].end;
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
        let count = self.busy_until.len();
        if self.homes[leader].get().is_none() && busy_until != 0 {
            let mut tried = (0..count.min(FIRST_TRIED))
                .chain(count.saturating_sub(LAST_TRIED).max(FIRST_TRIED)..count);
            let is_free = |&index: &usize| {
                self.busy_until[index] <= now && self.locals.classes[index] == class
            };
            let mut swept = (0..if count > SWEPT_FROM { LAST_TRIED } else { 0 }).map(|_| {
                self.sweep = (self.sweep + 1) % count;
                self.sweep
            });
            let home = match tried.find(is_free).or_else(|| swept.find(is_free)) {
                Some(index) => {
                    self.busy_until[index] = busy_until;
                    Home::Local(index as u32)
                }
                None => self.locals.add_home(class)?,
            };
            if self.locals.classes.len() > count {
                self.busy_until.push(busy_until)?;
            }
            self.homes[leader] = PackedHome::new(home);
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
