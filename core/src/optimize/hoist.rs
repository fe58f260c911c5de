//! Moves what a loop does not change to a block before it.
//!
//! A hoisted value holds a register for the whole loop, and one too many is reloaded on each turn.
//! So the pass counts what the loop already keeps in registers. While some are spare, it hoists any
//! invariant that the rest of the loop uses. After that it hoists only those that cost more on each
//! turn than a reload would. What an instruction absorbs for nothing, such as a constant offset,
//! stays where it is.
//!
//! An instruction that may fault moves only if the first turn is certain to run it, and a trap only
//! if nothing before it has an effect either. Loops are taken from the inside out, and only the
//! innermost few levels, so each instruction is visited a few times.

use super::alias::{Aliases, Place, writes_memory};
use super::graph::Graph;
use super::loops::Nest;
use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::analysis::{Cfg, Dominators, Loop, LoopId};
use crate::ir::{Block, Inst, Opcode, Value};

const MOST_LEVELS: u32 = 4;
/// In a loop with more instructions that write memory, any load that is not read-only stays.
const MOST_WRITES: usize = 32;
/// The registers that are left for the values within one turn.
const TEMPORARIES: u32 = 3;
/// What an invariant must cost, in simple instructions, to be worth a spill slot.
const SPILLED_COST: u8 = 3;

/// What the current loop makes of a value.
#[derive(Clone, Copy)]
struct Mark {
    /// The loop that the rest is about.
    of: LoopId,
    role: Role,
    /// Of an invariant and those that it is computed from.
    cost: u8,
    /// Every turn runs it.
    is_regular: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// It comes from outside, and has been counted.
    Input,
    Invariant,
    /// An invariant that is used by something which stays in the loop.
    Wanted,
    Hoisted,
}

struct Hoister<'h, 's> {
    cfg: &'h Cfg<'h>,
    dominators: Dominators<'s>,
    nest: Nest<'s>,
    aliases: Aliases<'s>,
    marks: &'s mut [Mark],
    /// For each loop, the block that has been added before it.
    preheaders: &'s mut [Block],
    current: LoopId,
    /// The blocks of the current loop, with the new ones, and whether each is in no inner loop.
    blocks: List<'s, (Block, bool)>,
    writes: List<'s, Value>,
    invariants: List<'s, Value>,
}

pub(super) fn run(graph: &mut Graph<'_, '_>, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
    let nest = Nest::new(graph, cfg, scratch)?;
    let Some(nest) = nest.filter(|_| !graph.attributes.calls_returns_twice) else {
        return Ok(());
    };
    let unmarked = Mark {
        of: LoopId::NONE,
        role: Role::Input,
        cost: 0,
        is_regular: false,
    };
    let loops = nest.loops;
    let mut hoister = Hoister {
        cfg,
        dominators: Dominators::new(graph, cfg, scratch)?,
        nest,
        aliases: Aliases::new(graph, cfg, scratch)?,
        marks: scratch.filled(graph.value_count(), unmarked)?,
        preheaders: scratch.filled(loops.len(), Block::NONE)?,
        current: LoopId::NONE,
        blocks: List::new(scratch),
        writes: List::new(scratch),
        invariants: List::new(scratch),
    };
    for (position, own) in loops.iter().enumerate().rev() {
        hoister.current = LoopId(position as u32);
        if own.height <= MOST_LEVELS && hoister.list_blocks(graph, own)? {
            let spare = hoister.survey(graph, own)?;
            hoister.find_invariants(graph, own)?;
            if hoister.choose(graph, spare) {
                hoister.move_out(graph, own)?;
            }
        }
    }
    Ok(())
}

/// The bank of registers that `value` takes, and how many.
fn registers_of(graph: &Graph<'_, '_>, value: Value) -> (usize, u32) {
    let ty = graph.type_of(value);
    match ty.is_float() || ty.is_vector() {
        true => (1, 1),
        false => (0, graph.bytes_of(ty).div_ceil(graph.machine.word.bytes())),
    }
}

/// What `inst` costs on each turn, in simple instructions.
fn cost_of(graph: &Graph<'_, '_>, inst: &Inst) -> u8 {
    use Opcode::*;
    match inst.opcode() {
        ICmp | FCmp | Trunc | PtrToInt | IntToPtr | Freeze => 0,
        PtrAdd if graph.constant_step(inst).is_some() => 0,
        Mul => 2,
        Load => 1,
        _ if graph.is_speculatable(inst) => 1,
        _ => SPILLED_COST,
    }
}

