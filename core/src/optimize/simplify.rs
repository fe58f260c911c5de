//! The main pass: one walk down the dominator tree, which folds each instruction, looks for an
//! earlier one that does the same, and decides branches.
//!
//! Whatever dominates an instruction has been simplified before it, so one visit does the work of
//! several passes. The tables of values, of [facts](super::facts) and of
//! [memory](super::forward) hold only what dominates the current block. A branch that is decided
//! becomes a jump at once, and phis ignore the edges that have gone.

use super::facts::{Comparison, Facts};
use super::fold::Folded;
use super::forward::Memory;
use super::graph::Graph;
use super::induction;
use super::range::Range;
use super::scoped::ScopedTable;
use crate::arena::Region;
use crate::error::Result;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, Inst, Opcode, Shape, TwoWay, Value};
use crate::support::{SPEED, mix};

/// The most times that one instruction is rewritten in one walk.
const MOST_REWRITES: usize = 6;
/// Any more phis of one block wait for the next walk.
const MOST_REPLACED_PHIS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Visit {
    Awaited,
    Done,
    Unreachable,
}

pub(super) struct Simplifier<'p, 'g, 'a, 's> {
    pub graph: &'p mut Graph<'g, 'a>,
    pub facts: Facts<'s>,
    /// The instruction that is being simplified.
    pub current: Value,
    /// The pure instructions and the phis, by what they compute.
    computed: ScopedTable<'s, Value>,
    memory: Memory<'s>,
    visits: &'s mut [Visit],
    cfg: &'p Cfg<'p>,
    dominators: &'p Dominators<'p>,
}

pub(super) fn run(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let dominators = &Dominators::new(graph, cfg, scratch)?;
    let preorder = dominators.preorder(cfg, scratch)?;
    let mut simplifier = Simplifier {
        facts: Facts::new(preorder.len(), scratch)?,
        current: Value::NONE,
        computed: ScopedTable::new(graph.value_count() / 4, scratch)?,
        memory: Memory::new(graph, cfg, scratch)?,
        visits: scratch.filled(graph.block_count(), Visit::Awaited)?,
        graph,
        cfg,
        dominators,
    };
    preorder
        .iter()
        .try_for_each(|&block| simplifier.block(block))
}

impl Simplifier<'_, '_, '_, '_> {
    /// Whether control may still go from `predecessor` to `block`.
    fn leads(&self, predecessor: Block, block: Block) -> bool {
        let terminator = self.graph.terminator(predecessor);
        self.visits[predecessor.index()] != Visit::Unreachable
            && (terminator.opcode() != Opcode::Jump || terminator.jump_target() == block)
    }

    fn block(&mut self, block: Block) -> Result {
        let mut entries = (self.cfg.predecessors(block).iter().copied())
            .filter(|&from| !self.dominators.dominates(block, from) && self.leads(from, block));
        let (entry, other_entry) = (entries.next(), entries.next());
        if entry.is_none() && block != Function::ENTRY {
            self.visits[block.index()] = Visit::Unreachable;
            return Ok(());
        }
        self.visits[block.index()] = Visit::Done;
        let subtree = self.dominators.subtree(block);
        self.facts.enter(subtree);
        self.computed.enter(subtree);
        self.memory.enter(block, subtree);

        let entry = entry.filter(|_| other_entry.is_none());
        // In irreducible flow, the walk may not have been there yet.
        let entry = entry.filter(|entry| self.visits[entry.index()] == Visit::Done);
        if let Some((condition, truth)) = entry.and_then(|from| self.graph.edge_test(from, block)) {
            self.facts.learn(self.graph, condition, truth)?;
        }
        self.phis(block, entry)?;
        let mut cursor = self.graph.cursor(block);
        while let Some((value, _)) = cursor.next(self.graph) {
            self.current = value;
            self.instruction(block, value)?;
            self.graph.status?;
        }
        Ok(())
    }

    /// `entry` is the one block that leads here from outside any loop that `block` heads.
    fn phis(&mut self, block: Block, entry: Option<Block>) -> Result {
        let mut replacements = heapless::Vec::<_, MOST_REPLACED_PHIS>::new();
        let mut next = self.graph.block(block).first_phi;
        while let Some((phi, inst)) = self.graph.next_phi(&mut next) {
            if let Some(same) = self.phi(block, phi, &inst)? {
                _ = replacements.push((phi, same));
            } else if let Some(entry) = entry {
                induction::learn(self.graph, &mut self.facts, self.dominators, phi, entry)?;
            }
        }
        if !replacements.is_empty() {
            let mut replacements = replacements.iter().peekable();
            self.graph.replace_phis(block, &mut |_, phi| {
                Some(replacements.next_if(|(old, _)| *old == phi)?.1)
            });
        }
        Ok(())
    }

