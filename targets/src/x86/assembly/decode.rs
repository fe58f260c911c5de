//! Takes the bytes of one instruction apart, and finds its spelling.

use crate::x86::encoding::prefix::*;
use crate::x86::encoding::property::*;
use crate::x86::encoding::{Encoding, Fields};
use crate::x86::rules::SPELLINGS;
use dagling_core::support::sign_extend;
use dagling_core::target::assembly::Spelling;

/// A number among an instruction's bytes.
#[derive(Clone, Copy, Default)]
pub struct Number {
    pub value: i64,
    pub offset: usize,
    pub bytes: usize,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub base: Option<u8>,
    /// With its scale.
    pub index: Option<(u8, u8)>,
    /// The index is a vector of this many bytes, or else zero.
    pub index_bytes: usize,
    pub is_relative: bool,
    pub displacement: Number,
}

#[derive(Clone, Copy)]
pub struct Vex {
    pub vvvv: u8,
    pub is_long: bool,
    pub has_three_bytes: bool,
}

/// All up to and including the opcode.
#[derive(Clone, Copy, Default)]
pub struct Head {
    pub is_locked: bool,
    pub has_short_address: bool,
    pub segment: Option<&'static str>,
    /// `0x66`, `0xF2`, `0xF3` or none.
    pub prefix: u8,
    /// An `0x66` before `0xF2` or `0xF3`.
    is_also_short: bool,
    /// The bits W, R, X and B.
    rex: u8,
    pub vex: Option<Vex>,
    pub map: u8,
    pub opcode: u8,
}

pub struct Instruction {
    pub head: Head,
    pub spelling: &'static Spelling<Encoding>,
    /// The size of its integer operands.
    pub size: usize,
    pub reg: u8,
    /// A register, unless there is `memory`. Without a ModRM byte, the one that the opcode names.
    pub rm: u8,
    pub memory: Option<Memory>,
    pub immediate: Number,
    pub end: usize,
}

struct Reader<'b> {
    bytes: &'b [u8],
    offset: usize,
}

impl Reader<'_> {
    fn peek(&self) -> Option<u8> {
        self.bytes.get(self.offset).copied()
    }

    fn byte(&mut self) -> Option<u8> {
        self.peek().inspect(|_| self.offset += 1)
    }

    fn number(&mut self, bytes: usize) -> Option<Number> {
        let offset = self.offset;
        let word = (0..bytes).try_fold(0, |word, index| {
            Some(word | u64::from(self.byte()?) << (8 * index))
        })?;
        Some(Number {
            value: sign_extend(word, 8 * bytes.max(1) as u32),
            offset,
            bytes,
        })
    }

    fn head(&mut self) -> Option<Head> {
        let mut head = Head::default();
        loop {
            match (self.byte()?, head.prefix) {
                (LOCK, _) if !head.is_locked => head.is_locked = true,
                (CS, _) if head.segment.is_none() => head.segment = Some("cs"),
                (FS, _) if head.segment.is_none() => head.segment = Some("fs"),
                (GS, _) if head.segment.is_none() => head.segment = Some("gs"),
                (ADDR32, _) if !head.has_short_address => head.has_short_address = true,
                (prefix @ (DATA16 | DOUBLE | SINGLE), 0) => head.prefix = prefix,
                (prefix @ (DOUBLE | SINGLE), DATA16) => {
                    (head.prefix, head.is_also_short) = (prefix, true)
                }
                (rex @ 0x40..=0x4F, _) => head.rex = rex & 15,
                (escape @ (VEX3 | VEX2), 0) => return self.vex(head, escape == VEX3),
                (ESCAPE, _) => {
                    head.map = 1 + [ESCAPE_38, ESCAPE_3A]
                        .map(Some)
                        .iter()
                        .position(|&second| second == self.peek())
                        .map_or(0, |n| n as u8 + 1);
                    self.offset += usize::from(head.map > 1);
                    return Some(Head {
                        opcode: self.byte()?,
                        ..head
                    });
                }
                (opcode, _) => return Some(Head { opcode, ..head }),
            }
        }
    }

    fn vex(&mut self, head: Head, has_three_bytes: bool) -> Option<Head> {
        let first = self.byte()?;
        let last = if has_three_bytes { self.byte()? } else { first };
        let (map, rex) = if has_three_bytes {
            (first & 31, last >> 7 << 3 | !first >> 5)
        } else {
            (1, !first >> 7 << 2)
        };
        let vex = Some(Vex {
            vvvv: !last >> 3 & 15,
            is_long: last & 4 != 0,
            has_three_bytes,
        });
        let prefix = [0, DATA16, SINGLE, DOUBLE][usize::from(last & 3)];
        Some(Head {
            prefix,
            rex,
            vex,
            map,
            opcode: self.byte()?,
            ..head
        })
    }

    fn memory(&mut self, modrm: u8, head: &Head, index_bytes: usize) -> Option<Memory> {
        let mode = modrm >> 6;
        let has_sib = modrm & 7 == 4;
        let sib = if has_sib {
            self.byte()?
        } else {
            4 << 3 | modrm & 7
        };
        let index = Some(head.extended(sib >> 3, 1))
            .filter(|&index| index != 4 || index_bytes != 0)
            .map(|index| (index, 1 << (sib >> 6)));
        let base = (mode != 0 || sib & 7 != 5).then(|| head.extended(sib, 0));
        let displacement = self.number(if base.is_none() {
            4
        } else {
            [0, 1, 4][usize::from(mode)]
        })?;
        Some(Memory {
            base,
            index,
            index_bytes,
            is_relative: base.is_none() && !has_sib,
            displacement,
        })
    }
}

