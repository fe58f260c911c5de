//! Fills an image with a module's functions and variables.
//!
//! An initializer may hold the address of any function or block, so all functions are placed first,
//! in the order of the text, and the data after them. Sections are numbered in the order that they
//! are first needed, which makes the object the same however many threads compiled it.

mod data;
mod linker_notes;
mod preamble;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, bail};
use dagling_llvm::{GlobalId, Module};
use dagling_targets::{Code, Profile, Runtime};
pub use data::place_data;
use object::elf;

use crate::compiled::Compiled;
use crate::image::{Image, Placement, Referent, Relocation, SHF_ARM_PURECODE, SectionId};
use crate::settings::Settings;

pub struct Placer<'p> {
    settings: &'p Settings,
    /// What each runtime routine is: the module's own global of that name, if it has one.
    routines: HashMap<Runtime, Referent>,
    /// The place of each block whose address an initializer holds.
    labels: Vec<Option<Placement>>,
    /// The `prefix` data of functions, whose addresses are filled in last.
    prefixes: Vec<(GlobalId, Placement)>,
}

impl<'p> Placer<'p> {
    pub fn new(module: &Module<'_>, settings: &'p Settings) -> Self {
        Self {
            settings,
            routines: HashMap::new(),
            prefixes: vec![],
            labels: vec![None; module.label_count()],
        }
    }

    pub fn add_function(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
    ) -> Result<Placement> {
        let Compiled { id, code, .. } = compiled;
        image.needs.include(compiled.needs);
        let arm = image.dialect.arm.as_ref();
        let is_execute_only = arm.is_some_and(|arm| (arm.is_execute_only)(compiled.needs));
        let section = image.section_for(
            *id,
            ".text",
            elf::SHF_EXECINSTR | if is_execute_only { SHF_ARM_PURECODE } else { 0 },
            self.settings.function_sections,
        );
        let global = &mut image.module.globals[id.index()];
        global.alignment = global.alignment.max(code.text_alignment());
        let preamble = preamble::place(image, section, compiled)?;
        self.prefixes
            .extend(preamble.prefix.map(|placed| (*id, placed)));
        let text = place_text(image, section, *id, code)?;
        preamble::list_patchable_entry(image, *id, preamble.nop_bytes, self.settings)?;
        let constants = place_constants(image, section, code)?;
        self.add_relocations(image, code, text, constants)?;
        if let Some(constants) = constants {
            note_jump_tables(image, code, text, constants);
        }
        for &(label, offset) in &compiled.labels {
            // An unreachable block has no code, and nothing may jump to it, so any address but null
            // serves.
            let offset = (text.offset + u64::from(offset.unwrap_or(0))) | image.dialect.code_bit();
            self.labels[label.index()] = Some(Placement { offset, ..text });
        }
        Ok(text)
    }

    /// Places all that is not a function, once every function has been added.
    pub fn finish(self, image: &mut Image<'_>) -> Result<()> {
        place_data(image, &self.labels, self.settings)?;
        for &(id, placed) in &self.prefixes {
            let relocations = image.module.globals[id.index()]
                .prefix
                .map_or(&[][..], |data| data.relocations);
            (relocations.iter().try_for_each(|relocation| {
                data::relocate(image, placed, relocation, &self.labels)
            }))
            .with_context(|| format!("in the prefix of `{}`", image.name_of(id)))?;
        }
        linker_notes::place(image)
    }

    fn add_relocations(
        &mut self,
        image: &mut Image<'_>,
        code: &Code<'_>,
        text: Placement,
        constants: Option<Placement>,
    ) -> Result<()> {
        for relocation in code.relocations() {
            let (referent, bias) = match (relocation.referent, constants) {
                (dagling_targets::Referent::Symbol(symbol), _) => {
                    (Referent::Global(GlobalId(symbol.index())), 0)
                }
                (dagling_targets::Referent::Runtime(routine), _) => {
                    (self.routine(routine, image), 0)
                }
                (dagling_targets::Referent::Constants, Some(constants)) => {
                    (Referent::Section(constants.section), constants.offset)
                }
                (referent, _) => bail!("internal error: a relocation refers to {referent:?}"),
            };
            image.sections[text.section.0].relocations.push(Relocation {
                offset: text.offset + u64::from(relocation.offset),
                kind: relocation.kind.into(),
                referent,
                addend: i64::from(relocation.addend) + bias as i64,
            });
        }
        Ok(())
    }

    fn routine(&mut self, routine: Runtime, image: &Image<'_>) -> Referent {
        *self.routines.entry(routine).or_insert_with(|| {
            let own = image.global_named(&routine.to_string());
            own.unwrap_or(Referent::Runtime(routine))
        })
    }
}

fn place_text(
    image: &mut Image<'_>,
    section: SectionId,
    id: GlobalId,
    code: &Code<'_>,
) -> Result<Placement> {
    let alignment = image.module.globals[id.index()].alignment;

    let text = image.append(section, code.text(), code.text().len() as u64, alignment)?;
    image.placements[id.index()] = Some(text);
    let in_section = |range: Range<u32>| {
        text.offset + u64::from(range.start)..text.offset + u64::from(range.end)
    };
    let mut data: Vec<_> = code.data_ranges().collect();
    if let Some(arm) = &image.dialect.arm {
        let words = code
            .relocations()
            .filter(|each| arm.data_words.contains(&each.kind.into()));
        data.extend(words.map(|word| word.offset..word.offset + 4));
        data.sort_by_key(|range| range.start);
    }
    image.sections[section.0]
        .data_ranges
        .extend(data.into_iter().map(in_section));
    Ok(text)
}

fn place_constants(
    image: &mut Image<'_>,
    text: SectionId,
    code: &Code<'_>,
) -> Result<Option<Placement>> {
    if code.constants().is_empty() {
        return Ok(None);
    }
    // In the large model, any other section may be out of reach.
    let is_large = image.module.flags.profile.has(Profile::LARGE_MODEL);
    let section = if is_large {
        text
    } else {
        image.section(b".rodata", None, 0)
    };
    // What follows in the text must start where an instruction may.
    let size = (code.constants().len() as u64).next_multiple_of(if is_large { 4 } else { 1 });
    let placed = image.append(section, code.constants(), size, code.constants_alignment())?;
    image.mark_as_data(placed);
    Ok(Some(placed))
}

fn note_jump_tables(image: &mut Image<'_>, code: &Code<'_>, text: Placement, constants: Placement) {
    for table in code.jump_tables() {
        let size = table.entry_bytes as usize;
        let from = text.offset + u64::from(table.origin);
        for start in (table.offset as usize..)
            .step_by(size)
            .take(table.length as usize)
        {
            let mut word = [0; 8];
            word[8 - size..].copy_from_slice(&code.constants()[start..][..size]);
            let distance = i64::from_le_bytes(word) >> (64 - 8 * size);
            let start = constants.offset + start as u64;
            image.sections[constants.section.0]
                .distances
                .push(crate::image::Distance {
                    bytes: start..start + size as u64,
                    text: text.section,
                    from,
                    to: from.wrapping_add_signed(distance),
                });
        }
    }
}
