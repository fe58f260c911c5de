//! Small tools that every phase uses, and the Cargo features as constants. Unstable.
//!
//! Code tests a constant such as [`DEBUGS`] where it could use `#[cfg]`. Both sides of the test are
//! then type-checked in every build, and the optimizer removes the one that is not taken.

use core::cell::Cell;

/// Whether flash is spent on compiling faster. The code that comes out is the same either way.
pub const SPEED: bool = cfg!(feature = "speed");

/// Whether flash is spent on better code from the DAG tier.
pub const TUNES: bool = cfg!(feature = "tuning");

/// Whether this build prints code as assembly text.
pub const PRINTS: bool = cfg!(feature = "assembly");

/// Whether this build has debug information, unwind rules and stack maps.
pub const DEBUGS: bool = cfg!(feature = "debug");

/// Whether the hidden fields of [`Options`](crate::Options) have any effect.
#[doc(hidden)]
pub const INSPECTS: bool = cfg!(feature = "inspect");

/// Whether this build has the operations that only the reader of LLVM IR builds: masked accesses,
/// ordered reductions, classes of floats, variable arguments, addresses of frames, copies that may
/// not be calls, and the lifetimes of slots. Otherwise the verifier refuses them.
pub const READS_LLVM: bool = cfg!(feature = "llvm-ir");

/// Whether this build has a target that passes some values in registers of another type, or by
/// reference.
pub const CARRIES: bool = cfg!(feature = "carriers");

/// Whether this build has a target that reads spills and constants as operands, and lets it.
pub const FOLDS_LOADS: bool = TUNES && cfg!(feature = "memory-operands");

/// Whether this build has the calling conventions that preserve other registers than C's, and the
/// one whose callees pop their arguments.
pub const CONVENTIONS: bool = cfg!(feature = "conventions");

/// Whether this build has pinned registers and raw instructions, and so the core's own
/// [pseudo-instructions](crate::mir::Pseudo).
pub const RAW: bool = cfg!(feature = "raw");

/// Whether this build has statements of inline assembly, and the [extensions](crate::ir::Extensions)
/// of functions.
pub const EXTENSIONS: bool = cfg!(feature = "extensions");

/// Whether this build has trap codes and stack limits.
pub const TRAPS: bool = cfg!(feature = "traps");

/// Whether this build has calls that unwind to landing pads.
pub const UNWINDS: bool = cfg!(feature = "exceptions");

/// Whether this build has constant blinding and opaque values.
pub const BLINDS: bool = cfg!(feature = "blinding");

/// Whether this build has the targets' intrinsics that C headers leave in LLVM IR.
pub const INTRINSICS: bool = cfg!(feature = "intrinsics");

/// Whether this build has anything that reads a [`StepLog`](crate::mir::StepLog).
pub const LOGS: bool = DEBUGS || INSPECTS;

/// What exists only with the `debug` feature.
pub type DebugOnly<T> = Optional<T, DEBUGS>;

/// An `Option` that reads as `None` unless it `IS_BUILT`, so that the optimizer removes all code
/// that depends on it.
#[derive(Clone, Copy, Debug)]
pub struct Optional<T, const IS_BUILT: bool>(Option<T>);

impl<T, const IS_BUILT: bool> Optional<T, IS_BUILT> {
    pub const NONE: Self = Self(None);

