//! The convention of Windows and UEFI. Each parameter has a position, and the first four positions have
//! a register of each bank. The caller leaves a *home* on the stack for those too.

use dagling_core::error::Result;
use dagling_core::mir::{Address, Anchor, ArgumentCursor, Location, Reg};
use dagling_core::support::EXTENSIONS;
use dagling_core::target::legality::Layout;
use dagling_core::{Function, Opcode, Param, Type, ensure};

use super::registers::{GENERAL, R8, R9, RCX, RDX, xmm};
use super::writer::{Rm, Writer};

const PARAMS: [Reg; 4] = [RCX, RDX, R8, R9];
const SLOT_BYTES: u32 = 8;

/// A list of variable arguments is a plain pointer here, which front ends step through themselves.
#[inline(always)]
pub fn check(function: &Function<'_>) -> Result {
    ensure!(
        !EXTENSIONS
            || !function.signature().convention.kind().is_windows()
            || !function.has_opcode(|opcode| matches!(opcode, Opcode::VaArg | Opcode::VaCopy)),
        Unsupported,
        "`va_arg` and `va_copy` are not supported in a function with `ms_abi`"
    );
    Ok(())
}

#[cold]
pub fn locate_param(cursor: &mut ArgumentCursor, param: Param, layout: Layout) -> Result<Location> {
    ensure!(
        layout.count == 1
            && layout.part.bytes() <= SLOT_BYTES
            && !param.ty().is_vector()
            && param.copied_bytes().is_none(),
        Unsupported,
        "with `ms_abi`, a parameter of over eight bytes must be passed by its address"
    );
    let is_general = matches!(layout.part, Type::I32 | Type::I64);
    ensure!(
        is_general || !cursor.is_unnamed,
        Unsupported,
        "with `ms_abi`, a variable argument must be passed as an integer"
    );
    match cursor.take(GENERAL.into(), PARAMS.len() as u8) {
        Some(position) if is_general => Ok(Location::Reg(PARAMS[usize::from(position)])),
        Some(position) => Ok(Location::Reg(xmm(position))),
        None => cursor.on_stack(SLOT_BYTES, SLOT_BYTES, SLOT_BYTES),
    }
}

fn incoming(offset: u32) -> Rm {
    Rm::Memory(Address::at(Anchor::Incoming, offset as i32))
}

/// Where the variable arguments start, once they are all on the stack.
pub fn first_unnamed(fixed: &ArgumentCursor) -> Rm {
    let in_registers = PARAMS.len() as u32 - u32::from(fixed.registers[usize::from(GENERAL)]);
    incoming(fixed.stack - SLOT_BYTES * in_registers)
}

/// Stores the registers that the `fixed` parameters leave in their homes.
pub fn save_variadic_registers(writer: &mut Writer<'_, '_, '_>, fixed: &ArgumentCursor) {
    for (position, reg) in (0..)
        .zip(PARAMS)
        .skip(fixed.registers[usize::from(GENERAL)].into())
    {
        writer.store(8, incoming(SLOT_BYTES * position), reg);
    }
}
