//! Writes an image as text from which llvm-mc makes an object like ours.
//!
//! Text is held with one `char` for each byte, since names need not be UTF-8 and llvm-mc reads no escape for a byte.

mod code;
pub(crate) mod data;
mod names;
mod sections;

use crate::architecture::Architecture;
use crate::image::Image;
use anyhow::Result;
use dagling_targets::target::assembly::Printer;
use dagling_targets::{AArch64, Hexagon, X86};

/// How an architecture's ELF assembly differs.
struct Dialect {
    print: Printer,
    comment: &'static str,
    /// Lets the assembler take every instruction of the target.
    preamble: &'static str,
    code_alignment: u32,
    /// Whether a word may be taken for a register or a modifier, unless it is quoted.
    has_bare_registers: bool,
    /// What follows a function's name for its distance from the four bytes that hold that, or a stub's distance.
    to_function: &'static str,
}

impl Dialect {
    fn of(architecture: Architecture) -> Self {
        let usual = |print| Self {
            print,
            comment: "//",
            preamble: "",
            code_alignment: 4,
            has_bare_registers: true,
            to_function: "-.",
        };
        match architecture {
            Architecture::X86 => Self {
                comment: "#",
                code_alignment: 16,
                has_bare_registers: false,
                to_function: "@PLT",
                ..usual(X86::print)
            },
            Architecture::AArch64 => {
                Self { preamble: "\t.arch_extension\tlse\n", to_function: "@PLT-.", ..usual(AArch64::print) }
            }
            _ => usual(Hexagon::print),
        }
    }
}

/// The assembly for `image`.
pub fn text(image: &mut Image<'_>) -> Result<Vec<u8>> {
    let text = match image.wasm.take() {
        Some(unit) => unit.assembly()?,
        None => sections::text(image, &Dialect::of(image.architecture))?,
    };
    Ok(text.chars().map(|byte| byte as u8).collect())
}

/// `bytes` between quotes, as they are. Nothing if an assembler would not find their end.
pub(crate) fn verbatim(bytes: &[u8]) -> Option<String> {
    let is_closed = !bytes.contains(&b'"') && !bytes.ends_with(b"\\");
    is_closed.then(|| b"\"".iter().chain(bytes).chain(b"\"").map(|&byte| char::from(byte)).collect())
}

/// What follows a name to add `number` to it.
pub(crate) fn plus(number: i64) -> impl std::fmt::Display {
    std::fmt::from_fn(move |f| if number == 0 { Ok(()) } else { write!(f, "{number:+}") })
}
