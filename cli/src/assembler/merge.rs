//! Merges the assembler's object into an image.
//!
//! The statements go into their holes. Each other section of the object stays a section of its own,
//! so that no addend needs to change. What refers to a stand-in then refers to the place of its global.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{Comdat, Contents, GlobalId, Linkage, Visibility};
use object::elf;

use super::object::{Home, Object, Section, Symbol};
use super::skeleton::{PREFIX, stood_in_for};
use crate::image::{
    AssembledSymbol, Image, InlineText, Placement, Referent, Relocation, SectionId, SectionKey,
};

/// The object of a module's assembly.
pub struct Assembled {
    object: Object,
    /// For each of its sections that the image has taken over.
    sections: Vec<Option<SectionId>>,
    stand_ins: HashMap<GlobalId, usize>,
    pub warnings: Vec<String>,
}

impl Assembled {
    /// Adds the object's own sections to `image`. They come first, as a module's assembly does.
    pub(super) fn new(
        object: Object,
        warnings: Vec<String>,
        image: &mut Image<'_>,
    ) -> Result<Self> {
        let mut is_named = vec![false; object.sections.len()];
        let referred = object
            .sections
            .iter()
            .flat_map(|section| &section.relocations)
            .map(|each| &object.symbols[each.symbol]);
        for symbol in object
            .symbols
            .iter()
            .filter(|symbol| symbol.kind != elf::STT_SECTION && mapping(symbol, image).is_none())
            .chain(referred)
        {
            if let Home::Section(section) = symbol.home {
                is_named[section] = true;
            }
        }
        let mut assembled = Self {
            object,
            sections: vec![],
            stand_ins: HashMap::new(),
            warnings,
        };
        for (index, section) in assembled.object.sections.iter().enumerate() {
            let global = stood_in_for(&section.name);
            if let Some(id) = global {
                let global = image
                    .module
                    .globals
                    .get_mut(id.index())
                    .context("assembly names a section like the compiler's own")?;
                global.alignment = global.alignment.max(section.alignment);
                assembled.stand_ins.insert(id, index);
            }
            let is_kept = global.is_none()
                && is_contents(section, image)
                && (section.size > 0 || is_named[index]);
            let own = is_kept.then(|| take_over(section, &assembled.object, image));
            assembled.sections.push(own.transpose()?);
        }
        Ok(assembled)
    }

    /// Fills the holes of the function `id`, which has just been placed at `text`.
    pub fn fill(&self, image: &mut Image<'_>, id: GlobalId, text: Placement) -> Result<()> {
        let Some(inline_texts) = image.inline_texts.get_mut(&id) else {
            return Ok(());
        };
        let made = &self.object.sections[self.stand_ins[&id]].bytes;
        let section = &mut image.sections[text.section.0];
        let bytes = &mut section.bytes[text.offset as usize..];
        for InlineText {
            bytes: hole,
            length,
            ..
        } in &*inline_texts
        {
            let [start, middle, end] =
                [hole.start, hole.start + length, hole.end].map(|offset| offset as usize);
            let own = made
                .get(start..middle)
                .context("the assembler has moved a statement")?;
            bytes[start..middle].copy_from_slice(own);
            bytes[middle..end].copy_from_slice(&image.dialect.inline.padding(end - middle));
        }
        // Subsections and literal pools go at the end of the stand-in.
        let tail = made.get(text.size as usize..).unwrap_or_default();
        // GNU as may pad the section.
        let tail = if *tail == image.dialect.inline.padding(tail.len()) {
            &[]
        } else {
            tail
        };
        ensure!(
            tail.is_empty() || section.size == text.offset + text.size,
            "in the large model, inline assembly cannot have a subsection or a literal pool"
        );
        section.bytes.extend(tail);
        section.size += tail.len() as u64;
        section.assembled_tail = tail.len() as u64;
        Ok(())
    }

    /// Adds the symbols and the relocations, once all the module's globals are placed.
    pub fn finish(self, image: &mut Image<'_>) -> Result<()> {
        let own = (0..)
            .map(GlobalId)
            .zip(&image.module.globals)
            .map(|(id, global)| (global.name, id))
            .collect();
        let mut merger = Merger {
            assembled: &self,
            own,
            labels: HashMap::new(),
            image,
        };
        let globals = self
            .object
            .symbols
            .iter()
            .map(|symbol| merger.add_symbol(symbol))
            .collect::<Result<Vec<_>>>()?;
        for (index, section) in self.object.sections.iter().enumerate() {
            let Some(start) = merger.start_of(index) else {
                continue;
            };
            if section.flags & elf::SHF_LINK_ORDER != 0 && section.link != 0 {
                merger.image.sections[start.section.0].associated =
                    Some(merger.label_at_start(section.link)?);
            }
            merger.add_relocations(section, start, &globals)?;
        }
        merger.mark_data();
        Ok(())
    }
}

