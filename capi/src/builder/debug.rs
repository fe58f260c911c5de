//! Debug information and stack maps, as they go into a function.

use dagling_targets::Value;

use super::calls::call;
use super::{DAGLING_NONE, DaglingValue, checked, status, values};
use crate::compiler::DaglingCompiler;
use crate::signature::DaglingSignature;
use crate::status::DaglingStatus;

/// Says where in your program the instructions from here on come from: any number, or
/// `DAGLING_NONE`. This and the next four need the library's feature `debug`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_set_source(compiler: DaglingCompiler, source: u32) -> DaglingStatus {
    status(compiler, |b| b.set_source(Some(source)))
}

/// Says that from here on `variable`, a number of your choice, holds `value`. With `DAGLING_NONE`,
/// what it holds is unknown. This keeps no value alive.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_describe_value(
    compiler: DaglingCompiler,
    variable: u32,
    value: DaglingValue,
) -> DaglingStatus {
    status(compiler, |b| {
        b.describe_value(variable, (value != DAGLING_NONE).then_some(Value(value)))
    })
}

/// Says that `variable` lies in `slot`, which is from `dagling_stack_slot`, throughout the
/// function.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_describe_slot(
    compiler: DaglingCompiler,
    variable: u32,
    slot: DaglingValue,
) -> DaglingStatus {
    status(compiler, |b| b.describe_slot(variable, Value(slot)))
}

/// Records where `count` live values are at this point, and leaves at least `bytes` bytes of no-ops
/// there to patch. Only x86-64 and AArch64 have stack maps.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_stack_map(
    compiler: DaglingCompiler,
    id: u64,
    bytes: u32,
    live: *const DaglingValue,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array.
    let live = unsafe { values(live, count) };
    checked(compiler, |b| {
        b.stack_map(id, bytes, live?);
        Ok(())
    })
}

/// A call padded to at least `bytes` bytes that may be patched, with a stack map. `callee` is a
/// symbol or a constant address; if it is null, there are only no-ops.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_patchpoint(
    compiler: DaglingCompiler,
    id: u64,
    bytes: u32,
    callee: DaglingValue,
    signature: Option<&DaglingSignature>,
    arguments: *const DaglingValue,
    live: *const DaglingValue,
    live_count: usize,
) -> DaglingValue {
    // SAFETY: the caller vouches for the arrays.
    unsafe {
        call(compiler, signature, arguments, |b, signature, arguments| {
            Ok(b.patchpoint(
                id,
                bytes,
                Value(callee),
                signature,
                arguments,
                values(live, live_count)?,
            ))
        })
    }
}
