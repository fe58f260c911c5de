//! How assembly text spells the name of a global. Each `char` of it stands for one byte.

use anyhow::{Result, ensure};
use dagling_llvm::{Global, Linkage};

use crate::architecture::Syntax;

/// An assembler keeps names that start so out of the symbol table.
pub const TEMPORARY: &str = ".L";
/// Registers and modifiers, apart from those that are a letter or two and a number.
const RESERVED: &str = "sp wsp xzr wzr lr fp gp pc ugp usr za ffr vg mul lsl lsr asr ror msl \
    uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx";

fn may_be_register(name: &str) -> bool {
    let word = name.split('.').next().unwrap_or(name);
    let letters = word
        .trim_end_matches(|digit: char| digit.is_ascii_digit())
        .len();
    letters <= 2 && letters < word.len()
        || RESERVED
            .split(' ')
            .any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// The name of `global` in assembly. One that `is_temporary` gets no symbol.
pub fn spelled(global: &Global<'_>, is_temporary: bool, syntax: &Syntax) -> Result<String> {
    let shown = global.name.escape_ascii();
    ensure!(
        global.is_local() || !is_temporary,
        "to an assembler, the name `{shown:.100}` is a label or a section"
    );
    let mut name: String = global.name.iter().map(|&byte| char::from(byte)).collect();
    if is_temporary {
        // Labels have a digit after the prefix, so this cannot collide with one.
        name = format!(
            "{TEMPORARY}{}{name}",
            if name.starts_with('.') { "" } else { "_" }
        );
    }
    let is_plain = (name.starts_with(TEMPORARY)
        || name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_'))
        && name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || "_.$".contains(letter))
        && !(syntax.has_bare_registers && may_be_register(&name));
    Ok(if is_plain {
        name
    } else {
        format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""))
    })
}

/// The name by which inline assembly knows `global`.
pub fn symbol_name(global: &Global<'_>, syntax: &Syntax) -> Result<String> {
    spelled(global, is_temporary(global), syntax)
}

pub fn is_temporary(global: &Global<'_>) -> bool {
    global.linkage == Linkage::Private || global.name.starts_with(TEMPORARY.as_bytes())
}
