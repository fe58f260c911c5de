//! The analysis pass: finds the interval of positions in which each value lives.
//!
//! The walk goes backward, so the first use that it meets is a value's last, and by the time that
//! it reaches the definition it knows the whole interval. A pure instruction whose value has no use
//! by then is dead, or was folded into all its users.
//!
//! A value that is read in a loop and made before it must last for the whole loop. A *loop* here is
//! just the positions from the target of a backward edge to its source, so irreducible flow needs
//! no care. An interval has no holes: it also covers the blocks in between that never see the
//! value.
//!
//! A block takes one position for its phis, one for each index of its body, one for its terminator
//! and one for its edges.

use super::{Context, Home, Life, Lives, Order};
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::fault;
use crate::ir::{Block, BlockData, Edge, Function, Inst, Opcode, Shape, Type, Value};
use crate::lower::annotations::SiteInst;
use crate::mir::{FrameNeeds, VReg};

/// A use counts this many times more for each loop around it, up to the third.
const LOOP_FACTOR: u16 = 4;
const DEEPEST: u32 = 3;

/// The life of one value.
#[derive(Clone, Copy)]
pub struct Interval {
    pub value: Value,
    /// How many registers the value takes.
    pub parts: u32,
    pub start: u32,
    pub end: u32,
    /// About how often the value is written and read.
    pub weight: u16,

    pub crosses_call: bool,
}

/// Gives values their homes. It hears of their intervals from the latest start to the earliest.
pub trait Allocator {
    /// Whether a value in one register needs a home though it lives within one trace. If not, the allocator does not hear of it.
    fn needs_home(life: Life, crosses_call: bool) -> bool;

