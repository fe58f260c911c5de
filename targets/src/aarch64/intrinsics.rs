//! What `rules/intrinsics*.rules` need beyond plain encodings.

use super::registers::v;
use dagling_core::mir::Reg;

// A list of registers must be consecutive, so each kind has fixed ones, which the allocator hands
// out last: tables, what is stored, and what is loaded.
pub const TABLE0: Reg = v(20);
pub const TABLE1: Reg = v(21);
pub const TABLE2: Reg = v(22);
pub const TABLE3: Reg = v(23);
pub const STORED0: Reg = v(24);
pub const STORED1: Reg = v(25);
pub const STORED2: Reg = v(26);
pub const STORED3: Reg = v(27);
pub const LOADED0: Reg = v(28);
pub const LOADED1: Reg = v(29);
pub const LOADED2: Reg = v(30);
pub const LOADED3: Reg = v(31);

pub mod predicates {
    use dagling_core::target::patterns::Subject;
    use dagling_core::target::predicates::Answer;

    /// The bits by which a load or a store names a lane of `1 << SIZE` bytes.
    pub fn accessed_lane<const SIZE: u32>(node: &Subject<'_>) -> Answer {
        let offset = i64::from(u8::try_from(node.aux).ok()?) << SIZE;
        let kind = i64::from(SIZE.min(2)) << 14 | i64::from(SIZE == 3) << 10;
        Some(offset >> 3 << 30 | (offset & 7) << 10 | kind)
    }
}
