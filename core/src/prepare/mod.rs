//! Expands, on the IR, what needs control flow: a block's DAG cannot add blocks.

mod atomics;
mod divide;
mod edit;
mod indirect;
#[cfg(test)]
mod loop_tests;
mod loops;
mod multiply;
mod returns;
mod switch;

use edit::Editor;

use crate::error::Result;
use crate::ir::{Block, Function, Opcode};
use crate::legalize::Legality;
use crate::{Level, Options};

#[inline(never)]
pub(crate) fn run(function: &mut Function<'_>, legality: &Legality, options: &Options<'_>) -> Result {
    let mut editor = Editor::new(function, legality);
    loops::expand_all(&mut editor)?;
    let mut computed_jumps = 0;
    for block in (0..editor.function.block_count() as u32).map(Block) {
        match editor.function.terminator(block).opcode() {
            Opcode::Switch => switch::lower(&mut editor, block)?,
            Opcode::IndirectJump => computed_jumps += 1,
            Opcode::Jump if options.level == Level::Optimized => returns::follow_tail_call(&mut editor, block)?,
            _ => {}
        }
    }
    if computed_jumps > 1 {
        indirect::add_landings(&mut editor)?;
    }
    Ok(())
}
