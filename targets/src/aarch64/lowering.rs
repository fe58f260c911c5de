//! Custom lowering: the operations that `legality.rs` marks `custom`.
//!
//! Each is replaced by other nodes, kept for a pattern to match, or handed back for the core's own
//! expansion.

use super::abi::va_list;
use super::atomics;
use dagling_core::Opcode::*;
use dagling_core::dag::{Dag, Hooks, Lowering, Node, Val};
use dagling_core::ir::{Access, Extension, IntCondition};
use dagling_core::support::READS_LLVM;
use dagling_core::{Type, nest};

/// The target's own nodes. The kind is a node's detail, and bits of the instruction lie above it.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "simd"), allow(dead_code))]
pub enum Special {
    /// `address, block`: see [`atomics::exchange_pair`].
    AtomicPair,
    /// The rest are one NEON instruction each: see `rules/vector.rules`.
    Zip1,
    Zip2,
    Unzip1,
    Unzip2,
    Transpose1,
    Transpose2,
    Reverse16,
    Reverse32,
    Reverse64,
    Extract,
    Duplicate,
    Insert,
    Lookup,
    LookupMore,
    AddPairsLong,
    AddAcross,
    SMinAcross,
    SMaxAcross,
    UMinAcross,
    UMaxAcross,
}

impl Special {
    pub fn aux(self, bits: u32) -> u64 {
        u64::from(bits) << 32 | self as u64
    }
}

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    ..Hooks::NONE
};

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        VaArg if READS_LLVM => Lowering::Replace(va_arg(dag, node.ty, node.args[0])),
        AtomicLoad | AtomicStore | AtomicRmw | CmpXchg => {
            Lowering::Replace(atomics::lower(dag, node))
        }
        FShl | FShr => funnel_shift(dag, node),
        #[cfg(feature = "simd")]
        _ => super::vector::custom(dag, node),
        #[cfg(not(feature = "simd"))]
        _ => Lowering::Expand,
    }
}

/// `extr` shifts right by a constant.
fn funnel_shift(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [high, low, amount] = node.args;
    let bits = u64::from(node.ty.bits());
    match (node.opcode, dag.number(amount).map(|amount| amount % bits)) {
        (_, None) => Lowering::Expand,
        (FShr, _) => Lowering::Keep,
        (_, Some(0)) => Lowering::Replace(high),
        (_, Some(left)) => Lowering::Replace(nest!(dag.ternary(
            FShr,
            high,
            low,
            dag.constant(node.ty, bits - left)
        ))),
    }
}

/// Takes the next argument from the saved registers while they last, and then from the stack.
fn va_arg(dag: &mut Dag<'_>, ty: Type, list: Val) -> Val {
    let access = Access::aligned(8);
    let size = u64::from(ty.bytes().next_multiple_of(8));
    let is_general =
        matches!(dag.legality.layout(ty).part, Type::I32 | Type::I64) && !ty.is_vector();
    let (end_field, offset_field, step) = if is_general {
        (va_list::GR_TOP, va_list::GR_OFFS, size)
    } else {
        (va_list::VR_TOP, va_list::VR_OFFS, 16)
    };
    let align = |dag: &mut Dag<'_>, value| {
        nest!(dag.binary_with(
            And,
            dag.binary_with(Add, value, size - 1),
            size.wrapping_neg()
        ))
    };
    let [stack, end] =
        [va_list::STACK, end_field].map(|field| dag.load(Type::I64, list, field, access));
    let offset = dag.load(Type::I32, list, offset_field, access);
    let offset = align(dag, offset);
    let on_stack = align(dag, stack);
    let next_offset = dag.binary_with(Add, offset, step);
    let is_saved = dag.compare_with(IntCondition::Sle, next_offset, 0);

    nest!(dag.store(
        dag.binary_with(SMin, next_offset, 0),
        list,
        offset_field,
        access
    ));
    nest!(dag.store(
        dag.select(is_saved, stack, dag.binary_with(Add, on_stack, size)),
        list,
        va_list::STACK,
        access
    ));
    let saved = nest!(dag.add(end, dag.resize(offset, Type::I64, Extension::Sign)));
    nest!(dag.load(
        ty,
        dag.select(is_saved, saved, on_stack),
        0,
        Access::aligned(size as u32)
    ))
}
