//! Where the System V ABI puts parameters and results. The front end has already split small
//! structs into scalars.

use super::frame::STACK;
use super::registers::*;
use super::rules;
use crate::shared::preserve_none::ArgumentOrder;
use dagling_core::error::Result;
use dagling_core::lower::calls::ParamPlan;
use dagling_core::mir::{ArgumentCursor, Location, Reg};
use dagling_core::target::legality::Layout;
use dagling_core::target::{Abi, Isa};
use dagling_core::{Function, Param, Profile, Signature, Type, ensure};

pub const GENERAL_PARAMS: [Reg; 6] = [RDI, RSI, RDX, RCX, R8, R9];
pub const VECTOR_PARAMS: u8 = 8;
/// The ABI names two. LLVM adds the third for its own aggregates, and code from it expects that.
const GENERAL_RESULTS: [Reg; 3] = [RAX, RDX, RCX];
const X87_RESULTS: u8 = 2;
/// The cursor's count of results on the x87 stack.
const X87: usize = 2;
/// Its count of parameters in `rax`, where Swift has the address of its results.
const SWIFT_RESULT: usize = 2;

const PRESERVE_NONE: ArgumentOrder = ArgumentOrder {
    first: &[general(12), general(13), general(14), general(15)],
    usual: &GENERAL_PARAMS,
    last: &[R11, RAX],
};

/// The offsets of the fields of a `va_list`, by their names in the ABI.
pub mod va_list {
    /// How far into the saved registers the next general one lies, and the next vector one.
    pub const GP_OFFSET: u32 = 0;
    pub const FP_OFFSET: u32 = 4;
    /// The next argument on the stack.
    pub const OVERFLOW_ARG_AREA: u32 = 8;
    pub const REG_SAVE_AREA: u32 = 16;
}

pub static ABI: Abi = Abi {
    call: rules::CALL,
    indirect_call: rules::CALL_INDIRECT,
    tail_call: rules::TAIL_CALL,
    indirect_tail_call: rules::TAIL_CALL_INDIRECT,
    ret: rules::RET,
    word_params: &GENERAL_PARAMS,
    tail_callee: R11,
    unpreserved_tail_callee: R10,
    stack_alignment: STACK.alignment as u8,
    pushed_by_call: 8,
    variadic_count: Some((RAX, VECTOR as usize)),
    struct_result: Some(RAX),
    vector_carrier: |_| None,
};

/// AVX-512 passes long vectors in registers that no instruction here uses.
pub fn check_with_avx512(signature: Signature<'_>) -> Result {
    let is_long = |param: &Param| param.ty().is_vector() && param.ty().bits() > 256;
    let has_long = signature
        .params
        .iter()
        .chain(signature.results)
        .any(is_long);
    ensure!(
        !has_long,
        Unsupported,
        "with AVX-512, passing a vector of over 256 bits is not supported"
    );
    Ok(())
}

/// Retpolines, the large model, stack probes and the check of a stack limit overwrite `r11`, in which
/// `preserve_nonecc` passes its eleventh word.
pub fn check_scratch_is_free(function: &Function<'_>, target: &dyn Isa) -> Result {
    let attributes = function.attributes();
    let profile = attributes.profile;
    if !attributes.probe_stack
        && attributes.stack_limit().is_none()
        && !profile.has(Profile::RETPOLINES)
        && !profile.has(Profile::LARGE_MODEL)
    {
        return Ok(());
    }
    for signature in function.signatures() {
        if !signature.convention.kind().preserves_none() {
            continue;
        }
        let mut plan = ParamPlan::past_result_pointer(target, &signature)?;
        while let Some((_, location)) = plan.next(signature.params)? {
            ensure!(
                location != Location::Reg(R11),
                Unsupported,
                "with retpolines, stack checks or the large model, `preserve_nonecc` passes at most ten words"
            );
        }
    }
    Ok(())
}

fn is_general(part: Type) -> bool {
    matches!(part, Type::I32 | Type::I64)
}

