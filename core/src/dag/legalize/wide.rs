//! Splits integers that are wider than a register into *limbs*, least significant first.
//!
//! The methods are those of arithmetic by hand: a chain of carries, long multiplication and short
//! division.

use super::{by_parts, multiply, wide_shift};
use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, IntCondition, Opcode, Type};
use crate::nest;
use crate::support::TUNES;
use crate::target::legality::Layout;
use Opcode::*;

/// Splits an operation on whole limbs, unless it is better expanded as it is.
pub fn split(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, ..] = node.args;
    let ty = node.ty;
    let Layout { part: limb, count } = dag.legality.layout(ty);
    Some(match node.opcode {
        And | Or | Xor => by_parts(dag, node),
        Add | Sub | UAddOverflow | USubOverflow => add(dag, node),
        Mul if TUNES && let Some(product) = multiply_by_call(dag, node) => product,
        Mul | UMulHigh | UMulWide | SMulWide => multiply(dag, node),
        UDiv | URem | SDiv | SRem => return divide_by_small_number(dag, node),
        Shl | LShr | AShr => wide_shift::expand(dag, node),
        ICmp => compare(dag, node),
        CtPop | Parity | Ctlz | Cttz => count_bits(dag, node),
        BSwap | BitReverse => dag.join(ty, &mut |dag, index| {
            nest!(dag.unary(node.opcode, dag.part(a, count - 1 - index)))
        }),
        SExtInReg => {
            let top = (node.detail() - 1) / limb.bits();
            let extended = nest!(dag.extend_in_register(
                dag.part(a, top),
                node.detail() - top * limb.bits(),
                Extension::Sign
            ));
            dag.join(ty, &mut |dag, index| match index.cmp(&top) {
                core::cmp::Ordering::Less => dag.part(a, index),
                core::cmp::Ordering::Equal => extended,
                core::cmp::Ordering::Greater => dag.sign_fill(extended),
            })
        }
        _ => return None,
    })
}

/// One link of a carry chain. The first has no carry.
fn add_limbs(dag: &mut Dag, subtracts: bool, a: Val, b: Val, carry: Val) -> [Val; 2] {
    let made = match (carry == Val::NONE, subtracts) {
        (true, false) => dag.binary(UAddOverflow, a, b),
        (true, true) => dag.binary(USubOverflow, a, b),
        (false, _) => dag.ternary(if subtracts { SubBorrow } else { AddCarry }, a, b, carry),
    };
    dag.results(made)
}

fn add(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, _] = node.args;
    let subtracts = matches!(node.opcode, Sub | USubOverflow);
    let mut carry = Val::NONE;
    let result = dag.join(node.ty, &mut |dag, index| {
        let a = dag.part(a, index);
        let b = dag.part(b, index);
        let [sum, carry_out] = add_limbs(dag, subtracts, a, b, carry);
        carry = carry_out;
        sum
    });
    if matches!(node.opcode, Add | Sub) {
        result
    } else {
        dag.pair(result, carry)
    }
}

/// Calls the runtime for an `i128` product, once the function has had its [share](Dag::long_products).
fn multiply_by_call(dag: &mut Dag, node: &Node) -> Option<Val> {
    let has = |opcode| dag.legality.has(opcode, Type::I64);
    (node.ty == Type::I128 && has(Mul) && !has(UMulHigh) && !has(UMulWide)).then_some(())?;
    if dag.long_products == 0 {
        return multiply::call(dag, node);
    }
    dag.long_products -= 1;
    None
}

/// Long multiplication, with the limbs of the product on the stack.
fn multiply(dag: &mut Dag, node: &Node) -> Val {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let Layout { part: limb, count } = dag.legality.layout(ty);
    if node.opcode == Mul
        && count == 2
        && dag.signed_width(a).max(dag.signed_width(b)) <= limb.bits()
    {
        let halves = nest!(dag.binary_pair(SMulWide, dag.part(a, 0), dag.part(b, 0)));
        return dag.join(ty, &mut |_, index| halves[index as usize]);
    }
    let mark = dag.mark();
    let zero = dag.constant(limb, 0);
    let length = if node.opcode == Mul { count } else { 2 * count };
    (0..length).for_each(|_| dag.push(zero));
    for row in 0..count {
        let mut carry = zero;
        for column in 0..count.min(length - row) {
            let place = mark + (row + column) as usize;
            let x = dag.part(a, row);
            let y = dag.part(b, column);
            let is_last = row + column == length - 1;
            let [mut low, mut high] = if is_last || x == zero || y == zero {
                [dag.mul(x, y), zero]
            } else {
                dag.binary_pair(UMulWide, x, y)
            };
            for term in [dag.stacked(place), carry] {
                if is_last || term == zero || low == zero {
                    low = dag.add(low, term);
                    continue;
                }
                let [sum, overflows] = dag.binary_pair(UAddOverflow, low, term);
                low = sum;
                high = nest!(dag.add(high, dag.condition_to_bit(overflows, limb)));
            }
            dag.set_stacked(place, low);
            carry = high;
        }
        dag.set_stacked(mark + (row + count) as usize, carry);
    }
    let high = if node.opcode == Mul {
        Val::NONE
    } else {
        dag.make_from_stack(Join, ty, mark + count as usize, 0)
    };
    let low = dag.make_from_stack(Join, ty, mark, 0);
    match node.opcode {
        Mul => low,
        UMulHigh => high,
        UMulWide => dag.pair(low, high),
        _ => {
            let high = multiply::signed_high_half(dag, high, a, b);
            dag.pair(low, high)
        }
    }
}

