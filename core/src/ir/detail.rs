//! What refines an operation: flags, conditions, and the properties of a memory access.

use core::ops::{BitAnd, BitOr};

use super::Symbol;

/// Promises about an operation. Where one is broken, the result is poison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Flags(#[doc(hidden)] pub u32);

impl Flags {
    /// No promise.
    pub const NONE: Self = Self(0);
    /// The unsigned result fits.
    pub const NO_UNSIGNED_WRAP: Self = Self(1);
    /// The signed result fits.
    pub const NO_SIGNED_WRAP: Self = Self(1 << 1);
    /// A division or right shift loses no bits.
    pub const EXACT: Self = Self(1 << 2);
    /// The operands of an `Or` share no one bit.
    pub const DISJOINT: Self = Self(1 << 3);
    /// The operand of a `ZExt` or `UiToFp` is not negative.
    pub const NOT_NEGATIVE: Self = Self(1 << 4);
    /// The operand of a `Ctlz` or `Cttz` is not zero.
    pub const NOT_ZERO: Self = Self(1 << 5);
    /// No operand or result is a NaN.
    pub const NO_NANS: Self = Self(1 << 6);
    /// No operand or result is infinite.
    pub const NO_INFINITIES: Self = Self(1 << 7);
    /// The sign of a zero does not matter.
    pub const NO_SIGNED_ZEROS: Self = Self(1 << 8);
    /// A multiplication and an addition may be fused.
    pub const CONTRACT: Self = Self(1 << 9);
    /// Float operations may be regrouped.
    pub const REASSOCIATE: Self = Self(1 << 10);

