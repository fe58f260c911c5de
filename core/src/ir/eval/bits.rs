//! Fields of bits in little-endian words.

use crate::support::low_mask;

/// The `width` bits, at most 64, that start at bit `offset`. Zeros lie past the end of `words`.
pub fn field(words: &[u64], offset: u32, width: u32) -> u64 {
    let word = |index: u32| words.get(index as usize).copied().unwrap_or(0);
    let index = offset / 64;
    let shift = offset % 64;
    (word(index) >> shift | word(index + 1) << 1 << (63 - shift)) & low_mask(width)
}

/// Sets the `width` bits, at most 64, that start at bit `offset`. Bits past the end of `words` are
/// dropped.
pub fn set_field(words: &mut [u64], offset: u32, width: u32, value: u64) {
    let index = (offset / 64) as usize;
    let shift = offset % 64;
    let mask = low_mask(width);
    if let Some(word) = words.get_mut(index) {
        *word = *word & !(mask << shift) | (value & mask) << shift;
    }
    if let Some(word) = words.get_mut(index + 1) {
        let spill = |bits: u64| bits >> 1 >> (63 - shift);
        *word = *word & !spill(mask) | spill(value & mask);
    }
}

/// Copies `width` bits from bit `from_offset` of `from` to bit `to_offset` of `to`.
pub fn copy(to: &mut [u64], to_offset: u32, from: &[u64], from_offset: u32, width: u32) {
    for done in (0..width).step_by(64) {
        set_field(
            to,
            to_offset + done,
            (width - done).min(64),
            field(from, from_offset + done, 64),
        );
    }
}

/// The words that hold `bits` bits.
pub const fn word_count(bits: u32) -> usize {
    bits.div_ceil(64) as usize
}
