//! Prints code in Arm's unified syntax.
//!
//! An instruction is looked up among the spellings of `rules/spellings.rules`. Each spelling has one
//! encoding, so the assembler gives back the same bytes. Within an IT block a mnemonic must repeat
//! its condition, so the cursor carries the state of the block as the processor does.

mod fields;

use core::fmt::{self, Write};

use super::Thumb;
use super::encoding::Form;
use super::encoding::field::ON_DOUBLES;
use super::relocate::relocation;
use super::rules::{SPELLINGS, asm};
use super::symbols::PC_AHEAD;
use super::writer::in_memory;
use dagling_core::support::{gather, sign_extend};
use dagling_core::target::assembly::{Cursor, Text, expand, word_at, word_of};
use fields::{Branch, CONDITIONS, FloatSize, REGISTERS, SHIFTS, Shown, field_of};

/// A first halfword from here on starts an instruction of 32 bits.
const LEAST_WIDE: u16 = 0xE800;

/// For each spelling, the bits that its syntax does not show.
static FIXED_BITS: [u32; SPELLINGS.len()] = {
    let mut all = [u32::MAX; _];
    let mut index = 0;
    while index < SPELLINGS.len() {
        let mut syntax = SPELLINGS[index].syntax.as_bytes();
        while let [first, rest @ ..] = syntax {
            if let [second, ..] = rest
                && let Some((mask, _)) = field_of([*first, *second])
            {
                all[index] &= !mask;
            }
            syntax = rest;
        }
        index += 1;
    }
    all
};

/// Of several spellings, the one that fixes the most bits is a special case of the others.
fn syntax_of(word: u32) -> Option<&'static str> {
    let fitting = SPELLINGS
        .iter()
        .zip(FIXED_BITS)
        .filter(|(spelling, fixed)| {
            let is_same_length = (spelling.encoding.form == Form::Narrow) == (word >> 16 == 0);
            !spelling.syntax.is_empty()
                && is_same_length
                && (word ^ spelling.encoding.bits) & fixed == 0
        });
    let (spelling, _) = fitting.max_by_key(|(_, fixed)| fixed.count_ones())?;
    Some(spelling.syntax)
}

fn write_word(list: &'static str, index: u32, out: &mut dyn Write) -> fmt::Result {
    match word_of(list, index)? {
        "?" => Err(fmt::Error),
        "_" => Ok(()),
        word => out.write_str(word),
    }
}

/// The number that the twelve bits of a modified immediate stand for.
fn expanded(code: u32) -> u32 {
    match [1, 0x0001_0001, 0x0100_0100, 0x0101_0101].get(code as usize >> 8) {
        Some(pattern) => (code & 0xFF) * pattern,
        None => (code & 0x7F | 0x80).rotate_right(code >> 7),
    }
}

/// The number that the eight bits of `vmov` stand for.
fn expanded_float(code: u32) -> f32 {
    let exponent = if code & 0x40 == 0 {
        0x4000_0000
    } else {
        0x3E00_0000
    };
    f32::from_bits(code >> 7 << 31 | exponent | (code & 0x3F) << 19)
}

fn write_registers(mask: u32, out: &mut dyn Write) -> fmt::Result {
    for (position, number) in (0..16).filter(|number| mask >> number & 1 != 0).enumerate() {
        out.write_str(if position == 0 { "" } else { ", " })?;
        write_word(REGISTERS, number, out)?;
    }
    Ok(())
}

struct Instruction<'t> {
    text: &'t dyn Text,
    offset: usize,
    word: u32,
    /// That of the IT block around it.
    condition: Option<u32>,
}

