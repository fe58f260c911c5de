//! Custom lowering: the operations that `legality.rs` marks `custom`.

use dagling_core::Opcode::*;
use dagling_core::Type;
use dagling_core::dag::{Dag, Hooks, Lowering, Node, Val};
use dagling_core::ir::IntCondition::{self, *};
use dagling_core::support::TUNES;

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
    /// Adds a product to the two halves of a number. Its third operand is one of the next two.
    Accumulate,
    /// The factors of a long product, which make no code by themselves.
    SignedFactors,
    UnsignedFactors,
}

fn custom(dag: &mut Dag<'_>, node: &Node) -> Lowering {
    match node.opcode {
        ICmp => order_pairs(dag, node),
        Add if TUNES => {
            let [left, right, _] = node.args;
            accumulate(dag, left, right)
                .or_else(|| accumulate(dag, right, left))
                .map_or(Lowering::Expand, Lowering::Replace)
        }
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

/// `sum + product`, if the second `i64` is the product of two `i32`.
fn accumulate(dag: &mut Dag<'_>, sum: Val, product: Val) -> Option<Val> {
    let [low, high, _] = dag.matches(product, Join)?;
    let kind = match dag.opcode(low) {
        _ if dag.results(low) != [low, high] || low.result() != 0 => return None,
        SMulWide => Special::SignedFactors,
        UMulWide => Special::UnsignedFactors,
        _ => return None,
    };
    let [left, right, _] = dag.node(low).args;
    let factors = dag.make(Target, Type::I32, &[left, right], kind as u64);
    let operands = [dag.part(sum, 0), dag.part(sum, 1), factors];
    let made = dag.make(Target, Type::I32, &operands, Special::Accumulate as u64);
    let halves = dag.results(made);
    Some(dag.join(Type::I64, &mut |_, half| halves[half as usize]))
}
