//! A function that can be edited: the instructions of each block, on a circular list.
//!
//! The instructions stay in the function's array, and so do the phis' own lists. Only the ranges of
//! the blocks are out of use until [`layout`](super::layout) sets them again. A block's list ends
//! in its terminator, which leads round to its first instruction.
//!
//! Two kinds of repair are left until a pass is over, so that each edit takes constant time:
//!
//! - A value that is replaced becomes an alias, and [`Graph::settle`] rewrites its uses.
//! - A pass changes edges freely, and names in a block's `origin` the block whose phi inputs it is
//!   to pass. [`Graph::control_flow`] then gives each phi one input for each predecessor.
//!
//! Like the builder, the graph keeps its first failure, and then gives out a harmless constant in
//! place of a new value.

use core::ops::{Deref, DerefMut};

use super::{Machine, notes};
use crate::arena::{List, Map, Region};
use crate::error::Result;
use crate::fault;
use crate::ir::analysis::Cfg;
use crate::ir::{Block, Edge, Function, Inst, Opcode, Shape, Type, Value, aliases};
use crate::support::{SPEED, low_mask, mix, sign_extend};

#[derive(Clone, Copy)]
struct Link {
    previous: Value,
    next: Value,
    home: Block,
    /// The instruction of the given function that this one stands for.
    origin: Value,
}

pub(super) struct Graph<'g, 'a> {
    pub function: &'g mut Function<'a>,
    pub machine: Machine,
    /// One for each value.
    links: List<'a, Link>,
    /// Equal constants are one value, so that instructions compare by their operands.
    constants: Map<'a, Value>,
    /// The `SlotAddress` of each slot.
    pub slot_addresses: List<'a, Value>,
    pub status: Result,
    /// Set by every edit.
    pub has_changed: bool,
    /// Set by every edit of an edge.
    pub has_changed_edges: bool,
    has_aliases: bool,
    has_stale_phis: bool,
}

impl<'a> Deref for Graph<'_, 'a> {
    type Target = Function<'a>;

    fn deref(&self) -> &Function<'a> {
        self.function
    }
}

impl DerefMut for Graph<'_, '_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.function
    }
}

/// A place in a block. The instruction that it gave last may be moved or removed.
#[derive(Clone, Copy)]
pub(super) struct Cursor(Value);

impl Cursor {
    /// The next instruction. The last is the terminator.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next<'i>(&mut self, graph: &'i Graph<'_, '_>) -> Option<(Value, &'i Inst)> {
        loop {
            let (value, inst) = self.next_or_note(graph)?;
            if inst.opcode() != Opcode::Nop {
                return Some((value, inst));
            }
        }
    }

    /// The same, without passing over the [notes] of debug information.
    #[cfg_attr(feature = "speed", inline(always))]
    pub fn next_or_note<'i>(&mut self, graph: &'i Graph<'_, '_>) -> Option<(Value, &'i Inst)> {
        let value = self.0;
        let inst = graph.insts.get(value.index())?;
        self.0 = if inst.opcode().effect() == crate::ir::Effect::Terminator {
            Value::NONE
        } else {
            graph.links[value.index()].next
        };
        Some((value, inst))
    }
}

