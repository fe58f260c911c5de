//! Custom lowering: the operations that `legality.rs` marks `custom`.

use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::{Dag, Hooks, Lowering, Node};
use dagling_core::ir::IntCondition::{self, *};

pub static HOOKS: Hooks = Hooks {
    lower: custom,
    ..Hooks::NONE
};

/// The target's own nodes.
#[derive(Clone, Copy)]
pub enum Special {
    /// Takes the high halves of two numbers and the borrow from their low halves. Gives all ones if
    /// the first number is the lesser, and else zero.
    SignedLess,
    UnsignedLess,
}

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        ICmp => order_pairs(dag, node),
        _ => Lowering::Expand,
    }
}

/// Orders two `i64` by a subtraction. That leaves the zero flag meaningless, so the condition must
/// be one that does not need it.
fn order_pairs(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    let [mut left, mut right, _] = node.args;
    let mut condition: IntCondition = node.int_condition();
    let tests_sign = matches!(condition, Slt | Sge) && dag.number(right) == Some(0);
    if condition.is_equality() || tests_sign {
        return Lowering::Expand;
    }
    if matches!(condition, Sgt | Sle | Ugt | Ule) {
        core::mem::swap(&mut left, &mut right);
        condition = condition.swapped();
    }
    let [low, high] = [0, 1].map(|half| [dag.part(left, half), dag.part(right, half)]);
    let [_, borrow] = dag.binary_pair(USubOverflow, low[0], low[1]);
    let special = if condition.is_signed() {
        Special::SignedLess
    } else {
        Special::UnsignedLess
    };
    let is_less = dag.make(
        Target,
        Type::I32,
        &[high[0], high[1], borrow],
        special as u64,
    );
    let with_zero = if matches!(condition, Slt | Ult) {
        Ne
    } else {
        Eq
    };
    Lowering::Replace(dag.compare_with(with_zero, is_less, 0))
}
