//! Where a generator's decisions come from.

use std::ops::{Bound, RangeBounds};

use fastrand::Rng;

/// Takes each decision from the next of a fuzzer's bytes, so that a changed byte changes one
/// decision. When the bytes run out, seeded random numbers go on.
#[derive(Clone)]
pub struct Choices<'b> {
    bytes: &'b [u8],
    rng: Rng,
}

/// Declares a method for each integer type, which gives a number in a range.
macro_rules! numbers {
    ($($ty:ident)*) => {$(
        pub fn $ty(&mut self, range: impl RangeBounds<$ty>) -> $ty {
            let first = if let Bound::Included(&first) = range.start_bound() { first } else { $ty::MIN };
            let last = match range.end_bound() {
                Bound::Included(&last) => last,
                Bound::Excluded(&end) => end - 1,
                Bound::Unbounded => $ty::MAX,
            };
            match u8::try_from(last.abs_diff(first) as u128) {
                Ok(span) if let Some(&byte) = self.bytes.split_off_first() => {
                    first.wrapping_add((u16::from(byte) % (u16::from(span) + 1)) as $ty)
                }
                _ => self.steered().$ty(range),
            }
        }
    )*};
}

impl<'b> Choices<'b> {
    pub fn new(bytes: &'b [u8]) -> Self {
        Self {
            bytes,
            rng: Rng::with_seed(0),
        }
    }

    pub fn seeded(seed: u64) -> Self {
        Self {
            bytes: &[],
            rng: Rng::with_seed(seed),
        }
    }

    /// Takes one last decision from the bytes, which seeds all that follow.
    pub fn leave_to_chance(&mut self) {
        self.steered();
        self.bytes = &[];
    }

    /// The random numbers, seeded by the next two bytes if they are there.
    fn steered(&mut self) -> &mut Rng {
        if let Some((&seed, rest)) = self.bytes.split_first_chunk() {
            self.rng.seed(u16::from_le_bytes(seed).into());
            self.bytes = rest;
        }
        &mut self.rng
    }

    numbers!(u8 u32 usize u64 u128 i8 i16);

    pub fn bool(&mut self) -> bool {
        self.bytes
            .split_off_first()
            .map_or_else(|| self.rng.bool(), |byte| byte % 2 == 1)
    }

    pub fn f32(&mut self) -> f32 {
        self.steered().f32()
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.u32(..odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.u32(..items.len() as u32) as usize].clone()
    }
}