    pub fn new(value: Option<T>) -> Self {
        Self(value)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        if IS_BUILT { self.0.as_ref() } else { None }
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        if IS_BUILT { self.0.as_mut() } else { None }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<T> {
        if IS_BUILT { self.0.take() } else { None }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.get().is_some()
    }
}

/// [`sort_by`] the numbers that `key` gives.
pub fn sort_by_key<T: Copy>(items: &mut [T], key: impl Fn(&T) -> u64) {
    sort_by(items, |one, other| key(one) < key(other));
}

/// Sorts in place with constant stack and little code, where the standard sort takes kilobytes of
/// both.
pub fn sort_by<T: Copy>(items: &mut [T], is_less: impl Fn(&T, &T) -> bool) {
    let items = Cell::from_mut(items).as_slice_of_cells();
    let is_less = |one: usize, other: usize| is_less(&items[one].get(), &items[other].get());
    heap_sort(items.len(), &is_less, &|one, other| {
        items[one].swap(&items[other])
    });
}

/// Not generic, so that every item type can share one copy.
#[cfg_attr(feature = "speed", inline(always))]
fn heap_sort(len: usize, is_less: &dyn Fn(usize, usize) -> bool, swap: &dyn Fn(usize, usize)) {
    if (1..len).all(|index| !is_less(index, index - 1)) {
        return;
    }
    // First each parent is sifted down, and then whatever takes the place of the greatest.
    let mut next_parent = len / 2;
    let mut end = len;
    while end > 1 {
        if next_parent > 0 {
            next_parent -= 1;
        } else {
            end -= 1;
            swap(0, end);
        }
        let mut parent = next_parent;
        while 2 * parent + 1 < end {
            let child = 2 * parent + 1;
            let child = child + usize::from(child + 1 < end && is_less(child, child + 1));
            if !is_less(parent, child) {
                break;
            }
            swap(parent, child);
            parent = child;
        }
    }
}

/// The lesser of two numbers, for a `const fn`.
pub const fn min(one: u64, other: u64) -> u64 {
    if one < other { one } else { other }
}

/// `bytes`, or as many as this host can count.
pub(crate) const fn saturated(bytes: u64) -> usize {
    min(bytes, usize::MAX as u64) as usize
}

/// The greater of two numbers, for a `const fn`.
pub const fn max(one: u64, other: u64) -> u64 {
    if one > other { one } else { other }
}

/// Ones in the low `bits` bits.
#[cfg_attr(not(feature = "speed"), inline(never))]
pub const fn low_mask(bits: u32) -> u64 {
    if bits >= 64 {
        u64::MAX
    } else {
        (1 << bits) - 1
    }
}

/// Reads the low `bits` bits of `word` as a signed number.
#[cfg_attr(not(feature = "speed"), inline(never))]
pub const fn sign_extend(word: u64, bits: u32) -> i64 {
    let unused = 64u32.saturating_sub(bits) & 63;
    ((word << unused) as i64) >> unused
}

/// The low bits of `bits`, at the ones of `mask`.
#[inline]
pub fn scatter(mut bits: u32, mut mask: u32) -> u32 {
    let mut word = 0;
    while mask != 0 {
        let start = mask.trailing_zeros();
        let length = (mask >> mask.trailing_zeros()).trailing_ones();
        let run = u32::MAX >> (32 - length) << start;
        word |= bits << start & run;
        bits = bits.unbounded_shr(length);
        mask &= !run;
    }
    word
}

/// The bits of `word` at the ones of `mask`, side by side.
#[inline]
pub fn gather(word: u32, mut mask: u32) -> u32 {
    let mut bits = 0;
    let mut count = 0;
    while mask != 0 {
        bits |= (word >> mask.trailing_zeros() & 1) << count;
        mask = mask & (mask - 1);
        count += 1;
    }
    bits
}

/// Stirs one more word into a hash. The high bits are the good ones.
pub const fn mix(hash: u32, word: u32) -> u32 {
    (hash.rotate_left(5) ^ word).wrapping_mul(0x9E37_79B9)
}

#[cfg(test)]
mod tests {
    #[test]
    fn sorts_every_length() {
        for length in 0..40 {
            let mut items: [u64; 40] =
                core::array::from_fn(|i| (i as u64 * 7919 + length as u64) % 23);
            let mut expected = items;
            expected[..length].sort_unstable();
            super::sort_by_key(&mut items[..length], |&item| item);
            assert_eq!(items, expected);
        }
    }
}
