//! The predicates that vector patterns apply to nodes.

use dagling_core::target::patterns::Subject;
use dagling_core::target::predicates::Answer;

/// The word that a constant has in every place.
pub fn repeated_word(node: &Subject<'_>) -> Answer {
    Subject {
        ty: dagling_core::Type::I32,
        ..*node
    }
    .splat()
    .map(|word| word as i64)
}

pub fn three_bits(node: &Subject<'_>) -> Answer {
    (node.aux < 8).then_some(node.aux as i64)
}

/// Condition 1 for an access that is aligned to its whole vector.
pub fn alignment(node: &Subject<'_>) -> Answer {
    Some(
        (node.access().alignment()
            >= dagling_core::Type::from_raw((node.aux >> 32) as u32).bytes())
        .into(),
    )
}
