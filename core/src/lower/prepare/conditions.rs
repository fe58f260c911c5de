//! Turns a branch on the `and` or `or` of comparisons into a branch on each, so that none is put in
//! a register.

use super::Editor;
use crate::error::Result;
use crate::ir::{Binary, Block, Choice, Function, Opcode, TwoWay, Type, Value};

/// The most blocks that one branch becomes.
const MOST_BLOCKS: usize = 6;

pub(super) fn split(editor: &mut Editor<'_, '_>, source: Block) -> Result {
    let body = *editor.function.block(source);
    let first_new = editor.function.block_count();
    let mut block = source;
    let mut next = first_new;
    while editor.function.block_count() < first_new + MOST_BLOCKS {
        let TwoWay {
            condition,
            if_true,
            if_false,
        } = editor.function.terminator(block).as_branch();
        let sides = (body.start..body.end)
            .contains(&condition.0)
            .then(|| sides(editor.function, condition))
            .flatten();
        let Some((is_and, first, second)) = sides else {
            if next == editor.function.block_count() {
                break;
            }
            block = Block(next as u32);
            next += 1;
            continue;
        };
        let rest = editor.block_like(source);
        editor.branch(rest, second, if_true, if_false);
        editor.branch(
            block,
            first,
            if is_and { rest } else { if_true },
            if is_and { if_false } else { rest },
        );
        editor.status?;
        [block, rest]
            .into_iter()
            .for_each(|part| editor.function.blocks[part.index()].taken = body.taken);
    }
    Ok(())
}

/// Whether `condition` is a conjunction or a disjunction, with its sides, if each side would set
/// flags.
fn sides(function: &Function<'_>, condition: Value) -> Option<(bool, Value, Value)> {
    let inst = function.inst(condition);
    let Binary { left, right } = inst.as_binary();
    let Choice {
        condition,
        if_true,
        if_false,
    } = inst.as_select();
    let (is_and, first, second) = match inst.opcode() {
        Opcode::And => (true, left, right),
        Opcode::Or => (false, left, right),
        Opcode::Select if function.small_constant(if_false) == Some(0) => {
            (true, condition, if_true)
        }
        Opcode::Select if function.small_constant(if_true) == Some(1) => {
            (false, condition, if_false)
        }
        _ => return None,
    };
    let is_test = |side: Value| {
        let side = function.inst(side);
        side.ty() == Type::I1
            && matches!(
                side.opcode(),
                Opcode::ICmp | Opcode::FCmp | Opcode::And | Opcode::Or | Opcode::Select
            )
    };
    (is_test(first) && is_test(second)).then_some((is_and, first, second))
}
