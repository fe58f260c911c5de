//! Walks the blocks in their order, and writes what joins them: branches, jump tables, and the
//! moves that edges make for phis.
//!
//! Those moves lie on the edge itself. After a branch they follow it, with a jump to the target.
//! For a jump table or a computed jump they are a *stub* with a label of its own.

use core::ops::Range;

use super::RegisterMachine;
use super::calls::Native;
use super::registers::Seat;
use crate::arena::{Region, Vec};
use crate::assembler::{Gap, Label};
use crate::baseline::{Machine, Order};
use crate::emit::{branch_test, stack_limit};
use crate::error::Result;
use crate::ir::{Block, Function, Inst, Opcode, Profile, Value};
use crate::lower::calls::TailCallSite;
use crate::mir::{MachineInst, VReg};
use crate::support::sort_by_key;

/// A jump table or a computed jump.
#[derive(Clone, Copy)]
struct Dispatch<'s> {
    /// That of the first stub.
    label: Label,
    /// The targets that have stubs, in the order of their numbers.
    stubs: &'s [Block],
}

impl Dispatch<'_> {
    fn label_for(&self, target: Block) -> Label {
        match self.stubs.binary_search(&target) {
            Ok(position) => Label(self.label.0 + position as u32),
            Err(_) => Label(target.0),
        }
    }
}

/// An edge of the current block, with its range of [`Blocks::bindings`].
struct Edge {
    target: Block,
    bindings: Range<usize>,
}

/// Each block has the label with its own number.
pub(super) struct Blocks<'b, 's> {
    order: &'b Order<'b>,
    region: Region<'s>,
    next_label: Label,
    /// The block that comes after the current one.
    next: Block,
    /// The home of each phi that the current block's edges fill, with what it gets.
    bindings: Vec<'s, (Seat, VReg)>,
    /// The computed jump with stubs. If a function has several, none of their targets has a phi.
    computed_jump: Option<Dispatch<'s>>,
}

impl<'b, 's> Blocks<'b, 's> {
    pub fn new(order: &'b Order<'b>, function: &Function<'_>, region: Region<'s>) -> Self {
        Self {
            order,
            region,
            next_label: Label(function.block_count() as u32),
            next: Block::NONE,
            bindings: Vec::new(region),
            computed_jump: None,
        }
    }

    /// Where a computed jump goes to reach `block`. Any place does for a block that nothing
    /// reaches.
    pub fn address_of(&self, block: Block) -> Label {
        self.computed_jump
            .map_or(Label(block.0), |jump| jump.label_for(block))
    }

    /// Writes the whole function, but for its branches' distances.
    pub fn write(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>) -> Result {
        let machine = &mut selector.machine;
        stack_limit::prologue(&mut machine.out, machine.target)?;
        for (position, &block) in self.order.blocks.iter().enumerate() {
            self.next = self
                .order
                .blocks
                .get(position + 1)
                .copied()
                .unwrap_or(Block::NONE);
            self.block(selector, block)?;
        }
        let machine = &mut selector.machine;
        // A function without instructions would have the address of the next one.
        if machine.out.position() == 0 && machine.out.gaps.is_empty() {
            machine.target.trap(&mut machine.out);
        }
        machine.log_end()?;
        stack_limit::overflow_stub(&mut machine.out, machine.target)
    }

