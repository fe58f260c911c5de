//! Checks a function's frame against its stack limit, before the prologue writes any of it.
//!
//! The frame's size is known only now, so the check cannot be in the IR as those of dynamic
//! allocations are. It fails to a stub after the function, which runs with no frame.

use super::pseudo::{flush, leave};
use crate::assembler::Assembler;
use crate::error::Result;
use crate::ir::traps::{Base, GlobalValue, StackLimit};
use crate::lower::pseudo::primitives;
use crate::mir::Reg;
use crate::target::{Encoder, Primitives};

/// The function's limit, unless it takes no stack.
#[inline]
fn limit_of(out: &Assembler<'_, '_>) -> Option<StackLimit> {
    out.frame
        .needs
        .attributes
        .stack_limit()
        .filter(|_| out.frame.whole_size() != 0)
}

/// Writes the start of the function: any room for a patch, any check, and then the target's prologue.
#[inline]
pub(crate) fn prologue(out: &mut Assembler<'_, '_>, target: &dyn Encoder) -> Result {
    if let count @ 1.. = out.frame.needs.attributes.extensions().patchable_nops {
        super::pseudo::patchable_entry(out, target, count)?;
    }
    if let Some(limit) = limit_of(out) {
        let steps = primitives(target)?;
        let overflow = out.new_label()?;
        out.pseudo()?.overflow = overflow;
        steps.entry_pad(out);
        let lowest = compute(out, steps, limit.lowest, steps.conventions().scratch)?;
        steps.check_stack(out, lowest, out.frame.whole_size(), overflow)?;
    }
    target.prologue(out)
}

/// Writes the stub that the check fails to, if there is a check.
#[inline]
pub(crate) fn overflow_stub(out: &mut Assembler<'_, '_>, target: &dyn Encoder) -> Result {
    let Some(limit) = limit_of(out) else {
        return Ok(());
    };
    let steps = primitives(target)?;
    flush(out, target);
    let overflow = out.pseudo()?.overflow;
    out.bind(overflow);
    out.begin_frameless();
    if let Some(value) = out.frame.needs.attributes.trap_exit() {
        let [exit, code] = steps.conventions().arguments;
        let found = compute(out, steps, value, exit)?;
        if found != exit {
            steps.add(out, exit, found, 0);
        }
        steps.constant(out, code, limit.overflow.get());
        leave(out, steps);
    } else {
        out.faults_as(limit.overflow.get())?;
        target.trap(out);
        out.faults_as(0)?;
    }
    out.end_epilogue();
    Ok(())
}

/// The register that has `value`: its base, or else `spare`.
fn compute(
    out: &mut Assembler<'_, '_>,
    steps: &dyn Primitives,
    value: GlobalValue,
    spare: Reg,
) -> Result<Reg> {
    let base = match value.base {
        Base::Symbol(symbol) => steps.symbol_address(out, spare, symbol).map(|()| spare)?,
        Base::Pinned(register) => Reg(register.index()?),
        Base::Param(_) => return Err(crate::fault!(Internal, "a parameter has no register")),
    };
    match (value.is_loaded, value.offset) {
        (false, 0) => return Ok(base),
        (false, offset) => steps.add(out, spare, base, offset.into()),
        (true, offset) => steps.load(out, spare, base, offset.into()),
    }
    Ok(spare)
}
