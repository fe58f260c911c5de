//! Writes words, and the short sequences that make any constant or address.
//!
//! A later access may rewrite the last few words, to join them: see `memory.rs`. Whatever must stay
//! as it is, such as a word with a relocation, therefore *seals* the output behind it.

use super::encoding::*;
use super::immediates;
use super::registers::{SCRATCH, ZR};
use super::relocate::relocation;
use super::rules::asm;
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;
use dagling_core::{Profile, Referent};

/// `ldr`, with an offset that is still to come.
pub const LOAD_CELL: Encoding = op(0xF940_0000, "dn");

/// The indirect branches that a landing pad admits.
pub enum Arrival {
    Call,
    Jump,
}

pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
}

impl Writer<'_, '_, '_> {
    #[inline]
    pub fn word(&mut self, word: u32) {
        self.out.bytes(&word.to_le_bytes());
    }

    /// An instruction without operands.
    #[inline]
    pub fn bare(&mut self, encoding: Encoding) {
        self.word(encoding.bits());
    }

    /// An instruction on `bytes` bytes. Its `immediates` are already in their places.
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
    pub fn paged(
        &mut self,
        page: Reg,
        word: u32,
        [high, low]: [u16; 2],
        referent: Referent,
        addend: i32,
    ) {
        self.relocated(
            asm::ADRP.word(8, [page].into_iter()),
            high,
            referent,
            addend,
        );
        self.relocated(word | u32::from(page.number()) << 5, low, referent, addend);
    }

    /// Loads the entry of the table of addresses that relocations of these `kinds` make for
    /// `referent`.
    pub fn load_cell(&mut self, reg: Reg, kinds: [u16; 2], referent: Referent) {
        self.paged(
            reg,
            LOAD_CELL.word(8, [reg].into_iter()),
            kinds,
            referent,
            0,
        );
    }

    /// An address anywhere in memory, a quarter at a time.
    pub fn far_address(&mut self, reg: Reg, referent: Referent, addend: i32) {
        for (index, kind) in (0..).zip(relocation::QUARTERS) {
            let encoding = if index == 0 { asm::MOVZ } else { asm::MOVK };
            self.relocated(
                encoding.word(8, [reg].into_iter()) | field::quarter(index, 0),
                kind,
                referent,
                addend,
            );
        }
    }

    pub fn has(&self, option: Profile) -> bool {
        self.out.frame.needs.attributes.profile.has(option)
    }

    /// `bti c` or `bti j`, if the profile has pads.
    pub fn landing_pad(&mut self, arrival: Arrival) {
        if self.has(Profile::LANDING_PADS) {
            self.bare(match arrival {
                Arrival::Call => asm::BTI_C,
                Arrival::Jump => asm::BTI_J,
            });
        }
    }

    /// Skips the next `words` words if `condition` holds.
    pub fn skip_if(&mut self, condition: u8, words: i32) {
        self.word(asm::B_IF.bits() | field::words19(words + 1) | u32::from(condition));
    }

    /// Jumps to the word that lies `words` words from this one.
    pub fn jump_by(&mut self, words: i32) {
        self.word(asm::B.bits() | field::words26(words));
    }

    /// Starts from the best of zeros, ones and a logical immediate, and then sets each quarter that
    /// is still wrong.
    pub fn constant(&mut self, reg: Reg, number: u64) {
        let bytes = if number >> 32 == 0 { 4 } else { 8 };
        let quarter = |number: u64, index: u32| (number >> (16 * index)) as u16;
        let wrong = |start: u64| {
            (0..bytes / 2).filter(move |&index| quarter(start, index) != quarter(number, index))
        };
        let filler = if wrong(u64::MAX).count() < wrong(0).count() {
            u64::MAX
        } else {
            0
        };
        let low = number << 32;
        let high = number >> 32;
        let patterned = [number, low | low >> 32, high << 32 | high]
            .into_iter()
            .filter(|&start| wrong(start).count() + 1 < wrong(filler).count())
            .find_map(|start| Some((start, immediates::logical(start, 8 * bytes)?)));
        let mut rest = wrong(patterned.map_or(filler, |(start, _)| start));
        if let Some((_, bits)) = patterned {
            self.op(asm::ORR_IMM, bytes, &[reg, ZR], bits);
        } else {
            let first = rest.next().unwrap_or(0);
            let encoding = if filler == 0 { asm::MOVZ } else { asm::MOVN };
            self.op(
                encoding,
                bytes,
                &[reg],
                field::quarter(first, quarter(number ^ filler, first)),
            );
        }
        rest.for_each(|index| {
            self.op(
                asm::MOVK,
                bytes,
                &[reg],
                field::quarter(index, quarter(number, index)),
            )
        });
    }

    /// Either register may be the stack pointer, and `from` is not the scratch register.
    pub fn add_constant(&mut self, to: Reg, mut from: Reg, number: i32) {
        let encoding = if number < 0 {
            asm::SUB_IMM
        } else {
            asm::ADD_IMM
        };
        let magnitude = number.unsigned_abs();
        if magnitude >> 24 != 0 {
            self.constant(SCRATCH, i64::from(number) as u64);
            return self.op(asm::ADD_EXTENDED, 8, &[to, from, SCRATCH], field::UXTX);
        }
        if magnitude >> 12 != 0 {
            self.op(
                encoding,
                8,
                &[to, from],
                field::LSL_12 | field::imm12(magnitude >> 12),
            );
            from = to;
        }
        if magnitude & 0xFFF != 0 || from != to {
            self.op(encoding, 8, &[to, from], field::imm12(magnitude & 0xFFF));
        }
    }
}
