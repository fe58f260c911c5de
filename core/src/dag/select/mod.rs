//! Instruction selection: turns the IR into machine IR, either a whole function or one stretch that
//! the baseline tier leaves. Unstable.
//!
//! Blocks and instructions are visited from last to first, so that an instruction's users are known
//! before it is reached, and they may have folded it into themselves. A *stretch* is a run of
//! neighbouring instructions in one block that are selected together.
//!
//! | Part | Job |
//! |---|---|
//! | `Selector` | Walks the function, and hands each stretch to a DAG |
//! | `Translator` | Builds the DAG of a stretch |
//! | `Matcher` | Runs the target's rules on a node, and writes their instructions |
//! | `Nodes` | Holds the DAG, and the small trees that are matched without one |
//! | `Output` | Holds the machine IR, and the registers of the IR's values |
//! | `CallLowering` | Writes calls and returns |
//! | `Tracker` | Carries debug information and stack maps along |
//!
//! Between two stretches, and so between blocks and between the tiers, **a value lies in the legal
//! parts of its type's layout, and a narrow integer is zero-extended**.

mod address;
mod call;
mod copies;
mod dag;

mod entry;

mod intrinsic;
mod matcher;
mod operand_stack;
mod operands;
mod output;
mod pseudo;
mod sites;
mod sketch;
mod stretch;
mod tracker;
mod translate;

pub use operand_stack::OperandStack;
pub(crate) use stretch::select_stretch;

use call::CallLowering;
use matcher::Matcher;
use output::Output;
use sketch::Nodes;
use tracker::Tracker;
use translate::Translator;

use core::ops::Range;

use super::Hooks;
use crate::arena::{List, Region};
use crate::code::Statistics;
use crate::dag::Trail;
use crate::error::{Fault, Result};
use crate::fault;
use crate::inspect::Event;
use crate::ir::{Block, Error, Function, Inst, Opcode, Phase, Type, Value};
use crate::lower::calls::TailCallSite;
use crate::lower::lifetimes;
use crate::mir::stretch::Request;
use crate::mir::{BlockId, Exit, MachineFunction, Role, VReg};
use crate::options::Options;
use crate::support::{DebugOnly, TRAPS, TUNES, UNWINDS};
use crate::target::Isa;
use crate::target::legality::Legality;
use crate::target::patterns::RuleTable;

/// A DAG covers instructions up to about this many registers' worth, which bounds its memory and
/// keeps time linear.
const SEGMENT_WEIGHT: u32 = 56;

/// What the DAG tier asks of a target beyond its [`Isa`].
#[doc(hidden)]
pub trait DagTarget: Isa {
    /// Its selection rules. They must cover every node that its [legality](Isa::legality) calls
    /// legal.
    fn rules(&self) -> &'static RuleTable;

    /// Its custom lowering and its combines. The selector asks once for each function.
    fn hooks(&self) -> &'static Hooks;

    /// How calls work, if they do not pass values in registers.
    fn operand_stack(&self) -> Option<&'static OperandStack> {
        None
    }
}

/// What every part of selection reads, and none changes.
#[derive(Clone, Copy)]
struct Context<'f> {
    function: &'f Function<'f>,
    target: &'f dyn DagTarget,
    legality: &'f Legality,
    rules: &'static RuleTable,
    options: &'f Options<'f>,
    /// What the baseline tier asks for, unless the whole function is selected.
    request: Option<&'f Request<'f>>,
}

/// Walks the function, and selects each stretch of it.
struct Selector<'f, 'm, 's> {
    cx: Context<'f>,
    translator: Translator<'s>,
    matcher: Matcher<'f, 'm, 's>,
    calls: CallLowering<'s>,
    tracker: DebugOnly<&'s mut Tracker<'f, 's>>,
    /// Constants that the current block passes to phis, which must be made before its terminator.
    edge_constants: List<'s, (Value, VReg)>,
    statistics: Statistics,
}

/// Turns `function` into machine IR in `region`, which is at the other end of the arena.
#[inline(never)]
pub(crate) fn run<'m>(
    function: &Function<'_>,
    target: &dyn DagTarget,
    options: &Options<'_>,
    region: Region<'m>,
) -> Result<(MachineFunction<'m>, Statistics), Error> {
    region.scratch(|scratch| {
        let selector = Selector::new(function, target, options, None, region, scratch)
            .map_err(|fault| fault.during(Phase::Select))?;
        match selector.select_function(region) {
            Ok(machine) => Ok((machine, selector.statistics)),
            Err(fault) => Err(selector.error_for(fault)),
        }
    })
}

