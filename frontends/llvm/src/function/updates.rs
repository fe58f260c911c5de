//! Long aggregate values, which must not cost their whole length for each instruction that mentions
//! one.
//!
//! An aggregate value is a list of its scalars. An `insertvalue` of one scalar into a long
//! aggregate only records the change, so a chain of them takes room in proportion to its text.
//! Every other use needs the whole list, and counts towards a limit.

use super::body::Body;
use super::locals::{Local, Meaning};
use crate::types::Ty;
use dagling_core::error::Result;
use dagling_core::ir::Value;
use dagling_core::{ensure, fault, limits};

/// An aggregate with at most this many scalars is cheap enough to copy.
const MOST_COPIED_LEAVES: u32 = 16;

/// An aggregate that is `base` with `value` at `position`.
#[derive(Clone, Copy)]
pub(super) struct Update {
    base: Local,
    position: u32,
    value: Value,
    /// How many updates lead to it, this one included. It stays within the length of the aggregate.
    depth: u32,
}

impl Body<'_, '_, '_> {
    /// Reads the operands of an `insertvalue` into a `ty` if it can be recorded as a change.
    /// Otherwise reads nothing.
    pub fn eat_update(&mut self, ty: Ty) -> Result<Option<Local>> {
        let count = self.module.types.leaf_count(ty)?;
        if count <= MOST_COPIED_LEAVES || self.text.peek() != b'%' {
            return Ok(None);
        }
        let start = self.text.at;
        let base = self.use_local(ty)?;
        let depth = if let Meaning::Updated(update) = base.meaning {
            self.tables.updates[update as usize].depth + 1
        } else {
            1
        };
        self.text.expect(b',')?;
        let Some(leaf) = self
            .ty()?
            .leaf()
            .filter(|_| !base.is_in_memory() && depth <= count)
        else {
            self.text.at = start;
            return Ok(None);
        };
        let value = self.operand(leaf)?;
        let member = self.member_path(ty)?;
        ensure!(
            member.ty == leaf.into(),
            Invalid,
            "a member is of another type than its aggregate says"
        );
        let update = self.tables.updates.len() as u32;
        self.tables.updates.push(Update {
            base,
            position: member.first_leaf,
            value,
            depth,
        });
        Ok(Some(Local::defined(ty, Meaning::Updated(update))))
    }

    /// Adds the `count` scalars of `aggregate`, which is not in memory, to `tables.values`.
    pub fn push_leaves(&mut self, aggregate: Local, count: u32) -> Result {
        let tables = &mut *self.tables;
        if let Meaning::Leaves(first) = aggregate.meaning {
            tables
                .values
                .extend_from_slice_copy(&tables.leaves[first as usize..][..count as usize]);
            return Ok(());
        }
        let start = tables.values.len();
        tables.values.resize(start + count as usize, Value::NONE);
        let values = &mut tables.values[start..];
        // The walk goes back in time, so the first value that it meets for a position is the one
        // that holds.
        let mut fill = |position: usize, value| {
            if values[position] == Value::NONE {
                values[position] = value;
            }
        };
        let mut older = aggregate;
        while let Meaning::Updated(update) = older.meaning {
            let update = tables.updates[update as usize];
            fill(update.position as usize, update.value);
            older = update.base;
        }
        let Meaning::Leaves(first) = older.meaning else {
            return Err(fault!(Invalid, "a value is not an aggregate"));
        };
        let oldest = &tables.leaves[first as usize..][..count as usize];
        oldest
            .iter()
            .enumerate()
            .for_each(|(position, &value)| fill(position, value));
        Ok(())
    }

    /// Counts a use of all the scalars of an aggregate.
    pub fn count_leaves(&mut self, count: u32) -> Result {
        if count > MOST_COPIED_LEAVES {
            self.tables.used_leaves += count;
        }
        ensure!(
            self.tables.used_leaves <= limits::USED_LEAVES,
            Limit,
            "a function's uses of long aggregates pass the limit of 4,194,304 scalars"
        );
        Ok(())
    }
}
