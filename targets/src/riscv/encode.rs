//! The [`Encoder`] for RISC-V, which the core's emitter calls for each instruction, copy and
//! branch.
//!
//! Most instructions need only their entry in the table that the rules define. Pseudo-instructions
//! go to `sequences.rs`.

use super::branches::{self, Test};
use super::encoding::{Form, field, high_part, placed};
use super::jump_tables;
use super::rules::asm;
use super::writer::{Transfer, Writer, precision_bit};
use super::{RiscV, compress, frame, registers, rules, sequences};
use dagling_core::assembler::{Assembler, Label};
use dagling_core::error::{MOVE_WITHIN_MEMORY, Result};
use dagling_core::mir::{Frame, FrameNeeds, MachineInst, Place, RegClass, RegSet};
use dagling_core::target::Encoder;

impl RiscV {
    #[inline]
    pub(super) fn writer<'w, 'o, 's>(&self, out: &'w mut Assembler<'o, 's>) -> Writer<'w, 'o, 's> {
        Writer {
            out,
            features: self.features(),
        }
    }
}

/// Late rounds of relaxation scale distances up, so one may not fit 32 bits. It is then far.
fn clamped(distance: i64) -> i32 {
    distance.try_into().unwrap_or(i32::MAX)
}

impl Encoder for RiscV {
    fn reserved(&self, needs: &FrameNeeds) -> RegSet {
        frame::reserved(self.features(), needs)
    }

    fn lay_out(&self, frame: &mut Frame<'_>) {
        frame::lay_out(self.features(), frame);
    }

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result {
        frame::prologue(&mut self.writer(out));
        out.failure()
    }

    fn trap(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).word(asm::UNIMP.bits);
    }

    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result {
        let mut writer = self.writer(out);
        let encoding = rules::ENCODINGS[inst.header.opcode()];
        let size = match encoding.form {
            Form::Plain => 0,
            Form::Integer => writer.size_bit(inst.header.bytes()),
            Form::Float => precision_bit(inst.header.bytes()),
            Form::Sequence(sequence) => {
                return sequences::write(&mut writer, sequence, encoding.bits, inst);
            }
        };
        let immediate = inst
            .immediates
            .first()
            .map_or(0, |bits| bits << field::IMMEDIATE);
        let mut word = encoding.bits | size | immediate;
        for (operand, &position) in
            inst.operands()
                .zip(&[field::RD, field::RS1, field::RS2, field::RS3])
        {
            word |= placed(operand.reg(), position);
        }
        writer.word(word);
        Ok(())
    }

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result {
        let bytes = u32::from(registers::file(self.features()).class(class).bytes);
        let mut writer = self.writer(out);
        let (transfer, reg, offset) = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => {
                writer.copy(to, from, bytes);
                return Ok(());
            }
            (Place::Spill(offset), Place::Reg(to)) => (Transfer::Load, to, offset),
            (Place::Reg(from), Place::Spill(offset)) => (Transfer::Store, from, offset),
            (Place::Spill(_), Place::Spill(_)) => return Err(MOVE_WITHIN_MEMORY),
        };
        let place = frame::local(writer.features, &writer.out.frame, offset as i32);
        writer.access(transfer, bytes, reg, place);
        Ok(())
    }

    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label) {
        out.constant_entry(target);
    }

    fn write_jump_tables(&self, out: &mut Assembler<'_, '_>, constants: usize) {
        out.write_jump_tables(constants, jump_tables::widen);
    }

    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32 {
        let test = Test::of(branch, 0);
        if inverted { test.inverse().0 } else { test.0 }
    }

    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8 {
        branches::size(self.features(), test.map(Test), clamped(distance))
    }

    /// A little less than `auipc` adds, since the low part may be negative.
    fn branch_reach(&self) -> u32 {
        (1 << 31) - (1 << 12)
    }

    fn branch(&self, bytes: &mut [u8], test: Option<u32>, _note: u8, distance: i64) {
        branches::fill(self.features(), bytes, test.map(Test), distance as i32);
    }

    /// The first word is an `auipc`, which the next one completes.
    fn add_distance(&self, bytes: &mut [u8], distance: u32) {
        let fields = [high_part(distance as i32), distance << field::IMMEDIATE];
        for (place, bits) in bytes.as_chunks_mut().0.iter_mut().zip(fields) {
            *place = (u32::from_le_bytes(*place) | bits).to_le_bytes();
        }
    }

    fn pad(&self, bytes: &mut [u8]) {
        let (words, rest) = bytes.as_chunks_mut();
        words.fill(asm::ADDI.bits.to_le_bytes());
        rest.as_chunks_mut().0.fill(compress::NOP.to_le_bytes());
    }

    /// That of any instruction, since padding would cost more flash than it saves time.
    fn code_alignment(&self) -> u32 {
        if self.features().has(super::features::COMPRESSED) {
            2
        } else {
            4
        }
    }
}
