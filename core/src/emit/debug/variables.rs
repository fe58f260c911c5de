//! Finds the ranges of the text over which each variable is in each place.
//!
//! A dataflow pass first finds what holds on every way into each block. A walk along the finished
//! text then opens a range when a variable's value appears somewhere, and closes it when that is
//! overwritten.

use super::flow::{Bound, Flow, State, register_of};
use crate::arena::{List, Region};
use crate::assembler::MarkKind;
use crate::code::tables::{ValueLocation, VariableRange};
use crate::error::Result;
use crate::mir::annotations::{Binding, Held};
use crate::mir::{
    Allocated, Anchor, BlockId, EdgeId, Exit, Frame, MachineFunction, Place, Reg, RegisterFile,
    Step,
};

use crate::target::DebugInfo;

/// After this many rounds, nothing is taken to hold around a cycle, which keeps the time linear.
const PATIENT_ROUNDS: u32 = 8;

/// A point between two steps of the code.
///
/// Where a target moves instructions past each other, no offset has all earlier steps done and no
/// later one begun. `floor` and `ceiling` are the nearest offsets that have, for this stop or for
/// another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stop {
    pub floor: u32,
    pub ceiling: u32,
}

impl Stop {
    /// The end of a range for something that changes here.
    fn end(self) -> u32 {
        self.ceiling.min(self.floor + 1)
    }
}

/// A finished function.
#[derive(Clone, Copy)]
pub(crate) struct Scene<'f> {
    pub function: &'f MachineFunction<'f>,
    pub allocation: &'f dyn Allocated,
    pub frame: &'f Frame<'f>,
    pub registers: &'static RegisterFile,
    pub target: &'f dyn DebugInfo,
}

/// Where `held` is, given the place of its register if it is one.
pub(super) fn locate(
    target: &dyn DebugInfo,
    frame: &Frame<'_>,
    held: Held,
    place: Option<Place>,
) -> Option<ValueLocation> {
    Some(match (held, place) {
        (Held::Constant(bits), _) => ValueLocation::Constant(bits),
        (Held::Frame(anchor, offset), _) => {
            let (base, offset) = target.in_frame(frame, anchor, offset);
            ValueLocation::Address { base, offset }
        }
        (Held::Register(_), Some(Place::Reg(reg))) => {
            ValueLocation::Register((target.conventions().number)(reg))
        }
        (Held::Register(_), Some(Place::Spill(offset))) => {
            let (base, offset) = target.in_frame(frame, Anchor::None, offset as i32);
            ValueLocation::Memory { base, offset }
        }
        _ => return None,
    })
}

/// The table as it grows.
struct Ranges<'f, 'r, 'm, 's> {
    scene: Scene<'f>,
    bindings: &'f [Binding],
    /// Each offset from which the stack pointer lies so many bytes lower than usual.
    dips: &'f [(u32, i32)],
    table: &'r mut List<'m, VariableRange>,
    /// For each binding, its latest range and that of the upper half of a pair of registers.
    latest: &'s mut [[u32; 2]],
}

impl Ranges<'_, '_, '_, '_> {
    fn close(&mut self, bound: Bound, end: u32) -> Result {
        let Binding {
            variable,
            extent,
            held,
            bits,
            tag,
            ..
        } = self.bindings[bound.binding as usize];
        let Some(location) = locate(self.scene.target, self.scene.frame, held, bound.shown)
            .filter(|_| bound.since < end)
        else {
            return Ok(());
        };
        let range = VariableRange {
            variable,
            start: bound.since,
            end,
            first_bit: extent.start,
            bits,
            location,
            tag,
        };
        if let (Held::Register(value), Some(Place::Reg(low))) = (held, bound.shown) {
            let class = self
                .scene
                .registers
                .class(self.scene.function.classes[value.index()]);
            let half = 4 * u32::from(class.bytes);
            if class.pair && bits > half {
                let location = ValueLocation::Register((self.scene.target.conventions().number)(
                    Reg(low.0 + 1),
                ));
                let first_bit = extent.start.saturating_add(half);
                self.add(
                    bound.binding,
                    1,
                    VariableRange {
                        first_bit,
                        bits: bits - half,
                        location,
                        ..range
                    },
                )?;
                return self.add(
                    bound.binding,
                    0,
                    VariableRange {
                        bits: half,
                        ..range
                    },
                );
            }
        }
        self.add(bound.binding, 0, range)
    }

