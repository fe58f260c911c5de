//! The address of a symbol in each code model. None of these sequences changes the flags.

use dagling_core::mir::{Address, Anchor, Reg};
use dagling_core::{Opcode, Profile, Referent, Runtime};

use super::modrm::{Rm, Writer, relocation};
use super::registers::R10;
use super::sequences::{LEA, MOVE};

/// Position-independent code in the large model keeps this register free, for distances.
pub const DISTANCE: Reg = R10;

impl Writer<'_, '_, '_> {
    /// For static code in the lowest 2 GiB of memory, or with the kernel model in the highest.
    pub fn absolute_address(&mut self, reg: Reg, referent: Referent, offset: i32) {
        let kind = if self.has(Profile::KERNEL_MODEL) {
            self.op_in_opcode(&[0xC7, 0xC0], true, reg);
            relocation::ABSOLUTE_32_SIGNED
        } else {
            self.op_in_opcode(&[0xB8], false, reg);
            relocation::ABSOLUTE_32
        };
        self.relocated(kind, referent, offset);
    }

    /// Loads what `cell` holds. A static kernel has no table of addresses, and the large model cannot reach one so.
    pub fn load_cell(&mut self, reg: Reg, cell: Address<Reg>) {
        match cell.anchor {
            Anchor::SymbolCell(symbol) if self.has(Profile::LARGE_MODEL) => {
                self.far_address(reg, Referent::of(symbol));
            }
            Anchor::SymbolCell(symbol) if self.has(Profile::KERNEL_MODEL) && self.is_static() => {
                self.absolute_address(reg, Referent::of(symbol), 0);
            }
            _ => self.op(MOVE, 8, reg, Rm::Memory(cell)),
        }
    }

    pub fn far_address(&mut self, reg: Reg, referent: Referent) {
        /// The bytes of `lea reg, [rip + distance]`, and from its start to the immediate of the `movabs` after it.
        const LEA_BYTES: i32 = 7;
        const TO_IMMEDIATE: i32 = LEA_BYTES + 2;
        if self.is_static() {
            return self.move_wide(reg, relocation::ABSOLUTE_64, referent, 0);
        }
        let is_near = matches!(referent, Referent::Symbol(symbol) if symbol.is_near() && !symbol.is_weak());
        let table = Referent::Runtime(Runtime::untyped(Opcode::Global));
        let (kind, first) = if is_near { (relocation::PC64, referent) } else { (relocation::GOT_PC64, table) };
        self.relative_to_next(0x8D, reg);
        self.out.bytes(&(-LEA_BYTES).to_le_bytes());
        self.move_wide(DISTANCE, kind, first, TO_IMMEDIATE);
        self.op(LEA, 8, reg, Rm::sum(DISTANCE, reg));
        if !is_near {
            self.move_wide(DISTANCE, relocation::GOT64, referent, 0);
            self.op(MOVE, 8, reg, Rm::sum(DISTANCE, reg));
        }
    }

    /// An instruction on 64 bits at a distance from the next one, without the four bytes of that distance.
    pub fn relative_to_next(&mut self, opcode: u8, reg: Reg) {
        self.out.bytes(&[0x48 | reg.number() >> 3 << 2, opcode, (reg.number() & 7) << 3 | 5]);
    }

    fn move_wide(&mut self, reg: Reg, kind: u16, referent: Referent, addend: i32) {
        self.op_in_opcode(&[0xB8], true, reg);
        self.relocated(kind, referent, addend);
        self.out.bytes(&[0; 4]);
    }
}
