//! Calls and returns.

use dagling_targets::{Builder, Signature, TailCall, Value};

use super::{DaglingValue, checked, value, values};
use crate::compiler::DaglingCompiler;
use crate::operations::decodes;
use crate::signature::{DaglingSignature, with_signature};
use crate::status::{DaglingStatus, Result};

/// Whether a call may reuse its caller's frame.
#[repr(u32)]
pub enum DaglingTailCall {
    /// It may not.
    Never,
    /// It may, since the callee uses nothing in the caller's frame.
    Allowed,
    /// It must, or compiling fails.
    Required,
}

decodes!(DaglingTailCall as TailCall:
    Never Allowed Required
);

/// Has `append` add some kind of call, with an argument for each parameter of `signature`.
///
/// # Safety
/// The signature's arrays and the arguments are null or whole.
pub(super) unsafe fn call(
    compiler: DaglingCompiler,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
    append: impl FnOnce(&mut Builder<'_>, &Signature<'_>, &[Value]) -> Result<Value>,
) -> DaglingValue {
    // SAFETY: our caller vouches for the arrays.
    value(compiler, |b| unsafe {
        with_signature(signature, |signature| {
            append(b, signature, values(arguments, signature.params.len())?)
        })?
    })
}

/// Calls the function at `callee`, with an argument for each parameter of `signature`, and gives
/// its first result.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_call(
    compiler: DaglingCompiler,
    callee: DaglingValue,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
) -> DaglingValue {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        call(compiler, signature, arguments, |b, signature, arguments| {
            Ok(b.call(Value(callee), signature, arguments))
        })
    }
}

/// A call with a `DaglingTailCall`. Follow it with `dagling_return` of its results.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_tail_call(
    compiler: DaglingCompiler,
    callee: DaglingValue,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
    tail: u32,
) -> DaglingValue {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        call(compiler, signature, arguments, |b, signature, arguments| {
            Ok(b.tail_call(
                Value(callee),
                signature,
                arguments,
                DaglingTailCall::decode(tail)?,
            ))
        })
    }
}

/// Ends the block by returning `count` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_return(
    compiler: DaglingCompiler,
    results: *const DaglingValue,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array.
    let results = unsafe { values(results, count) };
    checked(compiler, |b| {
        b.ret(results?);
        Ok(())
    })
}
