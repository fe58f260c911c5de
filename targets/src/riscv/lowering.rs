//! Custom lowering: the operations that `legality.rs` marks `custom`.

use super::features::{EMBEDDED_ABI, Features};
use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::{Dag, Hooks, Lowering, Node};
use dagling_core::ir::Access;
use dagling_core::support::READS_LLVM;

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    ..Hooks::NONE
};

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        VaArg if READS_LLVM => va_arg(dag, node),
        _ => Lowering::Expand,
    }
}

/// On RV32, what is wider than two words comes by reference, and `ilp32e` aligns nothing to more
/// than a word.
fn va_arg(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let is_by_reference = dag.legality.is_passed_by_reference(node.ty);
    if !is_by_reference && !Features(dag.legality.features).has(EMBEDDED_ABI) {
        return Lowering::Expand;
    }
    let next_word = |dag: &mut Dag<'_>, _| dag.make(VaArg, Type::I32, &node.args[..1], 0);
    Lowering::Replace(if is_by_reference {
        let address = next_word(dag, 0);
        dag.load(node.ty, address, 0, Access::aligned(4))
    } else {
        dag.join(node.ty, &mut { next_word })
    })
}
