//! Removes the phis that merge only one value, as happens when a variable is set to what it already
//! holds.

use core::ops::Range;

use crate::error::Result;
use crate::ir::aliases::{alias, follow};
use crate::ir::{Function, Opcode, Value};

/// Each round undoes about one level of loops. What is left after the last is correct, only not
/// minimal.
const ROUNDS: usize = 8;

/// Makes an alias of each phi among `values` whose inputs are itself and one other value, and gives
/// the rest to their blocks. Returns whether it made any alias.
#[inline(never)]
pub(super) fn remove(function: &mut Function<'_>, values: Range<u32>) -> Result<bool> {
    let mut has_aliases = false;
    for round in 0..ROUNDS {
        let mut has_changed = false;
        for index in values.clone() {
            // Phis may have been made along the flow of control, or against it.
            let index = if round % 2 == 0 {
                index
            } else {
                values.end - 1 - (index - values.start)
            };
            has_changed |= simplify(function, Value(index))?;
        }
        if !has_changed {
            break;
        }
        has_aliases = true;
    }
    for value in values.map(Value) {
        let inst = &function.insts[value.index()];
        if inst.opcode() == Opcode::Phi {
            let block = inst.as_phi().block;
            let next = core::mem::replace(&mut function.blocks[block.index()].first_phi, value);
            function.update_phi(value, |phi| phi.next = next);
        }
    }
    Ok(has_aliases)
}

fn simplify(function: &mut Function<'_>, phi: Value) -> Result<bool> {
    let inst = function.insts[phi.index()];
    if inst.opcode() != Opcode::Phi {
        return Ok(false);
    }
    let mut only = phi;
    let mut position = 0;
    while let Some(edge) = function.incoming(&inst).get(position) {
        match follow(function, edge.value)? {
            input if input == phi || input == only => {}
            input if only == phi => only = input,
            _ => return Ok(false),
        }
        position += 1;
    }
    function.insts[phi.index()] = alias(inst.ty(), only);
    Ok(true)
}
