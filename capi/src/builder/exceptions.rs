//! Calls that unwind, their landing pads, and the table of where they are.

use dagling_targets::{Block, CallSite, Value};

use super::calls::call;
use super::{DAGLING_NONE, DaglingBlock, DaglingValue, status, value};
use crate::code::copy_table;
use crate::compiler::DaglingCompiler;
use crate::signature::DaglingSignature;
use crate::status::DaglingStatus;

/// Ends the block with a `dagling_call`, and gives its first result. If the call returns, control goes
/// to `normal`, and only that edge has the results. If it unwinds, control goes to `pad`, which must
/// start with `dagling_landing_pad`. This and the next three need the library's feature `exceptions`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_invoke(
    compiler: DaglingCompiler,
    callee: DaglingValue,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
    normal: DaglingBlock,
    pad: DaglingBlock,
) -> DaglingValue {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        call(compiler, signature, arguments, |b, signature, arguments| {
            Ok(b.invoke(
                Value(callee),
                signature,
                arguments,
                Block(normal),
                Block(pad),
            ))
        })
    }
}

/// What the unwinder brings to a landing pad. Both are `DAGLING_NONE` after a failure.
#[repr(C)]
pub struct DaglingException {
    /// The pointer that the personality routine has put in the first of the registers for this.
    pub pointer: DaglingValue,
    /// The integer of 32 bits in the second.
    pub selector: DaglingValue,
}

/// Makes a landing pad of the current block, which may have phis but no instruction yet. Only calls
/// that unwind may lead there.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_landing_pad(compiler: DaglingCompiler) -> DaglingException {
    let mut selector = DAGLING_NONE;
    let pointer = value(compiler, |b| {
        let exception = b.landing_pad();
        if b.error().is_none() {
            selector = exception.selector.0;
        }
        Ok(exception.pointer)
    });
    DaglingException { pointer, selector }
}

/// Ends the block by calling the runtime's `_Unwind_Resume` with the pointer `exception`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_resume(
    compiler: DaglingCompiler,
    exception: DaglingValue,
) -> DaglingStatus {
    status(compiler, |b| b.resume(Value(exception)))
}

/// The call between the offsets `start` and `end` unwinds to the block `pad`, for which an unwinder
/// resumes the function at the offset `landing`.
#[repr(C)]
pub struct DaglingCallSite {
    pub start: u32,
    pub end: u32,
    pub landing: u32,
    pub pad: DaglingBlock,
}

/// Copies the calls that unwind to landing pads, in the order of the text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_call_sites(
    compiler: DaglingCompiler,
    items: *mut DaglingCallSite,
    capacity: usize,
) -> usize {
    let encode = |site: CallSite| DaglingCallSite {
        start: site.start,
        end: site.end,
        landing: site.landing,
        pad: site.pad.0,
    };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.call_sites().map(encode)
        })
    }
}