    /// A value that does as well as `phi`, if there is one. Otherwise this notes its range.
    fn phi(&mut self, block: Block, phi: Value, inst: &Inst) -> Result<Option<Value>> {
        let span = inst.as_phi().incoming;
        let mut hash = block.0;
        let mut only = None;
        let mut are_same = true;
        let mut undefined = None;
        let mut range: Option<Range> = None;
        for position in 0..self.graph.edges[span].len() {
            let edge = self.graph.edges[span][position];
            let input = self.graph.resolve(edge.value);
            self.graph.edges[span][position].value = input;
            hash = mix(hash, input.0);
            if input == phi || !self.leads(edge.block, block) {
                continue;
            }
            if let Some(more) = self.facts.range(self.graph, input) {
                range = Some(range.map_or(more, |range| range.union(&more)));
            }
            if self.graph.inst(input).opcode() == Opcode::Undef {
                undefined = Some(input);
            } else {
                are_same &= only.replace(input).is_none_or(|earlier| earlier == input);
            }
        }
        // An undefined input may as well be the other, if that is available on its edge too.
        let is_available = |value| match self.graph.home(value) {
            Block::NONE => true,
            home => home != block && self.dominators.dominates(home, block),
        };
        if are_same && (undefined.is_none() || only.is_none_or(is_available)) {
            return Ok(only.or(undefined));
        }
        let graph = &*self.graph;
        let twin = self.computed.find(hash, &mut |&earlier| {
            let earlier = graph.inst(earlier);
            earlier.opcode() == Opcode::Phi
                && earlier.as_phi().block == block
                && graph.incoming(&earlier) == graph.incoming(inst)
        });
        if twin.is_none() {
            self.computed.insert(hash, phi)?;
            range
                .map(|range| self.facts.define(phi, &range))
                .transpose()?;
        }
        Ok(twin)
    }

    /// What an instruction here should use for `operand`.
    fn best_for(&mut self, operand: Value) -> Value {
        let operand = self.graph.resolve(operand);
        let Some(number) = self.facts.number(operand) else {
            return operand;
        };
        match self.graph.type_of(operand) {
            // Alias analysis knows more of a pointer than of the address that it equals.
            ty if ty.is_pointer() && number != 0 => operand,
            ty => self.graph.constant(ty, number),
        }
    }

    fn instruction(&mut self, block: Block, value: Value) -> Result {
        let mut inst = self.graph.insts[value.index()];
        if inst.opcode() == Opcode::Result {
            return Ok(());
        }
        for position in 0..self.graph.operands(&inst).len() {
            let old = self.graph.operands(&inst)[position];
            if SPEED && old.is_inline() {
                continue;
            }
            let new = self.best_for(old);
            if new != old {
                self.graph.operands_mut(value)[position] = new;
            }
        }
        self.graph.status?;
        inst = self.graph.insts[value.index()];
        match inst.opcode() {
            Opcode::Branch => self.branch(block, inst.as_branch()),
            Opcode::Switch => self.switch(block, &inst),
            Opcode::TrapIf if inst.operand(0) == Value::FALSE => self.graph.remove(value),
            Opcode::TrapIf => self.facts.learn(self.graph, inst.operand(0), false)?,
            _ if self.graph.is_movable(&inst) => {
                if let Some(same) = self.pure(value, inst)? {
                    self.graph.replace(value, same);
                }
            }
            _ => self.memory.visit(self.graph, self.cfg, value, &inst)?,
        }
        Ok(())
    }

    /// A value that does as well as the pure instruction `value`, if there is one.
    fn pure(&mut self, value: Value, mut inst: Inst) -> Result<Option<Value>> {
        for _ in 0..MOST_REWRITES {
            let folded = self.fold(&inst);
            self.graph.status?;
            match folded {
                None => break,
                Some(Folded::Value(same)) => return Ok(Some(same)),
                Some(Folded::Inst(simpler)) => inst = simpler,
            }
        }
        self.graph.insts[value.index()] = inst;
        let range = self.facts.infer(self.graph, &inst);
        if let Some(number) = range.and_then(|range| range.number()) {
            return Ok(Some(self.graph.constant(inst.ty(), number)));
        }
        let Some(earlier) = self.find(&inst) else {
            self.computed.insert(digest(&inst), value)?;
            range
                .map(|range| self.facts.define(value, &range))
                .transpose()?;
            return Ok(self.opposite_of_known(&inst));
        };
        if let Some(range) = range {
            // More may be known of the operands by now. What rests on this one's own flags is not
            // true of the earlier one.
            if self.graph.inst(earlier).detail() == inst.detail() {
                self.facts.narrow(self.graph, earlier, range)?;
            }
        }
        Ok(Some(earlier))
    }

