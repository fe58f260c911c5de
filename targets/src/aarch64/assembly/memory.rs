//! Loads and stores, whose words no rule gives.

use core::fmt::{self, Write};

use super::fields::{EXTENSIONS, SCALARS, Statement};
use dagling_core::target::assembly::word_of;

/// In the two bits that choose among the forms with a signed offset.
const AFTER: u32 = 1;
const BEFORE: u32 = 3;

impl Statement<'_> {
    pub fn access(&self, out: &mut dyn Write) -> fmt::Result {
        match self.word & 0x3A00_0000 {
            0x2800_0000 if self.field(23, 2) != 0 => self.pair(out),
            0x3800_0000 => self.single(out),
            _ => Err(fmt::Error),
        }
    }

    fn data(&self, start: u32, size: u32, is_long: bool, out: &mut dyn Write) -> fmt::Result {
        if self.is_set(26) {
            self.scalar(start, size, out)
        } else {
            self.general(start, is_long, out)
        }?;
        out.write_str(", ")
    }

    fn base(&self, out: &mut dyn Write) -> fmt::Result {
        out.write_char('[')?;
        self.operand(*b"An", out)
    }

    fn displacement(offset: i64, mode: u32, out: &mut dyn Write) -> fmt::Result {
        match (mode, offset) {
            (AFTER, _) => write!(out, "], #{offset}"),
            (BEFORE, _) => write!(out, ", #{offset}]!"),
            (_, 0) => out.write_char(']'),
            _ => write!(out, ", #{offset}]"),
        }
    }

    fn pair(&self, out: &mut dyn Write) -> fmt::Result {
        let kind = self.field(30, 2);
        let is_vector = self.is_set(26);
        let size = 2 + if is_vector { kind } else { kind / 2 };
        write!(
            out,
            "{}\t",
            if kind == 1 && !is_vector {
                "ldpsw"
            } else {
                word_of("stp ldp", self.field(22, 1))?
            }
        )?;
        [0, 10]
            .into_iter()
            .try_for_each(|start| self.data(start, size, kind != 0, out))?;
        self.base(out)?;
        Self::displacement(self.signed(15, 7) << size, self.field(23, 2), out)
    }

    fn single(&self, out: &mut dyn Write) -> fmt::Result {
        let is_vector = self.is_set(26);
        let is_scaled = self.is_set(24);
        let mode = self.field(10, 2);
        let (size, transfer) = match is_vector {
            true => (
                self.field(23, 1) << 2 | self.field(30, 2),
                self.field(22, 1),
            ),
            false => (self.field(30, 2), self.field(22, 2)),
        };
        let is_indexed = !is_scaled && self.is_set(21);
        let is_signed = transfer >= 2;
        if is_signed && size == 3 || !is_scaled && is_indexed != (mode == 2) {
            return Err(fmt::Error);
        }
        out.write_str(if transfer == 0 { "st" } else { "ld" })?;
        out.write_str(if !is_scaled && mode == 0 { "ur" } else { "r" })?;
        out.write_str(if is_signed { "s" } else { "" })?;
        out.write_str(if is_signed || size < 2 && !is_vector {
            word_of("b h w", size)?
        } else {
            ""
        })?;
        out.write_char('\t')?;
        self.data(0, size, size == 3 || transfer == 2, out)?;
        self.base(out)?;
        if self.is_relocated() {
            out.write_str(", ")?;
            self.referent(out)?;
        } else if is_scaled {
            return Self::displacement((self.field(10, 12) << size).into(), 0, out);
        } else if is_indexed {
            self.index(size, out)?;
        } else {
            return Self::displacement(self.signed(12, 9), mode, out);
        }
        out.write_char(']')
    }

    fn index(&self, size: u32, out: &mut dyn Write) -> fmt::Result {
        out.write_str(", ")?;
        self.general(16, self.is_set(13), out)?;
        match (self.field(13, 3), self.is_set(12)) {
            (3, false) => Ok(()),
            (3, true) => write!(out, ", lsl #{size}"),
            (option, false) => write!(out, ", {}", word_of(EXTENSIONS, option)?),
            (option, true) => write!(out, ", {} #{size}", word_of(EXTENSIONS, option)?),
        }
    }

    /// The logarithm of the bytes of the lane that a load or a store takes, and its index.
    pub fn lane_of_access(&self) -> (u32, u32) {
        let offset = self.field(30, 1) << 3 | self.field(10, 3);
        let kind = self.field(14, 2);
        let size = if kind == 2 { 2 + (offset & 1) } else { kind };
        (size, offset >> size)
    }

    pub fn accessed_lane(&self, out: &mut dyn Write) -> fmt::Result {
        let (size, index) = self.lane_of_access();
        write!(
            out,
            "{{v{}.{}}}[{}]",
            self.field(0, 5),
            word_of(SCALARS, size)?,
            index
        )
    }
}
