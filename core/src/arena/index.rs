//! Typed indices into the arena's arrays.

/// Declares a typed 32-bit index. With `in words` after the name, it also gets conversions from
/// slices of plain words, for a structure that keeps indices of several kinds in one array.
/// Unstable.
#[doc(hidden)]
#[macro_export]
macro_rules! index_type {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(#[doc(hidden)] pub u32);

        impl $name {
            #[doc(hidden)]
            pub const NONE: Self = Self(u32::MAX);

            #[doc(hidden)]
            #[inline]
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
    ($(#[$meta:meta])* $name:ident in words) => {
        $crate::index_type!($(#[$meta])* $name);

        #[allow(unsafe_code)]
        impl $name {
            #[inline]
            pub(crate) const fn from_words(words: &[u32]) -> &[Self] {
                // SAFETY: the type is declared just above as a transparent `u32`, and any value is
                // valid.
                unsafe { core::slice::from_raw_parts(words.as_ptr().cast(), words.len()) }
            }

            #[inline]
            pub(crate) const fn from_words_mut(words: &mut [u32]) -> &mut [Self] {
                // SAFETY: as for `from_words`. The result takes over the exclusive borrow.
                unsafe { core::slice::from_raw_parts_mut(words.as_mut_ptr().cast(), words.len()) }
            }
        }
    };
}