    /// Whether every flag of `other` is set.
    pub const fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

impl BitOr for Flags {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Flags {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// Declares an enum that a detail word can hold.
macro_rules! detail_enum {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name { $($(#[$doc])* $variant,)* }

        #[doc(hidden)]
        impl $name {
            pub const ALL: &'static [Self] = &[$(Self::$variant,)*];

            #[inline]
            pub const fn from_raw(raw: u32) -> Self {
                Self::ALL[if (raw as usize) < Self::ALL.len() { raw as usize } else { 0 }]
            }
        }
    };
}

detail_enum! {
    /// A comparison of integers or pointers.
    // Each condition lies beside its inverse.
    IntCondition {
        /// Equal.
        Eq,
        /// Not equal.
        Ne,
        /// Less, unsigned.
        Ult,
        /// Greater or equal, unsigned.
        Uge,
        /// Greater, unsigned.
        Ugt,
        /// Less or equal, unsigned.
        Ule,
        /// Less, signed.
        Slt,
        /// Greater or equal, signed.
        Sge,
        /// Greater, signed.
        Sgt,
        /// Less or equal, signed.
        Sle,
    }
}

#[doc(hidden)]
impl IntCondition {
    pub const fn inverse(self) -> Self {
        Self::from_raw(self as u32 ^ 1)
    }

    /// The condition that holds with the operands exchanged.
    pub const fn swapped(self) -> Self {
        use IntCondition::*;
        [Eq, Ne, Ugt, Ule, Ult, Uge, Sgt, Sle, Slt, Sge][self as usize]
    }

    pub const fn is_signed(self) -> bool {
        self as u32 >= Self::Slt as u32
    }

    pub const fn is_equality(self) -> bool {
        matches!(self, Self::Eq | Self::Ne)
    }

    pub const fn unsigned(self) -> Self {
        if self.is_signed() {
            Self::from_raw(self as u32 - 4)
        } else {
            self
        }
    }
}

detail_enum! {
    /// A comparison of floats. Those that start with `O` fail on a NaN, and those that start with
    /// `U` hold.
    // The bits are the outcomes for which it holds: equal 1, greater 2, less 4, unordered 8.
    FloatCondition {
        /// Never.
        False,
        /// Equal.
        Oeq,
        /// Greater.
        Ogt,
        /// Greater or equal.
        Oge,
        /// Less.
        Olt,
        /// Less or equal.
        Ole,
        /// Less or greater.
        One,
        /// Neither is a NaN.
        Ord,
        /// Either is a NaN.
        Uno,
        /// Equal or unordered.
        Ueq,
        /// Greater or unordered.
        Ugt,
        /// Not less.
        Uge,
        /// Less or unordered.
        Ult,
        /// Not greater.
        Ule,
        /// Not equal.
        Une,
        /// Always.
        True,
    }
}

#[doc(hidden)]
impl FloatCondition {
    pub const fn inverse(self) -> Self {
        Self::from_raw(self as u32 ^ 15)
    }

    /// The condition that holds with the operands exchanged.
    pub const fn swapped(self) -> Self {
        let bits = self as u32;
        Self::from_raw(bits & 9 | (bits & 2) << 1 | (bits & 4) >> 1)
    }
}

detail_enum! {
    /// How an atomic operation is ordered with other memory operations, as in C11.
    #[non_exhaustive]
    Ordering {
        /// Only atomic.
        Relaxed,
        /// Later operations stay after it.
        Acquire,
        /// Earlier operations stay before it.
        Release,
        /// Both `Acquire` and `Release`.
        AcqRel,
        /// `AcqRel`, in one order that all threads agree on.
        SeqCst,
    }
}

impl Ordering {
    /// C11's numbers for it: for success, and for the failure of a compare-exchange.
    pub(crate) const fn numbers_in_c(self) -> [u64; 2] {
        match self {
            Self::Relaxed => [0, 0],
            Self::Acquire => [2, 2],
            Self::Release => [3, 0],
            Self::AcqRel => [4, 2],
            Self::SeqCst => [5, 5],
        }
    }
}

detail_enum! {
    /// What an atomic read-modify-write stores, given the old value and its operand.
    #[non_exhaustive]
    AtomicOp {
        /// The operand.
        Exchange,
        /// The sum.
        Add,
        /// The difference.
        Sub,
        /// Bitwise and.
        And,
        /// The inverse of bitwise and.
        Nand,
        /// Bitwise or.
        Or,
        /// Bitwise exclusive or.
        Xor,
        /// The greater, signed.
        SMax,
        /// The lesser, signed.
        SMin,
        /// The greater, unsigned.
        UMax,
        /// The lesser, unsigned.
        UMin,
        /// The float sum.
        FAdd,
        /// The float difference.
        FSub,
        /// [`MaxNum`](super::Opcode::MaxNum).
        FMax,
        /// [`MinNum`](super::Opcode::MinNum).
        FMin,
        /// [`Maximum`](super::Opcode::Maximum).
        FMaximum,
        /// [`Minimum`](super::Opcode::Minimum).
        FMinimum,
        /// One more, or zero once the old value has reached the operand.
        IncrementWrap,
        /// One less, or the operand if the old value is zero or above it.
        DecrementWrap,
        /// The difference, or the old value if that would be negative.
        SubIfFits,
        /// The difference, or zero if that would be negative.
        SubSaturating,
    }
}

detail_enum! {
    /// How code finds a thread's copy of a variable: the models of ELF, from the most general to
    /// the fastest.
    #[derive(PartialOrd, Ord)]
    ThreadLocalModel {
        /// By a call, wherever the variable is defined.
        GeneralDynamic,
        /// By a call, if the variable is defined in the same image as the code.
        LocalDynamic,
        /// At an offset from the thread pointer, which a table holds. The variable's image is
        /// loaded at the start.
        InitialExec,
        /// At an offset from the thread pointer, which the instructions hold. The variable is in
        /// the executable.
        LocalExec,
    }
}

/// The detail of a `ThreadLocal`.
#[derive(Clone, Copy)]
pub struct ThreadLocalAccess {
    pub symbol: Symbol,
    pub model: ThreadLocalModel,
}

impl ThreadLocalAccess {
    pub const fn from_detail(detail: u32) -> Self {
        let symbol = Symbol::from_raw(detail % (1 << Symbol::BITS));
        Self {
            symbol,
            model: ThreadLocalModel::from_raw(detail >> Symbol::BITS),
        }
    }

    pub const fn detail(self) -> u32 {
        (self.model as u32) << Symbol::BITS | self.symbol.raw()
    }
}

detail_enum! {
    /// A system register that holds the address of a block with the guard of stack protectors.
    GuardBase {
        /// x86-64.
        Fs,
        /// x86-64.
        Gs,
        /// AArch64.
        SpEl0,
        /// AArch64.
        TpidrEl0,
        /// AArch64.
        TpidrEl1,
        /// AArch64.
        TpidrEl2,
    }
}

/// The properties of a memory access.
// The low five bits are the logarithm of the alignment. All that a target needs fits in 16 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access(#[doc(hidden)] pub u32);

impl Access {
    const ALIGNMENT: u32 = 31;
    const VOLATILE: u32 = 1 << 5;
    const INLINE: u32 = 1 << 6;
    const ORDERING_SHIFT: u32 = 7;
    const OPERATION_SHIFT: u32 = 10;
    const SINGLE_THREAD: u32 = 1 << 15;
    const REGION_SHIFT: u32 = 16;
    const READ_ONLY: u32 = 1 << 24;

    /// At any address.
    pub const UNALIGNED: Self = Self(0);

    /// At an address that is a multiple of `bytes`.
    pub const fn aligned(bytes: u32) -> Self {
        Self(bytes.trailing_zeros() & Self::ALIGNMENT)
    }

    /// Performed exactly as written, and in order with other volatile accesses.
    pub const fn volatile(self) -> Self {
        Self(self.0 | Self::VOLATILE)
    }

    /// Promises [`optimize`](crate::optimize) that no access in another region touches the same
    /// bytes. The numbers are the caller's to choose, but zero is no region, and may overlap any.
    pub const fn in_region(self, region: u8) -> Self {
        Self(self.0 & !(0xFF << Self::REGION_SHIFT) | (region as u32) << Self::REGION_SHIFT)
    }

    /// Promises [`optimize`](crate::optimize) that the bytes which a load reads do not change while
    /// the function runs, not even in what it calls. On any other access it means nothing.
    pub const fn read_only(self) -> Self {
        Self(self.0 | Self::READ_ONLY)
    }
}

#[doc(hidden)]
impl Access {
    /// Has each bit that the access of a load or a store may have.
    pub const PLAIN_BITS: Self = Self::aligned(1 << 31)
        .volatile()
        .in_region(u8::MAX)
        .read_only();

    pub const fn alignment(self) -> u32 {
        1 << (self.0 & Self::ALIGNMENT)
    }

    /// The access to a piece `offset` bytes further on.
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn at_offset(self, offset: u32) -> Self {
        Self(self.0 & !Self::ALIGNMENT | (self.alignment() | offset).trailing_zeros())
    }

    pub const fn is_volatile(self) -> bool {
        self.0 & Self::VOLATILE != 0
    }

    /// For a block copy or fill that may not become a call.
    pub const fn inline(self) -> Self {
        Self(self.0 | Self::INLINE)
    }

    pub const fn without_inline(self) -> Self {
        Self(self.0 & !Self::INLINE)
    }

    pub const fn region(self) -> u8 {
        (self.0 >> Self::REGION_SHIFT) as u8
    }

    pub const fn is_read_only(self) -> bool {
        self.0 & Self::READ_ONLY != 0
    }

    pub const fn without_read_only(self) -> Self {
        Self(self.0 & !Self::READ_ONLY)
    }

    pub const fn is_inline(self) -> bool {
        self.0 & Self::INLINE != 0
    }

    /// Atomic only against signal handlers on the same thread.
    pub const fn single_thread(self) -> Self {
        Self(self.0 | Self::SINGLE_THREAD)
    }

    pub const fn is_single_thread(self) -> bool {
        self.0 & Self::SINGLE_THREAD != 0
    }

    pub const fn with_ordering(self, ordering: Ordering) -> Self {
        Self(self.0 & !(7 << Self::ORDERING_SHIFT) | (ordering as u32) << Self::ORDERING_SHIFT)
    }

    pub const fn ordering(self) -> Ordering {
        Ordering::from_raw(self.0 >> Self::ORDERING_SHIFT & 7)
    }

    pub const fn with_operation(self, operation: AtomicOp) -> Self {
        Self(self.0 & !(31 << Self::OPERATION_SHIFT) | (operation as u32) << Self::OPERATION_SHIFT)
    }

    pub const fn operation(self) -> AtomicOp {
        AtomicOp::from_raw(self.0 >> Self::OPERATION_SHIFT & 31)
    }
}

/// The bits in the detail of `IsFpClass`, for positive and for negative numbers. They are in the
/// order of the magnitudes' bit patterns: zero, subnormal, normal, infinite, signalling and quiet.
pub(crate) const CLASS_FLAGS: [[u8; 2]; 6] = [[6, 5], [7, 4], [8, 3], [9, 2], [0, 0], [1, 1]];
