//! Encodes the core's [pseudo-instructions](Pseudo), from a target's [`Primitives`].
//!
//! A catching call keeps in its [`TrapExit`] all that the function needs to find its frame, and the
//! address of the code that restores that. A trap jumps there. The call's return falls into the
//! same code, with zero for the trap's number.

use crate::assembler::Assembler;
use crate::ensure;
use crate::error::Result;
use crate::ir::Block;
use crate::ir::traps::TrapExit;
use crate::lower::pseudo::primitives;
use crate::mir::{MachineInst, Place, Pseudo, Reg, RegSet};
use crate::support::EXTENSIONS;
use crate::target::{Encoder, Primitives};

/// No target aligns its stack pointer to more by itself.
const STACK_ALIGNMENT: u32 = 16;

#[inline(never)]
pub(crate) fn encode(
    out: &mut Assembler<'_, '_>,
    target: &dyn Encoder,
    pseudo: Pseudo,
    inst: &MachineInst<'_>,
) -> Result {
    let steps = primitives(target)?;
    let immediate = inst.immediates.first().copied().unwrap_or(0);
    let copy = |out: &mut Assembler<'_, '_>, from, to| {
        let class = target.class_of(target.legality().word());
        target.copy(out, class, Place::Reg(from), Place::Reg(to))
    };
    if !matches!(
        pseudo,
        Pseudo::Bytes | Pseudo::ReadPinned | Pseudo::WritePinned
    ) {
        flush(out, target);
    }
    match pseudo {
        Pseudo::Bytes => {
            let words = &mut out.pseudo()?.words;
            inst.immediates
                .iter()
                .try_for_each(|&word| words.push(word).map(drop))?;
        }
        Pseudo::Raw => raw(out, target, inst, immediate as usize)?,
        Pseudo::ReadPinned => copy(out, Reg(immediate as u8), inst.reg(0))?,
        Pseudo::WritePinned => copy(out, inst.reg(0), Reg(immediate as u8))?,
        Pseudo::FaultsAs => out.faults_as(immediate)?,
        Pseudo::BeginCatch => begin_catch(out, target, steps)?,
        Pseudo::EndCatch => end_catch(out, target, steps)?,
        Pseudo::Leave => leave(out, steps),
        Pseudo::CallSite if inst.starts_call_site() => out.start_call_site(Block(immediate))?,
        Pseudo::CallSite if inst.ends_call_site() => out.end_call_site()?,
        Pseudo::CallSite | Pseudo::Landed => {}
        #[cfg(feature = "extensions")]
        Pseudo::FrameTop => steps.frame_top(out, inst.reg(0)),
        #[cfg(not(feature = "extensions"))]
        Pseudo::FrameTop => {}
        Pseudo::FrameAlignment => {
            let alignment = out.frame.needs.alignment.max(STACK_ALIGNMENT);
            steps.constant(out, inst.reg(0), alignment);
        }
    }
    Ok(())
}

/// Writes all that a scheduler holds back, and keeps what follows from being joined to it.
pub(super) fn flush(out: &mut Assembler<'_, '_>, target: &dyn Encoder) {
    if let Some(packets) = target.packets() {
        packets.flush(out);
    }
    out.seal();
}

fn raw(
    out: &mut Assembler<'_, '_>,
    target: &dyn Encoder,
    inst: &MachineInst<'_>,
    length: usize,
) -> Result {
    let named = RegSet::in_bank(0, inst.immediates[1]);
    let spares_frame = !named.overlaps(target.reserved(&out.frame.needs));
    if EXTENSIONS && let Some(&statement) = inst.immediates.get(2) {
        ensure!(
            spares_frame,
            Unsupported,
            "inline assembly takes a register that the function's frame needs, such as its frame or base pointer"
        );
        return out.leave_hole(statement, inst, length);
    }
    ensure!(
        spares_frame,
        Unsupported,
        "a raw instruction names a register that the function's frame needs"
    );
    for index in 0..length.div_ceil(4) {
        let word = out.pseudo()?.words.get(index).copied().unwrap_or(0);
        out.bytes(&word.to_le_bytes()[..(length - 4 * index).min(4)]);
    }
    out.pseudo()?.words.truncate(0);
    out.seal();
    Ok(())
}

/// The registers besides the stack pointer by which the function may find its frame, each with its
/// field of a [`TrapExit`].
fn frame_registers(
    out: &Assembler<'_, '_>,
    target: &dyn Encoder,
    steps: &dyn Primitives,
) -> impl Iterator<Item = (Reg, i32)> + use<> {
    let needs = &out.frame.needs;
    let frame_pointer = RegSet::single(steps.conventions().frame_pointer);
    let base_pointer = (target.reserved(needs) & target.registers().callee_saved) - frame_pointer;
    let frame_pointer = frame_pointer - needs.attributes.profile.reserved();
    let first = frame_pointer.map(|reg| (reg, TrapExit::FRAME_POINTER));
    first.chain(base_pointer.map(|reg| (reg, TrapExit::BASE_POINTER)))
}

fn begin_catch(
    out: &mut Assembler<'_, '_>,
    target: &dyn Encoder,
    steps: &dyn Primitives,
) -> Result {
    let conventions = steps.conventions();
    // Every other register is clobbered here, so the one for the code is free.
    let [exit, spare] = conventions.arguments;
    let resume = out.new_label()?;
    out.pseudo()?.resume = resume;
    for (reg, field) in frame_registers(out, target, steps) {
        steps.store(out, reg, exit, field);
    }
    steps.add(out, spare, conventions.stack_pointer, 0);
    steps.store(out, spare, exit, TrapExit::STACK_POINTER);
    steps.label_address(out, spare, resume);
    steps.store(out, spare, exit, TrapExit::RESUME);
    Ok(())
}

fn end_catch(out: &mut Assembler<'_, '_>, target: &dyn Encoder, steps: &dyn Primitives) -> Result {
    let conventions = steps.conventions();
    let [exit, _] = steps.conventions().arguments;
    let resume = out.pseudo()?.resume;
    out.bind(resume);
    steps.entry_pad(out);
    // The exit may lie on the stack that is given up, so the stack pointer moves last.
    steps.load(out, conventions.scratch, exit, TrapExit::STACK_POINTER);
    for (reg, field) in frame_registers(out, target, steps) {
        steps.load(out, reg, exit, field);
    }
    steps.add(out, conventions.stack_pointer, conventions.scratch, 0);
    out.seal();
    Ok(())
}

pub(super) fn leave(out: &mut Assembler<'_, '_>, steps: &dyn Primitives) {
    let [exit, _] = steps.conventions().arguments;
    steps.load(out, steps.conventions().scratch, exit, TrapExit::RESUME);
    steps.jump_to_scratch(out);
}

/// Writes so many of the shortest instruction that does nothing, after any landing pad.
pub(super) fn patchable_entry(
    out: &mut Assembler<'_, '_>,
    target: &dyn Encoder,
    count: u16,
) -> Result {
    let steps = primitives(target)?;
    steps.entry_pad(out);
    let nop = &mut [0; 4][..steps.conventions().granule.into()];
    target.pad(nop);
    (0..count).for_each(|_| out.bytes(nop));
    out.seal();
    Ok(())
}
