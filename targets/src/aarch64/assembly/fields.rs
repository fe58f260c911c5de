//! What the pairs of letters in a rule's syntax stand for.

use core::fmt::{self, Write};

use crate::aarch64::relocate::relocation::*;
use dagling_core::support::{low_mask, sign_extend};
use dagling_core::target::assembly::{Text, word_of};

const CONDITIONS: &str = "eq ne hs lo mi pl vs vc hi ls ge lt gt le";
const ARRANGEMENTS: &str = "8b 16b 4h 8h 2s 4s 1d 2d";
/// By the logarithm of their bytes.
pub const SCALARS: &str = "b h s d q";
pub const EXTENSIONS: &str = "uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx";

const IS_LONG: u32 = 1 << 31;

const fn bits(start: u32, count: u32) -> u32 {
    (low_mask(count) as u32) << start
}

/// Where the register is that the second letter of a pair names.
const fn register_start(letter: u8) -> u32 {
    match letter {
        b'd' => 0,
        b'n' => 5,
        b'a' => 10,
        _ => 16,
    }
}

/// The bits of the word that `code` shows.
pub const fn bits_of(code: [u8; 2]) -> u32 {
    let register = bits(register_start(code[1]), 5);
    match &code {
        // General registers: of the instruction's size, with the last as zero or as the stack
        // pointer; of 32 bits and of 64; the base of an address; of the size of an access, and of a
        // lane.
        [b'R' | b'P', _] => register | IS_LONG,
        [b'W' | b'X' | b'A', _] => register,
        [b'E', _] => register | bits(30, 2),
        [b'K', _] => register | bits(16, 5),
        // The others: a float, and a converted one; a lane, by the size or by the lane's field; a
        // vector.
        [b'F' | b'B', _] => register | bits(22, 2),
        [b'G', _] => register | bits(15, 2),
        [b'J', _] => register | bits(16, 5),
        [b'V', _] => register,
        // A register's number alone. Scalars: twice as wide as the size, a float by one bit, and by
        // a shift. In a list, `D1` to `D3` follow `Vd`, and `N1` to `N3` follow `Vn`.
        [b'U', _] => register,
        [b'Y', _] => register | bits(22, 2),
        [b'Z', _] => register | bits(22, 1),
        [b'Q', _] => register | bits(19, 4),
        // The size and the index of the lane that a list is accessed at.
        b"Tm" | b"Im" => bits(14, 2) | bits(10, 3),
        // The numbers of a hint, of a barrier and of a prefetch.
        b"Ik" => bits(5, 7),
        b"Ij" => bits(8, 4),
        b"Ig" => bits(0, 5),
        // Arrangements: of bytes; by the size, twice as wide, and in pairs; of floats; by a shift,
        // and twice as wide; by a lane's field; of a load.
        b"Tb" => 0,
        b"Ts" | b"Tw" | b"Tp" => bits(22, 2),
        b"Tf" => bits(22, 1),
        b"Th" | b"Ti" => bits(19, 4),
        b"Tl" => bits(16, 5),
        b"Tr" => bits(10, 2),
        // A lane, the source of a move between lanes, and a register with the lane that an access
        // takes.
        b"Nl" => bits(16, 5),
        b"Ns" => bits(11, 4),
        b"Nm" => bits(10, 6) | bits(0, 5),
        // The shift of the last register, and that register with its extension.
        b"Hs" => bits(22, 2) | bits(10, 6),
        b"He" => bits(10, 11),
        // Numbers: arithmetic and logical; the flags and the number of `ccmp`; a tested bit; a
        // trap's; a float; the positions of `extr` and `ext`; shifts left and right; zero, as an
        // integer and as a float.
        b"Ia" | b"Il" => bits(10, 13),
        b"If" => bits(0, 4),
        b"Ic" => bits(16, 5),
        b"It" => bits(19, 5),
        b"Ib" => bits(5, 16),
        b"Ip" => bits(13, 8),
        b"Ix" => bits(10, 6) | bits(22, 1),
        b"Ie" => bits(11, 4),
        b"Ih" | b"Ir" => bits(16, 7),
        b"In" | b"Iz" => 0,
        // What `movn`, `movz` and `movk` move.
        [b'M', _] => bits(5, 18),
        // A condition, its inverse, and that of a branch.
        b"Cc" | b"Ci" => bits(12, 4),
        b"Cb" => bits(0, 4),
        // Where a jump, a conditional one, `tbz`, `adr` and `adrp` point.
        b"Lj" => bits(0, 26),
        b"Lc" | b"La" => bits(5, 19),
        b"Lt" => bits(5, 14),
        // Parts of mnemonics: `n` for a branch unless zero; the size of an access; an update with
        // its ordering; the ordering of `cas`; `z` where a linker fills in the number. And the kind
        // of a barrier.
        b"On" => bits(24, 1),
        b"Os" => bits(30, 2),
        b"Ou" => bits(22, 2) | bits(12, 4),
        b"Oc" => bits(22, 1) | bits(15, 1),
        b"Ob" => bits(8, 4),
        // Whole instructions whose names depend on their fields: a move of a bit field, of a
        // vector, and of a constant.
        b"Of" => IS_LONG | bits(0, 23),
        b"Om" => bits(0, 10) | bits(16, 5),
        b"Ov" => bits(29, 1) | bits(12, 7) | bits(0, 10),
        _ => 0,
    }
}