    /// A place that counts from the stack pointer gets a range of its own wherever that dips.
    fn add(&mut self, binding: u32, half: usize, mut range: VariableRange) -> Result {
        let conventions = self.scene.target.conventions();
        let stack_pointer = (conventions.number)(conventions.stack_pointer);
        let mut passed = self.dips.partition_point(|&(from, _)| from <= range.start);
        while range.start < range.end {
            let mut piece = range;
            if let ValueLocation::Memory { base, offset } | ValueLocation::Address { base, offset } =
                &mut piece.location
                && *base == stack_pointer
            {
                let dip = self.dips[..passed].last().map_or(0, |&(_, bytes)| bytes);
                *offset = offset.saturating_add(dip);
                piece.end = self
                    .dips
                    .get(passed)
                    .map_or(range.end, |&(from, _)| from.min(range.end));
                passed += 1;
            }
            if piece.start < piece.end {
                self.extend(binding, half, piece)?;
                range.start = piece.end;
            }
        }
        Ok(())
    }

    fn extend(&mut self, binding: u32, half: usize, range: VariableRange) -> Result {
        let latest = &mut self.latest[binding as usize][half];
        match self.table.get_mut(*latest as usize) {
            Some(last) if (last.end, last.location) == (range.start, range.location) => {
                last.end = range.end
            }
            _ => *latest = self.table.push(range)?,
        }
        Ok(())
    }
}

struct Walk<'f, 'r, 'm, 's> {
    scene: Scene<'f>,
    flow: Flow<'f, 's>,
    ranges: Ranges<'f, 'r, 'm, 's>,
    /// From the one before the next step on. Empty while the states at the blocks' starts are still
    /// sought.
    stops: &'f [(MarkKind, Stop)],
}

/// Adds the ranges of `bindings` to `table`. `stops` has one for each piece, one for each of its
/// steps, and the end.
pub(crate) fn find_variables(
    scene: Scene<'_>,
    bindings: &[Binding],
    stops: &[(MarkKind, Stop)],
    dips: &[(u32, i32)],
    table: &mut List<'_, VariableRange>,
    scratch: Region<'_>,
) -> Result {
    let flow = Flow::new(scene.function, scene.registers, bindings, scratch)?;
    let ranges = Ranges {
        scene,
        bindings,
        dips,
        table,
        latest: scratch.filled(bindings.len(), [u32::MAX; 2])?,
    };
    let walk = scratch.boxed(Walk {
        scene,
        flow,
        ranges,
        stops: &[],
    })?;
    let entries = walk.find_entries(scratch)?;
    walk.stops = stops;
    walk.flow.state.clear();
    while let Some((&(piece, stop), rest)) = walk.stops.split_first() {
        let graph = &scene.function.graph;
        walk.stops = rest;
        // The moves of a jump follow its block. Those of another edge lie apart, and show nothing.
        if !matches!(piece, MarkKind::Edge(edge) if graph.block(graph.edge(edge).from).exit == Exit::Jump)
        {
            walk.close_all(stop.end())?;
        }
        match piece {
            MarkKind::Block(block) => {
                entries[block.index()]
                    .iter()
                    .try_for_each(|entry| walk.flow.state.copy_from(entry))?;
                walk.flow
                    .state
                    .bound
                    .iter_mut()
                    .for_each(|bound| bound.since = stop.ceiling);
                walk.show();
                walk.block(block)?;
            }
            MarkKind::Edge(edge) => walk.edge(edge)?,
            MarkKind::Step | MarkKind::Shared | MarkKind::End => {}
        }
    }
    Ok(())
}

