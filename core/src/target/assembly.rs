//! What the targets' assembly printers share. Unstable.
//!
//! A printer reads finished code back, one statement at a time, and looks each instruction up among
//! the [`Spelling`]s that `rulegen` makes of the target's rules. It fails on what it does not find.

use core::fmt::{self, Write};
use core::ops::Range;

/// An `inst` or a `form` of the rules.
pub struct Spelling<E> {
    /// Empty for a `form`.
    pub name: &'static str,
    /// What follows `as`, if anything does.
    pub syntax: &'static str,
    pub encoding: E,
    /// The string literals in the encoding.
    pub strings: &'static [&'static str],
    /// How many registers and addresses the rules give it.
    pub uses: u8,
    pub results: u8,
}

/// A relocation, as a printer sees it.
#[derive(Clone, Copy)]
pub struct Reference {
    pub kind: u16,
    pub addend: i64,
    /// The assembler will know where the referent is.
    pub is_settled: bool,
}

/// A function's code, and the names for what it refers to. Offsets count from its start.
pub trait Text {
    fn bytes(&self) -> &[u8];

    fn reference(&self, offset: usize) -> Option<Reference>;

    /// Writes what the relocations in `places` refer to, then `modifier`, and then `addend` in
    /// place of theirs.
    fn write_referent(
        &self,
        places: Range<usize>,
        modifier: &str,
        addend: i64,
        out: &mut dyn Write,
    ) -> fmt::Result;

    /// Writes the name of a label, which will then be defined at `offset`.
    fn write_label(&self, offset: i64, out: &mut dyn Write) -> fmt::Result;

    fn has_label(&self, offset: usize) -> bool;

    /// Whether the target marked the byte at `offset` as data.
    fn is_data(&self, offset: usize) -> bool;

    /// Whether something that the assembler cannot adjust holds offsets into the code.
    fn has_fixed_offsets(&self) -> bool;
}

/// How far a printer has come.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub offset: usize,
    /// The start of the table that the cursor is in.
    pub table: Option<usize>,
    /// What is left of Thumb's IT block, as the processor's `ITSTATE` has it.
    pub if_then: u8,
}

/// Writes the statement at a cursor, without indentation or an end of line, and moves the cursor
/// past it.
pub type Printer = fn(&dyn Text, &mut Cursor, &mut dyn Write) -> fmt::Result;

/// Writes `syntax`, in which a capital and the letter after it stand for what `operand` writes.
pub fn expand(
    syntax: &str,
    out: &mut dyn Write,
    operand: &mut dyn FnMut([u8; 2], &mut dyn Write) -> fmt::Result,
) -> fmt::Result {
    let mut letters = syntax.bytes();
    let mut is_in_mnemonic = true;
    while let Some(letter) = letters.next() {
        match letter {
            b'A'..=b'Z' => operand([letter, letters.next().ok_or(fmt::Error)?], out)?,
            b' ' if core::mem::take(&mut is_in_mnemonic) => out.write_char('\t')?,
            _ => out.write_char(letter.into())?,
        }
    }
    Ok(())
}

/// The little-endian word at `offset`.
pub fn word_at(text: &dyn Text, offset: usize) -> Result<u32, fmt::Error> {
    let bytes = text.bytes().get(offset..).and_then(<[u8]>::first_chunk);
    bytes
        .map(|&bytes| u32::from_le_bytes(bytes))
        .ok_or(fmt::Error)
}

/// The word at `index` in a list with spaces between.
pub fn word_of(list: &'static str, index: u32) -> Result<&'static str, fmt::Error> {
    list.split(' ').nth(index as usize).ok_or(fmt::Error)
}
