//! The [`Encoder`] for Hexagon, which the core's emitter calls for each instruction, copy and
//! branch.
//!
//! Most instructions need only their entry in the table that the rules define. Pseudo-instructions
//! go to `sequences.rs`.

use core::any::Any;

use super::encoding::{Form, condition};
use super::memory::Transfer;
use super::registers::{FILE, PAIR, high};
use super::schedule::Window;
use super::writer::Writer;
use super::{Hexagon, branches, frame, rules, sequences};
use dagling_core::arena::Region;
use dagling_core::assembler::{Assembler, Gap, Label};
use dagling_core::error::{MOVE_WITHIN_MEMORY, Result};
use dagling_core::mir::{Frame, FrameNeeds, MachineInst, Place, Reg, RegClass, RegSet};
use dagling_core::target::{Encoder, LoopBody, Packetizer};

#[cfg(feature = "simd")]
use super::registers::WORD;

impl Writer<'_, '_, '_> {
    #[inline]
    fn instruction(&mut self, inst: &MachineInst<'_>, is_musl: bool) -> Result {
        let mut opcode = inst.header.opcode();
        match rules::ENCODINGS[opcode].form {
            Form::Sequence(sequence) => return sequences::write(self, sequence, inst, is_musl),
            Form::Elidable if inst.reg(0) == inst.reg(1) => return Ok(()),
            Form::Twinned => opcode += usize::from(inst.header.condition()),
            Form::Plain | Form::Elidable => {}
        }
        let mut registers = [Reg(0); 5];
        let mut numbers = [0; 2];
        registers
            .iter_mut()
            .zip(inst.operands())
            .for_each(|(reg, operand)| *reg = operand.reg());
        numbers
            .iter_mut()
            .zip(inst.immediates)
            .for_each(|(number, &word)| *number = word as i32);
        if opcode == rules::ADD_IMM.opcode() {
            self.add_constant(registers[0], registers[1], numbers[0]);
        } else {
            let instruction = self.encode(&rules::ENCODINGS[opcode], &registers, &numbers);
            self.issue(instruction);
        }
        Ok(())
    }

    fn copy(&mut self, class: RegClass, from: Place, to: Place) -> Result {
        let (transfer, reg, offset) = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => {
                match class {
                    PAIR => self.op(rules::COMBINE, &[to, high(from), from], &[]),
                    #[cfg(feature = "simd")]
                    _ if class != WORD => self.op(rules::VASSIGN, &[to, from], &[]),
                    _ => self.op(rules::TRANSFER, &[to, from], &[]),
                }
                return Ok(());
            }
            (Place::Spill(offset), Place::Reg(to)) => (Transfer::Load, to, offset),
            (Place::Reg(from), Place::Spill(offset)) => (Transfer::Store, from, offset),
            (Place::Spill(_), Place::Spill(_)) => return Err(MOVE_WITHIN_MEMORY),
        };
        let bytes = FILE.class(class).bytes.into();
        let address = frame::local(&self.out.frame, offset as i32);
        match class {
            #[cfg(feature = "simd")]
            _ if class != WORD && class != PAIR => {
                self.vector_access(transfer, bytes, reg, address, true)
            }
            _ => self.access(transfer, bytes, reg, address),
        }
        Ok(())
    }
}

impl Encoder for Hexagon {
    fn reserved(&self, needs: &FrameNeeds) -> RegSet {
        frame::reserved(needs)
    }

    fn lay_out(&self, frame: &mut Frame<'_>) {
        frame::lay_out(frame);
    }

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result {
        Writer::with(out, |writer| writer.prologue());
        out.failure()
    }

    fn trap(&self, out: &mut Assembler<'_, '_>) {
        Writer::with(out, |writer| writer.trap());
    }

    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result {
        Writer::with(out, |writer| writer.instruction(inst, self.is_musl))
    }

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result {
        Writer::with(out, |writer| writer.copy(class, from, to))
    }

    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label) {
        out.jump_to(target);
    }

    fn add_distance(&self, bytes: &mut [u8], distance: u32) {
        sequences::add_distance(bytes, distance);
    }

    /// The test is whether the branch is taken if its predicate holds.
    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32 {
        ((branch.header.condition() == condition::SET) != inverted).into()
    }

    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8 {
        branches::size(test.is_some(), distance)
    }

    fn branch_reach(&self) -> u32 {
        (1 << 23) - 4
    }

    fn branch(&self, bytes: &mut [u8], test: Option<u32>, note: u8, distance: i64) {
        let sense = test.map(|test| test != 0);
        branches::write(
            bytes,
            sense,
            branches::Note::from_byte(note),
            distance as i32,
        );
    }

    /// Every word is aligned already.
    fn pad(&self, _bytes: &mut [u8]) {}

    fn code_alignment(&self) -> u32 {
        4
    }

    fn packets(&self) -> Option<&dyn Packetizer> {
        Some(self)
    }
}

impl Packetizer for Hexagon {
    fn scheduler<'s>(&self, region: Region<'s>) -> Result<&'s mut dyn Any> {
        Ok(region.boxed(Window::default())?)
    }

    fn flush(&self, out: &mut Assembler<'_, '_>) {
        Writer::with(out, |writer| writer.flush());
    }

    fn leave_gap(&self, out: &mut Assembler<'_, '_>, gap: Gap) -> Result {
        Writer::with(out, |writer| writer.leave_gap(gap))
    }

    fn begin_loop(&self, out: &mut Assembler<'_, '_>, body: &dyn LoopBody<'_>) -> Option<usize> {
        Writer::with(out, |writer| writer.begin_loop(body))
    }

    fn end_loop(&self, out: &mut Assembler<'_, '_>) {
        Writer::with(out, |writer| {
            writer
                .window
                .iter_mut()
                .for_each(|window| window.end_loop(writer.out))
        });
    }
}
