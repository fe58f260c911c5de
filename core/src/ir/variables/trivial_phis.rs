//! Removes the phis that merge only one value, as happens when a variable is set to what it already
//! holds.

use crate::error::Result;
use crate::ir::aliases::{alias, follow};
use crate::ir::{Function, Opcode, Value};

/// Each round undoes about one level of loops. What is left after the last is correct, only not
/// minimal.
const ROUNDS: usize = 8;

/// Makes an alias of each of `phis` whose inputs are itself and one other value, and gives the rest
/// to their blocks.
pub(super) fn remove(function: &mut Function<'_>, phis: &[Value]) -> Result {
    for round in 0..ROUNDS {
        let mut has_changed = false;
        for index in 0..phis.len() {
            // Phis are made against the flow of control for a far read, and along it for near ones.
            let index = if round % 2 == 0 {
                phis.len() - 1 - index
            } else {
                index
            };
            has_changed |= simplify(function, phis[index])?;
        }
        if !has_changed {
            break;
        }
    }
    for &phi in phis {
        let inst = function.inst(phi);
        if inst.opcode() == Opcode::Phi {
            let block = inst.as_phi().block;
            let next = core::mem::replace(&mut function.blocks[block.index()].first_phi, phi);
            function.update_phi(phi, |phi| phi.next = next);
        }
    }
    Ok(())
}

fn simplify(function: &mut Function<'_>, phi: Value) -> Result<bool> {
    let inst = function.inst(phi);
    if inst.opcode() != Opcode::Phi {
        return Ok(false);
    }
    let mut only = phi;
    for position in 0..function.incoming(&inst).len() {
        match follow(function, function.incoming(&inst)[position].value)? {
            input if input == phi || input == only => {}
            input if only == phi => only = input,
            _ => return Ok(false),
        }
    }
    function.insts[phi.index()] = alias(inst.ty(), only);
    Ok(true)
}
