//! Types, in 24 bits.

use core::fmt;

use crate::limits;

const ELEMENT_BITS: u32 = 13;
const ELEMENT: u32 = (1 << ELEMENT_BITS) - 1;
const FIRST_FLOAT: u32 = limits::INTEGER_BITS + 1;
const FIRST_REFERENCE: u32 = FIRST_FLOAT + 32;
const FIRST_POINTER: u32 = FIRST_FLOAT + 64;
const ADDRESS_SPACES: u32 = 1024;

/// The type of a value: an integer, a float, a pointer, a fixed vector of one of those, or a
/// reference.
///
/// ```
/// use dagling_core::Type;
///
/// let odd = Type::int(24).and_then(|lane| lane.vector(3)).unwrap();
/// assert_eq!((odd.lanes(), odd.to_string()), (3, "v3i24".into()));
/// assert_eq!(Type::int(0), None);
/// ```
// The low bits name the element, and are the width itself for an integer. The rest count lanes;
// zero is a scalar.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatFormat {
    Half,
    Brain,
    Single,
    Double,
    X87,
    Quad,
}

impl FloatFormat {
    const ALL: [Self; 6] = [
        Self::Half,
        Self::Brain,
        Self::Single,
        Self::Double,
        Self::X87,
        Self::Quad,
    ];

    pub const fn bits(self) -> u32 {
        [16, 16, 32, 64, 80, 128][self as usize]
    }

    pub const fn exponent_bits(self) -> u32 {
        [5, 8, 8, 11, 15, 15][self as usize]
    }

    /// Bits of the significand, with the leading one.
    pub const fn precision(self) -> u32 {
        [11, 8, 24, 53, 64, 113][self as usize]
    }

    pub const fn ty(self) -> Type {
        Type(FIRST_FLOAT + self as u32)
    }
}

impl Type {
    /// The type of an instruction with no result.
    pub const VOID: Self = Self(0);
    /// A truth value.
    pub const I1: Self = Self(1);
    /// An 8-bit integer.
    pub const I8: Self = Self(8);
    /// A 16-bit integer.
    pub const I16: Self = Self(16);
    /// A 32-bit integer.
    pub const I32: Self = Self(32);
    /// A 64-bit integer.
    pub const I64: Self = Self(64);
    /// A 128-bit integer.
    pub const I128: Self = Self(128);
    /// IEEE binary16.
    pub const F16: Self = FloatFormat::Half.ty();
    /// The top half of an IEEE binary32.
    pub const BF16: Self = FloatFormat::Brain.ty();
    /// IEEE binary32.
    pub const F32: Self = FloatFormat::Single.ty();
    /// IEEE binary64.
    pub const F64: Self = FloatFormat::Double.ty();
    /// The x87 extended format.
    pub const F80: Self = FloatFormat::X87.ty();
    /// IEEE binary128.
    pub const F128: Self = FloatFormat::Quad.ty();
    /// A pointer in the default address space. The target sets its width.
    pub const PTR: Self = Self(FIRST_POINTER);

    /// WebAssembly's reference to something of the host. Zero is its only constant, and memory
    /// cannot hold it.
    pub const EXTERNREF: Self = Self(FIRST_REFERENCE);
    /// WebAssembly's reference to a function, which can also be called.
    pub const FUNCREF: Self = Self(FIRST_REFERENCE + 1);

    /// An integer of `bits` bits, if that is from 1 to [`limits::INTEGER_BITS`].
    pub const fn int(bits: u32) -> Option<Self> {
        if bits >= 1 && bits <= limits::INTEGER_BITS {
            Some(Self(bits))
        } else {
            None
        }
    }

    /// A pointer in `address_space`, if that is below 1,024.
    pub const fn pointer(address_space: u32) -> Option<Self> {
        if address_space < ADDRESS_SPACES {
            Some(Self(FIRST_POINTER + address_space))
        } else {
            None
        }
    }

    /// A vector of `lanes` of this scalar, if it is within [`limits::LANES`] and
    /// [`limits::VECTOR_BITS`].
    pub const fn vector(self, lanes: u32) -> Option<Self> {
        let fits =
            lanes >= 1 && lanes <= limits::LANES && lanes * self.lane_bits() <= limits::VECTOR_BITS;
        if fits && self.0 != 0 && !self.is_vector() && !self.is_reference() {
            Some(self.with_lanes(lanes))
        } else {
            None
        }
    }

