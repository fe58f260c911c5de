//! Strength reduction: a loop that indexes an array by its counter steps a pointer instead.
//!
//! ```text
//! i = phi 0, j                 p = phi a, q
//! load [a + 12 * i]            load [p]
//! j = i + 1                    q = p + 12
//! branch j != n                branch q != a + 12 * n
//! ```
//!
//! This is done only where the access cannot add the index itself. The addresses that differ by a
//! constant form a *group*, which shares one pointer. If the counter is then left with only the
//! loop's test, and the pointer cannot wrap, that compares the pointer, and the counter goes.
//!
//! Nothing can be inserted into a block, so the step needs the place of another instruction. The
//! group's first address is the phi itself, which frees its place for the last address, which frees
//! its own for the step. The users of those two are renamed at the end.

mod affine;
mod exit_test;

use affine::{Counter, Indexed};

use super::Editor;
use crate::arena::{Region, Vec};
use crate::error::Result;
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, Inst, Opcode, Type, Value};
use crate::target::Isa;

/// The most pointers for one counter. Each takes a register.
const MOST_POINTERS: usize = 5;

/// Where each value is defined, and how often it is used.
struct Facts<'s> {
    cfg: Cfg<'s>,
    dominators: Dominators<'s>,
    /// `Block::NONE` for a value that is there from the start.
    homes: &'s [Block],
    uses: &'s mut [u32],
    /// Each value that another is to stand for, with that other.
    renamed: Vec<'s, (Value, Value)>,
}

/// A pointer that a loop steps.
#[derive(Clone, Copy)]
struct Pointer {
    /// The address that it is, as that was found.
    first: Indexed,
    /// The phi, the instruction that steps it, and what stands for that until the renaming.
    phi: Value,
    step: Value,
    stand_in: Value,
}

/// It must run before any block is split, since it takes each block for its own origin.
pub(super) fn reduce(editor: &mut Editor<'_, '_>, target: &dyn Isa) -> Result {
    editor.function.region.scratch(|scratch| {
        let addresses =
            affine::costly_addresses(editor.function, editor.legality, target, scratch)?;
        if addresses.is_empty() {
            return Ok(());
        }
        let mut facts = Facts::new(editor.function, scratch)?;

        for of_counter in addresses.chunk_by(|one, other| one.counter.phi == other.counter.phi) {
            let count = editor.function.value_count();
            reduce_counter(editor, &mut facts, of_counter);
            editor.status?;
            editor.function.inherit_source(count, of_counter[0].value)?;
        }
        let names =
            scratch.generated(editor.function.value_count(), |index| Value(index as u32))?;
        facts
            .renamed
            .iter()
            .for_each(|&(old, new)| names[old.index()] = new);
        editor
            .function
            .replace_values(|value| names.get(value.index()).copied().unwrap_or(value));
        Ok(())
    })
}

fn reduce_counter(editor: &mut Editor<'_, '_>, facts: &mut Facts<'_>, addresses: &[Indexed]) {
    let counter = addresses[0].counter;
    let mut preheader = None;
    let mut stepped = None;
    let groups = addresses.chunk_by(|one, other| one.key() == other.key());
    for group in groups.take(MOST_POINTERS) {
        let is_invariant = [group[0].base, group[0].shift]
            .into_iter()
            .all(|value| facts.is_invariant(value, &counter));
        let each_turn = group.iter().filter(|address| {
            is_invariant && facts.dominates(facts.homes[address.value.index()], counter.latch)
        });
        let time = |address: &&Indexed| {
            (
                facts
                    .dominators
                    .subtree(facts.homes[address.value.index()])
                    .first,
                address.value,
            )
        };
        let (Some(first), Some(last)) = (
            each_turn.clone().min_by_key(time),
            each_turn.max_by_key(time),
        ) else {
            continue;
        };
        if preheader.is_none() {
            preheader = open_preheader(editor, &counter);
        }
        let Some(preheader) = preheader else { return };
        stepped = Some(step_pointer(editor, facts, group, [first, last], preheader));
    }
    if let Some(pointer) = stepped {
        exit_test::replace(editor, facts, &pointer);
    }
}

/// Opens a new block on the edge that enters the loop, unless that edge cannot be split.
fn open_preheader(editor: &mut Editor<'_, '_>, counter: &Counter) -> Option<Block> {
    let terminator = editor.function.block(counter.entry).terminator;
    let mut inst = editor.function.inst(terminator);
    matches!(inst.opcode(), Opcode::Jump | Opcode::Branch).then_some(())?;
    // Another counter of the loop may have made a block here. This one goes before that.
    let leads_in = |position: &usize| {
        let successor = inst.direct_successor(*position);
        successor == counter.header
            || successor != counter.entry
                && editor.function.block(successor).origin == counter.entry
    };
    let mut positions = (0..inst.direct_successors()).filter(leads_in);
    let (Some(position), None) = (positions.next(), positions.next()) else {
        return None;
    };
    let block = editor.block_like(counter.entry);
    editor.jump(block, inst.direct_successor(position));
    editor.status.ok()?;
    inst.set_direct_successor(position, block);
    editor.function.insts[terminator.index()] = inst;
    editor.open(block);
    Some(block)
}

