//! The predicates that vector patterns apply to nodes.

use dagling_core::ir::UNDEFINED_LANE;
use dagling_core::target::patterns::Subject;
use dagling_core::target::predicates::{Answer, when};

pub fn low_half(node: &Subject<'_>) -> Answer {
    node.words.first().map(|&word| word as i64)
}

pub fn high_half(node: &Subject<'_>) -> Answer {
    node.words.last().map(|&word| word as i64)
}

/// A shuffle whose low half is the high half of its first operand.
pub fn upper(node: &Subject<'_>) -> Answer {
    let half = node.mask.len() / 2;
    when(
        (half as u16..)
            .zip(&node.mask[..half])
            .all(|(wanted, &lane)| lane == wanted || lane == UNDEFINED_LANE),
    )
}

/// Eight bytes of a shuffle's mask. A lane that may hold anything stays whole, which engines
/// recognize more often.
fn mask_bytes(node: &Subject<'_>, first: usize) -> Answer {
    let size = node.ty.lane().bytes() as usize;
    let source = |byte: usize| match node.mask.get(byte / size) {
        Some(&lane) if lane != UNDEFINED_LANE => usize::from(lane) * size + byte % size,
        _ => byte % size,
    };
    Some(i64::from_le_bytes(core::array::from_fn(|index| {
        source(first + index) as u8
    })))
}

pub fn low_bytes(node: &Subject<'_>) -> Answer {
    mask_bytes(node, 0)
}

pub fn high_bytes(node: &Subject<'_>) -> Answer {
    mask_bytes(node, 8)
}
