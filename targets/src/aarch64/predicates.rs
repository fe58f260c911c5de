//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction. Most give it already moved to its field.

use super::atomics::{acquires, releases};
use super::immediates;
use crate::shared::arm::float_byte;
pub use crate::shared::arm::{condition_of as condition, flagged, float_condition};
use dagling_core::ir::{AtomicOp, IntCondition, Ordering};
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;

#[cfg(feature = "intrinsics")]
pub use super::intrinsics::predicates::*;
#[cfg(feature = "simd")]
pub use super::vector::predicates::*;

// Constants.

pub fn added(node: &Subject<'_>) -> Answer {
    immediates::arithmetic(node.aux).map(i64::from)
}

pub fn negated(node: &Subject<'_>) -> Answer {
    immediates::arithmetic(node.signed().wrapping_neg() as u64)
        .filter(|_| node.aux != 0)
        .map(i64::from)
}

/// An offset that any address can take.
pub fn short_offset(node: &Subject<'_>) -> Answer {
    when(node.aux < 4096)
}

pub fn logical(node: &Subject<'_>) -> Answer {
    immediates::logical(node.aux, node.ty.bits()).map(i64::from)
}

/// For `ccmp`.
pub fn five_bits(node: &Subject<'_>) -> Answer {
    (node.aux < 32).then_some((node.aux as i64) << 16)
}

/// For `tbz`.
pub fn single_bit(node: &Subject<'_>) -> Answer {
    node.aux
        .is_power_of_two()
        .then(|| tested_bit(node.aux.ilog2()))
}

pub fn top_bit(node: &Subject<'_>) -> Answer {
    Some(tested_bit(node.ty.bits() - 1))
}

fn tested_bit(position: u32) -> i64 {
    i64::from(position >> 5 << 31 | (position & 31) << 19)
}

/// The shift of an instruction's last operand, or the rotation of `extr`.
pub fn shift(node: &Subject<'_>) -> Answer {
    amount(node).map(|amount| amount << 10)
}

pub fn opposite_shift(node: &Subject<'_>) -> Answer {
    shift(&Subject {
        aux: node.aux.wrapping_neg(),
        ..*node
    })
}

/// The shift of an extended operand.
pub fn short_shift(node: &Subject<'_>) -> Answer {
    shift(node).filter(|_| node.aux <= 4)
}

/// One more than a power of two; gives the shift.
pub fn shift_and_add(node: &Subject<'_>) -> Answer {
    node.aux
        .checked_sub(1)
        .filter(|less| less.is_power_of_two())
        .map(|less| i64::from(less.ilog2()) << 10)
}

/// A mask that an operand's extension applies.
pub fn zero_extension(node: &Subject<'_>) -> Answer {
    [0xFF, 0xFFFF, 0xFFFF_FFFF]
        .iter()
        .position(|&mask| mask == node.aux)
        .map(|option| (option as i64) << 13)
}

pub fn float_immediate(node: &Subject<'_>) -> Answer {
    float_byte(node.aux, node.ty.bits()).map(|byte| i64::from(byte) << 13)
}

// Other nodes.

/// The extension of an operand that a `SExtInReg` stands for.
pub fn sign_extension(node: &Subject<'_>) -> Answer {
    [8, 16, 32]
        .iter()
        .position(|&bits| bits == node.aux)
        .map(|option| (4 + option as i64) << 13)
}

/// The size of a conversion's integer.
pub fn int_size(node: &Subject<'_>) -> Answer {
    Some(i64::from(node.ty.bits() == 64) << 31)
}

/// The size of a float, or of a lane of them.
pub fn precision(node: &Subject<'_>) -> Answer {
    Some(match node.ty.lane_bits() {
        16 => 3 << 22,
        32 => 0,
        _ => 1 << 22,
    })
}

/// The same, for the result of `fcvt`.
pub fn result_precision(node: &Subject<'_>) -> Answer {
    precision(node).map(|bits| bits >> 7)
}

/// A symbol that code reaches without its cell. A weak one may be null, which `adrp` cannot give.
pub fn direct(node: &Subject<'_>) -> Answer {
    let (symbol, offset) = node.symbol();
    when(symbol.is_near() && !symbol.is_weak() && (0..1 << 20).contains(&offset))
}

// Conditions.

pub fn swapped_condition(node: &Subject<'_>) -> Answer {
    condition(&Subject {
        aux: node.int_condition().swapped() as u64,
        ..*node
    })
}

/// `tst` clears the carry, where a comparison with zero would set it.
pub fn ignores_carry(node: &Subject<'_>) -> Answer {
    when(node.int_condition().is_equality() || node.int_condition().is_signed())
}

/// Flags in which the comparison holds.
pub fn holding(node: &Subject<'_>) -> Answer {
    use IntCondition::*;
    const NEGATIVE: i64 = 8;
    const ZERO: i64 = 4;
    const CARRY: i64 = 2;
    Some(match node.int_condition() {
        Eq | Sle => ZERO,
        Uge | Ugt => CARRY,
        Slt => NEGATIVE,
        Ne | Ult | Ule | Sge | Sgt => 0,
    })
}

pub fn failing(node: &Subject<'_>) -> Answer {
    holding(&Subject {
        aux: node.int_condition().inverse() as u64,
        ..*node
    })
}

// Memory.

pub fn volatile(node: &Subject<'_>) -> Answer {
    Some(node.access().is_volatile().into())
}

pub fn relaxed(node: &Subject<'_>) -> Answer {
    when(node.access().ordering() == Ordering::Relaxed)
}

pub fn single_thread(node: &Subject<'_>) -> Answer {
    when(node.access().is_single_thread())
}

/// What `dmb` waits for: earlier loads, or everything.
pub fn barrier(node: &Subject<'_>) -> Answer {
    Some(if releases(node.access()) {
        11 << 8
    } else {
        9 << 8
    })
}

/// The operation and the ordering of an update in one instruction. Two of them need their operand
/// changed first.
pub fn single_update(node: &Subject<'_>) -> Answer {
    use AtomicOp::*;
    let operation = match node.access().operation() {
        Sub => Add,
        operation => operation,
    };
    let code = [Add, And, Xor, Or, SMax, SMin, UMax, UMin, Exchange]
        .iter()
        .position(|&each| each == operation)?;
    Some(
        i64::from(acquires(node.access())) << 23
            | i64::from(releases(node.access())) << 22
            | (code as i64) << 12,
    )
}

pub fn ands(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::And)
}

/// The ordering of `cas`.
pub fn exchange_order(node: &Subject<'_>) -> Answer {
    Some(i64::from(acquires(node.access())) << 22 | i64::from(releases(node.access())) << 15)
}

/// The number of a failed check, in the field of `brk`.
pub fn reported_check(node: &Subject<'_>) -> Answer {
    check_number(node).map(|number| number << 5)
}
