//! The [`Encoder`] for x86-64, which the core's emitter calls for each instruction, copy and
//! branch.
//!
//! Most instructions need only their entry in the table that the rules define. Pseudo-instructions
//! go to `sequences.rs`.

use super::encoding::property::*;
use super::encoding::{Encoding, Fields, prefix};
use super::features::{AVX, SSE2};
use super::jump_tables;
use super::registers::{FILE, GENERAL};
use super::rules::asm;
use super::sequences::SHORT_BRANCH_BYTES;
use super::writer::{Fixed, Rm, Writer};
use super::{X86, frame, rules, sequences};
use dagling_core::assembler::{Assembler, Label};
use dagling_core::error::{MOVE_WITHIN_MEMORY, Result};
use dagling_core::mir::{
    Address, Anchor, Frame, FrameNeeds, Header, MachineInst, Place, Reg, RegClass, RegSet,
};
use dagling_core::support::{SPEED, TUNES};
use dagling_core::target::{Encoder, TakesMemory};

/// The recommended forms of `nop`, from one byte to eight.
const NOPS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0F, 0x1F, 0x00],
    &[0x0F, 0x1F, 0x40, 0x00],
    &[0x0F, 0x1F, 0x44, 0x00, 0x00],
    &[0x66, 0x0F, 0x1F, 0x44, 0x00, 0x00],
    &[0x0F, 0x1F, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0F, 0x1F, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

impl X86 {
    pub(super) fn writer<'w, 'o, 's>(&self, out: &'w mut Assembler<'o, 's>) -> Writer<'w, 'o, 's> {
        Writer {
            out,
            avx: self.has(AVX),
        }
    }
}

impl Encoder for X86 {
    fn reserved(&self, needs: &FrameNeeds) -> RegSet {
        frame::reserved(needs)
    }

    fn lay_out(&self, frame: &mut Frame<'_>) {
        frame::lay_out(frame, self.has(SSE2), self.has(AVX));
    }

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result {
        frame::prologue(&mut self.writer(out));
        out.failure()
    }

    fn trap(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).opcode(asm::UD2);
    }

    fn landing_pad(&self, out: &mut Assembler<'_, '_>) {
        self.writer(out).landing_pad();
    }

    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result {
        let encoding = &rules::ENCODINGS[inst.header.opcode()];
        let mut writer = self.writer(out);
        if let Fields::Sequence(sequence) = encoding.fields {
            return sequences::write(&mut writer, sequence, inst);
        }
        if !(SPEED && writer.ordinary_instruction(encoding, inst)) {
            writer.instruction(*encoding, inst, None);
        }
        Ok(())
    }

    fn memory_operands(&self) -> Option<TakesMemory> {
        TUNES.then_some(takes_memory)
    }

    #[cfg(feature = "tuning")]
    fn instruction_on_memory(
        &self,
        out: &mut Assembler<'_, '_>,
        inst: &MachineInst<'_>,
        mut address: Address<Reg>,
    ) -> Result {
        if address.anchor == Anchor::None {
            address = frame::local(&out.frame, address);
        }
        let encoding = rules::ENCODINGS[inst.header.opcode()];
        let mut writer = self.writer(out);
        let bytes = inst.header.bytes();
        if encoding.fields != Fields::Sequence(sequences::Sequence::Sum) {
            writer.instruction(encoding, inst, Some(&address));
        } else if inst.reg(0) == inst.reg(1) {
            writer.op(asm::ADD, bytes, inst.reg(0), Rm::Memory(address));
        } else {
            writer.mov(bytes, inst.reg(0), Rm::Memory(address));
            writer.op(asm::ADD, bytes, inst.reg(0), inst.reg(1));
        }
        Ok(())
    }

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result {
        let bytes = u32::from(FILE.class(class).bytes);
        let mut writer = self.writer(out);
        let spilled = |writer: &Writer<'_, '_, '_>, offset| {
            Rm::Memory(frame::local(
                &writer.out.frame,
                Address::at(Anchor::None, offset as i32),
            ))
        };
        let (reg, rm, is_store) = match (from, to) {
            (Place::Reg(from), Place::Reg(to)) => (to, Rm::Reg(from), false),
            (Place::Spill(offset), Place::Reg(to)) => (to, spilled(&writer, offset), false),
            (Place::Reg(from), Place::Spill(offset)) => (from, spilled(&writer, offset), true),
            (Place::Spill(_), Place::Spill(_)) => return Err(MOVE_WITHIN_MEMORY),
        };
        let is_general = reg.bank() == GENERAL.into();
        let either = |load, store| if is_store { store } else { load };
        let encoding = match rm {
            Rm::Reg(from)
                if SPEED
                    && is_general
                    && writer.ordinary(&asm::LOAD, bytes, reg, (from, None), 0) =>
            {
                return Ok(());
            }
            _ if is_general => either(asm::LOAD, asm::STORE),
            Rm::Reg(_) => asm::MOVAPS,
            Rm::Memory(_) if bytes <= 8 => either(asm::LOAD_SCALAR, asm::STORE_SCALAR),
            Rm::Memory(_) => either(asm::LOAD_VECTOR, asm::STORE_VECTOR),
        };
        writer.op(encoding, bytes, reg, rm);
        Ok(())
    }

    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label) {
        out.constant_entry(target);
    }

    fn write_jump_tables(&self, out: &mut Assembler<'_, '_>, constants: usize) {
        out.write_jump_tables(constants, jump_tables::widen);
    }

    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32 {
        (branch.header.condition() ^ u8::from(inverted)).into()
    }

    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8 {
        if i8::try_from(distance - i64::from(SHORT_BRANCH_BYTES)).is_ok() {
            SHORT_BRANCH_BYTES
        } else {
            5 + u8::from(test.is_some())
        }
    }

    fn branch(&self, bytes: &mut [u8], test: Option<u32>, _note: u8, distance: i64) {
        let code = test.map(|code| code as u8);
        let [a, b, c, d] = ((distance - bytes.len() as i64) as i32).to_le_bytes();
        match (code, bytes.len() == SHORT_BRANCH_BYTES.into()) {
            (Some(code), true) => bytes.copy_from_slice(&[asm::JCC_SHORT.on(code).opcode, a]),
            (None, true) => bytes.copy_from_slice(&[asm::JMP_SHORT.opcode, a]),
            (Some(code), false) => {
                bytes.copy_from_slice(&[prefix::ESCAPE, asm::JCC.on(code).opcode, a, b, c, d])
            }
            (None, false) => bytes.copy_from_slice(&[asm::JMP.opcode, a, b, c, d]),
        }
    }

    fn pad(&self, bytes: &mut [u8]) {
        bytes
            .chunks_mut(NOPS.len())
            .for_each(|nop| nop.copy_from_slice(NOPS[nop.len() - 1]));
    }

    fn code_alignment(&self) -> u32 {
        16
    }

    fn least_alignment(&self) -> u32 {
        1
    }
}

