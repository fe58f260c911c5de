//! Prints code in AT&T syntax.
//!
//! In the syntax of a rule, `R`, `M`, `V` and `O` are the operands in `reg`, `rm`, `vvvv` and the
//! opcode. The letter after one is its size: `b`, `w`, `d`, `q`, `s` for that of the instruction,
//! `x` for 128 bits, `v` for the vector length, `m` for memory only, or `i` and `j` for memory with
//! a vector of indices of 128 bits and of the vector length. Without VEX, `V` is left
//! out; with it, the mnemonic gains a `v`. The other pairs of letters are in
//! [`Statement::operand`].

mod decode;
mod lengths;

use core::fmt::{self, Write};

use super::X86;
use super::encoding::prefix::{DATA16, DOUBLE, REX64};
use super::encoding::property::VECTOR;
use super::registers::FILE;
use super::relocate::relocation::*;

use dagling_core::target::assembly::{Cursor, Text, expand, word_of};
use decode::{Instruction, Memory, Number, decode};

#[doc(hidden)]
impl X86 {
    /// A [`Printer`](dagling_core::target::assembly::Printer). Unstable.
    pub fn print(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        let start = cursor.offset;

        if let Some((padding, length)) = padding_at(text, start) {
            cursor.offset += length;
            return out.write_str(padding);
        }
        let inst = decode(text.bytes(), start).ok_or(fmt::Error)?;
        cursor.offset = inst.end;

        Statement { text, inst }.write(start, out)
    }
}

/// The idle prefixes within a general-dynamic access to a thread-local variable, and how many they
/// are.
fn padding_at(text: &dyn Text, start: usize) -> Option<(&'static str, usize)> {
    match text.bytes().get(start..)? {
        [DATA16, REX64, 0x8D, 0x3D, ..] => Some(("data16", 1)),
        [DATA16, DATA16, REX64, 0xE8, ..] => Some(("data16; data16; rex64", 3)),
        [DATA16, REX64, 0xFF, 0x15, ..] => Some(("data16; rex64", 2)),
        _ => None,
    }
}

fn register(number: u8, bytes: usize, out: &mut dyn Write) -> fmt::Result {
    let name = word_of(FILE.names[0], number.into())?;
    match (bytes, number) {
        (16, _) => write!(out, "%xmm{number}"),
        (32, _) => write!(out, "%ymm{number}"),
        (8, _) => write!(out, "%{name}"),
        (_, 8..) => write!(out, "%{name}{}", word_of("b w d", bytes.ilog2())?),
        (4, _) => write!(out, "%e{}", &name[1..]),
        (2, _) => write!(out, "%{}", &name[1..]),
        _ => write!(out, "%{}l", name[1..].trim_end_matches('x')),
    }
}

struct Statement<'t> {
    text: &'t dyn Text,
    inst: Instruction,
}

