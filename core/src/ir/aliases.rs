//! Aliases: instructions that stand for other values while a function is being built or
//! optimized. None is left when it is finished.

use super::{Function, Inst, Opcode, Type, Value};
use crate::arena::Region;
use crate::ensure;
use crate::error::Result;

/// An instruction that stands for `target`. With `Value::NONE` it is a placeholder, whose target is
/// not yet known.
pub(crate) fn alias(ty: Type, target: Value) -> Inst {
    Inst::with_operands(Opcode::Alias, ty, &[target], 0)
}

/// Follows `target` from `start`, to a value that has no target or to one on a cycle.
#[inline]
pub(super) fn end_of_chain(start: Value, target: impl Fn(Value) -> Option<Value>) -> Value {
    // Brent's method: a mark that moves after each power of two steps is met again if there is a
    // cycle.
    let mut end = start;
    let mut mark = start;
    let mut steps = 0usize;
    while let Some(next) = target(end)
        && next != mark
    {
        end = next;
        steps += 1;
        if steps.is_power_of_two() {
            mark = end;
        }
    }
    end
}

#[inline]
fn target(function: &Function<'_>, value: Value) -> Option<Value> {
    let inst = function.insts.get(value.index())?;
    (inst.opcode() == Opcode::Alias).then(|| inst.operand(0))
}

/// What `start` stands for. Each alias on the way is pointed straight at that. A cycle, which only
/// unreachable code can hold, is undefined.
#[inline]
pub(crate) fn follow(function: &mut Function<'_>, start: Value) -> Result<Value> {
    if target(function, start).is_none() {
        return Ok(start);
    }
    shorten_chain(function, start)
}

fn shorten_chain(function: &mut Function<'_>, start: Value) -> Result<Value> {
    let ty = function.type_of(start);
    let end = end_of_chain(start, |value| target(function, value));
    ensure!(end != Value::NONE, Invalid, "a placeholder is never bound");
    if target(function, end).is_some() {
        function.insts[end.index()] = Inst::undefined(ty);
    }
    let mut value = start;
    while let Some(next) = target(function, value) {
        function.insts[value.index()] = alias(ty, end);
        value = next;
    }
    Ok(end)
}

/// Replaces each use of an alias by what it stands for.
#[inline(never)]
pub(crate) fn remove_all(function: &mut Function<'_>, scratch: Region<'_>) -> Result {
    let replacements = scratch.filled(function.value_count(), Value::NONE)?;
    for (index, replacement) in (0..).zip(replacements.iter_mut()) {
        *replacement = follow(function, Value(index))?;
    }
    function.insts.for_each_mut(|inst| {
        if inst.opcode() == Opcode::Alias {
            *inst = Inst::NOP;
        }
    });
    function.replace_values(|value| replacements.get(value.index()).copied().unwrap_or(value));
    Ok(())
}
