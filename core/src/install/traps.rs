//! Keeps the trap tables of the functions that are installed, to map an address to its code.

use super::{Installed, Installer};
use crate::arena::{List, Region};
use crate::code::traps::{self, Entry};
use crate::error::Result;
use crate::ir::traps::TrapCode;

/// The functions that have a table, each with its offset among the code. They are placed in the order
/// in which they are added, so the offsets rise.
pub(super) struct TrapTables<'a>(List<'a, (u64, &'a [Entry])>);

impl<'a> TrapTables<'a> {
    pub fn new(region: Region<'a>) -> Self {
        Self(List::new(region))
    }

    fn find(&self, offset: u64) -> Option<TrapCode> {
        let mut candidates = 0..self.0.len();
        while candidates.len() > 1 {
            let middle = candidates.start.midpoint(candidates.end);
            if self.0[middle].0 <= offset {
                candidates.start = middle;
            } else {
                candidates.end = middle;
            }
        }
        let &(start, table) = self.0.get(candidates.start)?;
        traps::find(table, offset.checked_sub(start)?)
    }
}

impl Installer<'_> {
    /// Copies the `table` of the function whose entry is at `position`.
    pub(super) fn keep_trap_table(&mut self, position: u32, table: &[Entry]) -> Result {
        if let (Some(function), [_, ..]) = (self.entries[position].definition, table) {
            let copy = self.region.copied(table)?;
            self.traps.0.push((function.offset, copy))?;
        }
        Ok(())
    }
}

impl Installed<'_> {
    /// The code of the trap, or of the trapping access, whose instruction lies at `address`.
    ///
    /// It only reads, in logarithmic time, so a fault handler may call it.
    pub fn trap_at(&self, address: u64) -> Option<TrapCode> {
        self.traps.find(address.checked_sub(self.code().start)?)
    }
}
