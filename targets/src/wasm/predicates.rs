//! The predicates that the patterns in `rules/` apply to nodes.
//!
//! A predicate rejects a node with `None`, or gives the immediate that stands for it in the
//! instruction.

use super::abi::STACK;
use super::encoding::condition::VOLATILE;
use dagling_core::AtomicOp;
use dagling_core::target::patterns::Subject;
pub use dagling_core::target::predicates::*;

#[cfg(feature = "simd")]
pub use super::vector::predicates::*;

/// An offset that any address can take.
pub fn offset(node: &Subject<'_>) -> Answer {
    when(node.aux < 1 << 30)
}

/// The bits above those that a `SExtInReg` keeps.
pub fn spare_bits(node: &Subject<'_>) -> Answer {
    Some(i64::from(node.ty.bits()) - node.aux as i64)
}

/// The mask that aligns a `DynamicAlloca`.
pub fn stack_mask(node: &Subject<'_>) -> Answer {
    Some(-(node.aux.max(STACK.alignment.into()) as i64))
}

/// A global or a table, which no offset can follow.
pub fn variable(node: &Subject<'_>) -> Answer {
    no_offset(node).and(detail(node))
}

/// The condition of an access.
pub fn hints(node: &Subject<'_>) -> Answer {
    let alignment = node.access().alignment().ilog2().min(4) as u8;
    Some(
        (alignment
            | if node.access().is_volatile() {
                VOLATILE
            } else {
                0
            })
        .into(),
    )
}

pub fn between_threads(node: &Subject<'_>) -> Answer {
    when(!node.access().is_single_thread())
}

pub fn ands(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::And)
}

pub fn ors(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::Or)
}

pub fn xors(node: &Subject<'_>) -> Answer {
    when(node.access().operation() == AtomicOp::Xor)
}
