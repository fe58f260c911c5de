//! The operands that selection works on, each in one word.
//!
//! Nearly every step of selection passes operands to the next. If each is one word, they travel in
//! the host's registers, which makes the tier both small and fast.

use crate::mir::VReg;
use crate::support::CARRIES;
use crate::target::templates::Scalar;

/// How a scalar type of the IR lies in registers.
///
/// An integer may be narrower than its register, and is then zero-extended. A float that no
/// instruction computes with has the kind of the integer with its bits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kind(u32);

impl Kind {
    pub const VOID: Self = Self::whole(Scalar::Void);
    pub const I32: Self = Self::whole(Scalar::I32);
    pub const I64: Self = Self::whole(Scalar::I64);
    pub const BOOL: Self = Self::I32.padded(31);

    const SCALAR: u32 = 7;
    const PADDING_SHIFT: u32 = 6;
    const PADDING: u32 = 31 << Self::PADDING_SHIFT;

    /// The type that fills a register of `scalar`.
    #[inline]
    pub const fn whole(scalar: Scalar) -> Self {
        Self(scalar as u32)
    }

    /// The integer that leaves so many bits of this one unused, counted modulo 32.
    #[inline]
    pub const fn padded(self, bits: u32) -> Self {
        Self(self.0 | bits << Self::PADDING_SHIFT & Self::PADDING)
    }

    /// The kind that fills the same registers.
    #[inline]
    pub const fn filled(self) -> Self {
        Self(self.0 & Self::SCALAR)
    }

    #[inline]
    pub const fn scalar(self) -> Scalar {
        Scalar::from_raw(self.0)
    }

    #[inline]
    pub const fn padding(self) -> u32 {
        self.0 >> Self::PADDING_SHIFT
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn bits(self) -> u32 {
        self.scalar().bits() - self.padding()
    }

    #[inline]
    pub const fn is_narrow(self) -> bool {
        self.padding() != 0
    }

    /// Whether it fills exactly one register.
    #[inline]
    pub const fn is_plain(self) -> bool {
        self.0 <= Scalar::F64 as u32
    }

    /// Whether it is a float that instructions compute with.
    #[inline]
    pub const fn is_float(self) -> bool {
        self.0 == Scalar::F32 as u32 || self.0 == Scalar::F64 as u32
    }

    /// Whether it takes two registers of 32 bits.
    #[inline]
    pub const fn is_split(self) -> bool {
        CARRIES && self.0 & Self::SCALAR == Scalar::Split as u32
    }
}

/// A virtual register or a constant, with its [`Kind`].
///
/// A register and a small number are spelled out. Any other constant is *listed*: the leaf has its
/// position in a list of the selector's, which lasts for one instruction of the IR. A temporary of
/// a split kind stands for itself and the next one.
///
/// | Bits | 0 to 2 | 3 | 4 | 5 | 6 to 10 | 11 to 31 |
/// |---|---|---|---|---|---|---|
/// | Hold | Its scalar | A number? | Listed? | Dies? | Its padding | The register, number or position |
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Leaf(u32);

impl Leaf {
    /// Fills a place that has no operand, or stands for a result that there is not.
    pub const NONE: Self = Self::listed(Kind::VOID, Self::NOT_LISTED, false);

    const KIND: u32 = Kind::SCALAR | Kind::PADDING;
    const IS_NUMBER: u32 = 1 << 3;
    const IS_LISTED: u32 = 1 << 4;
    const DIES: u32 = 1 << 5;
    const PAYLOAD_SHIFT: u32 = 11;
    const NOT_LISTED: usize = (u32::MAX >> Self::PAYLOAD_SHIFT) as usize;

    /// A register that [dies](Self::dies).
    #[inline]
    pub const fn register(vreg: VReg, kind: Kind) -> Self {
        Self(vreg.0 << Self::PAYLOAD_SHIFT | Self::DIES | kind.0)
    }

