//! The common integer operations on at most 64 bits: all that the constant folder links.

use core::cmp::Ordering;

use crate::ir::{IntCondition, Opcode};
use crate::support::{low_mask, sign_extend};

/// The result for operands of `bits` bits that are zero above them, to be truncated by the caller.
/// `None` if it is poison or undefined, or the operation is not one of the common ones.
#[inline]
pub fn evaluate(opcode: Opcode, detail: u32, bits: u32, a: u64, b: u64) -> Option<u64> {
    use Opcode::*;
    let signed_a = sign_extend(a, bits);
    let signed_b = sign_extend(b, bits);
    let divides = || signed_b != -1 || a != low_mask(bits) / 2 + 1;
    Some(match opcode {
        Add => a.wrapping_add(b),
        Sub => a.wrapping_sub(b),
        Mul => a.wrapping_mul(b),
        UDiv => a.checked_div(b)?,
        URem => a.checked_rem(b)?,
        SDiv if divides() => signed_a.checked_div(signed_b)? as u64,
        SRem if divides() => signed_a.checked_rem(signed_b)? as u64,
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl | ShlBy if b < bits.into() => a << b,
        LShr | LShrBy if b < bits.into() => a >> b,
        AShr | AShrBy if b < bits.into() => (signed_a >> b) as u64,
        SMin => signed_a.min(signed_b) as u64,
        SMax => signed_a.max(signed_b) as u64,
        UMin => a.min(b),
        UMax => a.max(b),
        CtPop => a.count_ones().into(),
        Ctlz => (a.leading_zeros() + bits - 64).into(),
        Cttz => a.trailing_zeros().min(bits).into(),
        Trunc | ZExt | PtrToInt | IntToPtr => a,
        SExt => signed_a as u64,
        SExtInReg => sign_extend(a, detail) as u64,
        ICmp => {
            let condition = IntCondition::from_raw(detail);
            holds(
                condition,
                if condition.is_signed() {
                    signed_a.cmp(&signed_b)
                } else {
                    a.cmp(&b)
                },
            )
            .into()
        }
        _ => return None,
    })
}

/// Whether `x opcode number` is `x`.
#[inline(always)]
pub fn is_neutral(opcode: Opcode, number: u64) -> bool {
    use Opcode::*;
    matches!(
        (opcode, number),
        (Add | Sub | Or | Xor | Shl | LShr | AShr | RotL | RotR, 0) | (Mul | UDiv | SDiv, 1)
    )
}

/// Whether `x opcode number` is `number`, in `bits` bits.
#[inline(always)]
pub fn is_absorbing(opcode: Opcode, number: u64, bits: u32) -> bool {
    use Opcode::*;
    match opcode {
        Mul | And | UMulHigh | SMulHigh => number == 0,
        Or => bits <= 64 && number == low_mask(bits),
        _ => false,
    }
}

/// Whether `condition` holds of operands in this `order`.
pub fn holds(condition: IntCondition, order: Ordering) -> bool {
    match condition.unsigned() {
        IntCondition::Eq => order.is_eq(),
        IntCondition::Ne => order.is_ne(),
        IntCondition::Ult => order.is_lt(),
        IntCondition::Uge => order.is_ge(),
        IntCondition::Ugt => order.is_gt(),
        _ => order.is_le(),
    }
}
