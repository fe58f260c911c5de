//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction.

use super::encoding::condition::*;
use super::features::FAR_SYMBOLS;
use dagling_core::ir::{FloatCondition, IntCondition, Ordering};
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;
use dagling_core::{RelocationModel, Symbol};

#[cfg(feature = "intrinsics")]
pub use super::intrinsics::predicates::*;
#[cfg(feature = "simd")]
pub use super::vector::predicates::*;

// Constants.

pub fn imm32(node: &Subject<'_>) -> Answer {
    i32::try_from(node.signed()).ok().map(i64::from)
}

pub fn low32(node: &Subject<'_>) -> Answer {
    Some(node.aux as i64)
}

pub fn unsigned31(node: &Subject<'_>) -> Answer {
    imm32(node).filter(|&number| number >= 0)
}

pub fn unsigned32(node: &Subject<'_>) -> Answer {
    u32::try_from(node.aux)
        .ok()
        .map(|number| (number as i32).into())
}

pub fn unsigned8(node: &Subject<'_>) -> Answer {
    u8::try_from(node.aux)
        .ok()
        .map(|number| (number as i8).into())
}

pub fn unsigned16(node: &Subject<'_>) -> Answer {
    u16::try_from(node.aux)
        .ok()
        .map(|number| (number as i16).into())
}

pub fn signed8(node: &Subject<'_>) -> Answer {
    i8::try_from(node.signed()).ok().map(i64::from)
}

pub fn signed16(node: &Subject<'_>) -> Answer {
    i16::try_from(node.signed()).ok().map(i64::from)
}

/// A shift amount that an address can apply.
pub fn scale(node: &Subject<'_>) -> Answer {
    when((1..=3).contains(&node.aux))
}

// Other nodes.

/// What `bsr` would have to give for zero, for the `xor` after it to give the width.
pub fn twice_width_less_one(node: &Subject<'_>) -> Answer {
    Some(i64::from(2 * node.ty.bits() - 1))
}

pub fn width_less_one(node: &Subject<'_>) -> Answer {
    Some(i64::from(node.ty.bits() - 1))
}

pub fn sign_bit(node: &Subject<'_>) -> Answer {
    Some(1 << (node.ty.bits() - 1))
}

pub fn magnitude_bits(node: &Subject<'_>) -> Answer {
    sign_bit(node).map(|sign| sign.wrapping_sub(1))
}

/// Whether code can reach `offset` bytes past `symbol` without its cell.
pub fn is_direct(symbol: Symbol, offset: i32, model: RelocationModel, features: u32) -> bool {
    features & FAR_SYMBOLS == 0
        && symbol.is_near()
        && (!symbol.is_weak() || model == RelocationModel::Static)
        && offset.unsigned_abs() < 1 << 24
}

pub fn direct(node: &Subject<'_>) -> Answer {
    let (symbol, offset) = node.symbol();
    when(is_direct(symbol, offset, node.model, node.features))
}

// Conditions.

const BY_INT_CONDITION: [u8; 10] = [
    EQ,
    NE,
    BELOW,
    ABOVE_OR_EQUAL,
    ABOVE,
    BELOW_OR_EQUAL,
    LT,
    GE,
    GT,
    LE,
];

pub fn condition(node: &Subject<'_>) -> Answer {
    Some(BY_INT_CONDITION[node.int_condition() as usize].into())
}

pub fn swapped_condition(node: &Subject<'_>) -> Answer {
    condition(&Subject {
        aux: node.int_condition().swapped() as u64,
        ..*node
    })
}

/// After `bt`, "not equal to zero" is the carry.
pub fn carry_condition(node: &Subject<'_>) -> Answer {
    equality(node).map(|_| {
        if node.int_condition() == IntCondition::Ne {
            CARRY.into()
        } else {
            NO_CARRY.into()
        }
    })
}

pub fn not_signed(node: &Subject<'_>) -> Answer {
    when(!node.int_condition().is_signed())
}

/// The flag condition after `ucomisd`, which treats unordered as both less and equal.
pub fn comparable(node: &Subject<'_>) -> Answer {
    use FloatCondition::*;
    let codes = [
        (Ogt, ABOVE),
        (Oge, ABOVE_OR_EQUAL),
        (Ult, BELOW),
        (Ule, BELOW_OR_EQUAL),
        (Ueq, EQ),
        (One, NE),
        (Uno, PARITY),
        (Ord, NO_PARITY),
    ];
    codes
        .into_iter()
        .find(|&(condition, _)| condition == node.float_condition())
        .map(|(_, code)| code.into())
}

pub fn comparable_swapped(node: &Subject<'_>) -> Answer {
    comparable(&Subject {
        aux: node.float_condition().swapped() as u64,
        ..*node
    })
}

/// The predicate of `cmpsd`, for the two conditions that no single flag shows.
pub fn float_equality(node: &Subject<'_>) -> Answer {
    [(FloatCondition::Oeq, 0), (FloatCondition::Une, 4)]
        .into_iter()
        .find(|&(condition, _)| condition == node.float_condition())
        .map(|(_, code)| code)
}

pub fn undecided(node: &Subject<'_>) -> Answer {
    when(!matches!(
        node.float_condition(),
        FloatCondition::True | FloatCondition::False
    ))
}

// Memory.

pub fn sequential(node: &Subject<'_>) -> Answer {
    when(node.access().ordering() == Ordering::SeqCst && !node.access().is_single_thread())
}