/// Gives `group` its pointer. `first` and `last` are those of its addresses that run on each turn.
fn step_pointer(
    editor: &mut Editor<'_, '_>,
    facts: &mut Facts<'_>,
    group: &[Indexed],
    [first, last]: [&Indexed; 2],
    preheader: Block,
) -> Pointer {
    let counter = &first.counter;
    let start = address_at(editor, facts, first, counter.start);
    let phi = editor.phi(counter.header, Type::PTR);
    let stand_in = editor.undefined(Type::PTR);
    editor.set_incoming(phi, &[(preheader, start), (counter.latch, stand_in)]);
    // The last address's place takes the step, and the first's takes the last address.
    for address in group {
        let bytes = match address.value {
            value if value == last.value => counter.step.wrapping_mul(first.scale),
            value if value == first.value => last.offset.wrapping_sub(first.offset),
            _ => address.offset.wrapping_sub(first.offset),
        };
        let bytes = editor.int(editor.legality.word(), bytes);
        let sum = Inst::with_operands(Opcode::PtrAdd, Type::PTR, &[phi, bytes], 1);
        let old = core::mem::replace(&mut editor.function.insts[address.value.index()], sum);
        facts.drop_use(editor.function, old.as_pointer_sum().index);
    }
    // If the first is the last, the later of its two names holds.
    let names = [
        (last.value, first.value),
        (first.value, phi),
        (stand_in, last.value),
    ];
    editor.status = editor
        .status
        .and_then(|()| facts.renamed.extend_from_slice(&names));
    Pointer {
        first: *first,
        phi,
        step: last.value,
        stand_in,
    }
}

/// Appends what `address` is when the counter is `count`.
fn address_at(
    editor: &mut Editor<'_, '_>,
    facts: &mut Facts<'_>,
    address: &Indexed,
    count: Value,
) -> Value {
    let word = editor.legality.word();
    let mut bytes = address.offset;
    let mut sum = address.base;
    facts.add_use(sum);
    for (value, scale) in [(count, address.scale), (address.shift, address.shift_scale)] {
        match editor.function.small_constant(value) {
            _ if value == Value::NONE => {}
            Some(number) => bytes = bytes.wrapping_add(number.wrapping_mul(scale)),
            None => {
                facts.add_use(value);
                let scaled = editor.binary_with(Opcode::Mul, value, scale);
                sum = editor.push(Opcode::PtrAdd, Type::PTR, &[sum, scaled], 1);
            }
        }
    }
    let bytes = editor.int(word, bytes);
    editor.push(Opcode::PtrAdd, Type::PTR, &[sum, bytes], 1)
}

impl<'s> Facts<'s> {
    fn new(function: &Function<'_>, scratch: Region<'s>) -> Result<Self> {
        scratch.burn(function.value_count())?;
        let cfg = Cfg::new(function, scratch)?;
        let dominators = Dominators::new(function, &cfg, scratch)?;
        let homes = scratch.filled(function.value_count(), Block::NONE)?;
        let uses = scratch.filled(function.value_count(), 0u32)?;
        let mut note = |value: Value| {
            uses.get_mut(value.index())
                .into_iter()
                .for_each(|count| *count += 1)
        };
        for block in (0..function.block_count() as u32).map(Block) {
            for (phi, inst) in function.phis(block) {
                homes[phi.index()] = block;
                function
                    .incoming(&inst)
                    .iter()
                    .for_each(|edge| note(edge.value));
            }
            for (value, inst) in function.body(block) {
                homes[value.index()] = block;
                function.operands(&inst).iter().copied().for_each(&mut note);
            }
            function
                .operands(&function.terminator(block))
                .iter()
                .copied()
                .for_each(&mut note);
        }
        Ok(Self {
            cfg,
            dominators,
            homes,
            uses,
            renamed: Vec::new(scratch),
        })
    }

    /// False for a block that nothing reaches.
    fn dominates(&self, dominator: Block, block: Block) -> bool {
        let is_reached = |block| self.cfg.position(block).is_some();
        is_reached(block) && is_reached(dominator) && self.dominators.dominates(dominator, block)
    }

    /// Whether `value` is defined before the loop of `counter`, and is still there.
    fn is_invariant(&self, value: Value, counter: &Counter) -> bool {
        match self.homes.get(value.index()) {
            None | Some(&Block::NONE) => true,
            Some(&home) => {
                home != counter.header
                    && self.dominates(home, counter.header)
                    && self.uses[value.index()] != 0
            }
        }
    }

    fn add_use(&mut self, value: Value) {
        if let Some(count) = self.uses.get_mut(value.index()) {
            *count += 1;
        }
    }

    /// Takes back one use of `value`, and removes the arithmetic on a counter that only it needed.
    fn drop_use(&mut self, function: &mut Function<'_>, mut value: Value) {
        while let Some(count) = self.uses.get_mut(value.index()) {
            *count -= 1;
            let inst = function.inst(value);
            let Some(next) = affine::toward_counter(function, &inst).filter(|_| *count == 0) else {
                return;
            };
            function.insts[value.index()] = Inst::undefined(inst.ty());
            value = next;
        }
    }
}
