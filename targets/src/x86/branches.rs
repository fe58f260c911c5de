//! Calls, returns and computed jumps, with the landing pads and thunks that a profile asks for.

use dagling_core::error::Result;
use dagling_core::mir::{Header, MachineInst};
use dagling_core::{Opcode, Profile, Referent, Runtime};

use super::encoding::plain;
use super::frame;
use super::modrm::{Rm, Writer, relocation};
use super::registers::R11;
use super::sequences::MOVE;

/// Each is the opcode of its direct form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    Call = 0xE8,
    Jump = 0xE9,
}

const RETURN: u8 = 0xC3;
const CODE_SEGMENT: u8 = 0x2E;
const END_BRANCH: [u8; 4] = [0xF3, 0x0F, 0x1E, 0xFA];

/// Jumps to `r11` by a return, whose prediction leads into a loop.
#[rustfmt::skip]
const RETPOLINE: [u8; 17] = [
    0xE8, 7, 0, 0, 0,                         //    call 2f
    0xF3, 0x90, 0x0F, 0xAE, 0xE8, 0xEB, 0xF9, // 1: pause; lfence; jmp 1b
    0x4C, 0x89, 0x1C, 0x24, RETURN,           // 2: mov [rsp], r11; ret
];

/// Its bytes from the target of its call on.
const AFTER_CALL: u32 = 5;

impl Writer<'_, '_, '_> {
    pub fn landing_pad(&mut self) {
        if self.has(Profile::LANDING_PADS) {
            self.out.bytes(&END_BRANCH);
        }
    }

    /// With a retpoline, this overwrites `r11` and what lies below the stack pointer.
    pub fn branch_to(&mut self, target: Rm, branch: Branch) {
        if !self.has(Profile::RETPOLINES) {
            return self.op_with(plain(0xFF).digit(if branch == Branch::Jump { 4 } else { 2 }), 8, target, 0);
        }
        if !matches!(target, Rm::Reg(R11)) {
            self.op(MOVE, 8, R11, target);
        }
        if self.has(Profile::EXTERNAL_RETPOLINE) {
            if self.has(Profile::THUNK_PREFIX) {
                self.out.byte(CODE_SEGMENT);
            }
            self.branch_directly(Referent::Runtime(Runtime::untyped(Opcode::IndirectJump)), branch);
        } else if branch == Branch::Jump {
            self.retpoline();
        } else {
            // Jumps over the retpoline, and calls back to it.
            self.out.bytes(&[0xEB, RETPOLINE.len() as u8]);
            self.out.stack_lowered(8, 0);
            self.retpoline();
            self.out.stack_lowered(-8, 0);
            self.out.byte(Branch::Call as u8);
            self.out.bytes(&(-5 - RETPOLINE.len() as i32).to_le_bytes());
        }
    }

    fn retpoline(&mut self) {
        self.out.bytes(&RETPOLINE);
        self.out.stack_lowered(8, AFTER_CALL);
        self.out.stack_lowered(-8, 0);
    }

    /// In the large model or with a retpoline, this overwrites `r11`.
    pub fn branch_to_referent(&mut self, target: Referent, branch: Branch) {
        // A static kernel has neither stubs nor a table.
        let is_static_kernel = self.has(Profile::KERNEL_MODEL) && self.is_static();
        if self.has(Profile::LARGE_MODEL) {
            self.far_address(R11, target);
            self.branch_to(R11.into(), branch);
        } else if !self.out.frame.needs.avoids_stub(target) || is_static_kernel {
            self.branch_directly(target, branch);
        } else if self.has(Profile::RETPOLINES) {
            self.relative_to_next(MOVE.opcode, R11);
            self.relocated(relocation::REX_GOT_PC_RELAXABLE, target, -4);
            self.branch_to(R11.into(), branch);
        } else {
            self.branch_through_table(target, branch);
        }
    }

    /// `call [rip + cell]`, or such a jump.
    pub fn branch_through_table(&mut self, target: Referent, branch: Branch) {
        self.out.bytes(&[0xFF, if branch == Branch::Jump { 0x25 } else { 0x15 }]);
        self.relocated(relocation::GOT_PC_RELAXABLE, target, -4);
    }

    pub fn branch_directly(&mut self, target: Referent, branch: Branch) {
        self.out.byte(branch as u8);
        self.relocated(relocation::PLT32, target, -4);
    }

    /// Dirty upper halves of vector registers would slow down SSE code, unless they carry values.
    fn leave_wide_vectors(&mut self, inst: &MachineInst<'_>) {
        if self.out.frame.widest_class == 32 && inst.header.bytes() < 32 {
            self.out.bytes(&[0xC5, 0xF8, 0x77]);
        }
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let branch = if is_tail { Branch::Jump } else { Branch::Call };
    if is_tail {
        frame::epilogue(writer);
    }
    writer.leave_wide_vectors(inst);
    if !inst.header.has(Header::HAS_ADDRESS) {
        writer.branch_to(inst.indirect_callee()?.into(), branch);
    } else {
        writer.branch_to_referent(inst.direct_callee()?, branch);
    }
    writer.out.end_epilogue();
    // A second return comes by a jump, and machine IR does not say which call has one.
    if writer.out.frame.needs.attributes.calls_returns_twice && !is_tail {
        writer.landing_pad();
    }
    Ok(())
}

pub fn ret(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    frame::epilogue(writer);
    writer.leave_wide_vectors(inst);
    if writer.has(Profile::RETURN_THUNK) {
        writer.branch_directly(Referent::Runtime(Runtime::untyped(Opcode::Return)), Branch::Jump);
    } else {
        writer.out.byte(RETURN);
    }
    writer.out.end_epilogue();
}