impl Hoister<'_, '_> {
    fn mark(&mut self, value: Value) -> Option<&mut Mark> {
        (self.marks.get_mut(value.index())).filter(|mark| mark.of == self.current)
    }

    /// Gives `value` at least `role`, if it is an invariant.
    fn raise(&mut self, value: Value, role: Role) {
        if let Some(mark) = self.mark(value).filter(|mark| mark.role != Role::Input) {
            mark.role = mark.role.max(role);
        }
    }

    /// Returns whether the loop is only entered at its header, by edges that can be redirected.
    fn list_blocks(&mut self, graph: &Graph<'_, '_>, own: &Loop) -> Result<bool> {
        let header = self.nest.header(own);
        self.blocks.truncate(0);
        for position in own.header.index()..own.end.index() {
            let (block, innermost) = self.nest.order[position];
            if !self.dominators.dominates(header, block) {
                return Ok(false);
            }
            let inner = &self.nest.loops[innermost.index()];
            let preheader = self.preheaders[innermost.index()];
            if inner.header.index() == position && preheader != Block::NONE {
                self.blocks
                    .push((preheader, inner.parent == self.current))?;
            }
            self.blocks.push((block, innermost == self.current))?;
        }
        Ok(self.nest.can_redirect_entries(graph, self.cfg, own))
    }

    /// Lists the loop's writes. Returns how many registers of each bank it leaves spare.
    fn survey(&mut self, graph: &Graph<'_, '_>, own: &Loop) -> Result<[u32; 2]> {
        let mut taken = [0; 2];
        let mut take = |value| {
            let (bank, count) = registers_of(graph, value);
            taken[bank] += count;
        };
        graph
            .phis(self.nest.header(own))
            .for_each(|(phi, _)| take(phi));
        let mut has_call = false;
        self.writes.truncate(0);
        for (block, _) in self.blocks.iter() {
            let mut cursor = graph.cursor(block);
            while let Some((value, inst)) = cursor.next(graph) {
                graph.region.burn(1)?;
                has_call |= inst.opcode() == Opcode::Call;
                if writes_memory(graph, inst) && self.writes.len() <= MOST_WRITES {
                    self.writes.push(value)?;
                }
                for &operand in graph.operands(inst) {
                    let home = graph.home(operand);
                    let is_input = match home {
                        Block::NONE => graph.inst(operand).opcode() == Opcode::Param,
                        _ => !self.nest.contains(own, home),
                    };
                    if is_input
                        && let Some(mark) = self.marks.get_mut(operand.index())
                        && mark.of != self.current
                    {
                        mark.of = self.current;
                        mark.role = Role::Input;
                        take(operand);
                    }
                }
            }
        }
        let machine = graph.machine;
        Ok([0, 1].map(|bank| {
            let free = match has_call {
                true => machine.preserved[bank],
                false => machine.registers[bank].saturating_sub(TEMPORARIES),
            };
            free.saturating_sub(taken[bank])
        }))
    }

    fn is_written(&self, graph: &Graph<'_, '_>, place: &Place) -> Result<bool> {
        if self.writes.len() > MOST_WRITES {
            return Ok(!place.access.is_read_only());
        }
        graph.region.burn(self.writes.len())?;
        let mut writes = self.writes.iter();
        Ok(writes.any(|write| self.aliases.may_write(graph, &graph.inst(write), place)))
    }

    /// Whether `inst`, whose operands are invariant, can run before the loop.
    fn can_move(&self, graph: &Graph<'_, '_>, inst: &Inst, is_certain: bool) -> Result<bool> {
        if inst.opcode() == Opcode::Load
            && let Some(place) = graph.place_of(inst, 0)
        {
            let is_safe = is_certain || cannot_fault(graph, &place);
            return Ok(is_safe && !graph.must_run(inst) && !self.is_written(graph, &place)?);
        }
        Ok(graph.is_movable(inst)
            && (is_certain || graph.is_speculatable(inst) || is_float_arithmetic(inst)))
    }

