//! Aliases: instructions that stand for other values while a function is being built. None is left
//! when it is finished.

use super::{Function, Inst, Opcode, Type, Value};
use crate::arena::Region;
use crate::ensure;
use crate::error::Result;

/// An instruction that stands for `target`. With `Value::NONE` it is a placeholder, whose target is
/// not yet known.
pub(super) fn alias(ty: Type, target: Value) -> Inst {
    Inst::with_operands(Opcode::Alias, ty, &[target], 0)
}

/// What `start` stands for. Each alias on the way is pointed straight at that. A cycle, which only
/// unreachable code can hold, is undefined.
pub(super) fn follow(function: &mut Function<'_>, start: Value) -> Result<Value> {
    let target = |function: &Function<'_>, value: Value| {
        function
            .insts
            .get(value.index())
            .filter(|inst| inst.opcode() == Opcode::Alias)
            .map(|inst| inst.operand(0))
    };
    // Brent's method: a mark that moves after each power of two steps is met again if there is a
    // cycle.
    let mut end = start;
    let mut mark = start;
    let mut steps = 0usize;
    while let Some(next) = target(function, end) {
        ensure!(next != Value::NONE, Invalid, "a placeholder is never bound");
        if next == mark {
            function.insts[end.index()] = Inst::undefined(function.type_of(end));
            break;
        }
        end = next;
        steps += 1;
        if steps.is_power_of_two() {
            mark = end;
        }
    }
    let mut value = start;
    while let Some(next) = target(function, value) {
        function.insts[value.index()] = alias(function.type_of(value), end);
        value = next;
    }
    Ok(end)
}

/// Replaces each use of an alias by what it stands for.
pub(super) fn remove_all(function: &mut Function<'_>, scratch: Region<'_>) -> Result {
    // A table of every value's replacement is quicker to consult than the instructions are.
    let replacements = scratch.generated(function.value_count(), |index| Value(index as u32))?;
    for replacement in replacements.iter_mut() {
        if function.insts[replacement.index()].opcode() == Opcode::Alias {
            *replacement = follow(function, *replacement)?;
        }
    }
    let replace = |value: Value| replacements.get(value.index()).copied().unwrap_or(value);
    for (value, &replacement) in (0..).map(Value).zip(&*replacements) {
        if replacement == value {
            function.map_operands(value, replace);
        } else {
            function.insts[value.index()] = Inst::NOP;
        }
    }
    function.map_noted_values(replace);
    Ok(())
}
