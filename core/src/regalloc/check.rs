//! Proves an allocation right, knowing nothing of how it was made.
//!
//! It runs the allocated code on symbols: a state lists which places hold which values. The states
//! at block entries shrink to what holds on every edge, and each use must then find its value in
//! its register.

use core::cmp::Reverse;
use core::ops::Range;

use super::Settings;
use crate::arena::{Region, Vec};
use crate::ensure;
use crate::error::Result;
use crate::mir::{
    Allocated, BlockId, ClassData, EdgeId, Exit, Header, MachineEdge, MachineFunction, MachineInst,
    Place, RegSet, Role, Step, VReg,
};

const WHOLE: u16 = u16::MAX;

/// `place` holds the low `bytes` bytes of `value`.
#[derive(Clone, Copy, PartialEq)]
struct Fact {
    place: Place,
    value: VReg,
    bytes: u16,
}

impl Fact {
    /// The place and the value, as a number that puts spills first.
    fn subject(&self) -> u64 {
        let place = match self.place {
            Place::Spill(offset) => offset,
            Place::Reg(reg) => u32::MAX - u32::from(reg.0),
        };
        u64::from(place) << 32 | u64::from(self.value.0)
    }
}

struct Checker<'f, 's> {
    function: &'f MachineFunction<'f>,
    allocation: &'f dyn Allocated,
    settings: Settings,
    /// Those about spills come first: they can be many, and most steps touch only registers.
    facts: Vec<'s, Fact>,
    /// What holds when the latest call that may unwind has done so.
    unwound: Vec<'s, Fact>,
    is_in_call_site: bool,
}

pub fn check(
    function: &MachineFunction<'_>,
    allocation: &dyn Allocated,
    settings: Settings,
    region: Region<'_>,
) -> Result {
    region.scratch(|scratch| {
        let graph = &function.graph;
        let mut checker = Checker {
            function,
            allocation,
            settings,
            facts: Vec::new(scratch),
            unwound: Vec::new(scratch),
            is_in_call_site: false,
        };
        let entries = scratch.generated(graph.block_count(), |block| {
            (block == 0).then(|| Vec::new(scratch))
        })?;
        let stale = scratch.generated(graph.block_count(), |block| block == 0)?;
        let mut exit = Vec::new(scratch);
        // States only shrink, so a use that fails on the way would fail at the end too.
        while stale.contains(&true) {
            for block in graph.block_ids() {
                let (true, Some(entry)) = (
                    core::mem::take(&mut stale[block.index()]),
                    &entries[block.index()],
                ) else {
                    continue;
                };
                copy(&mut checker.facts, entry)?;
                allocation.visit_block(function, block, &mut |step| checker.step(step))?;
                copy(&mut exit, &checker.facts)?;
                for edge in graph.outgoing(block) {
                    let unwinds = graph.is_unwinding(edge);
                    copy(
                        &mut checker.facts,
                        if unwinds { &checker.unwound } else { &exit },
                    )?;
                    checker.edge(block, edge)?;
                    let to = graph.edge(edge).to.index();
                    stale[to] |= meet(&mut entries[to], &mut checker.facts, scratch)?;
                }
            }
        }
        Ok(())
    })
}

fn copy(to: &mut Vec<'_, Fact>, from: &[Fact]) -> Result {
    to.clear();
    to.extend_from_slice(from)
}

fn spill_count(facts: &[Fact]) -> usize {
    facts.partition_point(|fact| matches!(fact.place, Place::Spill(_)))
}

/// The positions of the facts that may be about `place`.
fn span_of(facts: &[Fact], place: Place) -> Range<usize> {
    if matches!(place, Place::Spill(_)) {
        0..spill_count(facts)
    } else {
        spill_count(facts)..facts.len()
    }
}

/// Restores the order, after facts were added from `start` on.
fn settle(facts: &mut [Fact], start: usize) {
    let mut spills = spill_count(&facts[..start]);
    for index in start..facts.len() {
        if matches!(facts[index].place, Place::Spill(_)) {
            facts.swap(index, spills);
            spills += 1;
        }
    }
}

fn retain(facts: &mut Vec<'_, Fact>, start: usize, keep: impl Fn(&Fact) -> bool) {
    let mut kept = start;
    for index in start..facts.len() {
        facts[kept] = facts[index];
        kept += usize::from(keep(&facts[kept]));
    }
    facts.truncate(kept);
}

