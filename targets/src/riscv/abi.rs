//! Where the psABI puts parameters and results. The front end has already taken small structs
//! apart, and the core passes what is wider than two words by reference.
//!
//! A float goes in a float register if the ABI has such, one is left, and the parameter is named.
//! Otherwise it travels as an integer of its size.

use super::features::{EMBEDDED_ABI, Features};
use super::frame;
use super::registers::{A0, FLOAT, GENERAL, SECOND_SCRATCH, x};
use super::rules;
use dagling_core::error::Result;
use dagling_core::ir::Extension;
use dagling_core::mir::{ArgumentCursor, Location, Reg};
use dagling_core::target::Abi;
use dagling_core::target::legality::Layout;
use dagling_core::{Param, Type};

const FLOAT_PARAMS: u8 = 8;
/// In both banks together.
const RESULTS: u8 = 2;

const WORD_PARAMS: &[Reg] = &[x(10), x(11), x(12), x(13), x(14), x(15)];

/// An `i32` may need a carrier, so `word_params` must not place any.
static RV64: Abi = Abi {
    word_params: &[],
    ..RV32
};

static RV32: Abi = Abi {
    call: rules::CALL,
    indirect_call: rules::CALL_INDIRECT,
    tail_call: rules::TAIL,
    indirect_tail_call: rules::TAIL_INDIRECT,
    ret: rules::RET,
    word_params: WORD_PARAMS,
    tail_callee: SECOND_SCRATCH,
    unpreserved_tail_callee: SECOND_SCRATCH,
    // Also in the embedded ABI, which needs less.
    stack_alignment: 16,
    pushed_by_call: 0,
    variadic_count: None,
    struct_result: None,
    vector_carrier: |_| None,
};

#[inline]
pub fn of(features: Features) -> &'static Abi {
    if features.is_64_bit() { &RV64 } else { &RV32 }
}

/// How many general registers hold parameters.
#[inline]
pub fn general_params(features: Features) -> u8 {
    if features.has(EMBEDDED_ABI) { 6 } else { 8 }
}

/// The register of `bank` for the parameter or result at `position`.
#[inline]
pub fn argument_register(bank: usize, position: u8) -> Reg {
    Reg::new(bank as u8, A0.number() + position)
}

#[inline]
fn bank_of(layout: Layout) -> usize {
    if layout.part.is_float() {
        FLOAT
    } else {
        GENERAL
    }
}

pub fn carrier(
    features: Features,
    cursor: &ArgumentCursor,
    param: Param,
    layout: Layout,
) -> Layout {
    let Layout { part, count } = layout;
    let lane = param.ty().lane();
    let has_float_register = lane.is_float()
        && lane.bytes() <= features.float_abi_bytes()
        && !cursor.is_unnamed
        && u32::from(cursor.registers[FLOAT]) + count <= FLOAT_PARAMS.into();
    let part = match part {
        Type::F64 if has_float_register => part,
        Type::F64 if !features.is_64_bit() => {
            return Layout {
                part: Type::I32,
                count: 2 * count,
            };
        }
        Type::F64 => Type::I64,
        // This includes a 16-bit float, which is held in an `i32`.
        _ if has_float_register => Type::F32,
        Type::F32 => Type::I32,
        Type::I32 if !is_already_extended(features, cursor, param) => features.word(),
        _ => part,
    };
    Layout { part, count }
}

/// Whether an `i32` travels just as it is held on RV64: sign-extended in a register. Another
/// compiler extends only what the signature marks, and a slot on the stack takes a whole word.
fn is_already_extended(features: Features, cursor: &ArgumentCursor, param: Param) -> bool {
    let is_extended = match param.extension() {
        Extension::Sign => true,
        Extension::Zero => param.ty().bits() < 32,
        Extension::Any => false,
    };
    is_extended && !param.ty().is_vector() && cursor.registers[GENERAL] < general_params(features)
}

/// The two words of one scalar may lie in a register and on the stack. They are aligned as a whole
/// if both lie on the stack, and among unnamed arguments in registers too.
pub fn locate_param(
    features: Features,
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
) -> Result<Location> {
    let word = features.word_bytes();
    let bank = bank_of(layout);
    let starts_pair = bank == GENERAL
        && layout.count > 1
        && part.is_multiple_of(2)
        && param.ty().lane_bits() > 8 * word;
    let alignment = if starts_pair {
        frame::stack(features).alignment.min(2 * word)
    } else {
        word
    };
    if cursor.is_unnamed && alignment > word {
        cursor.registers[GENERAL] = cursor.registers[GENERAL].next_multiple_of(2);
    }
    let limit = if bank == FLOAT {
        FLOAT_PARAMS
    } else {
        general_params(features)
    };
    match cursor.take(bank, limit) {
        Some(position) => Ok(Location::Reg(argument_register(bank, position))),
        None => cursor.on_stack(word, alignment, word),
    }
}

pub fn locate_result(cursor: &mut ArgumentCursor, layout: Layout) -> Option<Location> {
    let bank = bank_of(layout);
    let left_by_other_bank = RESULTS - cursor.registers[GENERAL + FLOAT - bank];
    let position = cursor.take(bank, left_by_other_bank)?;
    Some(Location::Reg(argument_register(bank, position)))
}