/// Making and repairing.
impl<'g, 'a> Graph<'g, 'a> {
    pub fn new(function: &'g mut Function<'a>, machine: Machine) -> Result<Self> {
        let region = function.region;
        let mut graph = Self {
            function,
            machine,
            links: List::new(region),
            constants: Map::new(region),
            slot_addresses: List::new(region),
            status: Ok(()),
            has_changed: false,
            has_changed_edges: false,
            has_aliases: false,
            // A phi may name a block twice, or one that is never reached.
            has_stale_phis: true,
        };
        graph.adopt_new_values()?;
        for value in (0..graph.value_count() as u32).map(Value) {
            graph.links[value.index()].origin = value;
            let inst = graph.inst(value);
            if inst.opcode() == Opcode::SlotAddress {
                graph.slot_addresses.push(value)?;
            } else if matches!(
                inst.opcode(),
                Opcode::Const | Opcode::Global | Opcode::Undef
            ) {
                let first = graph.intern(inst, value)?;
                if first != value {
                    graph.make_alias(value, first);
                }
            }
        }
        for block in (0..graph.block_count() as u32).map(Block) {
            let data = *graph.block(block);
            if data.terminator == Value::NONE {
                continue;
            }
            graph.start_list(block, data.terminator);
            for value in (data.start..data.end).map(Value) {
                if !graph.inst(value).is_floating() {
                    graph.link(value, data.terminator);
                }
            }
        }
        notes::link_all(&mut graph)?;
        graph.settle()?;
        Ok(graph)
    }

    /// Gives a link to each value that was added to the function directly.
    pub fn adopt_new_values(&mut self) -> Result {
        while self.links.len() < self.value_count() {
            self.links.push(Link {
                previous: Value::NONE,
                next: Value::NONE,
                home: Block::NONE,
                origin: Value::NONE,
            })?;
        }
        Ok(())
    }

    /// Ends a pass: reports its failure, or replaces each use of an alias.
    pub fn settle(&mut self) -> Result {
        self.status?;
        if core::mem::take(&mut self.has_aliases) {
            let region = self.region;
            region.scratch(|scratch| aliases::remove_all(self.function, scratch))?;
        }
        Ok(())
    }

    /// The control flow as it is now, with each phi brought up to date.
    pub fn control_flow<'s>(&mut self, scratch: Region<'s>) -> Result<Cfg<'s>> {
        self.status?;
        let cfg = Cfg::new(self, scratch)?;
        scratch.burn(self.block_count() + cfg.edge_count())?;
        if core::mem::take(&mut self.has_stale_phis) {
            scratch.nested(|scratch| self.repair_phis(&cfg, scratch))?;
        }
        Ok(cfg)
    }

    fn repair_phis(&mut self, cfg: &Cfg<'_>, scratch: Region<'_>) -> Result {
        let room = scratch.filled(cfg.order.len(), Edge::NONE)?;
        for &block in cfg.order {
            let predecessors = cfg.predecessors(block);
            let inputs = &mut room[..predecessors.len()];
            let mut next = self.block(block).first_phi;
            while let Some((phi, inst)) = self.next_phi(&mut next) {
                scratch.burn(inputs.len())?;
                for (input, &block) in inputs.iter_mut().zip(predecessors) {
                    let value = self.incoming_from(&inst, block);
                    let value = value.ok_or(fault!(Internal, "a phi has lost an input"))?;
                    *input = Edge { block, value };
                }
                let mut span = inst.as_phi().incoming;
                if self.edges[span].len() != inputs.len() {
                    span = self.edges.filled(inputs.len(), Edge::NONE)?;
                }
                self.edges[span].copy_from_slice(inputs);
                self.set_incoming(phi, span);
            }
        }
        for &block in cfg.order {
            self.blocks[block.index()].origin = block;
        }
        Ok(())
    }

    fn keep<T>(&mut self, outcome: Result<T>, otherwise: T) -> T {
        outcome.unwrap_or_else(|fault| {
            self.status = self.status.and(Err(fault));
            otherwise
        })
    }
}

/// Reading.
impl Graph<'_, '_> {
    pub fn cursor(&self, block: Block) -> Cursor {
        self.cursor_after(self.block(block).terminator)
    }

    pub fn cursor_after(&self, value: Value) -> Cursor {
        Cursor(self.links[value.index()].next)
    }

    /// The first instruction or note of `block`.
    pub fn first(&self, block: Block) -> Value {
        self.cursor(block).0
    }

