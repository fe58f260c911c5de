//! Instruction selection, for both tiers. Unstable.
//!
//! Blocks and instructions are visited last to first. Using a value *names* its registers, and a pure instruction whose
//! value has no name by the time it is reached is dead, or was folded into all its users. Between blocks, and between
//! the tiers, a value lies in its type's layout, and a narrow integer is zero-extended.

mod address;
mod call;
mod dag;
mod direct;
mod entry;
mod fast;
mod forms;
mod intrinsic;
mod matcher;
mod operand_stack;
mod sites;
mod sketch;
mod tracker;
mod translate;

pub use forms::Forms;
pub use operand_stack::OperandStack;

use core::ops::Range;

use super::{Dag, Hooks, Node, Val};
use crate::arena::{List, Region, Vec};
use crate::code::Statistics;
use crate::error::Result;
use crate::fault;
use crate::inspect::Event;
use crate::ir::{Block, Error, Function, Inst, Opcode, Param, Phase, Type, Value};
use crate::lower::lifetimes;
use crate::mir::{BlockId, Exit, FrameNeeds, Graph, MachineBuilder, MachineFunction, Role, VReg};
use crate::options::{Level, Options};
use crate::support::DebugOnly;
use crate::target::Isa;
use crate::target::legality::{Layout, Legality};
use crate::target::patterns::RuleTable;

/// A DAG covers instructions up to about this many registers' worth, which bounds its memory and keeps time linear.
const SEGMENT_WEIGHT: u32 = 56;

/// What the DAG tier asks of a target beyond its [`Isa`].
#[doc(hidden)]
pub trait DagTarget: Isa {
    /// Its custom lowering and its combines. The selector asks once for each function.
    fn hooks(&self) -> &'static Hooks;

    /// Shortcuts through the rules for the fast selector. They assume that words have 64 bits, and
    /// that every integer constant can be rematerialized.
    fn forms(&self) -> Option<&'static Forms> {
        None
    }

    /// How calls work, if they do not pass values in registers.
    fn operand_stack(&self) -> Option<&'static OperandStack> {
        None
    }

    /// Whether instructions shift or extend an operand for free, so that the fast selector should
    /// offer them one.
    fn folds_operands(&self) -> bool {
        false
    }
}

struct Selector<'f, 'm, 's> {
    function: &'f Function<'f>,
    target: &'f dyn DagTarget,
    legality: &'f Legality,
    rules: &'static RuleTable,
    forms: Option<&'static Forms>,
    options: &'f Options<'f>,
    folds_operands: bool,
    machine: MachineBuilder<'m, 's>,
    /// For each value, the first of its consecutive registers.
    names: &'s mut [VReg],
    block: BlockId,
    /// When the instructions being selected run, on the scale of slots' lifetimes.
    now: Range<u32>,
    /// The call that ends this block in place of its return.
    tail_call: Value,
    /// Where the results go, if they do not fit in registers.
    result_address: Option<VReg>,

    /// Nodes that are made outside any DAG, and those of them that still have to be selected, with their results.
    sketches: Vec<'s, Node>,
    pending: Vec<'s, (Val, VReg)>,
    /// Constants that edges pass, which must be made before the terminator.
    edge_constants: List<'s, (Value, VReg)>,
    /// The signature and the arguments' parts of the call being selected.
    params: Vec<'s, Param>,
    arguments: Vec<'s, Val>,

    dag: Dag<'s>,
    /// The instructions in the DAG, and the node of each.
    segment: Range<u32>,
    translated: Vec<'s, Val>,
    /// For each result of each node in the DAG, its register.
    node_names: Vec<'s, VReg>,
    /// The version of memory at the node being selected.
    chain: u32,

    tracker: DebugOnly<&'s mut tracker::Tracker<'s>>,
    statistics: Statistics,
    /// What was being selected at a failure.
    culprit: Option<(Opcode, Type)>,
}

/// Turns `function` into machine IR in `region`, which is at the other end of the arena.
pub(crate) fn run<'m>(
    function: &Function<'_>,
    target: &dyn DagTarget,
    options: &Options<'_>,
    region: Region<'m>,
) -> Result<(MachineFunction<'m>, Statistics), Error> {
    region.scratch(|scratch| {
        let selector =
            Selector::new(function, target, options, region, scratch).map_err(|fault| fault.during(Phase::Select))?;
        let mut selected = selector.blocks().and_then(|()| selector.machine.finish());
        if let Ok(machine) = &mut selected
            && let Err(fault) = selector.finish_tracking(machine, region)
        {
            selected = Err(fault);
        }
        selected.map(|machine| (machine, selector.statistics)).map_err(|fault| match selector.culprit {
            Some((opcode, ty)) => fault.during(Phase::Select).in_operation(opcode, ty),
            None => fault.during(Phase::Select),
        })
    })
}

