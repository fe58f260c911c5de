//! Custom lowering: the operations that `legality.rs` marks `custom`.
//!
//! Each is replaced by other nodes, kept for a pattern to match, or handed back for the core's own
//! expansion.

use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Hooks, Lowering, Node, Val, memory_aux};
use dagling_core::ir::{Access, IntCondition};
use dagling_core::{Type, fault};

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    #[cfg(feature = "simd")]
    combine_vector: super::vector::by_swizzle,
    ..Hooks::NONE
};

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        AtomicLoad | AtomicStore | CmpXchg => Lowering::Replace(without_threads(dag, node)),
        FrameAddress if node.detail() == 0 => Lowering::Keep,
        FrameAddress => Lowering::Expand,
        ReturnAddress => Lowering::Replace(dag.fail(
            fault!(Unsupported, "WebAssembly has no return address"),
            node.ty,
        )),
        #[cfg(feature = "simd")]
        _ => super::vector::custom(dag, node),
        #[cfg(not(feature = "simd"))]
        _ => Lowering::Expand,
    }
}

/// An atomic operation as plain accesses.
fn without_threads(dag: &mut Dag<'_>, node: &Node) -> Val {
    let [address, operand, new] = node.args;
    let memory = node.memory_type();
    let aux = memory_aux(
        memory,
        Access::aligned(node.access().alignment()).volatile(),
    );
    let store = |dag: &mut Dag<'_>, value| {
        dag.make(
            if dag.ty(value) == memory {
                Store
            } else {
                StoreTrunc
            },
            Type::VOID,
            &[address, value],
            aux,
        )
    };
    if node.opcode == AtomicStore {
        return store(dag, operand);
    }
    let old = dag.make(
        if node.ty == memory { Load } else { LoadZExt },
        node.ty,
        &[address],
        aux,
    );
    if node.opcode == AtomicLoad {
        return old;
    }
    let is_expected = dag.compare(IntCondition::Eq, old, operand);
    let kept = dag.select(is_expected, new, old);
    store(dag, kept);
    dag.pair(old, is_expected)
}
