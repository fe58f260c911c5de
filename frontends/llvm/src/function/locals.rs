//! A function's local names, which may be used before they are defined.
//!
//! The first use of an unknown name makes a placeholder, or a block, with the type that the use
//! gives. The definition must have that type, and binds the placeholder. No name may be left
//! unbound at the end of the body.

use super::body::Body;
use super::reader::FunctionReader;
use crate::cursor::Name;
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::ir::{Block, Type, Value};
use dagling_core::{ensure, fault};

/// What a local name stands for.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub ty: Ty,
    pub meaning: Meaning,
    pub state: State,
}

/// It takes a whole word, since a `Local` with padding is much slower to copy.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum State {
    Settled,
    /// The name has been used but not yet defined, so its values are placeholders.
    Awaited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Unseen,
    /// A scalar or a vector.
    Value(Value),
    Block(Block),
    /// An aggregate whose leaves start at this position in `FunctionReader::leaves`.
    Leaves(u32),
    /// A long aggregate, which is the update at this position in `FunctionReader::updates`.
    Updated(u32),
    /// A large aggregate whose bytes are at this address.
    InMemory(Value),
}

impl Local {
    pub const fn defined(ty: Ty, meaning: Meaning) -> Self {
        Self {
            ty,
            meaning,
            state: State::Settled,
        }
    }

    /// The scalar or vector that this is. Anything else gives no value, which the builder refuses.
    #[inline]
    pub fn value(self) -> Value {
        if let Meaning::Value(value) = self.meaning {
            value
        } else {
            Value::NONE
        }
    }

    /// The block that this is. Anything else gives no block, which the builder refuses.
    #[inline]
    pub fn block(self) -> Block {
        if let Meaning::Block(block) = self.meaning {
            block
        } else {
            Block::NONE
        }
    }

    pub fn is_in_memory(self) -> bool {
        matches!(self.meaning, Meaning::InMemory(_))
    }
}

const UNSEEN: Local = Local::defined(Ty::VOID, Meaning::Unseen);

/// The result of an instruction that makes one scalar or vector.
#[inline]
pub fn single(ty: Type, value: Value) -> Local {
    Local::defined(ty.into(), Meaning::Value(value))
}

