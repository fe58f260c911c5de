//! The jump through a table among the constants.

use super::relocate::relocation;
use super::rules::asm;
use super::writer::{Rm, Writer};
use crate::shared::indexed;
use dagling_core::Referent;
use dagling_core::mir::Reg;

/// The bytes of a `lea` that is relative to the program counter, and of its displacement.
const LEA_BYTES: i32 = 7;
const DISPLACEMENT_BYTES: i32 = 4;
const NOP: u8 = 0x90;
/// In a SIB byte, the difference between the scales of two and of four.
const DOUBLE_SCALE: u8 = 1 << 6;

pub fn jump(writer: &mut Writer<'_, '_, '_>, index: Reg, [base, target]: [Reg; 2]) {
    writer.rip_relative(asm::LEA, base);
    writer.relocated(relocation::PC32, Referent::Constants, -DISPLACEMENT_BYTES);
    let load = writer.out.position();
    writer.op(asm::MOVSX16, 8, target, Rm::Memory(indexed(base, index, 1)));
    writer.out.begin_table(1, load);
    writer.rip_relative(asm::LEA, base);
    writer.out.bytes(&(-LEA_BYTES).to_le_bytes());
    writer.op(asm::ADD, 8, target, base);
    writer.op_with(asm::JMP_RM, 8, target, 0);
}

/// The load of four bytes has no escape before its opcode, so a `nop` fills the room.
pub fn widen(load: &mut [u8]) {
    if let [rex, escape, opcode, _, sib, ..] = load {
        *escape = core::mem::replace(rex, NOP);
        *opcode = asm::MOVSX32.opcode;
        *sib += DOUBLE_SCALE;
    }
}
