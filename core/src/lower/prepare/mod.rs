//! Rewrites the IR wherever an operation needs new blocks.
//!
//! Selection works within one block and cannot add another. So switches, traps, stack protectors, and the
//! operations that become loops are expanded here first, in the IR itself. A few cheap improvements
//! to control flow go along. The function stays valid throughout, and no existing instruction
//! moves.

mod atomics;
#[cfg(feature = "blinding")]
mod blinding;
mod block_memory;
mod conditions;
mod constant_branches;
mod cse;
mod dispatch;
mod divide;
mod edit;
mod funclets;
mod indirect;
mod landings;
#[cfg(test)]
mod loop_tests;
mod loops;
mod multiply;
mod phis;
mod protector;
mod returns;
mod strength;
mod switch;
mod traps;

use edit::Editor;

use crate::error::Result;
use crate::ir::{Block, Function, Inst, Opcode, StackProtector, Value};
use crate::options::{Level, Options};
use crate::support::{TRAPS, TUNES, UNWINDS};
use crate::target::Isa;
use crate::target::legality::Legality;

/// Prepares any function, for the tier that `options` names.
#[inline(never)]
pub(crate) fn run(function: &mut Function<'_>, target: &dyn Isa, options: &Options<'_>) -> Result {
    let legality = target.legality();
    let optimize = options.level == Level::Optimized;
    if TUNES && optimize {
        dispatch::join_computed_jumps(&mut Editor::new(function, legality))?;
        phis::remove_redundant(function)?;
        phis::reuse_tested_values(function)?;
        if legality.description.steps_pointers && !function.attributes.calls_returns_twice {
            strength::reduce(&mut Editor::new(function, legality), target)?;
        }
    }
    expand(
        function,
        legality,
        !optimize,
        loops::for_any_type,
        |editor, block, terminator| {
            cse::merge(editor.function, block, optimize)?;
            match terminator {
                Opcode::Branch if constant_branches::fold(editor, block) => Ok(()),
                Opcode::Branch if optimize => conditions::split(editor, block),
                Opcode::Jump if optimize => returns::follow_tail_call(editor, block),
                _ => Ok(()),
            }
        },
    )
}

/// Prepares a function for the baseline tier alone. It links nothing that only wide types or better
/// code need.
#[inline(never)]
pub(crate) fn run_for_scalars(function: &mut Function<'_>, legality: &Legality) -> Result {
    expand(function, legality, true, loops::for_scalars, |_, _, _| {
        Ok(())
    })
}

/// `shares_edges` is for [`switch::lower`]. `improve` is given each block, with the opcode of its
/// terminator.
#[inline]
fn expand(
    function: &mut Function<'_>,
    legality: &Legality,
    shares_edges: bool,
    find_loop: impl Fn(&Function<'_>, &Legality, &Inst) -> Option<loops::Expansion>,
    improve: impl Fn(&mut Editor<'_, '_>, Block, Opcode) -> Result,
) -> Result {
    function.region.burn(function.value_count())?;
    let mut editor = Editor::new(function, legality);
    #[cfg(feature = "blinding")]
    let blinder = blinding::Blinder::start(&mut editor)?;
    let has_landings = editor.function.has_landing_pads() && !editor.function.has_funclets();
    if has_landings {
        landings::add(&mut editor)?;
    }
    if TRAPS {
        traps::expand(&mut editor)?;
    }
    loops::expand_all(&mut editor, find_loop)?;
    let mut computed_jumps = 0;
    for block in (0..editor.function.block_count() as u32).map(Block) {
        let count = editor.function.value_count();
        let terminator = editor.function.block(block).terminator;
        let inst = editor.function.inst(terminator);
        editor
            .function
            .region
            .burn(1 + editor.function.cases(&inst).len())?;
        improve(&mut editor, block, inst.opcode())?;
        match inst.opcode() {
            Opcode::Switch => switch::lower(&mut editor, block, shares_edges)?,
            Opcode::IndirectJump => computed_jumps += 1,
            _ => {}
        }
        editor.status?;
        editor.function.inherit_source(count, terminator)?;
    }
    #[cfg(feature = "blinding")]
    if let Some(blinder) = blinder {
        blinder.finish(&mut editor)?;
    }
    if editor.function.attributes.stack_protector != StackProtector::Never {
        protector::add(&mut editor)?;
    }
    if computed_jumps > 1 {
        let count = editor.function.value_count();
        indirect::add_landings(&mut editor)?;
        editor.function.inherit_source(count, Value::NONE)?;
    }
    // Only a native function has landings, and those need their calls as they are.
    if !has_landings
        && (editor.function.has_funclets()
            || UNWINDS && editor.function.attributes.calls_returns_twice)
    {
        funclets::shape(&mut editor)?;
    }
    editor.status
}
