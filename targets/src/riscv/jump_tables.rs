//! The jump through a table among the constants.

use super::encoding::field;
use super::registers::{SCRATCH, SECOND_SCRATCH, ZERO};
use super::rules::asm;
use super::writer::{Transfer, Writer, unary};
use dagling_core::mir::Reg;

/// Doubles the index into the scratch register for entries of two bytes, or quadruples it.
fn scaling(index: Reg, entry_bytes: u32) -> u32 {
    unary(asm::SLLI.bits, SCRATCH, index) | entry_bytes.ilog2() << field::IMMEDIATE
}

fn loading(entry_bytes: u32) -> u32 {
    Transfer::Load.word(entry_bytes, SCRATCH, SCRATCH)
}

pub fn jump(writer: &mut Writer<'_, '_, '_>, index: Reg) {
    let base = SECOND_SCRATCH;
    let relocations = writer.constants_address(base);
    let load = writer.out.position();
    writer.whole_word(scaling(index, 2));
    writer.op(asm::ADD, SCRATCH, SCRATCH, base);
    writer.whole_word(loading(2));
    writer.out.begin_table(relocations, load);
    writer.whole_word(unary(asm::AUIPC.bits, base, ZERO));
    writer.op(asm::ADD, base, base, SCRATCH);
    writer.call_through(base, true);
}

/// `load` starts with the scaling, and ends with the loading.
pub fn widen(load: &mut [u8]) {
    if let Some(first) = load.first_chunk_mut() {
        *first = (u32::from_le_bytes(*first) ^ scaling(ZERO, 2) ^ scaling(ZERO, 4)).to_le_bytes();
    }
    if let Some(last) = load.last_chunk_mut() {
        *last = loading(4).to_le_bytes();
    }
}