impl<'f: 's, 'm: 's, 's> Selector<'f, 'm, 's> {
    /// The selector lies in the arena, since it is too large for the stack's budget.
    #[inline(never)]
    fn new(
        function: &'f Function<'f>,
        target: &'f dyn DagTarget,
        options: &'f Options<'f>,
        request: Option<&'f Request<'f>>,
        region: Region<'m>,
        scratch: Region<'s>,
    ) -> Result<&'s mut Self> {
        let cx = Context {
            function,
            target,
            legality: target.legality(),
            rules: target.rules(),
            options,
            request,
        };
        scratch.boxed(Self {
            cx,
            translator: Translator::new(request, scratch),
            matcher: Matcher::new(cx, region, scratch)?,
            calls: CallLowering::new(scratch),
            tracker: DebugOnly::NONE,
            edge_constants: List::new(scratch),
            statistics: Statistics::default(),
        })
    }

    #[inline]
    fn select_function(&mut self, region: Region<'m>) -> Result<MachineFunction<'m>> {
        self.blocks()?;
        let mut machine = self.matcher.out.machine.finish()?;
        if let Some(tracker) = self.tracker.get() {
            machine.described = DebugOnly::new(Some(tracker.describe(
                &mut self.matcher.out,
                &machine,
                region,
            )?));
        }
        Ok(machine)
    }
}

