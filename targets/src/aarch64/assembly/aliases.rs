//! Instructions whose usual names depend on their fields.

use core::fmt::{self, Write};

use super::fields::{Statement, float_immediate};
use dagling_core::target::assembly::{expand, word_of};

impl Statement<'_> {
    fn expand(&self, syntax: &str, out: &mut dyn Write) -> fmt::Result {
        expand(syntax, out, &mut |code, out| self.operand(code, out))
    }

    /// `sbfm`, `bfm` or `ubfm`.
    pub fn bit_field_move(&self, out: &mut dyn Write) -> fmt::Result {
        const SIGNED: u32 = 0;
        const UNSIGNED: u32 = 2;
        let kind = self.field(29, 2);
        let right = self.field(16, 6);
        let top = self.field(10, 6);
        let bits = 32u32 << self.field(31, 1);
        let left = bits.checked_sub(right).ok_or(fmt::Error)?;
        let (name, first, second) = match (kind, right, top) {
            (SIGNED | UNSIGNED, ..) if top == bits - 1 => {
                (if kind == SIGNED { "asr" } else { "lsr" }, right, None)
            }
            (UNSIGNED, ..) if top + 1 == right => ("lsl", left, None),
            (SIGNED | UNSIGNED, 0, 7 | 15 | 31) if kind == SIGNED || bits == 32 => {
                out.write_str(word_of(
                    "sxtb sxth sxtw uxtb uxth",
                    3 * (kind / 2) + top.ilog2() - 2,
                )?)?;
                return self.expand(" Rd, Wn", out);
            }
            _ if top < right => (word_of("sbfiz bfi ubfiz", kind)?, left, Some(top + 1)),
            _ => (
                word_of("sbfx bfxil ubfx", kind)?,
                right,
                Some(top + 1 - right),
            ),
        };
        out.write_str(name)?;
        self.expand(" Rd, Rn", out)?;
        [first]
            .into_iter()
            .chain(second)
            .try_for_each(|number| write!(out, ", #{number}"))
    }

    pub fn vector_move(&self, out: &mut dyn Write) -> fmt::Result {
        let is_copy = self.field(5, 5) == self.field(16, 5);
        self.expand(
            if is_copy {
                "mov Vd.16b, Vn.16b"
            } else {
                "orr Vd.16b, Vn.16b, Vm.16b"
            },
            out,
        )
    }

    /// `movi`, `mvni` or `fmov`, on 128 bits.
    pub fn vector_constant(&self, out: &mut dyn Write) -> fmt::Result {
        let byte = self.field(16, 3) << 5 | self.field(5, 5);
        let inverts = self.is_set(29);
        let number = self.field(0, 5);
        let name = if inverts { "mvni" } else { "movi" };
        match self.field(12, 4) {
            mode @ (0 | 2 | 4 | 6) => {
                write!(out, "{name}\tv{number}.4s, #{byte}, lsl #{}", 4 * mode)
            }
            mode @ (8 | 10) => write!(
                out,
                "{name}\tv{number}.8h, #{byte}, lsl #{}",
                4 * (mode - 8)
            ),
            mode @ (12 | 13) => write!(
                out,
                "{name}\tv{number}.4s, #{byte}, msl #{}",
                8 * (mode - 11)
            ),
            14 if inverts => {
                let bytes =
                    core::array::from_fn(|index| if byte >> index & 1 != 0 { 0xFF } else { 0 });
                write!(out, "movi\tv{number}.2d, #{:#x}", u64::from_le_bytes(bytes))
            }
            14 => write!(out, "movi\tv{number}.16b, #{byte}"),
            15 => write!(
                out,
                "fmov\tv{number}.{}, #{:?}",
                if inverts { "2d" } else { "4s" },
                float_immediate(byte)
            ),
            _ => Err(fmt::Error),
        }
    }
}