/// Short division, half a limb at a time.
fn divide_by_small_number(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let ty = node.ty;
    let divisor = dag
        .number(b)
        .filter(|&divisor| dag.legality.divides_in_line(divisor))?;
    if matches!(node.opcode, SDiv | SRem) {
        let sign = dag.sign_fill(a);
        let unsigned = if node.opcode == SDiv { UDiv } else { URem };
        return Some(nest!(dag.sub(
            dag.xor(dag.binary(unsigned, dag.unary(Abs, a), b), sign),
            sign
        )));
    }
    let Layout { part: limb, count } = dag.legality.layout(ty);
    let half = limb.bits() / 2;
    let mark = dag.mark();
    let zero = dag.constant(limb, 0);
    (0..count).for_each(|_| dag.push(zero));
    let mut rest = zero;
    for index in (0..count).rev() {
        let part = dag.part(a, index);
        let mut digits = zero;
        for piece in [
            dag.lshr(part, half),
            dag.extend_in_register(part, half, Extension::Zero),
        ] {
            let dividend = nest!(dag.or(dag.shl(rest, half), piece));
            let digit = dag.binary_with(UDiv, dividend, divisor);
            rest = nest!(dag.sub(dividend, dag.binary_with(Mul, digit, divisor)));
            digits = nest!(dag.or(dag.shl(digits, half), digit));
        }
        dag.set_stacked(mark + index as usize, digits);
    }
    let quotient = dag.make_from_stack(Join, ty, mark, 0);
    Some(if node.opcode == UDiv {
        quotient
    } else {
        dag.cast(ZExt, ty, rest)
    })
}

fn compare(dag: &mut Dag, node: &Node) -> Val {
    use IntCondition::*;
    let [a, b, _] = node.args;
    let condition = node.int_condition();
    let count = dag.legality.layout(dag.ty(a)).count;
    if condition.is_equality() {
        let difference =
            |dag: &mut Dag, index| nest!(dag.xor(dag.part(a, index), dag.part(b, index)));
        let mut any = difference(dag, 0);
        for index in 1..count {
            let next = difference(dag, index);
            any = dag.or(any, next);
        }
        return dag.compare_with(condition, any, 0);
    }
    let first = if matches!(condition, Slt | Sge) && dag.number(b) == Some(0) {
        count - 1
    } else {
        0
    };
    let mut result = Val::NONE;
    for index in first..count {
        let a = dag.part(a, index);
        let b = dag.part(b, index);
        let here = dag.compare(
            if index == count - 1 {
                condition
            } else {
                condition.unsigned()
            },
            a,
            b,
        );
        result = if index == first {
            here
        } else {
            nest!(dag.select(dag.compare(Eq, a, b), result, here))
        };
    }
    result
}

fn count_bits(dag: &mut Dag, node: &Node) -> Val {
    let a = node.args[0];
    let opcode = node.opcode;
    let Layout { part: limb, count } = dag.legality.layout(node.ty);
    let mut total = Val::NONE;
    // The limb nearest to the end that is counted from comes last, so it overrules the others.
    for step in 0..count {
        let part = dag.part(
            a,
            if opcode == Cttz {
                count - 1 - step
            } else {
                step
            },
        );
        let here = dag.unary(opcode, part);
        total = match opcode {
            _ if step == 0 => here,
            CtPop => dag.add(total, here),
            Parity => dag.xor(total, here),
            _ => {
                let further = dag.binary_with(Add, total, limb.bits().into());
                nest!(dag.select(dag.compare_with(IntCondition::Eq, part, 0), further, here))
            }
        };
    }
    dag.cast(ZExt, node.ty, total)
}
