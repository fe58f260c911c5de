//! Turns the IR's operations on named registers and on traps into
//! [pseudo-instructions](crate::mir::Pseudo), for both tiers.
//!
//! Every operand is fixed to its register, or free to be in any. A clobbered register is a fixed
//! result that nothing reads. So the allocators need to know nothing of these instructions.

mod statements;

use super::calls::ParamPlan;
use crate::error::{Fault, Result};
use crate::ir::raw::RawRecord;
use crate::ir::raw::Register;
use crate::ir::traps::Base;
use crate::ir::{Function, Inst, Opcode, Profile, Type};
use crate::mir::{
    Draft, FrameNeeds, Header, Location, Operand, Pseudo, Reg, RegClass, RegSet, Role, VReg,
};
use crate::support::{EXTENSIONS, TRAPS, UNWINDS};
use crate::target::legality::Legality;
use crate::target::{Isa, Primitives, debug_info};
use crate::{ensure, fault};

pub(crate) const TOO_FEW_FOR_ASSEMBLY: Fault = fault!(
    Unsupported,
    "inline assembly needs more registers than there are"
);
const UNPINNED: Fault = fault!(
    Invalid,
    "a pinned register is not reserved by the target's profile"
);
/// The words of code that one [`Pseudo::Bytes`] holds.
const WORDS_AT_ONCE: usize = 6;

/// What a tier gives to [`write`].
pub trait Tier {
    /// The register of the operand at `position`.
    fn input(&mut self, position: usize) -> VReg;

    /// The register for the result at `position`, of the type that [`held_as`] gives.
    fn output(&mut self, position: usize) -> VReg;

    fn unread(&mut self, class: RegClass) -> Result<VReg>;

    fn push(&mut self, draft: &mut Draft) -> Result;

    fn needs(&mut self) -> &mut FrameNeeds;
}

pub fn primitives(target: &dyn Isa) -> Result<&dyn Primitives> {
    target.primitives().ok_or(fault!(
        Unsupported,
        "trap codes, stack limits and named registers need a target with registers"
    ))
}

/// The type in which a result of `ty` comes. Nothing is known of the rest of a register that holds
/// a narrow integer, so that is the whole word, which the tier truncates.
pub fn held_as(legality: &Legality, ty: Type) -> Type {
    let ty = ty.without_pointers(legality.word());
    if ty.is_scalar_int() && ty.bits() < legality.word().bits() {
        legality.word()
    } else {
        ty
    }
}

/// Fails unless each operand and result of `inst` takes one register.
pub fn check_types(function: &Function<'_>, legality: &Legality, inst: &Inst) -> Result {
    let operands = function
        .operands(inst)
        .iter()
        .map(|&value| function.type_of(value));
    let results = (0..).map_while(|position| function.result_type(inst, position));
    ensure!(
        operands
            .chain(results)
            .all(|ty| legality.is_legal_type(held_as(legality, ty))),
        Unsupported,
        "a raw instruction has an operand that no one register holds"
    );
    Ok(())
}

