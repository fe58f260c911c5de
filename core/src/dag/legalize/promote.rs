//! Promotion: does an operation on a narrow integer in the wider one that holds it, its
//! *container*.
//!
//! The bits above the narrow value may be anything. Each operand is therefore extended only as far
//! as the operation needs: not at all for a sum, and by its sign for a signed division.

use super::integer::{clamp, signedness};
use crate::dag::{Dag, Node, Val};
use crate::ir::{Extension, Flags, IntCondition, Opcode, Type};
use crate::nest;
use Extension::{Any, Sign, Zero};
use Opcode::*;

/// The parts of `value` as a `ty`, which has the same layout.
pub fn rejoin(dag: &mut Dag, value: Val, ty: Type) -> Val {
    if dag.ty(value) == ty {
        value
    } else {
        dag.join(ty, &mut |dag, index| dag.part(value, index))
    }
}

/// `value` extended to `wide`, with no cast if that is its container.
pub fn widen(dag: &mut Dag, value: Val, wide: Type, extension: Extension) -> Val {
    let ty = dag.ty(value);
    if dag.legality.container(ty) != wide {
        return dag.resize(value, wide, extension);
    }
    let container = rejoin(dag, value, wide);
    dag.extend_in_register(container, ty.lane_bits(), extension)
}

/// `value` truncated to `ty`, with no cast if it is the container of `ty`.
pub fn narrow(dag: &mut Dag, value: Val, ty: Type) -> Val {
    if dag.legality.container(ty) == dag.ty(value) {
        rejoin(dag, value, ty)
    } else {
        dag.resize(value, ty, Any)
    }
}

pub fn extension_of(opcode: Opcode) -> Extension {
    match opcode {
        ZExt => Zero,
        SExt => Sign,
        _ => Any,
    }
}

/// `Trunc` and the extensions: between containers first, and then part by part.
pub fn resize(dag: &mut Dag, node: &Node) -> Option<Val> {
    let value = node.args[0];
    let to = node.ty;
    let extension = extension_of(node.opcode);
    let from = dag.ty(value);
    let legality = dag.legality;
    let from_container = legality.container(from);
    let to_container = legality.container(to);
    if from != from_container || to != to_container {
        let wide = widen(dag, value, from_container, extension);
        let resized = dag.resize(wide, to_container, extension);
        return Some(rejoin(dag, resized, to));
    }
    if to.is_vector() {
        return super::vector_cast::resize(dag, node);
    }
    if legality.is_legal_type(from) && legality.is_legal_type(to) {
        return match node.opcode {
            AnyExt => Some(dag.cast(ZExt, to, value)),
            SExt => Some(nest!(dag.extend_in_register(
                dag.cast(AnyExt, to, value),
                from.bits(),
                Sign
            ))),
            _ => None,
        };
    }
    let count = legality.layout(from).count;
    let part = legality.layout(to).part;
    Some(dag.join(to, &mut |dag, index| {
        let source = nest!(dag.resize(dag.part(value, index.min(count - 1)), part, extension));
        match extension {
            _ if index < count => source,
            Any => dag.undef(part),
            Zero => dag.constant(part, 0),
            Sign => dag.sign_fill(source),
        }
    }))
}

