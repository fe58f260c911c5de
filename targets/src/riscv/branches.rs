//! Branches of any length, calls and returns.
//!
//! A conditional branch reaches 4 KiB, and a jump 1 MiB. A longer branch is the opposite one around
//! a jump, and a longer jump adds to the program counter in a scratch register.

use super::encoding::{condition, field, high_part, placed, slice};
use super::features::{COMPRESSED, Features};
use super::registers::{RA, SECOND_SCRATCH, SP, ZERO};
use super::rules::asm;
use super::writer::{Writer, unary};
use super::{compress, frame};
use dagling_core::error::Result;
use dagling_core::ir::Interrupt;
use dagling_core::mir::{Header, MachineInst, Reg};

/// The bits of a signed distance in each form.
const COMPRESSED_BRANCH_BITS: u32 = 9;
const COMPRESSED_JUMP_BITS: u32 = 12;
const BRANCH_BITS: u32 = 13;
const JUMP_BITS: u32 = 21;
const FAR_JUMP_BYTES: u8 = 8;

/// A conditional branch, but for its distance.
#[derive(Clone, Copy)]
pub struct Test(pub u32);

impl Test {
    const INVERTED: u32 = (condition::INVERTED as u32) << field::FUNCT3;

    pub fn new(condition: u8, left: Reg, right: Reg) -> Self {
        let (left, right) = if condition & condition::SWAPPED != 0 {
            (right, left)
        } else {
            (left, right)
        };
        let funct3 = u32::from(condition & !condition::SWAPPED);
        Self(
            asm::BRANCH.bits
                | funct3 << field::FUNCT3
                | placed(left, field::RS1)
                | placed(right, field::RS2),
        )
    }

    /// The comparison of the operand at `first` of `inst` with the next, or else with zero.
    #[inline]
    pub fn of(inst: &MachineInst<'_>, first: usize) -> Self {
        Self::new(
            inst.header.condition(),
            inst.reg(first),
            reg_or_zero(inst, first + 1),
        )
    }

    #[inline]
    pub fn inverse(self) -> Self {
        Self(self.0 ^ Self::INVERTED)
    }

    /// The short name of the register, if the branch tests whether one such is zero.
    fn compressed_operand(self, features: Features) -> Option<u32> {
        let is_for_zero = self.0 & !(Self::INVERTED | 31 << field::RS1) == asm::BRANCH.bits;
        compress::short_name(self.0 >> field::RS1 & 31)
            .filter(|_| is_for_zero && features.has(COMPRESSED))
    }

    fn least_bytes(self, features: Features) -> u8 {
        if self.compressed_operand(features).is_some() {
            2
        } else {
            4
        }
    }
}

/// The register of the operand at `index`. An instruction leaves out a last operand that is zero.
#[inline]
pub fn reg_or_zero(inst: &MachineInst<'_>, index: usize) -> Reg {
    if index < inst.header.operand_count() {
        inst.reg(index)
    } else {
        ZERO
    }
}

#[inline]
fn reaches(bits: u32, distance: i32) -> bool {
    distance << (32 - bits) >> (32 - bits) == distance
}

pub fn size(features: Features, test: Option<Test>, distance: i32) -> u8 {
    let jump = |distance| {
        if reaches(JUMP_BITS, distance) {
            4
        } else {
            FAR_JUMP_BYTES
        }
    };
    match test.map(|test| test.least_bytes(features)) {
        None if features.has(COMPRESSED) && reaches(COMPRESSED_JUMP_BITS, distance) => 2,
        None => jump(distance),
        Some(2) if reaches(COMPRESSED_BRANCH_BITS, distance) => 2,
        Some(_) if reaches(BRANCH_BITS, distance) => 4,
        Some(skip) => skip + jump(distance.saturating_sub(skip.into())),
    }
}

