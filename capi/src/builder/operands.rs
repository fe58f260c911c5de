//! Parameters, results, constants, addresses and variables.

use dagling_targets::{Value, Variable};

use super::{DAGLING_NONE, DaglingValue, DaglingVariable, status, value};
use crate::compiler::DaglingCompiler;
use crate::handle::slice;
use crate::status::DaglingStatus;
use crate::types::{
    DAGLING_TYPE_VOID, DaglingSymbol, DaglingType, decode_symbol, decode_type, encode_type,
};

/// The function's parameter at `position`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_param(compiler: DaglingCompiler, position: usize) -> DaglingValue {
    value(compiler, |b| Ok(b.param(position)))
}

/// The result at `position` of the call or the operation whose first result is `first`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_result(
    compiler: DaglingCompiler,
    first: DaglingValue,
    position: usize,
) -> DaglingValue {
    value(compiler, |b| Ok(b.result(Value(first), position)))
}

/// The type of `value`; `DAGLING_TYPE_VOID` if it is not of this function.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_type_of(compiler: DaglingCompiler, value: DaglingValue) -> DaglingType {
    let ty = compiler.build(|b| Ok(b.type_of(Value(value))));
    ty.map_or(DAGLING_TYPE_VOID, encode_type)
}

/// The integer or pointer `number`, truncated or sign-extended to `type`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_int(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    number: i64,
) -> DaglingValue {
    value(compiler, |b| Ok(b.int(decode_type(r#type)?, number)))
}

/// `number` at the type of `operand`, and in every lane if that is a vector.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_int_like(
    compiler: DaglingCompiler,
    operand: DaglingValue,
    number: i64,
) -> DaglingValue {
    value(compiler, |b| Ok(b.int_like(Value(operand), number)))
}

/// The value of any type, such as a float, whose bits are `count` words, least significant first,
/// and then zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_constant(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    words: *const u64,
    count: usize,
) -> DaglingValue {
    value(compiler, |b| {
        let ty = decode_type(r#type)?;
        // SAFETY: the caller vouches for the array.
        Ok(b.constant(ty, unsafe { slice(words, count) }?))
    })
}

/// A value of `type` that does not matter.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_undefined(
    compiler: DaglingCompiler,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| Ok(b.undefined(decode_type(r#type)?)))
}

/// The address `offset` bytes past `symbol`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_symbol(
    compiler: DaglingCompiler,
    symbol: DaglingSymbol,
    offset: i64,
) -> DaglingValue {
    value(compiler, |b| Ok(b.symbol(decode_symbol(symbol)?, offset)))
}

/// The address of `size` bytes in the function's frame.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_stack_slot(
    compiler: DaglingCompiler,
    size: u32,
    alignment: u32,
) -> DaglingValue {
    value(compiler, |b| Ok(b.stack_slot(size, alignment)))
}

/// A new variable. Until it is set, its value is undefined.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_variable(
    compiler: DaglingCompiler,
    r#type: DaglingType,
) -> DaglingVariable {
    compiler
        .build(|b| Ok(b.variable(decode_type(r#type)?).0))
        .unwrap_or(DAGLING_NONE)
}

/// The value that `variable` was last set to, on whichever path leads here.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_get(
    compiler: DaglingCompiler,
    variable: DaglingVariable,
) -> DaglingValue {
    value(compiler, |b| Ok(b.get(Variable(variable))))
}

/// Gives `variable` a new value from here on.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_set(
    compiler: DaglingCompiler,
    variable: DaglingVariable,
    value: DaglingValue,
) -> DaglingStatus {
    status(compiler, |b| b.set(Variable(variable), Value(value)))
}

/// `operand` itself, of which no phase then assumes anything. So arithmetic on an opaque mask never
/// becomes a select or a branch. It needs the library's feature `blinding`.
#[cfg(feature = "blinding")]
#[unsafe(no_mangle)]
pub extern "C" fn dagling_opaque(compiler: DaglingCompiler, operand: DaglingValue) -> DaglingValue {
    value(compiler, |b| Ok(b.opaque(Value(operand))))
}
