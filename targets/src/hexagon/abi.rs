//! Where the ABI puts parameters and results.

use super::features::FLOAT_VECTORS;
use super::frame::STACK;
use super::registers::{GENERAL, VECTOR, r};
use super::rules;
use dagling_core::error::Result;
use dagling_core::mir::{ArgumentCursor, Location, Reg};
use dagling_core::target::Abi;
use dagling_core::target::legality::{Layout, Legality};
use dagling_core::{Param, Type};

pub const PARAMS: u8 = 6;
/// The bytes of stack that a struct passed by value takes at least.
const LEAST_COPY: u32 = 8;
const RESULTS: u8 = 2;
const VECTOR_PARAMS: u8 = 16;
/// The cursor has a spare counter. It holds how many vector registers were taken just after a pair
/// skipped one to start at an even number, or zero if no skipped register is still free for a
/// single vector.
const SKIPPED: usize = 2;

pub static ABI: Abi = Abi {
    call: rules::CALL,
    indirect_call: rules::CALL_INDIRECT,
    tail_call: rules::TAIL_CALL,
    indirect_tail_call: rules::TAIL_CALL_INDIRECT,
    ret: rules::RET,
    word_params: &[r(0), r(1), r(2), r(3), r(4), r(5)],
    tail_callee: r(14),
    unpreserved_tail_callee: r(14),
    stack_alignment: STACK.alignment as u8,
    pushed_by_call: 0,
    variadic_count: None,
    struct_result: None,
    vector_carrier: |_| None,
};

fn is_hvx(part: Type) -> bool {
    cfg!(feature = "simd") && part.is_vector()
}

/// A vector travels in HVX registers if it fills half of one, and HVX has its lanes. Otherwise
/// integers are packed in general registers if they fill them or fit one, and the rest go lane by
/// lane.
pub fn passed_layout(legality: &Legality, ty: Type) -> Option<Layout> {
    let held = legality.layout(ty).part;
    let bits = ty.bits();
    let is_long = is_hvx(held) && 2 * bits >= held.bits();
    let by_lanes = |part| {
        is_hvx(held).then_some(Layout {
            part,
            count: ty.lanes(),
        })
    };
    match ty.lane() {
        Type::I8 | Type::I16 | Type::I32 if is_long => None,
        Type::F16 | Type::F32 if is_long && legality.features & FLOAT_VECTORS != 0 => None,
        Type::I8 | Type::I16 | Type::I32 if bits.is_power_of_two() || bits < 64 => Some(Layout {
            part: if bits <= 32 { Type::I32 } else { Type::I64 },
            count: bits.div_ceil(64),
        }),
        Type::I8 | Type::I16 | Type::F16 | Type::BF16 => by_lanes(Type::I32),
        Type::F32 => by_lanes(Type::F32),
        _ => None,
    }
}

/// The next general register or pair, of the first `limit`. What takes several starts at an even
/// one.
fn take_general(
    cursor: &mut ArgumentCursor,
    layout: Layout,
    part: u32,
    limit: u8,
) -> Option<Location> {
    let next = &mut cursor.registers[GENERAL];
    let units = layout.part.bytes() as u8 / 4;
    if units == 2 || layout.count > 1 && part == 0 {
        *next = next.next_multiple_of(2);
    }
    let number = Some(*next).filter(|&number| number < limit)?;
    *next += units;
    Some(Location::Reg(r(number)))
}

/// The next vector register, of the first `limit`. The parts of a longer vector go in pairs.
fn take_vector(
    cursor: &mut ArgumentCursor,
    layout: Layout,
    part: u32,
    limit: u8,
) -> Option<Location> {
    let starts_pair = layout.count > 1 && part.is_multiple_of(2);
    if starts_pair && cursor.registers[VECTOR] % 2 == 1 {
        cursor.registers[VECTOR] += 1;
        cursor.registers[SKIPPED] = cursor.registers[VECTOR];
    }
    let skipped = (layout.count == 1)
        .then(|| core::mem::take(&mut cursor.registers[SKIPPED]).checked_sub(1))
        .flatten();
    skipped
        .or_else(|| cursor.take(VECTOR, limit))
        .map(|number| Location::Reg(Reg::new(VECTOR as u8, number)))
}

/// Outside musl, unnamed arguments all go on the stack.
#[inline]
pub fn locate_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
    is_musl: bool,
) -> Result<Location> {
    if let Some((bytes, alignment)) = param.copied_bytes() {
        // `va_arg` steps by whole words.
        return cursor.on_stack(
            bytes.max(LEAST_COPY),
            alignment,
            if cursor.is_unnamed { 4 } else { 1 },
        );
    }
    let bytes = layout.part.bytes();
    let in_register = match is_hvx(layout.part) {
        _ if cursor.is_unnamed && !is_musl => None,
        true => take_vector(cursor, layout, part, VECTOR_PARAMS),
        false => take_general(cursor, layout, part, PARAMS),
    };
    in_register.map_or_else(|| cursor.on_stack(bytes, bytes, 4), Ok)
}

#[inline]
pub fn locate_result(cursor: &mut ArgumentCursor, layout: Layout, part: u32) -> Option<Location> {
    match is_hvx(layout.part) {
        true if cursor.registers[VECTOR] != part as u8 => None,
        true => take_vector(cursor, layout, part, RESULTS),
        false => take_general(cursor, layout, part, RESULTS),
    }
}
