//! The jump through a table among the constants.

use super::memory::Transfer;
use super::registers::{SCRATCH, SECOND_SCRATCH};
use super::relocate::relocation;
use super::rules::asm;
use super::writer::Writer;
use crate::shared::indexed;
use dagling_core::Referent;
use dagling_core::ir::Extension;
use dagling_core::mir::Reg;

/// In the last byte of a load, what tells the size of two bytes from that of four.
const OTHER_SIZE: u8 = 0b11 << 6;

/// Only the low `index_bytes` of `index` count.
pub fn jump(writer: &mut Writer<'_, '_, '_>, index: Reg, index_bytes: u32) {
    let add = asm::ADD_IMM.word(8, [SCRATCH].into_iter());
    writer.paged(
        SCRATCH,
        add,
        [relocation::PAGE, relocation::ADD_LOW],
        Referent::Constants,
        0,
    );
    let mut entry = indexed(SCRATCH, index, 1);
    if index_bytes == 4 {
        entry.index_extension = Extension::Zero;
    }
    let load = writer.out.position();
    writer.access(Transfer::LoadSignedTo64, 2, SECOND_SCRATCH, entry, true);
    writer.out.begin_table(2, load);
    writer.address_ahead(SCRATCH, 0);
    writer.op(asm::ADD, 8, &[SCRATCH, SCRATCH, SECOND_SCRATCH], 0);
    writer.op(asm::BR, 8, &[SCRATCH], 0);
}

/// The index is scaled by the size of the load, whatever that is.
pub fn widen(load: &mut [u8]) {
    if let Some(last) = load.last_mut() {
        *last ^= OTHER_SIZE;
    }
}
