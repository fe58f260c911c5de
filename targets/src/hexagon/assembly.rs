//! Prints code a packet at a time, from the assembly and the bits that each encoding gives.

use core::fmt::{self, Write};

use super::branches::{LIKELY, NEGATED, ON_NEW_PREDICATE};
use super::encoding::{ACCESS_TYPE, NEW_VALUE, mask_of};
use super::packet::{ENDS_LOOP, ENDS_PACKET, READS_NEW_PREDICATE, extender};
use super::relocate::relocation::*;
use super::rules::SPELLINGS;
use super::{Hexagon, duplex, rules};
use dagling_core::support::{gather, sign_extend};
use dagling_core::target::assembly::{Cursor, Text, word_at, word_of};

/// The bytes that a jump reaches once it shares its word with a move.
const JOINED_JUMP_REACH: i64 = 1 << 10;

#[derive(Clone, Copy)]
struct Pattern {
    assembly: &'static str,
    bits: &'static str,
    /// The bits that no operand or option changes, and their values.
    fixed: u32,
    template: u32,
    is_access: bool,
}

const fn holds(text: &str, part: &str) -> bool {
    let text = text.as_bytes();
    let part = part.as_bytes();
    let mut start = 0;
    let mut length = 0;
    while length < part.len() && start + length < text.len() {
        (start, length) = if text[start + length] == part[length] {
            (start, length + 1)
        } else {
            (start + 1, 0)
        };
    }
    length == part.len()
}

static PATTERNS: [Pattern; SPELLINGS.len()] = {
    let mut patterns = [Pattern {
        assembly: "",
        bits: "",
        fixed: 0,
        template: 1,
        is_access: false,
    }; _];
    let mut index = 0;
    while index < SPELLINGS.len() {
        if let &[assembly, bits] = SPELLINGS[index].strings {
            let template = mask_of(bits, b'1');
            let is_access = holds(assembly, "memb(");
            let options = match () {
                () if is_access => ACCESS_TYPE,
                () if index + 1 == rules::JUMP_IF.opcode() => NEGATED | LIKELY | ON_NEW_PREDICATE,
                () if holds(assembly, "Pp) R") => READS_NEW_PREDICATE,
                () => 0,
            };
            let fixed = (template | mask_of(bits, b'0')) & !options;
            patterns[index] = Pattern {
                assembly,
                bits,
                fixed,
                template,
                is_access,
            };
        }
        index += 1;
    }
    patterns
};

#[derive(Clone, Copy)]
struct Instruction {
    pattern: &'static Pattern,
    word: u32,
    /// Where it starts, with its extender.
    offset: usize,
    extension: Option<u32>,
}

impl Instruction {
    fn field(&self, letter: u8) -> u32 {
        gather(self.word, mask_of(self.pattern.bits, letter))
    }

    fn is_jump_with(&self, option: u32) -> bool {
        self.pattern.assembly.contains("jump:") && self.word & option != 0
    }

    fn stores_new_value(&self) -> bool {
        self.pattern.is_access
            && self.pattern.assembly.ends_with("=Ra")
            && gather(self.word, ACCESS_TYPE) == NEW_VALUE
    }

    /// The name of an access, and the logarithm of its bytes.
    fn access(&self) -> Result<(&'static str, u32), fmt::Error> {
        let kind = match gather(self.word, ACCESS_TYPE) {
            _ if self.stores_new_value() => 2 * (self.field(b'a') >> 3),
            size if self.pattern.assembly.ends_with('x') => 2 * size,
            kind => kind,
        };
        Ok((
            word_of("memb memub memh memuh memw - memd", kind)?,
            kind / 2,
        ))
    }
}

struct Packet<'t> {
    text: &'t dyn Text,
    start: usize,
    instructions: [Option<Instruction>; 4],
}

#[doc(hidden)]
impl Hexagon {
    /// A [`Printer`](dagling_core::target::assembly::Printer). Unstable.
    pub fn print(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        let packet = Packet::read(text, cursor)?;
        let count = packet.instructions.iter().flatten().count();
        let length = cursor.offset - packet.start;
        // An assembler may join two instructions into one word, and nothing in the text can forbid
        // that.
        let is_padded = count > 1 && text.has_fixed_offsets();
        out.write_str(if is_padded { "1: {" } else { "{" })?;
        let jump_apart = packet.jump_to_keep_apart(cursor.offset)?;
        let together = (0..count).filter(|&position| Some(position) != jump_apart);
        for (written, position) in together.chain(jump_apart).enumerate() {
            let separator = match written {
                0 => " ",
                _ if Some(position) == jump_apart => " }\n\t{ ",
                _ => "\n\t  ",
            };
            out.write_str(separator)?;
            packet.write(
                position,
                packet.instructions[position].as_ref().ok_or(fmt::Error)?,
                out,
            )?;
        }
        let ends_loop = word_at(text, packet.start)? & ENDS_PACKET == ENDS_LOOP;
        out.write_str(if ends_loop { " }:endloop0" } else { " }" })?;
        if is_padded {
            write!(out, "\n\tpad_packet {length}")
        } else {
            Ok(())
        }
    }

