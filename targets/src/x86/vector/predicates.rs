//! The predicates that vector patterns apply to nodes.

use crate::x86::features::AVX;
use dagling_core::ir::FloatCondition;
use dagling_core::target::patterns::Subject;

/// A vector constant that repeats one `f32`'s or one `f64`'s worth of bits.
pub fn repeated(node: &Subject<'_>) -> Option<i64> {
    node.words
        .first()
        .filter(|&first| node.words.iter().all(|word| word == first))
        .map(|&word| word as i64)
}

/// An immediate count; a larger one gives poison.
pub fn count(node: &Subject<'_>) -> Option<i64> {
    Some(node.aux.min(255) as i64)
}

/// A load that an instruction can do itself: before AVX, it must be aligned.
pub fn foldable(node: &Subject<'_>) -> Option<i64> {
    (node.features & AVX != 0 || node.access().alignment() >= 16).then_some(0)
}

/// The predicate of `cmpps`.
pub fn predicate(node: &Subject<'_>) -> Option<i64> {
    use FloatCondition::*;
    let position = [Oeq, Olt, Ole, Uno, Une, Uge, Ugt, Ord]
        .iter()
        .position(|&known| known as u64 == node.aux)?;
    Some(position as i64)
}

/// The target's own node with an immediate of zero.
pub fn at_start(node: &Subject<'_>) -> Option<i64> {
    (node.aux >> 32 == 0).then_some(0)
}