    /// Steps along a block's phis, from its `first_phi`.
    pub fn next_phi(&self, next: &mut Value) -> Option<(Value, Inst)> {
        let phi = *next;
        let inst = *self.insts.get(phi.index())?;
        *next = inst.as_phi().next;
        Some((phi, inst))
    }

    /// The block that defines `value`; none if it is available everywhere.
    pub fn home(&self, value: Value) -> Block {
        match self.insts.get(value.index()) {
            Some(inst) if inst.opcode() == Opcode::Phi => inst.as_phi().block,
            Some(_) => self.links[value.index()].home,
            None => Block::NONE,
        }
    }

    pub fn origin(&self, value: Value) -> Value {
        self.links[value.index()].origin
    }

    /// What `value` has been replaced by in this pass, or else itself.
    pub fn resolve(&mut self, value: Value) -> Value {
        aliases::follow(self.function, value).unwrap_or(value)
    }

    /// Ones in each bit of a scalar integer or pointer, if it has at most 64.
    pub fn mask_of(&self, ty: Type) -> Option<u64> {
        let bits = ty.without_pointers(self.machine.word).raw();
        (1..=64).contains(&bits).then(|| low_mask(bits))
    }

    /// The bits of `value`, if it is a constant of such a type.
    #[cfg_attr(feature = "speed", inline)]
    pub fn number(&self, value: Value) -> Option<u64> {
        if SPEED && let Some(number) = value.inline_number() {
            return Some(number as u64 & self.mask_of(value.inline_type())?);
        }
        let inst = self.inst(value);
        (inst.opcode() == Opcode::Const).then_some(())?;
        Some(inst.bits() & self.mask_of(inst.ty())?)
    }

    /// The same, read as signed.
    #[cfg_attr(feature = "speed", inline)]
    pub fn signed_number(&self, value: Value) -> Option<i64> {
        if SPEED && let Some(number) = value.inline_number() {
            return Some(number.into());
        }
        Some(sign_extend(self.number(value)?, self.bits_of(value)))
    }

    pub fn bits_of(&self, value: Value) -> u32 {
        let ty = self.type_of(value);
        ty.without_pointers(self.machine.word).bits()
    }

    pub fn bytes_of(&self, ty: Type) -> u32 {
        ty.without_pointers(self.machine.word).bytes()
    }

    /// The first operand of `value` and the constant beside it, if it is such an `opcode`.
    pub fn with_number(&self, value: Value, opcode: Opcode) -> Option<(Value, u64)> {
        let inst = self.inst(value);
        (inst.opcode() == opcode).then_some(())?;
        Some((inst.operand(0), self.number(inst.operand(1))?))
    }

    /// Whether `inst` gives one result that depends only on its operands, and does nothing else.
    pub fn is_movable(&self, inst: &Inst) -> bool {
        let opcode = inst.opcode();
        opcode.effect() == crate::ir::Effect::Pure
            && !matches!(opcode, Opcode::Result | Opcode::Opaque)
            && !matches!(opcode.shape(), Shape::Floating | Shape::Listed)
            && self.result_type(inst, 1).is_none()
            && !self.must_run(inst)
    }

    /// Whether it is also short, and harmless whatever its operands are. It may then run where it
    /// would not have.
    pub fn is_speculatable(&self, inst: &Inst) -> bool {
        use Opcode::*;
        let is_short = matches!(
            inst.opcode(),
            Add | Sub | Mul | And | Or | Xor | Shl | LShr | AShr | RotL | RotR | PtrAdd
        ) || matches!(
            inst.opcode(),
            SMin | SMax | UMin | UMax | USubSat | Abs | BSwap | ICmp | Select | Freeze
        ) || matches!(inst.opcode(), Trunc | ZExt | SExt | PtrToInt | IntToPtr);
        is_short && self.mask_of(inst.ty()).is_some()
    }
}

