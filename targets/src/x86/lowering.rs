//! Custom lowering: the operations that `legality.rs` marks `custom`.
//!
//! Each is replaced by other nodes, kept for a pattern to match, or handed back for the core's own
//! expansion.

use super::abi::{VECTOR_PARAMS, va_list};
use super::frame::SAVED_GENERAL_BYTES;
use super::{atomics, x87};
use dagling_core::dag::{Dag, Hooks, Lowering, Node, Val};
use dagling_core::ir::{Access, Extension, IntCondition};
use dagling_core::support::READS_LLVM;
use dagling_core::{Opcode, Type, fault};

/// The target's own nodes. The kind is a node's detail, and an immediate lies above it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "simd"), allow(dead_code))]
pub enum Special {
    /// `block`: an x87 operation on it.
    X87,
    /// `address, block`: see [`through_block`](dagling_core::dag::legalize::through_block).
    AtomicPair,
    /// `to, from`: copies 16 aligned bytes with one load and one store.
    AtomicCopy,
    /// `scalar`: a vector with it in the lowest bits, and anything above.
    FromScalar,
    /// `vector, integer`: `InsertLane` at the immediate.
    InsertInt,
    /// The rest are one SSE or AVX instruction each: see `rules/vector.rules`.
    Broadcast,
    UnpackLow8,
    UnpackLow16,
    UnpackLow32,
    UnpackLow64,
    UnpackHigh8,
    UnpackHigh16,
    UnpackHigh32,
    UnpackHigh64,
    PackSignedWords,
    PackUnsignedWords,
    PackSignedDwords,
    PackUnsignedDwords,
    ShuffleBytes,
    ShuffleDwords,
    ShuffleLowWords,
    ShuffleHighWords,
    ShufflePairs,
    ShiftBytesLeft,
    ShiftBytesRight,
    AlignBytes,
    BlendWords,
    BlendDwords,
    PermuteDwords,
    PermuteQwords,
    PermuteHalves,
    MultiplyEvenDwords,
    MultiplyAddWords,
}

impl Special {
    pub fn aux(self, immediate: u32) -> u64 {
        u64::from(immediate) << 32 | self as u64
    }
}

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    #[cfg(feature = "simd")]
    combine_vector: super::vector::saturate::truncation,
    ..Hooks::NONE
};

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        Opcode::VaArg if READS_LLVM => Lowering::Replace(va_arg(dag, node.ty, node.args[0])),
        Opcode::AtomicLoad | Opcode::AtomicStore | Opcode::CmpXchg => {
            Lowering::Replace(atomics::lower(dag, node))
        }
        _ if node.ty == Type::F80 || dag.ty(node.args[0]) == Type::F80 => x87::lower(dag, node),
        #[cfg(feature = "simd")]
        _ if node.ty.is_vector() || dag.ty(node.args[0]).is_vector() => {
            super::vector::custom(dag, node)
        }
        _ => Lowering::Expand,
    }
}

/// Takes the next argument from the saved registers while they last, and then from the stack.
fn va_arg(dag: &mut Dag<'_>, ty: Type, list: Val) -> Val {
    if ty.bits() > 128 {
        return dag.fail(fault!(Unsupported, "va_arg takes at most 128 bits"), ty);
    }
    let access = Access::aligned(8);
    let size = u64::from(ty.bytes().next_multiple_of(8));
    let is_general = matches!(dag.legality.layout(ty).part, Type::I32 | Type::I64)
        && ty != Type::F80
        && !ty.is_vector();
    let (field, step, end) = if is_general {
        (va_list::GP_OFFSET, size, SAVED_GENERAL_BYTES)
    } else {
        (
            va_list::FP_OFFSET,
            16,
            SAVED_GENERAL_BYTES + 16 * u32::from(VECTOR_PARAMS),
        )
    };
    let used = dag.load(Type::I32, list, field, access);
    let stack = dag.load(Type::I64, list, va_list::OVERFLOW_ARG_AREA, access);
    let saved = dag.load(Type::I64, list, va_list::REG_SAVE_AREA, access);
    let next_used = dag.binary_with(Opcode::Add, used, step);
    let in_register = dag.compare_with(
        IntCondition::Ule,
        next_used,
        if ty == Type::F80 { 0 } else { end.into() },
    );

    let offset = dag.resize(used, Type::I64, Extension::Zero);
    let register_address = dag.add(saved, offset);
    let rounded_up = dag.binary_with(Opcode::Add, stack, size - 1);
    let stack_address = dag.binary_with(Opcode::And, rounded_up, size.wrapping_neg());
    let next_stack = dag.binary_with(Opcode::Add, stack_address, size);
    for (field, if_register, if_stack) in [
        (field, next_used, used),
        (va_list::OVERFLOW_ARG_AREA, stack, next_stack),
    ] {
        let updated = dag.select(in_register, if_register, if_stack);
        dag.store(updated, list, field, access);
    }
    let address = dag.select(in_register, register_address, stack_address);
    dag.load(ty, address, 0, access)
}