impl Instruction<'_> {
    fn bits(&self, mask: u32) -> u32 {
        gather(self.word, mask)
    }

    fn operand(&self, code: [u8; 2], out: &mut dyn Write) -> fmt::Result {
        let (mask, shown) = field_of(code).ok_or(fmt::Error)?;
        let number = self.bits(mask);
        match shown {
            Shown::Word(list) => write_word(list, number, out),
            Shown::Register => write_word(REGISTERS, number, out),
            Shown::Scaled(scale) => write!(out, "{}", number * scale),
            Shown::PlusOne => write!(out, "{}", number + 1),
            Shown::Amount => write!(out, "{}", if number == 0 { 32 } else { number }),
            Shown::Float {
                size,
                extra_bit_is_first,
            } => {
                let number = self.bits(mask & !ON_DOUBLES);
                let (four, extra) = match extra_bit_is_first {
                    true => (number >> 1, number & 1),
                    false => (number & 15, number >> 4),
                };
                match (size, self.word & ON_DOUBLES) {
                    (FloatSize::Single, _) | (FloatSize::OfInstruction, 0) => {
                        write!(out, "s{}", four << 1 | extra)
                    }
                    _ => write!(out, "d{}", extra << 4 | four),
                }
            }
            Shown::IfThen(otherwise) => match self.condition {
                Some(condition) => write_word(CONDITIONS, condition, out),
                None => out.write_str(otherwise),
            },
            Shown::IfThenPattern => {
                (number.trailing_zeros() + 1..4)
                    .rev()
                    .try_for_each(|position| {
                        let is_same = number >> position & 1 == self.bits(0x10);
                        out.write_char(if is_same { 't' } else { 'e' })
                    })
            }
            Shown::Shift | Shown::IndexShift | Shown::Rotation if number == 0 => Ok(()),
            Shown::Shift => {
                write!(out, ", {} #", word_of(SHIFTS, number & 3)?)?;
                self.operand(*b"Sa", out)
            }
            Shown::IndexShift => write!(out, ", lsl #{number}"),
            Shown::Rotation => write!(out, ", ror #{}", 8 * number),
            Shown::ModifiedImmediate => match expanded(number) {
                small @ ..0x1000 => write!(out, "{small}"),
                large => write!(out, "{large:#x}"),
            },
            Shown::Half => self.half(out),
            Shown::FloatImmediate => write!(out, "{:?}", expanded_float(number)),
            Shown::Width => write!(
                out,
                "{}",
                (number + 1)
                    .checked_sub(self.bits(0x70C0))
                    .ok_or(fmt::Error)?
            ),
            Shown::ShortOffset => {
                let [updates, adds, is_before] =
                    [8, 9, 10].map(|position| number >> position & 1 != 0);
                let sign = if adds { "" } else { "-" };
                let distance = number & 0xFF;
                match (is_before, updates) {
                    (true, true) => write!(out, ", #{sign}{distance}]!"),
                    (false, true) => write!(out, "], #{sign}{distance}"),
                    (true, false) if !adds => write!(out, ", #-{distance}]"),
                    _ => Err(fmt::Error),
                }
            }
            Shown::Registers => write_registers(number, out),
            // The ninth is `lr` in a push, and `pc` in a pop.
            Shown::LowRegisters => {
                write_registers(number & 0xFF | number >> 8 << (14 + self.bits(0x800)), out)
            }
            Shown::Doubles => match (self.bits(0xF000), self.bits(0xFE)) {
                (_, 0) => Err(fmt::Error),
                (first, 1) => write!(out, "d{first}"),
                (first, count) => write!(out, "d{first}-d{}", first + count - 1),
            },
            Shown::Label(branch) => self.label(branch, number, out),
            Shown::Nothing => Ok(()),
        }
    }

    fn referent(&self, modifier: &str, addend: i64, out: &mut dyn Write) -> fmt::Result {
        self.text
            .write_referent(self.offset..self.offset + 1, modifier, addend, out)
    }

    fn half(&self, out: &mut dyn Write) -> fmt::Result {
        let Some(reference) = self.text.reference(self.offset) else {
            return write!(out, "{}", self.bits(0xF_0000) << 12 | self.bits(0x400_70FF));
        };
        let (half, end) = match reference.kind {
            relocation::LOW => ("lower", ")"),
            relocation::HIGH => ("upper", ")"),
            relocation::RELATIVE_LOW => ("lower", "-.)"),
            relocation::RELATIVE_HIGH => ("upper", "-.)"),
            _ => return Err(fmt::Error),
        };
        write!(out, ":{half}16:(")?;
        self.referent("", reference.addend, out)?;
        out.write_str(end)
    }

    /// `number` has the bits of the offset, in the order of the instruction.
    fn label(&self, branch: Branch, number: u32, out: &mut dyn Write) -> fmt::Result {
        if let Some(reference) = self.text.reference(self.offset) {
            return self.referent("", reference.addend + i64::from(PC_AHEAD), out);
        }
        let [sign, first, second] = [1 << 26, 1 << 13, 1 << 11].map(|bit| self.bits(bit));
        let (halfwords, width) = match branch {
            Branch::OnZero => (number, 32),
            Branch::NarrowConditional => (number, 8),
            Branch::Narrow => (number, 11),
            Branch::WideConditional => (
                sign << 19 | second << 18 | first << 17 | self.bits(0x3F_07FF),
                20,
            ),
            Branch::Wide => {
                let [first, second] = [first, second].map(|bit| u32::from(bit == sign));
                (
                    sign << 23 | first << 22 | second << 21 | self.bits(0x3FF_07FF),
                    24,
                )
            }
        };
        let distance = 2 * sign_extend(halfwords.into(), width) + i64::from(PC_AHEAD);
        self.text.write_label(self.offset as i64 + distance, out)
    }
}