    /// What must come before code [with fixed offsets](Text::has_fixed_offsets). Unstable.
    pub const PADDING_MACRO: &str = "// Adds a `nop` for each word that the assembler saved since the label 1.\n\
        \t.macro\tpad_packet bytes\n\t.fill\t(\\bytes-(.-1b))/4, 4, 0x7f00c000\n\t.endm\n";
}

impl<'t> Packet<'t> {
    fn read(text: &'t dyn Text, cursor: &mut Cursor) -> Result<Self, fmt::Error> {
        let mut packet = Self {
            text,
            start: cursor.offset,
            instructions: [None; 4],
        };
        let mut places = packet.instructions.iter_mut();
        let mut add = |word: u32, offset, extension| {
            let pattern = PATTERNS
                .iter()
                .find(|pattern| word & pattern.fixed == pattern.template)
                .ok_or(fmt::Error)?;
            places
                .next()
                .map(|place| {
                    *place = Some(Instruction {
                        pattern,
                        word,
                        offset,
                        extension,
                    })
                })
                .ok_or(fmt::Error)
        };
        loop {
            let offset = cursor.offset;
            let first = word_at(text, cursor.offset)?;
            if first & ENDS_PACKET == 0 {
                cursor.offset += 4;
                duplex::split(first)
                    .ok_or(fmt::Error)?
                    .into_iter()
                    .try_for_each(|word| add(word, offset, None))?;
                return Ok(packet);
            }
            let extension = (first >> 28 == 0).then(|| gather(first, extender(u32::MAX)) << 6);
            let word = if extension.is_some() {
                word_at(text, offset + 4)?
            } else {
                first
            };
            cursor.offset += if extension.is_some() { 8 } else { 4 };
            add(word, offset, extension)?;
            if word & ENDS_PACKET == ENDS_PACKET {
                return Ok(packet);
            }
        }
    }

    /// The position of a far jump in a packet that ends, at `end`, with a duplex.
    ///
    /// An assembler joins a jump with a move of the same packet, and only then finds that the jump
    /// needs an extender. If the move was half of a duplex, the packet has grown. In a packet of
    /// its own the jump does the same, in as many bytes.
    fn jump_to_keep_apart(&self, end: usize) -> Result<Option<usize>, fmt::Error> {
        let has_duplex = word_at(self.text, end - 4)? & ENDS_PACKET == 0;
        let is_far_jump = |inst: &Instruction| {
            let distance = 4 * sign_extend(inst.field(b'i').into(), 22);
            let is_far =
                distance.abs() >= JOINED_JUMP_REACH || self.text.reference(inst.offset).is_some();
            inst.pattern.assembly.starts_with("jump ") && is_far
        };
        Ok(self
            .instructions
            .iter()
            .flatten()
            .position(is_far_jump)
            .filter(|_| has_duplex))
    }

    fn write(&self, position: usize, inst: &Instruction, out: &mut dyn Write) -> fmt::Result {
        let mut rest = inst.pattern.assembly;
        let mut previous = b' ';
        while let [first, after @ ..] = rest.as_bytes() {
            let taken = match (*first, after) {
                (b'I' | b'J', _) => self.immediate(inst, rest, previous == b'+', out)?,
                (b'A'..=b'Z', &[letter, ..]) => self
                    .register(position, inst, *first, letter, out)
                    .map(|()| 2)?,
                _ if rest.starts_with("memb(") => out.write_str(inst.access()?.0).map(|()| 4)?,
                _ if rest.starts_with(":nt") && inst.is_jump_with(LIKELY) => {
                    out.write_str(":t").map(|()| 3)?
                }
                (b'+' | b'-' | b'&' | b'|' | b'^', [b'=', ..]) => {
                    write!(out, " {} ", &rest[..2]).map(|()| 2)?
                }
                (b'=', _) => out.write_str(" = ").map(|()| 1)?,
                (b'%', _) => out.write_char('#').map(|()| 1)?,
                _ => out.write_str(&rest[..1]).map(|()| 1)?,
            };
            rest = &rest[taken..];
            previous = *first;
        }
        Ok(())
    }