/// Does an integer operation at the wider type `wide`, unless it is better expanded as it is.
pub fn operation(dag: &mut Dag, node: &Node, wide: Type) -> Option<Val> {
    let [a, b, c] = node.args;
    let opcode = node.opcode;
    let ty = dag.query(node).ty;
    let bits = ty.lane_bits();
    let spare = wide.lane_bits() - ty.lane_bits();
    let extension = match opcode {
        Select => {
            let b = widen(dag, b, wide, Any);
            let c = widen(dag, c, wide, Any);
            let chosen = dag.select(a, b, c);
            return Some(narrow(dag, chosen, ty));
        }
        ICmp => return Some(compare(dag, node, wide)),
        Add | Sub | Mul | And | Or | Xor | Shl | Cttz | BSwap | BitReverse | SExtInReg => Any,
        LShr | AShr | UDiv | SDiv | URem | SRem | UMin | UMax | SMin | SMax | Abs | CtPop
        | Parity | Ctlz | UAddSat | SAddSat | USubSat | SSubSat | UMulHigh | SMulHigh
        | UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow
        | SMulOverflow => signedness(opcode),
        _ => return None,
    };
    let a = widen(dag, a, wide, extension);
    let b = match opcode {
        _ if b == Val::NONE => b,
        Shl | AShr => widen(dag, b, wide, Zero),
        // A small negative term makes a shorter instruction than a large positive one.
        Add if dag.is_constant(b) => widen(dag, b, wide, Sign),
        _ => widen(dag, b, wide, extension),
    };
    let result = match opcode {
        Abs | CtPop | Parity => dag.unary(opcode, a),
        SExtInReg => dag.extend_in_register(a, node.detail(), Sign),
        Ctlz => nest!(dag.binary_with(Sub, dag.make(Ctlz, wide, &[a], node.aux), spare.into())),
        Cttz => {
            let stopped = nest!(dag.or(a, dag.ones(wide, bits..bits + 1)));
            dag.make(Cttz, wide, &[stopped], Flags::NOT_ZERO.0.into())
        }
        BSwap | BitReverse => nest!(dag.lshr(dag.unary(opcode, a), spare)),
        UAddSat | SAddSat | SSubSat => {
            let exact = dag.binary(if opcode == SSubSat { Sub } else { Add }, a, b);
            clamp(dag, exact, bits, extension)
        }
        UMulHigh | SMulHigh if spare >= bits => nest!(dag.lshr(dag.mul(a, b), bits)),
        UMulHigh | SMulHigh => nest!(dag.binary(opcode, dag.shl(a, spare), b)),
        UAddOverflow | SAddOverflow | USubOverflow | SSubOverflow | UMulOverflow | SMulOverflow => {
            return Some(overflow(dag, node, a, b));
        }
        UDiv | SDiv => dag.make(opcode, wide, &[a, b], node.aux),
        _ => dag.binary(opcode, a, b),
    };
    Some(narrow(dag, result, ty))
}

fn compare(dag: &mut Dag, node: &Node, wide: Type) -> Val {
    let [a, b, _] = node.args;
    let condition = node.int_condition();
    let bits = dag.ty(a).lane_bits();
    // Sign extension keeps the unsigned order too, so it serves wherever it is free.
    let left = widen(dag, a, wide, Any);
    let is_signed =
        condition.is_signed() || dag.width(left) > bits && dag.signed_width(left) <= bits;
    let extension = if is_signed { Sign } else { Zero };
    let a = widen(dag, a, wide, extension);
    let b = widen(dag, b, wide, extension);
    nest!(dag.condition_for(dag.compare(condition, a, b), node.ty))
}

fn overflow(dag: &mut Dag, node: &Node, a: Val, b: Val) -> Val {
    let bits = node.ty.lane_bits();
    let [result, wide_overflow] = match node.opcode {
        UAddOverflow | SAddOverflow => [dag.add(a, b), Val::NONE],
        USubOverflow | SSubOverflow => [dag.sub(a, b), Val::NONE],
        _ if dag.ty(a).lane_bits() >= 2 * bits => [dag.mul(a, b), Val::NONE],
        opcode => dag.binary_pair(opcode, a, b),
    };
    let mut flag = nest!(dag.compare(
        IntCondition::Ne,
        dag.extend_in_register(result, bits, signedness(node.opcode)),
        result
    ));
    if wide_overflow != Val::NONE {
        flag = dag.or(flag, wide_overflow);
    }
    let result = narrow(dag, result, node.ty);
    nest!(dag.pair(result, dag.condition_for(flag, node.ty)))
}
