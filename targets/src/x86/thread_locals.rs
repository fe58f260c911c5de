//! The address of a thread-local variable, and the guard of stack protectors.
//!
//! Each sequence has exactly the bytes that the psABI gives, because linkers recognize them and
//! rewrite them in place to a faster model.

use super::encoding::prefix::{DATA16, FS, GS, REX64};
use super::relocate::relocation;
use super::rules::asm;
use dagling_core::error::Result;
use dagling_core::ir::{GuardBase, ThreadLocalModel};
use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::{Profile, Referent, Runtime, fault};

use super::branches::Branch;
use super::registers::{RAX, RDI};
use super::writer::{Rm, Writer};

impl Writer<'_, '_, '_> {
    /// `mov reg, fs:0`.
    pub fn thread_pointer(&mut self, reg: Reg) {
        self.out.byte(FS);
        self.mov(8, reg, Rm::Memory(Address::at(Anchor::None, 0)));
    }

    pub fn load_guard(&mut self, reg: Reg, base: GuardBase, offset: Address<Reg>) -> Result {
        self.out.byte(match base {
            GuardBase::Fs => FS,
            GuardBase::Gs => GS,
            _ => {
                return Err(fault!(
                    Unsupported,
                    "x86-64 keeps a stack guard only behind `fs` or `gs`"
                ));
            }
        });
        self.mov(8, reg, Rm::Memory(offset));
        Ok(())
    }

    /// In the dynamic models this is a call, and `reg` is `rax`.
    pub fn thread_local(&mut self, reg: Reg, model: ThreadLocalModel, variable: Referent) {
        match model {
            ThreadLocalModel::GeneralDynamic => {
                // These prefixes do nothing. They leave room for what a linker writes instead.
                self.out.byte(DATA16);
                self.find_block(
                    relocation::TLS_GENERAL_DYNAMIC,
                    variable,
                    &[DATA16, DATA16, REX64],
                );
            }
            ThreadLocalModel::LocalDynamic => {
                self.find_block(relocation::TLS_LOCAL_DYNAMIC, variable, &[]);
                self.add_offset(RAX, relocation::DTP_OFFSET_32, variable);
            }
            ThreadLocalModel::InitialExec => {
                self.thread_pointer(reg);
                self.rip_relative(asm::ADD, reg);
                self.relocated(relocation::GOT_TP_OFFSET, variable, -4);
            }
            ThreadLocalModel::LocalExec => {
                self.thread_pointer(reg);
                self.add_offset(reg, relocation::TP_OFFSET_32, variable);
            }
        }
    }

    /// Calls `__tls_get_addr` on the entry that a relocation of `kind` makes. `padding` goes before
    /// a direct call.
    fn find_block(&mut self, kind: u16, variable: Referent, padding: &[u8]) {
        let routine = Referent::Runtime(Runtime::THREAD_LOCAL_ADDRESS);
        self.rip_relative(asm::LEA, RDI);
        self.relocated(kind, variable, -4);
        if self.out.frame.needs.avoids_stub(routine) && !self.has(Profile::RETPOLINES) {
            // This call is one byte longer.
            self.out.bytes(padding.get(1..).unwrap_or_default());
            self.branch_through_table(routine, Branch::Call);
        } else {
            self.out.bytes(padding);
            self.branch_directly(routine, Branch::Call);
        }
    }

    /// `lea reg, [reg + offset]`, where a linker fills in the offset.
    fn add_offset(&mut self, reg: Reg, kind: u16, variable: Referent) {
        self.lea(8, reg, Rm::at(reg, i32::MAX));
        self.out.take_back(4);
        self.relocated(kind, variable, 0);
    }
}
