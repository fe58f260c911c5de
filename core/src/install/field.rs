//! How a target describes its relocations, and the one place that computes and checks them.

use super::Redirecting;
use crate::backend::Target;
use crate::error::{Fault, Result};
use crate::support::{low_mask, scatter, sign_extend};
use crate::{ensure, fault};

const PAGE_BITS: u32 = 12;
const OUT_OF_RANGE: Fault = fault!(OutOfRange, "an address is out of the range of its use");

/// A [`Target`] whose code runs from memory, so that an [`Installer`](crate::Installer) can place
/// it. Only dagling's own targets implement it.
pub trait NativeTarget: Target + Relocating + Redirecting {}

/// What installing needs. It is apart from [`Target`] so that firmware that only compiles does not
/// link it.
#[doc(hidden)]
pub trait Relocating {
    /// What a relocation of `kind` fills in, where the bytes start with `word`.
    fn field(&self, kind: u16, word: u32) -> Option<Field>;

    /// The kind of relocation for a whole address in data.
    fn pointer_kind(&self) -> u16;

    /// None if a stub would defeat the target's hardening.
    fn stub(&self) -> Option<Stub>;

    /// The bit that is set in every address of code that may be jumped to: Thumb's lowest.
    fn code_bit(&self) -> u8 {
        0
    }

    /// Fills the space between functions with something that traps.
    fn filler(&self) -> u8 {
        0
    }
}

/// A jump that reaches any address, and changes nothing that a callee may rely on.
#[derive(Clone, Copy)]
pub struct Stub {
    pub bytes: &'static [u8],
    /// The offset, kind and addend of each. All refer to the destination.
    pub relocations: &'static [(u32, u16, i64)],
}

/// Which address a relocation takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Direct,
    /// The referent's if that is in range and has the [code bit](Relocating::code_bit), or else its
    /// stub's.
    Call,
    /// That of the table's slot that holds the referent's.
    Slot,
    /// That of the table's slot that holds the referent's offset from the thread pointer.
    ThreadSlot,
    /// The referent's offset from the thread pointer itself.
    ThreadOffset,
}

/// What a relocation's value counts from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Zero,
    Place,
    /// From the 4 KiB page of the place to that of the address.
    Page,
    Table,
}

#[derive(Clone, Copy)]
enum Reach {
    /// The field holds every value, or other relocations take the bits that it leaves.
    Any,
    Signed(u8),
    Unsigned(u8),
}

/// The bits that a relocation fills in, and their meaning.
#[derive(Clone, Copy)]
pub struct Field {
    pub(super) route: Route,
    origin: Origin,
    reach: Reach,
    /// The low bits of the value that must be zero.
    zeros: u8,
    /// The lowest bit of the value that is kept.
    shift: u8,
    /// The low twelve bits are added as a signed number, so the rest must make up for their sign.
    has_signed_low_part: bool,
    /// Those bits go to the ones of the first mask, and on to those of the second.
    masks: [u64; 2],
    /// Takes the place of that order, for a field of four bytes whose bits are shuffled.
    encode: Option<fn(u32) -> u32>,
}

/// Bits to put in place of those of a mask, in four or eight bytes.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    mask: u64,
    bits: u64,
}

impl Field {
    pub const FOUR_BYTES: Self = Self::new(u32::MAX as u64);
    pub const EIGHT_BYTES: Self = Self::new(u64::MAX);
    /// Four bytes of distance from themselves.
    pub const DISTANCE: Self = Self::FOUR_BYTES.counted_from(Origin::Place).signed();

    /// The low bits of an address, at the ones of `mask`.
    pub const fn new(mask: u64) -> Self {
        Self {
            route: Route::Direct,
            origin: Origin::Zero,
            reach: Reach::Any,
            zeros: 0,
            shift: 0,
            has_signed_low_part: false,
            masks: [mask, 0],
            encode: None,
        }
    }

    /// The low bits of an address, which `encode` puts at the ones of `mask`.
    pub const fn shuffled(mask: u32, encode: fn(u32) -> u32) -> Self {
        Self {
            encode: Some(encode),
            ..Self::new(mask as u64)
        }
    }

    pub const fn continued(self, mask: u64) -> Self {
        Self {
            masks: [self.masks[0], mask],
            ..self
        }
    }

