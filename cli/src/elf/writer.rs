//! Turns an image into the tables of a relocatable ELF object.
//!
//! This does what an assembler would: it resolves branches within a section, and refers to a local
//! global through its section's symbol where it can.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use anyhow::{Context, Result};
use dagling_llvm::{Comdat, Contents, Global, GlobalId, Linkage, Visibility};

use object::elf;
use object::write::elf::FileHeader;

use super::file::{self, Group, Home, Object, Symbol, SymbolId};
use super::metadata::{HardeningNote, PROPERTY_NOTE, STACK_NOTE, SymbolKind};
use crate::architecture::{ArmExtensions, Attribute, BuildAttributes};
use crate::image::{Image, Placement, Referent, Relocation, Section, SectionId, SymbolHome};

struct Writer<'i, 's> {
    image: &'i Image<'s>,
    /// Its first sections are those of the image, in the same order.
    object: Object<'i>,
    /// For each global. Declared and private ones get a symbol only if something needs it.
    symbols: Vec<Option<SymbolId>>,
    /// For each section of the image, if something needs it.
    section_symbols: Vec<Option<SymbolId>>,
    /// For what the module does not name.
    unnamed: HashMap<Referent, SymbolId>,
}

/// The object for `image`, ready to be written.
pub fn object<'i>(image: &'i mut Image<'_>) -> Result<Object<'i>> {
    (0..image.sections.len()).for_each(|index| settle_local_references(image, SectionId(index)));
    let mut writer = Writer {
        image,
        object: empty_object(image),
        symbols: vec![None; image.module.globals.len()],
        section_symbols: vec![None; image.sections.len()],
        unnamed: HashMap::new(),
    };
    if let Some(name) = writer.image.source_filename {
        writer.object.add_symbol(Symbol {
            kind: elf::STT_FILE,
            ..Symbol::label(name, Home::Absolute)
        });
    }
    writer.add_sections();
    writer.add_hardening_note();
    for (id, global) in (0..).map(GlobalId).zip(&writer.image.module.globals) {
        let is_defined =
            !matches!(global.contents, Contents::Declared) && global.linkage != Linkage::Private;
        if is_defined || writer.image.assembled_symbols.contains_key(&id) {
            writer.symbol(id);
        }
    }
    writer.add_relocations();
    if let Some(arm) = &writer.image.dialect.arm {
        writer
            .object
            .sections
            .iter_mut()
            .try_for_each(|section| place_addends(section, arm))?;
    }
    writer.add_assembled_relocations();
    writer.add_groups();
    Ok(writer.object)
}

fn empty_object<'i>(image: &Image<'_>) -> Object<'i> {
    let dialect = image.dialect;
    let retains = image
        .sections
        .iter()
        .any(|section| section.flags & elf::SHF_GNU_RETAIN != 0);
    let has_indirect = image.module.globals.iter().any(|global| global.is_indirect)
        || image
            .assembled_symbols
            .values()
            .any(|symbol| symbol.kind == elf::STT_GNU_IFUNC);
    let header = FileHeader {
        os_abi: if retains || has_indirect {
            elf::ELFOSABI_GNU
        } else {
            elf::ELFOSABI_NONE
        },
        abi_version: 0,
        e_type: elf::ET_REL,
        e_machine: dialect.machine,
        e_entry: 0,
        e_flags: (dialect.flags)(image.needs),
    };
    let is_64_bit = image.architecture.pointer_bits() == 64;
    Object {
        is_64_bit,
        has_addends: dialect.arm.is_none(),
        header,
        sections: vec![],
        symbols: vec![],
        groups: vec![],
    }
}

/// Fills in the distances within one section, as an assembler would, so that they need no
/// relocation.
fn settle_local_references(image: &mut Image<'_>, id: SectionId) {
    let mut relocations = std::mem::take(&mut image.sections[id.0].relocations);
    relocations.retain(
        |&Relocation {
             offset,
             kind,
             referent,
             addend,
         }| {
            let Referent::Global(global) = referent else {
                return true;
            };
            let Some(target) = image
                .fixed_placement(global)
                .filter(|target| target.section == id)
            else {
                return true;
            };
            let distance = i128::from(target.offset) - i128::from(offset) + i128::from(addend);
            let Some(bits) = (image.dialect.encode_distance)(kind, distance) else {
                return true;
            };
            let field = &mut image.sections[id.0].bytes[offset as usize..];
            field
                .iter_mut()
                .zip(bits.to_le_bytes())
                .for_each(|(byte, bits)| *byte |= bits);
            false
        },
    );
    image.sections[id.0].relocations = relocations;
}