impl Head {
    pub fn is_wide(&self) -> bool {
        self.rex & 8 != 0
    }

    /// The low three bits of `field`, with `bit` of REX above them.
    fn extended(&self, field: u8, bit: u8) -> u8 {
        (self.rex >> bit & 1) << 3 | field & 7
    }

    /// The size of the operands, if this head, with `next` after it, is that of `spelling`.
    fn size_as(
        &self,
        &Spelling {
            encoding, syntax, ..
        }: &Spelling<Encoding>,
        next: Option<u8>,
    ) -> Option<usize> {
        let is_byte = match self.opcode.wrapping_sub(encoding.opcode) {
            _ if self.map != encoding.map || syntax.is_empty() => return None,
            0 => false,
            0xFF if encoding.has(BYTE_FORM) => true,
            2 if encoding.has(SHORT_FORM) => false,
            1..16 if encoding.has(CONDITIONAL) => false,
            1..8 if syntax.contains('O') => false,
            _ => return None,
        };
        let may_be_short = encoding.properties & (SIZED | VECTOR | VEX_ONLY) == SIZED;
        let (prefix, is_short) = match self.prefix {
            DATA16 if may_be_short => (0, true),
            prefix => (prefix, self.is_also_short),
        };
        let has_prefix = if encoding.has(SCALAR) {
            matches!(prefix, DOUBLE | SINGLE)
        } else {
            prefix == encoding.prefix
        };
        let has_scheme = if self.vex.is_some() {
            encoding.has(VECTOR | VEX_ONLY)
        } else {
            !encoding.has(VEX_ONLY)
        };
        let has_width = encoding.has(SIZED) || encoding.has(WIDE) == self.is_wide();
        let has_modrm = match (encoding.fields, next) {
            // An x87 instruction without operands shares its opcode with those that access memory.
            (Fields::Bare, Some(..0xC0)) if matches!((self.map, self.opcode), (0, 0xD8..=0xDF)) => {
                false
            }
            (Fields::Bare, _) => true,
            (Fields::Digit(digit), Some(modrm)) if digit != modrm >> 3 & 7 => false,
            (_, Some(0xC0..)) => !syntax.contains("Mm"),
            _ => syntax.contains('M'),
        };
        let size = if is_byte {
            1
        } else {
            4 << u8::from(self.is_wide()) >> u8::from(is_short)
        };
        (has_prefix && has_scheme && has_width && has_modrm).then_some(size)
    }
}

pub fn decode(bytes: &[u8], offset: usize) -> Option<Instruction> {
    let mut reader = Reader { bytes, offset };
    let head = reader.head()?;
    let (spelling, size) = SPELLINGS
        .iter()
        .find_map(|each| Some((each, head.size_as(each, reader.peek())?)))?;
    let encoding = spelling.encoding;
    let modrm = if encoding.fields == Fields::Bare {
        0xC0 | head.opcode & 7
    } else {
        reader.byte()?
    };
    let memory = if modrm < 0xC0 {
        let is_long = head.vex.is_some_and(|vex| vex.is_long);
        let index_bytes = match spelling.syntax {
            syntax if syntax.contains("Mj") && is_long => 32,
            syntax if syntax.contains("Mi") || syntax.contains("Mj") => 16,
            _ => 0,
        };
        Some(reader.memory(modrm, &head, index_bytes)?)
    } else {
        None
    };
    let immediate = reader.number(match encoding.properties & (IMM | IMM8) {
        0 => 0,
        _ if encoding.has(IMM8)
            || encoding.has(SHORT_FORM) && head.opcode == encoding.opcode + 2 =>
        {
            1
        }
        _ if spelling.syntax.contains("Iq") => 8,
        _ if spelling.syntax.contains("Iw") => 2,
        _ => size.min(4),
    })?;
    let reg = head.extended(modrm >> 3, 2);
    let rm = head.extended(modrm, 0);
    Some(Instruction {
        head,
        spelling,
        size,
        reg,
        rm,
        memory,
        immediate,
        end: reader.offset,
    })
}