impl<'f: 's, 'm: 's, 's> Selector<'f, 'm, 's> {
    /// In the arena, to spare the stack.
    #[inline(never)]
    fn new(
        function: &'f Function<'f>,
        target: &'f dyn DagTarget,
        options: &'f Options<'f>,
        region: Region<'m>,
        scratch: Region<'s>,
    ) -> Result<&'s mut Self> {
        let needs =
            FrameNeeds { attributes: function.attributes(), model: options.relocation_model, ..FrameNeeds::default() };
        let machine = MachineBuilder::new(Graph::new(function, region)?, needs, region, scratch)?;
        let mut dag = Dag::new(scratch, target.legality(), target.hooks());
        dag.target = Some(target);
        dag.strict_floats = function.attributes().strict_floats;
        scratch.boxed(Self {
            function,
            target,
            legality: target.legality(),
            rules: target.rules(),
            forms: direct::usable_forms(function, target, options),
            options,
            folds_operands: target.folds_operands(),
            machine,
            names: scratch.filled(function.value_count(), VReg::NONE)?,
            block: BlockId(0),
            now: 0..0,
            tail_call: Value::NONE,
            result_address: None,
            sketches: Vec::with_capacity(scratch, if options.level == Level::Optimized { 4 } else { 12 })?,
            pending: Vec::with_capacity(scratch, 8)?,
            edge_constants: List::new(scratch),
            params: Vec::new(scratch),
            arguments: Vec::new(scratch),
            dag,
            segment: 0..0,
            translated: Vec::new(scratch),
            node_names: Vec::new(scratch),
            chain: 0,
            tracker: DebugOnly::NONE,
            statistics: Statistics::default(),
            culprit: None,
        })
    }
}

