//! Turns a branch on a constant into a jump, so that no code is made for the other side.
//!
//! Programs rely on this in both tiers. C guards a call with `__builtin_constant_p` or
//! `__builtin_object_size`, and leaves the callee undefined or marks it as an error.

use super::Editor;

use crate::ir::eval::word;
use crate::ir::{Block, Function, Opcode, TwoWay, Value};
use crate::support::low_mask;

/// The most operations between a constant and the branch.
const MOST_STEPS: usize = 4;

/// Returns whether the branch that ends `block` became a jump.
pub(super) fn fold(editor: &mut Editor<'_, '_>, block: Block) -> bool {
    let TwoWay {
        condition,
        if_true,
        if_false,
    } = editor.function.terminator(block).as_branch();
    let Some(truth) = evaluate(editor.function, condition) else {
        return false;
    };
    editor.jump(block, if truth != 0 { if_true } else { if_false });
    true
}

/// The number that `value` holds, if it comes from a constant by way of extensions and operations
/// with constants.
#[inline]
fn evaluate(function: &Function<'_>, mut value: Value) -> Option<u64> {
    let mut steps = heapless::Vec::<_, MOST_STEPS>::new();
    loop {
        let inst = function.inst(value);
        let operand = match inst.opcode() {
            Opcode::Const => break,
            Opcode::ZExt => 0,
            Opcode::ICmp | Opcode::Xor => function.small_constant(inst.as_binary().right)?,
            _ => return None,
        };
        steps.push((inst, operand)).ok()?;
        value = inst.operand(0);
    }
    steps.iter().rev().try_fold(
        function.small_constant(value)?,
        |number, (inst, operand)| {
            let ty = function.type_of(inst.operand(0));
            (ty.is_int() && ty.bits() <= 64).then_some(())?;
            Some(
                word::evaluate(inst.opcode(), inst.detail(), ty.bits(), number, *operand)?
                    & low_mask(inst.ty().bits()),
            )
        },
    )
}
