//! Jump tables.
//!
//! `tbb` and `tbh` take a byte or a half from the table behind them, and go forward by twice that.
//! Where a target lies behind or too far, or the text must have no data, the table is a row of
//! branches, and the jump adds to the program counter.

use super::Thumb;
use super::branches::{Room, jump_offset};
use super::encoding::{field, five_bits};
use super::features::EXECUTE_ONLY;
use super::registers::SCRATCH;
use super::rules::asm;
use super::symbols::PC_AHEAD;
use super::writer::general;
use dagling_core::target::ShortTables;

const BRANCH_BYTES: u8 = 4;

impl ShortTables for Thumb {
    fn entry_size(&self, nearest: i64, farthest: i64) -> u8 {
        let halves = farthest.saturating_sub(PC_AHEAD.into()) >> 1;
        match halves {
            _ if nearest < PC_AHEAD.into() || self.features().has(EXECUTE_ONLY) => BRANCH_BYTES,
            ..=0xFF => 1,
            0x100..=0xFFFF => 2,
            _ => BRANCH_BYTES,
        }
    }

    fn is_data(&self, entry_size: u8) -> bool {
        entry_size < BRANCH_BYTES
    }

    fn jump_size(&self, entry_size: u8) -> u8 {
        if entry_size < BRANCH_BYTES { 4 } else { 8 }
    }

    /// `index` is the number of a register.
    fn jump(&self, bytes: &mut [u8], index: u32, entry_size: u8) {
        let room = &mut Room::new(bytes, 0);
        match entry_size {
            1 => room.put(asm::TBB.bits | index),
            2 => room.put(asm::TBH.bits | index),
            _ => {
                room.put(asm::MOV.bits | general(SCRATCH, field::RD) | five_bits(2) | index);
                room.put(asm::ADD_TO_PC.bits | general(SCRATCH, 3));
                // The program counter reads four bytes ahead, so this pads up to the first entry.
                room.put(asm::NOP.bits);
            }
        }
    }

    fn entry(&self, bytes: &mut [u8], place: i64, target: i64) {
        let offset = target as i32 - PC_AHEAD;
        match bytes {
            [byte] => *byte = (offset >> 1) as u8,
            [low, high] => [*low, *high] = ((offset >> 1) as u16).to_le_bytes(),
            _ => Room::new(bytes, 0).put(asm::B.bits | jump_offset(offset - place as i32)),
        }
    }
}
