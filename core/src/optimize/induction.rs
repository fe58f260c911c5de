//! Bounds the counters of loops.
//!
//! A walk of the dominator tree comes to a loop's phi before the value that it gets from the latch,
//! so ranges alone say nothing of it. Three arguments by induction do:
//!
//! - A counter that steps without overflow stays on one side of its start.
//! - A comparison that holds of the start, and that the latch makes of the next value, always holds.
//! - A counter that steps until it equals a limit, and cannot step over that, stays short of it.

use super::facts::{Comparison, Facts};
use super::graph::Graph;
use super::range::Range;
use crate::error::Result;
use crate::ir::analysis::Dominators;
use crate::ir::{Block, Flags, IntCondition, Opcode, Value};
use crate::support::sign_extend;

/// Learns what it can of `phi`, if it has one input from `entry` and one from a latch.
pub(super) fn learn(
    graph: &mut Graph<'_, '_>,
    facts: &mut Facts<'_>,
    dominators: &Dominators<'_>,
    phi: Value,
    entry: Block,
) -> Result {
    use IntCondition::*;
    let inst = graph.inst(phi);
    let header = inst.as_phi().block;
    let (&[one, other], Some(mask)) = (graph.incoming(&inst), graph.mask_of(inst.ty())) else {
        return Ok(());
    };
    let (start, next) = if one.block == entry {
        (one, other)
    } else {
        (other, one)
    };
    if !dominators.dominates(header, next.block) {
        return Ok(());
    }
    let step = (graph.with_number(next.value, Opcode::Add))
        .filter(|&(base, _)| base == phi)
        .map_or(0, |(_, step)| sign_extend(step, graph.bits_of(phi)));
    let against = |condition, right| Comparison {
        condition,
        left: phi,
        right,
    };
    let stays_past_start = |facts: &mut Facts<'_>, if_rising: IntCondition| {
        let condition = if step > 0 {
            if_rising
        } else {
            if_rising.swapped()
        };
        facts.learn_of_left(graph, against(condition, start.value))
    };
    if step != 0 && Flags(graph.inst(next.value).detail()).contains(Flags::NO_SIGNED_WRAP) {
        stays_past_start(facts, Sge)?;
    }

    let test = graph.edge_test(next.block, header);
    let test = test.and_then(|(condition, truth)| Comparison::of(&graph.inst(condition), truth));
    let Some(test) = test.map(|test| {
        if test.right == next.value {
            test.swapped()
        } else {
            test
        }
    }) else {
        return Ok(());
    };
    let limit = test.right;
    let home = graph.home(limit);
    let is_fixed = match graph.inst(limit).opcode() {
        Opcode::Const | Opcode::Param => true,
        _ => home != Block::NONE && home != header && dominators.dominates(home, header),
    };
    // A value that this walk has replaced still names its old block.
    if test.left != next.value || !is_fixed || graph.inst(limit).opcode() == Opcode::Alias {
        return Ok(());
    }
    if test.condition == Ne
        && let (Some(first), Some(last)) = (graph.number(start.value), graph.number(limit))
    {
        let (low, high) = if step > 0 {
            (first, last)
        } else {
            (last, first)
        };
        let distance = high.wrapping_sub(low) & mask;
        if step != 0 && distance != 0 && distance.is_multiple_of(step.unsigned_abs()) {
            let visited = Range::between(low, high.wrapping_sub(step.unsigned_abs()), mask);
            let shift = step.min(0).unsigned_abs();
            facts.narrow(graph, phi, visited.plus_number(shift))?;
        }
        return Ok(());
    }
    let condition = match (test.condition, step) {
        (Ne, 1) => Ult,
        (Ne, -1) => Ugt,
        (condition, _) => condition,
    };
    let at_start = Comparison {
        left: start.value,
        ..against(condition, limit)
    };
    if facts.decide(graph, at_start) == Some(true) {
        facts.learn_of_left(graph, against(condition, limit))?;
        // What is short of a limit can take a step of one towards it without wrapping.
        match (condition, step) {
            (Ult, 1) | (Ugt, -1) => stays_past_start(facts, Uge)?,
            (Slt, 1) | (Sgt, -1) => stays_past_start(facts, Sge)?,
            _ => {}
        }
    }
    Ok(())
}
