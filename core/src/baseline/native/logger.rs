//! Records what the machine encodes as a [`StepLog`], when the allocation checker, the debug tables
//! or an observer will read it. It only watches: the code is the same with it as without.
//!
//! The machine reuses the numbers of its temporaries, and makes a new one each time that it needs a
//! part of a value. Readers of a log need **one name for each value in the whole function**. So a
//! value of the IR keeps its number, each of its parts gets one for good, and any other temporary
//! gets a new one.

use super::RegisterMachine;
use super::describe::Description;
use super::registers::Seat;
use crate::arena::{Region, Vec};
use crate::assembler::{Assembler, MarkKind};
use crate::baseline::{Context, Lives, Machine, Order};
use crate::emit::add_mark;
use crate::error::Result;
use crate::inspect::{Event, View};
use crate::ir::{Block, Inst, Opcode, Value};
use crate::mir::annotations::{Held, Site};
use crate::mir::{
    Allocated, BlockId, EdgeId, Exit, MachineFunction, MachineInst, Operand, Place, RegClass,
    SlotUse, StepLog, VReg,
};
use crate::regalloc::{Listing, Settings, check};
use crate::support::{DebugOnly, INSPECTS, Optional};

pub(super) struct Logger<'s> {
    pub log: StepLog<'s>,
    /// For each reachable block of the IR, its place in the order.
    ids: &'s [BlockId],
    /// For each value that has several parts, the name of the first once it has one.
    first_parts: &'s mut [VReg],
    /// The names of the current temporaries. Those that have none yet may be missing at the end.
    names: Vec<'s, VReg>,
    /// The operands of the instruction being recorded, under their names.
    operands: Vec<'s, Operand>,
    /// An edge that has begun, and gets a mark only if it turns out to have a step.
    unmarked: Option<EdgeId>,
    pub description: Description<'s>,
    /// The patchpoint whose call is being put together.
    pub patchpoint: Option<Site>,
    /// The bytes of each live value of the current site, and what holds it.
    pub live: Vec<'s, (u32, Held)>,
}

impl<'s> Logger<'s> {
    #[inline(never)]
    fn new(
        cx: &Context<'_>,
        order: &Order<'_>,
        lives: &Lives<'_>,
        region: Region<'s>,
    ) -> Result<&'s mut Self> {
        let ids = region.filled(cx.function.block_count(), BlockId::NONE)?;
        for (id, block) in (0..).zip(order.blocks) {
            ids[block.index()] = BlockId(id);
        }
        let mut log = StepLog::new(order.blocks.len(), region)?;
        for value in (0..lives.first_temporary().0).map(VReg) {
            log.new_vreg(lives[value].class())?;
        }
        region.boxed(Self {
            log,
            ids,
            first_parts: region.filled(cx.function.value_count(), VReg::NONE)?,
            names: Vec::new(region),
            operands: Vec::new(region),
            unmarked: None,
            description: Description::new(region),
            patchpoint: None,
            live: Vec::new(region),
        })
    }

    pub fn forget_temporaries(&mut self) {
        self.names.clear();
    }

    /// The name of `vreg` in the log.
    pub fn name(&mut self, lives: &Lives<'_>, vreg: VReg) -> Result<VReg> {
        if !lives.is_temporary(vreg) {
            return Ok(vreg);
        }
        let index = self.make_room(lives, vreg)?;
        if self.names[index] == VReg::NONE {
            self.names[index] = self.log.new_vreg(lives[vreg].class())?;
        }
        Ok(self.names[index])
    }

    /// The position of `temporary` in the names.
    fn make_room(&mut self, lives: &Lives<'_>, temporary: VReg) -> Result<usize> {
        let index = temporary.index() - lives.first_temporary().index();
        let length = self.names.len().max(index + 1);
        self.names.resize(length, VReg::NONE).map(|()| index)
    }

    /// The name of one part of `value`, which may be its only one.
    pub fn name_of_part(&mut self, cx: &Context<'_>, value: Value, index: u32) -> Result<VReg> {
        let (class, count) = cx.parts(cx.function.type_of(value));
        if count == 1 {
            return Ok(VReg(value.0));
        }
        let first = &mut self.first_parts[value.index()];
        if *first == VReg::NONE {
            *first = self.log.new_vreg(class)?;
            (1..count).try_for_each(|_| self.log.new_vreg(class).map(drop))?;
        }
        Ok(VReg(first.0 + index))
    }

    /// Records `inst`, which is encoded next.
    #[cold]
    pub fn instruction(
        &mut self,
        cx: &Context<'_>,
        lives: &Lives<'_>,
        out: &mut Assembler<'_, '_>,
        inst: &MachineInst<'_>,
    ) -> Result {
        self.mark_step(cx, out)?;
        self.operands.clear();
        for operand in inst.operands() {
            let name = self.name(lives, operand.vreg())?;
            self.operands.push(operand.renamed(name))?;
        }
        let position = self.log.add_instruction(inst, &self.operands)?;
        cx.options.tell(Event::Placed(position));
        Ok(())
    }

    fn mark_step(&mut self, cx: &Context<'_>, out: &mut Assembler<'_, '_>) -> Result {
        if let Some(edge) = self.unmarked.take() {
            self.mark(cx, out, MarkKind::Edge(edge))?;
        }
        self.mark(cx, out, MarkKind::Step)
    }

    fn mark(&self, cx: &Context<'_>, out: &mut Assembler<'_, '_>, piece: MarkKind) -> Result {
        if cx.annotated.is_some() {
            add_mark(out, cx.target, piece, self.log.position())?;
        }
        Ok(())
    }
}

