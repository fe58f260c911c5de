//! Bit casts between types whose bits lie differently in registers, as those of `<8 x i1>` and `i8`
//! do.
//!
//! Parts that line up are cast one by one. Otherwise each part of the result is gathered from
//! fields of the source, or the value goes through a stack slot.

use super::memory::slot_for;
use super::shuffle::window;
use crate::dag::{Dag, Val};
use crate::ir::{Extension, IntCondition, Opcode, Type};
use crate::nest;
use crate::target::legality::{Layout, Legality};

/// Whether the bits of a `ty` lie in its parts end to end.
fn is_flat(legality: &Legality, ty: Type) -> bool {
    ty.lanes() == 1 || legality.container(ty).lane_bits() == ty.lane_bits()
}

/// Casts each part, between flat types whose parts are equally many and equally wide.
fn cast_parts(dag: &mut Dag, value: Val, ty: Type) -> Val {
    let part = dag.legality.layout(ty).part;
    dag.join(ty, &mut |dag, index| {
        nest!(dag.bitcast(part, dag.part(value, index)))
    })
}

pub fn bitcast(dag: &mut Dag, value: Val, to: Type) -> Val {
    let from = dag.ty(value);
    let legality = dag.legality;
    let source = legality.layout(from);
    let result = legality.layout(to);
    if source.part == from && result.part == to {
        return through_memory(dag, value, to);
    }
    let is_alike = source.part.bits() == result.part.bits()
        || from.bits() == 16 && from.lanes() + to.lanes() == 2;
    if is_alike && source.count == result.count && is_flat(legality, from) && is_flat(legality, to)
    {
        return cast_parts(dag, value, to);
    }
    let (float, other) = if from.is_float() && !from.is_vector() {
        (from, to)
    } else {
        (to, from)
    };
    if float.is_vector() || other != float.as_int() {
        return repack(dag, value, to);
    }
    // A float in one register, and an integer in several.
    let limbs = legality.layout(other);
    let vector = limbs.part.with_lanes(limbs.count);
    if float == from && legality.has_variant(Opcode::Bitcast, vector, float, 0) {
        let vector = dag.bitcast(vector, value);
        dag.join(to, &mut |dag, index| dag.lane(vector, index))
    } else if float == to && legality.has_variant(Opcode::Bitcast, float, vector, 0) {
        let vector = dag.build_vector(vector, &mut |dag, index| dag.part(value, index));
        dag.bitcast(to, vector)
    } else {
        through_memory(dag, value, to)
    }
}

fn through_memory(dag: &mut Dag, value: Val, to: Type) -> Val {
    let from = dag.ty(value);
    let larger = if dag.legality.layout(from).part.bits() > dag.legality.layout(to).part.bits() {
        from
    } else {
        to
    };
    let (slot, access) = slot_for(dag, larger);
    dag.store(value, slot, 0, access);
    if to.bits() > from.bits() {
        return nest!(dag.cast(Opcode::AnyExt, to, dag.load(from.as_int(), slot, 0, access)));
    }
    dag.load(to, slot, 0, access)
}

/// A vector with the parts of the flat vector `ty`, in lanes that are as wide as can be moved to
/// and from scalars.
fn coarse_view(legality: &Legality, ty: Type, bits: u32) -> Option<Type> {
    let Layout { part, count } = legality.layout(ty);
    let lane = legality.layout(Type::from_raw(bits.min(64))).part;
    let view = lane.with_lanes(count * part.bits() / lane.bits());
    let is_coarser = cfg!(feature = "simd")
        && part.is_vector()
        && is_flat(legality, ty)
        && ty.lane_bits() < lane.bits();
    (is_coarser
        && legality.layout(view)
            == Layout {
                part: lane.with_lanes(part.bits() / lane.bits()),
                count,
            })
    .then_some(view)
}

