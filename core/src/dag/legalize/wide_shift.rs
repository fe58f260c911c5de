//! Shifts of integers of several limbs. Each limb of the result is a funnel shift of two
//! neighbours.

use crate::dag::{Dag, Node, Val};
use crate::ir::{Access, Extension, IntCondition, Opcode};
use crate::nest;
use crate::target::legality::Layout;
use Opcode::*;

pub fn expand(dag: &mut Dag, node: &Node) -> Val {
    let [value, amount, _] = node.args;
    let ty = node.ty;
    let opcode = node.opcode;
    let Layout { part: limb, count } = dag.legality.layout(ty);
    let fill = if opcode == AShr {
        nest!(dag.sign_fill(dag.part(value, count - 1)))
    } else {
        dag.constant(limb, 0)
    };
    let amount = dag.part(amount, 0);
    let within = dag.binary_with(And, amount, u64::from(limb.bits()) - 1);
    // The limb `distance` places from the end that the bits move toward.
    let position = |distance: u32| {
        if opcode == Shl {
            count - 1 - distance
        } else {
            distance
        }
    };
    let source = |dag: &mut Dag, distance: u32| {
        if distance < count {
            dag.part(value, position(distance))
        } else {
            fill
        }
    };
    let funnel = |dag: &mut Dag, near: Val, far: Val| match opcode {
        _ if far == fill
            && (opcode != AShr || near == fill || dag.part(value, count - 1) == near) =>
        {
            if near == fill {
                fill
            } else {
                dag.binary(opcode, near, within)
            }
        }
        Shl => dag.ternary(FShl, near, far, within),
        _ => dag.ternary(FShr, far, near, within),
    };
    let shifted = |dag: &mut Dag, distance: u32| {
        let near = source(dag, distance);
        let far = source(dag, distance + 1);
        funnel(dag, near, far)
    };
    if let Some(amount) = dag.number(amount) {
        let limbs = (amount / u64::from(limb.bits())).min(count.into()) as u32;
        return dag.join(ty, &mut |dag, index| shifted(dag, position(index) + limbs));
    }
    if count == 2 {
        let is_far = nest!(dag.compare_with(
            IntCondition::Ne,
            dag.binary_with(And, amount, limb.bits().into()),
            0
        ));
        return dag.join(ty, &mut |dag, index| {
            let near = shifted(dag, position(index));
            let far = shifted(dag, position(index) + 1);
            dag.select(is_far, far, near)
        });
    }
    // Whole limbs move by way of memory, which keeps the code linear. A poison amount must stay
    // within the slot.
    let slot = dag.temporary(2 * ty.bytes(), limb.bytes());
    let access = Access::aligned(limb.bytes());
    for distance in 0..2 * count {
        let part = source(dag, distance);
        dag.store(part, slot, distance * limb.bytes(), access);
    }
    let limbs = nest!(dag.binary_with(
        UMin,
        dag.lshr(amount, limb.bits().ilog2()),
        u64::from(count) - 1
    ));
    let start = nest!(dag.add(
        slot,
        dag.shl(
            dag.resize(limbs, dag.ty(slot), Extension::Zero),
            limb.bytes().ilog2()
        )
    ));
    dag.join(ty, &mut |dag, index| {
        let [near, far] = [0, 1]
            .map(|step| dag.load(limb, start, (position(index) + step) * limb.bytes(), access));
        funnel(dag, near, far)
    })
}
