//! Masked loads and stores, which also serve vectors that are shorter than a register.
//!
//! They go by aligned lines, and only to a line that has a byte of the access, so they fault just
//! when they should. A store writes only its own bytes. HVX cannot mask a load, so that reads its
//! lines whole.

use dagling_core::dag::{Dag, Node, Val};
use dagling_core::ir::{Access, IntCondition};
use dagling_core::{Opcode::*, Type, nest};

use super::lanes::positions;
use super::{Special, in_lanes};

/// The addresses of the first and the last byte that `mask` has on. If it has none, they are those
/// of a stack slot.
fn ends(dag: &mut Dag<'_>, address: Val, mask: Val) -> [Val; 2] {
    let ty = dag.ty(mask);
    if dag.is_constant(mask) {
        let mut on = (0..ty.lanes()).filter(|&lane| dag.constant_chunk(mask, lane, 0) != 0);
        let Some(first) = on.next() else {
            return [dag.temporary(ty.bytes(), ty.bytes()); 2];
        };
        let last = on.next_back().unwrap_or(first);
        let size = ty.lane().bytes();
        return [first * size, last * size + size - 1]
            .map(|offset| dag.binary_with(Add, address, offset.into()));
    }
    let bytes = in_lanes(ty, Type::I8);
    let nowhere = dag.temporary(ty.bytes(), ty.bytes());
    let mask = dag.bitcast(bytes, mask);
    let positions = positions(dag, bytes);
    let candidates = [
        (UMin, nest!(dag.or(positions, dag.not(mask)))),
        (UMax, dag.and(positions, mask)),
    ];
    let offsets = candidates.map(|(best, all)| {
        nest!(dag.cast(
            ZExt,
            Type::I32,
            dag.make(Reduce, Type::I8, &[all], best as u64)
        ))
    });
    let has_none = dag.compare_with(IntCondition::Eq, offsets[0], u8::MAX.into());
    offsets.map(|offset| nest!(dag.select(has_none, nowhere, dag.add(address, offset))))
}

/// The number of bytes from the start of the vector to the end of the last lane that may be on.
fn span(dag: &Dag<'_>, mask: Val) -> u32 {
    let ty = dag.ty(mask);
    let may_be_on = |&lane: &u32| !dag.is_constant(mask) || dag.constant_chunk(mask, lane, 0) != 0;
    (0..ty.lanes())
        .rfind(may_be_on)
        .map_or(0, |last| (last + 1) * ty.lane().bytes())
}

pub fn load(dag: &mut Dag<'_>, node: &Node) -> Val {
    let [address, mask, otherwise] = node.args;
    let ty = node.ty;
    let access = if node.access().is_volatile() {
        Access::aligned(ty.bytes()).volatile()
    } else {
        Access::aligned(ty.bytes())
    };
    let line = |dag: &mut Dag<'_>, byte| {
        nest!(dag.load(
            ty,
            dag.binary_with(And, byte, u64::from(ty.bytes()).wrapping_neg()),
            0,
            access
        ))
    };
    let [first, last] = ends(dag, address, mask);
    let low = line(dag, first);
    let loaded = match node.access().alignment() {
        alignment if alignment >= ty.bytes() => low,
        alignment if alignment >= span(dag, mask) => Special::Rotate.make(dag, ty, &[low, address]),
        _ => {
            let high = line(dag, last);
            Special::Align.make(dag, ty, &[low, high, address])
        }
    };
    if dag.is_undef(otherwise) {
        loaded
    } else {
        dag.select(mask, loaded, otherwise)
    }
}

pub fn store(dag: &mut Dag<'_>, node: &Node) -> Val {
    let [address, value, mask] = node.args;
    let [first, last] = ends(dag, address, mask);
    let ty = dag.ty(mask);
    let store = |dag: &mut Dag<'_>, operands: [Val; 3]| {
        dag.make(
            TargetOrdered,
            Type::VOID,
            &operands,
            Special::StoreIf as u64,
        )
    };
    if node.access().alignment() >= ty.bytes() {
        return store(dag, [first, value, mask]);
    }
    let none = dag.constant(ty, 0);
    let turned = Special::AlignLeft.make(dag, ty, &[value, value, address]);
    let low = Special::AlignLeft.make(dag, ty, &[none, mask, address]);
    store(dag, [first, turned, low]);
    if node.access().alignment() < span(dag, mask) {
        let high = Special::AlignLeft.make(dag, ty, &[mask, none, address]);
        store(dag, [last, turned, high]);
    }
    Val::NONE
}
