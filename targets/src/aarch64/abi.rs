//! Where AAPCS64 puts parameters and results. The front end has already turned small structs into
//! arrays.

use super::frame::STACK;
use super::registers::{GENERAL, SECOND_SCRATCH, VECTOR, x};
use super::rules;
use crate::shared::preserve_none::ArgumentOrder;
use dagling_core::error::Result;
use dagling_core::mir::{ArgumentCursor, Location, Reg};
use dagling_core::target::Abi;
use dagling_core::target::legality::Layout;
use dagling_core::{Param, Type};

/// In each bank.
pub const PARAMS: u8 = 8;

const STRUCT_RESULT: Reg = x(8);
/// Where the cursor counts that register.
const STRUCT_RESULT_BANK: usize = 2;

const GENERAL_PARAMS: &[Reg] = &[x(0), x(1), x(2), x(3), x(4), x(5), x(6), x(7)];
const PRESERVE_NONE: ArgumentOrder = ArgumentOrder {
    first: &[
        x(20),
        x(21),
        x(22),
        x(23),
        x(24),
        x(25),
        x(26),
        x(27),
        x(28),
    ],
    usual: GENERAL_PARAMS,
    last: &[x(10), x(11), x(12), x(13), x(14), x(9), x(15)],
};

/// The offsets of the fields of a `va_list`, by their names in the ABI.
pub mod va_list {
    /// The next argument on the stack.
    pub const STACK: u32 = 0;
    /// The end of the saved general registers, and of the saved vector registers.
    pub const GR_TOP: u32 = 8;
    pub const VR_TOP: u32 = 16;
    /// The negative offset of the next register from each end, or zero once they are used up.
    pub const GR_OFFS: u32 = 24;
    pub const VR_OFFS: u32 = 28;
}

pub static ABI: Abi = Abi {
    vector_carrier,
    ..SOFT_FLOAT
};

pub static SOFT_FLOAT: Abi = Abi {
    call: rules::BL,
    indirect_call: rules::BLR,
    tail_call: rules::B_TAIL,
    indirect_tail_call: rules::BR_TAIL,
    ret: rules::RET,
    word_params: GENERAL_PARAMS,
    // Only through this or the other scratch register may a jump land on a function's pad.
    tail_callee: SECOND_SCRATCH,
    unpreserved_tail_callee: SECOND_SCRATCH,
    stack_alignment: STACK.alignment as u8,
    pushed_by_call: 0,
    variadic_count: None,
    struct_result: None,
    vector_carrier: |_| None,
};

/// A lone integer lane goes in a vector register, and other short integer vectors widen to fill 64
/// bits, as in LLVM.
fn vector_carrier(ty: Type) -> Option<Type> {
    match (ty.lane(), ty.lanes()) {
        _ if !cfg!(feature = "simd") || !ty.is_vector() => None,
        (Type::I64, 1) => Some(Type::F64),
        (Type::I8 | Type::I16 | Type::I32, 1) => Some(Type::F32),
        (Type::I8, 2..=4) => Some(ty.with_lane(Type::I16)),
        (Type::I16, 2) => Some(ty.with_lane(Type::I32)),
        _ => None,
    }
}

fn bank_of(param: Param, layout: Layout, has_vectors: bool) -> usize {
    let is_general =
        matches!(layout.part, Type::I32 | Type::I64) && vector_carrier(param.ty()).is_none();
    if is_general || !has_vectors {
        GENERAL
    } else {
        VECTOR
    }
}

#[inline]
pub fn locate_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
    has_vectors: bool,
) -> Result<Location> {
    if cursor.convention.preserves_none()
        && cursor.parts_left == 0
        && bank_of(param, layout, has_vectors) == GENERAL
        && !matches!(param.ty(), Type::I1 | Type::I8 | Type::I16)
        && let Some(reg) = PRESERVE_NONE.take(cursor, param)?
    {
        return Ok(Location::Reg(reg));
    }
    // One register serves one pointer. Any other, or one beside results in memory, travels as
    // usual.
    if param.is_struct_result() && cursor.take(STRUCT_RESULT_BANK, 1).is_some() {
        return Ok(Location::Reg(STRUCT_RESULT));
    }
    if let Some((bytes, alignment)) = param.copied_bytes() {
        return cursor.on_stack(bytes, alignment, 8);
    }
    let bank = bank_of(param, layout, has_vectors);
    let bytes = layout.part.bytes();
    let is_first = cursor.parts_left == 0;
    let starts_even = if param.ty().is_vector() {
        !has_vectors && layout.count > 1 && bytes == 8
    } else {
        layout.count == 2
    };
    let is_pair = part == 0 && starts_even;
    if is_first {
        // An array, or an integer of two parts, is all in registers or all on the stack, and then
        // so is what follows it. LLVM does not keep an array of 32-bit integers together, which
        // soft floats become.
        let members = if bank == GENERAL && bytes == 4 {
            0
        } else {
            param.array_members()
        };
        cursor.parts_left = if members > 0 {
            members * layout.count
        } else {
            1 + u32::from(is_pair)
        };
        let next = cursor.registers[bank].next_multiple_of(1 + u8::from(is_pair));
        cursor.in_memory = u32::from(next) + cursor.parts_left > PARAMS.into();
        cursor.registers[bank] = if cursor.in_memory { PARAMS } else { next };
    }
    cursor.parts_left -= 1;
    if let Some(number) = cursor.take(bank, PARAMS) {
        return Ok(Location::Reg(Reg::new(bank as u8, number)));
    }
    // The members of an array lie side by side, in as many slots as they need together.
    let alignment = if is_first {
        bytes
            .max(param.stack_alignment())
            .clamp(if is_pair { 16 } else { 8 }, 16)
    } else {
        bytes
    };
    let location = cursor.on_stack(bytes, alignment, 1);
    if cursor.parts_left == 0 {
        cursor.stack = cursor.stack.next_multiple_of(8);
    }
    location
}

#[inline]
pub fn locate_result(
    cursor: &mut ArgumentCursor,
    result: Param,
    layout: Layout,
    has_vectors: bool,
) -> Option<Location> {
    let bank = bank_of(result, layout, has_vectors);
    cursor
        .take(bank, PARAMS)
        .map(|number| Location::Reg(Reg::new(bank as u8, number)))
}