    pub const fn through(self, route: Route) -> Self {
        Self { route, ..self }
    }

    pub const fn counted_from(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Leaves the low `bits` bits to another relocation.
    pub const fn above(self, bits: u32) -> Self {
        Self {
            shift: bits as u8,
            ..self
        }
    }

    /// For a value whose low twelve bits an instruction adds as a signed number.
    pub const fn with_signed_low_part(self) -> Self {
        Self {
            has_signed_low_part: true,
            ..self
        }
    }

    /// Counts in units of `1 << bits`, so the low bits must be zero.
    pub const fn scaled(self, bits: u32) -> Self {
        Self {
            zeros: bits as u8,
            ..self.above(bits)
        }
    }

    /// The value must fit, as a signed number, in the bits described so far.
    pub const fn signed(self) -> Self {
        Self {
            reach: Reach::Signed(self.top()),
            ..self
        }
    }

    pub const fn unsigned(self) -> Self {
        Self {
            reach: Reach::Unsigned(self.top()),
            ..self
        }
    }

    const fn top(self) -> u8 {
        self.shift + (self.masks[0] | self.masks[1]).count_ones() as u8
    }

    pub(super) fn bytes(&self) -> u32 {
        bytes_of(self.masks[0] | self.masks[1])
    }

    /// The bits for `address` in the field at `place`, on a machine whose addresses wrap at
    /// `address_bits`.
    pub(super) fn fill(
        &self,
        address: u64,
        place: u64,
        table: u64,
        address_bits: u32,
    ) -> Result<Bits> {
        const IN_PAGE: u64 = (1 << PAGE_BITS) - 1;
        let (origin, ignored) = match self.origin {
            Origin::Zero => (0, 0),
            Origin::Place => (place, 0),
            Origin::Page => (place, IN_PAGE),
            Origin::Table => (table, 0),
        };
        let mut value = (address & !ignored).wrapping_sub(origin & !ignored);
        if self.has_signed_low_part {
            value = value.wrapping_add(value << 1 & 1 << PAGE_BITS);
        }
        let fits = match self.reach {
            Reach::Any => true,
            Reach::Signed(bits) => {
                sign_extend(value, bits.into()) == sign_extend(value, address_bits)
            }
            Reach::Unsigned(bits) => value & low_mask(address_bits) <= low_mask(bits.into()),
        };
        if !fits {
            return Err(OUT_OF_RANGE);
        }
        ensure!(
            value & low_mask(self.zeros.into()) == 0,
            Invalid,
            "an address is less aligned than its use needs"
        );
        let [first, second] = self.masks;
        let kept = value >> self.shift;
        let bits = match self.encode {
            Some(encode) => u64::from(encode(kept as u32)) & first,
            None => scatter_wide(kept, &self.masks),
        };
        Ok(Bits {
            mask: first | second,
            bits,
        })
    }
}

impl Bits {
    /// The whole of an address of `address_bits`.
    pub fn address(address: u64, address_bits: u32) -> Self {
        let mask = low_mask(address_bits);
        Self {
            mask,
            bits: address & mask,
        }
    }

    pub fn bytes(self) -> usize {
        bytes_of(self.mask) as usize
    }

    /// Puts as much as fits at the front of `bytes`, leaving out the first `skipped` bytes.
    #[inline]
    pub fn write_from(self, skipped: usize, bytes: &mut [u8]) {
        let masks = self.mask.to_le_bytes();
        let values = self.bits.to_le_bytes();
        for (byte, index) in bytes.iter_mut().zip(skipped..self.bytes()) {
            *byte = *byte & !masks[index] | values[index];
        }
    }
}

fn bytes_of(mask: u64) -> u32 {
    if mask >> 32 == 0 { 4 } else { 8 }
}

/// The low bits of `bits`, at the ones of each of `masks` in turn.
fn scatter_wide(mut bits: u64, masks: &[u64; 2]) -> u64 {
    let mut halves = [0; 2];
    for index in 0..4 {
        let mask = (masks[index / 2] >> (32 * (index % 2))) as u32;
        halves[index % 2] |= scatter(bits as u32, mask);
        bits >>= mask.count_ones();
    }
    u64::from(halves[1]) << 32 | u64::from(halves[0])
}
