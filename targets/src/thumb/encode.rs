//! The [`Encoder`] for Thumb-2, which the core's emitter calls for each instruction, copy and
//! branch.
//!
//! Most instructions need only their entry in the table that the rules define. Pseudo-instructions
//! go to `sequences.rs`.

use super::branches::{self, JUMP_BITS, Test};
use super::encoding::{Form, field, precision_bit};
use super::memory::Transfer;
use super::rules::asm;
use super::symbols::{PC_AHEAD, block_distance};
use super::writer::{Writer, general, in_memory};
use super::{Thumb, frame, registers, rules, sequences};
use dagling_core::assembler::{Assembler, Label};
use dagling_core::error::{MOVE_WITHIN_MEMORY, Result};
use dagling_core::mir::{Frame, FrameNeeds, Header, MachineInst, Place, RegClass, RegSet};
use dagling_core::target::{Encoder, ShortTables};

impl Thumb {
    #[inline]
    pub(super) fn writer<'w, 'o, 's>(&self, out: &'w mut Assembler<'o, 's>) -> Writer<'w, 'o, 's> {
        Writer {
            out,
            features: self.features(),
            keeps_flags: false,
        }
    }
}

impl Encoder for Thumb {
    fn reserved(&self, needs: &FrameNeeds) -> RegSet {
        frame::reserved(needs)
    }

    fn lay_out(&self, frame: &mut Frame<'_>) {
        frame::lay_out(frame);
    }

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result {
        frame::prologue(&mut self.writer(out));
        out.failure()
    }

    fn trap(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).half(asm::UDF.bits);
    }

    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result {
        let writer = &mut self.writer(out);
        writer.keeps_flags = inst.header.has(Header::READS_FLAGS);
        let encoding = &rules::ENCODINGS[inst.header.opcode()];
        let bytes = inst.header.bytes();
        let more = match encoding.form {
            Form::Plain => 0,
            Form::Float => precision_bit(bytes),
            Form::Twice => general(inst.reg(1), field::RN),
            Form::Narrow => {
                writer.half(encoding.bits);
                return Ok(());
            }
            Form::Access(transfer) => {
                writer.load_or_store(transfer, inst);
                return Ok(());
            }
            Form::Sequence(sequence) => return sequences::write(writer, sequence, encoding, inst),
        };
        writer.word(encoding.with_operands(inst) | more);
        Ok(())
    }

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result {
        let bytes = u32::from(registers::FILE.class(class).bytes);
        let mut writer = self.writer(out);
        writer.keeps_flags = true;
        let (transfer, reg, offset) = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => {
                writer.copy(to, from, bytes);
                return Ok(());
            }
            (Place::Spill(offset), Place::Reg(to)) => (Transfer::Load, to, offset),
            (Place::Reg(from), Place::Spill(offset)) => (Transfer::Store, from, offset),
            (Place::Spill(_), Place::Spill(_)) => return Err(MOVE_WITHIN_MEMORY),
        };
        let place = frame::local(&writer.out.frame, offset as i32);
        writer.pairable_access(transfer, bytes, reg, place);
        Ok(())
    }

    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label) {
        out.short_entry(target);
    }

    fn short_tables(&self) -> Option<&dyn ShortTables> {
        Some(self)
    }

    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32 {
        Test::of(branch, inverted).raw()
    }

    /// Late rounds of relaxation scale distances up, so one may not fit 32 bits. It is then far.
    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8 {
        let distance = distance.try_into().unwrap_or(i32::MAX);
        branches::size(test.map(Test::from_raw), distance)
    }

    fn branch_reach(&self) -> u32 {
        (1 << (JUMP_BITS - 1)) - PC_AHEAD as u32
    }

    fn branch(&self, bytes: &mut [u8], test: Option<u32>, _note: u8, distance: i64) {
        branches::fill(bytes, test.map(Test::from_raw), distance as i32);
    }

    /// The bytes start with a `movw` and its `movt`.
    fn add_distance(&self, bytes: &mut [u8], distance: u32) {
        for (place, bits) in bytes
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(block_distance(distance))
        {
            *place = (u32::from_le_bytes(*place) | in_memory(bits)).to_le_bytes();
        }
    }

    fn pad(&self, bytes: &mut [u8]) {
        let nop = (asm::NOP.bits as u16).to_le_bytes();
        bytes.as_chunks_mut().0.fill(nop);
    }

    /// A literal needs this much, and the processors fetch a word at a time.
    fn code_alignment(&self) -> u32 {
        4
    }
}
