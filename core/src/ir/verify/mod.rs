//! The verifier. Every later phase trusts what it accepts, so it alone must distrust the caller.
//!
//! [`short_list`] and [`long_list`] check one instruction as it is appended. [`function`] checks
//! what only the whole shows, in the blocks that the entry reaches; the others are ignored here and
//! by every later phase.
//!
//! Most operands come from their own block or from the entry, and so are available whatever the
//! edges are. The builder sees that at once, and lists the instructions that need more.

mod exceptions;
mod special;
mod types;

pub(super) use types::{WRONG_TYPES, has_long_list, long_list, short_list};

use special::{covers_predecessors, distinct_cases, required_tail_call};

use super::analysis::{Cfg, Dominators};
use super::{Block, BlockData, Edge, Function, Inst, Opcode, Size, TailCall, Value};
use crate::arena::{List, Region};
use crate::ensure;
use crate::error::Result;

/// The instructions that the builder has left for [`function`] to check.
pub(super) struct Doubts<'a> {
    listed: List<'a, Value>,
    includes_everything: bool,
    /// The rule of each kind that the function has. A program that never builds such an instruction
    /// does not link its rule.
    rules: [Option<Rule>; 3],
}

type Rule = fn(&mut Checker<'_, '_, '_>, Value, Block) -> Result;

/// The instructions that have a rule beyond their types and the dominance of their operands.
#[derive(Clone, Copy)]
pub(super) enum Special {
    /// One that the caller made. Those of variables are right by construction.
    Phi,
    Switch,
    RequiredTailCall,
}

impl Special {
    #[inline]
    fn of(function: &Function<'_>, inst: &Inst) -> Option<Self> {
        match inst.opcode() {
            Opcode::Phi => Some(Self::Phi),
            Opcode::Switch => Some(Self::Switch),
            Opcode::Call if function.call_site(inst).tail == TailCall::Required => {
                Some(Self::RequiredTailCall)
            }
            _ => None,
        }
    }
}

impl<'a> Doubts<'a> {
    pub fn new(region: Region<'a>) -> Self {
        Self {
            listed: List::new(region),
            includes_everything: false,
            rules: [None; 3],
        }
    }

    pub fn add(&mut self, instruction: Value) -> Result {
        self.listed.push(instruction).map(drop)
    }

    /// Adds an `instruction` of this `kind`, and passes it on.
    #[inline(always)]
    pub fn add_special(&mut self, instruction: Value, kind: Special) -> Result<Value> {
        self.rules[kind as usize] = Some(match kind {
            Special::Phi => covers_predecessors,
            Special::Switch => distinct_cases,
            Special::RequiredTailCall => required_tail_call,
        });
        // Appending it may have added it already, for the sake of an operand.
        if self.listed.iter().next_back() != Some(instruction) {
            self.add(instruction)?;
        }
        Ok(instruction)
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
            .instruction(user, doubts)
            .inspect_err(|_| *culprit = Some(user))?;
    }
    if function.has_landing_pads() {
        exceptions::check(&checker, culprit)?;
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
    fn instruction(&mut self, user: Value, doubts: &Doubts<'_>) -> Result {
        let function = self.function;
        let inst = &function.insts[user.index()];
        let is_phi = inst.opcode() == Opcode::Phi;
        let block = if is_phi {
            inst.as_phi().block
        } else {
            self.homes[user.index()]
        };
        if block == Block::NONE || self.cfg.position(block).is_none() {
            return Ok(());
        }
        let inputs = if is_phi { function.incoming(inst) } else { &[] };
        self.scratch.burn(inputs.len())?;
        if let Some(kind) = Special::of(function, inst)
            && let Some(rule) = doubts.rules[kind as usize]
        {
            rule(self, user, block)?;
        }
        let is_sound = |edge: &Edge| {
            self.cfg.position(edge.block).is_none()
                || self.is_available(edge.value, edge.block, Value::NONE)
        };
        let is_available = |&operand: &Value| self.is_available(operand, block, user);
        ensure!(
            inputs.iter().all(is_sound) && function.operands(inst).iter().all(is_available),
            Invalid,
            "a value is used where its definition may not have run"
        );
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
}
