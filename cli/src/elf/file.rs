//! The tables of a relocatable ELF object, and their layout in a file.
//!
//! The high-level writer of the `object` crate cannot express a section's entry size, its link to
//! another section, or a group that is not deduplicated. So this drives the low-level one.

use std::borrow::Cow;
use std::io::Write;

use anyhow::Result;
use object::write::elf::{FileHeader, Rel, SectionHeader, SectionIndex, Sym, SymbolIndex, Writer};
use object::write::{StreamingBuffer, StringId, WritableBuffer};
use object::{Endianness, elf};

use crate::image::SectionId;

/// A place in [`Object::symbols`].
#[derive(Clone, Copy)]
pub struct SymbolId(usize);

/// Where a symbol is defined.
#[derive(Clone, Copy)]
pub enum Home {
    Undefined,
    Absolute,
    Common,
    Section(SectionId),
}

pub struct Symbol<'i> {
    pub name: Cow<'i, [u8]>,
    pub home: Home,
    pub value: u64,
    pub size: u64,
    /// One of `STB_*`.
    pub binding: u8,
    /// One of `STT_*`.
    pub kind: u8,
    /// One of `STV_*`.
    pub visibility: u8,
}

impl<'i> Symbol<'i> {
    /// A local symbol with no type and no size, at the start of `home`.
    pub fn label(name: impl Into<Cow<'i, [u8]>>, home: Home) -> Self {
        let name = name.into();
        Self {
            name,
            home,
            value: 0,
            size: 0,
            binding: elf::STB_LOCAL,
            kind: elf::STT_NOTYPE,
            visibility: 0,
        }
    }
}

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: SymbolId,
    pub addend: i64,
}

#[derive(Default)]
pub struct Section<'i> {
    pub name: &'i [u8],
    pub kind: u32,
    pub flags: u32,
    pub alignment: u64,
    pub entry_bytes: u32,
    pub link: Option<SectionId>,
    /// Empty if the kind is `SHT_NOBITS`.
    pub bytes: Cow<'i, [u8]>,
    pub size: u64,
    pub relocations: Vec<Relocation>,
}

pub struct Group {
    pub signature: SymbolId,
    pub is_deduplicated: bool,
    pub members: Vec<SectionId>,
}

/// An object that is ready to be written.
pub struct Object<'i> {
    pub(super) is_64_bit: bool,
    /// Relocations are `SHT_RELA`, and not `SHT_REL`.
    pub(super) has_addends: bool,
    pub(super) header: FileHeader,
    pub(super) sections: Vec<Section<'i>>,
    pub(super) symbols: Vec<Symbol<'i>>,
    pub(super) groups: Vec<Group>,
}

/// The room that a section, or the section of its relocations, has in the file.
#[derive(Clone, Copy)]
struct Slot {
    index: SectionIndex,
    name: StringId,
    offset: usize,
}

struct Layout {
    groups: Vec<Slot>,
    sections: Vec<Slot>,
    /// For each section.
    relocations: Vec<Option<Slot>>,
    /// The positions of the symbols in the order of the file, where the local ones come first.
    symbol_order: Vec<usize>,
    /// For each symbol.
    symbols: Vec<(SymbolIndex, Option<StringId>)>,
    local_symbols: u32,
}

impl<'i> Object<'i> {
    pub(super) fn add_symbol(&mut self, symbol: Symbol<'i>) -> SymbolId {
        self.symbols.push(symbol);
        SymbolId(self.symbols.len() - 1)
    }

    pub fn write(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![];
        self.emit(&mut bytes)?;
        Ok(bytes)
    }

    pub fn write_stream(&self, sink: impl Write) -> Result<()> {
        let mut buffer = StreamingBuffer::new(sink);
        self.emit(&mut buffer)?;
        Ok(buffer.result()?)
    }