/// A [`TakesMemory`]. Constants are aligned to their size, but the stack need not be.
fn takes_memory(user: Header, bytes: u32, constant: Option<Header>) -> bool {
    let encoding = &rules::ENCODINGS[user.opcode()];
    let loads = [rules::LOAD_SCALAR_CONSTANT, rules::LOAD_VECTOR_CONSTANT].map(Header::opcode);
    let is_packed = encoding.has(VECTOR) && !encoding.has(SCALAR);
    let is_readable = user.bytes() <= bytes && (!is_packed || constant.is_some() && bytes >= 16);
    constant.is_none_or(|constant| loads.contains(&constant.opcode()))
        && (encoding.has(OR_NARROW_MEMORY) || encoding.has(OR_MEMORY) && is_readable)
}

impl Writer<'_, '_, '_> {
    /// False unless it is an [ordinary](Self::ordinary) one.
    #[inline(always)]
    fn ordinary_instruction(&mut self, encoding: &Encoding, inst: &MachineInst<'_>) -> bool {
        let Some((first, last)) = inst.operands().next().zip(inst.operands().next_back()) else {
            return false;
        };
        let bytes = inst.header.bytes();
        let immediate = inst.immediates.first().map_or(0, |&word| word as i32);
        if !inst.header.has(Header::HAS_ADDRESS) {
            return self.ordinary(encoding, bytes, first.reg(), (last.reg(), None), immediate);
        }
        inst.offset_from_base().is_some_and(|offset| {
            self.ordinary(
                encoding,
                bytes,
                first.reg(),
                (last.reg(), Some(offset)),
                immediate,
            )
        })
    }

    /// `memory` is where the last operand lies, if it has no register.
    #[inline(never)]
    fn instruction(
        &mut self,
        mut encoding: Encoding,
        inst: &MachineInst<'_>,
        memory: Option<&Address<Reg>>,
    ) {
        let has_address = inst.header.has(Header::HAS_ADDRESS);
        if encoding.has(CONDITIONAL) {
            encoding = encoding.on(inst.header.condition());
        }
        let last = inst
            .header
            .operand_count()
            .saturating_sub(1 + usize::from(encoding.has(COUNTED | FOURTH)));
        let operand = |index: usize| {
            if index < inst.header.operand_count() {
                inst.reg(index)
            } else {
                Reg(0)
            }
        };
        let (reg, rm, vvvv) = match encoding.fields {
            Fields::RmReg => (last, 0, 1),
            _ if encoding.has(COUNT_LAST) => (0, 1, last),
            _ if encoding.has(RESULT_IN_VVVV) => (0, last, 0),
            _ => (0, last, 1 + usize::from(encoding.has(ACCUMULATES))),
        };
        self.write(&Fixed {
            encoding,
            bytes: inst.header.bytes(),
            reg: operand(if has_address {
                2 * usize::from(encoding.has(REG_THIRD))
            } else {
                reg
            }),
            vvvv: operand(vvvv),
            rm: if has_address {
                Rm::Memory(inst.address())
            } else if let Some(&address) = memory {
                Rm::Memory(address)
            } else {
                Rm::Reg(operand(rm))
            },
            immediate: if encoding.has(FOURTH) {
                i32::from(operand(last + 1).number()) << 4
            } else {
                inst.immediates.first().map_or(0, |&word| word as i32)
            },
        });
    }
}
