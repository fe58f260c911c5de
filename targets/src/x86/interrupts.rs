//! Interrupt handlers.
//!
//! The processor pushes five words for a handler, and for some exceptions then an error code. The
//! handler's first step makes that look like a call with stack arguments:
//!
//! ```text
//! ss, rsp, flags, cs, rip      the first parameter      high addresses
//! the error code, or padding   the second
//! a copy of rip                in the place of a return address
//! ```

use dagling_core::error::Result;
use dagling_core::ir::Interrupt;
use dagling_core::mir::{ArgumentCursor, Location};
use dagling_core::{Param, Type, ensure};

use super::registers::{GENERAL, RSP};
use super::rules::asm;
use super::writer::{Rm, Writer};

const ERROR_CODE: u32 = 0;
const PUSHED_FRAME: u32 = 8;

#[cold]
pub fn locate_pushed(cursor: &mut ArgumentCursor, param: Param) -> Result<Location> {
    let position = cursor.take(GENERAL.into(), 2);
    let is_frame = position == Some(0) && param.copied_bytes().is_some();
    ensure!(
        is_frame || position == Some(1) && param.ty() == Type::I64,
        Invalid,
        "an interrupt handler takes a `byval` frame, and perhaps an `i64`"
    );
    Ok(Location::Stack(if is_frame {
        PUSHED_FRAME
    } else {
        ERROR_CODE
    }))
}

#[inline(always)]
pub fn enter_handler(writer: &mut Writer<'_, '_, '_>) {
    if let Some(Interrupt::X86 { has_error_code }) =
        writer.out.frame.needs.attributes.extensions().interrupt
    {
        if !has_error_code {
            writer.op(asm::PUSH_RM, 4, RSP, Rm::at(RSP, 0));
        }
        writer.op(asm::PUSH_RM, 4, RSP, Rm::at(RSP, 8));
        // The interrupted code may have been copying backward.
        writer.opcode(asm::CLD);
    }
}

/// Returns from a handler, after its epilogue. False if the function is none.
#[inline(always)]
pub fn leave_handler(writer: &mut Writer<'_, '_, '_>) -> bool {
    let is_handler = writer
        .out
        .frame
        .needs
        .attributes
        .extensions()
        .interrupt
        .is_some();
    if is_handler {
        writer.add_imm(8, RSP, 8 + PUSHED_FRAME as i32);
        writer.opcode(asm::IRET);
    }
    is_handler
}
