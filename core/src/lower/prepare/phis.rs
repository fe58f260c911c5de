//! Removes the phis that choose between equal values, or that repeat another phi of their block.
//!
//! Each would take a register and moves of its own. Optimizers leave some behind, and
//! [`dispatch`](super::dispatch) makes many.
//!
//! Phis in a loop are often equal only if each other's inputs are, so this is optimistic value
//! numbering: an input that has no number yet is taken to agree with the rest, and the phis are
//! numbered again until nothing changes. If that takes too many rounds, all stay.

use crate::error::Result;
use crate::ir::{Binary, Block, Function, Inst, IntCondition, Opcode, Value};
use crate::support::mix;

/// These two keep the time linear. The second is how many phis of a block are remembered by hash.
const MOST_ROUNDS: u32 = 8;
const REMEMBERED: usize = 64;

/// The number of a phi that no round has reached.
const UNKNOWN: Value = Value::NONE;

struct Numbering<'s> {
    /// For each value, the one that stands for it.
    leaders: &'s mut [Value],
    /// Phis that stand for themselves, each with the visit to its block that found it.
    remembered: &'s mut [(Value, u32)],
    visit: u32,
}

pub(super) fn remove_redundant(function: &mut Function<'_>) -> Result {
    let blocks = (0..function.block_count() as u32).map(Block);
    if blocks
        .clone()
        .all(|block| function.block(block).first_phi == Value::NONE)
    {
        return Ok(());
    }
    function.region.scratch(|scratch| {
        let mut numbering = Numbering {
            leaders: scratch.generated(function.value_count(), |index| Value(index as u32))?,
            remembered: scratch.filled(REMEMBERED, (Value::NONE, 0))?,
            visit: 0,
        };
        for (phi, _) in blocks.clone().flat_map(|block| function.phis(block)) {
            numbering.leaders[phi.index()] = UNKNOWN;
        }
        for _ in 0..MOST_ROUNDS {
            match numbering.round(function)? {
                Outcome::AllDiffer => break,
                Outcome::Changed => {}
                Outcome::Settled if !numbering.is_flat() => break,
                Outcome::Settled => {
                    scratch.burn(function.value_count())?;
                    blocks.for_each(|block| numbering.unlink(function, block));
                    function.replace_values(|value| numbering.stand_in(value));
                    break;
                }
            }
        }
        Ok(())
    })
}

/// Gives a phi the value that a branch has just found equal to its constant input. That value is
/// often in the phi's register already, where the constant would take an instruction.
///
/// It must run before any block is split, since it takes each block for its own origin.
pub(super) fn reuse_tested_values(function: &mut Function<'_>) -> Result {
    for block in (0..function.block_count() as u32).map(Block) {
        let Some((tested, constant, successor)) = equality_on_edge(function, block) else {
            continue;
        };
        let mut next = function.block(successor).first_phi;
        while next != Value::NONE {
            function.region.burn(1)?;
            let phi = function.inst(next).as_phi();
            next = phi.next;
            for edge in function
                .edges_from(phi.incoming, block)
                .take_while(|edge| edge.value == constant)
            {
                edge.value = tested;
            }
        }
    }
    Ok(())
}

/// A value, a constant, and the successor of `block` on the way to which they are equal. The value
/// is a phi or the result of a call, since a comparison may read another straight from memory.
fn equality_on_edge(function: &Function<'_>, block: Block) -> Option<(Value, Value, Block)> {
    let terminator = function.terminator(block);
    (terminator.opcode() == Opcode::Branch).then_some(())?;
    let branch = terminator.as_branch();
    let test = function.inst(branch.condition);
    (test.opcode() == Opcode::ICmp && branch.if_true != branch.if_false).then_some(())?;
    let Binary { left, right } = test.as_binary();
    let successor = match IntCondition::from_raw(test.detail()) {
        IntCondition::Eq => branch.if_true,
        IntCondition::Ne => branch.if_false,
        _ => return None,
    };
    let is_in_register = matches!(function.inst(left).opcode(), Opcode::Phi | Opcode::Call);
    (is_in_register && function.small_constant(right).is_some()).then_some((left, right, successor))
}

enum Outcome {
    /// Later rounds could only tell more phis apart.
    AllDiffer,
    Changed,
    Settled,
}

impl Numbering<'_> {
    fn leader(&self, value: Value) -> Value {
        self.leaders.get(value.index()).copied().unwrap_or(value)
    }

    /// A phi that is still unknown at the end is one that nothing reaches. It stays.
    fn stand_in(&self, value: Value) -> Value {
        Some(self.leader(value))
            .filter(|&leader| leader != UNKNOWN)
            .unwrap_or(value)
    }

    /// Whether each leader stands for itself. Only unreachable cycles of phis can settle otherwise.
    fn is_flat(&self) -> bool {
        self.leaders
            .iter()
            .all(|&leader| self.leader(leader) == leader)
    }

    fn round(&mut self, function: &Function<'_>) -> Result<Outcome> {
        let mut has_changed = false;
        let mut all_differ = true;
        for block in (0..function.block_count() as u32).map(Block) {
            self.visit += 1;
            for (phi, inst) in function.phis(block) {
                function.region.burn(function.incoming(&inst).len())?;
                let leader = self.number(function, phi, &inst);
                has_changed |= core::mem::replace(&mut self.leaders[phi.index()], leader) != leader;
                all_differ &= leader == phi;
            }
        }
        Ok(match (all_differ, has_changed) {
            (true, _) => Outcome::AllDiffer,
            (_, true) => Outcome::Changed,
            _ => Outcome::Settled,
        })
    }

    /// The one value that all inputs of `phi` are, or an earlier phi with the same inputs, or itself.
    fn number(&mut self, function: &Function<'_>, phi: Value, inst: &Inst) -> Value {
        let edges = function.incoming(inst);
        let inputs = edges.iter().map(|edge| self.leader(edge.value));
        let mut known = inputs.clone().filter(|&input| input != UNKNOWN);
        let first = known.next().unwrap_or(UNKNOWN);
        if known.all(|input| input == first) {
            return first;
        }
        let hash = inputs.clone().fold(0, |hash, input| mix(hash, input.0));
        let place = (hash >> 16) as usize % REMEMBERED;
        let (earlier, visit) = self.remembered[place];
        if visit == self.visit {
            let other = function.inst(earlier);
            let others = function
                .incoming(&other)
                .iter()
                .map(|edge| (edge.block, self.leader(edge.value)));
            if other.ty() == inst.ty() && others.eq(edges.iter().map(|edge| edge.block).zip(inputs))
            {
                return earlier;
            }
        }
        self.remembered[place] = (phi, self.visit);
        phi
    }

    /// Takes out the phis of `block` for which another value stands.
    fn unlink(&self, function: &mut Function<'_>, block: Block) {
        let mut last_kept = Value::NONE;
        let mut next = function.block(block).first_phi;
        while next != Value::NONE {
            let phi = next;
            next = function.inst(phi).as_phi().next;
            if self.stand_in(phi) == phi {
                last_kept = phi;
                continue;
            }
            function.insts[phi.index()] = Inst::NOP;
            function.unlink_phi(block, last_kept, next);
        }
    }
}
