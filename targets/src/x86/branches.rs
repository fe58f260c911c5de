//! Calls, returns and computed jumps, with the landing pads and thunks that a profile asks for.

use super::relocate::relocation;
use super::rules::asm;
use dagling_core::error::Result;
use dagling_core::ir::{Cleared, ConventionKind};
use dagling_core::lower::extensions::to_clear;
use dagling_core::mir::{Address, Anchor, Header, MachineInst, Reg, RegSet};
use dagling_core::{Opcode, Profile, Referent, Runtime};

use super::encoding::{Encoding, prefix};
use super::registers::{FILE, GENERAL, R10, R11, RAX, RSP};
use super::writer::{Rm, Writer};
use super::{frame, interrupts};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Branch {
    Call,
    Jump,
}

impl Branch {
    fn direct(self) -> Encoding {
        if self == Self::Call {
            asm::CALL_DIRECT
        } else {
            asm::JMP
        }
    }

    fn indirect(self) -> Encoding {
        if self == Self::Call {
            asm::CALL_RM
        } else {
            asm::JMP_RM
        }
    }
}

/// The `rm` field that makes `endbr` the form for 64 bits.
const ENDBR_64: Reg = Reg(2);

/// The lengths of the three parts of a [retpoline](Writer::retpoline).
const CALL_BYTES: i32 = 5;
const CAPTURE_BYTES: i32 = 7;
const RETURN_BYTES: i32 = 5;
const RETPOLINE_BYTES: i32 = CALL_BYTES + CAPTURE_BYTES + RETURN_BYTES;

impl Writer<'_, '_, '_> {
    pub fn landing_pad(&mut self) {
        if self.has(Profile::LANDING_PADS) {
            self.op_with(asm::ENDBR, 4, ENDBR_64, 0);
        }
    }

    /// With a retpoline, this overwrites `r11` and what lies below the stack pointer.
    pub fn branch_to(&mut self, target: Rm, branch: Branch) {
        if !self.has(Profile::RETPOLINES) {
            return self.op_with(branch.indirect(), 8, target, 0);
        }
        if !matches!(target, Rm::Reg(R11)) {
            self.mov(8, R11, target);
        }
        if self.has(Profile::EXTERNAL_RETPOLINE) {
            if self.has(Profile::THUNK_PREFIX) {
                self.out.byte(prefix::CS);
            }
            self.branch_directly(
                Referent::Runtime(Runtime::untyped(Opcode::IndirectJump)),
                branch,
            );
        } else if branch == Branch::Jump {
            self.retpoline();
        } else {
            // Jumps over the retpoline, and calls back to it.
            self.op_immediate(asm::JMP_SHORT, RETPOLINE_BYTES);
            self.out.stack_lowered(8, 0);
            self.retpoline();
            self.out.stack_lowered(-8, 0);
            self.op_immediate(asm::CALL_DIRECT, -CALL_BYTES - RETPOLINE_BYTES);
        }
    }

    /// Jumps to `r11` by a return. The processor predicts that the return goes back behind the
    /// call, where a loop captures its speculation.
    fn retpoline(&mut self) {
        self.op_immediate(asm::CALL_DIRECT, CAPTURE_BYTES);

        self.opcode(asm::PAUSE);
        self.op_with(asm::LFENCE, 4, Reg(0), 0);
        self.op_immediate(asm::JMP_SHORT, -CAPTURE_BYTES);

        self.store(8, Rm::at(RSP, 0), R11);
        self.opcode(asm::RET_NEAR);
        self.out.stack_lowered(8, RETURN_BYTES as u32);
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
            self.rip_relative(asm::LOAD, R11);
            self.relocated(relocation::REX_GOT_PC_RELAXABLE, target, -4);
            self.branch_to(R11.into(), branch);
        } else {
            self.branch_through_table(target, branch);
        }
    }

    /// `call [rip + cell]`, or such a jump.
    pub fn branch_through_table(&mut self, target: Referent, branch: Branch) {
        self.rip_relative(branch.indirect(), Reg(0));
        self.relocated(relocation::GOT_PC_RELAXABLE, target, -4);
    }

    pub fn branch_directly(&mut self, target: Referent, branch: Branch) {
        self.out.byte(branch.direct().opcode);
        self.relocated(relocation::PLT32, target, -4);
    }

    /// Dirty upper halves of vector registers would slow down SSE code, unless they carry values.
    fn leave_wide_vectors(&mut self, inst: &MachineInst<'_>, convention: ConventionKind) {
        let carries_values = inst.header.bytes() >= 32 || convention.preserves_all();
        if self.out.frame.widest_class == 32 && !carries_values {
            self.op_immediate(asm::VZEROUPPER, 0);
        }
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let branch = if is_tail { Branch::Jump } else { Branch::Call };
    let popped = inst.popped_by_callee();
    if is_tail {
        let kind = inst.header.convention();
        frame::epilogue(writer, kind.is_handler());
        let scratch = if kind.is_swift() { R10 } else { RAX };
        frame::pop_arguments(writer, writer.out.frame.shift_for(popped), scratch);
        if kind.is_handler() {
            // It gets no return address.
            let top = Address {
                base: Some(RSP),
                index: Some(R10),
                ..Address::at(Anchor::None, 8)
            };
            writer.lea(8, RSP, Rm::Memory(top));
        }
        clear_registers(writer, inst);
    }
    writer.leave_wide_vectors(inst, inst.header.convention());
    if !inst.header.has(Header::HAS_ADDRESS) {
        writer.branch_to(inst.indirect_callee()?.into(), branch);
    } else {
        writer.branch_to_referent(inst.direct_callee()?, branch);
    }
    writer.out.end_epilogue();
    // `longjmp` comes back by an indirect jump. Machine IR does not say which call is `setjmp`, so
    // each gets a pad.
    if writer.out.frame.needs.attributes.calls_returns_twice && !is_tail {
        writer.landing_pad();
    }
    if popped != 0 && !is_tail {
        writer.add_imm(8, RSP, -(popped as i32));
    }
    Ok(())
}

