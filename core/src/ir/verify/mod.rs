//! The verifier. Every later phase trusts what it accepts, so it alone must distrust the caller.
//!
//! [`short_list`] and [`long_list`] check one instruction as it is appended. [`function`] checks
//! what only the whole shows, in the blocks that the entry reaches; the others are ignored here and
//! by every later phase.
//!
//! Most operands come from their own block or from the entry, and so are available whatever the
//! edges are. The builder sees that at once, and lists the instructions that need more.

mod types;

pub(super) use types::{WRONG_TYPES, has_long_list, long_list, short_list};

use super::analysis::{Cfg, Dominators};
use super::{Block, BlockData, Function, Inst, Opcode, Size, TailCall, Value};
use crate::arena::{List, Region};
use crate::error::{Fault, Result};
use crate::support::sort_by;
use crate::{ensure, fault};

const NOT_DOMINATED: Fault = fault!(
    Invalid,
    "a value is used where its definition may not have run"
);

/// The instructions that the builder has left for [`function`] to check.
pub(super) struct Doubts<'a> {
    listed: List<'a, Value>,
    includes_everything: bool,
}

impl<'a> Doubts<'a> {
    pub fn new(region: Region<'a>) -> Self {
        Self {
            listed: List::new(region),
            includes_everything: false,
        }
    }

    pub fn add(&mut self, instruction: Value) -> Result {
        self.listed.push(instruction).map(drop)
    }

    pub fn include_everything(&mut self) {
        self.includes_everything = true;
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && !self.includes_everything
    }

    fn get(&self, position: usize, function: &Function<'_>) -> Option<Value> {
        if self.includes_everything {
            (position < function.value_count()).then_some(Value(position as u32))
        } else {
            self.listed.get(position).copied()
        }
    }

    pub const fn most_bytes(size: Size) -> u64 {
        List::<Value>::most_bytes(size.instructions as u64)
    }
}

#[inline]
pub(super) fn is_required_tail_call(function: &Function<'_>, inst: &Inst) -> bool {
    inst.opcode() == Opcode::Call && function.call_site(inst).tail == TailCall::Required
}

struct Checker<'f, 'a, 's> {
    function: &'f Function<'a>,
    cfg: &'f Cfg<'f>,
    dominators: &'f Dominators<'f>,
    /// The block of each value that lies in the body of a reachable one, or ends it.
    homes: &'s [Block],
    /// For each block, the latest block with phis that it is known to precede.
    precedes: &'s mut [Block],
    scratch: Region<'s>,
}

/// After a failure, `culprit` is the instruction at fault, if there is one.
#[inline(never)]
pub(super) fn function(
    function: &Function<'_>,
    cfg: &Cfg<'_>,
    dominators: &Dominators<'_>,
    doubts: &Doubts<'_>,
    scratch: Region<'_>,
    culprit: &mut Option<Value>,
) -> Result {
    let homes = scratch.filled(function.value_count(), Block::NONE)?;
    for &block in cfg.order {
        let BlockData {
            start, terminator, ..
        } = *function.block(block);
        ensure!(
            terminator != Value::NONE,
            Invalid,
            "a block does not end in a terminator"
        );
        // In a function that is being built, the terminator follows the body.
        homes[start as usize..terminator.index() + 1].fill(block);
    }
    let mut checker = Checker {
        function,
        cfg,
        dominators,
        homes,
        precedes: scratch.filled(function.block_count(), Block::NONE)?,
        scratch,
    };
    for user in (0..).map_while(|position| doubts.get(position, function)) {
        checker
            .instruction(user)
            .inspect_err(|_| *culprit = Some(user))?;
    }
    Ok(())
}

/// The most bytes that [`function`] takes.
pub(super) const fn most_bytes(size: Size) -> u64 {
    Region::bytes_for::<Block>(size.most_values())
        + Region::bytes_for::<Block>(size.blocks as u64)
        + Region::bytes_for::<Value>(size.operands as u64)
}

impl Checker<'_, '_, '_> {
    fn instruction(&mut self, user: Value) -> Result {
        let function = self.function;
        let inst = &function.insts[user.index()];
        if inst.opcode() == Opcode::Phi {
            return self.phi(inst);
        }
        let block = self.homes[user.index()];
        if block == Block::NONE {
            return Ok(());
        }
        if inst.opcode() == Opcode::Switch {
            self.scratch
                .nested(|scratch| distinct_cases(function, inst, scratch))?;
        }
        for &operand in function.operands(inst) {
            if !self.is_available(operand, block, user) {
                return Err(NOT_DOMINATED);
            }
        }
        if is_required_tail_call(function, inst) {
            required_tail_call(function, user, inst, function.block(block).terminator)?;
        }
        Ok(())
    }

    /// Whether `value` has been made on every path to `user`, in `block`. Without a user, it is on
    /// every path to the end of the block.
    #[cfg_attr(feature = "speed", inline(always))]
    fn is_available(&self, value: Value, block: Block, user: Value) -> bool {
        let Some(&home) = self.homes.get(value.index()) else {
            return true;
        };
        let dominates = |home: Block| self.dominators.dominates(home, block);
        if home != Block::NONE && dominates(home) && (home != block || value < user) {
            return true;
        }
        let inst = &self.function.insts[value.index()];
        if inst.opcode() != Opcode::Phi {
            return inst.is_floating();
        }
        // The phis of variables lie in no body.
        let home = inst.as_phi().block;
        self.cfg.position(home).is_some() && dominates(home)
    }

    fn phi(&mut self, phi: &Inst) -> Result {
        let block = phi.as_phi().block;
        if self.cfg.position(block).is_none() {
            return Ok(());
        }
        self.scratch.burn(self.function.incoming(phi).len())?;
        for predecessor in self.cfg.predecessors(block) {
            self.precedes[predecessor.index()] = block;
        }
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
                self.precedes[edge.block.index()] == block,
                Invalid,
                "a phi names a block that does not lead to it"
            );
            let agree = edges
                .iter()
                .all(|other| is_same(self.function, other.value, edge.value));
            ensure!(agree, Invalid, "a phi has two values for one block");
            if !self.is_available(edge.value, edge.block, Value::NONE) {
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
#[inline]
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