/// Editing instructions.
impl Graph<'_, '_> {
    /// The first value that is the floating `inst`, which is `fresh` if there is none.
    fn intern(&mut self, inst: Inst, fresh: Value) -> Result<Value> {
        let kind = mix(inst.ty().raw() << 8 | inst.opcode() as u32, inst.detail());
        let bits = inst.bits();
        let key = [bits as u32, (bits >> 32) as u32 ^ kind];
        let position = self.constants.intern(key, fresh)?;
        let first = self.constants[position];
        Ok(if self.inst(first) == inst {
            first
        } else {
            fresh
        })
    }

    /// The value of a constant, a symbol with an offset or an undefined value.
    pub fn floating(&mut self, inst: Inst) -> Value {
        let fresh = self.next_value();
        let found = self.intern(inst, fresh);
        match self.keep(found, Value::FALSE) {
            value if value == fresh => self.add(inst, Value::NONE),
            value => value,
        }
    }

    fn next_value(&self) -> Value {
        Value(self.value_count() as u32)
    }

    /// The scalar `ty` of at most 64 bits that has the low bits of `number`.
    pub fn constant(&mut self, ty: Type, number: u64) -> Value {
        let bits = number & low_mask(ty.without_pointers(self.machine.word).bits());
        Value::inline_constant(ty, bits).unwrap_or_else(|| self.floating(Inst::constant(ty, bits)))
    }

    /// Adds `inst` in no block, to stand for the same instruction of the given function as `like`.
    pub fn add(&mut self, inst: Inst, like: Value) -> Value {
        let value = self.next_value();
        let added = self.status.and_then(|()| {
            // The link comes first, so that no value is ever without one.
            self.links.push(Link {
                previous: Value::NONE,
                next: Value::NONE,
                home: Block::NONE,
                origin: (self.links.get(like.index())).map_or(Value::NONE, |link| link.origin),
            })?;
            self.function.push(inst).map(|_| value)
        });
        self.keep(added, Value::FALSE)
    }

    /// Adds `inst` right before the instruction `before`.
    pub fn insert(&mut self, inst: Inst, before: Value) -> Value {
        let value = self.add(inst, before);
        if self.status.is_ok() {
            self.link(value, before);
        }
        value
    }

    /// [`insert`](Self::insert) for an instruction with no detail.
    pub fn make(&mut self, opcode: Opcode, ty: Type, operands: &[Value], before: Value) -> Value {
        self.insert(Inst::with_operands(opcode, ty, operands, 0), before)
    }

    /// Puts `value`, which is in no block, right before `before`.
    pub fn link(&mut self, value: Value, before: Value) {
        let Link { previous, home, .. } = self.links[before.index()];
        self.links[before.index()].previous = value;
        self.links[previous.index()].next = value;
        let link = &mut self.links[value.index()];
        link.previous = previous;
        link.next = before;
        link.home = home;
        self.has_changed = true;
    }

    fn unlink(&mut self, value: Value) {
        let Link { previous, next, .. } = self.links[value.index()];
        self.links[previous.index()].next = next;
        self.links[next.index()].previous = previous;
        self.has_changed = true;
    }

    pub fn move_before(&mut self, value: Value, before: Value) {
        self.unlink(value);
        self.link(value, before);
    }

    /// Removes an instruction that nothing uses.
    pub fn remove(&mut self, value: Value) {
        self.unlink(value);
        self.insts[value.index()] = Inst::NOP;
    }

    /// Removes an instruction, whose users get `same` in its place.
    pub fn replace(&mut self, value: Value, same: Value) {
        self.unlink(value);
        self.make_alias(value, same);
    }

    fn make_alias(&mut self, value: Value, same: Value) {
        let inst = &mut self.insts[value.index()];
        *inst = aliases::alias(inst.ty(), same);
        self.has_aliases = true;
        self.has_changed = true;
    }

