//! Prints code in the syntax of the RISC-V assembly manual.
//!
//! An instruction of four bytes is looked up among the spellings of the rules, and a compressed one
//! in a table here. The assembler is told to change neither kind into the other.
//!
//! | In a syntax | Stands for |
//! |---|---|
//! | `Rd`, `Rs`, `Rt`; `Fd`, `Fs`, `Ft`, `Fu` | The general or float register in `rd`, `rs1`, `rs2`, `rs3` |
//! | `Ii`, `Is`, `Ih`, `Iu` | The immediate of an operation, of a store, of a shift, of `lui` |
//! | `Lb`, `Lj` | The target of a branch, of a jump |
//! | `Wr` | `w`, in an operation on words |
//! | `Ms` | The size of an access |
//! | `Cb`, `Cf` | The condition of a branch, of a comparison of floats |
//! | `Pf`, `Pm`, `Pi` | The format of a float, the same in `fmv`, that of a converted integer |
//! | `Or` | The rounding mode, unless it goes without saying |
//! | `Ao`, `Aw`, `Aq` | The operation, the width and the ordering of an atomic instruction |
//! | `Ap`, `As` | What a fence puts first, and second |

use core::fmt::{self, Write};

use super::RiscV;
use super::encoding::{field, low_part, major, slice};
use super::relocate::relocation;
use super::rules::SPELLINGS;
use dagling_core::support::sign_extend;
use dagling_core::target::assembly::{Cursor, Text, expand, word_at, word_of};

const GENERAL_NAMES: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 \
    t3 t4 t5 t6";
const FLOAT_NAMES: &str = "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 fs2 fs3 fs4 fs5 fs6 \
    fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

/// The bits of a word that `code` shows.
const fn bits_of(code: [u8; 2]) -> u32 {
    match &code {
        b"Rd" | b"Fd" => 31 << field::RD,
        b"Rs" | b"Fs" => 31 << field::RS1,
        b"Rt" | b"Ft" => 31 << field::RS2,
        b"Fu" | b"Ao" => 31 << field::RS3,
        b"Ii" => 0xFFF0_0000,
        b"Is" | b"Lb" => 0xFE00_0F80,
        b"Ih" => 63 << field::IMMEDIATE,
        b"Iu" | b"Lj" => 0xFFFF_F000,
        b"Wr" => field::ON_WORDS,
        b"Ms" | b"Cb" | b"Cf" | b"Or" | b"Aw" => 7 << field::FUNCT3,
        b"Pf" | b"Pm" => field::ON_DOUBLES,
        b"Pi" => 3 << field::RS2,
        b"Aq" => 3 << 25,
        b"Ap" => 3 << 24,
        b"As" => 3 << 20,
        _ => 0,
    }
}

/// For each spelling, the bits that its syntax does not show.
static FIXED_BITS: [u32; SPELLINGS.len()] = {
    let mut all = [u32::MAX; _];
    let mut index = 0;
    while index < SPELLINGS.len() {
        let mut syntax = SPELLINGS[index].syntax.as_bytes();
        while let [first, rest @ ..] = syntax {
            if let [second, ..] = rest {
                all[index] &= !bits_of([*first, *second]);
            }
            syntax = rest;
        }
        index += 1;
    }
    all
};

/// Of several spellings, the one that fixes the most bits is a special case of the others.
fn syntax_of(word: u32) -> Option<&'static str> {
    let spellings = SPELLINGS.iter().zip(FIXED_BITS);
    let fitting = spellings.filter(|(spelling, fixed)| {
        !spelling.syntax.is_empty() && (word ^ spelling.encoding.bits) & fixed == 0
    });
    fitting
        .max_by_key(|(_, fixed)| fixed.count_ones())
        .map(|(spelling, _)| spelling.syntax)
}

/// The assembler gives the exact ones among these another rounding mode than the dynamic one.
fn is_conversion(word: u32) -> bool {
    syntax_of(word).is_some_and(|syntax| syntax.starts_with("fcvt"))
}