/// The modifier for a relocation of `kind`, if that fills in a word of data.
fn literal_modifier(kind: u16) -> Option<&'static str> {
    Some(match kind {
        relocation::GOT => "(GOT_PREL)",
        relocation::THREAD_ENTRY => "(TLSGD)",
        relocation::THREAD_OFFSET_GOT => "(GOTTPOFF)",
        relocation::THREAD_OFFSET => "(TPOFF)",
        _ => return None,
    })
}

/// Writes an entry of the table behind a `tbb` or a `tbh`, which counts halfwords from its start.
fn table_entry(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
    const HAS_HALFWORDS: u32 = 0x10;
    let table = *cursor.table.get_or_insert(cursor.offset);
    let jump = in_memory(word_at(text, table.checked_sub(4).ok_or(fmt::Error)?)?);
    let (directive, length) = if jump & HAS_HALFWORDS == 0 {
        ("byte", 1)
    } else {
        ("short", 2)
    };
    let bytes = text
        .bytes()
        .get(cursor.offset..cursor.offset + length)
        .ok_or(fmt::Error)?;
    cursor.offset += length;
    let halfwords = bytes
        .iter()
        .rfold(0, |number, &byte| number << 8 | i64::from(byte));
    write!(out, ".{directive}\t(")?;
    text.write_label(table as i64 + 2 * halfwords, out)?;
    out.write_char('-')?;
    text.write_label(table as i64, out)?;
    out.write_str(")/2")
}

/// Unstable.
#[doc(hidden)]
impl Thumb {
    /// A [`Printer`](dagling_core::target::assembly::Printer).
    pub fn print(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        let offset = cursor.offset;
        if let Some(reference) = text.reference(offset)
            && let Some(modifier) = literal_modifier(reference.kind)
        {
            cursor.offset += 4;
            out.write_str(".long\t")?;
            return text.write_referent(offset..offset + 1, modifier, reference.addend, out);
        }
        if text.is_data(offset) {
            return table_entry(text, cursor, out);
        }
        cursor.table = None;
        let first = text.bytes().get(offset..).and_then(<[u8]>::first_chunk);
        let (word, length) = match u16::from_le_bytes(*first.ok_or(fmt::Error)?) {
            half @ ..LEAST_WIDE => (half.into(), 2),
            _ => (in_memory(word_at(text, offset)?), 4),
        };
        cursor.offset += length;

        // The state is a condition, and below it the low bits of those to come, up to a last one.
        let state = cursor.if_then;
        let starts_block = word & !0xFF == asm::IT.bits && word & 15 != 0;
        cursor.if_then = if starts_block {
            word as u8
        } else {
            state & 0xE0 | state << 1 & 0x1F
        };
        let condition = (state & 15 != 0).then_some(u32::from(state >> 4));
        let instruction = Instruction {
            text,
            offset,
            word,
            condition,
        };
        expand(syntax_of(word).ok_or(fmt::Error)?, out, &mut |code, out| {
            instruction.operand(code, out)
        })
    }
}