/// Writes the instructions for `inst`, in their order.
pub fn write(
    function: &Function<'_>,
    target: &dyn Isa,
    inst: &Inst,
    tier: &mut dyn Tier,
) -> Result {
    let granule = primitives(target)?.conventions().granule;
    let profile = target.legality().profile;
    let draft = &mut Draft::new(Header::ENTRY);
    match inst.opcode() {
        Opcode::Raw => {
            let record = function.raw_record(inst);
            let statement = record.as_statement();
            let bytes =
                statement.map_or(record.byte_count(), |statement| statement.bytes() as usize);
            ensure!(
                bytes.is_multiple_of(granule.into()),
                Invalid,
                "a raw instruction's bytes are not whole instructions"
            );
            if let Some(statement) = statement {
                statements::write(function, target, (inst, statement), draft, tier)?;
            } else {
                push_bytes(record, draft, tier)?;
                raw(function, target, inst, draft, tier)?;
            }
        }
        Opcode::ReadPinned | Opcode::WritePinned => {
            ensure_pinned(profile, inst.detail() as u8)?;
            if inst.opcode() == Opcode::ReadPinned {
                draft.restart(Pseudo::ReadPinned.header());
                draft.operand(Operand::new(Role::Def, tier.output(0)));
            } else {
                draft.restart(Pseudo::WritePinned.header());
                draft.operand(Operand::new(Role::Use, tier.input(0)));
            }
            draft.immediate(inst.detail());
        }
        Opcode::FaultsAs => {
            draft.restart(Pseudo::FaultsAs.header());
            draft.immediate(inst.detail());
        }
        Opcode::FrameAlignment => {
            draft.restart(Pseudo::FrameAlignment.header());
            draft.operand(Operand::new(Role::Def, tier.output(0)));
        }
        Opcode::FrameTop if EXTENSIONS => {
            draft.restart(Pseudo::FrameTop.header());
            draft.operand(Operand::new(Role::Def, tier.output(0)));
        }
        Opcode::LandingPad if UNWINDS => {
            let info = debug_info(target).ok_or(fault!(Internal, "a target cannot unwind"))?;
            draft.restart(Pseudo::Landed.header());
            for (position, &reg) in info.conventions().exception.iter().enumerate() {
                draft.operand(Operand::new(Role::Def, tier.output(position)).fixed(reg));
            }
        }
        _ => through_exit(function, target, inst, draft, tier)?,
    }
    tier.push(draft)
}

fn ensure_pinned(profile: Profile, index: u8) -> Result {
    if profile.reserved().contains(Reg(index)) {
        Ok(())
    } else {
        Err(UNPINNED)
    }
}

fn push_bytes(record: RawRecord<'_>, draft: &mut Draft, tier: &mut dyn Tier) -> Result {
    let words = record.byte_count().div_ceil(4);
    for first in (0..words).step_by(WORDS_AT_ONCE) {
        draft.restart(Pseudo::Bytes.header());
        (first..words.min(first + WORDS_AT_ONCE))
            .for_each(|index| draft.immediate(record.code_word(index)));
        tier.push(draft)?;
    }
    Ok(())
}

fn raw(
    function: &Function<'_>,
    target: &dyn Isa,
    inst: &Inst,
    draft: &mut Draft,
    tier: &mut dyn Tier,
) -> Result {
    let record = function.raw_record(inst);
    let file = target.registers();
    // Adds the registers that a `ty` fills from `reg` on to those that are `taken`.
    let claim = |taken: &mut RegSet, reg: Reg, ty: Type| {
        let class = file.class(target.class_of(held_as(target.legality(), ty)));
        ensure!(
            class.places(file.allocatable).contains(reg),
            Invalid,
            "a raw instruction has an operand in a register that cannot hold it"
        );
        ensure!(
            !taken.overlaps(class.units(reg)),
            Invalid,
            "a raw instruction has two operands in one register"
        );
        *taken |= class.units(reg);
        Ok(())
    };

    draft.restart(
        Pseudo::Raw
            .header()
            .with(if record.calls() { Header::CALLS } else { 0 }),
    );
    let mut written = RegSet::EMPTY;
    for (position, (index, ty)) in record.outputs().enumerate() {
        claim(&mut written, Reg(index), ty)?;
        draft.operand(Operand::new(Role::Def, tier.output(position)).fixed(Reg(index)));
    }
    let bits = record.clobbers();
    let mut clobbered = RegSet::in_bank(0, bits as u32) | RegSet::in_bank(1, (bits >> 32) as u32);
    ensure!(
        clobbered - file.allocatable == RegSet::EMPTY,
        Invalid,
        "a raw instruction clobbers a register that is not allocated"
    );
    if record.calls() {
        clobbered = clobbered & (file.callee_saved | target.legality().profile.reserved());
    }
    clobber(target, clobbered - written, draft, tier)?;
    let mut read = RegSet::EMPTY;
    for (position, (index, &value)) in record.inputs().zip(function.operands(inst)).enumerate() {
        claim(&mut read, Reg(index), function.type_of(value))?;
        draft.operand(Operand::new(Role::Use, tier.input(position)).fixed(Reg(index)));
    }
    ensure!(
        !draft.has_overflowed(),
        Limit,
        "a raw instruction passes the limit of 31 registers"
    );
    draft.immediate(record.byte_count() as u32);
    draft.immediate((written | clobbered | read).numbers(0));
    Ok(())
}