    /// The number whose register holds `contents`, which must [be small](Self::is_small).
    #[inline]
    pub const fn small(kind: Kind, contents: i32) -> Self {
        Self((contents as u32) << Self::PAYLOAD_SHIFT | Self::IS_NUMBER | kind.0)
    }

    #[inline]
    pub const fn is_small(contents: i32) -> bool {
        contents << Self::PAYLOAD_SHIFT >> Self::PAYLOAD_SHIFT == contents
    }

    /// The constant at `position` in the selector's list. Unless it `is_number`, it is an address.
    #[inline]
    pub const fn listed(kind: Kind, position: usize, is_number: bool) -> Self {
        let form = Self::IS_LISTED | if is_number { Self::IS_NUMBER } else { 0 };
        Self((position as u32) << Self::PAYLOAD_SHIFT | form | kind.0)
    }

    #[inline]
    pub const fn kind(self) -> Kind {
        Kind(self.0 & Self::KIND)
    }

    #[inline]
    pub const fn scalar(self) -> Scalar {
        Scalar::from_raw(self.0)
    }

    #[cfg_attr(feature = "speed", inline)]
    #[cfg_attr(not(feature = "speed"), inline(never))]
    pub const fn bits(self) -> u32 {
        self.kind().bits()
    }

    #[inline]
    pub const fn is_register(self) -> bool {
        self.0 & (Self::IS_NUMBER | Self::IS_LISTED) == 0
    }

    #[inline]
    pub const fn is_number(self) -> bool {
        self.0 & Self::IS_NUMBER != 0
    }

    /// Whether it is [`NONE`](Self::NONE), seen as any kind.
    #[inline]
    pub const fn is_none(self) -> bool {
        self.0 | Self::KIND == Self::NONE.0 | Self::KIND
    }

    /// The virtual register of a leaf that is one.
    #[inline]
    pub const fn vreg(self) -> VReg {
        VReg(self.0 >> Self::PAYLOAD_SHIFT)
    }

    /// What the register of a small number holds, read as signed. For any other constant, its
    /// position in the list is the error.
    #[inline]
    pub const fn contents(self) -> Result<i32, usize> {
        if self.0 & Self::IS_LISTED == 0 {
            Ok(self.0 as i32 >> Self::PAYLOAD_SHIFT)
        } else {
            Err((self.0 >> Self::PAYLOAD_SHIFT) as usize)
        }
    }

    /// Whether nothing that is selected later for the same instruction of the IR reads it.
    #[inline]
    pub const fn dies(self) -> bool {
        self.0 & Self::DIES != 0
    }

    #[inline]
    pub const fn is_dying_register(self) -> bool {
        self.0 & (Self::IS_NUMBER | Self::IS_LISTED | Self::DIES) == Self::DIES
    }

    /// The same register, for its last reader.
    #[inline]
    pub const fn dying(self) -> Self {
        Self(self.0 | Self::DIES)
    }

    /// The same leaf, for a reader that is not its last.
    #[inline]
    pub const fn kept(self) -> Self {
        Self(self.0 & !Self::DIES)
    }

    /// The same leaf, which is [kept](Self::kept) if it shares a register with one of `others`.
    pub fn kept_among(self, others: &[Self]) -> Self {
        let last = |leaf: Self| leaf.vreg().0 + u32::from(leaf.kind().is_split());
        let overlaps = |other: &Self| {
            other.is_register() && other.vreg().0 <= last(self) && self.vreg().0 <= last(*other)
        };
        if others.iter().any(overlaps) {
            self.kept()
        } else {
            self
        }
    }

    /// The same register or constant, as another type that lies in it in the same way.
    #[inline]
    pub const fn seen_as(self, kind: Kind) -> Self {
        Self(self.0 & !Self::KIND | kind.0)
    }

    /// The same, as all of its register.
    #[inline]
    pub const fn filled(self) -> Self {
        Self(self.0 & !Kind::PADDING)
    }

    /// The temporary that comes so many `places` after this one.
    #[inline]
    pub const fn later(self, places: u32) -> Self {
        Self(self.0.wrapping_add(places << Self::PAYLOAD_SHIFT))
    }
}