    #[inline]
    fn block(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, block: Block) -> Result {
        let function = selector.cx.function;
        selector.enter_block(block)?;
        let machine = &mut selector.machine;
        if !self.order.continues_trace(block) {
            machine.held = machine.held & machine.resident;
        }
        machine.out.bind(Label(block.0));
        if machine.logger.is_some() {
            machine.log_block(block)?;
        }
        if self.order.is_reached_indirectly(block) {
            machine.landing_pad();
        }
        for (phi, _) in function.phis(block) {
            machine.define_phi(VReg(phi.0));
        }
        if block == Function::ENTRY {
            selector.receive_params();
        }
        let terminator = &function.terminator(block);
        self.bindings.clear();
        if terminator.opcode() == Opcode::Return {
            selector.leave_function(required_tail_call(selector)?);
            return selector.leave_block();
        }
        selector.body();
        let sides = terminator.as_branch();
        match terminator.opcode() {
            Opcode::Branch if sides.if_true != sides.if_false => {
                let edges = [
                    self.edge(selector, sides.if_true),
                    self.edge(selector, sides.if_false),
                ];
                selector.terminator(terminator);
                selector.machine.failure()?;
                self.branch(&mut selector.machine, &edges);
            }
            Opcode::Branch | Opcode::Jump => {
                let edge = self.edge(selector, terminator.direct_successor(0));
                self.take(&mut selector.machine, &edge, true);
            }
            _ if let Some(edges) = terminator.as_invoke() => {
                selector.machine.failure()?;
                selector.machine.out.unwind_to(Label(edges.landing.0))?;
                let edge = self.edge(selector, edges.normal);
                self.take(&mut selector.machine, &edge, true);
            }
            Opcode::Unreachable => selector.terminator(terminator),
            _ => self.dispatch(selector, terminator)?,
        }
        selector.leave_block()
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn edge(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, target: Block) -> Edge {
        let start = self.bindings.len();
        if selector.cx.function.block(target).first_phi != Value::NONE {
            self.bind_phis(selector, target);
        }
        Edge {
            target,
            bindings: start..self.bindings.len(),
        }
    }

    #[inline(never)]
    fn bind_phis(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, target: Block) {
        selector.phi_arguments(target, |machine, phi, argument| {
            let pushed = self.bindings.push((machine.home_of(phi), argument));
            machine.keep(pushed);
        });
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn bindings_of(&self, edge: &Edge) -> &[(Seat, VReg)] {
        self.bindings.get(edge.bindings.clone()).unwrap_or_default()
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn has_moves(&self, machine: &RegisterMachine<'_, '_, '_>, edge: &Edge) -> bool {
        let mut bindings = self.bindings_of(edge).iter();
        bindings.any(|&(home, value)| !machine.is_in(value, home))
    }

    #[inline(always)]
    fn log(&self, machine: &mut RegisterMachine<'_, '_, '_>, edge: &Edge) {
        if machine.logger.is_some() {
            let logged = machine.log_edge(edge.target, self.bindings_of(edge));
            machine.keep(logged);
        }
    }

    /// Writes the moves of `edge`, and goes to its target. If this `is_last` in the block, it may
    /// fall into that.
    #[cfg_attr(feature = "speed", inline(always))]
    fn take(&self, machine: &mut RegisterMachine<'_, '_, '_>, edge: &Edge, is_last: bool) {
        self.log(machine, edge);
        if !edge.bindings.is_empty() {
            machine.pass_to_phis(self.bindings_of(edge));
        }
        if !is_last || edge.target != self.next {
            machine.out.jump_to(Label(edge.target.0));
        }
    }

    /// The branch goes straight to a side without moves, and the other side follows it. If both
    /// have moves, it goes to those that come second.
    #[inline]
    fn branch(&mut self, machine: &mut RegisterMachine<'_, '_, '_>, edges: &[Edge; 2]) {
        let has_moves = [
            self.has_moves(machine, &edges[0]),
            self.has_moves(machine, &edges[1]),
        ];
        let inverted = match has_moves {
            [false, false] => edges[0].target == self.next,
            [true, true] => edges[1].target == self.next,
            [first, _] => first,
        };
        let far = &edges[usize::from(inverted)];
        let near = &edges[usize::from(!inverted)];
        let stub = (has_moves == [true; 2]).then(|| self.new_labels(1));
        let exit = &MachineInst::read(&machine.exit);
        let test = Some(branch_test(
            machine.target,
            exit,
            inverted,
            machine.cx.options,
        ));
        let target = stub.unwrap_or(Label(far.target.0));
        let left = machine.out.gap(Gap::Branch { target, test }, 0);
        machine.keep(left);
        if stub.is_none() {
            self.log(machine, far);
        }
        self.take(machine, near, stub.is_none());
        if let Some(stub) = stub {
            machine.out.bind(stub);
            self.take(machine, far, true);
        }
    }

    fn new_labels(&mut self, count: usize) -> Label {
        let first = self.next_label;
        self.next_label.0 += count as u32;
        first
    }

    #[inline(never)]
    fn dispatch(&mut self, selector: &mut Native<'_, '_, '_, '_, '_>, inst: &Inst) -> Result {
        let function = selector.cx.function;
        let stubs = self.targets_with_phis(function, inst)?;
        let dispatch = Dispatch {
            label: self.new_labels(stubs.len()),
            stubs,
        };
        let ends = self.region.filled(stubs.len(), 0u32)?;
        for (end, &target) in ends.iter_mut().zip(stubs) {
            *end = self.edge(selector, target).bindings.end as u32;
        }
        selector.terminator(inst);
        let machine = &mut selector.machine;

        machine.write(&MachineInst::read(&{ machine.exit }));
        match inst.opcode() {
            Opcode::JumpTable => {
                for entry in function.cases(inst) {
                    machine
                        .target
                        .table_entry(&mut machine.out, dispatch.label_for(entry.block));
                }
            }
            _ if !stubs.is_empty() => self.computed_jump = Some(dispatch),
            _ => {}
        }
        let mut start = 0;
        for (&end, &target) in ends.iter().zip(stubs) {
            machine.out.bind(dispatch.label_for(target));
            machine.landing_pad();
            let bindings = core::mem::replace(&mut start, end as usize)..end as usize;
            self.take(
                machine,
                &Edge { target, bindings },
                Some(&target) == stubs.last(),
            );
        }
        Ok(())
    }

    /// The targets of `terminator` that have phis, once each and in the order of their numbers.
    fn targets_with_phis(&self, function: &Function<'_>, terminator: &Inst) -> Result<&'s [Block]> {
        let cases = function.cases(terminator);
        self.region.burn(cases.len())?;
        self.region.scratch(|scratch| {
            let mut targets = Vec::new(scratch);
            for case in cases {
                if function.block(case.block).first_phi != Value::NONE
                    && targets.last() != Some(&case.block)
                {
                    targets.push(case.block)?;
                }
            }
            sort_by_key(&mut targets, |block| block.0.into());
            let mut distinct = targets.chunk_by(|one, other| one == other);
            let count = distinct.clone().count();
            Ok(&*self.region.generated(count, |_| {
                distinct.next().map_or(Block::NONE, |same| same[0])
            })?)
        })
    }
}

/// The call that must take the place of the current block's return, if there is one.
#[inline]
fn required_tail_call(selector: &Native<'_, '_, '_, '_, '_>) -> Result<Option<Value>> {
    let cx = selector.cx;
    let Some(site) = TailCallSite::find(cx.function, selector.block, cx.target, false)? else {
        return Ok(None);
    };
    Ok(site
        .can_reuse_frame(cx.function, cx.target)?
        .then_some(site.call))
}

impl RegisterMachine<'_, '_, '_> {
    /// Fills the homes of an edge's phis. The edge ends a trace, so only residents must survive.
    #[inline(never)]
    fn pass_to_phis(&mut self, bindings: &[(Seat, VReg)]) {
        let mut busy = self.resident & self.held;
        for &(home, value) in bindings {
            if let Ok(reg) = home.get() {
                busy |= self.units(value, reg);
            }
            self.add_move(value, home);
        }
        self.write_moves(busy, false);
    }

    fn landing_pad(&mut self) {
        if self.cx.legality.profile.has(Profile::LANDING_PADS) {
            self.target.landing_pad(&mut self.out);
        }
    }
}
