//! Masked loads and stores, gathers and scatters, with no branches: a lane that is off goes to a
//! stack slot instead.

use super::lanes::lane_condition;
use super::memory::{slot_for, spill};
use crate::dag::{Dag, Node, Val, memory_aux};
use crate::ir::{Access, Opcode, Type};
use crate::nest;
use Opcode::*;

/// The mask for a `ty` that has its first `count` lanes on.
pub fn first_lanes(dag: &mut Dag, ty: Type, count: u32) -> Val {
    dag.constant_from(ty.as_int(), &|_, lane, _| {
        u64::from(lane < count).wrapping_neg()
    })
}

/// A `MaskedLoad` or a `MaskedStore` at the type of `value`.
pub fn access_part(
    dag: &mut Dag,
    opcode: Opcode,
    [address, mask, value]: [Val; 3],
    access: Access,
) -> Val {
    let ty = dag.ty(value);
    let loads = opcode == MaskedLoad;
    let operands = if loads {
        [address, mask, value]
    } else {
        [address, value, mask]
    };
    dag.make(
        opcode,
        if loads { ty } else { Type::VOID },
        &operands,
        memory_aux(ty, access),
    )
}

pub fn expand(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [address, b, c] = node.args;
    let opcode = node.opcode;
    let loads = matches!(opcode, MaskedLoad | Gather);
    let is_contiguous = matches!(opcode, MaskedLoad | MaskedStore);
    let (mask, value) = if loads { (b, c) } else { (c, b) };
    let ty = dag.ty(value);
    let second = if is_contiguous {
        ty.as_int()
    } else {
        dag.ty(address)
    };
    if dag.ty(mask) != ty.as_int() && dag.legality.has_variant(opcode, ty, second, 0) {
        let mask = dag.condition_for(mask, ty);
        let operands = if loads {
            [address, mask, value]
        } else {
            [address, value, mask]
        };
        return Some(dag.make(opcode, node.ty, &operands, node.aux));
    }
    let part = dag.legality.layout(ty).part;
    let is_split = cfg!(feature = "simd")
        && is_contiguous
        && part != ty
        && part.is_vector()
        && part.lane() == ty.lane();
    if is_split && dag.legality.has_variant(opcode, part, part.as_int(), 0) {
        let mask = dag.condition_for(mask, ty);
        let mut one_part = |dag: &mut Dag, index: u32| {
            let offset = index * part.bytes();
            let own = first_lanes(dag, part, ty.lanes() - index * part.lanes());
            let mask = nest!(dag.and(dag.part(mask, index), own));
            let value = dag.part(value, index);
            let address = dag.binary_with(Add, address, offset.into());
            access_part(
                dag,
                opcode,
                [address, mask, value],
                node.access().at_offset(offset),
            )
        };
        if loads {
            return Some(dag.join(ty, &mut one_part));
        }
        (0..dag.legality.layout(ty).count).for_each(|index| _ = one_part(dag, index));
        return Some(Val::NONE);
    }
    let size = ty.lane().bytes();
    if is_contiguous && !ty.lane_bits().is_multiple_of(8) {
        return None;
    }
    // Lanes that a contiguous load leaves off are simply read from a copy of the other operand.
    let (slot, slot_access) = if opcode == MaskedLoad {
        spill(dag, value)
    } else {
        slot_for(dag, ty.lane())
    };
    let mut access = Access::aligned(node.access().alignment().min(slot_access.alignment()));
    if node.access().is_volatile() {
        access = access.volatile();
    }
    let place = |dag: &mut Dag, lane: u32| {
        let is_on = lane_condition(dag, mask, lane);
        let offset = if is_contiguous { lane * size } else { 0 };
        let real = if is_contiguous {
            dag.binary_with(Add, address, offset.into())
        } else {
            dag.lane(address, lane)
        };
        let unused = if opcode == MaskedLoad {
            dag.binary_with(Add, slot, offset.into())
        } else {
            slot
        };
        (
            dag.select(is_on, real, unused),
            access.at_offset(offset),
            is_on,
        )
    };
    if loads {
        return Some(dag.build_vector(ty, &mut |dag, lane| {
            let (address, access, is_on) = place(dag, lane);
            let loaded = dag.load(ty.lane(), address, 0, access);
            if is_contiguous {
                loaded
            } else {
                nest!(dag.select(is_on, loaded, dag.lane(value, lane)))
            }
        }));
    }
    for lane in 0..ty.lanes() {
        let (address, access, _) = place(dag, lane);
        nest!(dag.store(dag.lane(value, lane), address, 0, access));
    }
    Some(Val::NONE)
}
