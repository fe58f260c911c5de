//! Sets of types, as one bit for each type that a rule can name.

use crate::ir::Type;

/// A set of the types that rules can name.
// The scalars, void, then six lane types for each of three vector sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(pub(super) u32);

const SCALARS: [Type; 12] = {
    use Type as T;
    [
        T::I8,
        T::I16,
        T::I32,
        T::I64,
        T::F32,
        T::F64,
        T::I1,
        T::I128,
        T::F16,
        T::BF16,
        T::F80,
        T::F128,
    ]
};

const LANE_TYPES: u32 = 6;

const FIRST_VECTOR: u32 = 13;

impl Types {
    pub const NONE: Self = Self(0);
    /// Every legal type, and the void of an operation that has none.
    pub const ANY: Self = Self(u32::MAX);
    pub const I8: Self = Self::one(Type::I8);
    pub const I16: Self = Self::one(Type::I16);
    pub const I32: Self = Self::one(Type::I32);
    pub const I64: Self = Self::one(Type::I64);
    pub const I128: Self = Self::one(Type::I128);
    pub const F16: Self = Self::one(Type::F16);
    pub const BF16: Self = Self::one(Type::BF16);
    pub const F32: Self = Self::one(Type::F32);
    pub const F64: Self = Self::one(Type::F64);
    pub const F80: Self = Self::one(Type::F80);
    pub const F128: Self = Self::one(Type::F128);
    pub const VOID: Self = Self::one(Type::VOID);
    /// Both kinds of reference.
    pub const REFERENCES: Self = Self(1 << 31);
    /// `i32` and `i64`.
    pub const INTS: Self = Self::I32.or(Self::I64);
    /// `f32` and `f64`.
    pub const FLOATS: Self = Self::F32.or(Self::F64);
    /// The 64-bit vectors of `i8`, `i16`, `i32`, `i64`, `f32` and `f64`.
    pub const V64: Self = Self(63 << FIRST_VECTOR);
    /// The 128-bit vectors.
    pub const V128: Self = Self(Self::V64.0 << LANE_TYPES);
    /// The vectors of [`Description::wide_vector_bits`].
    pub const WIDE: Self = Self(Self::V128.0 << LANE_TYPES);
    pub const VECTORS: Self = Self::V64.or(Self::V128).or(Self::WIDE);
    pub const INT_VECTORS: Self = Self::vectors_of(Self::I8.or(Self::I16).or(Self::INTS));
    pub const FLOAT_VECTORS: Self = Self::vectors_of(Self::FLOATS);

    /// The set of `ty` alone; empty if rules cannot name it. Any vector of over 128 bits counts as
    /// wide.
    #[cfg_attr(feature = "speed", inline(always))]
    pub const fn one(ty: Type) -> Self {
        // As bits, so that the commonest need no branch.
        match ((ty.raw() == 32) as u32) << 2
            | ((ty.raw() == 64) as u32) << 3
            | ((ty.raw() == 0) as u32) << 12
        {
            common @ 1.. if crate::support::SPEED => Self(common),
            _ => Self::any_one(ty),
        }
    }

    #[inline(never)]
    const fn any_one(ty: Type) -> Self {
        let position = match ty.lane() {
            Type::I8 => 0,
            Type::I16 => 1,
            Type::I32 => 2,
            Type::I64 => 3,
            Type::F32 => 4,
            Type::F64 => 5,
            Type::I1 => 6,
            Type::I128 => 7,
            Type::F16 => 8,
            Type::BF16 => 9,
            Type::F80 => 10,
            Type::F128 => 11,
            Type::VOID => 12,
            Type::EXTERNREF | Type::FUNCREF => 31,
            _ => return Self::NONE,
        };
        if !ty.is_vector() {
            return Self(1 << position);
        }
        match ty.bits() {
            _ if position >= LANE_TYPES || ty.lanes() == 1 => Self::NONE,
            64 => Self(1 << (FIRST_VECTOR + position)),
            128 => Self(1 << (FIRST_VECTOR + LANE_TYPES + position)),
            129.. => Self(1 << (FIRST_VECTOR + 2 * LANE_TYPES + position)),
            _ => Self::NONE,
        }
    }

    /// The vectors of every size whose lanes are one of `lanes`.
    pub const fn vectors_of(lanes: Self) -> Self {
        Self(((lanes.0 & 63) * (1 | 1 << LANE_TYPES | 1 << (2 * LANE_TYPES))) << FIRST_VECTOR)
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline]
    pub const fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The scalar types in the set.
    pub fn scalars(self) -> impl Iterator<Item = Type> {
        SCALARS
            .into_iter()
            .filter(move |&ty| self.meets(Self::one(ty)))
    }
}
