//! The legalizer: for every operation at every type, one step toward what the target can select.
//! Unstable.
//!
//! A step replaces one node by simpler ones, which later rounds take further if they must:
//! `rounds.rs` has an example. A value of an illegal type ends as a `Join` of the legal parts of
//! its layout, which its users take apart again. So types and operations are legalized by the same
//! steps, and each expansion is written once, for scalars and vectors of any width.

mod actions;
mod atomic;
mod bit_counts;
mod block_memory;
mod compare;
mod convert;
mod float;
mod integer;
mod lanes;
mod masked;
mod memory;
mod multiply;
mod promote;
mod repack;
mod shuffle;
mod system;
mod vector;
mod vector_cast;
mod wide;
mod wide_shift;

pub use atomic::through_block;
pub use shuffle::window;

use super::{Dag, Lowering, Node, Val};
use crate::fault;
use crate::ir::runtime::Runtime;
use crate::ir::{Opcode, Shape, Type};
use crate::support::READS_LLVM;
use crate::target::legality::Action;

/// Replaces `node`, which is not legal and not yet in the DAG.
pub(crate) fn step(dag: &mut Dag, node: &Node) -> Val {
    use Opcode::*;
    let action = dag.action(node);
    if action == Action::Custom {
        match (dag.hooks.lower)(dag, node) {
            Lowering::Keep => return dag.intern(node, false),
            Lowering::Replace(value) => return value,
            Lowering::Expand => {}
        }
    }
    let replacement = match node.opcode {
        // These go away once their users, or their operands, have been replaced.
        Join | Part | Const | Undef => Some(dag.intern(node, true)),
        Freeze => Some(by_parts(dag, node)),
        Bitcast => Some(repack::bitcast(dag, node.args[0], node.ty)),
        Load | LoadZExt | LoadSExt => memory::load(dag, node),
        Store | StoreTrunc => memory::store(dag, node),
        MemCopy | MemMove | MemSet => block_memory::expand(dag, node),
        // A target with vectors may mask accesses of its own accord.
        MaskedLoad | MaskedStore | Gather | Scatter if READS_LLVM || cfg!(feature = "simd") => {
            masked::expand(dag, node)
        }
        AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => atomic::expand(dag, node),
        Splat | BuildVector | ExtractLane | InsertLane | SignMask => lanes::expand(dag, node),
        Shuffle | Subvector | Concat => Some(shuffle::expand(dag, node)),
        Reduce | ReduceOrdered => Some(vector::reduce(dag, node)),
        Prefetch | CycleCounter | Trap | DebugTrap | VaArg | VaCopy | FrameAddress
        | ReturnAddress => system::expand(dag, node),
        _ if node.ty.is_vector() => Some(vector::lanewise(dag, node, action)),
        _ => lanewise(dag, node, action),
    };
    replacement.unwrap_or_else(|| {
        dag.fail(
            fault!(Unsupported, "the target cannot express the operation"),
            node.ty,
        )
    })
}

/// The steps that scalars and vectors share.
#[inline]
fn lanewise(dag: &mut Dag, node: &Node, action: Action) -> Option<Val> {
    use Opcode::*;
    let ty = dag.query(node).ty;
    let is_split = !ty.is_vector() && !dag.legality.is_legal_type(ty);
    match node.opcode {
        Trunc | ZExt | SExt | AnyExt => promote::resize(dag, node),
        Select if is_split => Some(by_parts(dag, node)),
        opcode if opcode.shape() == Shape::Cast => convert::expand(dag, node),
        _ if ty.is_float() => float::expand(dag, node, action),
        _ if !ty.is_int() => None,
        _ => {
            let doubled = ty.with_lane(Type::from_raw(2 * ty.lane_bits().min(64)));
            let container = if action == Action::Promote {
                doubled
            } else {
                dag.legality.container(ty)
            };
            let replacement = match action {
                _ if container != ty => promote::operation(dag, node, container),
                Action::Libcall => multiply::call(dag, node),
                _ if is_split => wide::split(dag, node),
                _ => None,
            };
            replacement.or_else(|| integer::expand(dag, node))
        }
    }
}

/// Does `node` on each part of its operands, which are laid out alike. A scalar of another type
/// goes whole to each.
fn by_parts(dag: &mut Dag, node: &Node) -> Val {
    let part_type = dag.legality.layout(node.ty).part;
    with_each_result(dag, node, &mut |dag, ty, result| {
        dag.join(ty, &mut |dag, index| {
            let mut parts = node.args;
            for part in &mut parts[..node.inline_operands().len()] {
                let is_shared = !dag.ty(*part).is_vector() && dag.ty(*part) != node.ty;
                *part = if is_shared {
                    *part
                } else {
                    dag.part(*part, index)
                };
            }
            let made = dag.make(
                node.opcode,
                part_type,
                &parts[..node.inline_operands().len()],
                node.aux,
            );
            dag.results(made)[result]
        })
    })
}

/// The replacement for `node` whose results `result` makes, given their types and positions.
fn with_each_result(
    dag: &mut Dag,
    node: &Node,
    result: &mut dyn FnMut(&mut Dag, Type, usize) -> Val,
) -> Val {
    let first = result(dag, node.ty, 0);
    if node.second_type() == Type::VOID {
        return first;
    }
    let second = result(dag, node.second_type(), 1);
    dag.pair(first, second)
}

/// Calls the runtime's routine for `opcode` from the type of the first argument to `result`.
fn call_runtime(dag: &mut Dag, opcode: Opcode, result: Type, arguments: &[Val]) -> Val {
    let operand = dag.ty(arguments[0]);
    let long_double = dag.legality.description.long_double;
    require_runtime_for(dag, operand);
    require_runtime_for(dag, result);
    dag.call_runtime(
        Runtime::new(opcode, result, operand, long_double),
        result,
        arguments,
    )
}

fn require_runtime_for(dag: &mut Dag, ty: Type) {
    if ty == Type::F80 && dag.legality.description.long_double != ty {
        dag.fail(fault!(Unsupported, "the target has no x87 arithmetic"), ty);
    }
}