/// None of these does anything without a logger.
impl<'s> RegisterMachine<'_, '_, 's> {
    /// Makes a logger, if anything will read its log.
    #[inline]
    pub(super) fn start_logging(&mut self, order: &Order<'_>, region: Region<'s>) -> Result {
        if self.cx.is_watched() || INSPECTS && self.cx.options.check_allocation {
            self.logger = Optional::new(Some(Logger::new(self.cx, order, &self.lives, region)?));
        }
        Ok(())
    }

    /// Starts on `block`, whose label has just been bound.
    #[cold]
    pub(super) fn log_block(&mut self, block: Block) -> Result {
        let Some(logger) = self.logger.get_mut() else {
            return Ok(());
        };
        let function = self.cx.function;
        let id = logger.ids[block.index()];
        let exit = exit_of(&function.terminator(block));
        logger.log.begin_block(id, block, exit)?;
        for (phi, inst) in function.phis(block) {
            if self.lives.end_of(phi) != 0 {
                for index in 0..self.cx.parts(inst.ty()).1 {
                    let param = logger.name_of_part(self.cx, phi, index)?;
                    logger.log.add_param(param)?;
                }
            }
        }
        for successor in function.successors(block) {
            logger.log.add_edge(logger.ids[successor.index()])?;
        }
        logger.unmarked = None;
        logger.description.begin_block(self.cx, block);
        logger.mark(self.cx, &mut self.out, MarkKind::Block(id))
    }

    /// Starts on the edge to `target`, which passes the values of `bindings` to its live phis.
    #[cold]
    pub(super) fn log_edge(&mut self, target: Block, bindings: &[(Seat, VReg)]) -> Result {
        let Some(logger) = self.logger.get_mut() else {
            return Ok(());
        };
        let edge = logger.log.begin_edge(logger.ids[target.index()]);
        for &(_, argument) in bindings {
            let name = logger.name(&self.lives, argument)?;
            logger.log.add_argument(name)?;
        }
        // A jump has no step, so only a mark gives it the source of its terminator.
        if logger.log.block().exit == Exit::Jump {
            return logger.mark(self.cx, &mut self.out, MarkKind::Edge(edge));
        }
        logger.unmarked = Some(edge);
        Ok(())
    }