    fn find_invariants(&mut self, graph: &Graph<'_, '_>, own: &Loop) -> Result {
        let header = self.nest.header(own);
        let last_latch = self.cfg.predecessors(header).last().copied();
        self.invariants.truncate(0);
        // Nothing so far can leave the loop, turn back or stop the program.
        let mut goes_on = true;
        // Nothing so far has an effect that a trap's handler could see.
        let mut is_quiet = true;
        // The furthest block that any edge so far leads to.
        let mut furthest = own.header;
        for position in 0..self.blocks.len() {
            let (block, is_own) = self.blocks[position];
            let id = self.nest.id(block);
            let original = self.nest.order[id.index()].0;
            let is_regular = last_latch.is_some_and(|end| self.dominators.dominates(original, end));
            let mut cursor = graph.cursor(block);
            while let Some((value, inst)) = cursor.next(graph) {
                let mut cost = Some(cost_of(graph, inst));
                for &operand in graph.operands(inst) {
                    if self.nest.contains(own, graph.home(operand)) {
                        let more = self.mark(operand).map(|mark| mark.cost);
                        cost = cost.zip(more).map(|(cost, more)| cost.saturating_add(more));
                    }
                }
                let is_certain = goes_on && furthest <= id;
                let is_first_trap = inst.opcode() == Opcode::TrapIf && is_certain && is_quiet;
                if let Some(cost) = cost.filter(|_| is_own)
                    && (is_first_trap || self.can_move(graph, inst, is_certain)?)
                {
                    self.marks[value.index()] = Mark {
                        of: self.current,
                        // What follows the trap may move only because that does.
                        role: if is_first_trap {
                            Role::Hoisted
                        } else {
                            Role::Invariant
                        },
                        cost,
                        is_regular,
                    };
                    self.invariants.push(value)?;
                    continue;
                }
                for &operand in graph.operands(inst) {
                    self.raise(operand, Role::Wanted);
                }
                if graph.must_run(inst)
                    && !matches!(
                        inst.opcode(),
                        Opcode::Jump | Opcode::Branch | Opcode::Switch
                    )
                {
                    is_quiet = false;
                    goes_on &=
                        inst.opcode() == Opcode::Store && !inst.as_write().access.is_volatile();
                }
            }
            for successor in graph.successors(block) {
                let next = self.nest.id(successor);
                goes_on &= own.contains(next) && (next > id || block != original);
                furthest = furthest.max(next);
            }
        }
        Ok(())
    }

    /// Decides on each invariant, after those that use it. Returns whether any is to move.
    fn choose(&mut self, graph: &Graph<'_, '_>, mut spare: [u32; 2]) -> bool {
        let mut has_chosen = false;
        for position in (0..self.invariants.len()).rev() {
            let value = self.invariants[position];
            let inst = graph.inst(value);
            let mut mark = self.marks[value.index()];
            if mark.role == Role::Wanted && cost_of(graph, &inst) > 0 {
                let (bank, count) = registers_of(graph, value);
                let fits = spare[bank] >= count && (mark.is_regular || mark.cost > 1);
                if fits || mark.is_regular && mark.cost >= SPILLED_COST {
                    spare[bank] = spare[bank].saturating_sub(count);
                    mark.role = Role::Hoisted;
                }
            }
            has_chosen |= mark.role == Role::Hoisted;
            self.marks[value.index()] = mark;
            for &operand in graph.operands(&inst) {
                self.raise(operand, mark.role);
            }
        }
        has_chosen
    }

    fn move_out(&mut self, graph: &mut Graph<'_, '_>, own: &Loop) -> Result {
        let header = self.nest.header(own);
        let predecessors = self.cfg.predecessors(header);
        // The edges from outside come first in reverse postorder.
        let entry = predecessors[0];
        let preheader = graph.add_block_like(entry, Inst::jump(header))?;
        graph.blocks[preheader.index()].cold = graph.block(header).cold;
        if !self.nest.contains(own, predecessors[1]) {
            let mut next = graph.block(header).first_phi;
            while let Some((phi, inst)) = graph.next_phi(&mut next) {
                let merged = graph.copy_phi(phi, preheader)?;
                graph.set_input(&inst, entry, merged);
            }
        }
        self.nest.redirect_entries(graph, self.cfg, own, preheader);
        self.preheaders[self.current.index()] = preheader;
        let end = graph.block(preheader).terminator;
        for value in self.invariants.iter() {
            if self.marks[value.index()].role == Role::Hoisted {
                graph.move_before(value, end);
            }
        }
        Ok(())
    }
}

/// Whether `place` lies in a slot, and is as aligned as it says even where it is not accessed.
fn cannot_fault(graph: &Graph<'_, '_>, place: &Place) -> bool {
    graph.slot_around(place).is_some_and(|slot| {
        let known = graph.slots[slot.index()].alignment | place.offset as u32;
        known.is_multiple_of(place.access.alignment())
    })
}

/// Unless floats are strict these cannot fault, though some targets make calls of them.
fn is_float_arithmetic(inst: &Inst) -> bool {
    use Opcode::*;
    matches!(
        inst.opcode(),
        FAdd | FSub | FMul | FNeg | SiToFp | UiToFp | FpExt | Splat
    )
}
