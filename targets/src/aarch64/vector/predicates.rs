//! The predicates that vector patterns apply to nodes.

use crate::aarch64::immediates;
use dagling_core::support::low_mask;
use dagling_core::target::patterns::Subject;
use dagling_core::target::predicates::{Answer, when};

pub fn vector_immediate(node: &Subject<'_>) -> Answer {
    let pattern = node
        .words
        .first()
        .filter(|&first| node.words.iter().all(|word| word == first))?;
    immediates::vector(*pattern).map(i64::from)
}

pub fn lanes(node: &Subject<'_>) -> Answer {
    Some(super::size_field(node.ty.lane().bytes()).into())
}

/// The size of lanes in `ld1r`.
pub fn loaded_lanes(node: &Subject<'_>) -> Answer {
    lanes(node).map(|bits| bits >> 12)
}

pub fn lane_bytes(node: &Subject<'_>) -> Answer {
    Some(node.ty.lane().bytes().into())
}

/// Names the first lane.
pub fn lane_code(node: &Subject<'_>) -> Answer {
    lane_bytes(node).map(|bytes| bytes << 16)
}

/// Widens lanes, and shifts them by nothing.
pub fn lane_width(node: &Subject<'_>) -> Answer {
    Some(i64::from(node.ty.lane_bits()) << 16)
}

fn shift_left(node: &Subject<'_>, bits: u32) -> Answer {
    node.splat()
        .filter(|&amount| amount < bits.into())
        .map(|amount| (i64::from(bits) + amount as i64) << 16)
}

fn shift_right(node: &Subject<'_>, bits: u32) -> Answer {
    node.splat()
        .filter(|amount| (1..=bits.into()).contains(amount))
        .map(|amount| (2 * i64::from(bits) - amount as i64) << 16)
}

pub fn left_shift(node: &Subject<'_>) -> Answer {
    shift_left(node, node.ty.lane_bits())
}

pub fn right_shift(node: &Subject<'_>) -> Answer {
    shift_right(node, node.ty.lane_bits())
}

pub fn widening_shift(node: &Subject<'_>) -> Answer {
    shift_left(node, node.ty.lane_bits() / 2)
}

pub fn narrowing_shift(node: &Subject<'_>) -> Answer {
    shift_right(node, node.ty.lane_bits() / 2)
}

// The bounds of lanes half as wide.

pub fn narrow_unsigned_greatest(node: &Subject<'_>) -> Answer {
    when(node.splat()? == low_mask(node.ty.lane_bits() / 2))
}

pub fn narrow_greatest(node: &Subject<'_>) -> Answer {
    when(node.splat()? == low_mask(node.ty.lane_bits() / 2 - 1))
}

pub fn narrow_least(node: &Subject<'_>) -> Answer {
    when(node.splat()? ^ low_mask(node.ty.lane_bits()) == low_mask(node.ty.lane_bits() / 2 - 1))
}

pub fn upper(node: &Subject<'_>) -> Answer {
    when(node.aux != 0)
}
