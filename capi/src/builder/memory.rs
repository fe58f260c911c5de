//! Addresses, loads and stores, atomics, blocks of memory and thread-local variables.

use dagling_targets::{AtomicOp, Ordering, ThreadLocalModel, Value};

use super::{DaglingValue, checked, value};
use crate::compiler::DaglingCompiler;
use crate::operations::decodes;
use crate::status::DaglingStatus;
use crate::types::{
    DaglingAccess, DaglingSymbol, DaglingType, decode_access, decode_symbol, decode_type,
};

/// How an atomic operation is ordered with other memory operations, as in C11.
#[repr(u32)]
pub enum DaglingOrdering {
    Relaxed,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

decodes!(DaglingOrdering as Ordering:
    Relaxed Acquire Release AcqRel SeqCst
);

/// What an atomic update stores, given the old value and its operand. The meanings are those of
/// LLVM IR's `atomicrmw`.
#[repr(u32)]
pub enum DaglingAtomicOp {
    Exchange,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Smax,
    Smin,
    Umax,
    Umin,
    Fadd,
    Fsub,
    Fmax,
    Fmin,
    Fmaximum,
    Fminimum,
    /// One more, or zero once the old value has reached the operand.
    IncrementWrap,
    /// One less, or the operand if the old value is zero or above it.
    DecrementWrap,
    /// The difference, or the old value if that would be negative.
    SubIfFits,
    /// The difference, or zero if that would be negative.
    SubSaturating,
}

decodes!(DaglingAtomicOp as AtomicOp:
    Exchange Add Sub And Nand Or Xor Smax=SMax Smin=SMin Umax=UMax Umin=UMin Fadd=FAdd Fsub=FSub Fmax=FMax
    Fmin=FMin Fmaximum=FMaximum Fminimum=FMinimum IncrementWrap DecrementWrap SubIfFits SubSaturating
);

/// How code finds a thread's copy of a variable, as in ELF. An installer refuses the two dynamic
/// models, which need a linker.
#[repr(u32)]
pub enum DaglingThreadLocalModel {
    InitialExec,
    LocalExec,
    GeneralDynamic,
    LocalDynamic,
}

decodes!(DaglingThreadLocalModel as ThreadLocalModel:
    InitialExec LocalExec GeneralDynamic LocalDynamic
);

/// The address `bytes` past `pointer`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_offset(
    compiler: DaglingCompiler,
    pointer: DaglingValue,
    bytes: i64,
) -> DaglingValue {
    value(compiler, |b| Ok(b.offset(Value(pointer), bytes)))
}

/// The same for a field of an object. It cannot wrap, which lets WebAssembly fold it into an
/// access.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_field(
    compiler: DaglingCompiler,
    pointer: DaglingValue,
    bytes: u32,
) -> DaglingValue {
    value(compiler, |b| Ok(b.field(Value(pointer), bytes)))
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
    checked(compiler, |b| {
        b.store(Value(address), Value(value), decode_access(access)?);
        Ok(())
    })
}

/// An atomic load, with a `DaglingOrdering`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_atomic_load(
    compiler: DaglingCompiler,
    r#type: DaglingType,
    address: DaglingValue,
    access: DaglingAccess,
    ordering: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.atomic_load(
            decode_type(r#type)?,
            Value(address),
            decode_access(access)?,
            DaglingOrdering::decode(ordering)?,
        ))
    })
}

/// An atomic store, with a `DaglingOrdering`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_atomic_store(
    compiler: DaglingCompiler,
    address: DaglingValue,
    value: DaglingValue,
    access: DaglingAccess,
    ordering: u32,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.atomic_store(
            Value(address),
            Value(value),
            decode_access(access)?,
            DaglingOrdering::decode(ordering)?,
        );
        Ok(())
    })
}

/// Applies a `DaglingAtomicOp` to the value at `address` atomically, and gives the old one.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_atomic_update(
    compiler: DaglingCompiler,
    operation: u32,
    address: DaglingValue,
    operand: DaglingValue,
    access: DaglingAccess,
    ordering: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.atomic_update(
            DaglingAtomicOp::decode(operation)?,
            Value(address),
            Value(operand),
            decode_access(access)?,
            DaglingOrdering::decode(ordering)?,
        ))
    })
}

/// Stores `desired` if `expected` is at `address`, atomically. The results are the old value and
/// whether it matched.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_compare_exchange(
    compiler: DaglingCompiler,
    address: DaglingValue,
    expected: DaglingValue,
    desired: DaglingValue,
    access: DaglingAccess,
    ordering: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.compare_exchange(
            Value(address),
            Value(expected),
            Value(desired),
            decode_access(access)?,
            DaglingOrdering::decode(ordering)?,
        ))
    })
}

/// Orders the memory operations around it, with a `DaglingOrdering`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_fence(compiler: DaglingCompiler, ordering: u32) -> DaglingStatus {
    checked(compiler, |b| {
        b.fence(DaglingOrdering::decode(ordering)?);
        Ok(())
    })
}

/// Copies `bytes` bytes between places that are the same or do not overlap.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_memcpy(
    compiler: DaglingCompiler,
    to: DaglingValue,
    from: DaglingValue,
    bytes: DaglingValue,
    access: DaglingAccess,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.memcpy(Value(to), Value(from), Value(bytes), decode_access(access)?);
        Ok(())
    })
}

/// Copies `bytes` bytes between places that may overlap.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_memmove(
    compiler: DaglingCompiler,
    to: DaglingValue,
    from: DaglingValue,
    bytes: DaglingValue,
    access: DaglingAccess,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.memmove(Value(to), Value(from), Value(bytes), decode_access(access)?);
        Ok(())
    })
}

/// Fills `bytes` bytes with `value`, which has eight bits.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_memset(
    compiler: DaglingCompiler,
    to: DaglingValue,
    value: DaglingValue,
    bytes: DaglingValue,
    access: DaglingAccess,
) -> DaglingStatus {
    checked(compiler, |b| {
        b.memset(
            Value(to),
            Value(value),
            Value(bytes),
            decode_access(access)?,
        );
        Ok(())
    })
}

/// The address of `bytes` fresh bytes on the stack, which last until the function returns.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_dynamic_alloca(
    compiler: DaglingCompiler,
    bytes: DaglingValue,
    alignment: u32,
) -> DaglingValue {
    value(compiler, |b| Ok(b.dynamic_alloca(Value(bytes), alignment)))
}

/// The address of this thread's copy of `symbol`, in a `DaglingThreadLocalModel`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_thread_local(
    compiler: DaglingCompiler,
    symbol: DaglingSymbol,
    model: u32,
) -> DaglingValue {
    value(compiler, |b| {
        Ok(b.thread_local_in(
            decode_symbol(symbol)?,
            DaglingThreadLocalModel::decode(model)?,
        ))
    })
}
