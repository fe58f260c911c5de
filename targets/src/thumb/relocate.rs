//! Relocations: their ELF numbers.

/// ELF's relocation types.
pub mod relocation {
    pub const CALL: u16 = 10;
    pub const JUMP: u16 = 30;
    /// The halves of an address, for `movw` and `movt`.
    pub const LOW: u16 = 47;
    pub const HIGH: u16 = 48;
    pub const RELATIVE_LOW: u16 = 49;
    pub const RELATIVE_HIGH: u16 = 50;
    /// The rest are words of data in the text.
    pub const GOT: u16 = 96;
    /// The entry that `__tls_get_addr` takes.
    pub const THREAD_ENTRY: u16 = 104;
    pub const THREAD_OFFSET_GOT: u16 = 107;
    pub const THREAD_OFFSET: u16 = 108;
}