/// False for the tables that the image has its own of.
fn is_contents(section: &Section, image: &Image<'_>) -> bool {
    use elf::*;
    const SHT_LLVM_ADDRSIG: u32 = 0x6FFF_4C03;
    let is_table = matches!(
        section.kind,
        SHT_NULL
            | SHT_SYMTAB
            | SHT_STRTAB
            | SHT_REL
            | SHT_RELA
            | SHT_GROUP
            | SHT_SYMTAB_SHNDX
            | SHT_LLVM_ADDRSIG
    );
    !is_table
        && image
            .dialect
            .attributes
            .as_ref()
            .is_none_or(|attributes| attributes.kind != section.kind)
}

fn take_over(section: &Section, object: &Object, image: &mut Image<'_>) -> Result<SectionId> {
    let comdat = section.group.map(|(signature, is_deduplicated)| {
        let symbol = &object.symbols[signature];
        let name = match symbol.home {
            Home::Section(own) if symbol.kind == elf::STT_SECTION => &object.sections[own].name,
            _ => &symbol.name,
        };
        Comdat {
            name: image.module.keep(name),
            is_deduplicated,
        }
    });
    let key = SectionKey {
        name: section.name.clone(),
        comdat,
        entry_bytes: section.entry_bytes,
        unique: Some(image.sections.len()),
        ..SectionKey::default()
    };
    let id = image.section_with(key, 0);
    let own = &mut image.sections[id.0];
    own.kind = section.kind;
    own.flags = section.flags & !elf::SHF_GROUP;
    own.is_assembled = true;
    image.append(id, &section.bytes, section.size, section.alignment)?;
    Ok(id)
}

/// If `symbol` marks where instructions or data start, whether it is data.
fn mapping(symbol: &Symbol, image: &Image<'_>) -> Option<bool> {
    match symbol.name[..] {
        _ if image.dialect.instruction_symbol.is_none() || symbol.binding != elf::STB_LOCAL => None,
        [b'$', letter @ (b'd' | b't' | b'x'), ..] => Some(letter == b'd'),
        _ => None,
    }
}

struct Merger<'m, 's> {
    assembled: &'m Assembled,
    image: &'m mut Image<'s>,
    /// The globals that the module had, by their names.
    own: HashMap<&'s [u8], GlobalId>,
    /// A local symbol at the start of each section of the object, where one is needed.
    labels: HashMap<usize, GlobalId>,
}

impl Merger<'_, '_> {
    /// Where the object's section `index` lies in the image.
    fn start_of(&self, index: usize) -> Option<Placement> {
        let section = self.assembled.object.sections.get(index)?;
        match stood_in_for(&section.name) {
            Some(id) => self.image.placements[id.index()],
            None => self.assembled.sections[index].map(|section| Placement {
                section,
                offset: 0,
                size: 0,
            }),
        }
    }

    fn declare(&mut self, name: &[u8], linkage: Linkage) -> GlobalId {
        self.image.placements.push(None);
        self.image.module.declare(name, linkage)
    }

    fn label_at_start(&mut self, section: usize) -> Result<GlobalId> {
        if let Some(&label) = self.labels.get(&section) {
            return Ok(label);
        }
        let start = self
            .start_of(section)
            .context("assembly refers to a section that cannot be kept")?;
        let label = self.declare(
            format!(".Lassembled{section}").as_bytes(),
            Linkage::Internal,
        );
        self.image.placements[label.index()] = Some(Placement { size: 0, ..start });
        let symbol = AssembledSymbol {
            home: Home::Section(section),
            value: start.offset,
            size: 0,
            kind: elf::STT_NOTYPE,
            other: 0,
        };
        self.image.assembled_symbols.insert(label, symbol);
        self.labels.insert(section, label);
        Ok(label)
    }

    /// The global for `symbol`, unless it is one that only describes the object.
    fn add_symbol(&mut self, symbol: &Symbol) -> Result<Option<GlobalId>> {
        let describes = symbol.name.is_empty()
            || symbol.name.starts_with(PREFIX.as_bytes())
            || mapping(symbol, self.image).is_some();
        if describes || matches!(symbol.kind, elf::STT_SECTION | elf::STT_FILE) {
            return Ok(None);
        }
        let linkage = match (symbol.binding, symbol.home) {
            (elf::STB_LOCAL, _) => Linkage::Internal,
            (elf::STB_WEAK, _) => Linkage::Weak,
            _ => Linkage::External,
        };
        let id = self
            .own
            .get(&symbol.name[..])
            .copied()
            .unwrap_or_else(|| self.declare(&symbol.name, linkage));
        let start = match symbol.home {
            Home::Section(section) => Some(
                self.start_of(section)
                    .context("assembly has a symbol in a section that cannot be kept")?,
            ),
            _ => None,
        };
        let global = &mut self.image.module.globals[id.index()];
        match symbol.other & 3 {
            elf::STV_DEFAULT => {}
            elf::STV_PROTECTED => global.visibility = Visibility::Protected,
            _ => global.visibility = Visibility::Hidden,
        }
        if symbol.home != Home::Undefined || linkage == Linkage::Weak {
            global.linkage = linkage;
        }
        if !matches!(global.contents, Contents::Declared) {
            let is_stand_in = self
                .assembled
                .stand_ins
                .get(&id)
                .is_some_and(|&own| symbol.home == Home::Section(own));
            if !is_stand_in && symbol.home != Home::Undefined {
                bail!(
                    "`{}` is defined both in the module and in its assembly",
                    self.image.name_of(id)
                );
            }
            return Ok(Some(id));
        }
        let value = symbol
            .value
            .wrapping_add(start.map_or(0, |start| start.offset));
        // The address of a Thumb function has one more bit than its place.
        let code_bit = if symbol.kind == elf::STT_FUNC {
            self.image.dialect.code_bit()
        } else {
            0
        };
        self.image.placements[id.index()] = start.map(|start| Placement {
            offset: value & !code_bit,
            size: symbol.size,
            ..start
        });
        let Symbol {
            home,
            size,
            kind,
            other,
            ..
        } = *symbol;
        self.image.assembled_symbols.insert(
            id,
            AssembledSymbol {
                home,
                value,
                size,
                kind,
                other: other & !3,
            },
        );
        Ok(Some(id))
    }