    fn register(
        &self,
        position: usize,
        inst: &Instruction,
        kind: u8,
        letter: u8,
        out: &mut dyn Write,
    ) -> fmt::Result {
        let number = inst.field(if kind == b'H' {
            letter.to_ascii_uppercase()
        } else {
            letter
        });
        let is_data = inst.pattern.is_access && letter == b'a';
        match kind {
            _ if is_data && inst.stores_new_value() => {
                let earlier = position
                    .checked_sub((number >> 1 & 3) as usize)
                    .ok_or(fmt::Error)?;
                let producer = self.instructions[earlier].ok_or(fmt::Error)?;
                write!(out, "r{}.new", producer.field(b'a') | producer.field(b'A'))
            }
            _ if kind == b'D' || is_data && inst.access()?.1 == 3 => {
                write!(out, "r{}:{number}", number + 1)
            }
            b'R' | b'H' => write!(out, "r{number}"),
            b'V' => write!(out, "v{number}"),
            b'W' => write!(out, "v{}:{number}", number + 1),
            b'Q' => write!(out, "q{number}"),
            _ => {
                let is_new = inst.is_jump_with(ON_NEW_PREDICATE)
                    || inst.word & READS_NEW_PREDICATE != 0
                        && inst.pattern.assembly.contains("Pp) R");
                write!(
                    out,
                    "{}p{number}{}",
                    if inst.is_jump_with(NEGATED) { "!" } else { "" },
                    if is_new { ".new" } else { "" }
                )
            }
        }
    }

    /// Writes the immediate that `syntax` starts with, and returns its length there.
    fn immediate(
        &self,
        inst: &Instruction,
        syntax: &str,
        follows_plus: bool,
        out: &mut dyn Write,
    ) -> Result<usize, fmt::Error> {
        let details = syntax[2..]
            .split(|letter| !matches!(letter, '0'..='9' | ':' | 'x'))
            .next()
            .unwrap_or_default();
        let letter = syntax.as_bytes()[0].to_ascii_lowercase();
        let is_signed = syntax[1..].starts_with('s');
        let field = inst.field(letter);
        let bits = mask_of(inst.pattern.bits, letter).count_ones();
        let scale = match details.split_once(':') {
            Some((_, scale)) => scale
                .trim_end_matches('x')
                .parse()
                .map_err(|_| fmt::Error)?,
            None if inst.pattern.is_access && follows_plus && letter == b'i' => inst.access()?.1,
            None => 0,
        };
        let extension = inst.extension.filter(|_| details.ends_with('x'));
        let number = match (extension, is_signed) {
            (Some(upper), true) => ((upper | field & 63) as i32).into(),
            (Some(upper), false) => (upper | field & 63).into(),
            (None, true) => sign_extend(field.into(), bits) << scale,
            (None, false) => i64::from(field) << scale,
        };
        let is_target = details.contains(":2");
        out.write_str(if extension.is_some() {
            "##"
        } else if is_target {
            ""
        } else {
            "#"
        })?;
        if self.text.reference(inst.offset).is_some() && (extension.is_some() || is_target) {
            self.referent(inst, out)?;
        } else if is_target || extension.is_some() && inst.pattern.assembly.contains("(pc,") {
            self.text
                .write_label(self.start as i64 + i64::from(number as i32), out)?;
            out.write_str(if is_target { "" } else { "@PCREL" })?;
        } else {
            write!(out, "{number}")?;
        }
        Ok(2 + details.len())
    }

    fn referent(&self, inst: &Instruction, out: &mut dyn Write) -> fmt::Result {
        let reference = self.text.reference(inst.offset).ok_or(fmt::Error)?;
        // A distance counts from the packet, and a relocation from its own word.
        let from_packet = reference.addend - (inst.offset - self.start) as i64;
        let (modifier, addend) = match reference.kind {
            kind if kind == CALL.first() => ("", from_packet),
            kind if kind == CALL_THROUGH_PLT.first() => ("@PLT", from_packet),
            kind if kind == RELATIVE.first() => ("@PCREL", from_packet),
            kind if kind == ABSOLUTE_16.first() => ("", reference.addend),
            kind if kind == GOT.first() => ("@GOT", reference.addend),
            kind if kind == THREAD_OFFSET_GOT.first() => ("@IEGOT", reference.addend),
            kind if kind == THREAD_OFFSET.first() => ("@TPREL", reference.addend),
            kind if kind == THREAD_ENTRY.first() => ("@GDGOT", reference.addend),

            _ => return Err(fmt::Error),
        };
        let end = inst.offset + if inst.extension.is_some() { 8 } else { 4 };
        self.text
            .write_referent(inst.offset..end, modifier, addend, out)
    }
}
