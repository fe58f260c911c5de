//! Operands: names and constants, as values of the function being built.
//!
//! A constant that takes room in the function is made once, and found again through a table. A
//! constant expression that does not fold becomes instructions where it is used.

use super::body::Body;
use super::locals::{Local, Meaning};
use crate::aggregates::{Piece, Walk};
use crate::globals::{GlobalId, Place};
use crate::module::constants::{Node, Term};
use crate::numbers;
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::ir::{Access, Opcode, Type, Value};
use dagling_core::support::mix;
use dagling_core::{ensure, fault};

/// Identifies a constant that takes room in the function, so that it is made once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ConstantKey {
    Word(Type, u64),
    /// With a hash of the words.
    Wide(Type, u32),
    Undefined(Type),
    Address(GlobalId, i64),
}

impl<'s> Body<'_, 's, '_> {
    #[inline(always)]
    pub fn ty(&mut self) -> Result<Ty> {
        self.module.types.parse(&mut self.text)
    }

    #[inline(always)]
    pub fn leaf_type(&mut self) -> Result<Type> {
        self.module.types.parse_leaf(&mut self.text)
    }

    /// Reads a scalar or vector type, and a value of it.
    #[inline(always)]
    pub fn typed_operand(&mut self) -> Result<(Type, Value)> {
        let ty = self.leaf_type()?;
        Ok((ty, self.operand(ty)?))
    }

    /// Reads a comma, a type and a value.
    #[inline]
    pub fn next_operand(&mut self) -> Result<Value> {
        self.text.expect(b',')?;
        Ok(self.typed_operand()?.1)
    }

    /// Reads a comma, a type and a value, where the type is likely to be `ptr`.
    #[inline(always)]
    pub fn next_pointer(&mut self) -> Result<(Type, Value)> {
        let ty = if self.text.eat_up_to(b", ptr %") {
            Type::PTR
        } else {
            self.text.expect(b',')?;
            self.leaf_type()?
        };
        Ok((ty, self.operand(ty)?))
    }

    #[inline(always)]
    pub fn operand(&mut self, ty: Type) -> Result<Value> {
        match self.eat_known_value(ty) {
            Some(value) => Ok(value),
            None => self.any_operand(ty),
        }
    }

    #[inline(never)]
    fn any_operand(&mut self, ty: Type) -> Result<Value> {
        match self.text.peek() {
            b'%' => Ok(self.use_local(ty.into())?.value()),
            b'@' if ty == Type::PTR => {
                let id = self.module.global_named(&mut self.text)?;
                Ok(self.global_address(id, 0))
            }
            b'@' if self.module.types.data_layout.is_outside_memory(ty) => {
                self.symbol_outside_memory()
            }
            _ if ty.is_int()
                && ty.raw() <= 64
                && let Some(number) = numbers::short_integer(&mut self.text) =>
            {
                Ok(self.word_constant(ty, number as u64))
            }
            _ if ty == Type::PTR && self.text.eat_word(b"null") => Ok(self.word_constant(ty, 0)),
            _ if ty == Type::I1 && self.text.eat_word(b"true") => Ok(self.word_constant(ty, 1)),
            _ if ty == Type::I1 && self.text.eat_word(b"false") => Ok(self.word_constant(ty, 0)),
            _ => self.constant(ty),
        }
    }

    /// Reads a value of any type, and adds its leaves to `tables.values`.
    #[inline(always)]
    pub fn push_operand(&mut self, ty: Ty) -> Result {
        let Some(leaf) = ty.leaf() else {
            return self.push_aggregate(ty);
        };
        let value = self.operand(leaf)?;
        self.tables.values.push(value);
        Ok(())
    }

    fn push_aggregate(&mut self, ty: Ty) -> Result {
        ensure!(ty != Ty::VOID, Invalid, "a value is void");
        let count = self.module.types.leaf_count(ty)?;
        self.count_leaves(count)?;
        if self.text.peek() != b'%' {
            return self.push_aggregate_constant(ty);
        }
        match self.use_local(ty)? {
            Local {
                meaning: Meaning::InMemory(address),
                ..
            } => {
                ensure!(
                    self.block.is_some(),
                    Limit,
                    "a loaded aggregate passes the limit of 256 scalars for a phi"
                );
                self.push_loaded(ty, address, Access::UNALIGNED)
            }
            aggregate => self.push_leaves(aggregate, count),
        }
    }

    #[inline(never)]
    fn push_aggregate_constant(&mut self, ty: Ty) -> Result {
        let mut walk = Walk::new(ty);
        while let Some((_, piece)) = walk.next(&mut self.text, &mut self.module.types)? {
            match piece {
                Piece::Leaf(leaf) => {
                    let value = self.operand(leaf)?;
                    self.tables.values.push(value);
                }
                Piece::Bytes(bytes) => {
                    self.tables.values.extend(
                        bytes
                            .iter()
                            .map(|&byte| self.builder.int(Type::I8, byte.into())),
                    );
                }
                Piece::Zeros(ty) | Piece::Undefined(ty) => {
                    for position in 0..self.module.types.leaf_count(ty)? {
                        let (leaf, _) = self.module.types.leaf_at(ty, position)?;
                        let is_zero = matches!(piece, Piece::Zeros(_));
                        let value = if is_zero {
                            self.word_constant(leaf, 0)
                        } else {
                            self.undefined(leaf)
                        };
                        self.tables.values.push(value);
                    }
                }
            }
        }
        Ok(())
    }

