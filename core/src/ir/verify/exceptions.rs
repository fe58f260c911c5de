//! The rules for calls that unwind: which edges lead to a landing pad, and where the results of such
//! a call are available.

use super::Checker;
use crate::ensure;
use crate::error::Result;
use crate::ir::{Block, Function, Opcode, Value};

/// What the rules ask about one block.
#[derive(Clone, Copy)]
struct Facts {
    is_pad: bool,
    /// The block with the `Invoke` whose normal edge every path to this one takes last, apart from the
    /// paths that have been here before.
    returned_from: Block,
}

/// After a failure, `culprit` is the instruction at fault.
#[inline(never)]
pub(super) fn check(checker: &Checker<'_, '_, '_>, culprit: &mut Option<Value>) -> Result {
    let Checker { function, cfg, .. } = *checker;
    checker
        .scratch
        .burn(function.value_count() + cfg.edge_count())?;
    let facts = checker.scratch.generated(function.block_count(), |index| {
        facts_of(checker, Block(index as u32))
    })?;
    *culprit = function.landing_pad(Function::ENTRY);
    ensure!(
        culprit.is_none(),
        Invalid,
        "the entry block is a landing pad"
    );
    for &block in cfg.order {
        let terminator = function.block(block).terminator;
        *culprit = Some(terminator);
        let invokes = function.inst(terminator).as_invoke().is_some();
        for (position, successor) in function.successors(block).enumerate() {
            let unwinds = invokes && position == 1;
            let is_pad = facts[successor.index()].is_pad;
            ensure!(
                is_pad || !unwinds,
                Invalid,
                "a call unwinds to a block that is no landing pad"
            );
            ensure!(unwinds || !is_pad, Invalid, "a jump leads to a landing pad");
        }
        let last = (terminator, function.inst(terminator));
        for (user, inst) in function
            .phis(block)
            .chain(function.body(block))
            .chain([last])
        {
            *culprit = Some(user);
            let has = |value, block| has_returned(checker, facts, value, block);
            let is_sound = match inst.opcode() {
                Opcode::Result => true,
                Opcode::Phi => {
                    let inputs = function.incoming(&inst);
                    checker.scratch.burn(inputs.len())?;
                    inputs.iter().all(|edge| {
                        let is_normal_edge = checker.homes.get(edge.value.index())
                            == Some(&edge.block)
                            && !facts[block.index()].is_pad;
                        cfg.position(edge.block).is_none()
                            || is_normal_edge
                            || has(edge.value, edge.block)
                    })
                }
                _ => function
                    .operands(&inst)
                    .iter()
                    .all(|&operand| has(operand, block)),
            };
            ensure!(
                is_sound,
                Invalid,
                "the result of a call is used where that may have unwound"
            );
        }
    }
    *culprit = None;
    Ok(())
}

fn facts_of(checker: &Checker<'_, '_, '_>, block: Block) -> Facts {
    let is_reached = checker.cfg.position(block).is_some();
    let is_later = |&other: &Block| checker.dominators.dominates(block, other);
    let returned_from = match is_reached.then(|| checker.cfg.predecessors(block)) {
        Some([first, others @ ..]) if others.iter().all(is_later) => *first,
        _ => Block::NONE,
    };
    Facts {
        is_pad: is_reached && checker.function.landing_pad(block).is_some(),
        returned_from,
    }
}

/// False if `value` is a result of a call that may have unwound on the way to `block`.
fn has_returned(
    checker: &Checker<'_, '_, '_>,
    facts: &[Facts],
    value: Value,
    block: Block,
) -> bool {
    let function = checker.function;
    let mut call = function.inst(value);
    if call.opcode() == Opcode::Result {
        call = function.inst(call.operand(0));
    }
    if !function.is_invoked(&call) {
        return true;
    }
    let home = checker.homes[value.index()];
    let edges = (home != Block::NONE).then(|| function.terminator(home).as_invoke());
    edges.flatten().is_some_and(|edges| {
        facts[edges.normal.index()].returned_from == home
            && checker.dominators.dominates(edges.normal, block)
    })
}
