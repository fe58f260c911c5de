//! Jump tables that lie among a function's constants, so that its text holds no data.
//!
//! An entry is a signed distance from the table's *origin*, an instruction of its jump. So it needs
//! no relocation. A jump is encoded for entries of two bytes, which nearly always reach. Where one
//! does not, the target widens the jump's load in place.

use core::ops::Range;

use super::{Assembler, Label, Spot};
use crate::code::JumpTable;

#[derive(Clone, Copy)]
pub(crate) enum TableItem {
    /// Starts a table.
    Jump(TableJump),
    Entry(Label),
    /// Takes the place of the `Jump` once its table is written.
    Written(JumpTable),
}

#[derive(Clone, Copy)]
pub(crate) struct TableJump {
    origin: Spot,
    /// The position past the relocations that give the table's address, and how many they are.
    relocations_end: u32,
    relocation_count: u8,
    /// The bytes from the load of the entry to the origin.
    since_load: u8,
}

impl Assembler<'_, '_> {
    /// Starts a table whose origin is the next instruction. The last `relocations` refer to the
    /// start of the constants, and will refer to the table. `load` is the position of what loads an
    /// entry.
    pub fn begin_table(&mut self, relocations: u8, load: usize) {
        let noted = self.jump_tables.push(TableItem::Jump(TableJump {
            origin: self.spot(),
            relocations_end: self.relocations.len() as u32,
            relocation_count: relocations,
            since_load: (self.length - load) as u8,
        }));
        self.keep(noted);
        self.seal();
    }

    /// Adds an entry to the table that was [begun](Self::begin_table) last.
    pub fn constant_entry(&mut self, target: Label) {
        let noted = self.jump_tables.push(TableItem::Entry(target));
        self.keep(noted);
    }

    /// Appends the tables to the constants, which start at `constants`. `widen` is given the text
    /// from a load on, to make that read four bytes for each entry.
    pub fn write_jump_tables(&mut self, constants: usize, widen: fn(&mut [u8])) {
        for index in 0..self.jump_tables.len() {
            if let TableItem::Jump(jump) = self.jump_tables[index] {
                let table = self.write_table(jump, self.entries_after(index), constants, widen);
                self.jump_tables[index] = TableItem::Written(table);
            }
        }
    }

    fn target_at(&self, index: usize) -> Option<Label> {
        match self.jump_tables.get(index)? {
            &TableItem::Entry(target) => Some(target),
            _ => None,
        }
    }

    fn entries_after(&self, jump: usize) -> Range<usize> {
        let first = jump + 1;
        first..first + (first..).map_while(|index| self.target_at(index)).count()
    }

    fn write_table(
        &mut self,
        jump: TableJump,
        entries: Range<usize>,
        constants: usize,
        widen: fn(&mut [u8]),
    ) -> JumpTable {
        let origin = self.resolve(jump.origin);
        let distance = |this: &Self, index| {
            let target = this
                .target_at(index)
                .map_or(origin, |label| this.offset_of(label));
            target.wrapping_sub(origin) as i32
        };
        let is_near = |index| i16::try_from(distance(self, index)).is_ok();
        let entry_bytes = if entries.clone().all(is_near) { 2 } else { 4 };
        if entry_bytes == 4 {
            widen(
                &mut self.output[(origin - u32::from(jump.since_load)) as usize..origin as usize],
            );
        }
        self.low_bytes(0, (self.length - constants) % entry_bytes);
        let offset = (self.length - constants) as u32;
        for index in jump.relocations_end - u32::from(jump.relocation_count)..jump.relocations_end {
            self.relocations[index as usize].addend += offset as i32;
        }
        for index in entries.clone() {
            self.low_bytes(distance(self, index) as u64, entry_bytes);
        }
        JumpTable {
            offset,
            length: entries.len() as u32,
            entry_bytes: entry_bytes as u32,
            origin,
        }
    }

    /// Appends what an assembly printer must know of each table.
    pub(crate) fn describe_jump_tables(&mut self) {
        for index in 0..self.jump_tables.len() {
            if let TableItem::Written(table) = self.jump_tables[index] {
                self.bytes(table.to_bytes().as_flattened());
            }
        }
    }
}
