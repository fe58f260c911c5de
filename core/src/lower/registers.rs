//! Which registers a function may use, given its frame and its profile.

use crate::fault;
use crate::ir::{Error, Phase, Profile};
use crate::mir::{ClassData, FrameNeeds, Reg, RegSet};
use crate::options::Options;
use crate::support::{EXTENSIONS, INSPECTS};
use crate::target::Encoder;

/// The registers that neither the frame nor the profile keeps for itself.
pub fn usable(target: &dyn Encoder, needs: &FrameNeeds) -> RegSet {
    // RISC-V's register for a static chain is not handed out in other functions.
    let purposeful =
        RegSet::in_bank(0, needs.attributes.conventions().purposeful).only_if(EXTENSIONS);
    (target.registers().allocatable | purposeful)
        - target.reserved(needs)
        - needs.attributes.profile.reserved()
}

/// Those of the `usable` registers that are handed out: all, unless a test limits their number.
#[inline]
pub fn allocatable(target: &dyn Encoder, usable: RegSet, options: &Options<'_>) -> RegSet {
    let mut allocatable = usable;
    if !INSPECTS || options.register_limit == 0 {
        return allocatable;
    }
    for bank in 0..Reg::ALLOCATED_BANKS {
        // The limit counts pairs, where there are any.
        let mut classes = target.registers().classes.iter();
        let class = ClassData {
            bank: bank as u8,
            pair: classes.any(|class| class.pair && usize::from(class.bank) == bank),
            bytes: 0,
        };
        let mut surplus = usable.numbers(bank);
        // Alternating ends keeps some of both the caller-saved and the callee-saved registers.
        for taken in 0..options.register_limit {
            let left = class.fitting(RegSet::in_bank(bank, surplus));
            let number = if taken % 3 == 2 {
                left.checked_ilog2().unwrap_or(0)
            } else {
                left.trailing_zeros() % 32
            };
            surplus &= !class
                .units(Reg::new(class.bank, number as u8))
                .numbers(bank);
        }
        allocatable -= RegSet::in_bank(bank, surplus);
    }
    allocatable
}

/// The registers that `profile` keeps from every function.
#[inline]
pub fn forbidden(profile: Profile) -> RegSet {
    let vectors = RegSet::in_bank(1, u32::MAX).only_if(profile.has(Profile::GENERAL_REGISTERS));
    profile.reserved() | vectors
}

/// Fails if the profile keeps from the function a register that it has `written`, or that its frame
/// needs.
pub fn check_written(
    target: &dyn Encoder,
    needs: &FrameNeeds,
    written: RegSet,
) -> Result<(), Error> {
    let forbidden = forbidden(needs.attributes.profile);
    let Some(reg) = ((written | target.reserved(needs)) & forbidden).next() else {
        return Ok(());
    };
    let fault = fault!(
        Unsupported,
        "the function needs a register that is reserved"
    );
    Err(fault
        .during(Phase::Allocate)
        .about(target.registers().name(reg)))
}
