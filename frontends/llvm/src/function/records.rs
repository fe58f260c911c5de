//! Debug records: `#dbg_value` and its like, or the calls that older LLVM has for them.
//!
//! Debug information must change no byte of code. So records are read after the rest of the body,
//! and only become annotations: they never add an instruction or a constant to the function.

use super::body::Body;
use super::locals::{Meaning, State};
use crate::globals::{GlobalId, Place};
use crate::map::Map;
use crate::metadata::{Field, Metadata, NodeId, skip_operand};
use crate::module::constants::{Node, Term};
use bumpalo::Bump;
use bumpalo::collections::Vec;
use dagling_core::error::Result;
use dagling_core::ir::annotations::{Extent, Note};
use dagling_core::ir::{Block, Opcode, Type, Value};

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
    /// The `!dbg` of a record that is written as a call, where it follows the operands.
    location: Option<NodeId>,
}

/// What a record's expression starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Nothing that can be found.
    Unknown,
    /// A value of this type. The code's variable ranges tell where it is.
    Tracked(Type),
    /// A constant with these bits.
    Constant(Type, u64),
    /// The address of a global, plus an offset.
    Global(GlobalId, i64),
}

/// How a record gives a variable. The tag of a range of the code is the position of its
/// description.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Description {
    /// The `DILocalVariable`.
    pub variable: NodeId,
    /// The location of the call that this copy of the variable was inlined at.
    pub inlined_at: Option<NodeId>,
    /// The bits of the variable that the record is about.
    pub extent: Extent,
    /// What the expression starts from.
    pub operand: Operand,
    /// The `DIExpression`.
    pub expression: Option<NodeId>,
    /// The expression gives the variable's address, and not its value.
    pub is_address: bool,
    /// The variable lives in a stack slot throughout the function, and its range locates that slot.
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
            let at = self.text.at;
            let before = self.builder.next_value();
            let block = self.block;
            self.tables.records.pending.push(Record {
                kind,
                at,
                before,
                block,
                location: None,
            });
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
        let node = metadata.reference(&mut self.text)?;
        let statement = self.tables.latest_statement();
        let records = &mut self.tables.records;
        let Some((node, (first, at))) = node.zip(statement) else {
            return Ok(());
        };
        match (name, records.pending.last_mut()) {
            (b"dbg", Some(call)) if call.at > at => call.location = Some(node),
            (b"dbg", _) => self.builder.source_from(first, Some(node.0)),
            (b"DIAssignID", _) => {
                let is_slot = self.builder.function().inst(first).opcode() == Opcode::SlotAddress;
                records
                    .stores
                    .get_or_insert_with((node, self.block.filter(|_| !is_slot)), || first);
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
        let Records {
            notes,
            stays_in_memory,
            tags,
            descriptions,
            ..
        } = &mut self.tables.records;
        // A variable that always lives in its stack slots needs only those, and no ranges.
        for (note, description) in notes.iter() {
            let is_slot = self.builder.function().inst(note.value).opcode() == Opcode::SlotAddress;
            stays_in_memory[note.variable as usize] &=
                is_slot || description.extent != Extent::WHOLE;
        }
        let has_home = self
            .module
            .bump
            .alloc_slice_fill_copy(stays_in_memory.len(), false);
        for (note, _) in notes
            .iter()
            .filter(|(note, _)| note.extent == Extent::WHOLE)
        {
            has_home[note.variable as usize] = stays_in_memory[note.variable as usize];
        }
        for &(mut note, mut description) in notes.iter() {
            if has_home[note.variable as usize]
                && note.extent != Extent::WHOLE
                && !description.is_declared
            {
                continue;
            }
            description.is_declared |= has_home[note.variable as usize];
            note.before = if description.is_declared {
                Value::NONE
            } else {
                note.before
            };
            note.tag = *tags.get_or_insert_with(description, || descriptions.len() as u32);
            descriptions.extend((note.tag as usize == descriptions.len()).then_some(description));
            self.builder.note(note);
        }
    }

    /// A malformed record is dropped, or makes its variable unknown. It is never an error.
    fn read_record(&mut self, metadata: &Metadata<'s>, record: Record) -> Option<()> {
        let Record {
            kind,
            at,
            before,
            block,
            location,
        } = record;
        self.text.at = at;
        self.text.eat(b'(');
        let (mut value, mut operand) = self.record_operand()?;
        let variable = self.record_node(metadata)?;
        let mut expression = self.record_node(metadata);
        let extent = expression.map_or(Some(Extent::WHOLE), |node| extent_of(metadata, node));
        let mut is_address = kind == RecordKind::Declare;
        if kind == RecordKind::Assign {
            let store = self.record_node(metadata)?;
            let address = self.record_operand()?;
            let path = self.record_node(metadata);
            let store = [block, None]
                .into_iter()
                .find_map(|block| self.tables.records.stores.get(&(store, block)));
            match address {
                (_, Operand::Unknown) => {}
                _ if store.is_some_and(|&store| store <= before) => {
                    (value, operand) = address;
                    expression = path;
                    is_address = true;
                }
                // The store has moved or gone, and a callee may still change the variable without a
                // record.
                _ => (value, operand) = (Value::NONE, Operand::Unknown),
            }
        }
        let inlined_at = location
            .or_else(|| self.record_node(metadata))
            .and_then(|at| metadata.link(at, b"inlinedAt"));
        if extent.is_none() || expression.is_none() {
            value = Value::NONE;
            operand = Operand::Unknown;
        }

        let is_slot = self.builder.function().inst(value).opcode() == Opcode::SlotAddress;
        let records = &mut self.tables.records;
        let extent = extent.unwrap_or(Extent::WHOLE);
        let number = *records
            .variables
            .get_or_insert_with((variable, inlined_at), || {
                records.stays_in_memory.len() as u32
            });
        records
            .stays_in_memory
            .resize(records.variables.len(), true);
        records.stays_in_memory[number as usize] &= is_address;
        let is_declared = kind == RecordKind::Declare && is_slot;
        let description = Description {
            variable,
            inlined_at,
            extent,
            operand,
            expression,
            is_address,
            is_declared,
        };
        records.notes.push((
            Note {
                before,
                variable: number,
                extent,
                value,
                tag: 0,
            },
            description,
        ));
        Some(())
    }

    fn record_node(&mut self, metadata: &Metadata<'s>) -> Option<NodeId> {
        self.text.eat_word(b"metadata");
        let node = metadata.reference(&mut self.text).ok()?;
        self.text.eat(b',');
        node
    }

    /// The value for the compiler to track, and the operand for the description. If the operand is
    /// constant, the value is a dummy.
    fn record_operand(&mut self) -> Option<(Value, Operand)> {
        self.text.eat_word(b"metadata");
        let start = self.text.at;
        let is_listed = self.text.eat_word(b"!DIArgList") && self.text.eat(b'(');
        let operand = self
            .known_operand()
            .filter(|_| !is_listed || self.text.peek() == b')');
        self.text.at = start;
        skip_operand(&mut self.text).ok()?;
        self.text.eat(b',');
        Some(operand.unwrap_or((Value::NONE, Operand::Unknown)))
    }

    fn known_operand(&mut self) -> Option<(Value, Operand)> {
        let ty = (self.text.peek() != b'!').then(|| self.ty().ok()?.leaf())??;
        if self.text.peek() == b'%' {
            let name = self.text.name().ok()?;
            let local = *self.local(name);
            let is_defined = local.meaning != Meaning::Unseen && local.state == State::Settled;
            return (local.ty == ty.into() && is_defined)
                .then_some((local.value(), Operand::Tracked(ty)));
        }
        self.module.constant(&mut self.text, ty).ok()?;
        let operand = match self.module.expression.nodes[..] {
            [
                Node {
                    term: Term::Bits { start, end },
                    ..
                },
            ] if ty.bits() <= 64 => Operand::Constant(
                ty,
                self.module.expression.words[start..end]
                    .first()
                    .copied()
                    .unwrap_or(0),
            ),
            [
                Node {
                    term: Term::Address(Place::Global(id), offset),
                    ..
                },
            ] => Operand::Global(id, offset),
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
    let Field::Number(start) = words.next()? else {
        return None;
    };
    let Field::Number(bits) = words.next()? else {
        return None;
    };
    let end = u32::try_from(start.checked_add(bits)?).ok()?;
    let start = u32::try_from(start).ok()?;
    (start < end).then_some(Extent { start, end })
}
