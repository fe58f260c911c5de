//! Checks a function's [extensions](crate::ir::Extensions) against its target, and works out what they
//! ask of its frame and its returns.

use super::registers::forbidden;
use crate::ensure;
use crate::error::Result;
use crate::ir::{Cleared, Function, Interrupt};
use crate::mir::{FrameNeeds, MachineInst, RegSet, RegisterFile};
use crate::support::EXTENSIONS;
use crate::target::{Isa, Offered};

#[inline(always)]
pub(crate) fn prepare(function: &mut Function<'_>, target: &dyn Isa) -> Result {
    if !EXTENSIONS {
        return Ok(());
    }
    if function.attributes.extensions().has_wide_statement {
        function.find_read_outputs()?;
    }
    check(function, target)
}

fn check(function: &Function<'_>, target: &dyn Isa) -> Result {
    let offered = target
        .primitives()
        .map_or(Offered::NOTHING, |steps| steps.offered());
    let asked = function.attributes.extensions();
    ensure!(
        asked.cleared == Cleared::None || offered.clears_registers,
        Unsupported,
        "`zero-call-used-regs` is supported only on x86-64 and AArch64"
    );
    ensure!(
        asked.patchable_nops == 0 || offered.has_patchable_entries,
        Unsupported,
        "a patchable entry is not supported on this target"
    );
    let is_offered = |interrupt| match interrupt {
        Interrupt::X86 { .. } => offered.has_x86_conventions,
        Interrupt::Machine | Interrupt::Supervisor => offered.has_privilege_modes,
    };
    ensure!(
        asked.interrupt.is_none_or(is_offered),
        Unsupported,
        "the target has no such kind of interrupt handler"
    );
    for (position, signature) in function.signatures().enumerate() {
        let kind = signature.convention.kind();
        if kind.is_interrupt() {
            ensure!(
                position == 0,
                Invalid,
                "an interrupt handler cannot be called"
            );
            ensure!(
                asked.interrupt.is_some()
                    && signature.results.is_empty()
                    && signature.fixed_params.is_none(),
                Invalid,
                "an interrupt handler has a result, or parameters that the processor does not pass"
            );
        } else if kind.is_windows() || kind.preserves_everything() {
            ensure!(
                offered.has_x86_conventions,
                Unsupported,
                "this calling convention is supported only on x86-64"
            );
        }
    }
    Ok(())
}

/// The alignment that the frame of `function` has before any of its slots counts. A frame realigns the
/// stack only for more than the ABI promises, so that is how one is made to.
#[inline(always)]
pub(crate) fn least_alignment(function: &Function<'_>, target: &dyn Isa) -> u32 {
    match function.attributes.extensions().stack_alignment {
        0 => 0,
        asked => asked.max(2 * u32::from(target.abi().stack_alignment)),
    }
}

/// The registers to clear at `exit`, which is a return or a tail call. Of those that a call may change,
/// it takes the `scratch` registers too, and leaves what `exit` passes on.
#[inline(always)]
pub fn to_clear(
    file: &RegisterFile,
    scratch: RegSet,
    needs: &FrameNeeds,
    exit: &MachineInst<'_>,
) -> RegSet {
    let attributes = &needs.attributes;
    let banks = match attributes.extensions().cleared {
        Cleared::None => return RegSet::EMPTY,
        Cleared::General => RegSet::in_bank(0, u32::MAX),
        Cleared::All => RegSet::ALL,
    };
    let passed = exit.operands().fold(RegSet::EMPTY, |set, operand| {
        set | RegSet::single(operand.reg())
    });
    let preserved = file.preserved(attributes.conventions().own).registers;
    ((file.allocatable | scratch) & banks) - preserved - passed - forbidden(attributes.profile)
}
