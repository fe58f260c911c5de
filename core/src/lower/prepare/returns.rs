//! Gives a tail call its own return, where it reaches a shared one through a jump.
//!
//! Optimizers merge the returns of a function into one block, which hides that a call is the last
//! thing done. Selection finds a tail call only right before a return.

use super::Editor;
use crate::error::Result;
use crate::ir::{Block, Opcode, TailCall, Type};

pub(super) fn follow_tail_call(editor: &mut Editor<'_, '_>, block: Block) -> Result {
    let function = &*editor.function;
    let target = function.terminator(block).jump_target();
    let ret = function.terminator(target);
    if ret.opcode() != Opcode::Return
        || function.block(target).end - function.block(target).start > 8
    {
        return Ok(());
    }
    let Some((call, inst)) = function
        .body(block)
        .next_back()
        .filter(|(_, inst)| inst.opcode() == Opcode::Call)
    else {
        return Ok(());
    };
    let returns_call = match *function.operands(&ret) {
        [] => true,
        [value] => {
            let phi = function.inst(value);
            phi.opcode() == Opcode::Phi
                && phi.as_phi().block == target
                && function.incoming_from(&phi, block) == Some(call)
        }
        _ => false,
    };
    let is_bare = function
        .body(target)
        .all(|(_, inst)| inst.opcode() == Opcode::LifetimeEnd);
    if returns_call && is_bare && function.call_site(&inst).tail != TailCall::Never {
        let count = function.operands(&ret).len();
        let ret = editor
            .function
            .make_inst(Opcode::Return, Type::VOID, &[call][..count], 0)?;
        editor.terminate(block, ret);
    }
    Ok(())
}
