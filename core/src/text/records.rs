//! What a body says about its variables: `#dbg_value` and its like, or the calls that older LLVM has for them.
//!
//! They are read after the body, and add nothing to the function, which so stays as it would be without them.

use super::body::Body;
use super::constants::{Node, Term};
use super::locals::{Local, State};
use super::metadata::{Field, Metadata, NodeId, skip_operand};
use super::{Bump, GlobalId, Map, Place, Vec};
use crate::error::Result;
use crate::ir::annotations::{Extent, Note};
use crate::ir::{Block, Opcode, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RecordKind {
    Value,
    Declare,
    /// A value, and the place that a store may have put it in.
    Assign,
}

impl RecordKind {
    pub fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"value" => Some(Self::Value),
            b"declare" | b"addr" => Some(Self::Declare),
            b"assign" => Some(Self::Assign),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
struct Record {
    kind: RecordKind,
    /// The place of its operands.
    at: usize,
    before: Value,
    block: Option<Block>,
    /// That of a call, which follows its operands.
    location: Option<NodeId>,
}

/// What a record's expression starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    Unknown,
    /// Something of this type, whose ranges tell where it is.
    Tracked(Type),
    Constant(Type, u64),
    Global(GlobalId, i64),
}

/// How a record gives a variable. The tag of a range of the code is the position of its description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    pub variable: NodeId,
    pub inlined_at: Option<NodeId>,
    pub extent: Extent,
    pub operand: Operand,
    pub expression: Option<NodeId>,
    /// The expression gives the variable's address, and not its value.
    pub is_address: bool,
    /// The operand is a slot, whose range is that of its contents, throughout the function.
    pub is_declared: bool,
}

/// The tables for the records of one function.
pub(super) struct Records<'s> {
    pending: Vec<'s, Record>,
    /// The first instruction with each `!DIAssignID` in each block. A slot is in none.
    stores: Map<'s, (NodeId, Option<Block>), Value>,
    variables: Map<'s, (NodeId, Option<NodeId>), u32>,
    /// For each variable, whether every record says that it is in memory that is up to date.
    stays_in_memory: Vec<'s, bool>,
    notes: Vec<'s, (Note, Description)>,
    tags: Map<'s, Description, u32>,
    pub descriptions: Vec<'s, Description>,
}

impl<'s> Records<'s> {
    pub fn new(bump: &'s Bump) -> Self {
        Self {
            pending: Vec::new_in(bump),
            stores: Map::new(bump),
            variables: Map::new(bump),
            stays_in_memory: Vec::new_in(bump),
            notes: Vec::new_in(bump),
            tags: Map::new(bump),
            descriptions: Vec::new_in(bump),
        }
    }

    pub fn clear(&mut self) {
        self.stores.clear();
        self.variables.clear();
        self.tags.clear();
        self.pending.clear();
        self.stays_in_memory.clear();
        self.notes.clear();
        self.descriptions.clear();
    }
}

impl<'s> Body<'_, 's, '_> {
    /// Skips the operands of a record, to come back to them.
    pub fn defer_record(&mut self, kind: Option<RecordKind>) -> Result {
        if let Some(kind) = kind.filter(|_| self.metadata.is_some()) {
            let (at, before, block) = (self.text.at, self.builder.next_value(), self.block);
            self.tables.records.pending.push(Record { kind, at, before, block, location: None });
        }
        self.text.skip_group()
    }

    /// An instruction without `!dbg` has the source of the one before it, but only within a block.
    #[inline]
    pub fn forget_source(&mut self) {
        if self.metadata.is_some() {
            self.builder.source_from(self.builder.next_value(), None);
        }
    }