impl Selector<'_, '_, '_> {
    fn error_for(&self, fault: Fault) -> Error {
        let error = fault.during(Phase::Select);
        #[cfg(feature = "intrinsics")]
        if let Some(name) = self.matcher.refused {
            return error.about(name);
        }
        self.matcher
            .culprit
            .map_or(error, |(opcode, ty)| error.in_operation(opcode, ty))
    }

    fn blocks(&mut self) -> Result {
        let mut time = self.add_slots()?;
        self.prepare_results()?;
        let scratch = self.matcher.nodes.sketches.region();
        if let Some(tracker) = Tracker::if_needed(self.cx, scratch)? {
            self.tracker = DebugOnly::new(Some(tracker));
            self.matcher.nodes.dag.trail = DebugOnly::new(Some(Trail::new(scratch)));
        }
        for id in self.matcher.out.machine.graph.block_ids().rev() {
            let source = self.matcher.out.machine.graph.block(id).source;
            self.matcher.out.block = id;
            time -= lifetimes::duration(self.cx.function, source);
            self.pass_arguments(source)?;
            self.matcher.out.machine.open_body(id);
            self.body(source, time)?;
            if id == BlockId(0) {
                self.announce(source, 0..0, false);
                self.receive_params()?;
            }
            for (phi, inst) in self.cx.function.phis(source) {
                let first = self.matcher.out.register_of(phi)?;
                self.matcher.out.push_parts(Role::Def, first, inst.ty())?;
            }
            self.matcher.out.machine.close_block(id)?;
        }
        if let Some(tracker) = self.tracker.get() {
            tracker.drop_needless_copies(&mut self.matcher);
        }
        Ok(())
    }

    /// Adds the function's slots under their own numbers. Returns the time at the function's end.
    fn add_slots(&mut self) -> Result<u32> {
        let function = self.cx.function;
        let machine = &mut self.matcher.out.machine;
        let graph = &machine.graph;
        let order = graph.block_ids().map(|id| graph.block(id).source);
        let end = order
            .clone()
            .map(|block| lifetimes::duration(function, block))
            .sum();
        let region = self.matcher.nodes.sketches.region();
        for &slot in &*lifetimes::slots(function, &mut order.clone(), region)? {
            machine.add_slot(slot)?;
        }
        Ok(end)
    }

    /// Writes what each edge from `source` passes to the phis of its target.
    fn pass_arguments(&mut self, source: Block) -> Result {
        for edge in self
            .matcher
            .out
            .machine
            .graph
            .outgoing(self.matcher.out.block)
            .rev()
        {
            let graph = &self.matcher.out.machine.graph;
            for (_, phi) in self
                .cx
                .function
                .phis(graph.block(graph.edge(edge).to).source)
            {
                self.cx.function.region.burn(1)?;
                let value = self
                    .cx
                    .function
                    .incoming_from(&phi, source)
                    .ok_or(fault!(Invalid, "a phi lacks a value for a predecessor"))?;
                let first = if is_constant(&self.cx.function.inst(value)) {
                    let first = self.matcher.out.new_registers(phi.ty())?;
                    self.edge_constants.push((value, first))?;
                    first
                } else {
                    self.matcher.out.register_of(value)?
                };
                self.matcher.out.push_parts(Role::Use, first, phi.ty())?;
            }
            self.matcher.out.machine.close_arguments(edge);
        }
        Ok(())
    }

    /// Selects the terminator of `source`, and then the instructions before it, a stretch at a
    /// time. The block starts at `time`, on the scale of the lifetimes of slots.
    fn body(&mut self, source: Block, time: u32) -> Result {
        let Range { start, mut end } =
            self.cx.function.block(source).start..self.cx.function.block(source).end;
        self.translator.tail_call = self.find_tail_call(source)?;
        if TUNES && !self.cx.function.attributes.is_blinded() {
            self.translator.body = (start, end);
        }
        let graph = &self.matcher.out.machine.graph;
        let exit = graph.block(self.matcher.out.block).exit;
        let is_implied = self.translator.tail_call != Value::NONE
            || exit == Exit::Jump
            || UNWINDS && exit == Exit::Invoke;
        let mut terminator = (!is_implied).then(|| self.cx.function.terminator(source));
        self.statistics.instructions += 1;
        if let Some(tracker) = self.tracker.get_mut() {
            tracker.start_block(source, is_implied, self.matcher.out.machine.word_count())?;
        }

        if is_implied {
            self.make_edge_constants(source)?;
        }
        loop {
            let site = self
                .tracker
                .get()
                .and_then(|tracker| tracker.annotated.last_site(start..end))
                .map(|(site, number)| (site.value, number));

            let first = match terminator {
                None if site.is_some_and(|(value, _)| value.0 + 1 == end) => end - 1,
                _ => self.segment_start(site.map_or(start, |(value, _)| value.0 + 1)..end),
            };
            self.cx.function.region.burn(1 + (end - first) as usize)?;
            self.matcher.now = time + first - start..time + end - start;
            self.announce(source, first..end, terminator.is_some());
            match terminator.take() {
                None if first == end => {}
                None if let Some((value, number)) = site.filter(|(value, _)| value.0 == first) => {
                    self.site(value, number)?
                }
                terminator => self.through_dag(first..end, terminator)?,
            }
            self.make_edge_constants(source)?;
            if let Some(tracker) = self.tracker.get_mut() {
                tracker.reach(first, self.matcher.out.machine.word_count())?;
            }
            end = first;
            if end == start {
                return Ok(());
            }
        }
    }

    /// The call before the return that ends `block`, if it can and should take the return's place.
    fn find_tail_call(&self, block: Block) -> Result<Value> {
        let Context {
            function, target, ..
        } = self.cx;
        let Some(site) = TailCallSite::find(function, block, target, true)? else {
            return Ok(Value::NONE);
        };
        let is_possible = match target.operand_stack() {
            Some(stack) => (stack.allows_tail_call)(stack, &site)?,
            None => site.can_reuse_frame(function, target)?,
        };
        Ok(if is_possible { site.call } else { Value::NONE })
    }

    /// Selects the stack map or patchpoint at `site`, and before it the copies of its live values.
    #[inline(never)]
    fn site(&mut self, site: Value, number: usize) -> Result {
        let Some(tracker) = self.tracker.take() else {
            return Ok(());
        };
        self.statistics.instructions += 1;
        let first = tracker.select_site(&mut self.matcher, &mut self.calls, number)?;
        let count = tracker.live.len() - first;
        let function = self.cx.function;
        let inst = function.inst(site);
        let operands = function.operands(&inst);
        for (index, &value) in (first..).zip(&operands[operands.len() - count..]) {
            let copied = tracker.copy_live_value(&mut self.matcher.out, index, value)?;
            if let Some(copied) = copied.filter(|_| is_constant(&function.inst(value))) {
                self.make_constant(value, copied)?;
            }
        }
        self.tracker = DebugOnly::new(Some(tracker));
        Ok(())
    }

    #[inline]
    fn make_edge_constants(&mut self, source: Block) -> Result {
        while let Some((value, first)) = self.edge_constants.pop() {
            self.announce(source, 0..0, false);
            self.make_constant(value, first)?;
        }
        Ok(())
    }

    #[inline]
    fn announce(&self, block: Block, values: Range<u32>, ends: bool) {
        self.cx.options.tell(Event::Selecting {
            block,
            values,
            ends,
            written: self.matcher.out.machine.word_count(),
        });
    }

    /// Where the last instruction of `range` starts, counting its later results as part of it.
    #[cfg_attr(feature = "speed", inline(always))]
    fn previous_instruction(&self, range: Range<u32>) -> u32 {
        let is_own = |&index: &u32| self.cx.function.inst(Value(index)).opcode() != Opcode::Result;
        range.clone().rev().find(is_own).unwrap_or(range.start)
    }

    /// Where the DAG that ends with `range` starts.
    ///
    /// A trap skips what lies between a `BeginCatch` and its `EndCatch`. So no DAG spans either end,
    /// where it could share a node from there with the instructions around.
    /// The unwinder skips what follows a call, so one with a landing pad starts a DAG.
    fn segment_start(&mut self, range: Range<u32>) -> u32 {
        let mut first = range.end;
        let mut weight = 0;

        while first > range.start && weight < SEGMENT_WEIGHT {
            first = self.previous_instruction(range.start..first);
            let inst = self.cx.function.inst(Value(first));
            if TRAPS && inst.opcode() == Opcode::EndCatch && first + 1 < range.end {
                return first + 1;
            }
            if TRAPS && inst.opcode() == Opcode::BeginCatch || self.cx.function.is_invoked(&inst) {
                weight = SEGMENT_WEIGHT;
            }
            let operands = self.cx.function.operands(&inst);
            let widest = operands
                .last()
                .map_or(Type::VOID, |&last| self.cx.function.type_of(last));
            weight += operands.len() as u32 / 2
                + self
                    .cx
                    .legality
                    .layout(inst.ty())
                    .count
                    .max(self.cx.legality.layout(widest).count)
                    .max(1);
            self.statistics.instructions += u32::from(!inst.is_floating());
        }
        first
    }
}

/// Whether the instruction is made anew wherever it is used.
#[inline]
fn is_constant(inst: &Inst) -> bool {
    inst.is_floating() && !matches!(inst.opcode(), Opcode::Param | Opcode::Phi)
}
