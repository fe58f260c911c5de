//! How the ELF objects of a target, and the assembly for them, differ from those of others.

use anyhow::{Context, Result};
use dagling_targets::target::assembly::Printer;
use dagling_targets::{NativeTarget, Profile, Target, Type};

pub struct ElfDialect {
    /// The header's `e_machine`.
    pub machine: u16,
    /// The header's `e_flags`.
    pub flags: fn(Needs) -> u32,
    /// The relocations for an address in data.
    pub absolute: WordRelocations,
    /// The relocations for a distance from the word that holds it.
    pub relative: WordRelocations,
    /// The relocation for four bytes of distance to a function, or to a stub that leads to it.
    pub to_function: u32,
    /// The relocations in code that take a plain address, so that a section's symbol and an offset
    /// can stand for a local symbol.
    pub plain_addresses_in_code: &'static [u32],
    pub split: Option<SplitRelocations>,
    /// The bits that a relocation of `kind` adds to four bytes for `distance`, if an assembler
    /// would resolve it within a section.
    pub encode_distance: fn(kind: u32, distance: i128) -> Option<u32>,
    /// Fills the space between functions with something that traps.
    pub filler: u8,
    /// The mapping symbol that marks where instructions start, if objects must tell those from the
    /// data that `$d` marks.
    pub instruction_symbol: Option<&'static str>,
    pub arm: Option<ArmExtensions>,
    /// The features with which instructions are shortest. Unwind tables count in that unit.
    pub shortest_instructions: &'static str,
    pub hardening: Option<Hardening>,
    pub attributes: Option<BuildAttributes>,
    /// Any target of the architecture, for the installer to ask about relocations.
    pub installer_target: &'static (dyn NativeTarget + Sync),
    pub syntax: Syntax,
    pub inline: &'static super::inline::Dialect,
}

impl ElfDialect {
    /// What is set in the address of a function or of a block: Thumb's lowest bit.
    pub fn code_bit(&self) -> u64 {
        self.installer_target.code_bit().into()
    }
}

/// What only the objects of 32-bit Arm have. Their relocations have no addends (`SHT_REL`), and
/// they unwind by `.ARM.exidx` in place of `.eh_frame`.
pub struct ArmExtensions {
    /// The four bytes `word`, changed to hold the addend of a relocation of `kind`, if that fits.
    pub with_addend: fn(kind: u32, word: u32, addend: i64) -> Option<u32>,
    /// The relocations in code that fill in a word of data.
    pub data_words: &'static [u32],
    /// Whether a function's section may be mapped so that it cannot be read.
    pub is_execute_only: fn(Needs) -> bool,
}

/// What the functions of a module, together, ask of a processor.
#[derive(Clone, Copy, Default)]
pub struct Needs {
    /// The target's own feature bits.
    pub features: u32,
    /// The bits of those that only intrinsics use.
    pub extensions: u32,
    pub has_vectors: bool,
    /// Some function writes a trampoline, so the stack must be executable.
    pub has_trampolines: bool,
}

impl Needs {
    pub fn of(target: &dyn Target) -> Self {
        let legality = target.legality();
        Self {
            features: legality.features,
            extensions: legality.extensions,
            has_vectors: legality.vector_holding(Type::I8, 1).is_some(),
            has_trampolines: false,
        }
    }

    pub fn include(&mut self, other: Self) {
        self.features |= other.features;
        self.extensions |= other.extensions;
        self.has_vectors |= other.has_vectors;
        self.has_trampolines |= other.has_trampolines;
    }
}

/// Relocations of compiled code that fill in two instructions, where an object needs one for each.
/// The second has a label at the first instruction for its symbol.
pub struct SplitRelocations {
    pub high: &'static [u32],
    pub low: u32,
}

/// The relocation types for a word of each size.
#[derive(Clone, Copy)]
pub struct WordRelocations {
    pub four_bytes: u32,
    /// `None` where addresses are shorter.
    pub eight_bytes: Option<u32>,
}

impl WordRelocations {
    pub fn get(self, bytes: u32) -> Option<u32> {
        match bytes {
            4 => Some(self.four_bytes),
            8 => self.eight_bytes,
            _ => None,
        }
    }

    /// The type for a word of a size that the command chose itself.
    pub fn of(self, bytes: u32) -> Result<u32> {
        self.get(bytes)
            .with_context(|| format!("internal error: no relocation fills {bytes} bytes"))
    }

    /// The size of the word that `kind` fills, if it is one of these.
    pub fn bytes_of(self, kind: u32) -> Option<u32> {
        [4, 8]
            .into_iter()
            .find(|&bytes| self.get(bytes) == Some(kind))
    }
}

/// The property in `.note.gnu.property` that tells a loader how the code is hardened.
pub struct Hardening {
    pub property: u32,
    /// The options that each bit stands for, from the lowest up.
    pub bits: &'static [Profile],
}

/// The section that tells other tools which instructions to expect.
pub struct BuildAttributes {
    pub section: &'static str,
    /// ELF's `sh_type`.
    pub kind: u32,
    pub vendor: &'static str,
    /// Each tag, which is below 128, with its value.
    pub tags: fn(Needs) -> Vec<(u8, Attribute)>,
}

pub enum Attribute {
    /// Below 128.
    Number(u8),
    Text(String),
}

/// What llvm-mc expects.
pub struct Syntax {
    pub print: Printer,
    /// What starts a comment.
    pub comment: &'static str,
    /// The flags that llvm-mc needs besides the triple, each after a space.
    pub assembler_flags: fn(Needs) -> String,
    /// Directives that let the assembler take every instruction of the target.
    pub preamble: &'static str,
    /// What suspends the mode of the preamble for inline assembly, and what restores it.
    pub around_inline: [&'static str; 2],
    /// Macros that the printer uses if every instruction must keep its offset.
    pub fixed_offset_macros: &'static str,
    /// Whether a word may be taken for a register or a modifier, unless it is quoted.
    pub has_bare_registers: bool,
    /// For the relocation [`ElfDialect::to_function`], what goes before a function's name, between
    /// that and the addend, and at the end.
    pub to_function: [&'static str; 3],
}
