//! Multiplication of very wide integers.
//!
//! Schoolbook multiplication needs a product for each pair of limbs, so straight code would grow
//! with the square of the width. Past a few limbs, the operands go to memory and loops do the work.

use super::edit::Editor;
use crate::ir::{Access, Binary, Inst, IntCondition, Opcode, Type, Value};
use crate::target::legality::Legality;
use Opcode::{
    AShr, Add, FShr, LShr, Load, Mul, SExt, SMulFix, SMulFixSat, SMulHigh, SMulOverflow, Store,
    Sub, Trunc, UMulFix, UMulHigh, Xor, ZExt,
};

/// The most limbs that are multiplied in straight code.
const STRAIGHT_LIMBS: u32 = 8;
/// The most products of two limbs in the straight code for a vector whose lanes have over two limbs
/// each.
const STRAIGHT_PRODUCTS: u32 = 512;

/// Whether `inst` needs a loop over its limbs, or over its lanes if it is a vector.
#[inline]
pub(super) fn needs_loop(legality: &Legality, inst: &Inst) -> bool {
    let limb_bits = legality.limb().bits();
    if inst.ty().lane_bits() <= 2 * limb_bits {
        return false;
    }
    let limbs = inst.ty().lane_bits().div_ceil(limb_bits);
    limbs > STRAIGHT_LIMBS || inst.ty().lanes() * limbs * limbs > STRAIGHT_PRODUCTS
}

/// A fixed-point product, from the two halves of the whole one. Each of those becomes a loop in its
/// turn.
pub(super) fn fixed_point(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let Binary { left: a, right: b } = inst.as_binary();
    let ty = inst.ty();
    let scale = inst.detail();
    let is_signed = matches!(inst.opcode(), SMulFix | SMulFixSat);
    let high = editor.binary(if is_signed { SMulHigh } else { UMulHigh }, a, b);
    if scale >= ty.bits() {
        return [high, Value::NONE];
    }
    let low = editor.binary(Mul, a, b);
    let amount = editor.int(ty, scale.into());
    let product = editor.push(FShr, ty, &[high, low, amount], 0);
    if matches!(inst.opcode(), SMulFix | UMulFix) {
        return [product, Value::NONE];
    }

    // The product fits if the bits above it only extend it.
    let excess = editor.binary(if is_signed { AShr } else { LShr }, high, amount);
    let extension = if is_signed {
        editor.sign_fill(product)
    } else {
        editor.int(ty, 0)
    };
    let fits = editor.compare(IntCondition::Eq, excess, extension);
    let mut limit = editor.ones(ty);
    if is_signed {
        let greatest = editor.binary_with(LShr, limit, 1);
        let sign = editor.sign_fill(high);
        limit = editor.binary(Xor, greatest, sign);
    }
    [editor.select(fits, product, limit), Value::NONE]
}

pub(super) fn by_limbs(editor: &mut Editor, inst: &Inst) -> [Value; 2] {
    let ty = inst.ty();
    let opcode = inst.opcode();
    let whole = editor.legality.container(ty);
    let limb = editor.legality.limb();
    let is_signed = matches!(opcode, SMulHigh | SMulOverflow);
    let access = Access::aligned(limb.bytes()).0;
    // For the high half, the operands are extended to twice their width.
    let bytes = if opcode == Mul {
        whole.bytes()
    } else {
        2 * whole.bytes()
    };
    let zero = editor.int(whole, 0);
    let half = editor.int(Type::I32, whole.bytes().into());
    let mut slots = [inst.as_binary().left, inst.as_binary().right, zero];
    for slot in &mut slots {
        let value = editor.cast(if is_signed { SExt } else { ZExt }, *slot, whole);
        *slot = editor.slot(bytes, limb.bytes());
        editor.push(Store, Type::VOID, &[*slot, value], access);
        if opcode != Mul {
            let upper = at(editor, *slot, half);
            let fill = if is_signed {
                editor.sign_fill(value)
            } else {
                zero
            };
            editor.push(Store, Type::VOID, &[upper, fill], access);
        }
    }
    accumulate(editor, slots, bytes);

    let low = editor.push(Load, whole, &[slots[2]], access);
    let product = editor.cast(Trunc, low, ty);
    if opcode == Mul {
        return [product, Value::NONE];
    }
    let upper = at(editor, slots[2], half);
    let mut high = editor.push(Load, whole, &[upper], access);
    if whole != ty {
        let amount = editor.int(whole, ty.bits().into());
        high = editor.push(FShr, whole, &[high, low, amount], 0);
        high = editor.cast(Trunc, high, ty);
    }
    if matches!(opcode, UMulHigh | SMulHigh) {
        return [high, Value::NONE];
    }
    let expected = if is_signed {
        editor.sign_fill(product)
    } else {
        editor.int(ty, 0)
    };
    [product, editor.compare(IntCondition::Ne, high, expected)]
}

fn at(editor: &mut Editor, slot: Value, offset: Value) -> Value {
    editor.push(Opcode::PtrAdd, Type::PTR, &[slot, offset], 1)
}

/// Adds the product of the numbers at `a` and `b` to that at `sum`. All have `bytes` bytes.
fn accumulate(editor: &mut Editor, [a, b, sum]: [Value; 3], bytes: u32) {
    let limb = editor.legality.limb();
    let double = Type::from_raw(2 * limb.bits());
    let access = Access::aligned(limb.bytes()).0;
    let first = editor.int(Type::I32, 0);
    let end = editor.int(Type::I32, bytes.into());
    let load = |editor: &mut Editor, slot, offset| {
        let address = at(editor, slot, offset);
        let value = editor.push(Load, limb, &[address], access);
        editor.resize(value, double)
    };
    let step = |editor: &mut Editor, offset| {
        let next = editor.binary_with(Add, offset, limb.bytes().into());
        (next, editor.compare(IntCondition::Ne, next, end))
    };
    let (rows, [row]) = editor.begin_loop([first]);
    let no_carry = editor.int(limb, 0);
    let (columns, [column, carry]) = editor.begin_loop([row, no_carry]);
    let within_b = editor.binary(Sub, column, row);
    let x = load(editor, a, row);
    let y = load(editor, b, within_b);
    let mut total = editor.binary(Mul, x, y);
    for term in [load(editor, sum, column), editor.resize(carry, double)] {
        total = editor.binary(Add, total, term);
    }
    let address = at(editor, sum, column);
    let digit = editor.resize(total, limb);
    editor.push(Store, Type::VOID, &[address, digit], access);
    let carry = editor.binary_with(LShr, total, limb.bits().into());
    let carry = editor.resize(carry, limb);
    let (column, repeats) = step(editor, column);
    editor.end_loop(&columns, [column, carry], repeats);
    let (row, repeats) = step(editor, row);
    editor.end_loop(&rows, [row], repeats)
}