/// The float that `fmov` makes of `byte`.
pub fn float_immediate(byte: u32) -> f64 {
    let magnitude = f64::from((16 + (byte & 15)) << (byte >> 4 & 7 ^ 4)) / 128.0;
    if byte < 128 { magnitude } else { -magnitude }
}

pub struct Statement<'t> {
    pub text: &'t dyn Text,
    pub offset: usize,
    pub word: u32,
}

impl Statement<'_> {
    pub fn field(&self, start: u32, count: u32) -> u32 {
        self.word >> start & low_mask(count) as u32
    }

    pub fn is_set(&self, bit: u32) -> bool {
        self.field(bit, 1) != 0
    }

    pub fn signed(&self, start: u32, count: u32) -> i64 {
        sign_extend(self.field(start, count).into(), count)
    }

    pub fn distance(&self, start: u32, count: u32) -> i64 {
        4 * self.signed(start, count)
    }

    pub fn is_relocated(&self) -> bool {
        self.text.reference(self.offset).is_some()
    }

    pub fn general(&self, start: u32, is_long: bool, out: &mut dyn Write) -> fmt::Result {
        let letter = if is_long { 'x' } else { 'w' };
        match self.field(start, 5) {
            31 => write!(out, "{letter}zr"),
            number => write!(out, "{letter}{number}"),
        }
    }

    /// `size` is the logarithm of the bytes.
    pub fn scalar(&self, start: u32, size: u32, out: &mut dyn Write) -> fmt::Result {
        write!(out, "{}{}", word_of(SCALARS, size)?, self.field(start, 5))
    }

    pub fn referent(&self, out: &mut dyn Write) -> fmt::Result {
        let reference = self.text.reference(self.offset).ok_or(fmt::Error)?;
        let position = |kinds: &[u16]| {
            kinds
                .iter()
                .position(|&kind| kind == reference.kind)
                .map(|index| index as u32)
        };
        out.write_str(match reference.kind {
            PAGE | JUMP | CALL => "",
            kind if kind == ADD_LOW || ACCESS_LOW.contains(&kind) => ":lo12:",
            DESCRIPTOR_PAGE => ":tlsdesc:",
            DESCRIPTOR_LOAD | DESCRIPTOR_ADD => ":tlsdesc_lo12:",
            DESCRIPTOR_CALL => ".tlsdesccall ",
            _ if let Some(half) = position(&THREAD_OFFSET) => {
                word_of(":tprel_hi12: :tprel_lo12_nc:", half)?
            }
            _ if let Some(half) = position(&GOT) => word_of(":got: :got_lo12:", half)?,
            _ if let Some(half) = position(&THREAD_OFFSET_GOT) => {
                word_of(":gottprel: :gottprel_lo12:", half)?
            }
            _ => word_of(
                "#:abs_g0_nc: #:abs_g1_nc: #:abs_g2_nc: #:abs_g3:",
                position(&QUARTERS).ok_or(fmt::Error)?,
            )?,
        })?;
        self.text
            .write_referent(self.offset..self.offset + 1, "", reference.addend, out)
    }

    pub fn operand(&self, code: [u8; 2], out: &mut dyn Write) -> fmt::Result {
        let start = register_start(code[1]);
        let is_long = self.is_set(31);
        let size = self.field(22, 2);
        let lane = self.field(16, 5).trailing_zeros();
        let shifted = (self.field(19, 4) | 1).ilog2();
        let label = |start, count, out: &mut dyn Write| {
            self.text
                .write_label(self.offset as i64 + self.distance(start, count), out)
        };
        let mut arrangement = |size: u32, is_full: bool| {
            out.write_str(word_of(ARRANGEMENTS, 2 * size + u32::from(is_full))?)
        };
        match &code {
            b"Tb" => arrangement(0, self.is_set(30)),
            b"Ts" => arrangement(size, self.is_set(30)),
            b"Tw" => arrangement(size + 1, true),
            b"Tp" => arrangement(size + 1, self.is_set(30)),
            b"Tf" => arrangement(2 + (size & 1), self.is_set(30)),
            b"Th" => arrangement(shifted, self.is_set(30)),
            b"Ti" => arrangement(shifted + 1, true),
            b"Tl" => arrangement(lane, self.is_set(30)),
            b"Tr" => arrangement(self.field(10, 2), self.is_set(30)),
            [b'P' | b'A', _] if self.field(start, 5) == 31 => {
                out.write_str(if is_long || code[0] == b'A' {
                    "sp"
                } else {
                    "wsp"
                })
            }
            [b'R' | b'P', _] => self.general(start, is_long, out),
            [b'W' | b'X' | b'A', _] => self.general(start, code[0] != b'W', out),
            [b'E', _] => self.general(start, self.field(30, 2) == 3, out),
            [b'K', _] => self.general(start, lane == 3, out),
            [b'F', _] => self.scalar(start, size ^ 2, out),
            [b'G', _] => self.scalar(start, self.field(15, 2) ^ 2, out),
            [b'B', _] => self.scalar(start, size, out),
            [b'J', _] => self.scalar(start, lane, out),
            [b'V', _] => write!(out, "v{}", self.field(start, 5)),
            [b'U', _] => write!(out, "{}", self.field(start, 5)),
            [b'Y', _] => self.scalar(start, size + 1, out),
            [b'Z', _] => self.scalar(start, 2 + (size & 1), out),
            [b'Q', _] => self.scalar(start, shifted, out),
            [list @ (b'D' | b'N'), step @ b'1'..=b'3'] => {
                let first = self.field(register_start(list.to_ascii_lowercase()), 5);
                write!(out, "v{}", (first + u32::from(step - b'0')) % 32)
            }
            b"Tm" => out.write_str(word_of(SCALARS, self.lane_of_access().0)?),
            b"Im" => write!(out, "{}", self.lane_of_access().1),
            b"Nl" => write!(
                out,
                "{}[{}]",
                word_of(SCALARS, lane)?,
                self.field(17, 4) >> lane
            ),
            b"Ns" => write!(
                out,
                "{}[{}]",
                word_of(SCALARS, lane)?,
                self.field(11, 4) >> lane
            ),
            b"Nm" => self.accessed_lane(out),
            b"Hs" if self.word & bits_of(code) == 0 => Ok(()),
            b"Hs" => write!(
                out,
                ", {} #{}",
                word_of("lsl lsr asr ror", size)?,
                self.field(10, 6)
            ),
            b"He" => {
                self.general(16, is_long && self.field(13, 2) == 3, out)?;
                write!(out, ", {}", word_of(EXTENSIONS, self.field(13, 3))?)?;
                if self.field(10, 3) == 0 {
                    Ok(())
                } else {
                    write!(out, " #{}", self.field(10, 3))
                }
            }
            b"Ia" | b"Lj" | b"Lp" | [b'M', _] if self.is_relocated() => self.referent(out),
            b"Ia" => write!(
                out,
                "#{}{}",
                self.field(10, 12),
                if self.is_set(22) { ", lsl #12" } else { "" }
            ),
            b"Il" => write!(out, "#{:#x}", self.logical_immediate().ok_or(fmt::Error)?),
            b"If" | b"Ic" | b"Ib" | b"Ie" | b"Ik" | b"Ij" | b"Ig" => {
                write!(
                    out,
                    "#{}",
                    (self.word & bits_of(code)) >> bits_of(code).trailing_zeros()
                )
            }
            b"It" => write!(out, "#{}", self.field(31, 1) << 5 | self.field(19, 5)),
            b"Ip" => write!(out, "#{:?}", float_immediate(self.field(13, 8))),
            b"Ix" => write!(out, "#{}", self.field(10, 6)),
            b"Ih" => write!(out, "#{}", self.field(16, 7) - (8 << shifted)),
            b"Ir" => write!(out, "#{}", (16 << shifted) - self.field(16, 7)),
            b"In" => out.write_str("#0"),
            b"Iz" => out.write_str("#0.0"),
            b"Mk" if self.field(21, 2) == 0 => write!(out, "#{:#x}", self.field(5, 16)),
            b"Mk" => write!(
                out,
                "#{:#x}, lsl #{}",
                self.field(5, 16),
                16 * self.field(21, 2)
            ),
            [b'M', kind] => {
                let number = u64::from(self.field(5, 16)) << (16 * self.field(21, 2));
                match sign_extend(
                    if *kind == b'n' { !number } else { number },
                    32 << self.field(31, 1),
                ) {
                    small @ -0x1_0000..0x1_0000 => write!(out, "#{small}"),
                    large => write!(
                        out,
                        "#{:#x}",
                        large as u64 & low_mask(32 << self.field(31, 1))
                    ),
                }
            }
            b"Cc" => out.write_str(word_of(CONDITIONS, self.field(12, 4))?),
            b"Ci" => out.write_str(word_of(CONDITIONS, self.field(12, 4) ^ 1)?),
            b"Cb" => out.write_str(word_of(CONDITIONS, self.field(0, 4))?),
            b"Lj" => label(0, 26, out),
            b"Lc" | b"La" => label(5, 19, out),
            b"Lt" => label(5, 14, out),
            b"On" => out.write_str(if self.is_set(24) { "n" } else { "" }),
            b"Oz" => out.write_str(if self.is_relocated() { "z" } else { "" }),
            b"Os" => out.write_str(["b", "h", "", ""][self.field(30, 2) as usize]),
            b"Ou" => {
                let names = "ldadd ldclr ldeor ldset ldsmax ldsmin ldumax ldumin swp";
                write!(
                    out,
                    "{}{}",
                    word_of(names, self.field(12, 4))?,
                    ["", "l", "a", "al"][size as usize]
                )
            }
            b"Oc" => out.write_str(
                ["", "l", "a", "al"][(2 * self.field(22, 1) + self.field(15, 1)) as usize],
            ),
            b"Ob" => out.write_str(word_of(
                "#0 oshld oshst osh #4 nshld nshst nsh #8 ishld ishst ish #12 ld st sy",
                self.field(8, 4),
            )?),
            b"Of" => self.bit_field_move(out),
            b"Om" => self.vector_move(out),
            b"Ov" => self.vector_constant(out),
            _ => Err(fmt::Error),
        }
    }

    fn logical_immediate(&self) -> Option<u64> {
        let period = 1 << (self.field(22, 1) << 6 | !self.field(10, 6) & 63).checked_ilog2()?;
        let run = low_mask(self.field(10, 6) % period + 1);
        let pattern = (u64::MAX / low_mask(period) * run).rotate_right(self.field(16, 6));
        Some(pattern & low_mask(32 << self.field(31, 1)))
    }
}