/// The low bits of `value` as a `to`, with zeros past its end, gathered field by field.
pub fn repack(dag: &mut Dag, value: Val, to: Type) -> Val {
    let from = dag.ty(value);
    let legality = dag.legality;
    if cfg!(feature = "simd")
        && to.lane() == Type::I1
        && legality.has(Opcode::Shuffle, legality.layout(to).part)
    {
        return spread_bits(dag, value, to);
    }
    let source = match coarse_view(legality, from, to.lane_bits()) {
        Some(view) if to.bits() <= from.bits() => cast_parts(dag, value, view),
        _ => value,
    };
    let target = coarse_view(legality, to, from.lane_bits()).unwrap_or(to);
    let lane = target.lane().as_int();
    let part = legality.layout(lane).part;
    let mut scalar = |dag: &mut Dag, position: u32| {
        let bits = dag.join(lane, &mut |dag, index| {
            let start = index * part.bits();
            field(
                dag,
                source,
                position * lane.bits() + start,
                (lane.bits() - start).min(part.bits()),
                part,
            )
        });
        dag.bitcast(target.lane(), bits)
    };
    let result = if target.is_vector() {
        dag.build_vector(target, &mut scalar)
    } else {
        scalar(dag, 0)
    };
    if target == to {
        result
    } else {
        cast_parts(dag, result, to)
    }
}

/// A vector of `i1`. Each lane gets a copy of the bits around its own, and tests that one.
fn spread_bits(dag: &mut Dag, value: Val, to: Type) -> Val {
    let part = dag.legality.layout(to).part;
    let unit = if part.lane_bits() == 64 {
        Type::I64
    } else {
        Type::I32
    };
    let weights = dag.constant_from(part, &|_, lane, _| 1 << (lane % part.lane_bits()));
    dag.join(to, &mut |dag, index| {
        let units = dag.build_vector(
            unit.with_lanes(part.bits() / unit.bits()),
            &mut |dag, position| {
                let start = position * unit.bits();
                match part.lanes().checked_sub(start + 1) {
                    Some(last) => field(
                        dag,
                        value,
                        index * part.lanes() + start,
                        (last + 1).min(unit.bits()),
                        unit,
                    ),
                    None => dag.undef(unit),
                }
            },
        );
        let units = dag.bitcast(part, units);
        let copies = dag.shuffle_from(units, units, part.lanes(), &|_, lane| {
            lane / part.lane_bits()
        });
        nest!(dag.compare(IntCondition::Eq, dag.and(copies, weights), weights))
    })
}

/// The `width` bits of `value` from `offset` up, at the low end of the legal integer `ty`, with
/// anything above.
fn field(dag: &mut Dag, value: Val, offset: u32, width: u32, ty: Type) -> Val {
    let mut result = dag.constant(ty, 0);
    let mut done = 0;
    while done < width && offset + done < dag.ty(value).bits() {
        let (unit, start, size) = unit_at(dag, value, offset + done);
        let skipped = offset + done - start;
        let clean = if done + size - skipped < width {
            dag.extend_in_register(unit, size, Extension::Zero)
        } else {
            unit
        };
        result = nest!(dag.or(
            result,
            dag.shl(
                dag.resize(dag.lshr(clean, skipped), ty, Extension::Zero),
                done
            )
        ));
        done += size - skipped;
    }
    result
}

/// A legal integer whose low bits are those of `value` around `offset`, where they start, and how
/// many they are.
fn unit_at(dag: &mut Dag, value: Val, offset: u32) -> (Val, u32, u32) {
    let ty = dag.ty(value);
    let legality = dag.legality;
    let part = legality.layout(ty).part;
    if ty.lane() == Type::I1 && part.is_vector() && legality.has(Opcode::SignMask, part) {
        let size = part.lanes().min(32);
        let vector = dag.part(value, offset / part.lanes());
        let mut signs = if dag.signed_width(vector) == 1 {
            vector
        } else {
            dag.shl(vector, part.lane_bits() - 1)
        };
        let start = offset / size * size;
        if size < part.lanes() {
            signs = window(dag, signs, start % part.lanes(), size, part.lanes());
        }
        return (
            dag.cast(Opcode::SignMask, Type::I32, signs),
            start,
            (ty.lanes() - start).min(size),
        );
    }
    let bits = ty.lane_bits();
    let limb = legality.layout(ty.lane().as_int()).part.bits();
    let lane = offset / bits;
    let index = offset % bits / limb;
    let unit = nest!(dag.part(dag.to_bits(dag.lane(value, lane)), index));
    (
        unit,
        lane * bits + index * limb,
        (bits - index * limb).min(limb),
    )
}
