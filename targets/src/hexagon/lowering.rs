//! Custom lowering: the operations that `legality.rs` marks `custom`.
//!
//! Each is replaced by other nodes, kept for a pattern to match, or handed back for the core's own
//! expansion.

use super::legality::MUSL_VA_LIST_BYTES;
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Hooks, Lowering, Node, Val};
use dagling_core::ir::{Access, Extension, IntCondition};
use dagling_core::support::READS_LLVM;
use dagling_core::{Type, nest};

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    #[cfg(feature = "simd")]
    combine_vector: super::vector::q_registers::improve,
    ..Hooks::NONE
};

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        VaArg if READS_LLVM && dag.legality.description.va_list_bytes == MUSL_VA_LIST_BYTES => {
            Lowering::Replace(va_arg(dag, node.ty, node.args[0]))
        }
        VaArg => Lowering::Expand,
        RotL | RotR if !node.ty.is_vector() => rotate(dag, node),
        #[cfg(feature = "simd")]
        _ => super::vector::custom(dag, node),
        #[cfg(not(feature = "simd"))]
        _ => Lowering::Expand,
    }
}

/// `rol` takes a constant. A word turns by a variable amount as half of a pair that holds it twice.
fn rotate(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [value, amount, _] = node.args;
    match node.ty {
        _ if dag.is_constant(amount) => Lowering::Keep,
        Type::I32 => {
            let right = if node.opcode == RotL {
                dag.neg(amount)
            } else {
                amount
            };
            let right =
                nest!(dag.resize(dag.binary_with(And, right, 31), Type::I64, Extension::Zero));
            let wide = dag.cast(ZExt, Type::I64, value);
            Lowering::Replace(nest!(dag.cast(
                Trunc,
                Type::I32,
                dag.binary(LShr, dag.or(dag.shl(wide, 32), wide), right)
            )))
        }
        _ => Lowering::Expand,
    }
}

/// Takes from musl's saved registers while they last. Afterwards their pointer lies past their end
/// for good.
fn va_arg(dag: &mut Dag<'_>, ty: Type, list: Val) -> Val {
    let access = Access::aligned(4);
    let size = u64::from(ty.bytes());
    let [saved, end, stack] = [0, 4, 8].map(|field| dag.load(Type::I32, list, field, access));
    let [saved, on_stack] = [saved, stack].map(|next| {
        nest!(dag.binary_with(
            And,
            dag.binary_with(Add, next, size - 1),
            size.wrapping_neg()
        ))
    });
    let is_saved = nest!(dag.compare(IntCondition::Ule, dag.binary_with(Add, saved, size), end));
    let place = dag.select(is_saved, saved, on_stack);
    let next = dag.binary_with(Add, place, size);
    dag.store(next, list, 0, access);
    nest!(dag.store(dag.select(is_saved, stack, next), list, 8, access));
    dag.load(ty, place, 0, Access::aligned(ty.bytes()))
}