pub fn ret(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>) {
    frame::epilogue(writer, false);
    let conventions = writer.out.frame.needs.attributes.conventions();
    writer.leave_wide_vectors(inst, conventions.own);
    clear_registers(writer, inst);
    if interrupts::leave_handler(writer) {
        return writer.out.end_epilogue();
    }
    let popped = writer.out.frame.shift_for(0);
    let has_thunk = writer.has(Profile::RETURN_THUNK);
    if let (Ok(popped @ 1..), false) = (u16::try_from(popped), has_thunk) {
        writer.opcode(asm::RET_POPPING);
        writer.out.bytes(&popped.to_le_bytes());
        return writer.out.end_epilogue();
    }
    frame::pop_arguments(writer, popped, R11);
    if has_thunk {
        writer.branch_directly(
            Referent::Runtime(Runtime::untyped(Opcode::Return)),
            Branch::Jump,
        );
    } else {
        writer.opcode(asm::RET_NEAR);
    }
    writer.out.end_epilogue();
}

/// Clears what the function asks to, after the epilogue of `exit`.
#[inline(always)]
fn clear_registers(writer: &mut Writer<'_, '_, '_>, exit: &MachineInst<'_>) {
    let needs = &writer.out.frame.needs;
    let attributes = needs.attributes;
    for reg in to_clear(&FILE, RegSet::EMPTY, needs, exit) {
        match reg.bank() == usize::from(GENERAL) {
            true => writer.op(asm::XOR, 4, reg, reg),
            false => writer.op(asm::XORP, 16, reg, reg),
        }
    }
    // A value that was popped from the x87 stack stays in its register. Six pushes leave room for any
    // results, and the x87 is used only briefly, so never deeper than that.
    if attributes.extensions().cleared == Cleared::All
        && !attributes.profile.has(Profile::GENERAL_REGISTERS)
    {
        // Here `rm` is a part of the opcode.
        for (encoding, rm) in [(asm::FLDZ, Reg(6)), (asm::FSTP_TOP, Reg(0))] {
            (0..6).for_each(|_| writer.op(encoding, 4, rm, rm));
        }
    }
}
