//! What goes into a function. Each of these is the method of the library's builder with much the
//! same name.
//!
//! Exporting them under their own names is sound, since those all start with the library's.

mod arithmetic;
mod attributes;
mod calls;
mod control;
#[cfg(feature = "debug")]
mod debug;
#[cfg(feature = "exceptions")]
mod exceptions;
mod memory;
mod operands;
#[cfg(feature = "raw")]
mod raw;
#[cfg(feature = "traps")]
mod traps;
mod vectors;

#[cfg(any(test, fuzzing))]
pub use {arithmetic::*, attributes::*, calls::*, control::*, memory::*, operands::*, vectors::*};
#[cfg(all(any(test, fuzzing), feature = "traps"))]
pub use {raw::*, traps::*};

use dagling_targets::{Builder, Value};

use crate::compiler::DaglingCompiler;
use crate::handle::slice;
use crate::status::{DaglingStatus, Result};

/// A constant, a parameter or a result, in the function being built.
pub type DaglingValue = u32;
/// A basic block.
pub type DaglingBlock = u32;
/// A name that can be assigned many times.
pub type DaglingVariable = u32;

/// No value, block or variable.
pub const DAGLING_NONE: u32 = 0xFFFFFFFF;

fn value(
    compiler: DaglingCompiler,
    step: impl FnOnce(&mut Builder<'_>) -> Result<Value>,
) -> DaglingValue {
    compiler.build(step).map_or(DAGLING_NONE, |value| value.0)
}

fn checked(
    compiler: DaglingCompiler,
    step: impl FnOnce(&mut Builder<'_>) -> Result,
) -> DaglingStatus {
    compiler.build(step).into()
}

fn status(compiler: DaglingCompiler, step: impl FnOnce(&mut Builder<'_>)) -> DaglingStatus {
    checked(compiler, |b| {
        step(b);
        Ok(())
    })
}

/// # Safety
/// `start` is null, or has `count` values that do not change for `'v`.
unsafe fn values<'v>(start: *const DaglingValue, count: usize) -> Result<&'v [Value]> {
    // SAFETY: our caller vouches for the array, and a `Value` is any 32 bits.
    unsafe { slice(start.cast(), count) }
}
