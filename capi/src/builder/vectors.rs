//! Vectors, and the operations that only one target has.

use core::ffi::c_char;

use dagling_targets::Value;

use super::{DaglingValue, value, values};
use crate::compiler::DaglingCompiler;
use crate::handle::{slice, text};
use crate::operations::DaglingOperation;
use crate::status::{DaglingStatus, Failure};
use crate::types::{DaglingType, decode_type};

/// In the mask of a shuffle, picks any value.
#[allow(dead_code, reason = "only C names it")]
pub const DAGLING_ANY_LANE: u16 = 0xFFFF;

/// The vector of `type` with these `count` lanes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_build_vector(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    lanes: *const DaglingValue,
    count: usize,
) -> DaglingValue {
    // SAFETY: the caller vouches for the array.
    let lanes = unsafe { values(lanes, count) };
    value(compiler, |b| {
        Ok(b.build_vector(decode_type(r#type)?, lanes?))
    })
}

/// The vector of `type` with `lane` in every lane.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_splat(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    lane: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| Ok(b.splat(decode_type(r#type)?, Value(lane))))
}

/// The lane of `vector` at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_extract_lane(
    compiler: DaglingCompiler,
    vector: DaglingValue,
    index: DaglingValue,
) -> DaglingValue {
    value(
        compiler,
        |b| Ok(b.extract_lane(Value(vector), Value(index))),
    )
}

/// `vector` with `lane` at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_insert_lane(
    compiler: DaglingCompiler,
    vector: DaglingValue,
    lane: DaglingValue,
    index: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.insert_lane(Value(vector), Value(lane), Value(index)))
    })
}

/// The vector whose `count` lanes are those that `mask` picks from the lanes of `first`, then of
/// `second`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_shuffle(
    compiler: DaglingCompiler,
    first: DaglingValue,
    second: DaglingValue,
    mask: *const u16,
    count: usize,
) -> DaglingValue {
    // SAFETY: the caller vouches for the array.
    let mask = unsafe { slice(mask, count) };
    value(compiler, |b| {
        Ok(b.shuffle(Value(first), Value(second), mask?))
    })
}

/// The lanes of `vector`, combined in any order by a binary `DaglingOperation`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_reduce(
    compiler: DaglingCompiler,
    operation: u32,
    vector: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.reduce(DaglingOperation::decode(operation)?, Value(vector)))
    })
}

/// The target's own operation that LLVM IR calls `name`, such as `llvm.wasm.swizzle`. Only
/// `dagling_compile` takes it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_intrinsic(
    compiler: DaglingCompiler,
    name: *const c_char,
    arguments: *const DaglingValue,
    count: usize,
) -> DaglingValue {
    let target = compiler.open().map(|handle| handle.state.target);
    // SAFETY: the caller vouches for the string and the array.
    let (name, arguments) = unsafe { (text(name), values(arguments, count)) };
    value(compiler, |b| {
        let unknown = Failure::Own(
            DaglingStatus::Unsupported,
            "the target has no such intrinsic",
        );
        Ok(b.intrinsic(target?.intrinsic(name?).ok_or(unknown)?, arguments?))
    })
}
