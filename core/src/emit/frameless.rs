//! Decides whether the prologue can wait until after the [frameless](Frameless) blocks.
//!
//! Those blocks come first in the text, and are encoded for an empty frame. So is a copy of each
//! return that they lead to. The prologue follows, on the edge to the rest of the function, so the
//! unwind rules hold in the order of the text as they always do.

use crate::mir::{
    EdgeId, Frame, FrameNeeds, Frameless, MachineFunction, Place, Reg, RegSet, Step, VReg,
};
use crate::regalloc::Allocation;
use crate::target::Encoder;

/// A prologue that probes may overwrite a register. None does for a frame this much smaller than
/// the distance between probes.
const PROBE_MARGIN: u32 = 256;

/// The frameless blocks of `function`, if allocation has left them independent of `frame`.
pub(super) fn confirm<'f>(
    function: &MachineFunction<'f>,
    allocation: &Allocation<'_>,
    target: &dyn Encoder,
    frame: &Frame<'_>,
) -> Option<&'f Frameless<'f>> {
    let frameless = *function.frameless.get()?;
    let graph = &function.graph;
    let attributes = &frame.needs.attributes;
    let may_probe = attributes.probe_stack
        && frame.size + frame.needs.alignment + PROBE_MARGIN > attributes.profile.probe_interval();
    let registers = target.registers();
    let needs_saving = registers.callee_saved | frame.saved;
    let may_write = |class, reg: Reg| !registers.class(class).units(reg).overlaps(needs_saving);
    let class_of = |vreg: VReg| function.classes[vreg.index()];
    let is_frameless = |step: Step<'_>| match step {
        Step::Inst(inst) => inst.operands().all(|operand| {
            if operand.is_in_memory() {
                function.is_constant(operand.vreg())
            } else {
                may_write(class_of(operand.vreg()), operand.reg())
            }
        }),
        Step::Move {
            class,
            from: Place::Reg(_),
            to: Place::Reg(to),
        } => may_write(class, to),
        Step::Move { .. } => false,
        Step::Rematerialize { vreg, to, .. } => {
            may_write(class_of(vreg), to) && !function.is_frame_address(vreg)
        }
    };
    let mut blocks = frameless.blocks.iter().chain(frameless.returns);
    let edges = frameless
        .blocks
        .iter()
        .flat_map(|&block| graph.outgoing(block));
    let leads_on = |&edge: &EdgeId| graph.edge(edge).to == frameless.rest;
    let moves = |edge| allocation.edge_steps(function, edge);
    let mut onward = edges.clone().filter(leads_on);
    let holds = !may_probe
        && target.packets().is_none()
        && blocks.all(|&block| {
            let check = |step| is_frameless(step).then_some(()).ok_or(());
            allocation.block_steps(function, block, check).is_ok()
        })
        && edges.filter(|edge| !leads_on(edge)).flat_map(moves).all(is_frameless)
        // There is only one prologue, so the edges through it must all do the same.
        && (onward.clone().count() == 1 || onward.all(|edge| moves(edge).next().is_none()));
    holds.then_some(frameless)
}

/// What stands for `frame` until its prologue.
pub(super) fn empty_frame<'s>(frame: &Frame<'s>, target: &dyn Encoder) -> Frame<'s> {
    let mut needs = FrameNeeds {
        attributes: frame.needs.attributes,
        model: frame.needs.model,
        ..FrameNeeds::default()
    };
    needs.attributes.frame_pointer = false;
    let mut empty = Frame {
        needs,
        saved: RegSet::EMPTY,
        locals: 0,
        size: 0,
        adjustment: 0,
        locals_offset: 0,
        ..*frame
    };
    target.lay_out(&mut empty);
    empty
}