    /// The type of one lane; a scalar is its own lane.
    #[inline]
    pub const fn lane(self) -> Self {
        Self(self.0 & ELEMENT)
    }

    /// The number of lanes; one for a scalar.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn lanes(self) -> u32 {
        if self.is_vector() {
            self.0 >> ELEMENT_BITS
        } else {
            1
        }
    }

    /// Whether this is a vector, even of one lane.
    #[inline]
    pub const fn is_vector(self) -> bool {
        self.0 > ELEMENT
    }

    /// Whether this is an integer or a vector of them.
    #[inline]
    pub const fn is_int(self) -> bool {
        self.lane().0.wrapping_sub(1) < limits::INTEGER_BITS
    }

    /// Whether this is a float or a vector of them.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.lane().0.wrapping_sub(FIRST_FLOAT) < FloatFormat::ALL.len() as u32
    }

    /// Whether this is a pointer or a vector of them.
    #[inline]
    pub const fn is_pointer(self) -> bool {
        self.lane().0 >= FIRST_POINTER
    }
}

#[doc(hidden)]
impl Type {
    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    #[inline]
    pub const fn from_raw(raw: u32) -> Self {
        Self(raw)
    }

    #[inline]
    pub const fn float_format(self) -> Option<FloatFormat> {
        if self.is_float() {
            Some(FloatFormat::ALL[(self.lane().0 - FIRST_FLOAT) as usize])
        } else {
            None
        }
    }

    #[inline]
    pub const fn is_scalar_pointer(self) -> bool {
        self.is_pointer() && !self.is_vector()
    }

    #[inline]
    pub const fn is_scalar_int(self) -> bool {
        self.is_int() && !self.is_vector()
    }

    /// Whether it points into one of the address spaces 256 and 257, which are `gs` and `fs` on x86.
    #[inline]
    pub const fn is_in_segment(self) -> bool {
        self.address_space() >> 1 == 256 >> 1
    }

    #[inline]
    pub const fn is_reference(self) -> bool {
        matches!(self, Self::EXTERNREF | Self::FUNCREF)
    }

    pub const fn address_space(self) -> u32 {
        self.lane().0.saturating_sub(FIRST_POINTER)
    }

    /// Bits in one lane. A pointer or a reference counts as 64, the room that its constants take in
    /// the IR.
    #[inline]
    pub const fn lane_bits(self) -> u32 {
        match self.float_format() {
            Some(format) => format.bits(),
            None if self.lane().0 >= FIRST_REFERENCE => 64,
            None => self.lane().0,
        }
    }

    #[inline]
    pub const fn bits(self) -> u32 {
        self.lane_bits() * self.lanes()
    }

    /// Bytes that a load or store touches. Lanes are packed bit to bit.
    #[inline]
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// A vector of this type's lane. The caller keeps `lanes` from 1 to 2,047.
    #[inline]
    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self(self.lane().0 | lanes << ELEMENT_BITS)
    }

    /// The same shape, with another lane type.
    #[inline]
    pub const fn with_lane(self, lane: Self) -> Self {
        Self(self.0 & !ELEMENT | lane.lane().0)
    }

    /// The same shape, with pointers as the integer `word`.
    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn without_pointers(self, word: Self) -> Self {
        if self.is_pointer() {
            self.with_lane(word)
        } else {
            self
        }
    }

    /// The same shape, with integers as wide as the lanes.
    #[inline]
    pub const fn as_int(self) -> Self {
        self.with_lane(Self(self.lane_bits()))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_vector() {
            write!(f, "v{}", self.lanes())?;
        }
        match self.lane() {
            Self::VOID => f.write_str("void"),
            Self::PTR => f.write_str("ptr"),
            Self::BF16 => f.write_str("bf16"),
            Self::EXTERNREF => f.write_str("externref"),
            Self::FUNCREF => f.write_str("funcref"),
            lane if lane.is_pointer() => write!(f, "ptr{}", lane.address_space()),
            lane => write!(
                f,
                "{}{}",
                if lane.is_int() { 'i' } else { 'f' },
                lane.lane_bits()
            ),
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