/// Fills `bytes` with the branch or the jump of their length.
pub fn fill(features: Features, mut bytes: &mut [u8], mut test: Option<Test>, mut distance: i32) {
    if let Some(taken) = test.take_if(|_| bytes.len() > 4) {
        let length = bytes.len() as i32;
        let skip;
        (skip, bytes) = bytes.split_at_mut(taken.least_bytes(features).into());
        fill(features, skip, Some(taken.inverse()), length);
        distance -= skip.len() as i32;
    }
    let bits = distance as u32;
    let words = match (test, bytes.len()) {
        (Some(test), 2) => {
            let reg = test.compressed_operand(features).unwrap_or(0);
            [
                compress::branch(test.0 & Test::INVERTED != 0, reg, bits).into(),
                0,
            ]
        }
        (Some(test), _) => {
            let upper = slice(bits, 12, 12, 31) | slice(bits, 11, 11, 7);
            [
                test.0 | upper | slice(bits, 10, 5, 25) | slice(bits, 4, 1, 8),
                0,
            ]
        }
        (None, 2) => [compress::jump(bits).into(), 0],
        (None, 4) => {
            let upper = slice(bits, 20, 20, 31) | slice(bits, 19, 12, 12);
            [
                asm::JAL.bits | upper | slice(bits, 11, 11, 20) | slice(bits, 10, 1, 21),
                0,
            ]
        }
        (None, _) => [
            unary(asm::AUIPC.bits, SECOND_SCRATCH, ZERO) | high_part(distance),
            unary(asm::JALR.bits, ZERO, SECOND_SCRATCH) | bits << field::IMMEDIATE,
        ],
    };
    let words = words.map(u32::to_le_bytes);
    bytes
        .iter_mut()
        .zip(words.as_flattened())
        .for_each(|(place, &byte)| *place = byte);
}

/// A branch within one sequence, over code that is still to be written.
#[must_use]
pub struct Skip {
    test: Test,
    start: usize,
}

impl Writer<'_, '_, '_> {
    /// Writes a branch within one sequence, to the position `target`.
    pub fn branch_to(&mut self, test: Option<Test>, target: usize) {
        let distance = target.wrapping_sub(self.out.position()) as i32;
        let bytes = &mut [0; 4][..size(self.features, test, 0).into()];
        fill(self.features, bytes, test, distance);
        self.out.bytes(bytes);
    }

    pub fn skip_if(&mut self, test: Test) -> Skip {
        let start = self.out.position();
        self.branch_to(Some(test), start);
        Skip { test, start }
    }

    /// Has `skip` go to the next instruction.
    pub fn land(&mut self, Skip { test, start }: Skip) {
        let bytes = &mut [0; 4][..test.least_bytes(self.features).into()];
        fill(
            self.features,
            bytes,
            Some(test),
            (self.out.position() - start) as i32,
        );
        for (position, &byte) in (start..).zip(&*bytes) {
            self.out.patch(position, byte);
        }
    }

    /// A call, or a jump if it `is_tail`.
    pub fn call_through(&mut self, callee: Reg, is_tail: bool) {
        self.with_fields(asm::JALR.bits, if is_tail { ZERO } else { RA }, callee);
    }
}

pub fn call(writer: &mut Writer<'_, '_, '_>, inst: &MachineInst<'_>, is_tail: bool) -> Result {
    let popped = inst.popped_by_callee();
    if is_tail {
        frame::epilogue(writer, popped);
    }
    if inst.header.has(Header::HAS_ADDRESS) {
        writer.call_by_name(inst.direct_callee()?, is_tail);
    } else {
        writer.call_through(inst.indirect_callee()?, is_tail);
    }
    writer.out.end_epilogue();
    if popped != 0 && !is_tail {
        writer.add_constant(SP, SP, -(popped as i32));
    }
    Ok(())
}

pub fn ret(writer: &mut Writer<'_, '_, '_>) {
    frame::epilogue(writer, 0);
    match writer.out.frame.needs.attributes.extensions().interrupt {
        Some(Interrupt::Supervisor) => writer.whole_word(asm::SRET.bits),
        Some(_) => writer.whole_word(asm::MRET.bits),
        None => writer.call_through(RA, true),
    }
    writer.out.end_epilogue();
}
