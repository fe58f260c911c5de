//! Integer operations at any width. Each works out the exact result in registers over twice as wide
//! as its operands, and then truncates or clamps it.

use super::bits::{field, set_field, word_count};
use super::natural::{add, compare, shift_left, shift_right, take_sign};
use super::{JUNK, Operand, Outcome, Output, Site, natural, word};
use crate::ir::{IntCondition, Opcode, Shape};

pub const REGISTERS: usize = 4;

pub const fn register_words(lane_bits: u32) -> usize {
    word_count(2 * lane_bits + 2)
}

/// Whether the operation reads its operands as signed.
fn is_signed(site: &Site) -> bool {
    use Opcode::*;
    match site.opcode {
        ICmp => IntCondition::from_raw(site.detail).is_signed(),
        SDiv | SRem | AShr | AShrBy | SMin | SMax | SAddSat | SSubSat | SShlSat | SMulHigh
        | Abs | SAddOverflow | SSubOverflow | SMulOverflow | SMulFix | SMulFixSat | SDivFix
        | SDivFixSat | SCmp | SExt | SMulWide | SDivRem => true,
        _ => false,
    }
}

pub(super) fn load(register: &mut [u64], operand: Operand, lane: u32, signed: bool) {
    register
        .iter_mut()
        .enumerate()
        .for_each(|(index, word)| *word = operand.chunk(lane, 64 * index as u32));
    natural::extend(register, operand.ty.lane_bits(), signed);
}

/// Moves `number` to the nearest that `bits` bits hold, and returns whether it had to move.
pub(super) fn clamp(number: &mut [u64], bits: u32, signed: bool) -> bool {
    let negative = natural::is_negative(number);
    let fill = u64::from(negative).wrapping_neg();
    let magnitude_bits = bits - u32::from(signed);
    let is_fill = |start: u32| {
        (field(number, start, 64) ^ fill) << (start + 64).saturating_sub(64 * number.len() as u32)
            == 0
    };
    if (signed || !negative)
        && (magnitude_bits..64 * number.len() as u32)
            .step_by(64)
            .all(is_fill)
    {
        return false;
    }
    number.fill(!fill);
    natural::fill_above(number, magnitude_bits, if signed { fill } else { 0 });
    true
}

