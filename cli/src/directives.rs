//! What the assembly of every object format shares: data directives, strings and addends.
//!
//! Names need not be UTF-8, and llvm-mc reads no escape for a byte in a name. So while assembly is
//! being written, each `char` of it stands for one byte.

use std::fmt::{self, Write};

const BYTES_IN_LINE: usize = 16;
/// Shorter runs of zeros or letters are shown as numbers.
const LEAST_ZEROS: usize = 8;
const LEAST_LETTERS: usize = 4;

fn is_letter(byte: u8) -> bool {
    byte.is_ascii_graphic() || b" \t\n".contains(&byte)
}

/// `bytes` as the operand of `.ascii`.
pub fn quoted(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b'\'' => f.write_char('\''),
            _ if is_letter(byte) => write!(f, "{}", byte.escape_ascii()),
            _ => write!(f, "\\{byte:03o}"),
        })?;
        f.write_char('"')
    })
}

/// Writes `size` bytes: `bytes`, and zeros after them.
pub fn write_data(mut bytes: &[u8], size: u64, out: &mut String) -> fmt::Result {
    let zeros_after = size - bytes.len() as u64;
    while !bytes.is_empty() {
        let run = |test: fn(u8) -> bool| bytes.iter().take_while(|&&byte| test(byte)).count();
        let zeros = run(|byte| byte == 0);
        let letters = run(is_letter);
        let is_ended = bytes.get(letters) == Some(&0);
        let taken = if zeros >= LEAST_ZEROS.min(bytes.len()) {
            writeln!(out, "\t.zero\t{zeros}").map(|()| zeros)
        } else if letters >= LEAST_LETTERS || letters > 0 && is_ended && letters + 1 == bytes.len()
        {
            let directive = if is_ended { "asciz" } else { "ascii" };
            writeln!(out, "\t.{directive}\t{}", quoted(&bytes[..letters]))
                .map(|()| letters + usize::from(is_ended))
        } else {
            let line = &bytes[..bytes.len().min(BYTES_IN_LINE)];
            out.push_str("\t.byte");
            for (position, byte) in line.iter().enumerate() {
                write!(
                    out,
                    "{}{byte:#04x}",
                    if position == 0 { "\t" } else { ", " }
                )?;
            }
            writeln!(out).map(|()| line.len())
        };
        bytes = &bytes[taken?..];
    }
    if zeros_after == 0 {
        Ok(())
    } else {
        writeln!(out, "\t.zero\t{zeros_after}")
    }
}

/// `bytes` between quotes, as they are. Nothing if an assembler would not find their end.
pub fn verbatim(bytes: &[u8]) -> Option<String> {
    let is_closed = !bytes.contains(&b'"') && !bytes.ends_with(b"\\");
    is_closed.then(|| {
        b"\""
            .iter()
            .chain(bytes)
            .chain(b"\"")
            .map(|&byte| char::from(byte))
            .collect()
    })
}

/// What follows a name to add `number` to it.
pub fn plus(number: i64) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        if number == 0 {
            Ok(())
        } else {
            write!(f, "{number:+}")
        }
    })
}

/// The file for a finished `text`.
pub fn to_bytes(text: &str) -> Vec<u8> {
    text.chars().map(|byte| byte as u8).collect()
}