    fn emit(&self, buffer: &mut dyn WritableBuffer) -> Result<()> {
        let prefix: &[u8] = if self.has_addends { b".rela" } else { b".rel" };
        let relocation_name = |section: &Section<'_>| {
            (!section.relocations.is_empty()).then(|| [prefix, section.name].concat())
        };
        let relocation_names: Vec<_> = self.sections.iter().map(relocation_name).collect();
        let mut writer = Writer::new(Endianness::Little, self.is_64_bit, buffer);
        let layout = self.reserve(&mut writer, &relocation_names);
        writer.write_file_header(&self.header)?;
        self.write_contents(&mut writer, &layout);
        self.write_section_headers(&mut writer, &layout);
        Ok(())
    }

    /// The sections of a group. Their relocations belong to it too.
    fn members(&self, group: &Group) -> usize {
        group
            .members
            .iter()
            .map(|id| 1 + usize::from(!self.sections[id.0].relocations.is_empty()))
            .sum()
    }

    /// Reserves everything in the order in which it is written.
    fn reserve<'w>(
        &'w self,
        writer: &mut Writer<'w>,
        relocation_names: &'w [Option<Vec<u8>>],
    ) -> Layout {
        let slot = |writer: &mut Writer<'w>, name, offset| Slot {
            index: writer.reserve_section_index(),
            name: writer.add_section_name(name),
            offset,
        };
        writer.reserve_file_header();
        let mut groups = vec![];
        for group in &self.groups {
            let offset = writer.reserve_comdat(self.members(group));
            groups.push(slot(writer, b".group", offset));
        }
        let mut sections = vec![];
        let mut relocations = vec![];
        for (section, relocation_name) in self.sections.iter().zip(relocation_names) {
            let offset = writer.reserve(section.bytes.len(), section.file_alignment());
            sections.push(slot(writer, section.name, offset));
            relocations.push(relocation_name.as_ref().map(|name| slot(writer, name, 0)));
        }

        let is_local = |&position: &usize| self.symbols[position].binding == elf::STB_LOCAL;
        let (mut symbol_order, others): (Vec<_>, Vec<_>) =
            (0..self.symbols.len()).partition(is_local);
        let local_symbols = 1 + symbol_order.len() as u32;
        symbol_order.extend(others);
        let mut symbols = vec![(writer.reserve_null_symbol_index(), None); self.symbols.len()];
        for &position in &symbol_order {
            let Symbol { name, home, .. } = &self.symbols[position];
            let section = if let Home::Section(id) = home {
                Some(sections[id.0].index)
            } else {
                None
            };
            let name = (!name.is_empty()).then(|| writer.add_string(name));
            symbols[position] = (writer.reserve_symbol_index(section), name);
        }
        writer.reserve_symtab_section_index();
        writer.reserve_symtab();
        if writer.symtab_shndx_needed() {
            writer.reserve_symtab_shndx_section_index();
        }
        writer.reserve_symtab_shndx();
        writer.reserve_strtab_section_index();
        writer.reserve_strtab();
        for (section, slot) in self.sections.iter().zip(&mut relocations) {
            if let Some(slot) = slot {
                slot.offset =
                    writer.reserve_relocations(section.relocations.len(), self.has_addends);
            }
        }
        writer.reserve_shstrtab_section_index();
        writer.reserve_shstrtab();
        writer.reserve_section_headers();
        Layout {
            groups,
            sections,
            relocations,
            symbol_order,
            symbols,
            local_symbols,
        }
    }

    fn write_contents(&self, writer: &mut Writer<'_>, layout: &Layout) {
        for group in &self.groups {
            let flags = if group.is_deduplicated {
                elf::GRP_COMDAT
            } else {
                0
            };
            writer.write_align(4);
            writer.write(&flags.to_le_bytes());
            for id in &group.members {
                let slots = [Some(layout.sections[id.0]), layout.relocations[id.0]];
                slots
                    .into_iter()
                    .flatten()
                    .for_each(|slot| writer.write_comdat_entry(slot.index));
            }
        }
        for section in &self.sections {
            writer.write_align(section.file_alignment());
            writer.write(&section.bytes);
        }
        writer.write_null_symbol();
        for &position in &layout.symbol_order {
            let symbol = &self.symbols[position];
            let (st_shndx, section) = match symbol.home {
                Home::Undefined => (elf::SHN_UNDEF, None),
                Home::Absolute => (elf::SHN_ABS, None),
                Home::Common => (elf::SHN_COMMON, None),
                Home::Section(id) => (0, Some(layout.sections[id.0].index)),
            };
            writer.write_symbol(&Sym {
                name: layout.symbols[position].1,
                section,
                st_info: symbol.binding << 4 | symbol.kind,
                st_other: symbol.visibility,
                st_shndx,
                st_value: symbol.value,
                st_size: symbol.size,
            });
        }
        writer.write_symtab_shndx();
        writer.write_strtab();
        for section in self
            .sections
            .iter()
            .filter(|section| !section.relocations.is_empty())
        {
            writer.write_align_relocation();
            for &Relocation {
                offset,
                kind,
                symbol,
                addend,
            } in &section.relocations
            {
                let r_sym = layout.symbols[symbol.0].0.0;
                writer.write_relocation(
                    self.has_addends,
                    &Rel {
                        r_offset: offset,
                        r_sym,
                        r_type: kind,
                        r_addend: addend,
                    },
                );
            }
        }
        writer.write_shstrtab();
    }

    fn write_section_headers(&self, writer: &mut Writer<'_>, layout: &Layout) {
        writer.write_null_section_header();
        let symbol_table = writer.symtab_index();
        for (group, slot) in self.groups.iter().zip(&layout.groups) {
            let signature = layout.symbols[group.signature.0].0;
            writer.write_comdat_section_header(
                slot.name,
                symbol_table,
                signature,
                slot.offset,
                self.members(group),
            );
        }
        let word_bytes: u64 = if self.is_64_bit { 8 } else { 4 };
        let (relocation_kind, relocation_bytes) = if self.has_addends {
            (elf::SHT_RELA, 3 * word_bytes)
        } else {
            (elf::SHT_REL, 2 * word_bytes)
        };
        for ((section, slot), relocations) in self
            .sections
            .iter()
            .zip(&layout.sections)
            .zip(&layout.relocations)
        {
            writer.write_section_header(&SectionHeader {
                name: Some(slot.name),
                sh_type: section.kind,
                sh_flags: section.flags.into(),
                sh_addr: 0,
                sh_offset: slot.offset as u64,
                sh_size: section.size,
                sh_link: section.link.map_or(0, |id| layout.sections[id.0].index.0),
                sh_info: 0,
                sh_addralign: section.alignment,
                sh_entsize: section.entry_bytes.into(),
            });
            let Some(relocations) = relocations else {
                continue;
            };
            writer.write_section_header(&SectionHeader {
                name: Some(relocations.name),
                sh_type: relocation_kind,
                sh_flags: (elf::SHF_INFO_LINK | section.flags & elf::SHF_GROUP).into(),
                sh_addr: 0,
                sh_offset: relocations.offset as u64,
                sh_size: section.relocations.len() as u64 * relocation_bytes,
                sh_link: symbol_table.0,
                sh_info: slot.index.0,
                sh_addralign: word_bytes,
                sh_entsize: relocation_bytes,
            });
        }
        writer.write_symtab_section_header(layout.local_symbols);
        writer.write_symtab_shndx_section_header();
        writer.write_strtab_section_header();
        writer.write_shstrtab_section_header();
    }
}

impl Section<'_> {
    /// A section with no bytes in the file needs no padding there.
    fn file_alignment(&self) -> usize {
        if self.bytes.is_empty() {
            1
        } else {
            self.alignment as usize
        }
    }
}
