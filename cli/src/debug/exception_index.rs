//! The unwind tables of 32-bit Arm, as its exception handling ABI (EHABI) has them.
//!
//! `.ARM.exidx` has two words for each function: its address, and how to undo its prologue. The
//! second holds up to three bytes of opcodes, or else leads to more in `.ARM.extab`. An entry holds
//! until the next one's address, so a function that never unwinds needs one too, which says so.
//! The opcodes describe the frame only as it is at calls.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use dagling_llvm::GlobalId;
use dagling_targets::{Code, UnwindRule};
use object::elf;

use super::handlers::section_beside;
use crate::compiled::Compiled;
use crate::image::{Image, Placement, Referent, Relocation, SectionId};
use crate::lsda::{Lsda, TypeFormat};

const CANNOT_UNWIND: u32 = 1;
/// The runtime's routines that read the opcodes: one for those in the index, and one for the rest.
const PERSONALITIES: [&str; 2] = ["__aeabi_unwind_cpp_pr0", "__aeabi_unwind_cpp_pr1"];
/// The first byte of an entry's opcodes, with the number of its personality added.
const COMPACT_MODEL: u8 = 0x80;

/// DWARF's numbers of registers.
const FIRST_CALLEE_SAVED: u16 = 4;
const STACK_POINTER: u16 = 13;
const LINK_REGISTER: u16 = 14;
const S0: u16 = 64;
const D0: u16 = 256;

/// The opcodes, which work on a virtual stack pointer.
mod opcode {
    /// Plus one less than the number of words, of which there are at most 64.
    pub const ADD: u8 = 0x00;
    pub const SUBTRACT: u8 = 0x40;
    /// Two bytes, with a mask of r4 to r15.
    pub const POP_MASK: u16 = 0x8000;
    pub const COPY_REGISTER: u8 = 0x90;
    /// Plus the number of registers that follow r4.
    pub const POP_FROM_R4: u8 = 0xA0;
    pub const AND_LINK_REGISTER: u8 = 0x08;
    pub const FINISH: u8 = 0xB0;
    /// Adds 129 words, and as many more as the LEB128 number after it says.
    pub const ADD_MANY: u8 = 0xB2;
    /// The next byte has the first register, and how many follow that.
    pub const POP_DOUBLES: u8 = 0xC9;
    /// Plus the number of registers that follow d8.
    pub const POP_FROM_D8: u8 = 0xD0;
}

#[derive(Default)]
pub struct ExceptionIndex {
    /// For each section of code, the section of its index, which a linker keeps and sorts with it.
    sections: HashMap<SectionId, SectionId>,
    personalities: [Option<Referent>; 2],
}

impl ExceptionIndex {
    pub fn add(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
        text: Placement,
    ) -> Result<()> {
        let Compiled { id, ref code, .. } = *compiled;
        // Its entry would have the address of the next function's.
        if text.size == 0 {
            return Ok(());
        }
        let index = *self.sections.entry(text.section).or_insert_with(|| {
            let index = section_beside(image, text.section, ".ARM.exidx", Some(id));
            image.sections[index.0].kind = elf::SHT_ARM_EXIDX;
            index
        });
        let (word, personality, table) = if image.module.globals[id.index()].needs_unwind_table() {
            let opcodes = Frame::at_calls(code)?.opcodes()?;
            if let Some(routine) = compiled.handlers.personality {
                let table = add_handlers(image, text.section, &opcodes, compiled, routine)?;
                (0, None, Some(table))
            } else if opcodes.len() <= 3 {
                (words(&[COMPACT_MODEL], &opcodes)[0], Some(0), None)
            } else {
                (0, Some(1), Some(add_table(image, text.section, &opcodes)?))
            }
        } else {
            (CANNOT_UNWIND, None, None)
        };
        let entry = image.append(index, [0, word].map(u32::to_le_bytes).as_flattened(), 8, 4)?;

        let distance = |offset, to: Placement| Relocation {
            offset,
            kind: elf::R_ARM_PREL31,
            referent: Referent::Section(to.section),
            addend: to.offset as i64,
        };
        // This relocation fills in nothing. It makes the linker bring the routine in.
        let dependency = personality.map(|number| Relocation {
            offset: entry.offset,
            kind: elf::R_ARM_NONE,
            referent: self.personality(image, number),
            addend: 0,
        });
        let relocations = &mut image.sections[index.0].relocations;
        relocations.extend(dependency);
        relocations.push(distance(entry.offset, text));
        relocations.extend(table.map(|table| distance(entry.offset + 4, table)));
        Ok(())
    }

