//! The trap table, which maps the address of a fault to its code.

use crate::ir::traps::TrapCode;

/// An offset in the text and the number of a code, each in four little-endian bytes. It covers the
/// text up to the next entry's offset. The number zero is for text that is not expected to fault.
pub type Entry = [u8; 8];

/// The code for the instruction at `offset`, by a `table` that is in the order of its offsets.
pub fn find(table: &[Entry], offset: u32) -> Option<TrapCode> {
    let begun = table.partition_point(|&entry| u64::from_le_bytes(entry) as u32 <= offset);
    let entry = *table[..begun].last()?;
    TrapCode::new((u64::from_le_bytes(entry) >> 32) as u32)
}

#[cfg(feature = "traps")]
impl super::Code<'_> {
    /// The code of the trap, or of the trapping access, whose instruction lies at `offset` in the
    /// text.
    pub fn trap_at(&self, offset: u32) -> Option<TrapCode> {
        find(self.traps.get()?, offset)
    }
}