impl<'s> Body<'_, 's, '_> {
    #[inline(always)]
    pub fn local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            Name::Number(number) if number < self.tables.numbered.len() => {
                &mut self.tables.numbered[number]
            }
            _ => self.other_local(name),
        }
    }

    #[inline(never)]
    fn other_local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            // Numbers are dense in any text that LLVM wrote. A stray large one must not size the
            // table.
            Name::Number(number) if number < self.header.body.len() => {
                self.tables
                    .numbered
                    .resize(self.header.body.len().min(number + 64), UNSEEN);
                &mut self.tables.numbered[number]
            }
            _ => self.tables.named.get_or_insert_with(name, || UNSEEN),
        }
    }

    /// Reads a local name that is used as `ty`.
    #[inline(always)]
    pub fn use_local(&mut self, ty: Ty) -> Result<Local> {
        let at = self.text.at;
        let name = self.text.name()?;
        let local = *self.local(name);
        if local.ty == ty {
            Ok(local)
        } else {
            self.use_early(name, ty, at)
        }
    }

    /// Eats a numbered name that is known as a `ty`, which is what most operands are.
    #[inline(always)]
    pub fn eat_known_value(&mut self, ty: Type) -> Option<Value> {
        let at = self.text.at;
        if self.text.peek() == b'%'
            && let Some(number) = self.text.eat_short_number(1)
            && let Some(local) = self.tables.numbered.get(number as usize)
            && local.ty == ty.into()
        {
            return Some(local.value());
        }
        self.text.at = at;
        None
    }

    #[inline(never)]
    pub fn use_early(&mut self, name: Name<'s>, ty: Ty, at: usize) -> Result<Local> {
        match *self.local(name) {
            Local {
                meaning: Meaning::Unseen,
                ..
            } => {}
            local if local.ty == ty => return Ok(local),
            _ => {
                return self
                    .text
                    .blame(at, fault!(Invalid, "a name is used with two types"));
            }
        }
        let meaning = if ty == Ty::LABEL {
            Meaning::Block(self.builder.block())
        } else if let Some(leaf) = ty.leaf() {
            Meaning::Value(self.builder.placeholder(leaf))
        } else {
            let start = self.tables.leaves.len();
            for position in 0..self.module.types.leaf_count(ty)? {
                let (leaf, _) = self.module.types.leaf_at(ty, position)?;
                self.tables.leaves.push(self.builder.placeholder(leaf));
            }
            Meaning::Leaves(start as u32)
        };
        self.tables.awaited.push((name, at));
        let local = Local {
            ty,
            meaning,
            state: State::Awaited,
        };
        *self.local(name) = local;
        Ok(local)
    }

    /// Gives `name`, or else the next number, its meaning. Returns what earlier uses took it for.
    #[inline(always)]
    pub fn claim(&mut self, name: Option<Name<'s>>, local: Local) -> Result<Option<Meaning>> {
        let name = name.unwrap_or(Name::Number(self.next_number as usize));
        if let Name::Number(number) = name {
            self.next_number = (number as u32).saturating_add(1);
        }
        match core::mem::replace(self.local(name), local) {
            Local {
                meaning: Meaning::Unseen,
                ..
            } => Ok(None),
            earlier if earlier.state == State::Awaited => {
                ensure!(
                    earlier.ty == local.ty,
                    Invalid,
                    "a name is used with two types"
                );
                ensure!(
                    !local.is_in_memory(),
                    Limit,
                    "an aggregate used before its load passes the limit of 256 scalars"
                );
                Ok(Some(earlier.meaning))
            }
            _ => Err(fault!(Invalid, "a name is defined twice")),
        }
    }

    #[inline(always)]
    pub fn define(&mut self, name: Option<Name<'s>>, local: Local) -> Result {
        match self.claim(name, local)? {
            Some(earlier) => self.bind_placeholders(earlier, local),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn bind_placeholders(&mut self, earlier: Meaning, local: Local) -> Result {
        match earlier {
            Meaning::Value(placeholder) => self.builder.bind(placeholder, local.value()),
            Meaning::Leaves(start) => {
                let count = self.module.types.leaf_count(local.ty)?;
                self.tables.values.clear();
                self.push_leaves(local, count)?;
                for (&placeholder, &value) in self.tables.leaves[start as usize..]
                    .iter()
                    .zip(&self.tables.values)
                {
                    self.builder.bind(placeholder, value);
                }
            }
            _ => return Err(fault!(Invalid, "an instruction defines a label")),
        }
        Ok(())
    }

    /// The value of `ty` whose leaves are in `tables.values` from `start` on.
    #[inline]
    pub fn gather(&mut self, ty: Ty, start: usize) -> Local {
        let FunctionReader { values, leaves, .. } = self.tables;
        if let (Some(_), Some(value)) = (ty.leaf(), values.get(start)) {
            return Local::defined(ty, Meaning::Value(*value));
        }
        let first_leaf = leaves.len() as u32;
        leaves.extend_from_slice_copy(&values[start..]);
        Local::defined(ty, Meaning::Leaves(first_leaf))
    }

    /// Reads `%name` as a block.
    #[inline(always)]
    pub fn block_name(&mut self) -> Result<Block> {
        ensure!(self.text.peek() == b'%', Invalid, "expected a label");
        let at = self.text.at;
        let name = self.text.name()?;
        match self.local(name).meaning {
            Meaning::Block(block) => Ok(block),
            _ => Ok(self.use_early(name, Ty::LABEL, at)?.block()),
        }
    }

    /// Reads `label %name`.
    #[inline(always)]
    pub fn label(&mut self) -> Result<Block> {
        ensure!(
            self.text.eat_up_to(b"label %") || self.text.eat_word(b"label"),
            Invalid,
            "expected `label`"
        );
        self.block_name()
    }
}
