//! Has a loop test its pointer in place of its counter, where that frees the counter.
//!
//! The pointer reaches its end when the counter reaches its bound. It must not get there sooner by
//! wrapping around, as it would in a search whose bound is huge and which leaves by another exit.

use super::affine::Counter;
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
        && cannot_wrap(function, pointer, left, bound))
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

/// Whether the pointer equals its end only when `tested` equals `bound`.
fn cannot_wrap(function: &Function<'_>, pointer: &Pointer, tested: Value, bound: Value) -> bool {
    let Pointer {
        first,
        stays_in_object,
        ..
    } = pointer;
    let counter = &first.counter;
    // An odd factor loses no bit.
    if first.scale % 2 == 1 {
        return true;
    }
    let bits = function.type_of(bound).bits();
    let signed = |number: u64| i128::from(sign_extend(number, bits));
    let [scale, step] = [first.scale, counter.step].map(signed);
    let branch = function.terminator(counter.latch).as_branch();
    let condition = IntCondition::from_raw(function.inst(branch.condition).detail());
    let exit = if condition == IntCondition::Eq {
        branch.if_true
    } else {
        branch.if_false
    };
    if scale == 0 || step == 0 || exit == counter.header {
        return false;
    }
    if let [Some(start), Some(bound)] =
        [counter.start, bound].map(|value| function.small_constant(value))
    {
        // The loop ends after a known number of turns.
        let distance =
            signed(bound) - signed(start) - if tested == counter.next { step } else { 0 };
        let is_reached = distance.signum() * step.signum() >= 0
            && (distance.unsigned_abs() as u64).is_multiple_of(step.unsigned_abs() as u64);
        let stays = if condition == IntCondition::Eq {
            branch.if_false
        } else {
            branch.if_true
        };
        let span = (distance.unsigned_abs() as u64).checked_mul(scale.unsigned_abs() as u64);
        return stays == counter.header
            && is_reached
            && span.is_some_and(|span| span <= low_mask(bits - 1));
    }
    // With no other way out, the loop would go on to access all of memory through one object.
    let is_access = |inst: &Inst| {
        matches!(inst.opcode(), Opcode::Load | Opcode::Store) && inst.operand(0) == first.value
    };
    let can_leave = |inst: &Inst| inst.has_effect() && !matches!(inst.opcode(), Opcode::Store);
    *stays_in_object
        && counter.header == counter.latch
        && function
            .body(counter.header)
            .any(|(_, inst)| is_access(&inst))
        && !function
            .body(counter.header)
            .any(|(_, inst)| can_leave(&inst))
}

fn remove(function: &mut Function<'_>, facts: &mut Facts<'_>, counter: &Counter) {
    let after = function.inst(counter.phi).as_phi().next;
    let before = function
        .phis(counter.header)
        .find(|(_, inst)| inst.as_phi().next == counter.phi);
    match before {
        Some((before, _)) => function.update_phi(before, |phi| phi.next = after),
        None => function.blocks[counter.header.index()].first_phi = after,
    }
    for value in [counter.phi, counter.next] {
        function.insts[value.index()] = Inst::undefined(function.type_of(value));
        facts.uses[value.index()] = 0;
    }
}