    /// Records an instruction that is encoded next. No encoder knows a patchpoint, so this writes
    /// that too.
    #[cold]
    pub(super) fn log_instruction(&mut self, inst: &MachineInst<'_>) {
        if let (Ok(()), Some(logger)) = (self.out.failure(), self.logger.get_mut()) {
            let mut outcome = logger.instruction(self.cx, &self.lives, &mut self.out, inst);
            if inst.header.is_site() {
                outcome = outcome.and_then(|()| self.write_patchpoint());
            }
            self.keep(outcome);
        }
    }

    #[cold]
    pub(super) fn log_move(&mut self, class: RegClass, from: Place, to: Place) {
        if let Some(logger) = self.logger.get_mut() {
            let marked = logger.mark_step(self.cx, &mut self.out);
            let outcome = marked.and_then(|()| logger.log.add_move(class, from, to));
            self.keep(outcome);
        }
    }

    /// Has the log know `temporary` as `name`, whose value it has.
    #[inline]
    pub(super) fn log_as(&mut self, temporary: VReg, name: VReg) {
        if let (Ok(()), Some(logger)) = (self.out.failure(), self.logger.get_mut()) {
            let index = logger.make_room(&self.lives, temporary);
            let outcome = index.map(|index| logger.names[index] = name);
            self.keep(outcome);
        }
    }

    #[inline]
    pub(super) fn log_as_part(&mut self, temporary: VReg, value: Value, index: u32) {
        if let Some(logger) = self.logger.get_mut() {
            match logger.name_of_part(self.cx, value, index) {
                Ok(name) => self.log_as(temporary, name),
                Err(fault) => self.fail(fault),
            }
        }
    }

    /// Notes that the last instruction has been encoded.
    #[inline]
    pub(super) fn log_end(&mut self) -> Result {
        match self.logger.get() {
            Some(logger) => logger.mark(self.cx, &mut self.out, MarkKind::End),
            None => Ok(()),
        }
    }

    /// Shows the log to the observer and to the checker, and returns it for the debug tables.
    #[inline]
    pub(super) fn finish_logging(
        &mut self,
        slots: &[SlotUse],
        region: Region<'s>,
    ) -> Result<Option<(&'s MachineFunction<'s>, &'s dyn Allocated)>> {
        self.logger
            .take()
            .map(|logger| self.review(logger, slots, region))
            .transpose()
    }

    #[inline(never)]
    fn review(
        &self,
        logger: &'s mut Logger<'s>,
        slots: &[SlotUse],
        region: Region<'s>,
    ) -> Result<(&'s MachineFunction<'s>, &'s dyn Allocated)> {
        let options = self.cx.options;
        let log = &mut logger.log;
        log.written = self.written;
        log.spill_bytes = self.demand.spill_bytes;
        let function = region.boxed(log.finish(self.out.frame.needs)?)?;
        if self.cx.annotated.is_some() {
            let described = logger.description.finish(self.cx, slots, region)?;
            function.described = DebugOnly::new(Some(described));
        }
        options.tell(Event::Made(View::Machine(&Listing {
            function,
            allocation: Some(log),
            target: self.target,
        })));
        if INSPECTS && options.check_allocation {
            let settings = Settings::new(self.target, &function.needs, options);
            check(function, log, settings, region)?;
        }
        Ok((function, log))
    }
}

fn exit_of(terminator: &Inst) -> Exit {
    let sides = terminator.as_branch();
    match terminator.opcode() {
        Opcode::Branch if sides.if_true != sides.if_false => Exit::Branch,
        Opcode::Branch | Opcode::Jump => Exit::Jump,
        Opcode::JumpTable => Exit::Table,
        Opcode::IndirectJump => Exit::Indirect,
        Opcode::Invoke => Exit::Invoke,
        _ => Exit::None,
    }
}