/// Puts each addend in the bytes that its relocation applies to.
fn place_addends(section: &mut file::Section<'_>, arm: &ArmExtensions) -> Result<()> {
    for &file::Relocation {
        offset,
        kind,
        addend,
        ..
    } in &section.relocations
    {
        let field = section
            .bytes
            .to_mut()
            .get_mut(offset as usize..)
            .and_then(<[u8]>::first_chunk_mut);
        let field = field.context("internal error: a relocation lies outside its section")?;
        let word = (arm.with_addend)(kind, u32::from_le_bytes(*field), addend);
        let word = word.with_context(|| {
            format!("the addend {addend} does not fit a relocation of type {kind}")
        })?;
        *field = word.to_le_bytes();
    }
    Ok(())
}

impl<'i> Writer<'i, '_> {
    fn add_sections(&mut self) {
        for (id, section) in (0..).map(SectionId).zip(&self.image.sections) {
            self.object.sections.push(file::Section {
                name: &section.name,
                kind: section.kind,
                flags: section.flags
                    | if section.comdat.is_some() {
                        elf::SHF_GROUP
                    } else {
                        0
                    },
                alignment: section.alignment,
                entry_bytes: section.entry_bytes,
                link: self.image.linked_section(section),
                bytes: Cow::Borrowed(&section.bytes),
                size: section.size,
                relocations: vec![],
            });
            if let Some(name) = self.image.dialect.instruction_symbol
                && section.flags & elf::SHF_EXECINSTR != 0
            {
                self.add_mapping_symbols(id, section, name);
            }
            if let Some(name) = section.start_symbol() {
                self.object
                    .add_symbol(Symbol::label(name.as_bytes(), Home::Section(id)));
            }
        }
        let flags = if self.image.needs.has_trampolines {
            elf::SHF_EXECINSTR
        } else {
            0
        };
        self.add_own_section(STACK_NOTE, elf::SHT_PROGBITS, vec![])
            .flags = flags;
        if let Some(attributes) = &self.image.dialect.attributes {
            self.add_attributes(attributes);
        }
    }

    /// Marks where instructions start, and where data does. Linkers work around processor errata
    /// only in instructions.
    fn add_mapping_symbols(
        &mut self,
        id: SectionId,
        section: &Section<'_>,
        instructions: &'static str,
    ) {
        let mut mark = |name: &'static str, value| {
            self.object.add_symbol(Symbol {
                value,
                ..Symbol::label(name.as_bytes(), Home::Section(id))
            })
        };
        let mut code_start = 0;
        for data in &section.data_ranges {
            if data.start > code_start {
                mark(instructions, code_start);
            }
            mark("$d", data.start);
            code_start = data.end;
        }
        if code_start < section.size {
            mark(instructions, code_start);
        }
    }

    /// Adds a section that the image does not have.
    fn add_own_section(
        &mut self,
        name: &'static str,
        kind: u32,
        bytes: Vec<u8>,
    ) -> &mut file::Section<'i> {
        self.object.sections.push_mut(file::Section {
            name: name.as_bytes(),
            kind,
            alignment: 1,
            size: bytes.len() as u64,
            bytes: bytes.into(),
            ..file::Section::default()
        })
    }

    fn add_hardening_note(&mut self) {
        let Some(HardeningNote { header, property }) = HardeningNote::of(self.image) else {
            return;
        };
        let header = header.map(u32::to_le_bytes);
        let property = property.map(u32::to_le_bytes);
        let bytes = [
            header.as_flattened(),
            HardeningNote::OWNER.as_bytes(),
            &[0],
            property.as_flattened(),
        ]
        .concat();
        let note = self.add_own_section(PROPERTY_NOTE, elf::SHT_NOTE, bytes);
        note.flags = elf::SHF_ALLOC;
        note.alignment = HardeningNote::ALIGNMENT;
    }

    /// The section has one subsection for the vendor, which has one for the whole file. The length
    /// of each counts its own header.
    fn add_attributes(&mut self, attributes: &BuildAttributes) {
        const FORMAT_VERSION: u8 = b'A';
        const TAG_FILE: u8 = 1;
        let length = |bytes: usize| (size_of::<u32>() + bytes) as u32;
        let mut tags = vec![];
        for (tag, value) in (attributes.tags)(self.image.needs) {
            tags.push(tag);
            match value {
                Attribute::Number(number) => tags.push(number),
                Attribute::Text(text) => tags.extend(text.bytes().chain([0])),
            }
        }
        let of_file = [
            &[TAG_FILE],
            &length(1 + tags.len()).to_le_bytes()[..],
            &tags,
        ]
        .concat();
        let of_vendor = [attributes.vendor.as_bytes(), &[0], &of_file].concat();
        let bytes = [
            &[FORMAT_VERSION],
            &length(of_vendor.len()).to_le_bytes()[..],
            &of_vendor,
        ]
        .concat();
        self.add_own_section(attributes.section, attributes.kind, bytes);
    }

    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        if let Some(symbol) = self.symbols[id.index()] {
            return symbol;
        }
        let global = &self.image.module.globals[id.index()];
        let placement = self.image.placements[id.index()];
        let (home, value, size) = match (placement, global.contents) {
            (
                Some(Placement {
                    section,
                    offset,
                    size,
                }),
                _,
            ) => (
                Home::Section(section),
                offset | self.image.code_bit_of(id),
                size,
            ),
            (None, Contents::Variable(data)) => (Home::Common, global.alignment.into(), data.size),
            (None, _) => (Home::Undefined, 0, 0),
        };
        // Linkers leave the symbols of mergeable sections out of a program if their names start so.
        let name = match placement
            .filter(|&place| global.linkage == Linkage::Private && self.is_mergeable(place))
        {
            Some(_) => Cow::Owned([b".L", global.name].concat()),
            None => Cow::Borrowed(global.name),
        };
        let mut symbol = Symbol {
            name,
            home,
            value,
            size,
            ..self.describe(global)
        };
        if let Some(assembled) = self.image.assembled_symbols.get(&id) {
            symbol.home = match assembled.home {
                SymbolHome::Absolute => Home::Absolute,
                SymbolHome::Common => Home::Common,
                SymbolHome::Undefined | SymbolHome::Section(_) => home,
            };
            symbol.value = assembled.value;
            symbol.size = assembled.size;
            symbol.visibility |= assembled.other;
            if assembled.kind != elf::STT_NOTYPE {
                symbol.kind = assembled.kind;
            }
        }
        let symbol = self.object.add_symbol(symbol);
        *self.symbols[id.index()].insert(symbol)
    }

    fn is_mergeable(&self, place: Placement) -> bool {
        self.image.sections[place.section.0].flags & elf::SHF_MERGE != 0
    }

    fn section_symbol(&mut self, id: SectionId) -> SymbolId {
        let symbol = Symbol {
            kind: elf::STT_SECTION,
            ..Symbol::label(b"", Home::Section(id))
        };
        *self.section_symbols[id.0].get_or_insert_with(|| self.object.add_symbol(symbol))
    }

    /// A symbol with the binding, the type and the visibility of `global`.
    fn describe(&self, global: &Global<'_>) -> Symbol<'i> {
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
            Linkage::External | Linkage::Common => elf::STB_GLOBAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        let kind = match SymbolKind::of(global, &self.image.module) {
            None => elf::STT_NOTYPE,
            Some(SymbolKind::Function) => elf::STT_FUNC,
            Some(SymbolKind::Indirect) => elf::STT_GNU_IFUNC,
            Some(SymbolKind::Object) => elf::STT_OBJECT,
            Some(SymbolKind::ThreadLocal) => elf::STT_TLS,
        };
        let visibility = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        Symbol {
            binding,
            kind,
            visibility,
            ..Symbol::label(b"", Home::Undefined)
        }
    }

    fn add_relocations(&mut self) {
        for (index, section) in self.image.sections.iter().enumerate() {
            let mut converted = Vec::with_capacity(section.relocations.len());
            for relocation in &section.relocations {
                let (symbol, bias) = self.referent(relocation);
                let addend = relocation.addend.wrapping_add_unsigned(bias);
                converted.push(file::Relocation {
                    offset: relocation.offset,
                    kind: relocation.kind,
                    symbol,
                    addend,
                });
                converted.extend(self.second_half(SectionId(index), relocation));
            }
            self.object.sections[index].relocations = converted;
        }
    }

    fn add_assembled_relocations(&mut self) {
        for (index, section) in self.image.sections.iter().enumerate() {
            for &Relocation {
                offset,
                kind,
                referent,
                addend,
            } in &section.assembled_relocations
            {
                let symbol = match referent {
                    Referent::Global(id) => self.symbol(id),
                    Referent::Section(section) => self.section_symbol(section),
                    Referent::Runtime(routine) => self.undefined(referent, routine),
                    Referent::External(name) => self.undefined(referent, name),
                };
                let relocation = file::Relocation {
                    offset,
                    kind,
                    symbol,
                    addend,
                };
                self.object.sections[index].relocations.push(relocation);
            }
            if !section.assembled_relocations.is_empty() {
                self.object.sections[index]
                    .relocations
                    .sort_by_key(|relocation| relocation.offset);
            }
        }
    }

    /// The relocation for the next instruction, if `relocation` stands for two.
    fn second_half(
        &mut self,
        section: SectionId,
        relocation: &Relocation,
    ) -> Option<file::Relocation> {
        const INSTRUCTION_BYTES: u64 = 4;
        let split = self
            .image
            .dialect
            .split
            .as_ref()
            .filter(|split| split.high.contains(&relocation.kind))?;
        let label = Symbol {
            value: relocation.offset,
            ..Symbol::label(b".Lhigh", Home::Section(section))
        };
        Some(file::Relocation {
            offset: relocation.offset + INSTRUCTION_BYTES,
            kind: split.low,
            symbol: self.object.add_symbol(label),
            addend: 0,
        })
    }

    /// A symbol for what `relocation` refers to, and the offset from it.
    fn referent(&mut self, relocation: &Relocation) -> (SymbolId, u64) {
        let dialect = self.image.dialect;
        let is_word = [dialect.absolute, dialect.relative]
            .iter()
            .any(|words| words.bytes_of(relocation.kind).is_some());
        let is_plain_address =
            is_word || dialect.plain_addresses_in_code.contains(&relocation.kind);
        match relocation.referent {
            Referent::Section(section) => (self.section_symbol(section), 0),
            Referent::Global(id) => {
                // Only a function's own symbol tells the linker that it is Thumb code.
                let is_plain_address = is_plain_address && self.image.code_bit_of(id) == 0;
                match self.image.fixed_placement(id).filter(|_| is_plain_address) {
                    // In a mergeable section, an offset from the section's symbol chooses the piece, so
                    // it cannot also hold an addend.
                    Some(place) if relocation.addend == 0 || !self.is_mergeable(place) => {
                        (self.section_symbol(place.section), place.offset)
                    }
                    _ => (self.symbol(id), 0),
                }
            }
            Referent::Runtime(routine) => (self.undefined(relocation.referent, routine), 0),
            Referent::External(name) => (self.undefined(relocation.referent, name), 0),
        }
    }

    fn undefined(&mut self, referent: Referent, name: impl Display) -> SymbolId {
        *self.unnamed.entry(referent).or_insert_with(|| {
            self.object.add_symbol(Symbol {
                binding: elf::STB_GLOBAL,
                ..Symbol::label(name.to_string().into_bytes(), Home::Undefined)
            })
        })
    }

    fn add_groups(&mut self) {
        let mut groups = BTreeMap::<Comdat<'i>, Vec<SectionId>>::new();
        for (id, section) in (0..).map(SectionId).zip(&self.image.sections) {
            if let Some(comdat) = section.comdat {
                groups.entry(comdat).or_default().push(id);
            }
        }
        if groups.is_empty() {
            return;
        }
        let globals = self.image.module.globals.iter().zip(&self.symbols);
        let named: HashMap<_, _> = globals
            .filter_map(|(global, &symbol)| Some((global.name, symbol?)))
            .collect();
        for (
            Comdat {
                name,
                is_deduplicated,
            },
            members,
        ) in groups
        {
            let label = Symbol::label(name, Home::Section(members[0]));
            let signature = named
                .get(name)
                .copied()
                .unwrap_or_else(|| self.object.add_symbol(label));
            self.object.groups.push(Group {
                signature,
                is_deduplicated,
                members,
            });
        }
    }
}