    fn personality(&mut self, image: &Image<'_>, number: usize) -> Referent {
        let name = PERSONALITIES[number];
        *self.personalities[number]
            .get_or_insert_with(|| image.global_named(name).unwrap_or(Referent::External(name)))
    }
}

/// Adds an entry to `.ARM.extab`, for opcodes that do not fit in the index.
fn add_table(image: &mut Image<'_>, text: SectionId, opcodes: &[u8]) -> Result<Placement> {
    let further_words = (opcodes.len() - 2).div_ceil(4).try_into()?;
    let mut words = words(&[COMPACT_MODEL + 1, further_words], opcodes);
    // The list of handlers is empty.
    words.push(0);
    let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    let section = section_beside(image, text, ".ARM.extab", None);
    image.append(section, &bytes, bytes.len() as u64, 4)
}

/// Adds an entry to `.ARM.extab` for a function with a personality `routine` of its own. That reads
/// the opcodes, and then the LSDA.
fn add_handlers(
    image: &mut Image<'_>,
    text: SectionId,
    opcodes: &[u8],
    compiled: &Compiled<'_>,
    routine: GlobalId,
) -> Result<Placement> {
    // What the relocation of such a word means is the platform's choice, whatever the encoding says.
    let format = TypeFormat {
        encoding: gimli::constants::DW_EH_PE_absptr,
        bytes: 4,
        has_words_in_filters: true,
    };
    let lsda = Lsda::new(&compiled.code, &compiled.handlers, format)?;
    let further_words = opcodes.len().saturating_sub(3).div_ceil(4).try_into()?;
    let words = [0].into_iter().chain(words(&[further_words], opcodes));
    let mut bytes: Vec<_> = words.flat_map(u32::to_le_bytes).collect();
    let lsda_start = bytes.len();
    bytes.extend(lsda.bytes);
    let section = section_beside(image, text, ".ARM.extab", None);
    let table = image.append(section, &bytes, bytes.len() as u64, 4)?;
    let types = lsda.references.into_iter();
    let types = types.map(|(offset, id)| (lsda_start + offset, elf::R_ARM_TARGET2, id));
    for (offset, kind, id) in [(0, elf::R_ARM_PREL31, routine)].into_iter().chain(types) {
        image.sections[section.0].relocations.push(Relocation {
            offset: table.offset + offset as u64,
            kind,
            referent: Referent::Global(id),
            addend: 0,
        });
    }
    Ok(table)
}

/// An unwinder reads each word from its highest byte down.
fn words(header: &[u8], opcodes: &[u8]) -> Vec<u32> {
    let mut bytes = [header, opcodes].concat();
    bytes.resize(bytes.len().next_multiple_of(4), opcode::FINISH);
    bytes
        .as_chunks()
        .0
        .iter()
        .copied()
        .map(u32::from_be_bytes)
        .collect()
}

/// A frame, between its prologue and its epilogues.
struct Frame {
    /// The caller's stack pointer is this register plus this offset.
    base: (u16, i32),
    /// Each register's offset from the caller's stack pointer and its number, from the lowest up.
    saved: Vec<(i32, u16)>,
}

