//! Makes the comparisons that the target lacks from those that it has.
//!
//! It tries the operands swapped, the opposite condition, and for integers the other signedness. A
//! float comparison may be two others combined, or a call where there is no float unit.

use crate::dag::{Dag, Node, Val};
use crate::ir::runtime::{Comparison, Runtime};
use crate::ir::{FloatCondition, IntCondition, Opcode, Type};
use crate::nest;

pub fn integers(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let legality = dag.legality;
    let ty = dag.ty(a);
    let selects =
        |condition: IntCondition| legality.selects(Opcode::ICmp, ty, ty, condition as u32);
    let wanted = node.int_condition();
    // Flipping the sign bits exchanges the signed and the unsigned order.
    let flipped = if wanted.is_signed() {
        wanted.unsigned()
    } else {
        IntCondition::from_raw(wanted as u32 + 4)
    };
    let forms = if wanted.is_equality() {
        &[wanted][..]
    } else {
        &[wanted, flipped]
    };
    let (form, condition) = forms.iter().find_map(|&form| {
        let found = [form, form.inverse()]
            .into_iter()
            .find(|&way| selects(way) || selects(way.swapped()))?;
        Some((form, found))
    })?;
    let [a, b] = [a, b].map(|value| {
        if form == wanted {
            value
        } else {
            nest!(dag.xor(value, dag.sign_bit(ty)))
        }
    });
    let result = if selects(condition) {
        dag.compare(condition, a, b)
    } else {
        dag.compare(condition.swapped(), b, a)
    };
    Some(if condition == form {
        result
    } else {
        dag.invert(result)
    })
}

pub fn floats(dag: &mut Dag, node: &Node) -> Option<Val> {
    let [a, b, _] = node.args;
    let legality = dag.legality;
    let wanted = node.float_condition();
    let ty = dag.ty(a);
    let proper = || FloatCondition::ALL[1..15].iter().copied();
    let set_of = |test: &dyn Fn(FloatCondition) -> bool| {
        proper().fold(0, |set, each| set | u32::from(test(each)) << each as u32)
    };
    let native =
        set_of(&|each| each != wanted && legality.has_variant(Opcode::FCmp, ty, ty, each as u32));
    let is_soft = native == 0
        || !legality.is_legal_type(ty) && legality.has_variant(Opcode::FCmp, ty, ty, wanted as u32);
    if is_soft && ty.is_vector() {
        return None;
    }
    let direct = if is_soft {
        set_of(&|each| Comparison::deciding(each, false).is_some())
    } else {
        native
    };
    let is_direct = |condition: FloatCondition| direct >> condition as u32 & 1 != 0;
    let is_near =
        |condition: FloatCondition| is_direct(condition) || is_direct(condition.swapped());
    let is_reached = |condition: FloatCondition| is_near(condition) || is_near(condition.inverse());
    let test = |dag: &mut Dag, condition: FloatCondition, a, b| {
        let near = if is_near(condition) {
            condition
        } else {
            condition.inverse()
        };
        let (made, a, b) = if is_direct(near) {
            (near, a, b)
        } else {
            (near.swapped(), b, a)
        };
        let result =
            match Comparison::deciding(made, legality.has_eabi_runtime() && ty != Type::F128)
                .filter(|_| is_soft)
            {
                Some((comparison, with_zero)) => {
                    super::require_runtime_for(dag, ty);
                    let order =
                        dag.call_runtime(Runtime::comparison(comparison, ty), Type::I32, &[a, b]);
                    dag.compare_with(with_zero, order, 0)
                }
                None => dag.compare_floats(made, a, b),
            };
        if near == condition {
            result
        } else {
            dag.invert(result)
        }
    };
    if is_reached(wanted) {
        return Some(test(dag, wanted, a, b));
    }
    // A condition is a set of outcomes, so it may be the union or the intersection of two others.
    for first in proper().filter(|&first| is_reached(first)) {
        for second in proper().filter(|&second| is_reached(second)) {
            let opcode = match wanted as u32 {
                outcomes if outcomes == first as u32 | second as u32 => Opcode::Or,
                outcomes if outcomes == first as u32 & second as u32 => Opcode::And,
                _ => continue,
            };
            let first = test(dag, first, a, b);
            let second = test(dag, second, a, b);
            return Some(dag.binary(opcode, first, second));
        }
    }
    let result = match if wanted as u32 & 8 != 0 {
        wanted.inverse()
    } else {
        wanted
    } {
        FloatCondition::Ord if is_reached(FloatCondition::Oeq) => {
            let first = test(dag, FloatCondition::Oeq, a, a);
            let second = test(dag, FloatCondition::Oeq, b, b);
            dag.and(first, second)
        }
        _ => return None,
    };
    Some(if wanted == FloatCondition::Uno {
        dag.invert(result)
    } else {
        result
    })
}