    /// The result of a comparison whose opposite has been tested.
    fn opposite_of_known(&mut self, inst: &Inst) -> Option<Value> {
        let mut opposite = *inst;
        opposite.set_detail(Comparison::of(inst, false)?.condition as u32);
        let known = self.find(&opposite)?;
        let truth = self.facts.number(known)?;
        Some(self.graph.constant(inst.ty(), truth ^ 1))
    }

    /// An instruction before this point that computes what `inst` does, and promises no more.
    fn find(&mut self, inst: &Inst) -> Option<Value> {
        let graph = &*self.graph;
        let flags = flag_bits(inst);
        let earlier = self.computed.find(digest(inst), &mut |&earlier| {
            let earlier = graph.inst(earlier);
            let is_weaker = earlier.detail() & flags & !inst.detail() == 0;
            canonical(&earlier) == canonical(inst) && (is_weaker || inst.opcode() == Opcode::PtrAdd)
        })?;
        // No fact rests on the flag of a `PtrAdd`, so it can be taken back.
        let found = &mut self.graph.insts[earlier.index()];
        found.set_detail(found.detail() & (inst.detail() | !flags));
        Some(earlier)
    }

    /// The value of the pure `inst`, which is added before the current instruction if it is new.
    pub fn value_of(&mut self, inst: Inst) -> Value {
        if let Some(earlier) = self.find(&inst) {
            return earlier;
        }
        let value = self.graph.insert(inst, self.current);
        if self.graph.status.is_ok() {
            self.graph.status = self.computed.insert(digest(&inst), value);
        }
        value
    }

    fn branch(&mut self, block: Block, branch: TwoWay) {
        let TwoWay {
            condition,
            if_true,
            if_false,
        } = branch;
        if let Some(truth) = self.graph.number(condition) {
            (self.graph).jump(block, if truth != 0 { if_true } else { if_false });
        } else if let Some((inverse, 1)) = self.graph.with_number(condition, Opcode::Xor) {
            self.graph.insts[self.current.index()] = Inst::branch(inverse, if_false, if_true);
            let taken = &mut self.graph.blocks[block.index()].taken;
            *taken = taken.wrapping_neg();
        }
    }

    fn switch(&mut self, block: Block, switch: &Inst) {
        if let Some(number) = self.graph.number(switch.operand(0)) {
            self.graph.jump(block, self.graph.case_for(switch, number));
        }
    }
}

impl Graph<'_, '_> {
    /// The condition that is tested on the way from `from` to its successor `to`, and its outcome.
    pub fn edge_test(&self, from: Block, to: Block) -> Option<(Value, bool)> {
        let terminator = self.terminator(from);
        let branch = terminator.as_branch();
        (terminator.opcode() == Opcode::Branch && branch.if_true != branch.if_false)
            .then_some((branch.condition, branch.if_true == to))
    }

    /// Where a `switch` on at most 64 bits goes for `number`.
    pub fn case_for(&self, switch: &Inst, number: u64) -> Block {
        let mut cases = self.cases(switch).iter();
        let case = cases.find(|case| self.number(case.value) == Some(number));
        case.map_or(switch.as_switch().default, |case| case.block)
    }
}

/// The bits of the detail that are promises, and do not change what is computed.
fn flag_bits(inst: &Inst) -> u32 {
    use Shape::*;
    match inst.opcode().shape() {
        IntUnary | IntBinary | FloatUnary | FloatBinary | Cast => u32::MAX,
        _ if inst.opcode() == Opcode::PtrAdd => Inst::NO_WRAP,
        _ => 0,
    }
}

/// `inst` without its promises, and with operands that commute in order.
fn canonical(inst: &Inst) -> Inst {
    let detail = inst.detail() & !flag_bits(inst);
    let mut operands = [inst.operand(0), inst.operand(1)];
    if inst.opcode().is_commutative() && inst.ty().is_int() && operands[0] > operands[1] {
        operands.reverse();
    }
    Inst::with_operands(inst.opcode(), inst.ty(), &operands, detail)
}

fn digest(inst: &Inst) -> u32 {
    canonical(inst).digest()
}