impl Frame {
    fn at_calls(code: &Code<'_>) -> Result<Self> {
        let mut frame = Self {
            base: (STACK_POINTER, 0),
            saved: vec![],
        };
        let mut is_in_epilogue = false;
        for row in code.unwind_rows() {
            match row.rule {
                UnwindRule::Remember => is_in_epilogue = true,
                UnwindRule::Recall => is_in_epilogue = false,
                _ if is_in_epilogue => {}
                UnwindRule::Frame { base, offset } => frame.base = (base, offset),
                // No caller needs its argument registers back.
                UnwindRule::Saved {
                    register: ..FIRST_CALLEE_SAVED,
                    ..
                } => {}
                // Singles are saved in pairs, which the opcodes know as doubles.
                UnwindRule::Saved {
                    register: single @ S0..D0,
                    offset,
                } => {
                    frame
                        .saved
                        .extend((single % 2 == 0).then_some((offset, D0 + (single - S0) / 2)));
                }
                UnwindRule::Saved { register, offset } => frame.saved.push((offset, register)),
                rule => bail!("internal error: {rule:?} has no opcode"),
            }
        }
        frame.saved.sort_unstable();
        Ok(frame)
    }

    fn opcodes(&self) -> Result<Vec<u8>> {
        let mut opcodes = vec![];
        let (base, distance) = self.base;
        if base != STACK_POINTER {
            opcodes.push(opcode::COPY_REGISTER | base as u8);
        }
        let bytes_of = |register| if register < D0 { 4 } else { 8 };
        let pop_together = |&(offset, register): &(i32, u16), &(next_offset, next): &(i32, u16)| {
            let follows = if register < D0 {
                (register + 1..D0).contains(&next)
            } else {
                next == register + 1
            };
            follows && next_offset == offset + bytes_of(register)
        };
        let mut reached = -distance;
        for run in self.saved.chunk_by(pop_together) {
            let (offset, first) = run[0];
            adjust(&mut opcodes, offset - reached)?;
            pop(&mut opcodes, run);
            reached = offset + run.len() as i32 * bytes_of(first);
        }
        adjust(&mut opcodes, -reached)?;
        Ok(opcodes)
    }
}

/// Moves the virtual stack pointer by `bytes`.
fn adjust(opcodes: &mut Vec<u8>, bytes: i32) -> Result<()> {
    const MOST_WORDS: u32 = 64;
    ensure!(
        bytes % 4 == 0,
        "internal error: a frame is not made of words"
    );
    let mut words = bytes.unsigned_abs() / 4;
    if bytes > 0 && words > 2 * MOST_WORDS {
        opcodes.push(opcode::ADD_MANY);
        gimli::leb128::write::unsigned(opcodes, (words - 2 * MOST_WORDS - 1).into())?;
        return Ok(());
    }
    while words > 0 {
        let step = words.min(MOST_WORDS);
        opcodes.push(
            if bytes > 0 {
                opcode::ADD
            } else {
                opcode::SUBTRACT
            } | (step - 1) as u8,
        );
        words -= step;
    }
    Ok(())
}

/// Pops registers of one bank that lie side by side, in ascending order.
fn pop(opcodes: &mut Vec<u8>, run: &[(i32, u16)]) {
    let further = run.len() as u8 - 1;
    match run[0].1.checked_sub(D0) {
        Some(8) => opcodes.push(opcode::POP_FROM_D8 | further),
        Some(first) => opcodes.extend([opcode::POP_DOUBLES, (first as u8) << 4 | further]),
        None => {
            let bit = |register: u16| 1u16 << (register - FIRST_CALLEE_SAVED);
            let mask: u16 = run.iter().map(|&(_, register)| bit(register)).sum();
            let others = mask & !bit(LINK_REGISTER);
            let count = others.trailing_ones() as u8;
            if (1..=8).contains(&count) && others >> count == 0 {
                let link = if mask == others {
                    0
                } else {
                    opcode::AND_LINK_REGISTER
                };
                opcodes.push(opcode::POP_FROM_R4 | link | (count - 1));
            } else {
                opcodes.extend((opcode::POP_MASK | mask).to_be_bytes());
            }
        }
    }
}
