//! Prints code in Arm's syntax.

mod aliases;
mod fields;
mod memory;

use core::fmt::{self, Write};

use super::AArch64;
use super::rules::SPELLINGS;
use dagling_core::target::assembly::{Cursor, Text, expand, word_at};
use fields::Statement;

/// The words that have a spelling.
#[derive(Clone, Copy)]
struct Pattern {
    /// The bits that its syntax does not show, and their values.
    fixed: u32,
    template: u32,
    /// One of these must be set, unless there are none.
    any_of: u32,
}

static PATTERNS: [Pattern; SPELLINGS.len()] = {
    let mut patterns = [Pattern {
        fixed: 0,
        template: 1,
        any_of: 0,
    }; _];
    let mut index = 0;
    while index < SPELLINGS.len() {
        let mut syntax = SPELLINGS[index].syntax.as_bytes();
        let (template, has_length) = SPELLINGS[index].encoding.template();
        let mut shown = (has_length as u32) << 30;
        let mut any_of = 0;
        while let [first, rest @ ..] = syntax {
            if let (b'A'..=b'Z', &[second, ..]) = (*first, rest) {
                shown |= fields::bits_of([*first, second]);
                // Without a size of lanes, the word of a shift is that of a constant.
                any_of |= if matches!([*first, second], [b'T', b'h']) {
                    15 << 19
                } else {
                    0
                };
            }
            patterns[index] = Pattern {
                fixed: !shown,
                template: template & !shown,
                any_of,
            };
            syntax = rest;
        }
        index += 1;
    }
    patterns
};

/// Of several spellings, the one that fixes the most bits is an alias of the others.
fn syntax_of(word: u32) -> Option<&'static str> {
    let fits = |pattern: &Pattern| {
        word & pattern.fixed == pattern.template
            && (pattern.any_of == 0 || word & pattern.any_of != 0)
    };
    let fitting = PATTERNS
        .iter()
        .zip(SPELLINGS)
        .filter(|(pattern, _)| fits(pattern));
    fitting
        .max_by_key(|(pattern, _)| pattern.fixed.count_ones())
        .map(|(_, spelling)| spelling.syntax)
}

#[doc(hidden)]
impl AArch64 {
    /// A [`Printer`](dagling_core::target::assembly::Printer). Unstable.
    pub fn print(text: &dyn Text, cursor: &mut Cursor, out: &mut dyn Write) -> fmt::Result {
        let offset = cursor.offset;
        let word = word_at(text, cursor.offset)?;
        // A distance lies where the latest `adr` points, and counts from there.
        if text.is_data(offset) {
            cursor.offset += 4;
            out.write_str(".long\t")?;
            text.write_label(offset as i64 + i64::from(word as i32), out)?;
            out.write_char('-')?;
            return text.write_label(offset as i64, out);
        }
        cursor.offset += 4;
        let statement = Statement { text, offset, word };
        let Some(syntax) = syntax_of(word) else {
            return statement.access(out);
        };
        if syntax.starts_with("blr ") && statement.is_relocated() {
            statement.referent(out)?;
            out.write_str("; ")?;
        }

        expand(syntax, out, &mut |code, out| statement.operand(code, out))
    }
}
