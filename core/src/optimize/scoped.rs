//! A hash table for a walk of the dominator tree, which forgets an entry when the walk leaves the
//! blocks that its own dominates.
//!
//! Entries lie on a stack, and each bucket is a chain through that, newest first. A search looks at
//! only so many, so no choice of keys makes the walk quadratic.

use crate::arena::{List, Region};
use crate::error::Result;
use crate::ir::analysis::Subtree;

const MOST_PROBES: usize = 32;

#[derive(Clone, Copy)]
struct Entry<T> {
    item: T,
    hash: u32,
    /// The entry that was first in the bucket before.
    next: u32,
    /// The number of the first block after its scope, in the preorder of the dominator tree.
    scope_end: u32,
}

/// Holds items under hashes. The caller checks that an item is the one that it wants.
pub(super) struct ScopedTable<'s, T> {
    buckets: &'s mut [u32],
    entries: List<'s, Entry<T>>,
    scope_end: u32,
}

impl<'s, T: Copy> ScopedTable<'s, T> {
    pub fn new(expected: usize, scratch: Region<'s>) -> Result<Self> {
        Ok(Self {
            buckets: scratch.filled(expected.max(16), u32::MAX)?,
            entries: List::new(scratch),
            scope_end: 0,
        })
    }

    fn bucket(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    /// Turns to the root of `subtree`.
    pub fn enter(&mut self, subtree: Subtree) {
        while let Some(last) = self.entries.last()
            && last.scope_end <= subtree.first
        {
            self.buckets[self.bucket(last.hash)] = last.next;
            self.entries.pop();
        }
        self.scope_end = subtree.end();
    }

    pub fn insert(&mut self, hash: u32, item: T) -> Result {
        let bucket = self.bucket(hash);
        self.buckets[bucket] = self.entries.push(Entry {
            item,
            hash,
            next: self.buckets[bucket],
            scope_end: self.scope_end,
        })?;
        Ok(())
    }

    /// The newest item under `hash` that `is_wanted`.
    pub fn find(&self, hash: u32, is_wanted: &mut dyn FnMut(&T) -> bool) -> Option<T> {
        let mut next = self.buckets[self.bucket(hash)];
        for _ in 0..MOST_PROBES {
            let entry = self.entries.get(next as usize)?;
            if entry.hash == hash && is_wanted(&entry.item) {
                return Some(entry.item);
            }
            next = entry.next;
        }
        None
    }
}