impl<'s> Walk<'_, '_, '_, 's> {
    /// What holds on every way into each block.
    fn find_entries(&mut self, scratch: Region<'s>) -> Result<&'s [Option<State<'s>>]> {
        let graph = &self.scene.function.graph;
        let entries = scratch.generated(graph.block_count(), |block| {
            (block == 0).then(|| State::new(scratch))
        })?;
        let stale = scratch.generated(graph.block_count(), |block| block == 0)?;
        let mut exit = State::new(scratch);
        for round in 0..=PATIENT_ROUNDS {
            if round == PATIENT_ROUNDS && stale.contains(&true) {
                for edge in graph.edges.iter().filter(|edge| edge.to <= edge.from) {
                    entries[edge.to.index()] = Some(State::new(scratch));
                    stale[edge.to.index()] = true;
                }
            }
            for block in graph.block_ids() {
                let (true, Some(entry)) = (
                    core::mem::take(&mut stale[block.index()]),
                    &entries[block.index()],
                ) else {
                    continue;
                };
                scratch.burn((graph.limit(block) - graph.block(block).start) as usize)?;
                self.flow.state.copy_from(entry)?;
                self.block(block)?;
                self.flow.forget_lost_values();
                exit.copy_from(&self.flow.state)?;
                for edge in graph.outgoing(block) {
                    self.flow.state.copy_from(&exit)?;
                    self.edge(edge)?;
                    self.flow.pass_arguments(edge)?;
                    let to = graph.edge(edge).to.index();
                    stale[to] |= match &mut entries[to] {
                        Some(known) => self.flow.meet(known),
                        unseen => unseen
                            .insert(State::new(scratch))
                            .copy_from(&self.flow.state)
                            .map(|()| true)?,
                    };
                }
            }
        }
        Ok(entries)
    }

    fn block(&mut self, block: BlockId) -> Result {
        let Scene {
            function,
            allocation,
            ..
        } = self.scene;
        let bindings = self.ranges.bindings;
        let data = function.graph.block(block);
        let mut position = data.body;
        let mut next = bindings.partition_point(|binding| binding.position < data.body);
        allocation.visit_block(function, block, &mut |step| {
            self.bind_up_to(position, &mut next)?;
            let is_first = self.is_start(position);
            if let Step::Inst(inst) = step {
                position += inst.header.length() as u32;
            }
            // An epilogue moves the frame and restores registers.
            if data.exit == Exit::None && position == data.end {
                self.close_all(self.end_within_step())?;
            }
            self.step(&step, is_first)
        })?;
        self.bind_up_to(data.end, &mut next)
    }

    fn edge(&mut self, edge: EdgeId) -> Result {
        let Scene {
            function,
            allocation,
            ..
        } = self.scene;
        allocation.visit_edge(function, edge, &mut |step| self.step(&step, false))
    }

    /// The first instruction defines the parameters, which are in their registers throughout the
    /// prologue.
    fn is_start(&self, position: u32) -> bool {
        position == self.scene.function.graph.block(BlockId(0)).body
    }

    fn stop(&self, ahead: usize) -> Stop {
        self.stops
            .get(ahead)
            .map(|&(_, stop)| stop)
            .unwrap_or_default()
    }

    /// Where the range ends of a value that the next step clobbers: one byte into that step. A
    /// debugger that shows a caller's frame asks about an address within the call, and must find
    /// the value gone.
    fn end_within_step(&self) -> u32 {
        self.stop(1).ceiling.min(self.stop(0).floor + 1)
    }

    fn bind_up_to(&mut self, position: u32, next: &mut usize) -> Result {
        let stop = self.stop(0);
        let first = *next;
        while let Some(binding) = self
            .ranges
            .bindings
            .get(*next)
            .filter(|binding| binding.position <= position)
        {
            let since = if self.is_start(position) && !matches!(binding.held, Held::Frame(..)) {
                0
            } else {
                stop.ceiling
            };
            self.flow.bind(*next as u32, since, |ended| {
                self.ranges.close(ended, stop.end())
            })?;
            *next += 1;
        }
        if *next > first {
            self.show();
        }
        Ok(())
    }

    fn step(&mut self, step: &Step<'_>, is_first: bool) -> Result {
        let end = self.end_within_step();
        let done = if is_first { 0 } else { self.stop(1).ceiling };
        if self.flow.overwrite(step) && !self.stops.is_empty() {
            let State { facts, bound } = &mut self.flow.state;
            for bound in bound.iter_mut() {
                let (Some(place), value) = (
                    bound.shown,
                    register_of(&self.ranges.bindings[bound.binding as usize]),
                ) else {
                    continue;
                };
                if !facts
                    .iter()
                    .any(|fact| (fact.place, Some(fact.value)) == (place, value))
                {
                    self.ranges.close(*bound, end)?;
                    bound.shown = None;
                    bound.since = bound.since.max(end);
                }
            }
            self.show();
        }
        if self.flow.produce(step, done)? {
            self.show();
        }
        self.stops = self.stops.get(1..).unwrap_or_default();
        Ok(())
    }

    /// Finds a place for each bound register that has none. A slot lasts longer than a register.
    fn show(&mut self) {
        let State { facts, bound } = &mut self.flow.state;
        for bound in bound
            .iter_mut()
            .filter(|bound| bound.shown.is_none() && !self.stops.is_empty())
        {
            let binding = &self.ranges.bindings[bound.binding as usize];
            let Some(value) = register_of(binding) else {
                continue;
            };
            let holding = facts
                .iter()
                .filter(|fact| fact.value == value && 8 * u32::from(fact.bytes) >= binding.bits);
            if let Some(fact) = holding.min_by_key(|fact| matches!(fact.place, Place::Reg(_))) {
                bound.shown = Some(fact.place);
                bound.since = bound.since.max(fact.since);
            }
        }
    }

    fn close_all(&mut self, end: u32) -> Result {
        self.flow
            .state
            .bound
            .iter()
            .try_for_each(|&bound| self.ranges.close(bound, end))?;
        self.flow.state.clear();
        Ok(())
    }
}
