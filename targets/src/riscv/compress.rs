//! The C extension: finds the instruction of two bytes that does the same as one of four.
//!
//! Most have one register for the result and the first operand, or name only `x8` to `x15`. Their
//! immediates are short, and their bits are shuffled so that the hardware shares wires.

use super::encoding::{field, major, slice};
use super::features::Features;
use super::registers::{RA, SP};
use super::rules::asm;

const ADDI4SPN: u32 = 0x0000;
const ADDI: u32 = 0x0001;
const ADDIW: u32 = 0x2001;
const LI: u32 = 0x4001;
const LUI: u32 = 0x6001;
const ADDI16SP: u32 = 0x6101;
const SRLI: u32 = 0x8001;
const SRAI: u32 = 0x8401;
const ANDI: u32 = 0x8801;
const SUB: u32 = 0x8C01;
const XOR: u32 = 0x8C21;
const OR: u32 = 0x8C41;
const AND: u32 = 0x8C61;
const SUBW: u32 = 0x9C01;
const ADDW: u32 = 0x9C21;
const J: u32 = 0xA001;
const BEQZ: u32 = 0xC001;
const SLLI: u32 = 0x0002;
/// Without a second register, these two are `c.jr` and `c.jalr`.
const MV: u32 = 0x8002;
const ADD: u32 = 0x9002;
const EBREAK: u32 = 0x9002;
const UNIMP: u32 = 0x0000;
pub const NOP: u16 = ADDI as u16;

const FLD: u32 = 0x2000;
const LW: u32 = 0x4000;
/// On RV32, this is `c.flw`.
const LD: u32 = 0x6000;
/// Added to a load's bits.
const STORES: u32 = 0x8000;
const FROM_STACK_POINTER: u32 = 0x0002;

/// Where the registers go. The first is also the result, and the base of an access.
const FIRST: u32 = 7;
const SECOND: u32 = 2;

const STACK_POINTER: u32 = SP.0 as u32;

/// The three bits that name the register `number`, if any do.
#[inline]
pub fn short_name(number: u32) -> Option<u32> {
    (number >> 3 == 1).then_some(number & 7)
}

/// The fields for the low six bits of `number`.
#[inline]
fn six_bits(number: u32) -> u32 {
    slice(number, 5, 5, 12) | slice(number, 4, 0, 2)
}

#[inline]
fn signed_six_bits(number: i32) -> Option<u32> {
    (-32..32).contains(&number).then(|| six_bits(number as u32))
}

#[inline]
pub fn compress(word: u32, features: Features) -> Option<u16> {
    let [rd, rs1, rs2] = [
        word >> field::RD & 31,
        word >> field::RS1 & 31,
        word >> field::RS2 & 31,
    ];
    let funct3 = word >> field::FUNCT3 & 7;
    let immediate = word as i32 >> field::IMMEDIATE;
    let short = match word & major::MASK {
        major::LOAD | major::LOAD_FP => access(word, rd, immediate as u32, features),
        major::STORE | major::STORE_FP => access(word, rs2, immediate as u32 & !31 | rd, features),
        major::JALR if funct3 == 0 && immediate == 0 && rs1 != 0 && rd <= RA.0.into() => {
            Some([MV, ADD][rd as usize] | rs1 << FIRST)
        }
        _ if word == asm::EBREAK.bits => Some(EBREAK),
        _ if word == asm::UNIMP.bits => Some(UNIMP),
        // With no result, the compressed forms are hints.
        _ if rd == 0 => None,
        major::OP_IMM if funct3 == 0 => add_immediate(rd, rs1, immediate),
        major::OP_IMM if rd == rs1 => with_immediate(word, rd, immediate),
        major::OP_IMM_32 if funct3 == 0 && rd == rs1 => {
            Some(ADDIW | rd << FIRST | signed_six_bits(immediate)?)
        }
        major::LUI if rd != STACK_POINTER && word >> 12 != 0 => {
            Some(LUI | rd << FIRST | signed_six_bits(word as i32 >> 12)?)
        }
        major::OP | major::OP_32 => with_register(word, rd, rs1, rs2),
        _ => None,
    };
    short.map(|bits| bits as u16)
}

fn add_immediate(rd: u32, rs1: u32, immediate: i32) -> Option<u32> {
    let bits = immediate as u32;
    Some(match signed_six_bits(immediate) {
        Some(fields) if rs1 == 0 => LI | rd << FIRST | fields,
        _ if immediate == 0 => MV | rd << FIRST | rs1 << SECOND,
        Some(fields) if rd == rs1 => ADDI | rd << FIRST | fields,
        _ if rs1 != STACK_POINTER => return None,
        _ if rd == STACK_POINTER && bits.is_multiple_of(16) && (-512..512).contains(&immediate) => {
            let upper = slice(bits, 9, 9, 12) | slice(bits, 8, 7, 3);
            ADDI16SP | upper | slice(bits, 6, 6, 5) | slice(bits, 5, 5, 2) | slice(bits, 4, 4, 6)
        }
        _ if bits.is_multiple_of(4) && bits < 1024 => {
            let upper = slice(bits, 9, 6, 7) | slice(bits, 5, 4, 11);
            ADDI4SPN
                | upper
                | slice(bits, 3, 3, 5)
                | slice(bits, 2, 2, 6)
                | short_name(rd)? << SECOND
        }
        _ => return None,
    })
}