    /// Replaces each phi of `block` for which `same` gives a value. If that is `Value::NONE`,
    /// nothing may use the phi.
    pub fn replace_phis(
        &mut self,
        block: Block,
        same: &mut dyn FnMut(&mut Self, Value) -> Option<Value>,
    ) {
        let mut last_kept = Value::NONE;
        let mut next = self.block(block).first_phi;
        while let Some((phi, _)) = self.next_phi(&mut next) {
            match same(self, phi) {
                None => {
                    last_kept = phi;
                    continue;
                }
                Some(Value::NONE) => self.insts[phi.index()] = Inst::NOP,
                Some(value) => self.make_alias(phi, value),
            }
            self.unlink_phi(block, last_kept, next);
        }
    }

    /// The input of `phi` from `predecessor`, which it has for each.
    pub fn input(&self, phi: &Inst, predecessor: Block) -> Value {
        self.incoming_from(phi, predecessor).unwrap_or(Value::NONE)
    }

    pub fn set_input(&mut self, phi: &Inst, predecessor: Block, value: Value) {
        let origin = self.block(predecessor).origin;
        let edges = &mut self.edges[phi.as_phi().incoming];
        let position = edges.partition_point(|edge| edge.block < origin);
        if let Some(edge) = edges.get_mut(position) {
            edge.value = value;
        }
    }
}

/// Editing control flow.
impl Graph<'_, '_> {
    fn start_list(&mut self, block: Block, terminator: Value) {
        self.blocks[block.index()].terminator = terminator;
        let link = &mut self.links[terminator.index()];
        link.previous = terminator;
        link.next = terminator;
        link.home = block;
    }

    /// A block with only a `terminator`, which passes the same phi inputs as `like`.
    pub fn add_block_like(&mut self, like: Block, terminator: Inst) -> Result<Block> {
        let original = *self.block(like);
        let block = self.add_block()?;
        let terminator = self.add(terminator, original.terminator);
        self.status?;
        let data = &mut self.blocks[block.index()];
        data.origin = original.origin;
        data.cold = original.cold;
        self.start_list(block, terminator);
        self.note_new_edges();
        Ok(block)
    }

    fn note_new_edges(&mut self) {
        self.has_stale_phis = true;
        self.has_changed_edges = true;
        self.has_changed = true;
    }

    /// Makes `block` end in a jump to `target`.
    pub fn jump(&mut self, block: Block, target: Block) {
        let data = &mut self.blocks[block.index()];
        let terminator = data.terminator;
        data.taken = 0;
        self.insts[terminator.index()] = Inst::jump(target);
        self.note_new_edges();
    }

    /// Replaces each successor of `block` by `map` of it.
    pub fn redirect(&mut self, block: Block, map: &dyn Fn(Block) -> Block) {
        let terminator = self.block(block).terminator;
        let mut inst = self.inst(terminator);
        for position in 0..self.successor_count(&inst) {
            let Some(old) = self.successor(&inst, position) else {
                break;
            };
            let new = map(old);
            if new == old {
                continue;
            }
            match position.checked_sub(inst.direct_successors()) {
                None => inst.set_direct_successor(position, new),
                Some(case) => self.edges[crate::arena::Span(inst.detail())][case].block = new,
            }
            self.note_new_edges();
        }
        self.insts[terminator.index()] = inst;
    }

    /// Appends `next`, which only `block` jumps to and which has no phis, to `block`.
    pub fn merge(&mut self, block: Block, next: Block) {
        let end = self.block(block).terminator;
        let absorbed = *self.block(next);
        let mut cursor = self.cursor(next);
        while let Some((value, _)) = cursor.next_or_note(self) {
            self.link(value, end);
        }
        self.remove(end);
        self.blocks[next.index()].terminator = Value::NONE;
        let data = &mut self.blocks[block.index()];
        data.terminator = absorbed.terminator;
        data.origin = absorbed.origin;
        data.taken = absorbed.taken;
        data.cold |= absorbed.cold && block != Function::ENTRY;
        self.note_new_edges();
    }
}