#[inline]
pub fn locate_param(
    cursor: &mut ArgumentCursor,
    param: Param,
    layout: Layout,
    part: u32,
) -> Result<Location> {
    if cursor.convention.is_windows() {
        return super::windows::locate_param(cursor, param, layout);
    }
    if cursor.convention.is_interrupt() {
        return super::interrupts::locate_pushed(cursor, param);
    }
    if cursor.convention.is_swift()
        && param.is_struct_result()
        && cursor.take(SWIFT_RESULT, 1).is_some()
    {
        return Ok(Location::Reg(RAX));
    }
    let is_narrow = || param.ty().is_int() && !param.ty().is_vector() && param.ty().bits() <= 16;
    if cursor.convention.preserves_none()
        && is_general(layout.part)
        && param.ty() != Type::F80
        && !is_narrow()
        && let Some(reg) = PRESERVE_NONE.take(cursor, param)?
    {
        return Ok(Location::Reg(reg));
    }
    if let Some((bytes, alignment)) = param.copied_bytes() {
        return cursor.on_stack(bytes, alignment, 8);
    }
    let is_pair = matches!(param.ty(), Type::I128 | Type::F80);
    if part == 0 {
        // An `i128` is never split between a register and the stack. LLVM gives a variadic function
        // no YMM register.
        cursor.in_memory = param.ty() == Type::F80
            || cursor.is_variadic && layout.part.bytes() > 16
            || is_pair
                && usize::from(cursor.registers[GENERAL as usize]) + 2 > GENERAL_PARAMS.len();
    }
    let reg = match layout.part {
        _ if cursor.in_memory => None,
        part if is_general(part) => cursor
            .take(GENERAL.into(), GENERAL_PARAMS.len() as u8)
            .map(|next| GENERAL_PARAMS[usize::from(next)]),
        _ => cursor.take(VECTOR.into(), VECTOR_PARAMS).map(xmm),
    };
    let asked = if part == 0 {
        param.stack_alignment().max(if is_pair { 16 } else { 1 })
    } else {
        1
    };
    let alignment = layout.part.bytes().max(asked);
    match reg {
        Some(reg) => Ok(Location::Reg(reg)),
        None => cursor.on_stack(layout.part.bytes(), alignment, 8),
    }
}

/// Beyond the ABI's own registers, this follows LLVM, which falls back on the conventions of i386.
#[inline]
pub fn locate_result(
    cursor: &mut ArgumentCursor,
    result: Param,
    layout: Layout,
    part: u32,
    has_x87: bool,
) -> Option<Location> {
    let on_x87_stack = |bytes| Location::Transfer {
        take: rules::X87_POP.with_bytes(bytes),
        give: rules::X87_PUSH.with_bytes(bytes),
    };
    if result.ty() == Type::F80 {
        let has_room = part > 0 || cursor.take(X87, X87_RESULTS).is_some();
        return has_room.then(|| on_x87_stack(8));
    }
    if cursor.convention.is_swift() {
        return match is_general(layout.part) {
            true => cursor
                .take(GENERAL.into(), 4)
                .map(|next| [RAX, RDX, RCX, R8][usize::from(next)]),
            false => cursor.take(VECTOR.into(), 4).map(xmm),
        }
        .map(Location::Reg);
    }
    if is_general(layout.part) {
        let next = cursor.take(GENERAL.into(), GENERAL_RESULTS.len() as u8)?;
        return Some(Location::Reg(GENERAL_RESULTS[usize::from(next)]));
    }
    let is_single_or_double = matches!(layout.part, Type::F32 | Type::F64);
    let vector_registers = match layout.part {
        part if part.is_vector() => 4,
        part if part.bits() == 16 || is_single_or_double && result.is_of_fast_convention() => 3,
        _ => 2,
    };
    match cursor.take(VECTOR.into(), vector_registers) {
        Some(next) => Some(Location::Reg(xmm(next))),
        None if is_single_or_double && has_x87 => cursor
            .take(X87, X87_RESULTS)
            .map(|_| on_x87_stack(layout.part.bytes())),
        None => None,
    }
}
