//! The conventions that preserve other registers than C's, and the one whose callees pop.
//!
//! **Clobbers.** Each call names its convention in its header, and the target's register file says
//! what that preserves. A function saves what its own convention promises, if it writes that or
//! calls something that clobbers it.
//!
//! **Callees that pop.** A tail call's stack arguments end where those of its caller did, so
//! whoever returns at last leaves the stack pointer where the first caller expects it. If some tail
//! call has more of them than the function got, the prologue first *grows* the arguments' area:
//!
//! ```text
//! | the function's own arguments | growth | the ordinary frame ...      toward low addresses
//! | those of a tail call |<-shift-------->|
//! ```
//!
//! The ordinary frame takes the whole area for its incoming arguments. After the ordinary epilogue,
//! the target raises the stack pointer by the *shift*, which for a return is the whole area.

use super::calls::{ParamPlan, Part, ResultPlan, register_for, returns_in_memory};
use crate::ensure;
use crate::error::Result;
use crate::ir::{ConventionKind, ConventionNeeds, Function, Opcode, Profile, Signature, TailCall};
use crate::mir::{Anchor, ArgumentCursor, FrameNeeds, Location, RegSet, RegisterFile};
use crate::support::CONVENTIONS;
use crate::target::{Encoder, Isa};

/// The most growth that a function with stack probes may leave untouched.
const UNPROBED_GROWTH: u32 = 512;

/// Checks the conventions of `function` and of its calls, and notes what they ask of its frame.
#[inline(always)]
pub fn prepare(function: &mut Function<'_>, target: &dyn Isa) -> Result {
    if !CONVENTIONS {
        return Ok(());
    }
    let is_ordinary = |each: Signature<'_>| {
        each.convention.kind() == ConventionKind::Ordinary && !each.has_purposes()
    };
    let needs =
        if target.registers().conventions.is_none() || function.signatures().all(is_ordinary) {
            ConventionNeeds::default()
        } else {
            find_needs(function, target)?
        };
    function.attributes.set_conventions(needs);
    Ok(())
}

#[cold]
fn find_needs(function: &Function<'_>, target: &dyn Isa) -> Result<ConventionNeeds> {
    let own = function.signature();
    let mut needs = ConventionNeeds {
        own: own.convention.kind(),
        purposeful: purposeful(&own, target),
        ..ConventionNeeds::default()
    };
    let own_end = check(&own, target)?;
    let results = result_registers(&own, target)?;
    needs.result_registers = [results.numbers(0), results.numbers(1)];
    if needs.own.callee_pops() {
        needs.popped = target.abi().popped_bytes(&own_end);
    }
    for call in function.insts.iter() {
        if call.opcode() != Opcode::Call {
            continue;
        }
        let site = function.call_site(&call);
        let callee = function.signature_of(site);
        let kind = callee.convention.kind();
        function.region.burn(1 + callee.params.len())?;
        let end = check(&callee, target)?;
        needs.purposeful |= purposeful(&callee, target);
        needs.called |= u16::from(site.tail != TailCall::Required) << kind as u8;
        if site.tail != TailCall::Never && kind.callee_pops() && needs.own.callee_pops() {
            let excess = target.abi().popped_bytes(&end).saturating_sub(needs.popped);
            needs.growth = needs.growth.max(excess);
        }
    }
    ensure!(
        needs.growth == 0 || own_end.pushed_bytes == 0,
        Unsupported,
        "with a `byval` parameter in registers, a tail call cannot pass more on the stack"
    );
    ensure!(
        needs.growth <= UNPROBED_GROWTH || !function.attributes.probe_stack,
        Unsupported,
        "with stack probes, a tail call cannot pass over 512 bytes more than its caller got"
    );
    // The stack pointer is a part of the signature, and must be the same when that is checked.
    let profile = function.attributes.profile;
    ensure!(
        needs.growth == 0 || !profile.has(Profile::SIGNING) && !profile.has(Profile::SIGN_ALL),
        Unsupported,
        "with signed returns, a tail call cannot pass more on the stack than its caller got"
    );
    Ok(needs)
}

/// The numbers of the registers that hold those parameters of `signature` which have a purpose.
#[inline(always)]
fn purposeful(signature: &Signature<'_>, target: &dyn Isa) -> u32 {
    let registers = signature
        .params
        .iter()
        .filter_map(|&param| register_for(target, param));
    registers.fold(0, |numbers, reg| numbers | 1 << reg.number())
}

/// Fails if the convention of `signature` cannot have its parameters. Returns where they end.
fn check(signature: &Signature<'_>, target: &dyn Isa) -> Result<ArgumentCursor> {
    let kind = signature.convention.kind();
    ensure!(
        signature.fixed_params.is_none() || !kind.callee_pops() && !kind.preserves_none(),
        Unsupported,
        "a function in `tailcc` or `preserve_nonecc` cannot be variadic"
    );
    let is_overaligned = |(_, alignment)| alignment > u32::from(target.abi().stack_alignment);
    let mut copies = signature.params.iter().map(|param| param.copied_bytes());
    ensure!(
        !kind.callee_pops() || !copies.any(|copy| copy.is_some_and(is_overaligned)),
        Unsupported,
        "in `tailcc`, a `byval` parameter cannot be more aligned than the stack"
    );
    ParamPlan::past_result_pointer(target, signature)?.finish(signature.params)
}