    /// `globals` has the global for each symbol of the object.
    fn add_relocations(
        &mut self,
        section: &Section,
        start: Placement,
        globals: &[Option<GlobalId>],
    ) -> Result<()> {
        let is_relaxed =
            self.image.dialect.machine == elf::EM_RISCV && stood_in_for(&section.name).is_some();
        for relocation in &section.relocations {
            let symbol = &self.assembled.object.symbols[relocation.symbol];
            let mut addend = relocation.addend;
            let referent = match (globals[relocation.symbol], symbol.home) {
                // A linker may not shorten compiled code, whose own branches have no relocations.
                _ if is_relaxed && relocation.kind == elf::R_RISCV_RELAX => continue,
                _ if is_relaxed && relocation.kind == elf::R_RISCV_ALIGN => {
                    bail!("inline assembly cannot align code while `.option relax` is on")
                }
                (Some(id), _) => Referent::Global(id),
                (None, Home::Section(index)) => {
                    if symbol.kind != elf::STT_SECTION {
                        addend = addend.wrapping_add_unsigned(symbol.value);
                    }
                    match self.assembled.sections[index] {
                        Some(section) => Referent::Section(section),
                        None => Referent::Global(self.label_at_start(index)?),
                    }
                }
                (None, _) => Referent::Global(self.zero()),
            };
            self.image.sections[start.section.0]
                .assembled_relocations
                .push(Relocation {
                    offset: start.offset + relocation.offset,
                    kind: relocation.kind,
                    referent,
                    addend,
                });
        }
        Ok(())
    }

    /// What a relocation without a symbol refers to.
    fn zero(&mut self) -> GlobalId {
        const NO_SECTION: usize = 0;
        if let Some(&label) = self.labels.get(&NO_SECTION) {
            return label;
        }
        let label = self.declare(b".Lzero", Linkage::Internal);
        let symbol = AssembledSymbol {
            home: Home::Absolute,
            value: 0,
            size: 0,
            kind: elf::STT_NOTYPE,
            other: 0,
        };
        self.image.assembled_symbols.insert(label, symbol);
        self.labels.insert(NO_SECTION, label);
        label
    }

    /// Notes the data that the assembly has put among instructions.
    fn mark_data(&mut self) {
        let object = &self.assembled.object;
        let mut marks: Vec<_> = (object.symbols.iter())
            .filter_map(|symbol| match symbol.home {
                Home::Section(section) => {
                    Some((section, symbol.value, mapping(symbol, self.image)?))
                }
                _ => None,
            })
            .collect();
        marks.sort_by_key(|&(section, offset, _)| (section, offset));
        for own in marks.chunk_by(|one, other| one.0 == other.0) {
            let section = &object.sections[own[0].0];
            let Some(start) = self
                .start_of(own[0].0)
                .filter(|_| section.flags & elf::SHF_EXECINSTR != 0)
            else {
                continue;
            };
            // The space between the statements of a stand-in is compiled code.
            let mut written: Vec<Range<u64>> = vec![];
            if let Some(id) = stood_in_for(&section.name) {
                written.extend(
                    self.image
                        .inline_texts
                        .get(&id)
                        .into_iter()
                        .flatten()
                        .map(|text| text.bytes.start..text.bytes.start + text.length),
                );
            }
            written.push(
                start.size
                    ..section
                        .size
                        .min(self.image.sections[start.section.0].size - start.offset),
            );
            let ends = own
                .iter()
                .skip(1)
                .map(|&(_, offset, _)| offset)
                .chain([section.size]);
            let ranges = &mut self.image.sections[start.section.0].data_ranges;
            for (&(_, from, _), to) in own.iter().zip(ends).filter(|&(&(.., is_data), _)| is_data) {
                let first = written.partition_point(|range| range.end <= from);
                let parts = written[first..].iter().take_while(|range| range.start < to);
                let parts = parts.map(|range| {
                    start.offset + range.start.max(from)..start.offset + range.end.min(to)
                });
                ranges.extend(parts.filter(|part| !part.is_empty()));
            }
            ranges.sort_by_key(|range| range.start);
        }
    }
}
