//! Checks a function's [extensions](crate::ir::Extensions) against its target, and works out what they
//! ask of its frame and its returns.

use super::calls::returns_in_memory;
use super::registers::forbidden;
use crate::ensure;
use crate::error::Result;
use crate::ir::{Cleared, Function, Interrupt, Purpose, Signature, Type};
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
    ensure!(
        asked.cleared == Cleared::None || !asked.returns_to_handler,
        Unsupported,
        "a function that calls `llvm.eh.return` cannot clear its registers"
    );
    for (position, signature) in function.signatures().enumerate() {
        let kind = signature.convention.kind();
        if kind.is_swift() || signature.has_purposes() {
            check_purposes(&signature, target, offered)?;
        }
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
        } else if kind.is_windows() || kind.preserves_everything() || kind.is_handler() {
            ensure!(
                offered.has_x86_conventions,
                Unsupported,
                "this calling convention is supported only on x86-64"
            );
        }
    }
    Ok(())
}

#[cold]
fn check_purposes(signature: &Signature<'_>, target: &dyn Isa, offered: Offered) -> Result {
    let count = |purpose| {
        signature
            .params
            .iter()
            .filter(|param| param.purpose() == Some(purpose))
            .count()
    };
    let [chains, contexts, async_contexts, errors] = [
        Purpose::StaticChain,
        Purpose::Context,
        Purpose::AsyncContext,
        Purpose::Error,
    ]
    .map(count);
    let is_swift = signature.convention.kind().is_swift() || contexts + async_contexts + errors > 0;
    ensure!(
        chains.max(contexts).max(async_contexts).max(errors) <= 1,
        Invalid,
        "two parameters have one purpose"
    );
    ensure!(
        chains == 0 || offered.purposes[Purpose::StaticChain as usize].is_some() && !is_swift,
        Unsupported,
        "`nest` is not supported on this target, or beside Swift's conventions"
    );
    if !is_swift {
        return Ok(());
    }
    ensure!(
        offered.purposes[Purpose::Error as usize].is_some(),
        Unsupported,
        "Swift's conventions are not supported on this target"
    );
    let has_long_double = signature
        .results
        .iter()
        .any(|result| result.ty() == Type::F80);
    ensure!(
        signature.fixed_params.is_none()
            && !has_long_double
            && (errors == 0 || !returns_in_memory(target, signature)?),
        Unsupported,
        "Swift's conventions take no variable arguments, no `x86_fp80` result, and no error beside results in memory"
    );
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