/// Notes whether any text has a quotation mark.
struct FindsQuote(bool);

impl Write for FindsQuote {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 |= text.contains('"');
        Ok(())
    }
}

/// An instruction of four bytes.
struct Statement<'t> {
    text: &'t dyn Text,
    offset: usize,
    word: u32,
}

impl Statement<'_> {
    fn field(&self, position: u32, width: u32) -> u32 {
        slice(self.word, position + width - 1, position, 0)
    }

    fn operand(&self, code: [u8; 2], out: &mut dyn Write) -> fmt::Result {
        let word = self.word;
        let shown = (word & bits_of(code)) >> bits_of(code).trailing_zeros();
        let names = match &code {
            [b'R', _] => GENERAL_NAMES,
            [b'F', _] => FLOAT_NAMES,
            b"Ii" => return self.low_part(word as i32 >> field::IMMEDIATE, out),
            b"Is" => {
                return self.low_part(
                    word as i32 >> 25 << 5 | self.field(field::RD, 5) as i32,
                    out,
                );
            }
            b"Iu" => return self.high_part(out),
            b"Ih" => return write!(out, "{shown}"),
            b"Lb" => {
                let upper = slice(word, 31, 31, 12) | slice(word, 7, 7, 11);
                return self.label(
                    upper | slice(word, 30, 25, 5) | slice(word, 11, 8, 1),
                    13,
                    out,
                );
            }
            b"Lj" => {
                let upper = slice(word, 31, 31, 20) | slice(word, 19, 12, 12);
                return self.label(
                    upper | slice(word, 20, 20, 11) | slice(word, 30, 21, 1),
                    21,
                    out,
                );
            }
            b"Or" if shown == 7 && !is_conversion(word) => return Ok(()),
            b"Or" => return write!(out, ", {}", word_of("rne rtz rdn rup rmm ? ? dyn", shown)?),
            b"Ao" if shown == 1 => return out.write_str("swap"),
            b"Ao" => {
                return out.write_str(word_of("add xor or and min max minu maxu", shown >> 2)?);
            }
            b"Wr" => " w",
            b"Ms" => "b h w d bu hu wu",
            b"Cb" => "eq ne ? ? lt ge ltu geu",
            b"Cf" => "le lt eq",
            b"Pf" => "s d",
            b"Pm" => "w d",
            b"Pi" => "w wu l lu",
            b"Aw" => "? ? w d",
            b"Aq" => " .rl .aq .aqrl",
            b"Ap" | b"As" => "0 w r rw",
            _ => return Err(fmt::Error),
        };
        out.write_str(word_of(names, shown)?)
    }

    fn label(&self, distance: u32, bits: u32, out: &mut dyn Write) -> fmt::Result {
        self.text
            .write_label(self.offset as i64 + sign_extend(distance.into(), bits), out)
    }

    /// The referent of the relocation here, in the operator that asks for its kind.
    fn relocated(&self, out: &mut dyn Write) -> Option<fmt::Result> {
        let reference = self.text.reference(self.offset)?;
        let operator = match reference.kind {
            relocation::GOT => "got_pcrel_hi",
            relocation::THREAD_OFFSET_GOT => "tls_ie_pcrel_hi",
            relocation::THREAD_ENTRY => "tls_gd_pcrel_hi",
            relocation::RELATIVE => "pcrel_hi",
            relocation::HIGH => "hi",
            relocation::LOW | relocation::LOW_IN_STORE => "lo",
            relocation::THREAD_OFFSET_HIGH => "tprel_hi",
            relocation::THREAD_OFFSET_LOW => "tprel_lo",
            _ => return Some(Err(fmt::Error)),
        };
        let written = write!(out, "%{operator}(")
            .and_then(|()| self.referent(reference.addend, out))
            .and_then(|()| out.write_char(')'));
        Some(written)
    }

    fn referent(&self, addend: i64, out: &mut dyn Write) -> fmt::Result {
        self.text
            .write_referent(self.offset..self.offset + 1, "", addend, out)
    }

    /// Where the `auipc` at `offset` and the instruction after it point, without a relocation.
    fn target_of_pair(&self, offset: usize) -> Result<i64, fmt::Error> {
        let high = word_at(self.text, offset)? & bits_of(*b"Iu");
        let low = low_part((word_at(self.text, offset + 4)? >> field::IMMEDIATE) as i32);
        Ok(offset as i64 + i64::from(high as i32) + i64::from(low))
    }

    fn high_part(&self, out: &mut dyn Write) -> fmt::Result {
        if let Some(written) = self.relocated(out) {
            return written;
        }
        if self.word & major::MASK != major::AUIPC {
            return write!(out, "{:#x}", self.field(12, 20));
        }
        out.write_str("%pcrel_hi(")?;
        self.text
            .write_label(self.target_of_pair(self.offset)?, out)?;
        out.write_char(')')
    }

    fn low_part(&self, number: i32, out: &mut dyn Write) -> fmt::Result {
        self.relocated(out)
            .unwrap_or_else(|| write!(out, "{number}"))
    }

    fn write(&self, out: &mut dyn Write) -> fmt::Result {
        let syntax = syntax_of(self.word).ok_or(fmt::Error)?;
        expand(syntax, out, &mut |code, out| self.operand(code, out))
    }

    /// `call` and `tail` take no name in quotes, so a call of such a name is spelled out.
    fn write_call(&self, jump: &Self, addend: i64, out: &mut dyn Write) -> fmt::Result {
        let mut name = FindsQuote(false);
        self.referent(addend, &mut name)?;
        if !name.0 {
            let is_tail = jump.field(field::RD, 5) == 0;
            out.write_str(if is_tail { "tail\t" } else { "call\t" })?;
            return self.referent(addend, out);
        }
        out.write_str(".reloc\t., R_RISCV_CALL_PLT, ")?;
        self.referent(addend, out)?;
        let high = word_of(GENERAL_NAMES, self.field(field::RD, 5))?;
        write!(out, "\n\tauipc\t{high}, 0\n\t")?;
        jump.write(out)
    }

    /// Writes an `auipc` with the instruction that completes it.
    fn write_pair(&self, out: &mut dyn Write) -> fmt::Result {
        let second = Statement {
            offset: self.offset + 4,
            word: word_at(self.text, self.offset + 4)?,
            ..*self
        };
        if let Some(call) = self
            .text
            .reference(self.offset)
            .filter(|reference| reference.kind == relocation::CALL)
        {
            return self.write_call(&second, call.addend, out);
        }
        self.write(out)?;
        out.write_str("\n\t")?;
        let syntax = syntax_of(second.word).ok_or(fmt::Error)?;
        expand(syntax, out, &mut |code, out| {
            if code != *b"Ii" {
                return second.operand(code, out);
            }
            out.write_str("%pcrel_lo(")?;
            self.text.write_label(self.offset as i64, out)?;
            out.write_char(')')
        })
    }
}

