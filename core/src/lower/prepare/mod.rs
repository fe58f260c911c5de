//! Rewrites the IR wherever an operation needs new blocks.
//!
//! Selection works within one block and cannot add another. So switches, stack protectors, and the
//! operations that become loops are expanded here first, in the IR itself. A few cheap improvements
//! to control flow go along. The function stays valid throughout, and no existing instruction
//! moves.

mod atomics;
mod block_memory;
mod conditions;
mod constant_branches;
mod cse;
mod divide;
mod edit;
mod indirect;
#[cfg(test)]
mod loop_tests;
mod loops;
mod multiply;
mod protector;
mod returns;
mod switch;

use edit::Editor;

use crate::error::Result;
use crate::ir::{Block, Function, Opcode, StackProtector, Value};
use crate::options::{Level, Options};
use crate::target::legality::Legality;

#[inline(never)]
pub(crate) fn run(
    function: &mut Function<'_>,
    legality: &Legality,
    options: &Options<'_>,
) -> Result {
    function.region.burn(function.value_count())?;
    let mut editor = Editor::new(function, legality);
    loops::expand_all(&mut editor)?;
    let optimize = options.level == Level::Optimized;
    let mut computed_jumps = 0;
    for block in (0..editor.function.block_count() as u32).map(Block) {
        editor.function.region.burn(
            1 + editor
                .function
                .cases(&editor.function.terminator(block))
                .len(),
        )?;
        cse::merge(editor.function, block, optimize)?;
        let count = editor.function.value_count();
        let terminator = editor.function.block(block).terminator;
        match editor.function.inst(terminator).opcode() {
            Opcode::Switch => switch::lower(&mut editor, block)?,
            Opcode::IndirectJump => computed_jumps += 1,
            Opcode::Branch if constant_branches::fold(&mut editor, block)? => {}
            Opcode::Branch if optimize => conditions::split(&mut editor, block)?,
            Opcode::Jump if optimize => returns::follow_tail_call(&mut editor, block)?,
            _ => {}
        }
        editor.function.inherit_source(count, terminator)?;
    }
    if editor.function.attributes.stack_protector != StackProtector::Never {
        protector::add(&mut editor)?;
    }
    if computed_jumps > 1 {
        let count = editor.function.value_count();
        indirect::add_landings(&mut editor)?;
        editor.function.inherit_source(count, Value::NONE)?;
    }
    Ok(())
}
