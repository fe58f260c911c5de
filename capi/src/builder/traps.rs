//! The operations that trap with a code, the call that catches such a trap, and stack limits.

use dagling_targets::{Base, GlobalValue, StackLimit, Value};

use super::attributes::{DaglingBase, DaglingGlobalValue};
use super::calls::call;
use super::raw::decode_register;
use super::{DAGLING_NONE, DaglingValue, checked, value};
use crate::compiler::DaglingCompiler;
use crate::operations::DaglingOperation;
use crate::signature::DaglingSignature;
use crate::status::{DaglingStatus, Result, invalid};
use crate::traps::{DaglingTrapCode, decode_trap};
use crate::types::{DaglingAccess, DaglingType, decode_access, decode_symbol, decode_type};

impl DaglingGlobalValue {
    pub(super) fn decode(self) -> Result<Option<GlobalValue>> {
        let is = |base: DaglingBase| self.base == base as u32;
        let too_large = |_| invalid("a global value's position or offset passes 16 bits");
        let base = if is(DaglingBase::Param) {
            Base::Param(self.which.try_into().map_err(too_large)?)
        } else if is(DaglingBase::Pinned) {
            Base::Pinned(decode_register(self.which)?)
        } else if is(DaglingBase::Symbol) {
            Base::Symbol(decode_symbol(self.which)?)
        } else if self == Self::default() {
            return Ok(None);
        } else {
            return Err(invalid("a global value has no base"));
        };
        let offset = self.offset.try_into().map_err(too_large)?;
        Ok(Some(match self.is_loaded {
            true => GlobalValue::loaded(base, offset),
            false => GlobalValue::new(base, offset),
        }))
    }
}

pub(super) fn decode_limit(
    lowest: DaglingGlobalValue,
    overflow: DaglingTrapCode,
) -> Result<Option<StackLimit>> {
    match lowest.decode()? {
        Some(lowest) => Ok(Some(StackLimit::new(lowest, decode_trap(overflow)?))),
        None if overflow == 0 => Ok(None),
        None => Err(invalid(
            "a stack overflow has a code, but there is no limit",
        )),
    }
}

/// Ends the block by trapping with `code`. A trap leaves through the function's `trap_exit`. Without
/// one it executes the target's trap instruction, whose address `dagling_trap_at` maps to the code.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap_with(
    compiler: DaglingCompiler,
    code: DaglingTrapCode,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.trap_with(decode_trap(code)?);
        Ok(())
    })
}

/// Traps with `code` if `condition` holds, and else goes on in the same block. All traps with one code
/// share their instructions, which lie out of line.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap_if(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    code: DaglingTrapCode,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.trap_if(Value(condition), decode_trap(code)?);
        Ok(())
    })
}

/// A volatile load. If it faults, `dagling_trap_at` maps the address of its instruction to `code`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trapping_load(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    address: DaglingValue,
    access: DaglingAccess,
    code: DaglingTrapCode,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.trapping_load(
            decode_type(r#type)?,
            Value(address),
            decode_access(access)?,
            decode_trap(code)?,
        ))
    })
}

/// A volatile store, whose fault maps to `code` in the same way.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trapping_store(
    compiler: DaglingCompiler,
    address: DaglingValue,
    value: DaglingValue,
    access: DaglingAccess,
    code: DaglingTrapCode,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.trapping_store(
            Value(address),
            Value(value),
            decode_access(access)?,
            decode_trap(code)?,
        );
        Ok(())
    })
}

/// A `DaglingOperation` that gives the quotient or the remainder of scalar integers. It traps with
/// `code` if the divisor is zero or the quotient that it gives overflows. The remainder by -1 is zero.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trapping_division(
    compiler: DaglingCompiler,
    operation: u32,
    dividend: DaglingValue,
    divisor: DaglingValue,
    code: DaglingTrapCode,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.trapping_division(
            DaglingOperation::decode(operation)?,
            Value(dividend),
            Value(divisor),
            decode_trap(code)?,
        ))
    })
}

/// What `dagling_call_catching` gives. Both are `DAGLING_NONE` after a failure.
#[repr(C)]
pub struct DaglingCaught {
    /// An integer of 32 bits: the code of the trap, or zero if the call returned.
    pub code: DaglingValue,
    /// The call's first result. After a trap, all its results are poison.
    pub result: DaglingValue,
}

/// A `dagling_call` that also ends if a trap leaves through the `DaglingTrapExit` at `exit`, from any
/// depth of calls. Such calls may nest.
///
/// The function saves every callee-saved register, so its own caller finds them unchanged either way.
/// Pinned registers stay as the trap left them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_call_catching(
    compiler: DaglingCompiler,
    exit: DaglingValue,
    callee: DaglingValue,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
) -> DaglingCaught {
    let mut result = DAGLING_NONE;
    // SAFETY: the caller vouches for the arrays.
    let code = unsafe {
        call(compiler, signature, arguments, |b, signature, arguments| {
            let caught = b.call_catching(Value(exit), Value(callee), signature, arguments);
            if b.error().is_none() {
                result = caught.result.0;
            }
            Ok(caught.code)
        })
    };
    DaglingCaught { code, result }
}