/// Another operation on `reg` and an immediate, which overwrites `reg`.
fn with_immediate(word: u32, reg: u32, immediate: i32) -> Option<u32> {
    const FUNCT3: u32 = 7 << field::FUNCT3 | major::MASK;
    const ALL_BUT_AMOUNT: u32 = 0xFC00_0000 | FUNCT3;
    if word & FUNCT3 == asm::ANDI.bits {
        return Some(ANDI | short_name(reg)? << FIRST | signed_six_bits(immediate)?);
    }
    let amount = Some(six_bits(immediate as u32)).filter(|&fields| fields != 0)?;
    let shift = match word & ALL_BUT_AMOUNT {
        bits if bits == asm::SLLI.bits => return Some(SLLI | reg << FIRST | amount),
        bits if bits == asm::SRLI.bits => SRLI,
        bits if bits == asm::SRAI.bits => SRAI,
        _ => return None,
    };
    Some(shift | short_name(reg)? << FIRST | amount)
}

fn with_register(word: u32, rd: u32, rs1: u32, rs2: u32) -> Option<u32> {
    const OPERATION: u32 = 0xFE00_707F;
    let (short, commutes) = match word & OPERATION {
        bits if bits == asm::ADD.bits => (ADD, true),
        bits if bits == asm::SUB.bits => (SUB, false),
        bits if bits == asm::XOR.bits => (XOR, true),
        bits if bits == asm::OR.bits => (OR, true),
        bits if bits == asm::AND.bits => (AND, true),
        bits if bits == asm::ADD.bits | field::ON_WORDS => (ADDW, true),
        bits if bits == asm::SUB.bits | field::ON_WORDS => (SUBW, false),
        _ => return None,
    };
    let other = match rd {
        _ if rd == rs1 => rs2,
        _ if rd == rs2 && commutes => rs1,
        _ => return None,
    };
    if short == ADD {
        return (other != 0).then_some(ADD | rd << FIRST | other << SECOND);
    }
    Some(short | short_name(rd)? << FIRST | short_name(other)? << SECOND)
}

/// A load or a store of the register `data`.
fn access(word: u32, data: u32, offset: u32, features: Features) -> Option<u32> {
    const IS_FLOAT: u32 = major::LOAD ^ major::LOAD_FP;
    const IS_STORE: u32 = major::LOAD ^ major::STORE;
    let base = word >> field::RS1 & 31;
    let size = word >> field::FUNCT3 & 7;
    let load = match (size, word & IS_FLOAT != 0) {
        (2, false) => LW,
        (3, false) => LD,
        (2, true) if !features.is_64_bit() => LD,
        (3, true) => FLD,
        _ => return None,
    };
    let is_store = word & IS_STORE != 0;
    let operation = if is_store { load | STORES } else { load };
    let reach = if base == STACK_POINTER { 64 } else { 32 };
    if offset & !((reach - 1) << size) != 0 {
        return None;
    }
    // The offset's highest bits take the place of its lowest, which are zero.
    if base != STACK_POINTER {
        let fields = slice(offset, 5, 3, 10) | slice(offset, 2, 2, 6) | slice(offset, 7, 6, 5);
        return Some(operation | fields | short_name(base)? << FIRST | short_name(data)? << SECOND);
    }
    let folded = offset & 63 | offset >> 6;
    match is_store {
        true => Some(operation | FROM_STACK_POINTER | folded << FIRST | data << SECOND),
        false => (data != 0 || word & IS_FLOAT != 0)
            .then_some(operation | FROM_STACK_POINTER | six_bits(folded) | data << FIRST),
    }
}

#[doc(hidden)]
impl super::RiscV {
    /// The compressed form of `word`, for tests. Unstable.
    pub fn compress(&self, word: u32) -> Option<u16> {
        compress(word, self.features())
    }
}

/// `c.beqz` or `c.bnez`, on the register with the short name `reg`.
pub fn branch(if_not_zero: bool, reg: u32, distance: u32) -> u16 {
    let upper = slice(distance, 8, 8, 12) | slice(distance, 7, 6, 5) | slice(distance, 5, 5, 2);
    let lower = slice(distance, 4, 3, 10) | slice(distance, 2, 1, 3);
    (BEQZ | u32::from(if_not_zero) << 13 | reg << FIRST | upper | lower) as u16
}

pub fn jump(distance: u32) -> u16 {
    let upper = slice(distance, 11, 11, 12) | slice(distance, 10, 10, 8) | slice(distance, 9, 8, 9);
    let middle = slice(distance, 7, 7, 6) | slice(distance, 6, 6, 7) | slice(distance, 5, 5, 2);
    (J | upper | middle | slice(distance, 4, 4, 11) | slice(distance, 3, 1, 3)) as u16
}