fn clobber(target: &dyn Isa, registers: RegSet, draft: &mut Draft, tier: &mut dyn Tier) -> Result {
    for reg in registers {
        // The first class of a bank is its narrowest, and no pair.
        let mut classes = target.registers().classes.iter();
        let class = classes.position(|class| usize::from(class.bank) == reg.bank());
        let unread = tier.unread(RegClass(class.unwrap_or(0) as u8))?;
        draft.operand(Operand::new(Role::Def, unread).fixed(reg));
    }
    Ok(())
}

/// A `BeginCatch`, an `EndCatch` or a `Leave`.
///
/// A trap arrives at an `EndCatch` with anything in the registers, and without having run the code
/// before it. So the `BeginCatch` clobbers every register, which has all values saved by then. The
/// `EndCatch` does too, which has them loaded again afterwards.
fn through_exit(
    function: &Function<'_>,
    target: &dyn Isa,
    inst: &Inst,
    draft: &mut Draft,
    tier: &mut dyn Tier,
) -> Result {
    let profile = target.legality().profile;
    let arguments = primitives(target)?.conventions().arguments;
    check_leaving(profile)?;
    let pseudo = match inst.opcode() {
        Opcode::BeginCatch => Pseudo::BeginCatch,
        Opcode::EndCatch => Pseudo::EndCatch,
        _ => Pseudo::Leave,
    };
    if pseudo == Pseudo::Leave {
        draft.restart(pseudo.header());
    } else {
        draft.restart(pseudo.header().with(Header::CALLS));
        if pseudo == Pseudo::EndCatch {
            draft.operand(Operand::new(Role::Def, tier.output(0)).fixed(arguments[1]));
        }
        let file = target.registers();
        let saved = file.callee_saved & file.allocatable;
        clobber(
            target,
            saved - super::registers::forbidden(profile),
            draft,
            tier,
        )?;
    }
    for (position, &reg) in arguments
        .iter()
        .enumerate()
        .take(function.operands(inst).len())
    {
        draft.operand(Operand::new(Role::Use, tier.input(position)).fixed(reg));
    }
    Ok(())
}

fn check_leaving(profile: Profile) -> Result {
    ensure!(
        !profile.has(Profile::SHADOW_STACK),
        Unsupported,
        "a trap that leaves to the host would fault on a shadow stack"
    );
    Ok(())
}

/// Checks the global values of `function`, and has those of a parameter name the register that it
/// arrives in. From then on they hold only before the prologue, so this comes after their uses in
/// the body are expanded.
#[inline]
pub(crate) fn settle_global_values(function: &mut Function<'_>, target: &dyn Isa) -> Result {
    if !TRAPS {
        return Ok(());
    }
    let mut attributes = function.attributes;
    if attributes.trap_exit().is_some() {
        check_leaving(attributes.profile)?;
    }
    for value in attributes.global_values().into_iter().flatten() {
        primitives(target)?;
        match value.base {
            Base::Param(position) => {
                value.base = Base::Pinned(arrival(function, target, position.into())?)
            }
            Base::Pinned(register) => ensure_pinned(target.legality().profile, register.index()?)?,
            Base::Symbol(_) => {}
        }
    }
    function.attributes = attributes;
    Ok(())
}

/// The register in which the parameter at `position` arrives.
fn arrival(function: &Function<'_>, target: &dyn Isa, position: usize) -> Result<Register> {
    let signature = function.signature();
    let mut plan = ParamPlan::past_result_pointer(target, &signature)?;
    while let Some((part, location)) = plan.next(signature.params)? {
        if let (true, Location::Reg(reg)) = (part.param == position, location) {
            return Ok(Register::general(reg.number()));
        }
    }
    Err(fault!(
        Unsupported,
        "the parameter of a stack limit or a trap exit does not arrive in a register"
    ))
}
