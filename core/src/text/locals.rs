//! A function's local names, which may be used before they are defined.

use super::FunctionReader;
use super::body::Body;
use super::cursor::Name;
use super::types::Ty;
use crate::error::Result;
use crate::ir::{Block, Type, Value};
use crate::{ensure, fault};

/// What a local name stands for.
#[derive(Clone, Copy)]
pub(super) struct Local {
    pub ty: Ty,
    /// A `Value`, a `Block`, or where an aggregate starts in `FunctionReader::leaves`.
    pub handle: u32,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Unseen,
    /// Used before its definition, so far through placeholders.
    Awaited,
    Defined,
    /// A large aggregate; the handle is the address of its bytes.
    InMemory,
    /// A long aggregate; the handle is its place in `FunctionReader::updates`.
    Updated,
}

const UNSEEN: Local = Local { ty: Ty::VOID, handle: 0, state: State::Unseen };

/// The result of an instruction that makes one scalar or vector.
#[inline]
pub fn single(ty: Type, value: Value) -> Local {
    Local { ty: ty.into(), handle: value.0, state: State::Defined }
}

impl<'s> Body<'_, 's, '_> {
    #[inline(always)]
    pub fn local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            Name::Number(number) if (number as usize) < self.tables.numbered.len() => {
                &mut self.tables.numbered[number as usize]
            }
            _ => self.other_local(name),
        }
    }

    #[inline(never)]
    fn other_local(&mut self, name: Name<'s>) -> &mut Local {
        match name {
            // Numbers are dense in any text that LLVM wrote. A stray large one must not size the table.
            Name::Number(number) if (number as usize) < self.header.body.len() => {
                self.tables.numbered.resize(self.header.body.len().min(number as usize + 64), UNSEEN);
                &mut self.tables.numbered[number as usize]
            }
            _ => self.tables.named.get_or_insert_with(name, || UNSEEN),
        }
    }

    /// Reads a local name that is used as `ty`.
    #[inline(always)]
    pub fn use_local(&mut self, ty: Ty) -> Result<Local> {
        let (at, name) = (self.text.at, self.text.name()?);
        let local = *self.local(name);
        if local.ty == ty { Ok(local) } else { self.use_early(name, ty, at) }
    }

    #[inline(never)]
    pub fn use_early(&mut self, name: Name<'s>, ty: Ty, at: usize) -> Result<Local> {
        match *self.local(name) {
            Local { state: State::Unseen, .. } => {}
            local if local.ty == ty => return Ok(local),
            _ => return self.text.blame(at, fault!(Invalid, "a name is used with two types")),
        }
        let handle = if ty == Ty::LABEL {
            self.builder.block().0
        } else if let Some(leaf) = ty.leaf() {
            self.builder.placeholder(leaf).0
        } else {
            let start = self.tables.leaves.len();
            for position in 0..self.module.types.leaf_count(ty)? {
                let (leaf, _) = self.module.types.leaf_at(ty, position)?;
                self.tables.leaves.push(self.builder.placeholder(leaf));
            }
            start as u32
        };
        self.tables.awaited.push((name, at));
        let local = Local { ty, handle, state: State::Awaited };
        *self.local(name) = local;
        Ok(local)
    }

    /// Gives `name`, or else the next number, its meaning. Returns what earlier uses took it for.
    #[inline]
    pub fn claim(&mut self, name: Option<Name<'s>>, local: Local) -> Result<Option<u32>> {
        let name = name.unwrap_or(Name::Number(self.next_number));
        if let Name::Number(number) = name {
            self.next_number = number.saturating_add(1);
        }
        match core::mem::replace(self.local(name), local) {
            Local { state: State::Unseen, .. } => Ok(None),
            Local { state: State::Awaited, ty, handle } => {
                ensure!(ty == local.ty, Invalid, "a name is used with two types");
                ensure!(
                    local.state != State::InMemory,
                    Limit,
                    "an aggregate used before its load passes the limit of 256 scalars"
                );
                Ok(Some(handle))
            }
            _ => Err(fault!(Invalid, "a name is defined twice")),
        }
    }

    #[inline]
    pub fn define(&mut self, name: Option<Name<'s>>, local: Local) -> Result {
        let Some(earlier) = self.claim(name, local)? else { return Ok(()) };
        if local.ty.leaf().is_some() {
            self.builder.bind(Value(earlier), Value(local.handle));
            return Ok(());
        }
        let count = self.module.types.leaf_count(local.ty)?;
        self.tables.values.clear();
        self.push_leaves(local, count);
        for (&placeholder, &value) in self.tables.leaves[earlier as usize..].iter().zip(&self.tables.values) {
            self.builder.bind(placeholder, value);
        }
        Ok(())
    }

    /// The value of `ty` whose leaves are in `tables.values` from `start` on.
    #[inline]
    pub fn gather(&mut self, ty: Ty, start: usize) -> Local {
        let FunctionReader { values, leaves, .. } = self.tables;
        if let (Some(_), Some(value)) = (ty.leaf(), values.get(start)) {
            return Local { ty, handle: value.0, state: State::Defined };
        }
        let handle = leaves.len() as u32;
        leaves.extend_from_slice_copy(&values[start..]);
        Local { ty, handle, state: State::Defined }
    }

    /// Reads `%name` as a block.
    #[inline]
    pub fn block_name(&mut self) -> Result<Block> {
        ensure!(self.text.peek() == b'%', Invalid, "expected a label");
        Ok(Block(self.use_local(Ty::LABEL)?.handle))
    }

    /// Reads `label %name`.
    #[inline]
    pub fn label(&mut self) -> Result<Block> {
        ensure!(self.text.eat_word(b"label"), Invalid, "expected `label`");
        self.block_name()
    }
}
