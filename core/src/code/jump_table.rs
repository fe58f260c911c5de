//! Where a jump table lies among a function's constants, for those who print it as assembly text.

/// A row of signed distances in the text. Unstable.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub struct JumpTable {
    /// In the constants.
    pub offset: u32,
    pub length: u32,
    pub entry_bytes: u32,
    /// The offset in the text that the entries count from.
    pub origin: u32,
}

pub(crate) type Record = [[u8; 4]; 4];

impl JumpTable {
    pub(crate) fn to_bytes(self) -> Record {
        [self.offset, self.length, self.entry_bytes, self.origin].map(u32::to_le_bytes)
    }

    pub(super) fn from_bytes(record: &Record) -> Self {
        let [offset, length, entry_bytes, origin] = record.map(u32::from_le_bytes);
        Self {
            offset,
            length,
            entry_bytes,
            origin,
        }
    }
}
