//! The trap table, which maps the address of a fault to its code.

use super::Code;
use crate::ir::traps::TrapCode;

/// An offset in the text and the number of a code, each in four little-endian bytes. It covers the
/// text up to the next entry's offset. The number zero is for text that is not expected to fault.
pub type Entry = [u8; 8];

fn offset_of(entry: Entry) -> u32 {
    u64::from_le_bytes(entry) as u32
}

fn code_of(entry: Entry) -> Option<TrapCode> {
    TrapCode::new((u64::from_le_bytes(entry) >> 32) as u32)
}

/// The code for the instruction `offset` bytes into the function that has this `table`.
pub fn find(table: &[Entry], offset: u64) -> Option<TrapCode> {
    let begun = table.partition_point(|&entry| u64::from(offset_of(entry)) <= offset);
    code_of(*table[..begun].last()?)
}

impl<'o> Code<'o> {
    /// The code of the trap, or of the trapping access, whose instruction lies at `offset` in the
    /// text.
    #[cfg(feature = "traps")]
    pub fn trap_at(&self, offset: u32) -> Option<TrapCode> {
        find(self.trap_table(), offset.into())
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn trap_table(&self) -> &'o [Entry] {
        self.traps.get().copied().unwrap_or_default()
    }

    /// Whether the table is in order, and gives no code to anything past the text.
    #[inline(always)]
    pub(crate) fn has_sound_trap_table(&self) -> bool {
        let table = self.trap_table();
        table.last().is_none_or(|&last| {
            code_of(last).is_none()
                && offset_of(last) as usize <= self.text.len()
                && table.is_sorted_by_key(|&entry| offset_of(entry))
        })
    }
}