    /// The value's [`Life`] has its end and its class.
    fn define(&mut self, lives: &mut Lives<'_>, interval: &Interval) -> Result;

    /// Hears of a `Call`, before the intervals of its arguments.
    fn call(&mut self, lives: &mut Lives<'_>, call: &Inst, needs: &mut FrameNeeds) -> Result;

    /// An edge passes one of these to the other, so the one that the backward walk meets `later`
    /// would like the home of the one that it met `earlier`. `is_open` says that the later one is
    /// sure to have no home yet, so that the two can also share a slot.
    fn relate(&mut self, lives: &mut Lives<'_>, earlier: VReg, later: VReg, is_open: bool);
}

/// What the analysis finds besides the intervals.
pub struct Summary {
    /// That of the entry block.
    pub first_position: u32,
    /// At least as many as the labels that the moves on edges need.
    pub extra_labels: u32,
    /// A bit for each register class that a value has.
    pub classes: u32,
}

#[derive(Clone, Copy)]
struct BlockState {
    /// The end of the loop that the block starts, or zero.
    loop_end: u32,
    /// The position of the latest edges that were seen to lead here.
    reached_at: u32,
    is_passed: bool,
}

struct Walk<'w, 'l, 's, A> {
    cx: &'w Context<'w>,
    lives: &'w mut Lives<'l>,
    allocator: &'w mut A,
    needs: &'w mut FrameNeeds,
    weights: &'s mut [u16],
    blocks: &'s mut [BlockState],
    /// The outermost loops that the walk has passed, each as its start and its end.
    loops: Vec<'s, (u32, u32)>,
    position: u32,
    /// How many loops are around the position, and what a use there adds to a weight.
    depth: u32,
    weight: u16,
    trace_end: u32,
    next_call: u32,
    summary: Summary,
}

/// Fills in `lives`, and adds to `needs` what the function's operations ask of its frame.
pub fn analyze(
    cx: &Context<'_>,
    order: &Order<'_>,
    lives: &mut Lives<'_>,
    allocator: &mut impl Allocator,
    needs: &mut FrameNeeds,
    scratch: Region<'_>,
) -> Result<Summary> {
    let unseen = BlockState {
        loop_end: 0,
        reached_at: 0,
        is_passed: false,
    };
    let mut walk = Walk {
        cx,
        weights: scratch.filled(lives.first_temporary().index(), 0)?,
        blocks: scratch.filled(cx.function.block_count(), unseen)?,
        lives,
        allocator,
        needs,
        loops: Vec::new(scratch),
        position: Life::LAST_POSITION,
        depth: 0,
        weight: 1,
        trace_end: Life::LAST_POSITION,
        next_call: u32::MAX,
        summary: Summary {
            first_position: 0,
            extra_labels: 0,
            classes: 0,
        },
    };
    for &block in order.blocks.iter().rev() {
        walk.block(block)?;
        if !order.continues_trace(block) {
            walk.trace_end = walk.position - 1;
        }
    }
    walk.summary.first_position = walk.position;
    Ok(walk.summary)
}

impl<A: Allocator> Walk<'_, '_, '_, A> {
    /// Moves the position from the start of the next block to that of `block`.
    #[inline]
    fn block(&mut self, block: Block) -> Result {
        let function = self.cx.function;
        let data = function.block(block);
        let terminator = function.inst(data.terminator);
        let cases = function.cases(&terminator);
        function
            .region
            .burn(1 + (data.end - data.start) as usize + cases.len())?;
        self.position -= 1;
        self.edges(block, &terminator, cases)?;
        self.position -= 1;
        self.terminator(data, &terminator);
        // Whether a later result of the instruction that comes next is used.
        let mut has_used_result = false;
        for index in (data.start..data.end).rev() {
            self.position -= 1;
            let inst = &function.insts[index as usize];
            let is_used = self.lives.end_of(Value(index)) != 0;
            if inst.is_floating() || !(is_used | has_used_result || function.must_run(inst)) {
                continue;
            }
            has_used_result = inst.opcode() == Opcode::Result;
            self.instruction(data, Value(index), inst, is_used)?;
        }
        self.position -= 1;
        if data.first_phi != Value::NONE {
            self.phis(block)?;
        }
        if block == Function::ENTRY {
            self.params()?;
        }
        self.pass(block)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn instruction(
        &mut self,
        block: &BlockData,
        value: Value,
        inst: &Inst,
        is_used: bool,
    ) -> Result {
        let function = self.cx.function;
        if inst.opcode() == Opcode::PtrAdd && self.cx.field_of_slot(inst).is_some() {
            self.lives[VReg(value.0)] = Life::UNUSED;
            return Ok(());
        }
        if is_used {
            self.define(value, inst.ty(), false)?;
        }
        match inst.opcode() {
            Opcode::Result => {}
            Opcode::Load => self.address(block, inst.operand(0), || inst.ty()),
            Opcode::Store => {
                let write = inst.as_write();
                self.read(write.value);
                self.address(block, write.address, || function.type_of(write.value));
            }
            Opcode::Select => {
                let choice = inst.as_select();
                self.read(choice.if_true);
                self.read(choice.if_false);
                self.condition(block, choice.condition);
            }
            Opcode::PtrAdd
            | Opcode::ICmp
            | Opcode::Add
            | Opcode::Sub
            | Opcode::Mul
            | Opcode::And
            | Opcode::Or
            | Opcode::Xor
            | Opcode::Shl
            | Opcode::LShr
            | Opcode::AShr => {
                self.read(inst.operand(0));
                self.read(inst.operand(1));
            }
            Opcode::Trunc | Opcode::ZExt | Opcode::SExt => self.read(inst.operand(0)),
            Opcode::OrderedIntrinsic if let Some(site) = self.cx.site_at(value) => {
                self.site(site)?
            }
            Opcode::LifetimeStart | Opcode::LifetimeEnd => {}
            _ => self.other_instruction(inst)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn other_instruction(&mut self, inst: &Inst) -> Result {
        let function = self.cx.function;
        let operands = function.operands(inst);
        operands.iter().for_each(|&operand| self.read(operand));
        if inst.opcode() == Opcode::Call {
            function.region.burn(operands.len())?;
            self.next_call = self.position;
            return self.allocator.call(self.lives, inst, self.needs);
        }
        self.needs.note(inst.opcode());
        if self.is_likely_call(inst, operands) {
            self.next_call = self.position;
            self.needs.makes_calls = true;
        }
        Ok(())
    }

    /// A patchpoint is a call, which its live values must outlast.
    #[cold]
    fn site(&mut self, site: SiteInst) -> Result {
        let (passed, live) = site.operands(self.cx.function);
        self.cx.function.region.burn(passed.len() + live.len())?;
        self.needs.note_site();
        passed.iter().for_each(|&operand| self.read(operand));
        let position = self.position;
        if !passed.is_empty() {
            self.next_call = position;
            self.position += 1;
        }
        live.iter().for_each(|&value| self.read(value));
        self.position = position;
        Ok(())
    }

    /// A call that is not foreseen may cost a second pass.
    #[inline]
    fn is_likely_call(&self, inst: &Inst, operands: &[Value]) -> bool {
        use Opcode::*;
        let cx = self.cx;
        let is_soft =
            |ty: Type| ty.is_float() && !ty.is_vector() && !cx.legality.is_always_legal(FAdd, ty);
        match inst.opcode() {
            MemCopy | MemMove | MemSet => cx.inline_length(inst).is_none(),
            UDiv | SDiv | URem | SRem => {
                let is_by_constant = cx.select_stretch.is_some() && inst.operand(1).is_inline();
                let is_wide = cx.parts(inst.ty()).1 > 1 && !inst.ty().is_vector();
                is_wide || !cx.templates.has(inst.opcode()) && !is_by_constant
            }
            FNeg | FAbs | CopySign | Bitcast => false,
            opcode => match opcode.shape() {
                Shape::FloatUnary | Shape::FloatBinary => {
                    !inst.ty().is_vector() && !cx.legality.is_always_legal(opcode, inst.ty())
                }
                Shape::Cast | Shape::FloatTernary => {
                    is_soft(inst.ty()) || is_soft(cx.function.type_of(operands[0]))
                }
                _ => opcode == FCmp && is_soft(cx.function.type_of(operands[0])),
            },
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn read(&mut self, value: Value) {
        if let Some((life, weight)) = self
            .lives
            .of(value)
            .zip(self.weights.get_mut(value.index()))
        {
            life.extend_to(self.position);
            *weight = weight.saturating_add(self.weight);
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn address(&mut self, block: &BlockData, address: Value, accessed: impl Fn() -> Type) {
        let bytes = || accessed().without_pointers(self.cx.legality.word()).bytes();
        let is_unread = |value| self.lives.end_of(value) == 0;
        let sum = self.cx.fold_address(address, bytes, block, is_unread);
        self.read(sum.base);
        if let Some(index) = sum.index {
            self.read(index);
        }
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn condition(&mut self, block: &BlockData, condition: Value) {
        let is_unread = self.lives.end_of(condition) == 0;
        match is_unread
            .then(|| self.cx.foldable_comparison(condition, block))
            .flatten()
        {
            Some(comparison) => {
                self.read(comparison.operand(0));
                self.read(comparison.operand(1));
            }
            None => self.read(condition),
        }
    }

    #[inline]
    fn terminator(&mut self, block: &BlockData, terminator: &Inst) {
        match terminator.opcode() {
            Opcode::Branch => return self.condition(block, terminator.as_branch().condition),
            Opcode::Jump => return,
            _ => {}
        }
        for &operand in self.cx.function.operands(terminator) {
            self.read(operand);
        }
        if terminator.opcode() == Opcode::Return {
            let address = self
                .cx
                .result_address
                .or_else(|| self.cx.returned_address());
            address.into_iter().for_each(|address| self.read(address));
        }
    }

    /// Opens the loops that `block` closes, and reads what its edges pass to phis.
    #[inline]
    fn edges(&mut self, block: Block, terminator: &Inst, cases: &[Edge]) -> Result {
        let mut with_phis = 0;
        for position in 0..terminator.direct_successors() {
            with_phis += self.edge(block, terminator.direct_successor(position))?;
        }
        self.summary.extra_labels += with_phis / 2;
        if terminator.direct_successors() == 0 {
            for case in cases {
                with_phis += self.edge(block, case.block)?;
            }
            self.summary.extra_labels += with_phis;
        }
        Ok(())
    }

    /// Returns one if `successor` is new and has phis.
    #[cfg_attr(feature = "speed", inline(always))]
    fn edge(&mut self, block: Block, successor: Block) -> Result<u32> {
        let state = &mut self.blocks[successor.index()];
        if core::mem::replace(&mut state.reached_at, self.position) == self.position {
            return Ok(0);
        }
        let is_backward = !state.is_passed;
        if is_backward && state.loop_end == 0 {
            state.loop_end = self.position + 1;
            self.set_depth(self.depth + 1);
        }
        if self.cx.function.block(successor).first_phi == Value::NONE {
            return Ok(0);
        }
        self.arguments(block, successor, is_backward).map(|()| 1)
    }

    /// The walk has not seen the uses of a phi behind it, so it must take such a one for live.
    #[inline(never)]
    fn arguments(&mut self, from: Block, to: Block, is_backward: bool) -> Result {
        let function = self.cx.function;
        for (phi, inst) in function.phis(to) {
            function.region.burn(1)?;
            if !is_backward && self.lives.end_of(phi) == 0 {
                continue;
            }
            let argument = function.incoming_from(&inst, from);
            let argument =
                argument.ok_or(fault!(Invalid, "a phi lacks a value for a predecessor"))?;
            self.read(argument);
            if !is_backward && !argument.is_inline() {
                self.allocator
                    .relate(self.lives, VReg(phi.0), VReg(argument.0), true);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn phis(&mut self, block: Block) -> Result {
        let function = self.cx.function;
        let is_header = self.blocks[block.index()].loop_end != 0;
        for (phi, inst) in function.phis(block) {
            if self.lives.end_of(phi) == 0 {
                continue;
            }
            let incoming = function.incoming(&inst);
            let writes = u16::try_from(incoming.len() - 1).unwrap_or(u16::MAX);
            let weight = &mut self.weights[phi.index()];
            *weight = weight.saturating_add(writes.saturating_mul(self.weight));
            // What comes around the loop has its home already, or else needs none.
            let returning = incoming.iter().rev().find(|edge| {
                is_header && self.blocks[edge.block.index()].is_passed | (edge.block == block)
            });
            let returning = returning
                .map(|edge| edge.value)
                .filter(|value| !value.is_inline());
            if let Some(value) = returning {
                self.allocator
                    .relate(self.lives, VReg(value.0), VReg(phi.0), true);
            }
            self.define(phi, inst.ty(), true)?;
            if let Some(value) = returning {
                self.allocator
                    .relate(self.lives, VReg(phi.0), VReg(value.0), false);
            }
        }
        Ok(())
    }

    fn params(&mut self) -> Result {
        let params = self.cx.function.signature().params;
        let named = (0..).map(Value).zip(params.iter().map(|param| param.ty()));
        let hidden = self.cx.result_address.map(|address| (address, Type::PTR));
        for (value, ty) in named.chain(hidden) {
            if self.lives.end_of(value) != 0 {
                self.define(value, ty, false)?;
            }
        }
        Ok(())
    }

    /// Completes the interval of `value`, which starts at the position.
    #[cfg_attr(feature = "speed", inline(always))]
    fn define(&mut self, value: Value, ty: Type, is_phi: bool) -> Result {
        let (class, parts) = self.cx.parts(ty);
        self.summary.classes |= 1 << class.0;
        let Some(life) = self.lives.of(value) else {
            return Ok(());
        };
        life.set_class(class);
        life.set_home(Home::None);
        let is_local = (life.end() <= self.trace_end) & (parts == 1) & !is_phi;
        if is_local & !A::needs_home(*life, self.next_call < life.end()) {
            life.set_slot(None);
            return Ok(());
        }
        self.give_home(value, parts)
    }

    #[inline(never)]
    fn give_home(&mut self, value: Value, parts: u32) -> Result {
        let mut end = self.lives.end_of(value);
        if end > self.trace_end {
            end = self.past_loop(end);
        }
        self.lives[VReg(value.0)].extend_to(end);
        let interval = Interval {
            value,
            parts,
            start: self.position,
            end,
            weight: self.weights[value.index()].saturating_add(self.weight),
            crosses_call: self.next_call < end,
        };
        self.allocator.define(self.lives, &interval)
    }

    /// The end of the passed loop that `position` is in, or else that position.
    #[inline]
    fn past_loop(&self, position: u32) -> u32 {
        if self.loops.last().is_none_or(|&(start, _)| position < start) {
            return position;
        }
        let later = self.loops.partition_point(|&(start, _)| start > position);
        position.max(self.loops[later].1)
    }

    /// Leaves `block` behind, and with it any loop that it starts. Loops that overlap become one.
    #[inline]
    fn pass(&mut self, block: Block) -> Result {
        let state = &mut self.blocks[block.index()];
        state.is_passed = true;
        let mut end = state.loop_end;
        if end == 0 {
            return Ok(());
        }
        self.set_depth(self.depth - 1);
        while let Some(&(_, inner_end)) = self.loops.last().filter(|&&(start, _)| start < end) {
            end = end.max(inner_end);
            self.loops.pop();
        }
        self.loops.push((self.position, end))
    }

    fn set_depth(&mut self, depth: u32) {
        self.depth = depth;
        self.weight = 1 << (LOOP_FACTOR.ilog2() * depth.min(DEEPEST));
    }
}
