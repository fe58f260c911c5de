//! Writes instructions, and the short sequences that make any constant or reach any offset.

use super::compress::compress;
use super::encoding::{Encoding, field, high_part, is_immediate, low_part, major, placed};
use super::features::{COMPRESSED, Features};
use super::registers::{GENERAL, SCRATCH, ZERO};
use super::rules::asm;
use dagling_core::assembler::Assembler;
use dagling_core::mir::Reg;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transfer {
    /// A narrow integer is sign-extended.
    Load,
    LoadUnsigned,
    Store,
}

impl Transfer {
    /// The instruction that moves `bytes` bytes of `data`, with no offset.
    #[inline]
    pub fn word(self, bytes: u32, data: Reg, base: Reg) -> u32 {
        const UNSIGNED: u32 = 4 << field::FUNCT3;
        let bank = if data.bank() == GENERAL {
            0
        } else {
            major::LOAD ^ major::LOAD_FP
        };
        let operation = match self {
            Self::Load => major::LOAD | placed(data, field::RD),
            Self::LoadUnsigned => major::LOAD | UNSIGNED | placed(data, field::RD),
            Self::Store => major::STORE | placed(data, field::RS2),
        };
        operation | bank | bytes.trailing_zeros() << field::FUNCT3 | placed(base, field::RS1)
    }
}

/// The instruction `bits` with a result and one operand, whose immediate is still zero.
#[inline]
pub const fn unary(bits: u32, result: Reg, operand: Reg) -> u32 {
    bits | placed(result, field::RD) | placed(operand, field::RS1)
}

pub struct Writer<'w, 'o, 's> {
    pub out: &'w mut Assembler<'o, 's>,
    pub features: Features,
}

impl Writer<'_, '_, '_> {
    /// Writes `word`, or its compressed form.
    pub fn word(&mut self, word: u32) {
        let short = self
            .features
            .has(COMPRESSED)
            .then(|| compress(word, self.features));
        match short.flatten() {
            Some(short) => self.out.bytes(&short.to_le_bytes()),
            None => self.whole_word(word),
        }
    }

    #[inline]
    pub fn whole_word(&mut self, word: u32) {
        self.out.bytes(&word.to_le_bytes());
    }

    /// An instruction on whole registers.
    #[inline(always)]
    pub fn op(&mut self, encoding: Encoding, result: Reg, left: Reg, right: Reg) {
        self.with_fields(encoding.bits | placed(right, field::RS2), result, left);
    }

    #[inline(always)]
    pub fn op_immediate(&mut self, encoding: Encoding, result: Reg, operand: Reg, immediate: i32) {
        self.with_fields(
            encoding.bits | (immediate as u32) << field::IMMEDIATE,
            result,
            operand,
        );
    }

    pub fn with_fields(&mut self, bits: u32, result: Reg, operand: Reg) {
        self.word(unary(bits, result, operand));
    }

    /// The bit that makes an operation on integers one on `bytes` bytes.
    #[inline]
    pub fn size_bit(&self, bytes: u32) -> u32 {
        if bytes < self.features.word_bytes() {
            field::ON_WORDS
        } else {
            0
        }
    }

    /// Copies `bytes` bytes, at least, between two registers of one bank.
    pub fn copy(&mut self, to: Reg, from: Reg, bytes: u32) {
        if to.bank() == GENERAL {
            return self.add_constant(to, from, 0);
        }
        self.with_fields(
            asm::FSGNJ.bits | precision_bit(bytes) | placed(from, field::RS2),
            to,
            from,
        );
    }

    pub fn constant(&mut self, reg: Reg, number: i32) {
        if is_immediate(number) {
            return self.op_immediate(asm::ADDI, reg, ZERO, number);
        }
        self.with_fields(asm::LUI.bits | high_part(number), reg, ZERO);
        if low_part(number) != 0 {
            // Just below 2^31, the sum must wrap in 32 bits.
            let low = (low_part(number) as u32) << field::IMMEDIATE;
            self.with_fields(asm::ADDI.bits | self.size_bit(4) | low, reg, reg);
        }
    }

    /// Each level of recursion takes at least twelve bits off, so there are at most three.
    pub fn long_constant(&mut self, reg: Reg, number: i64) {
        if let Ok(number) = i32::try_from(number) {
            return self.constant(reg, number);
        }
        if number & number.wrapping_add(1) == 0 {
            self.constant(reg, -1);
            return self.op_immediate(asm::SRLI, reg, reg, number.leading_zeros() as i32);
        }
        let (upper, shift) = upper_bits(number);
        self.long_constant(reg, upper);
        self.op_immediate(asm::SLLI, reg, reg, shift as i32);
        self.add_constant(reg, reg, low_part(number as i32));
    }

    /// Only the last instruction changes `to`, so that may be the stack pointer. Unless `number` is
    /// an immediate, `from` is not the scratch register.
    pub fn add_constant(&mut self, to: Reg, from: Reg, number: i32) {
        if !is_immediate(number) {
            self.constant(SCRATCH, number);
            self.op(asm::ADD, to, from, SCRATCH);
        } else if number != 0 || to != from {
            self.op_immediate(asm::ADDI, to, from, number);
        }
    }

    /// `alignment` is a power of two.
    pub fn align_down(&mut self, reg: Reg, alignment: u32) {
        let mask = alignment.wrapping_neg() as i32;
        if is_immediate(mask) {
            return self.op_immediate(asm::ANDI, reg, reg, mask);
        }
        let zeros = alignment.trailing_zeros() as i32;
        self.op_immediate(asm::SRLI, reg, reg, zeros);
        self.op_immediate(asm::SLLI, reg, reg, zeros);
    }

    /// `offset` is well within 2 GiB.
    pub fn access(
        &mut self,
        transfer: Transfer,
        bytes: u32,
        data: Reg,
        (mut base, offset): (Reg, i32),
    ) {
        if !is_immediate(offset) {
            self.add_constant(SCRATCH, base, high_part(offset) as i32);
            base = SCRATCH;
        }
        let offset = offset as u32;
        let fields = match transfer {
            Transfer::Store => offset >> 5 << 25 | (offset & 31) << field::RD,
            _ => offset << field::IMMEDIATE,
        };
        self.word(transfer.word(bytes, data, base) | fields);
    }

    pub fn access_word(&mut self, transfer: Transfer, data: Reg, place: (Reg, i32)) {
        self.access(transfer, self.features.word_bytes(), data, place);
    }
}

/// The bit that makes an operation on floats one on `bytes` bytes.
#[inline]
pub fn precision_bit(bytes: u32) -> u32 {
    if bytes == 8 { field::ON_DOUBLES } else { 0 }
}

/// The odd number and the shift that leave only the low part of `number` to be added.
pub fn upper_bits(number: i64) -> (i64, u32) {
    let upper = number.wrapping_sub(low_part(number as i32).into());
    let shift = upper.trailing_zeros() % 64;
    (upper >> shift, shift)
}
