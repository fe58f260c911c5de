//! Searches that test many bytes at once.
//!
//! Tokens vary in length, so a loop over their bytes would end on a mispredicted branch. These
//! test eight bytes as one integer, with no branch between them.

const EACH_BYTE: u64 = u64::MAX / 255;
const TOP_BITS: u64 = EACH_BYTE * 0x80;

/// Eight bytes of text, the first lowest.
///
/// Each test returns marks: an integer whose lowest set bit is in the first byte that passes. A
/// carry may mark later bytes wrongly, which does no harm even when marks are joined with `|`.
#[derive(Clone, Copy)]
pub struct Chunk(u64);

impl Chunk {
    #[inline(always)]
    pub fn new(bytes: [u8; 8]) -> Self {
        Self(u64::from_le_bytes(bytes))
    }

    /// The same bytes, each with `bits` set.
    #[inline(always)]
    pub fn with_bits(self, bits: u8) -> Self {
        Self(self.0 | (EACH_BYTE * u64::from(bits)))
    }

    #[inline(always)]
    pub fn other_than(self, byte: u8) -> u64 {
        self.0 ^ (EACH_BYTE * u64::from(byte))
    }

    #[inline(always)]
    pub fn equal_to(self, byte: u8) -> u64 {
        let differences = self.other_than(byte);
        differences.wrapping_sub(EACH_BYTE) & !differences & TOP_BITS
    }

    /// Marks the bytes that are not from `low` to `high`, both of which must be ASCII.
    #[inline(always)]
    pub fn outside(self, low: u8, high: u8) -> u64 {
        let below = self.0.wrapping_sub(EACH_BYTE * u64::from(low));
        let above = self.0.wrapping_add(EACH_BYTE * u64::from(0x7F - high));
        (below | above) & TOP_BITS
    }

    #[inline(always)]
    pub fn line_ends(self) -> u64 {
        self.equal_to(b'\n') | self.equal_to(b'\r')
    }

    /// The value and the count of the digits at the start, unless all eight bytes are digits.
    #[inline(always)]
    pub fn leading_digits(self) -> Option<(u32, usize)> {
        let count = first_marked(self.outside(b'0', b'9'))?;
        // Neighbouring digits merge into pairs, then fours, then all eight.
        let digits = self.0.wrapping_sub(EACH_BYTE * u64::from(b'0')) << 8 << (56 - 8 * count);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
        Some(((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as u32, count))
    }
}

/// The position in its chunk of the first byte that has a mark.
#[inline(always)]
pub fn first_marked(marks: u64) -> Option<usize> {
    (marks != 0).then(|| marks.trailing_zeros() as usize / 8)
}

/// The `N` bytes from `start` on, if there are so many.
#[inline(always)]
pub fn window<const N: usize>(text: &[u8], start: usize) -> Option<&[u8; N]> {
    text.get(start..)?.first_chunk()
}

/// The place of the first byte from `start` on that `test` marks, or else the end.
#[inline(always)]
pub fn find(text: &[u8], start: usize, test: impl Fn(Chunk) -> u64) -> usize {
    let mut rest = text.get(start..).unwrap_or_default();
    while let Some((&bytes, later)) = rest.split_first_chunk() {
        if let Some(position) = first_marked(test(Chunk::new(bytes))) {
            return text.len() - rest.len() + position;
        }
        rest = later;
    }
    let position = first_marked(test(padded(rest))).unwrap_or(rest.len());
    text.len() - rest.len().saturating_sub(position)
}

/// The last few bytes of a text, followed by zeros.
#[cold]
#[inline(never)]
fn padded(rest: &[u8]) -> Chunk {
    Chunk::new(core::array::from_fn(|at| {
        rest.get(at).copied().unwrap_or(0)
    }))
}

/// The place of the first of the bytes `wanted` from `start` on, or else the end. This is the
/// quicker search over long distances.
#[inline(always)]
pub fn find_far<const N: usize>(text: &[u8], start: usize, wanted: &[u8; N]) -> usize {
    // A test of a whole block, with no early exit, becomes a few vector instructions.
    let is_clear = |block: &&[u8; 64]| {
        let mut marks = [0; 16];
        for quarter in block.as_chunks::<16>().0 {
            for &one in wanted {
                for (mark, &byte) in marks.iter_mut().zip(quarter) {
                    *mark |= if byte == one { u8::MAX } else { 0 };
                }
            }
        }
        marks == [0; 16]
    };
    let blocks = text.get(start..).unwrap_or_default().as_chunks().0;
    let clear = 64 * blocks.iter().take_while(is_clear).count();
    find(text, start + clear, |chunk| {
        wanted
            .iter()
            .fold(0, |marks, &one| marks | chunk.equal_to(one))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_test_finds_the_first_byte_that_passes() {
        for first in 0..=u8::MAX {
            for second in 0..=u8::MAX {
                let bytes = [first, second, first, b'0', second, b'\n', b' ', 0];
                let chunk = Chunk::new(bytes);
                let position = |passes: fn(u8) -> bool| bytes.into_iter().position(passes);
                assert_eq!(
                    first_marked(chunk.other_than(b' ')),
                    position(|byte| byte != b' ')
                );
                assert_eq!(
                    first_marked(chunk.line_ends()),
                    position(super::super::is_line_end)
                );
                assert_eq!(
                    first_marked(chunk.outside(b'0', b'9')),
                    position(|byte| !byte.is_ascii_digit())
                );
                assert_eq!(
                    first_marked(chunk.outside(b'a', b'z')),
                    position(|byte| !byte.is_ascii_lowercase())
                );
            }
        }
    }

    #[test]
    fn a_search_stops_at_the_end() {
        for length in 0..80 {
            let text = &[b' '; 80][..length];
            for start in 0..length + 2 {
                assert_eq!(find(text, start, |chunk| chunk.other_than(b' ')), length);
                assert_eq!(
                    find(text, start, |chunk| chunk.equal_to(b' ')),
                    start.min(length)
                );
                assert_eq!(find_far(text, start, b"{}"), length);
            }
        }
    }
}
