//! Atomic operations on types that the target's own do not take.
//!
//! A float or a narrow integer moves as the integer that holds its bits. An access that is too wide
//! or misaligned calls the atomic library. Whatever needs a loop has been expanded on the IR
//! already.

use super::memory::{slot_for, spill};
use super::promote::{narrow, widen};
use super::with_each_result;
use crate::dag::{Dag, Node, Val, memory_aux};
use crate::ir::runtime::Runtime;
use crate::ir::{Access, AtomicOp, Extension, IntCondition, Opcode, Ordering, Type};
use crate::nest;
use Opcode::*;

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let ty = dag.query(node).ty;
    let access = node.access();
    let legality = dag.legality;
    let int = Type::from_raw(ty.bits());
    if !legality.is_lock_free(node.memory_type(), access) {
        return call(dag, node);
    }
    let carrier = if ty == int {
        legality.container(ty)
    } else {
        int
    };
    if carrier != ty {
        return Some(retype(dag, node, carrier));
    }
    if !legality.is_legal_type(ty) || matches!(node.opcode, AtomicRmw | CmpXchg) {
        return call(dag, node);
    }
    // An aligned access of one register is atomic by itself, and fences give it its order.
    let fence = |dag: &mut Dag, is_needed: bool| {
        if is_needed && access.ordering() != Ordering::Relaxed {
            dag.make(Fence, Type::VOID, &[], access.0.into());
        }
    };
    let aux = memory_aux(node.memory_type(), access.volatile());
    let is_whole = node.memory_type() == ty;
    let opcode = match node.opcode {
        AtomicLoad => [LoadZExt, Load][usize::from(is_whole)],
        _ => [StoreTrunc, Store][usize::from(is_whole)],
    };
    fence(dag, node.opcode == AtomicStore);
    let result = dag.make(opcode, node.ty, node.inline_operands(), aux);
    fence(
        dag,
        node.opcode == AtomicLoad || access.ordering() == Ordering::SeqCst,
    );
    Some(result)
}

/// The same operation on the integer `carrier`: the bits of a float or vector, or the container of
/// a narrow integer.
fn retype(dag: &mut Dag, node: &Node, carrier: Type) -> Val {
    let ty = dag.query(node).ty;
    let is_narrow = carrier.bits() > ty.bits();
    let is_signed = node.opcode == AtomicRmw
        && matches!(node.access().operation(), AtomicOp::SMin | AtomicOp::SMax);
    let extension = if is_signed {
        Extension::Sign
    } else {
        Extension::Zero
    };
    let mut operands = node.args;
    let count = node.inline_operands().len();
    for operand in &mut operands[1..count] {
        *operand = if is_narrow {
            widen(dag, *operand, carrier, extension)
        } else {
            dag.bitcast(carrier, *operand)
        };
    }
    let aux = memory_aux(Type::from_raw(8 * ty.bytes()), node.access());
    let made = dag.make(
        node.opcode,
        if node.opcode == AtomicStore {
            Type::VOID
        } else {
            carrier
        },
        &operands[..count],
        aux,
    );
    let results = dag.results(made);
    with_each_result(
        dag,
        node,
        &mut |dag, result_type, position| match position {
            _ if result_type == Type::VOID => made,
            0 if is_narrow => narrow(dag, results[0], ty),
            0 => dag.bitcast(ty, results[0]),
            _ => results[1],
        },
    )
}

/// Loads and updates have become loops on the IR already.
fn call_sync_routine(dag: &mut Dag, node: &Node) -> Val {
    let expected = node.args[1];
    if node.opcode == AtomicStore {
        return dag.call_runtime(Runtime::SYNC_EXCHANGE, Type::VOID, &node.args[..2]);
    }

    let old = dag.call_runtime(Runtime::SYNC_COMPARE_EXCHANGE, Type::I64, &node.args);
    with_each_result(dag, node, &mut |dag, _, position| match position {
        0 => old,
        _ => dag.compare(IntCondition::Eq, old, expected),
    })
}

/// Calls the routines that take a size and pass values through memory, which every atomic library
/// has.
fn call(dag: &mut Dag, node: &Node) -> Option<Val> {
    let address = node.args[0];
    let ty = dag.query(node).ty;
    let memory_type = node.memory_type();
    if dag.legality.calls_sync_routine(memory_type, node.access())
        && matches!(node.opcode, AtomicStore | CmpXchg)
    {
        return Some(call_sync_routine(dag, node));
    }
    let routine = Runtime::untyped(node.opcode);
    let size = dag.constant(dag.legality.word(), memory_type.bytes().into());
    let [order, failure_order] = node
        .access()
        .ordering()
        .numbers_in_c()
        .map(|order| dag.constant(Type::I32, order));
    let (slot, access): (Val, Access) = if node.opcode == AtomicLoad {
        slot_for(dag, ty)
    } else {
        spill(dag, node.args[1])
    };
    Some(match node.opcode {
        AtomicStore => dag.call_runtime(routine, Type::VOID, &[size, address, slot, order]),
        AtomicLoad => {
            dag.call_runtime(routine, Type::VOID, &[size, address, slot, order]);
            dag.load(ty, slot, 0, access)
        }
        CmpXchg => {
            let (new, _) = spill(dag, node.args[2]);
            let exchanged = dag.call_runtime(
                routine,
                Type::I8,
                &[size, address, slot, new, order, failure_order],
            );
            nest!(dag.pair(
                dag.load(ty, slot, 0, access),
                dag.compare_with(IntCondition::Ne, exchanged, 0)
            ))
        }
        _ => return None,
    })
}

/// An access to 128 bits, by the target's own node with `aux`, which takes the address and that of
/// a block of 32 bytes.
///
/// The node stores the second half of the block at the address, and leaves what was there in the
/// first. Unless it replaces a store, it does so only if the address holds what the first half
/// does. A load exchanges zero for zero.
pub fn through_block(dag: &mut Dag<'_>, node: &Node, aux: u64) -> Val {
    let block = dag.temporary(32, 16);
    let access = Access::aligned(16);
    let zero = dag.constant(Type::I128, 0);
    let (expected, new) = match node.opcode {
        CmpXchg => (node.args[1], node.args[2]),
        AtomicStore => (zero, node.args[1]),
        _ => (zero, zero),
    };
    dag.store(expected, block, 0, access);
    dag.store(new, block, 16, access);
    let exchange = dag.make(TargetOrdered, Type::VOID, &[node.args[0], block], aux);
    match node.opcode {
        AtomicStore => exchange,
        AtomicLoad => dag.load(Type::I128, block, 0, access),
        _ => {
            let old = dag.load(Type::I128, block, 0, access);
            nest!(dag.pair(old, dag.compare(IntCondition::Eq, old, expected)))
        }
    }
}
