//! The [`Encoder`] for AArch64, which the core's emitter calls for each instruction, copy and
//! branch.
//!
//! Most instructions need only their entry in the table that the rules define. Pseudo-instructions
//! go to `sequences.rs`.

use super::encoding::{Form, condition::inverse, field};
use super::features::ERRATUM_835769;
use super::jump_tables;
use super::memory::Transfer;
use super::registers::{FILE, GENERAL, ZR};
use super::rules::asm;
use super::writer::{Arrival, Writer};
use super::{AArch64, frame, rules, sequences};
use dagling_core::assembler::{Assembler, Label};
use dagling_core::error::{MOVE_WITHIN_MEMORY, Result};
use dagling_core::mir::{Frame, FrameNeeds, MachineInst, Operand, Place, RegClass, RegSet};
use dagling_core::support::low_mask;
use dagling_core::target::Encoder;

const JUMP_BITS: u8 = 26;

/// The instruction without its condition.
#[inline]
fn plain_word(inst: &MachineInst<'_>) -> u32 {
    let word = rules::ENCODINGS[inst.header.opcode()]
        .word(inst.header.bytes(), inst.operands().map(Operand::reg));
    inst.immediates.iter().fold(word, |word, &bits| word | bits)
}

/// Whether `word` is a 64-bit `madd` or one of its relatives. `mul` is such a word too, but its
/// addend is the zero register, and the erratum spares it.
fn accumulates_a_long_product(word: u32) -> bool {
    word >> 24 == 0x9B && word >> 10 & 31 != 31
}

/// Whether the conditional branch `word` is a `b.cond`, and not one on a register.
fn is_on_flags(word: u32) -> bool {
    word >> 24 == asm::B_IF.bits() >> 24
}

/// The bits of distance in the conditional branch `word`.
fn distance_bits(word: u32) -> u8 {
    /// Tells `tbz` from `cbz`.
    const TESTS_A_BIT: u32 = 1 << 25;
    if word & TESTS_A_BIT != 0 { 14 } else { 19 }
}

/// The branch that is taken when `word` is not. One on a register has one bit of condition: whether
/// it is taken if that is not zero.
fn opposite(word: u32) -> u32 {
    word ^ if is_on_flags(word) {
        1
    } else {
        field::IF_NONZERO
    }
}

fn distance_field(distance: i64, bits: u8) -> u32 {
    ((distance >> 2) as u64 & low_mask(bits.into())) as u32
}

impl Encoder for AArch64 {
    fn reserved(&self, needs: &FrameNeeds) -> RegSet {
        frame::reserved(needs)
    }

    fn lay_out(&self, frame: &mut Frame<'_>) {
        frame::lay_out(frame);
    }

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result {
        frame::prologue(&mut Writer { out });
        out.failure()
    }

    fn trap(&self, out: &mut Assembler<'_, '_>) {
        Writer { out }.bare(asm::BRK);
    }

    fn landing_pad(&self, out: &mut Assembler<'_, '_>) {
        Writer { out }.landing_pad(Arrival::Jump);
    }

    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result {
        let mut writer = Writer { out };
        let condition = inst.header.condition();
        match rules::ENCODINGS[inst.header.opcode()].form {
            Form::Plain | Form::Branch(_) => {
                let word = plain_word(inst);
                if self.legality.features & ERRATUM_835769 != 0 && accumulates_a_long_product(word)
                {
                    writer.bare(asm::NOP);
                }
                writer.step(word);
            }
            Form::Conditional => writer.word(plain_word(inst) | field::cond(condition)),
            Form::InverseConditional => {
                writer.word(plain_word(inst) | field::cond(inverse(condition)))
            }
            Form::Access(transfer) => {
                let address = inst.address();
                let in_address =
                    usize::from(address.base.is_some()) + usize::from(address.index.is_some());
                let reg = if inst.header.operand_count() > in_address {
                    inst.reg(0)
                } else {
                    ZR
                };
                writer.access(transfer, inst.header.bytes(), reg, address, condition != 0);
            }
            Form::Sequence(sequence) => return sequences::write(&mut writer, sequence, inst),
        }
        Ok(())
    }

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result {
        let bytes = u32::from(FILE.class(class).bytes);
        let mut writer = Writer { out };
        let (transfer, reg, offset) = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) if to.bank() == GENERAL => {
                writer.op(asm::ORR, bytes, &[to, ZR, from], 0);
                return Ok(());
            }
            (Place::Reg(from), Place::Reg(to)) => {
                writer.op(asm::MOV_VECTOR, bytes, &[to, from], 0);
                return Ok(());
            }
            (Place::Spill(offset), Place::Reg(to)) => (Transfer::Load, to, offset),
            (Place::Reg(from), Place::Spill(offset)) => (Transfer::Store, from, offset),
            (Place::Spill(_), Place::Spill(_)) => return Err(MOVE_WITHIN_MEMORY),
        };
        let (base, offset) = frame::local(&writer.out.frame, offset as i32);
        writer.access_at(transfer, bytes, reg, base, offset);
        Ok(())
    }

    fn marks_distances_as_data(&self) -> bool {
        true
    }

    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label) {
        out.constant_entry(target);
    }

    fn write_jump_tables(&self, out: &mut Assembler<'_, '_>, constants: usize) {
        out.write_jump_tables(constants, jump_tables::widen);
    }

    /// The test is the whole instruction, but for its distance.
    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32 {
        let word = plain_word(branch);
        let code = u32::from(branch.header.condition());
        let word = word
            | if is_on_flags(word) {
                code
            } else {
                code * field::IF_NONZERO
            };
        if inverted { opposite(word) } else { word }
    }

    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8 {
        let reach = test.map_or(i64::MAX, |branch| 2 << distance_bits(branch));
        if (-reach..reach).contains(&distance) {
            4
        } else {
            8
        }
    }

    fn branch_reach(&self) -> u32 {
        2 << JUMP_BITS
    }

    /// The long form of a conditional branch skips over a jump.
    fn branch(&self, bytes: &mut [u8], test: Option<u32>, _note: u8, distance: i64) {
        let is_long = bytes.len() == 8;
        let test = test.map(|word| {
            let (word, distance) = if is_long {
                (opposite(word), 8)
            } else {
                (word, distance)
            };
            word | distance_field(distance, distance_bits(word)) << 5
        });
        let jump = asm::B.bits() | distance_field(distance - 4 * i64::from(is_long), JUMP_BITS);
        for (place, word) in bytes
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(test.into_iter().chain([jump]))
        {
            *place = word.to_le_bytes();
        }
    }

    fn pad(&self, bytes: &mut [u8]) {
        bytes.as_chunks_mut().0.fill(asm::NOP.bits().to_le_bytes());
    }

    fn code_alignment(&self) -> u32 {
        4
    }
}