    /// The constant whose low word is `bits`, and whose other words are zeros.
    #[inline(always)]
    pub fn word_constant(&mut self, ty: Type, bits: u64) -> Value {
        Value::inline_constant(ty, bits).unwrap_or_else(|| self.stored_constant(ty, bits))
    }

    #[inline(never)]
    fn stored_constant(&mut self, ty: Type, bits: u64) -> Value {
        let key = ConstantKey::Word(ty, bits & dagling_core::support::low_mask(ty.bits()));
        *self
            .tables
            .constants
            .get_or_insert_with(key, || self.builder.constant(ty, &[bits]))
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        *self
            .tables
            .constants
            .get_or_insert_with(ConstantKey::Undefined(ty), || self.builder.undefined(ty))
    }

    #[inline]
    pub fn global_address(&mut self, id: GlobalId, offset: i64) -> Value {
        let global = &self.module.globals[id.index()];
        let symbol = global.symbol(id);
        if global.is_thread_local {
            self.ensure_open_block();
            let address = self.thread_local_address(id);
            return self.add_bytes(address, offset);
        }
        if offset == 0 {
            return self.builder.symbol(symbol, 0);
        }
        let key = ConstantKey::Address(id, offset);
        *self
            .tables
            .constants
            .get_or_insert_with(key, || self.builder.symbol(symbol, offset))
    }

    /// Makes a place for instructions when the inputs of phis need some.
    fn ensure_open_block(&mut self) {
        if self.block.is_none() && self.displaced_entry.is_none() {
            self.displaced_entry = Some(self.builder.displace_entry());
        }
    }

    #[inline(never)]
    fn constant(&mut self, ty: Type) -> Result<Value> {
        self.module.constant(&mut self.text, ty)?;
        let base = self.tables.values.len();
        for index in 0..self.module.expression.nodes.len() {
            let Node { ty, term } = self.module.expression.nodes[index];
            let value = match term {
                Term::Bits { start, end } => self.bits_constant(ty, start, end),
                Term::Undefined => self.undefined(ty),
                Term::Address(Place::Global(id), offset) => self.global_address(id, offset),
                Term::Address(Place::Label(label), offset)
                    if let Some(&holder) = self
                        .module
                        .foreign_labels
                        .get(&(self.module.labels[label.index()].at as u64)) =>
                {
                    self.ensure_open_block();
                    let alignment = self.module.globals[holder.index()].alignment;
                    let holder = self.global_address(holder, 0);
                    let address = self
                        .builder
                        .load(Type::PTR, holder, Access::aligned(alignment));
                    self.add_bytes(address, offset)
                }
                Term::Address(Place::Label(label), offset) => {
                    let block = self.labelled(label)?;
                    let address = self.builder.block_address(block);
                    self.ensure_open_block();
                    self.add_bytes(address, offset)
                }
                Term::Operation {
                    opcode,
                    operands,
                    detail,
                } => {
                    self.ensure_open_block();
                    let first = self.tables.values.len() - operands;
                    let value = match (opcode, &self.tables.values[first..]) {
                        (Opcode::PtrAdd, &[pointer, index]) => {
                            self.add_scaled(pointer, index, detail)
                        }
                        (Opcode::Shuffle, &[left, right, _]) => {
                            self.module
                                .expression
                                .shuffle_mask(index - 1, &mut self.tables.mask)?;
                            self.builder.shuffle(left, right, &self.tables.mask)
                        }
                        (_, operands) => {
                            self.builder
                                .instruction(opcode, ty, operands, detail as u32)
                        }
                    };
                    self.tables.values.truncate(first);
                    value
                }
            };
            self.tables.values.push(value);
        }
        let value = self
            .tables
            .values
            .drain(base..)
            .next_back()
            .filter(|&value| self.builder.type_of(value) == ty);
        value.ok_or(fault!(
            Invalid,
            "a constant expression is of another type than is used"
        ))
    }

    fn bits_constant(&mut self, ty: Type, start: usize, end: usize) -> Value {
        let words = &self.module.expression.words[start..end];
        if words.iter().skip(1).all(|&word| word == 0) {
            return self.word_constant(ty, words.first().copied().unwrap_or(0));
        }
        let key = ConstantKey::Wide(
            ty,
            words.iter().fold(0, |hash, &word| {
                mix(mix(hash, word as u32), (word >> 32) as u32)
            }),
        );
        let function = self.builder.function();
        match self.tables.constants.get(&key) {
            Some(&known) if function.wide_words(&function.inst(known)) == words => known,
            _ => {
                let made = self.builder.constant(ty, words);
                self.tables.constants.insert(key, made);
                made
            }
        }
    }
}
