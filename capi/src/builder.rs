//! What goes into a function. Each of these is the method of the library's builder with much the
//! same name.

use core::mem::offset_of;

use dagling_targets::{Block, Builder, Value, Variable};

use crate::compiler::DaglingCompiler;
use crate::handle::slice;
use crate::operations::{DaglingFloatCondition, DaglingIntCondition, DaglingOperation};
use crate::status::{DaglingStatus, Result};
use crate::types::{
    DaglingAccess, DaglingSignature, DaglingSymbol, DaglingType, decode_access, decode_symbol,
    decode_type, with_signature,
};

/// A constant, a parameter or a result, in the function being built.
pub type DaglingValue = u32;
/// A basic block.
pub type DaglingBlock = u32;
/// A name that can be assigned many times.
pub type DaglingVariable = u32;

/// No value, block or variable.
pub const DAGLING_NONE: u32 = 0xFFFFFFFF;

/// Where `dagling_switch` goes for one constant.
#[repr(C)]
pub struct DaglingCase {
    pub block: DaglingBlock,
    pub constant: DaglingValue,
}

// An array of cases is read as the builder's pairs.
const _: () = assert!(
    offset_of!((Block, Value), 1) == 4 && size_of::<(Block, Value)>() == size_of::<DaglingCase>()
);

fn value(
    compiler: DaglingCompiler,
    step: impl FnOnce(&mut Builder<'_>) -> Result<Value>,
) -> DaglingValue {
    compiler.build(step).map_or(DAGLING_NONE, |value| value.0)
}

fn status(compiler: DaglingCompiler, step: impl FnOnce(&mut Builder<'_>)) -> DaglingStatus {
    let infallible = |b: &mut Builder<'_>| {
        step(b);
        Ok(())
    };
    compiler.build(infallible).into()
}

/// The function's parameter at `position`.
// SAFETY: C has one namespace, and these names all start with the library's.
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

/// The integer or pointer `number`, truncated or sign-extended to `type`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_int(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    number: i64,
) -> DaglingValue {
    value(compiler, |b| Ok(b.int(decode_type(r#type)?, number)))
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

/// A `DaglingOperation` on one operand.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_unary(
    compiler: DaglingCompiler,
    operation: u32,
    operand: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.apply(DaglingOperation::decode(operation)?, &[Value(operand)]))
    })
}

/// A `DaglingOperation` on two operands of one type.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_binary(
    compiler: DaglingCompiler,
    operation: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.apply(
            DaglingOperation::decode(operation)?,
            &[Value(left), Value(right)],
        ))
    })
}

/// A `DaglingOperation` that converts `operand` to `type`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_cast(
    compiler: DaglingCompiler,
    operation: u32,
    operand: DaglingValue,
    r#type: DaglingType,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.cast(
            DaglingOperation::decode(operation)?,
            Value(operand),
            decode_type(r#type)?,
        ))
    })
}

/// Whether a `DaglingIntCondition` holds.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_icmp(
    compiler: DaglingCompiler,
    condition: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.icmp(
            DaglingIntCondition::decode(condition)?,
            Value(left),
            Value(right),
        ))
    })
}

/// Whether a `DaglingFloatCondition` holds.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_fcmp(
    compiler: DaglingCompiler,
    condition: u32,
    left: DaglingValue,
    right: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.fcmp(
            DaglingFloatCondition::decode(condition)?,
            Value(left),
            Value(right),
        ))
    })
}

/// One of two values.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_select(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    if_true: DaglingValue,
    if_false: DaglingValue,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.select(Value(condition), Value(if_true), Value(if_false)))
    })
}

/// The address of the element at the signed `index`, in an array at `pointer` with `stride` bytes
/// to an element.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_element(
    compiler: DaglingCompiler,
    pointer: DaglingValue,
    index: DaglingValue,
    stride: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.element(Value(pointer), Value(index), stride))
    })
}

/// The value of `type` at `address`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_load(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    address: DaglingValue,
    access: DaglingAccess,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.load(decode_type(r#type)?, Value(address), decode_access(access)?))
    })
}

/// Stores `value` at `address`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_store(
    compiler: DaglingCompiler,
    address: DaglingValue,
    value: DaglingValue,
    access: DaglingAccess,
) -> DaglingStatus {
    compiler
        .build(|b| {
            decode_access(access).map(|access| b.store(Value(address), Value(value), access))
        })
        .into()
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
    // SAFETY: the caller vouches for the arrays, and a `Value` is any 32 bits.
    value(compiler, |b| unsafe {
        with_signature(signature, |signature| {
            Ok(b.call(
                Value(callee),
                signature,
                slice(arguments.cast(), signature.params.len())?,
            ))
        })?
    })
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

/// A new block, to be filled after `dagling_switch_to`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_block(compiler: DaglingCompiler) -> DaglingBlock {
    compiler.build(|b| Ok(b.block().0)).unwrap_or(DAGLING_NONE)
}

/// Starts to fill `block`. The block before must be ended.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_switch_to(
    compiler: DaglingCompiler,
    block: DaglingBlock,
) -> DaglingStatus {
    status(compiler, |b| b.switch_to(Block(block)))
}

/// Ends the block by going to `target`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_jump(compiler: DaglingCompiler, target: DaglingBlock) -> DaglingStatus {
    status(compiler, |b| b.jump(Block(target)))
}

/// Ends the block by going to one of two.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_branch(
    compiler: DaglingCompiler,
    condition: DaglingValue,
    if_true: DaglingBlock,
    if_false: DaglingBlock,
) -> DaglingStatus {
    status(compiler, |b| {
        b.branch(Value(condition), Block(if_true), Block(if_false))
    })
}

/// Ends the block by going to the case whose constant equals `value`, or else to `otherwise`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_switch(
    compiler: DaglingCompiler,
    value: DaglingValue,
    cases: *const DaglingCase,
    count: usize,
    otherwise: DaglingBlock,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array, whose items are laid out as the pairs are.
    let cases = unsafe { slice(cases.cast(), count) };
    compiler
        .build(|b| cases.map(|cases| b.switch(Value(value), cases, Block(otherwise))))
        .into()
}

/// Ends the block by returning `count` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_return(
    compiler: DaglingCompiler,
    values: *const DaglingValue,
    count: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the array, and a `Value` is any 32 bits.
    let values = unsafe { slice(values.cast(), count) };
    compiler
        .build(|b| values.map(|values| b.ret(values)))
        .into()
}

/// Ends the block by stopping the program.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap(compiler: DaglingCompiler) -> DaglingStatus {
    status(compiler, |b| {
        b.trap();
        b.unreachable();
    })
}
