//! The verifier. Every later phase trusts what it accepts, so it alone must distrust the caller.
//!
//! [`instruction`] checks one instruction as it is appended. [`function`] checks what only the
//! whole shows, in the blocks that the entry reaches; the others are ignored here and by every
//! later phase.

mod types;

pub(crate) use types::instruction;

use super::analysis::{Cfg, Dominators};
use super::{Block, Error, Function, Inst, Opcode, Phase, TailCall, Value};
use crate::arena::Region;
use crate::error::{Fault, Result};
use crate::support::sort_by;
use crate::{ensure, fault};

const NOT_DOMINATED: Fault = fault!(
    Invalid,
    "a value is used where its definition may not have run"
);

pub(super) fn function(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    scratch: Region<'_>,
) -> Result<(), Error> {
    let mut culprit = Value::NONE;
    let outcome = check(function, cfg, dominators, scratch, &mut culprit);
    outcome.map_err(|fault| match fault.during(Phase::Build) {
        error if culprit == Value::NONE => error,
        error => error.at(culprit),
    })
}

struct Checker<'f, 'a, 's> {
    function: &'f Function<'a>,
    cfg: &'f Cfg<'f>,
    dominators: &'f Dominators<'f>,
    /// The block of each value that the walk has passed.
    homes: &'s mut [Block],
}

/// Keeps `culprit` at the instruction being checked.
fn check(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    scratch: Region<'_>,
    culprit: &mut Value,
) -> Result {
    let homes = scratch.filled(function.value_count(), Block::NONE)?;
    let mut checker = Checker {
        function,
        cfg,
        dominators,
        homes,
    };
    for &block in checker.cfg.order {
        checker.block(block, scratch, culprit)?;
    }
    *culprit = Value::NONE;
    // For each block, the latest block with phis that it is known to precede.
    let precedes = scratch.filled(function.block_count(), Block::NONE)?;
    for &block in checker
        .cfg
        .order
        .iter()
        .filter(|&&block| function.block(block).first_phi != Value::NONE)
    {
        checker
            .cfg
            .predecessors(block)
            .iter()
            .for_each(|predecessor| precedes[predecessor.index()] = block);
        for (phi, inst) in function.phis(block) {
            scratch.burn(function.incoming(&inst).len())?;
            *culprit = phi;
            checker.phi(block, &inst, precedes)?;
        }
    }
    Ok(())
}

impl Checker<'_, '_, '_> {
    fn block(&mut self, block: Block, scratch: Region<'_>, culprit: &mut Value) -> Result {
        let function = self.function;
        let last = function.block(block).terminator;
        let terminator = function.terminator(block);
        *culprit = Value::NONE;
        ensure!(
            last != Value::NONE,
            Invalid,
            "a block does not end in a terminator"
        );
        function
            .phis(block)
            .for_each(|(phi, _)| self.homes[phi.index()] = block);
        for (value, inst) in function.body(block) {
            *culprit = value;
            self.check_uses(&inst, block)?;
            self.homes[value.index()] = block;
            if inst.opcode() == Opcode::Call && function.call_site(&inst).tail == TailCall::Required
            {
                required_tail_call(function, value, &inst, last)?;
            }
        }
        *culprit = last;
        if terminator.opcode() == Opcode::Switch {
            scratch.nested(|scratch| distinct_cases(function, &terminator, scratch))?;
        }
        self.check_uses(&terminator, block)
    }

    #[cfg_attr(feature = "speed", inline(always))]
    fn check_uses(&self, inst: &Inst, block: Block) -> Result {
        for &operand in self.function.operands(inst) {
            if !self.is_available(operand, block) {
                return Err(NOT_DOMINATED);
            }
        }
        Ok(())
    }

    /// Whether `value` has been made on every path to where the walk is, or has been, in `block`.
    #[cfg_attr(feature = "speed", inline(always))]
    fn is_available(&self, value: Value, block: Block) -> bool {
        match self.homes.get(value.index()) {
            None => true,
            Some(&Block::NONE) => {
                let inst = self.function.inst(value);
                inst.is_floating() && inst.opcode() != Opcode::Phi
            }
            Some(&home) => home == block || self.dominators.dominates(home, block),
        }
    }

    fn phi(&self, block: Block, phi: &Inst, precedes: &[Block]) -> Result {
        ensure!(
            block != Function::ENTRY,
            Invalid,
            "the entry block has a phi"
        );
        let mut covered = 0;
        for edges in self
            .function
            .incoming(phi)
            .chunk_by(|one, other| one.block == other.block)
        {
            let edge = edges[0];
            if self.cfg.position(edge.block).is_none() {
                continue;
            }
            ensure!(
                precedes[edge.block.index()] == block,
                Invalid,
                "a phi names a block that does not lead to it"
            );
            let agree = edges
                .iter()
                .all(|other| is_same(self.function, other.value, edge.value));
            ensure!(agree, Invalid, "a phi has two values for one block");
            if !self.is_available(edge.value, edge.block) {
                return Err(NOT_DOMINATED);
            }
            covered += 1;
        }
        ensure!(
            covered == self.cfg.predecessors(block).len(),
            Invalid,
            "a phi lacks a value for a block that leads to it"
        );
        Ok(())
    }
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

fn required_tail_call(function: &Function<'_>, call: Value, inst: &Inst, last: Value) -> Result {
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

fn distinct_cases(function: &Function<'_>, switch: &Inst, scratch: Region<'_>) -> Result {
    let cases = function.cases(switch);
    scratch.burn(cases.len())?;
    let values = scratch.generated(cases.len(), |index| cases[index].value)?;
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
