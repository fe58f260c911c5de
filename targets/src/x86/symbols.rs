//! The address of a symbol in each code model. None of these sequences changes the flags.

use super::relocate::relocation;
use super::rules::asm;
use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::{Opcode, Profile, Referent, Runtime};

use super::registers::R10;
use super::writer::{Rm, Writer};

/// Position-independent code in the large model keeps this register free, for distances.
pub const DISTANCE: Reg = R10;

impl Writer<'_, '_, '_> {
    /// For static code in the lowest 2 GiB of memory, or with the kernel model in the highest.
    pub fn absolute_address(&mut self, reg: Reg, referent: Referent, offset: i32) {
        let kind = if self.has(Profile::KERNEL_MODEL) {
            self.op_with(asm::STORE_IMM, 8, reg, 0);
            self.out.take_back(4);
            relocation::ABSOLUTE_32_SIGNED
        } else {
            self.op_in_opcode(asm::MOV_IMM32, reg);
            relocation::ABSOLUTE_32
        };
        self.relocated(kind, referent, offset);
    }

    /// Loads a symbol's address from its `cell` in the GOT. A static kernel has no GOT, and in the
    /// large model the GOT may be out of reach, so those two compute the address instead.
    pub fn load_cell(&mut self, reg: Reg, cell: Address<Reg>) {
        match cell.anchor {
            Anchor::SymbolCell(symbol) if self.has(Profile::LARGE_MODEL) => {
                self.far_address(reg, Referent::of(symbol));
            }
            Anchor::SymbolCell(symbol) if self.has(Profile::KERNEL_MODEL) && self.is_static() => {
                self.absolute_address(reg, Referent::of(symbol), 0);
            }
            _ => self.mov(8, reg, Rm::Memory(cell)),
        }
    }

    /// An address at any distance. Position-independent code adds a 64-bit distance to `rip`, and
    /// so clobbers [`DISTANCE`].
    pub fn far_address(&mut self, reg: Reg, referent: Referent) {
        /// The bytes of `lea reg, [rip + distance]`, and from its start to the immediate of the
        /// `movabs` after it.
        const LEA_BYTES: i32 = 7;
        const TO_IMMEDIATE: i32 = LEA_BYTES + 2;
        if self.is_static() {
            return self.move_wide(reg, relocation::ABSOLUTE_64, referent, 0);
        }
        let is_near =
            matches!(referent, Referent::Symbol(symbol) if symbol.is_near() && !symbol.is_weak());
        let table = Referent::Runtime(Runtime::untyped(Opcode::Global));
        let (kind, first) = if is_near {
            (relocation::PC64, referent)
        } else {
            (relocation::GOT_PC64, table)
        };
        self.rip_relative(asm::LEA, reg);
        self.out.bytes(&(-LEA_BYTES).to_le_bytes());
        self.move_wide(DISTANCE, kind, first, TO_IMMEDIATE);
        self.lea(8, reg, Rm::sum(DISTANCE, reg));
        if !is_near {
            self.move_wide(DISTANCE, relocation::GOT64, referent, 0);
            self.mov(8, reg, Rm::sum(DISTANCE, reg));
        }
    }

    fn move_wide(&mut self, reg: Reg, kind: u16, referent: Referent, addend: i32) {
        self.op_in_opcode(asm::MOVABS, reg);
        self.relocated(kind, referent, addend);
        self.out.bytes(&[0; 4]);
    }
}
