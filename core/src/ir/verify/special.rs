//! The rules for phis, switches and required tail calls, which look beyond one instruction.

use super::Checker;
use crate::ensure;
use crate::error::Result;
use crate::ir::{Block, Function, Opcode, Value};
use crate::support::sort_by;

/// A phi has one value for each predecessor of its block.
pub(super) fn covers_predecessors(
    checker: &mut Checker<'_, '_, '_>,
    phi: Value,
    block: Block,
) -> Result {
    let Checker { function, cfg, .. } = *checker;
    ensure!(
        block != Function::ENTRY,
        Invalid,
        "the entry block has a phi"
    );
    for predecessor in cfg.predecessors(block) {
        checker.precedes[predecessor.index()] = block;
    }
    let mut covered = 0;
    let inputs = function.incoming(&function.insts[phi.index()]);
    for edges in inputs.chunk_by(|one, other| one.block == other.block) {
        let edge = edges[0];
        if cfg.position(edge.block).is_none() {
            continue;
        }
        ensure!(
            checker.precedes[edge.block.index()] == block,
            Invalid,
            "a phi names a block that does not lead to it"
        );
        let agree = edges[1..]
            .iter()
            .all(|other| is_same(function, other.value, edge.value));
        ensure!(agree, Invalid, "a phi has two values for one block");
        covered += 1;
    }
    ensure!(
        covered == cfg.predecessors(block).len(),
        Invalid,
        "a phi lacks a value for a block that leads to it"
    );
    Ok(())
}

/// Whether two values are one, or equal constants.
fn is_same(function: &Function<'_>, one: Value, other: Value) -> bool {
    one == other || {
        let one = function.inst(one);
        let other = function.inst(other);
        match (one.opcode(), other.opcode()) {
            (Opcode::Const, Opcode::Const) => {
                one.bits() == other.bits()
                    && function.wide_words(&one) == function.wide_words(&other)
            }
            (opcode, _) => {
                matches!(
                    opcode,
                    Opcode::Undef | Opcode::Global | Opcode::BlockAddress
                ) && one == other
            }
        }
    }
}

pub(super) fn required_tail_call(
    checker: &mut Checker<'_, '_, '_>,
    call: Value,
    block: Block,
) -> Result {
    let function = checker.function;
    let inst = &function.insts[call.index()];
    let last = function.block(block).terminator;
    let count = function
        .signature_of(function.call_site(inst))
        .results
        .len() as u32;
    let is_last =
        (call.0 + count.max(1)..last.0).all(|index| function.inst(Value(index)).is_floating());
    let terminator = function.inst(last);
    let returns_results = terminator.opcode() == Opcode::Return
        && function
            .operands(&terminator)
            .iter()
            .map(|value| value.0)
            .eq(call.0..call.0 + count);
    ensure!(
        is_last && returns_results,
        Invalid,
        "a required tail call is not followed by a return of its results"
    );
    Ok(())
}

pub(super) fn distinct_cases(checker: &mut Checker<'_, '_, '_>, switch: Value, _: Block) -> Result {
    let function = checker.function;
    let cases = function.cases(&function.insts[switch.index()]);
    checker.scratch.burn(cases.len())?;
    checker.scratch.nested(|scratch| {
        all_differ(
            function,
            scratch.generated(cases.len(), |index| cases[index].value)?,
        )
    })
}

fn all_differ(function: &Function<'_>, values: &mut [Value]) -> Result {
    // The constants have one type, so this is a total order. A hash in its place would let the
    // input choose collisions.
    sort_by(values, |&one, &other| {
        let [one, other] = [one, other].map(|value| function.inst(value));
        (one.bits(), function.wide_words(&one)) < (other.bits(), function.wide_words(&other))
    });
    let repeats = values
        .windows(2)
        .any(|pair| is_same(function, pair[0], pair[1]));
    ensure!(!repeats, Invalid, "a switch has two cases for one value");
    Ok(())
}