    /// Reads the node after the attachment `name` of an instruction.
    #[inline(never)]
    pub fn debug_attachment(&mut self, metadata: &Metadata<'s>, name: &[u8]) -> Result {
        let (node, statement) = (metadata.reference(&mut self.text)?, self.tables.latest_statement());
        let (Some(node), Some((first, at)), records) = (node, statement, &mut self.tables.records) else {
            return Ok(());
        };
        match (name, records.pending.last_mut()) {
            (b"dbg", Some(call)) if call.at > at => call.location = Some(node),
            (b"dbg", _) => self.builder.source_from(first, Some(node.0)),
            (b"DIAssignID", _) => {
                let is_slot = self.builder.function().inst(first).opcode() == Opcode::SlotAddress;
                records.stores.get_or_insert_with((node, self.block.filter(|_| !is_slot)), || first);
            }
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    pub fn read_records(&mut self, metadata: &Metadata<'s>) {
        for index in 0..self.tables.records.pending.len() {
            self.read_record(metadata, self.tables.records.pending[index]);
        }
        let Records { notes, stays_in_memory, tags, descriptions, .. } = &mut self.tables.records;
        // A variable that is never anywhere but in its slots needs no more than to name those.
        for (note, description) in notes.iter() {
            let is_slot = self.builder.function().inst(note.value).opcode() == Opcode::SlotAddress;
            stays_in_memory[note.variable as usize] &= is_slot || description.extent != Extent::WHOLE;
        }
        let has_home = self.module.bump.alloc_slice_fill_copy(stays_in_memory.len(), false);
        for (note, _) in notes.iter().filter(|(note, _)| note.extent == Extent::WHOLE) {
            has_home[note.variable as usize] = stays_in_memory[note.variable as usize];
        }
        for &(mut note, mut description) in notes.iter() {
            if has_home[note.variable as usize] && note.extent != Extent::WHOLE && !description.is_declared {
                continue;
            }
            description.is_declared |= has_home[note.variable as usize];
            note.before = if description.is_declared { Value::NONE } else { note.before };
            note.tag = *tags.get_or_insert_with(description, || descriptions.len() as u32);
            descriptions.extend((note.tag as usize == descriptions.len()).then_some(description));
            self.builder.note(note);
        }
    }

    /// A record that makes no sense says nothing, or that its variable is unknown.
    fn read_record(&mut self, metadata: &Metadata<'s>, record: Record) -> Option<()> {
        let Record { kind, at, before, block, location } = record;
        self.text.at = at;
        self.text.eat(b'(');
        let (mut value, mut operand) = self.record_operand()?;
        let (variable, mut expression) = (self.record_node(metadata)?, self.record_node(metadata));
        let (extent, mut is_address) =
            (expression.map_or(Some(Extent::WHOLE), |node| extent_of(metadata, node)), kind == RecordKind::Declare);
        if kind == RecordKind::Assign {
            let (store, address) = (self.record_node(metadata)?, self.record_operand()?);
            let path = self.record_node(metadata);
            let store = [block, None].into_iter().find_map(|block| self.tables.records.stores.get(&(store, block)));
            match address {
                (_, Operand::Unknown) => {}
                _ if store.is_some_and(|&store| store <= before) => {
                    ((value, operand), expression, is_address) = (address, path, true);
                }
                // The store has moved or gone, and a callee may still change the variable without a record.
                _ => (value, operand) = (Value::NONE, Operand::Unknown),
            }
        }
        let inlined_at = location.or_else(|| self.record_node(metadata)).and_then(|at| metadata.link(at, b"inlinedAt"));
        if extent.is_none() || expression.is_none() {
            (value, operand) = (Value::NONE, Operand::Unknown);
        }

        let is_slot = self.builder.function().inst(value).opcode() == Opcode::SlotAddress;
        let (records, extent) = (&mut self.tables.records, extent.unwrap_or(Extent::WHOLE));
        let number =
            *records.variables.get_or_insert_with((variable, inlined_at), || records.stays_in_memory.len() as u32);
        records.stays_in_memory.resize(records.variables.len(), true);
        records.stays_in_memory[number as usize] &= is_address;
        let is_declared = kind == RecordKind::Declare && is_slot;
        let description = Description { variable, inlined_at, extent, operand, expression, is_address, is_declared };
        records.notes.push((Note { before, variable: number, extent, value, tag: 0 }, description));
        Some(())
    }

    fn record_node(&mut self, metadata: &Metadata<'s>) -> Option<NodeId> {
        self.text.eat_word(b"metadata");
        let node = metadata.reference(&mut self.text).ok()?;
        self.text.eat(b',');
        node
    }

    /// The value to track, and what it is. Any constant stands in for one that the description holds.
    fn record_operand(&mut self) -> Option<(Value, Operand)> {
        self.text.eat_word(b"metadata");
        let start = self.text.at;
        let is_listed = self.text.eat_word(b"!DIArgList") && self.text.eat(b'(');
        let operand = self.known_operand().filter(|_| !is_listed || self.text.peek() == b')');
        self.text.at = start;
        skip_operand(&mut self.text).ok()?;
        self.text.eat(b',');
        Some(operand.unwrap_or((Value::NONE, Operand::Unknown)))
    }

    fn known_operand(&mut self) -> Option<(Value, Operand)> {
        let ty = (self.text.peek() != b'!').then(|| self.ty().ok()?.leaf())??;
        if self.text.peek() == b'%' {
            let name = self.text.name().ok()?;
            let Local { ty: own, handle, state } = *self.local(name);
            return (own == ty.into() && state == State::Defined).then_some((Value(handle), Operand::Tracked(ty)));
        }
        self.module.constant(&mut self.text, ty).ok()?;
        let operand = match self.module.expression.nodes[..] {
            [Node { term: Term::Bits { start, end }, .. }] if ty.bits() <= 64 => {
                Operand::Constant(ty, self.module.expression.words[start..end].first().copied().unwrap_or(0))
            }
            [Node { term: Term::Address(Place::Global(id), offset), .. }] => Operand::Global(id, offset),
            _ => return None,
        };
        Some((Value::inline_constant(Type::I8, 0)?, operand))
    }
}

/// The bits of its variable that `expression` is about.
fn extent_of(metadata: &Metadata<'_>, expression: NodeId) -> Option<Extent> {
    let mut words = metadata.read(expression).1.map(|(_, word)| word);
    if !words.any(|word| word == Field::Words(b"DW_OP_LLVM_fragment")) {
        return Some(Extent::WHOLE);
    }
    let (Field::Number(start), Field::Number(bits)) = (words.next()?, words.next()?) else { return None };
    let (start, end) = (u32::try_from(start).ok()?, u32::try_from(start.checked_add(bits)?).ok()?);
    (start < end).then_some(Extent { start, end })
}
