//! Where the AAPCS puts parameters and results. The front end has already turned small structs into
//! arrays, and marked homogeneous aggregates of floats as such.
//!
//! In the *base* standard everything travels in `r0` to `r3` and on the stack. The hard-float ABI
//! puts floats in `s0` to `s15`, except for a variadic function, the `__aeabi_` routines and the
//! conventions that preserve most or all registers.

use super::features::{Features, HARD_ABI};
use super::frame::STACK;
use super::registers::{FLOAT, GENERAL, TAIL_CALLEE, r, s};
use super::rules;
use dagling_core::error::Result;
use dagling_core::mir::{ArgumentCursor, Location};
use dagling_core::support::low_mask;
use dagling_core::target::Abi;
use dagling_core::target::legality::Layout;
use dagling_core::{Param, Type};

pub const GENERAL_PARAMS: u8 = 4;
const FLOAT_PARAMS: u32 = 16;
/// A longer array of floats is no homogeneous aggregate, so its members go one by one.
const LONGEST_AGGREGATE: u32 = 4;

pub static ABI: Abi = Abi {
    call: rules::BL,
    indirect_call: rules::BL_INDIRECT,
    tail_call: rules::TAIL,
    indirect_tail_call: rules::TAIL_INDIRECT,
    ret: rules::RET,
    word_params: &[r(0), r(1), r(2), r(3)],
    tail_callee: TAIL_CALLEE,
    unpreserved_tail_callee: TAIL_CALLEE,
    stack_alignment: STACK.alignment as u8,
    pushed_by_call: 0,
    variadic_count: None,
    struct_result: None,
    vector_carrier: |_| None,
};

/// A double that the FPU cannot compute with lies in general registers, but may travel as two
/// singles.
pub fn carrier(
    features: Features,
    cursor: &ArgumentCursor,
    param: Param,
    Layout { part, count }: Layout,
) -> Layout {
    let lane = param.ty().lane();
    let is_hard =
        features.has(HARD_ABI) && !cursor.is_variadic && !cursor.convention.preserves_more();
    let (part, count) = match part {
        Type::I32 if is_hard && lane.is_float() && lane.bytes() <= 8 => (Type::F32, count),
        Type::F32 if !is_hard => (Type::I32, count),
        Type::F64 if !is_hard => (Type::I32, 2 * count),
        _ => (part, count),
    };
    Layout { part, count }
}

pub fn locate_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
) -> Result<Location> {
    if let Some((bytes, alignment)) = param.copied_bytes() {
        return locate_copy(cursor, bytes, alignment);
    }
    let ty = param.ty().without_pointers(Type::I32);
    // The AAPCS has no `f128`, and LLVM does not align one.
    let is_first_of_wide = part == 0 && ty.bits() > 32 && ty != Type::F128;
    let (location, is_aligned) = if layout.part.is_float() {
        let starts_double = ty.lane_bits() > 32 && part.is_multiple_of(layout.count / ty.lanes());
        let is_aligned = starts_double || is_first_of_wide && stays_together(ty);
        (float_register(cursor, param, layout), is_aligned)
    } else {
        let location = general_param(cursor, param, layout, is_first_of_wide);
        (location, is_first_of_wide)
    };
    match location {
        Some(location) => Ok(location),
        None => cursor.on_stack(layout.part.bytes(), if is_aligned { 8 } else { 4 }, 4),
    }
}

pub fn locate_result(
    cursor: &mut ArgumentCursor,
    result: Param,
    layout: Layout,
) -> Option<Location> {
    if layout.part.is_float() {
        float_register(cursor, result, layout)
    } else {
        next_general(cursor)
    }
}

/// LLVM keeps the lanes of a vector together only if it has the size of a NEON register.
fn stays_together(ty: Type) -> bool {
    !ty.is_vector() || matches!(ty.without_pointers(Type::I32).bits(), 64 | 128)
}

fn next_general(cursor: &mut ArgumentCursor) -> Option<Location> {
    let number = cursor.take(GENERAL, GENERAL_PARAMS)?;
    Some(Location::Reg(r(number)))
}

/// Skips the registers that a value of so many `words` must not start in: an odd one if it
/// `is_aligned` to eight bytes, and all if it would go on in a stack that is not empty.
fn start_general(cursor: &mut ArgumentCursor, words: u32, is_aligned: bool) {
    let next = &mut cursor.registers[GENERAL];
    *next += *next & u8::from(is_aligned);
    if cursor.stack != 0 && words > u32::from(GENERAL_PARAMS - *next) {
        *next = GENERAL_PARAMS;
    }
}

fn general_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    is_aligned: bool,
) -> Option<Location> {
    if cursor.parts_left == 0 {
        let is_short_vector = param.ty().is_vector() && stays_together(param.ty());
        let members = param.array_members().max(is_short_vector.into());
        cursor.parts_left = (members * layout.count).max(1);
        start_general(cursor, cursor.parts_left, is_aligned);
    }
    cursor.parts_left -= 1;
    next_general(cursor)
}

/// A `byval` struct may start in registers. The callee pushes those right below the arguments on
/// the stack, so the struct's offset is negative.
fn locate_copy(cursor: &mut ArgumentCursor, bytes: u32, alignment: u32) -> Result<Location> {
    let words = bytes.div_ceil(4);
    start_general(cursor, words, alignment >= 8);
    let free = GENERAL_PARAMS - cursor.registers[GENERAL];
    if free == 0 || words == 0 {
        return cursor.on_stack(bytes, alignment.min(8), 4);
    }
    let taken = words.min(free.into());
    cursor.registers[GENERAL] += taken as u8;
    cursor.pushed_bytes = cursor.pushed_bytes.max(4 * free);
    cursor.on_stack(4 * (words - taken), 4, 4)?;
    Ok(Location::Stack(u32::from(4 * free).wrapping_neg()))
}

/// A float, or a whole aggregate, takes the first run of registers that is free and aligned, which
/// may lie before others. Once one finds none, all that follow go on the stack.
fn float_register(cursor: &mut ArgumentCursor, param: Param, layout: Layout) -> Option<Location> {
    let singles_of_part = layout.part.bytes() / 4;
    if cursor.parts_left == 0 {
        cursor.parts_left = match param.array_members() {
            _ if !stays_together(param.ty()) => layout.count / param.ty().lanes(),
            members @ 1..=LONGEST_AGGREGATE if param.ty().bits() > 16 => members * layout.count,
            _ => layout.count,
        };
        let run = low_mask((cursor.parts_left * singles_of_part).min(FLOAT_PARAMS + 1)) as u32;
        let taken = u32::from(cursor.taken_floats) | u32::MAX << FLOAT_PARAMS;
        let misaligned = u32::from(param.ty().lane_bits() > 32);
        let start = (0..FLOAT_PARAMS).find(|start| start & misaligned | run << start & taken == 0);
        cursor.in_memory = start.is_none();
        cursor.registers[FLOAT] = start.unwrap_or(0) as u8;
        cursor.taken_floats |= start.map_or(u16::MAX, |start| (run << start) as u16);
    }
    cursor.parts_left -= 1;
    let number = cursor.registers[FLOAT];
    cursor.registers[FLOAT] += singles_of_part as u8;
    (!cursor.in_memory).then_some(Location::Reg(s(number)))
}
