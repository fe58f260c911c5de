//! The address of a thread-local variable, and the guard of stack protectors.
//!
//! Each sequence has exactly the instructions that the ABI gives, because linkers recognize them
//! and rewrite them in place to a faster model.

use super::relocate::relocation;
use super::rules::asm;
use crate::shared::indexed;
use dagling_core::error::Result;
use dagling_core::ir::{GuardBase, ThreadLocalModel};
use dagling_core::mir::Reg;
use dagling_core::{Referent, fault};

use super::encoding::field;
use super::memory::Transfer;
use super::registers::{SCRATCH, X0, x};
use super::writer::{LOAD_CELL, Writer};

impl Writer<'_, '_, '_> {
    /// In the dynamic models this is a call, and `reg` is `x0`.
    pub fn thread_local(&mut self, reg: Reg, model: ThreadLocalModel, variable: Referent) {
        match model {
            ThreadLocalModel::GeneralDynamic | ThreadLocalModel::LocalDynamic => {
                self.call_descriptor(variable)
            }
            ThreadLocalModel::InitialExec => {
                self.load_cell(reg, relocation::THREAD_OFFSET_GOT, variable)
            }
            ThreadLocalModel::LocalExec => {
                let add = asm::ADD_IMM.word(8, [reg, reg].into_iter());
                let [upper, lower] = relocation::THREAD_OFFSET;
                self.op(asm::MRS_THREAD, 8, &[reg], 0);
                self.relocated(add | field::LSL_12, upper, variable, 0);
                return self.relocated(add, lower, variable, 0);
            }
        }
        self.op(asm::MRS_THREAD, 8, &[SCRATCH], 0);
        self.op(asm::ADD, 8, &[reg, reg, SCRATCH], 0);
    }

    /// Leaves the variable's offset from the thread pointer in `x0`. The descriptor starts with the
    /// function to call.
    fn call_descriptor(&mut self, variable: Referent) {
        let function = x(1);
        let kinds = [relocation::DESCRIPTOR_PAGE, relocation::DESCRIPTOR_LOAD];
        self.paged(
            X0,
            LOAD_CELL.word(8, [function].into_iter()),
            kinds,
            variable,
            0,
        );
        self.relocated(
            asm::ADD_IMM.word(8, [X0, X0].into_iter()),
            relocation::DESCRIPTOR_ADD,
            variable,
            0,
        );
        self.relocated(
            asm::BLR_REGISTER.word(8, [function].into_iter()),
            relocation::DESCRIPTOR_CALL,
            variable,
            0,
        );
    }

    pub fn load_guard(&mut self, reg: Reg, base: GuardBase, offset: Reg) -> Result {
        let read_base = match base {
            GuardBase::SpEl0 => asm::MRS_SP_EL0,
            GuardBase::TpidrEl0 => asm::MRS_THREAD,
            GuardBase::TpidrEl1 => asm::MRS_TPIDR_EL1,
            GuardBase::TpidrEl2 => asm::MRS_TPIDR_EL2,
            GuardBase::Fs | GuardBase::Gs => {
                return Err(fault!(
                    Unsupported,
                    "AArch64 has no segment for a stack guard"
                ));
            }
        };
        self.op(read_base, 8, &[SCRATCH], 0);
        let address = indexed(SCRATCH, offset, 0);
        self.access(Transfer::Load, 8, reg, address, true);
        Ok(())
    }
}