/// The registers that a value of the legal type of `part` fills at `location`.
fn filled(target: &dyn Isa, part: Part, location: Location) -> RegSet {
    let class = target.registers().class(target.class_of(part.layout.part));
    match location {
        Location::Reg(reg) if class.pair => class.units(reg),
        Location::Reg(reg) => RegSet::single(reg),
        _ => RegSet::EMPTY,
    }
}

fn result_registers(signature: &Signature<'_>, target: &dyn Isa) -> Result<RegSet> {
    let mut registers = RegSet::EMPTY;
    if !returns_in_memory(target, signature)? {
        let mut plan = ResultPlan::of(target, signature, signature.results.len());
        while let Some((part, Some(location))) = plan.next(signature.results) {
            registers |= filled(target, part, location);
        }
    }
    Ok(registers)
}

/// Whether the conventions let `callee` take over the frame of a function with the signature `own`:
/// it must do all that the function has promised its caller.
#[cold]
pub(super) fn can_hand_over(
    own: &Signature<'_>,
    callee: &Signature<'_>,
    target: &dyn Isa,
) -> Result<bool> {
    let [own_kind, kind] = [own, callee].map(|each| each.convention.kind());
    let file = target.registers();
    let promised = file.preserved(own_kind).registers - result_registers(own, target)?;
    let mut disturbed = clobbers(file, own_kind, kind) | result_registers(callee, target)?;
    // The epilogue would restore a promised register that holds an argument.
    let mut plan = ParamPlan::past_result_pointer(target, callee)?;
    let has_hidden_pointer = returns_in_memory(target, callee)?;
    while let Some((part, location)) = plan.next(callee.params)? {
        disturbed |= filled(target, part, location);
    }
    let is_plain = !has_hidden_pointer && callee.fixed_params.is_none();
    // Some targets pass floats in other registers in the preserving conventions.
    let returns_alike = own.results.is_empty()
        || result_registers(own, target)? == result_registers(callee, target)?;
    Ok(own_kind.callee_pops() == kind.callee_pops()
        && returns_alike
        && (is_plain || !own_kind.preserves_more())
        && !promised.overlaps(disturbed))
}

/// The registers of which a callee of the kind `callee` keeps less than one of the kind `own` would.
fn clobbers(file: &RegisterFile, own: ConventionKind, callee: ConventionKind) -> RegSet {
    let kept = file.preserved(callee);
    (RegSet::ALL - kept.registers) | (kept.partly.0 - file.preserved(own).partly.0)
}

/// `callee`, for a direct call in a convention of this `kind`. The code that binds a stub lazily
/// keeps only the registers that an ordinary call needs, so other calls avoid the stub.
#[inline(always)]
pub fn reach(callee: Anchor, kind: ConventionKind) -> Anchor {
    match callee {
        Anchor::Symbol(symbol) if kind.preserves_more() || kind.preserves_none() => {
            Anchor::Symbol(symbol.without_stub())
        }
        _ => callee,
    }
}

/// The registers that no call of the function clobbers, of those that an ordinary one preserves.
#[inline(always)]
pub fn surviving_all_calls(file: &RegisterFile, needs: &ConventionNeeds) -> RegSet {
    let called = ConventionKind::ALL
        .iter()
        .copied()
        .filter(|&kind| needs.calls(kind));
    called.fold(RegSet::ALL, |set, kind| {
        set & file.preserved(kind).registers
    })
}

/// The registers that the function must leave as it found them.
#[inline(always)]
pub fn promised(file: &RegisterFile, needs: &ConventionNeeds) -> RegSet {
    let [general, others] = needs.result_registers;
    file.preserved(needs.own).registers - RegSet::in_bank(0, general) - RegSet::in_bank(1, others)
}

/// The registers that a function with these `needs` must save, if its own code has `written` those.
#[inline(always)]
pub fn saved_registers(
    target: &dyn Encoder,
    needs: &FrameNeeds,
    written: RegSet,
) -> Result<RegSet> {
    if needs.attributes.conventions() == ConventionNeeds::default() {
        Ok(written & target.registers().callee_saved)
    } else {
        saved_in_any_convention(target, needs, written)
    }
}

#[cold]
fn saved_in_any_convention(
    target: &dyn Encoder,
    needs: &FrameNeeds,
    written: RegSet,
) -> Result<RegSet> {
    let file = target.registers();
    let conventions = needs.attributes.conventions();
    let mut clobbered = RegSet::EMPTY;
    for &kind in ConventionKind::ALL {
        // Selection may add calls of the runtime.
        if conventions.calls(kind) || kind == ConventionKind::Ordinary && needs.makes_calls {
            clobbered |= clobbers(file, conventions.own, kind);
        }
    }
    // Those of the frame's own registers that calls preserve are its frame and base pointers, which
    // the target saves. The others are scratch registers.
    let reserved = target.reserved(needs);
    ensure!(
        reserved.numbers(0) & conventions.purposeful == 0,
        Unsupported,
        "the frame needs the register of a `nest` or a Swift parameter"
    );
    let promised = promised(file, &conventions);
    let pointers = reserved & file.callee_saved;
    ensure!(
        !pointers.overlaps(clobbered | (written - promised)),
        Unsupported,
        "`preserve_nonecc` takes the base pointer that a realigned frame with dynamic slots needs"
    );
    let changed = written | (clobbered & file.allocatable) | (reserved - pointers);
    Ok((changed - super::registers::forbidden(needs.attributes.profile)) & promised)
}
