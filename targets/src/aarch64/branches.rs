//! Calls and returns, with the landing pads that a profile asks for.

use super::rules::asm;
use dagling_core::error::Result;
use dagling_core::lower::extensions::to_clear;
use dagling_core::mir::{Header, MachineInst, Reg, RegSet};
use dagling_core::{Profile, Referent};

use super::frame;
use super::registers::{FILE, GENERAL, SCRATCH, SECOND_SCRATCH, SP};
use super::relocate::relocation;
use super::writer::{Arrival, Writer};

impl Writer<'_, '_, '_> {
    /// A call, or a jump if it `is_tail`.
    pub fn branch_to(&mut self, target: Reg, is_tail: bool) {
        self.op(
            if is_tail { asm::BR } else { asm::BLR_REGISTER },
            8,
            &[target],
            0,
        );
    }

    pub fn branch_to_referent(&mut self, target: Referent, is_tail: bool) {
        // Static code in the large model has neither stubs nor a table.
        if self.out.frame.needs.avoids_stub(target) && !self.has(Profile::LARGE_MODEL) {
            self.load_cell(SCRATCH, relocation::GOT, target);
            return self.branch_to(SCRATCH, is_tail);
        }
        let (encoding, kind) = if is_tail {
            (asm::B, relocation::JUMP)
        } else {
            (asm::BL_DIRECT, relocation::CALL)
        };
        self.relocated(encoding.bits(), kind, target, 0);
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let popped = inst.popped_by_callee();
    if is_tail {
        frame::epilogue(writer, popped);
        clear_registers(writer, inst);
    }
    if inst.header.has(Header::HAS_ADDRESS) {
        writer.branch_to_referent(inst.direct_callee()?, is_tail);
    } else {
        writer.branch_to(inst.indirect_callee()?, is_tail);
    }
    writer.out.end_epilogue();
    // `longjmp` comes back by an indirect jump. Machine IR does not say which call is `setjmp`, so
    // each gets a pad.
    if writer.out.frame.needs.attributes.calls_returns_twice && !is_tail {
        writer.landing_pad(Arrival::Jump);
    }
    if popped != 0 && !is_tail {
        writer.add_constant(SP, SP, -(popped as i32));
    }
    Ok(())
}

/// Clears what the function asks to, after the epilogue of `exit`.
#[inline(always)]
fn clear_registers(writer: &mut Writer<'_, '_, '_>, exit: &MachineInst<'_>) {
    for reg in to_clear(
        &FILE,
        RegSet::of(&[SCRATCH, SECOND_SCRATCH]),
        &writer.out.frame.needs,
        exit,
    ) {
        match reg.bank() {
            GENERAL => writer.constant(reg, 0),
            _ => writer.op(asm::MOVI_ZERO, 16, &[reg], 0),
        }
    }
}

pub fn ret(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    frame::epilogue(writer, 0);
    clear_registers(writer, inst);
    writer.bare(asm::RET_LR);
    writer.out.end_epilogue();
}