/// Keeps what `arriving` confirms. Returns whether that is news.
fn meet<'s>(
    entry: &mut Option<Vec<'s, Fact>>,
    arriving: &mut [Fact],
    region: Region<'s>,
) -> Result<bool> {
    arriving.sort_unstable_by_key(|fact| (fact.subject(), Reverse(fact.bytes)));
    let Some(known) = entry else {
        entry
            .insert(Vec::with_capacity(region, arriving.len())?)
            .extend_from_slice(arriving)?;
        return Ok(true);
    };
    let mut changed = false;
    for fact in known.iter_mut() {
        let best = arriving.get(arriving.partition_point(|other| other.subject() < fact.subject()));
        let bytes = best
            .filter(|best| best.subject() == fact.subject())
            .map_or(0, |best| best.bytes.min(fact.bytes));
        changed |= core::mem::replace(&mut fact.bytes, bytes) != bytes;
    }
    retain(known, 0, |fact| fact.bytes > 0);
    Ok(changed)
}

impl Checker<'_, '_> {
    fn class(&self, value: VReg) -> &'static ClassData {
        self.settings
            .registers
            .class(self.function.classes[value.index()])
    }

    fn step(&mut self, step: Step<'_>) -> Result {
        match step {
            Step::Inst(inst) => self.instruction(inst),
            Step::Rematerialize { vreg, to, .. } => {
                self.overwrite(Place::Reg(to), self.class(vreg))?;
                self.facts.push(Fact {
                    place: Place::Reg(to),
                    value: vreg,
                    bytes: WHOLE,
                })
            }
            Step::Move { class, from, to } => {
                let class = self.settings.registers.class(class);
                self.overwrite(to, class)?;
                let before = self.facts.len();
                for index in span_of(&self.facts, from) {
                    let Fact {
                        place,
                        value,
                        bytes,
                    } = self.facts[index];
                    if place == from {
                        let bytes = bytes.min(class.bytes);
                        let is_whole =
                            matches!(to, Place::Reg(_)) && bytes >= self.class(value).bytes;
                        self.facts.push(Fact {
                            place: to,
                            value,
                            bytes: if is_whole { WHOLE } else { bytes },
                        })?;
                    }
                }
                settle(&mut self.facts, before);
                Ok(())
            }
        }
    }

    fn overwrite(&mut self, place: Place, class: &ClassData) -> Result {
        match place {
            Place::Reg(reg) => {
                ensure!(
                    reg.bank() == class.bank.into(),
                    Internal,
                    "a value is in the wrong bank"
                );
                ensure!(
                    class.units(reg) - self.allocation.written() == RegSet::EMPTY,
                    Internal,
                    "a written register is not reported"
                );
                self.clobber(class.units(reg));
            }
            Place::Spill(start) => {
                let end = start + u32::from(class.bytes);
                ensure!(
                    end <= self.allocation.spill_bytes(),
                    Internal,
                    "a spill is outside its area"
                );
                retain(
                    &mut self.facts,
                    0,
                    |fact| !matches!(fact.place, Place::Spill(at) if at < end && start < at + u32::from(fact.bytes)),
                );
            }
        }
        Ok(())
    }

    fn clobber(&mut self, registers: RegSet) {
        let file = self.settings.registers;
        let classes = self.function.classes;
        let start = spill_count(&self.facts);
        retain(
            &mut self.facts,
            start,
            |fact| !matches!(fact.place, Place::Reg(reg) if file.class(classes[fact.value.index()]).units(reg).overlaps(registers)),
        );
    }

    fn read(&self, place: Place, value: VReg) -> Result {
        let holds = |fact: &Fact| {
            (fact.place, fact.value) == (place, value) && fact.bytes >= self.class(value).bytes
        };
        let is_held = self.facts[span_of(&self.facts, place)].iter().any(holds);
        ensure!(
            is_held,
            Internal,
            "a register does not hold the value that is read from it"
        );
        Ok(())
    }

    fn instruction(&mut self, inst: MachineInst<'_>) -> Result {
        if inst.header.is_keep() {
            return inst
                .operands()
                .try_for_each(|kept| self.read(self.allocation.place_of_kept(kept), kept.vreg()));
        }
        self.is_in_call_site =
            inst.starts_call_site() || self.is_in_call_site && !inst.ends_call_site();
        let units = |keep: fn(crate::mir::Operand) -> bool| {
            let kept = inst
                .operands()
                .filter(|&operand| keep(operand) && !operand.is_in_memory());
            kept.fold(RegSet::EMPTY, |set, operand| {
                set | self.class(operand.vreg()).units(operand.reg())
            })
        };
        let read = units(|operand| operand.is_use());
        let fixed_results = units(|operand| operand.is_fixed() && !operand.is_use());
        let unfixed = units(|operand| !operand.is_fixed());
        ensure!(
            !unfixed.overlaps(fixed_results),
            Internal,
            "an operand shares a fixed result's register"
        );
        ensure!(
            unfixed - self.settings.allocatable - self.settings.fixed_only == RegSet::EMPTY,
            Internal,
            "a reserved register is allocated"
        );
        for operand in inst.operands().filter(|operand| operand.is_use()) {
            let value = operand.vreg();
            if !operand.is_in_memory() {
                self.read(Place::Reg(operand.reg()), value)?;
            } else if !self.function.is_constant(value) {
                self.read(self.allocation.spill_of(value), value)?;
            }
        }
        if inst.header.has(Header::CALLS) {
            let preserved = self.settings.registers.preserved(inst.header.convention());
            self.clobber(RegSet::ALL - preserved.registers);
            let (partly_saved, bytes) = preserved.partly;
            let is_cut = |fact: &&mut Fact| matches!(fact.place, Place::Reg(reg) if partly_saved.contains(reg));
            // A value that fits in the saved part stays whole, even for a wider parameter whose
            // other lanes are padding.
            let classes = self.function.classes;
            let is_wider = |fact: &&mut Fact| {
                self.settings
                    .registers
                    .class(classes[fact.value.index()])
                    .bytes
                    > bytes
            };
            self.facts
                .iter_mut()
                .filter(is_cut)
                .filter(is_wider)
                .for_each(|fact| fact.bytes = fact.bytes.min(bytes));
            if self.is_in_call_site {
                copy(&mut self.unwound, &self.facts)?;
            }
        }
        let first_use = inst.operands().find(|operand| operand.is_use());
        let mut written = RegSet::EMPTY;
        for operand in inst.operands().filter(|operand| !operand.is_use()) {
            let reg = operand.reg();
            let value = operand.vreg();
            let units = self.class(value).units(reg);
            ensure!(
                !written.overlaps(units),
                Internal,
                "two results share a register"
            );
            ensure!(
                operand.role() != Role::Early || !read.overlaps(units),
                Internal,
                "an early result overwrites a use"
            );
            ensure!(
                operand.role() != Role::Tied || first_use.is_some_and(|first| first.reg() == reg),
                Internal,
                "a tied result is apart from its source"
            );
            written |= units;
            self.overwrite(Place::Reg(reg), self.class(value))?;
            // No fact is of an earlier turn of a loop: this block is first reached with none about
            // its own values.
            self.facts.push(Fact {
                place: Place::Reg(reg),
                value,
                bytes: WHOLE,
            })?;
        }
        Ok(())
    }

    /// Runs the edge's moves, then renames its arguments to the parameters, all at once.
    fn edge(&mut self, from: BlockId, edge: EdgeId) -> Result {
        let function = self.function;
        let graph = &self.function.graph;
        let to = graph.edge(edge).to;
        let is_computed = |block: BlockId| graph.block(block).exit == Exit::Indirect;
        let is_rival =
            |other: &MachineEdge| other.to == to && other.from != from && is_computed(other.from);
        let allocation = self.allocation;
        allocation.visit_edge(function, edge, &mut |step| {
            ensure!(
                !graph.is_unwinding(edge)
                    && (!is_computed(from) || !graph.edges.iter().any(is_rival)),
                Internal,
                "an edge that cannot be split has moves"
            );
            self.step(step)
        })?;
        let before = self.facts.len();
        for (param, argument) in function.bindings(edge) {
            for index in 0..before {
                if self.facts[index].value == argument {
                    self.facts.push(Fact {
                        value: param,
                        ..self.facts[index]
                    })?;
                }
            }
        }
        let is_param = |value: VReg| function.bindings(edge).any(|(param, _)| param == value);
        self.facts[..before]
            .iter_mut()
            .filter(|fact| is_param(fact.value))
            .for_each(|fact| fact.bytes = 0);
        settle(&mut self.facts, before);
        retain(&mut self.facts, 0, |fact| fact.bytes > 0);
        Ok(())
    }
}