impl Selector<'_, '_, '_> {
    fn blocks(&mut self) -> Result {
        let mut time = lifetimes::add_slots(self.function, &mut self.machine, self.sketches.region())?;
        self.prepare_results()?;
        self.start_tracking()?;
        for id in self.machine.graph.block_ids().rev() {
            let source = self.machine.graph.block(id).source;
            self.block = id;
            time -= lifetimes::duration(self.function, source);
            self.pass_arguments(source)?;
            self.machine.open_body(id);
            self.body(source, time)?;
            if id == BlockId(0) {
                self.announce(source, 0..0, false);
                self.receive_params()?;
            }
            for (phi, inst) in self.function.phis(source) {
                let first = self.name(phi)?;
                self.push_parts(Role::Def, first, inst.ty())?;
            }
            self.machine.close_block(id)?;
        }
        self.drop_needless_copies();
        Ok(())
    }

    fn pass_arguments(&mut self, source: Block) -> Result {
        for edge in self.machine.graph.outgoing(self.block).rev() {
            let graph = &self.machine.graph;
            for (_, phi) in self.function.phis(graph.block(graph.edge(edge).to).source) {
                self.function.region.burn(1)?;
                let value = self
                    .function
                    .incoming_from(&phi, source)
                    .ok_or(fault!(Invalid, "a phi lacks a value for a predecessor"))?;
                let first = if is_constant(&self.function.inst(value)) {
                    let first = self.new_registers(phi.ty())?;
                    self.edge_constants.push((value, first))?;
                    first
                } else {
                    self.name(value)?
                };
                self.push_parts(Role::Use, first, phi.ty())?;
            }
            self.machine.close_arguments(edge);
        }
        Ok(())
    }

    fn push_parts(&mut self, role: Role, first: VReg, ty: Type) -> Result {
        (0..self.legality.layout(ty).count).try_for_each(|part| self.machine.push_operand(role, VReg(first.0 + part)))
    }

    /// Selects the terminator, then the instructions before it. The block starts at `time`.
    fn body(&mut self, source: Block, time: u32) -> Result {
        let Range { start, mut end } = self.function.block(source).start..self.function.block(source).end;
        self.tail_call = self.find_tail_call(source)?;
        let is_implied = self.tail_call != Value::NONE || self.machine.graph.block(self.block).exit == Exit::Jump;
        let mut terminator = (!is_implied).then(|| self.function.terminator(source));
        self.statistics.instructions += 1;
        self.track_block(source, is_implied)?;
        let goes_directly = self.forms().is_some() && self.options.level == Level::Fast && !self.tracker.is_some();
        if is_implied {
            self.dag.optimize = self.options.level == Level::Optimized;
            self.make_edge_constants(source)?;
        }
        loop {
            if goes_directly && terminator.is_none() && end > start {
                end = self.direct_instructions(start..end)?;
                if end == start {
                    return Ok(());
                }
            }
            let site = self.last_site(start..end);
            self.dag.optimize =
                self.options.level == Level::Optimized || terminator.is_none() && self.ends_in_vector_loop(start..end);
            let first = match terminator {
                None if site.is_some_and(|(value, _)| value.0 + 1 == end) => end - 1,
                _ if self.dag.optimize => self.segment_start(site.map_or(start, |(value, _)| value.0 + 1)..end),
                Some(_) => end,
                None => self.previous_instruction(start..end),
            };
            self.function.region.burn(1 + (end - first) as usize)?;
            self.now = time + first - start..time + end - start;
            self.announce(source, first..end, terminator.is_some());
            match terminator.take() {
                None if first == end => {}
                None if let Some((_, number)) = site.filter(|(value, _)| value.0 == first) => self.site(number)?,
                terminator if self.dag.optimize => self.through_dag(first..end, terminator)?,
                Some(terminator) => self.fast_terminator(&terminator, end)?,
                None => self.fast_instruction(first..end)?,
            }
            self.make_edge_constants(source)?;
            self.track_to(first)?;
            end = first;
            if end == start {
                return Ok(());
            }
        }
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
        self.options.tell(Event::Selecting { block, values, ends, written: self.machine.word_count() });
    }

    /// Where the last instruction of `range` starts, counting its later results as part of it.
    #[cfg_attr(feature = "speed", inline(always))]
    fn previous_instruction(&self, range: Range<u32>) -> u32 {
        let is_own = |&index: &u32| self.function.inst(Value(index)).opcode() != Opcode::Result;
        range.clone().rev().find(is_own).unwrap_or(range.start)
    }

    /// Whether the last instruction of `range` makes or stores a vector in an innermost loop. The fast tier would send
    /// each such one through a DAG of its own, and one DAG for many costs less and gives far better code.
    #[inline]
    fn ends_in_vector_loop(&self, range: Range<u32>) -> bool {
        let is_on_vectors = |inst: Inst| match inst.opcode() {
            Opcode::Store => self.function.type_of(inst.words[1]).is_vector(),
            _ => inst.ty().is_vector() && !inst.is_floating(),
        };
        cfg!(feature = "simd")
            && self.machine.graph.loop_of(self.block).is_some_and(|around| around.height == 1)
            && !range.is_empty()
            && is_on_vectors(self.function.inst(Value(range.end - 1)))
    }

    /// Where the DAG that ends with `range` starts.
    fn segment_start(&mut self, range: Range<u32>) -> u32 {
        let (mut first, mut weight) = (range.end, 0);
        let is_fallback = self.options.level == Level::Fast;
        while first > range.start && weight < SEGMENT_WEIGHT {
            first = self.previous_instruction(range.start..first);
            let inst = self.function.inst(Value(first));
            let operands = self.function.operands(&inst);
            let widest = operands.last().map_or(Type::VOID, |&last| self.function.type_of(last));
            weight += operands.len() as u32 / 2
                + self.legality.layout(inst.ty()).count.max(self.legality.layout(widest).count).max(1);
            self.statistics.instructions += u32::from(!inst.is_floating());
            self.statistics.fallbacks += u32::from(is_fallback && !inst.is_floating());
        }
        first
    }

    /// The first register of `value`, which its definition must now provide.
    #[cfg_attr(feature = "speed", inline(always))]
    fn name(&mut self, value: Value) -> Result<VReg> {
        if self.names[value.index()] == VReg::NONE {
            self.names[value.index()] = self.new_registers(self.function.type_of(value))?;
        }
        Ok(self.names[value.index()])
    }

    #[inline]
    fn named(&self, value: Value) -> Option<VReg> {
        self.names.get(value.index()).copied().filter(|&name| name != VReg::NONE)
    }

    /// Consecutive registers for the parts of a `ty`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn new_registers(&mut self, ty: Type) -> Result<VReg> {
        self.registers_in(self.legality.layout(ty))
    }

    /// Consecutive registers for the parts in which a `ty` is passed.
    fn passed_registers(&mut self, ty: Type) -> Result<VReg> {
        self.registers_in(self.legality.passed_layout(ty))
    }

    #[inline]
    fn registers_in(&mut self, layout: Layout) -> Result<VReg> {
        let class = self.target.class_of(layout.part);
        let first = self.machine.new_vreg(class)?;
        (1..layout.count).try_for_each(|_| self.machine.new_vreg(class).map(drop))?;
        Ok(first)
    }

    fn add_jump_table(&mut self, terminator: &Inst) -> Result<u32> {
        self.machine.add_table(self.block, self.function.cases(terminator).iter().map(|entry| entry.block))
    }
}

/// Whether the instruction is made anew wherever it is used.
#[inline]
fn is_constant(inst: &Inst) -> bool {
    inst.is_floating() && !matches!(inst.opcode(), Opcode::Param | Opcode::Phi)
}
