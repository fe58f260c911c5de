//! Writes words, and the short sequences that make any constant or address.

use super::encoding::*;
use super::immediates;
use super::registers::{SCRATCH, ZR};
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;
use dagling_core::{Profile, Referent};

/// ELF's relocation types.
pub mod relocation {
    /// For each quarter of an address, from the lowest.
    pub const QUARTERS: [u16; 4] = [264, 266, 268, 269];
    pub const PAGE: u16 = 275;
    pub const ADD_LOW: u16 = 277;
    pub const JUMP: u16 = 282;
    pub const CALL: u16 = 283;
    /// For an access of one byte, two, four, eight or sixteen.
    pub const ACCESS_LOW: [u16; 5] = [278, 284, 285, 286, 299];
    pub const GOT: [u16; 2] = [311, 312];
    pub const THREAD_OFFSET_GOT: [u16; 2] = [541, 542];
    /// For two additions: of the upper twelve bits, and of the lower.
    pub const THREAD_OFFSET: [u16; 2] = [549, 551];
    pub const DESCRIPTOR_PAGE: u16 = 562;
    pub const DESCRIPTOR_LOAD: u16 = 563;
    pub const DESCRIPTOR_ADD: u16 = 564;
    pub const DESCRIPTOR_CALL: u16 = 569;
}

/// `ldr`, with an offset that is still to come.
pub const LOAD_CELL: Encoding = op(0xF940_0000, "dn");
const MOVE_INVERSE: Encoding = int(0x1280_0000, "d");
const MOVE_ZEROED: Encoding = int(0x5280_0000, "d");
const MOVE_KEEPING: Encoding = int(0x7280_0000, "d");

/// The indirect branches that a landing pad admits.
pub enum Arrival {
    Call = 1,
    Jump = 2,
}

pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
}

impl Writer<'_, '_, '_> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.out.bytes(&word.to_le_bytes());
    }

    pub fn op(&mut self, encoding: Encoding, bytes: u32, registers: &[Reg], immediates: u32) {
        self.word(encoding.word(bytes, registers.iter().copied()) | immediates);
    }

    /// Writes a word that a linker completes, and that must therefore stay as it is.
    pub fn relocated(&mut self, word: u32, kind: u16, referent: Referent, addend: i32) {
        self.out.relocate(kind, referent, addend);
        self.word(word);
        self.out.seal();
    }

    /// `adrp` into `page`, and then `word`, which takes the low twelve bits.
    pub fn paged(&mut self, page: Reg, word: u32, [high, low]: [u16; 2], referent: Referent, addend: i32) {
        self.relocated(0x9000_0000 | u32::from(page.number()), high, referent, addend);
        self.relocated(word | u32::from(page.number()) << 5, low, referent, addend);
    }

    /// Loads the entry of the table of addresses that relocations of these `kinds` make for `referent`.
    pub fn load_cell(&mut self, reg: Reg, kinds: [u16; 2], referent: Referent) {
        self.paged(reg, LOAD_CELL.word(8, [reg].into_iter()), kinds, referent, 0);
    }

    /// An address anywhere in memory, a quarter at a time.
    pub fn far_address(&mut self, reg: Reg, referent: Referent, addend: i32) {
        for (index, kind) in (0..).zip(relocation::QUARTERS) {
            let encoding = if index == 0 { MOVE_ZEROED } else { MOVE_KEEPING };
            self.relocated(encoding.word(8, [reg].into_iter()) | index << 21, kind, referent, addend);
        }
    }

    pub fn has(&self, option: Profile) -> bool {
        self.out.frame.needs.attributes.profile.has(option)
    }

    /// `bti c` or `bti j`, if the profile has pads.
    pub fn landing_pad(&mut self, arrival: Arrival) {
        if self.has(Profile::LANDING_PADS) {
            self.word(0xD503_241F | (arrival as u32) << 6);
        }
    }

    pub fn skip_if(&mut self, condition: u8, words: u32) {
        self.word(0x5400_0000 | (words + 1) << 5 | u32::from(condition));
    }

    /// Starts from the best of zeros, ones and a logical immediate, and then sets each quarter that is still wrong.
    pub fn constant(&mut self, reg: Reg, number: u64) {
        let bytes = if number >> 32 == 0 { 4 } else { 8 };
        let quarter = |number: u64, index: u32| (number >> (16 * index)) as u16;
        let wrong = |start: u64| (0..bytes / 2).filter(move |&index| quarter(start, index) != quarter(number, index));
        let placed = |index: u32, bits: u16| index << 21 | u32::from(bits) << 5;
        let filler = if wrong(u64::MAX).count() < wrong(0).count() { u64::MAX } else { 0 };
        let low = number << 32;
        let high = number >> 32;
        let patterned = [number, low | low >> 32, high << 32 | high]
            .into_iter()
            .filter(|&start| wrong(start).count() + 1 < wrong(filler).count())
            .find_map(|start| Some((start, immediates::logical(start, 8 * bytes)?)));
        let mut rest = wrong(patterned.map_or(filler, |(start, _)| start));
        if let Some((_, bits)) = patterned {
            self.op(ORR_IMMEDIATE, bytes, &[reg, ZR], bits);
        } else {
            let first = rest.next().unwrap_or(0);
            let encoding = if filler == 0 { MOVE_ZEROED } else { MOVE_INVERSE };
            self.op(encoding, bytes, &[reg], placed(first, quarter(number ^ filler, first)));
        }
        rest.for_each(|index| self.op(MOVE_KEEPING, bytes, &[reg], placed(index, quarter(number, index))));
    }

    /// Either register may be the stack pointer, and `from` is not the scratch register.
    pub fn add_constant(&mut self, to: Reg, mut from: Reg, number: i32) {
        let encoding = if number < 0 { SUB_IMMEDIATE } else { ADD_IMMEDIATE };
        let magnitude = number.unsigned_abs();
        if magnitude >> 24 != 0 {
            self.constant(SCRATCH, i64::from(number) as u64);
            return self.op(op(0x8B20_6000, "dnm"), 8, &[to, from, SCRATCH], 0);
        }
        if magnitude >> 12 != 0 {
            self.op(encoding, 8, &[to, from], 1 << 22 | magnitude >> 12 << 10);
            from = to;
        }
        if magnitude & 0xFFF != 0 || from != to {
            self.op(encoding, 8, &[to, from], (magnitude & 0xFFF) << 10);
        }
    }
}
