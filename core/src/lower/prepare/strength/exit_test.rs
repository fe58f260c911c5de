//! Has a loop test its pointer in place of its counter, where that frees the counter.
//!
//! The pointer reaches its end when the counter reaches its bound. It must not get there sooner by
//! wrapping around, as it would in a search whose bound is huge and which leaves by another exit.

use super::affine::{Counter, Indexed};
use super::{Editor, Facts, Pointer, address_at};
use crate::ir::{Binary, Function, Inst, IntCondition, Opcode, Type, Value};
use crate::support::{low_mask, sign_extend};

/// The block that is open lies before the loop.
pub(super) fn replace(editor: &mut Editor<'_, '_>, facts: &mut Facts<'_>, pointer: &Pointer) {
    let function = &*editor.function;
    let counter = &pointer.first.counter;
    let branch = function.terminator(counter.latch);
    let test = branch.as_branch().condition;
    let inst = function.inst(test);
    let Binary { left, right: bound } = inst.as_binary();
    let is_test = branch.opcode() == Opcode::Branch
        && inst.opcode() == Opcode::ICmp
        && IntCondition::from_raw(inst.detail()).is_equality()
        && [counter.phi, counter.next].contains(&left);
    if !is_test || !facts.is_invariant(bound, counter) {
        return;
    }
    let is_last_use = facts.uses[counter.phi.index()] + facts.uses[counter.next.index()] == 3;
    let [home, test_home] = [pointer.step, test].map(|value| facts.homes[value.index()]);
    let follows_pointer = test_home == counter.latch && (home != test_home || pointer.step < test);
    if !(is_last_use
        && follows_pointer
        && facts.uses[test.index()] == 1
        && cannot_wrap(function, &pointer.first, left, bound))
    {
        return;
    }
    let end = address_at(editor, facts, &pointer.first, bound);
    let tested = if left == counter.next {
        pointer.stand_in
    } else {
        pointer.phi
    };
    if editor.status.is_ok() {
        let function = &mut *editor.function;
        function.insts[test.index()] =
            Inst::with_operands(Opcode::ICmp, Type::I1, &[tested, end], inst.detail());
        remove(function, facts, counter);
    }
}

/// Whether `address` equals its end only when `tested` equals `bound`.
fn cannot_wrap(function: &Function<'_>, address: &Indexed, tested: Value, bound: Value) -> bool {
    let counter = &address.counter;
    // An odd factor loses no bit.
    if address.scale % 2 == 1 {
        return true;
    }
    // With any other, the loop must end after a known number of turns.
    let [Some(start), Some(end)] =
        [counter.start, bound].map(|value| function.small_constant(value))
    else {
        return false;
    };
    let bits = function.type_of(bound).bits();
    let signed = |number: u64| i128::from(sign_extend(number, bits));
    let [scale, step] = [address.scale, counter.step].map(signed);
    let branch = function.terminator(counter.latch).as_branch();
    let condition = IntCondition::from_raw(function.inst(branch.condition).detail());
    let [if_equal, if_unequal] = if condition == IntCondition::Eq {
        [branch.if_true, branch.if_false]
    } else {
        [branch.if_false, branch.if_true]
    };
    if scale == 0 || step == 0 || if_equal == counter.header || if_unequal != counter.header {
        return false;
    }
    let distance = signed(end) - signed(start) - if tested == counter.next { step } else { 0 };
    let is_reached = distance.signum() * step.signum() >= 0
        && (distance.unsigned_abs() as u64).is_multiple_of(step.unsigned_abs() as u64);
    let span = (distance.unsigned_abs() as u64).checked_mul(scale.unsigned_abs() as u64);
    is_reached && span.is_some_and(|span| span <= low_mask(bits - 1))
}

fn remove(function: &mut Function<'_>, facts: &mut Facts<'_>, counter: &Counter) {
    let after = function.inst(counter.phi).as_phi().next;
    let before = function
        .phis(counter.header)
        .find(|(_, inst)| inst.as_phi().next == counter.phi);
    function.unlink_phi(
        counter.header,
        before.map_or(Value::NONE, |(phi, _)| phi),
        after,
    );
    for value in [counter.phi, counter.next] {
        function.insts[value.index()] = Inst::undefined(function.type_of(value));
        facts.uses[value.index()] = 0;
    }
}