pub(super) fn evaluate(site: &Site, outputs: &mut [Output; 2], scratch: &mut [u64]) -> Outcome {
    use Opcode::*;
    let opcode = site.opcode;
    let lane = site.lane;
    let signed = is_signed(site);
    let bits = site.operands[0].ty.lane_bits();
    let [output, second] = outputs;
    let mut registers = scratch.chunks_exact_mut(register_words(bits.max(output.ty.lane_bits())));
    let [Some(a), Some(b), Some(c), Some(spare)] =
        core::array::from_fn::<_, REGISTERS, _>(|_| registers.next())
    else {
        return Outcome::Unsupported;
    };
    for (register, operand) in [&mut *a, b, c].into_iter().zip(site.operands) {
        load(register, operand, lane, signed);
    }
    let scale = if opcode.shape() == Shape::FixedPoint {
        site.detail
    } else {
        0
    };
    match opcode {
        Add | SAddSat | UAddSat | SAddOverflow | UAddOverflow | AddCarry => {
            add(a, b, c[0] != 0, false)
        }
        Sub | SSubSat | USubSat | SSubOverflow | USubOverflow | SubBorrow => {
            add(a, b, c[0] != 0, true)
        }
        Mul | SMulOverflow | UMulOverflow | SMulFix | UMulFix | SMulFixSat | UMulFixSat
        | SMulHigh | UMulHigh | SMulWide | UMulWide => {
            c.copy_from_slice(a);
            natural::multiply(a, b, c);
            if matches!(opcode, SMulWide | UMulWide) {
                output.set_lane(lane, a);
                shift_right(a, bits);
                second.set_lane(lane, a);
                return Outcome::Done;
            }
            shift_right(
                a,
                if matches!(opcode, SMulHigh | UMulHigh) {
                    bits
                } else {
                    scale
                },
            );
        }
        UDiv | SDiv | URem | SRem | UDivRem | SDivRem | SDivFix | UDivFix | SDivFixSat
        | UDivFixSat => {
            if natural::is_zero(b) {
                return Outcome::Undefined;
            }
            shift_left(a, scale);
            let negative = take_sign(a);
            let negative_quotient = negative != take_sign(b);
            natural::divide(a, b, c);
            natural::negate_if(a, negative_quotient);
            natural::negate_if(c, negative);
            if opcode.shape() != Shape::FixedPoint && clamp(a, bits, signed) {
                return Outcome::Undefined;
            }
            match opcode {
                URem | SRem => a.copy_from_slice(c),
                UDivRem | SDivRem => second.set_lane(lane, c),
                _ => {}
            }
        }
        And => a.iter_mut().zip(b).for_each(|(a, b)| *a &= *b),
        Or => a.iter_mut().zip(b).for_each(|(a, b)| *a |= *b),
        Xor => a.iter_mut().zip(b).for_each(|(a, b)| *a ^= *b),
        Shl | ShlBy | SShlSat | UShlSat | LShr | LShrBy | AShr | AShrBy => {
            load(b, site.operands[1], lane, false);
            if natural::width(b) > 32 || b[0] >= bits.into() {
                return output.poison(lane);
            }
            let shift = if matches!(opcode, Shl | ShlBy | SShlSat | UShlSat) {
                shift_left
            } else {
                shift_right
            };
            shift(a, b[0] as u32);
        }
        RotL | RotR | FShl | FShr => {
            let rotates = matches!(opcode, RotL | RotR);
            let words = if rotates { &*b } else { &*c }.iter().rev();
            let amount = words.fold(0, |rest, &word| {
                (rest << 64 | u128::from(word)) % u128::from(bits)
            }) as u32;
            spare.copy_from_slice(if rotates { a } else { b });
            shift_left(a, bits);
            add(a, spare, false, false);
            shift_right(
                a,
                if matches!(opcode, RotL | FShl) {
                    bits - amount
                } else {
                    amount
                },
            );
        }
        SMin | UMin | SMax | UMax => {
            if compare(a, b).is_gt() == matches!(opcode, SMin | UMin) {
                a.copy_from_slice(b);
            }
        }
        Abs => _ = take_sign(a),
        CtPop | Parity | Ctlz | Cttz => {
            let ones: u32 = a.iter().map(|word| word.count_ones()).sum();
            let count = match opcode {
                CtPop => ones,
                Parity => ones % 2,
                Ctlz => bits - natural::width(a),
                _ => natural::trailing_zeros(a).unwrap_or(bits),
            };
            a.fill(0);
            a[0] = count.into();
        }
        BSwap | BitReverse => {
            let unit = if opcode == BSwap { 8 } else { 1 };
            spare.copy_from_slice(a);
            (0..bits / unit).for_each(|at| {
                set_field(
                    a,
                    bits - unit * (at + 1),
                    unit,
                    field(spare, unit * at, unit),
                )
            });
        }
        SCmp | UCmp => {
            let order = compare(a, b) as i64;
            a.fill((order >> 63) as u64);
            a[0] = order as u64;
        }
        ICmp => {
            output.set_truth(
                lane,
                word::holds(IntCondition::from_raw(site.detail), compare(a, b)),
            );
            return Outcome::Done;
        }
        Trunc | ZExt | SExt | PtrToInt | IntToPtr => {}
        AnyExt => natural::fill_above(a, bits, JUNK),
        SExtInReg => natural::extend(a, site.detail, true),
        _ => return Outcome::Unsupported,
    }
    output.set_lane(lane, a);
    match opcode {
        SAddSat | UAddSat | SSubSat | USubSat | SShlSat | UShlSat | SMulFixSat | UMulFixSat
        | SDivFixSat | UDivFixSat => {
            clamp(a, bits, signed);
            output.set_lane(lane, a);
        }
        SMulFix | UMulFix | SDivFix | UDivFix if clamp(a, bits, signed) => return Outcome::Poison,
        SAddOverflow | UAddOverflow | SSubOverflow | USubOverflow | SMulOverflow | UMulOverflow
        | AddCarry | SubBorrow => second.set_truth(lane, clamp(a, bits, signed)),
        _ => {}
    }
    Outcome::Done
}