/// For each of the bits 12 down to 2 of a compressed instruction, its place in the immediate.
type Shuffle = [u8; 11];

/// A bit that is no part of the immediate.
const X: u8 = u8::MAX;
const NO_IMMEDIATE: Shuffle = [X; 11];
const SIX_BITS: Shuffle = [5, X, X, X, X, X, 4, 3, 2, 1, 0];
const WORD: Shuffle = [5, 4, 3, X, X, X, 2, 6, X, X, X];
const DOUBLE: Shuffle = [5, 4, 3, X, X, X, 7, 6, X, X, X];
const LOADED_WORD: Shuffle = [5, X, X, X, X, X, 4, 3, 2, 7, 6];
const LOADED_DOUBLE: Shuffle = [5, X, X, X, X, X, 4, 3, 8, 7, 6];
const STORED_WORD: Shuffle = [5, 4, 3, 2, 7, 6, X, X, X, X, X];
const STORED_DOUBLE: Shuffle = [5, 4, 3, 8, 7, 6, X, X, X, X, X];
const BRANCH: Shuffle = [8, 4, 3, X, X, X, 7, 6, 2, 1, 5];

/// A mask, the bits under it, the immediate and the syntax. The first that fits is right.
///
/// `Rd` and `Rt` are the registers from bit 7 and from bit 2, and `Sd` and `St` their short forms.
/// `Fd`, `Ft` and `Gt` are `Rd`, `Rt` and `St` for floats. `Ii` is the immediate as signed, `In` as
/// unsigned, `Iu` as that of `lui`, and `Lb` as a distance.
type Compressed = (u16, u16, Shuffle, &'static str);

const ON_RV32: &[Compressed] = &[
    (0xE003, 0x6000, WORD, "c.flw Gt, In(Sd)"),
    (0xE003, 0xE000, WORD, "c.fsw Gt, In(Sd)"),
    (0xE003, 0x6002, LOADED_WORD, "c.flwsp Fd, In(sp)"),
    (0xE003, 0xE002, STORED_WORD, "c.fswsp Ft, In(sp)"),
];

const COMPRESSED: &[Compressed] = &[
    (0xFFFF, 0x0000, NO_IMMEDIATE, "c.unimp"),
    (0xFFFF, 0x0001, NO_IMMEDIATE, "c.nop"),
    (0xFFFF, 0x9002, NO_IMMEDIATE, "c.ebreak"),
    (
        0xE003,
        0x0000,
        [5, 4, 9, 8, 7, 6, 2, 3, X, X, X],
        "c.addi4spn St, sp, In",
    ),
    (0xE003, 0x2000, DOUBLE, "c.fld Gt, In(Sd)"),
    (0xE003, 0x4000, WORD, "c.lw St, In(Sd)"),
    (0xE003, 0x6000, DOUBLE, "c.ld St, In(Sd)"),
    (0xE003, 0xA000, DOUBLE, "c.fsd Gt, In(Sd)"),
    (0xE003, 0xC000, WORD, "c.sw St, In(Sd)"),
    (0xE003, 0xE000, DOUBLE, "c.sd St, In(Sd)"),
    (0xE003, 0x0001, SIX_BITS, "c.addi Rd, Ii"),
    (0xE003, 0x2001, SIX_BITS, "c.addiw Rd, Ii"),
    (0xE003, 0x4001, SIX_BITS, "c.li Rd, Ii"),
    (
        0xEF83,
        0x6101,
        [9, X, X, X, X, X, 4, 6, 8, 7, 5],
        "c.addi16sp sp, Ii",
    ),
    (0xE003, 0x6001, SIX_BITS, "c.lui Rd, Iu"),
    (0xEC03, 0x8001, SIX_BITS, "c.srli Sd, In"),
    (0xEC03, 0x8401, SIX_BITS, "c.srai Sd, In"),
    (0xEC03, 0x8801, SIX_BITS, "c.andi Sd, Ii"),
    (0xFC63, 0x8C01, NO_IMMEDIATE, "c.sub Sd, St"),
    (0xFC63, 0x8C21, NO_IMMEDIATE, "c.xor Sd, St"),
    (0xFC63, 0x8C41, NO_IMMEDIATE, "c.or Sd, St"),
    (0xFC63, 0x8C61, NO_IMMEDIATE, "c.and Sd, St"),
    (0xFC63, 0x9C01, NO_IMMEDIATE, "c.subw Sd, St"),
    (0xFC63, 0x9C21, NO_IMMEDIATE, "c.addw Sd, St"),
    (
        0xE003,
        0xA001,
        [11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5],
        "c.j Lb",
    ),
    (0xE003, 0xC001, BRANCH, "c.beqz Sd, Lb"),
    (0xE003, 0xE001, BRANCH, "c.bnez Sd, Lb"),
    (0xE003, 0x0002, SIX_BITS, "c.slli Rd, In"),
    (0xE003, 0x2002, LOADED_DOUBLE, "c.fldsp Fd, In(sp)"),
    (0xE003, 0x4002, LOADED_WORD, "c.lwsp Rd, In(sp)"),
    (0xE003, 0x6002, LOADED_DOUBLE, "c.ldsp Rd, In(sp)"),
    (0xF07F, 0x8002, NO_IMMEDIATE, "c.jr Rd"),
    (0xF07F, 0x9002, NO_IMMEDIATE, "c.jalr Rd"),
    (0xF003, 0x8002, NO_IMMEDIATE, "c.mv Rd, Rt"),
    (0xF003, 0x9002, NO_IMMEDIATE, "c.add Rd, Rt"),
    (0xE003, 0xA002, STORED_DOUBLE, "c.fsdsp Ft, In(sp)"),
    (0xE003, 0xC002, STORED_WORD, "c.swsp Rt, In(sp)"),
    (0xE003, 0xE002, STORED_DOUBLE, "c.sdsp Rt, In(sp)"),
];

/// `own` are the instructions that only this width has.
fn write_compressed(
    text: &dyn Text,
    offset: usize,
    half: u16,
    own: &[Compressed],
    out: &mut dyn Write,
) -> fmt::Result {
    let mut known = own.iter().chain(COMPRESSED);
    let &(_, _, shuffle, syntax) = known
        .find(|&&(mask, bits, ..)| half & mask == bits)
        .ok_or(fmt::Error)?;
    let half = u32::from(half);
    let places = (2..=12).rev().zip(shuffle).filter(|&(_, place)| place != X);
    let number = places.fold(0, |number, (position, place)| {
        number | (half >> position & 1) << place
    });
    // Bit 12 is the sign.
    let signed = || sign_extend(number.into(), u32::from(shuffle[0]) + 1);
    expand(syntax, out, &mut |[kind, which], out| {
        let reg = half >> if which == b'd' { 7 } else { 2 };
        match &[kind, which] {
            [b'R', _] => out.write_str(word_of(GENERAL_NAMES, reg % 32)?),
            [b'S', _] => out.write_str(word_of(GENERAL_NAMES, 8 + reg % 8)?),
            [b'F', _] => out.write_str(word_of(FLOAT_NAMES, reg % 32)?),
            [b'G', _] => out.write_str(word_of(FLOAT_NAMES, 8 + reg % 8)?),
            b"Ii" => write!(out, "{}", signed()),
            b"Iu" => write!(out, "{:#x}", signed() & 0xF_FFFF),
            b"Lb" => text.write_label(offset as i64 + signed(), out),
            _ => write!(out, "{number}"),
        }
    })
}

fn print(
    text: &dyn Text,
    cursor: &mut Cursor,
    own: &[Compressed],
    out: &mut dyn Write,
) -> fmt::Result {
    let offset = cursor.offset;

    let half = text
        .bytes()
        .get(offset..)
        .and_then(<[u8]>::first_chunk)
        .ok_or(fmt::Error)?;
    let half = u16::from_le_bytes(*half);
    if half & 3 != 3 {
        cursor.offset += 2;
        return write_compressed(text, offset, half, own, out);
    }
    let statement = Statement {
        text,
        offset,
        word: word_at(text, offset)?,
    };
    if statement.word & major::MASK != major::AUIPC {
        cursor.offset += 4;
        return statement.write(out);
    }
    // The origin of a jump table takes only its own address, and no immediate is added to that.
    let is_alone = text.reference(offset).is_none()
        && text.bytes().get(offset + 4).is_none_or(|&low| {
            !matches!(u32::from(low) & major::MASK, major::OP_IMM | major::JALR)
        });
    if is_alone {
        cursor.offset += 4;
        let result = word_of(GENERAL_NAMES, statement.field(field::RD, 5))?;
        return write!(out, "auipc\t{result}, {}", statement.field(12, 20));
    }
    cursor.offset += 8;
    statement.write_pair(out)
}

/// Each is a [`Printer`](dagling_core::target::assembly::Printer). Unstable.
#[doc(hidden)]
impl RiscV {
    pub fn print_rv32(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        print(text, cursor, ON_RV32, out)
    }

    pub fn print_rv64(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        print(text, cursor, &[], out)
    }
}