impl Statement<'_> {
    fn write(&self, start: usize, out: &mut dyn Write) -> fmt::Result {
        let Instruction {
            head,
            spelling,
            memory,
            ..
        } = self.inst;
        if let (Some(segment), None) = (head.segment, memory) {
            write!(out, "{segment}; ")?;
        }
        out.write_str(if head.is_locked { "lock " } else { "" })?;
        out.write_str(lengths::pseudo_prefix(self.text, start, &self.inst))?;
        if head.vex.is_some() && spelling.encoding.has(VECTOR) && !spelling.syntax.starts_with('v')
        {
            out.write_char('v')?;
        }
        let (before, after) = match spelling.syntax.split_once(", V") {
            Some((before, after)) if head.vex.is_none() => (before, &after[1..]),
            _ => (spelling.syntax, ""),
        };
        expand(before, out, &mut |code, out| self.operand(code, out))?;
        if let Some(last) = after.strip_prefix(", ") {
            out.write_str(", ")?;
            expand(last, out, &mut |code, out| self.operand(code, out))?;
        }
        out.write_str(if lengths::loses_a_byte(&self.inst) {
            "; nop"
        } else {
            ""
        })
    }

    fn operand(&self, code: [u8; 2], out: &mut dyn Write) -> fmt::Result {
        let Instruction {
            head,
            size,
            reg,
            rm,
            memory,
            immediate,
            end,
            ..
        } = self.inst;
        let vector = if head.vex.is_some_and(|vex| vex.is_long) {
            32
        } else {
            16
        };
        let bytes = match code[1] {
            b'b' => 1,
            b'w' => 2,
            b'd' => 4,
            b'q' => 8,
            b'x' => 16,
            b'v' => vector,
            _ => size,
        };
        match &code {
            [b'R', _] => register(reg, bytes, out),
            [b'V', _] => register(head.vex.ok_or(fmt::Error)?.vvvv, bytes, out),
            [b'M', _] if let Some(memory) = memory => self.memory(memory, out),
            [b'M' | b'O', _] => register(rm, bytes, out),
            // Suffixes: the size; the precision by the prefix, and the other one; the precision and
            // the size by W.
            b"Ss" => out.write_str(word_of("b w l q", size.ilog2())?),
            b"Sp" | b"So" => out.write_char(if (head.prefix == DOUBLE) == (code[1] == b'p') {
                'd'
            } else {
                's'
            }),
            b"Sw" => out.write_char(if head.is_wide() { 'd' } else { 's' }),
            b"Sd" => out.write_char(if head.is_wide() { 'q' } else { 'd' }),
            // What `vzero` clears, and an instruction that the byte after `0F 01` names.
            b"Sz" => out.write_str(if vector == 32 { "all" } else { "upper" }),
            b"Sy" => out.write_str(match immediate.value as u8 {
                0xC8 => "monitor",
                0xC9 => "mwait",
                0xD0 => "xgetbv",
                0xD1 => "xsetbv",
                0xF9 => "rdtscp",
                _ => return Err(fmt::Error),
            }),
            b"Cc" => out.write_str(word_of(
                "o no b ae e ne be a s ns p np l ge le g",
                (head.opcode & 15).into(),
            )?),
            // Immediates: a byte, two, a register in one, and a number of the instruction's size or of
            // eight bytes.
            b"Ib" => write!(out, "${}", immediate.value as u8),
            b"Iw" => write!(out, "${}", immediate.value as u16),
            b"Iv" => register(immediate.value as u8 >> 4, vector, out),
            b"Is" | b"Iq" => out
                .write_char('$')
                .and_then(|()| self.number(immediate, out)),
            // Where a jump or a call goes.
            b"Lj" | b"Lc" if self.text.reference(immediate.offset).is_some() => {
                self.number(immediate, out)
            }
            b"Lj" | b"Lc" => self.text.write_label(end as i64 + immediate.value, out),
            _ => Err(fmt::Error),
        }
    }

    fn memory(
        &self,
        Memory {
            base,
            index,
            index_bytes,
            is_relative,
            displacement,
        }: Memory,
        out: &mut dyn Write,
    ) -> fmt::Result {
        if let Some(segment) = self.inst.head.segment {
            write!(out, "%{segment}:")?;
        }
        let is_relocated =
            displacement.bytes == 4 && self.text.reference(displacement.offset).is_some();
        if is_relative && !is_relocated {
            self.text
                .write_label(self.inst.end as i64 + displacement.value, out)?;
        } else if is_relocated || displacement.value != 0 || base.is_none() {
            self.number(displacement, out)?;
        }
        if base.is_none() && index.is_none() {
            return out.write_str(if is_relative { "(%rip)" } else { "" });
        }
        out.write_char('(')?;
        let address_bytes = if self.inst.head.has_short_address {
            4
        } else {
            8
        };
        base.into_iter()
            .try_for_each(|base| register(base, address_bytes, out))?;
        if let Some((index, scale)) = index {
            out.write_char(',')?;
            register(index, address_bytes.max(index_bytes), out)?;
            (scale > 1).then(|| write!(out, ",{scale}")).transpose()?;
        }
        out.write_char(')')
    }

    fn number(
        &self,
        Number {
            value,
            offset,
            bytes,
        }: Number,
        out: &mut dyn Write,
    ) -> fmt::Result {
        let Some(reference) = self.text.reference(offset) else {
            return if bytes == 8 {
                write!(out, "{value:#x}")
            } else {
                write!(out, "{value}")
            };
        };
        // The assembler counts a distance from the next instruction, and a relocation from its own
        // place.
        let from_next = reference.addend + (self.inst.end - offset) as i64;
        let (modifier, addend) = match reference.kind {
            ABSOLUTE_32 | ABSOLUTE_32_SIGNED | ABSOLUTE_64 => ("", reference.addend),
            PC32 | PLT32 => ("", from_next),
            GOT_PC_RELAXABLE | REX_GOT_PC_RELAXABLE => ("@GOTPCREL", from_next),
            TLS_GENERAL_DYNAMIC => ("@TLSGD", from_next),
            TLS_LOCAL_DYNAMIC => ("@TLSLD", from_next),
            DTP_OFFSET_32 => ("@DTPOFF", reference.addend),
            TP_OFFSET_32 => ("@TPOFF", reference.addend),
            GOT_TP_OFFSET => ("@GOTTPOFF", from_next),
            GOT64 => ("@GOT", reference.addend),
            PC64 | GOT_PC64 => {
                self.text.write_referent(offset..offset + 1, "", 0, out)?;
                out.write_char('-')?;
                return self.text.write_label(offset as i64 - reference.addend, out);
            }
            _ => return Err(fmt::Error),
        };
        self.text
            .write_referent(offset..offset + 1, modifier, addend, out)
    }
}
