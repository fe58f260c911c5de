//! Writes instructions, IT blocks, and the short sequences that make or add any constant.

use super::encoding::{
    Encoding, field, first_addend, is_addend, modified, placed, precision_bit, sixteen_bits,
    twelve_bits,
};
use super::features::Features;
use super::narrow::narrow;
use super::registers::{GENERAL, SP, is_low};
use super::rules::asm;
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;

pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
    pub features: Features,
    /// Whether something later reads the flags as they are now.
    pub keeps_flags: bool,
}

/// The bytes of an instruction of 32 bits, read as one little-endian word.
#[inline]
pub const fn in_memory(word: u32) -> u32 {
    word.rotate_left(16)
}

impl Writer<'_, '_, '_> {
    /// Writes `word`, or its form of 16 bits.
    pub fn word(&mut self, word: u32) {
        match narrow(word, self.keeps_flags) {
            Some(short) => self.half(short.into()),
            None => self.whole_word(word),
        }
    }

    #[cfg_attr(feature = "speed", inline)]
    pub fn whole_word(&mut self, word: u32) {
        self.out.bytes(&in_memory(word).to_le_bytes());
    }

    #[cfg_attr(feature = "speed", inline)]
    pub fn half(&mut self, bits: u32) {
        self.out.bytes(&(bits as u16).to_le_bytes());
    }

    /// Data processing on general registers. `last` has the bits of the last operand.
    pub fn compute(&mut self, bits: u32, result: Reg, first: Reg, last: u32) {
        self.word(bits | general(result, field::RD) | general(first, field::RN) | last);
    }

    #[inline(always)]
    pub fn op(&mut self, encoding: Encoding, result: Reg, left: Reg, right: Reg) {
        self.compute(encoding.bits, result, left, general(right, field::RM));
    }

    /// An instruction with a result and one operand, whose bits are `last`.
    #[inline(always)]
    pub fn unary(&mut self, encoding: Encoding, result: Reg, last: u32) {
        self.compute(encoding.bits, result, Reg(0), last);
    }

    /// A comparison. `last` has the bits of its second operand.
    #[inline(always)]
    pub fn compare(&mut self, encoding: Encoding, left: Reg, last: u32) {
        self.compute(encoding.bits, Reg(0), left, last);
    }

    /// Copies `bytes` bytes between two registers of one bank, in one instruction.
    pub fn copy(&mut self, to: Reg, from: Reg, bytes: u32) {
        if to.bank() == GENERAL {
            return self.unary(asm::MOV, to, general(from, field::RM));
        }
        let registers = placed(to, field::RT) | placed(from, field::RM);
        self.whole_word(asm::VMOV.bits | precision_bit(bytes) | registers);
    }

    /// Has the next instruction run only if `condition` holds, and with `has_else` the one after it
    /// only if it does not. No form of 16 bits sets the flags there, so all will do.
    pub fn if_then(&mut self, condition: u8, has_else: bool) {
        let condition = u32::from(condition);
        let mask = if has_else {
            (!condition & 1) << 3 | 4
        } else {
            8
        };
        self.half(asm::IT.bits | condition << 4 | mask);
        self.keeps_flags = false;
    }

    /// It takes one instruction if `number` [is so simple](is_one_move).
    pub fn constant(&mut self, reg: Reg, number: u32) {
        if let Some(bits) = modified(number) {
            return self.unary(asm::MOV_IMM, reg, bits);
        }
        if let Some(bits) = modified(!number) {
            return self.unary(asm::MVN_IMM, reg, bits);
        }
        self.unary(asm::MOVW, reg, sixteen_bits(number));
        if number >> 16 != 0 {
            self.unary(asm::MOVT, reg, sixteen_bits(number >> 16));
        }
    }

    /// Adds as many bits at a time as an immediate holds, so it needs no other register. `to` is the
    /// stack pointer only if `from` is.
    pub fn add_constant(&mut self, to: Reg, mut from: Reg, number: i32) {
        let subtracts =
            number < 0 && (is_addend(number.unsigned_abs()) || !is_addend(number as u32));
        let mut left = if subtracts {
            number.unsigned_abs()
        } else {
            number as u32
        };
        while left != 0 {
            let piece = first_addend(left);
            self.add_immediate(to, from, piece, subtracts);
            left -= piece;
            from = to;
        }
        if to != from {
            self.copy(to, from, 4);
        }
    }

    fn add_immediate(&mut self, to: Reg, from: Reg, number: u32, subtracts: bool) {
        let words = number.rotate_right(2);
        if to == SP && words < 128 {
            return self.half(asm::ADD_TO_SP.bits | u32::from(subtracts) << 7 | words);
        }
        if from == SP && is_low(to) && words < 256 && !subtracts {
            return self.half(asm::ADD_FROM_SP.bits | general(to, 8) | words);
        }
        let (bits, immediate) = match (modified(number), subtracts) {
            (Some(immediate), false) => (asm::ADD_IMM.bits, immediate),
            (Some(immediate), true) => (asm::SUB_IMM.bits, immediate),
            (None, false) => (asm::ADDW.bits, twelve_bits(number)),
            (None, true) => (asm::SUBW.bits, twelve_bits(number)),
        };
        self.compute(bits, to, from, immediate);
    }

    /// `alignment` is a power of two above one.
    pub fn align_down(&mut self, reg: Reg, alignment: u32) {
        self.unary(asm::BFC, reg, alignment.trailing_zeros() - 1);
    }
}

/// The general register `reg`, in the field that starts at `position`.
#[inline(always)]
pub const fn general(reg: Reg, position: u8) -> u32 {
    (reg.0 as u32) << position
}

/// Whether one instruction makes `number`.
pub fn is_one_move(number: u32) -> bool {
    number >> 16 == 0 || modified(number).or(modified(!number)).is_some()
}
