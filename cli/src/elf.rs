//! Writes an image as a relocatable ELF object.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use dagling_targets::Runtime;
use dagling_targets::text::{Contents, Global, GlobalId, Linkage, Visibility};
use object::write::{self, Object, Symbol, SymbolId, SymbolSection};
use object::{
    BinaryFormat, ComdatKind, Endianness, RelocationFlags, SectionFlags, SectionKind, SymbolFlags, SymbolKind,
    SymbolScope, elf,
};

use crate::architecture::Architecture;
use crate::image::{Image, Placement, Referent, Relocation, SectionId};

struct Writer<'i, 's> {
    image: &'i Image<'s>,
    object: Object<'i>,
    sections: Vec<write::SectionId>,
    /// For each global. Declared and private ones get a symbol only if something needs it.
    symbols: Vec<Option<SymbolId>>,
    routines: HashMap<Runtime, SymbolId>,
}

/// The object for `image`, ready to be written.
pub fn object<'i>(image: &'i mut Image<'_>) -> Result<Object<'i>> {
    (0..image.sections.len()).for_each(|index| settle_local_references(image, SectionId(index)));
    let object = Object::new(BinaryFormat::Elf, image.architecture.elf().machine, Endianness::Little);
    let symbols = vec![None; image.module.globals.len()];
    let mut writer = Writer { image, object, sections: vec![], symbols, routines: HashMap::new() };
    if let Some(name) = writer.image.source_filename.filter(|name| !name.contains(&0)) {
        writer.object.add_file_symbol(name.to_vec());
    }
    writer.add_sections();
    writer.add_hardening_note();
    for (id, global) in (0..).map(GlobalId).zip(&writer.image.module.globals) {
        if !matches!(global.contents, Contents::Declared) && global.linkage != Linkage::Private {
            writer.symbol(id);
        }
    }
    writer.add_relocations()?;
    writer.add_comdats();
    Ok(writer.object)
}

/// Fills in the distances within one section, as an assembler would, so that they need no relocation.
fn settle_local_references(image: &mut Image<'_>, id: SectionId) {
    let mut relocations = std::mem::take(&mut image.sections[id.0].relocations);
    relocations.retain(|&Relocation { offset, kind, referent, addend }| {
        let Referent::Global(global) = referent else { return true };
        let Some(target) = image.fixed_placement(global).filter(|target| target.section == id) else { return true };
        let distance = i128::from(target.offset) - i128::from(offset) + i128::from(addend);
        let Some(bits) = distance_field(image.architecture, kind, distance) else { return true };
        let field = &mut image.sections[id.0].bytes[offset as usize..];
        field.iter_mut().zip(bits.to_le_bytes()).for_each(|(byte, bits)| *byte |= bits);
        false
    });
    image.sections[id.0].relocations = relocations;
}

/// The bits that a relocation of `kind` adds for `distance`, if it is a plain distance that fits.
fn distance_field(architecture: Architecture, kind: u32, distance: i128) -> Option<u32> {
    match (architecture, kind) {
        (Architecture::X86, elf::R_X86_64_PC32 | elf::R_X86_64_PLT32) => Some(i32::try_from(distance).ok()? as u32),
        (Architecture::AArch64, elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26) => {
            (-1 << 27..1 << 27).contains(&distance).then_some((distance >> 2) as u32 & ((1 << 26) - 1))
        }
        _ => None,
    }
}

impl Writer<'_, '_> {
    fn add_sections(&mut self) {
        for section in &self.image.sections {
            let is_zeros = section.kind == elf::SHT_NOBITS;
            let kind = if is_zeros { SectionKind::UninitializedData } else { SectionKind::Elf(section.kind) };
            let id = self.object.add_section(vec![], section.name.clone(), kind);
            let added = self.object.section_mut(id);
            let grouped = if section.comdat.is_some() { elf::SHF_GROUP } else { 0 };
            added.flags = SectionFlags::Elf { sh_flags: (section.flags | grouped).into() };
            if is_zeros {
                added.append_bss(section.size, section.alignment);
            } else {
                added.set_data(&section.bytes[..], section.alignment);
            }
            if self.image.architecture == Architecture::AArch64 && section.flags & elf::SHF_EXECINSTR != 0 {
                // Linkers work around processor errata only in what this symbol marks as code.
                self.object.add_symbol(plain_symbol(
                    b"$x".into(),
                    SymbolScope::Compilation,
                    SymbolSection::Section(id),
                ));
            }
            if section.name == crate::debug::STACK_MAPS {
                let name = b"__LLVM_StackMaps".into();
                self.object.add_symbol(plain_symbol(name, SymbolScope::Compilation, SymbolSection::Section(id)));
            }
            self.sections.push(id);
        }
        // Without this section, a linker makes the stack executable.
        self.object.add_section(vec![], b".note.GNU-stack".to_vec(), SectionKind::Elf(elf::SHT_PROGBITS));
        if self.image.architecture.elf().machine == object::Architecture::Hexagon {
            self.add_hexagon_attributes();
        }
        let retains = self.image.sections.iter().any(|section| section.flags & elf::SHF_GNU_RETAIN != 0);
        let (os_abi, e_flags) = (if retains { elf::ELFOSABI_GNU } else { 0 }, self.image.architecture.elf().flags);
        self.object.flags = object::FileFlags::Elf { os_abi, abi_version: 0, e_flags };
    }

    fn add_hardening_note(&mut self) {
        let dialect = self.image.architecture.elf();
        if let bits @ 1.. = dialect.hardening_bits(&self.image.module) {
            self.object.add_elf_gnu_property_u32(dialect.hardening.0, bits);
        }
    }

    /// Tells other tools which instructions to expect: those of v66, and perhaps of its HVX.
    fn add_hexagon_attributes(&mut self) {
        const SHT_HEXAGON_ATTRIBUTES: u32 = 0x7000_0003;
        let tags: &[u8] = if self.image.has_vectors { &[4, 66, 5, 66] } else { &[4, 66] };
        let [whole, of_file] = [17, 5].map(|header| (header + tags.len() as u32).to_le_bytes());
        let id =
            self.object.add_section(vec![], b".hexagon.attributes".into(), SectionKind::Elf(SHT_HEXAGON_ATTRIBUTES));
        self.object.set_section_data(id, [b"A", &whole[..], b"hexagon\0\x01", &of_file, tags].concat(), 1);
    }

    fn symbol(&mut self, id: GlobalId) -> SymbolId {
        if let Some(symbol) = self.symbols[id.index()] {
            return symbol;
        }
        let global = &self.image.module.globals[id.index()];
        let (section, value, size) = match (self.image.placements[id.index()], global.contents) {
            (Some(Placement { section, offset, size }), _) => {
                (SymbolSection::Section(self.sections[section.0]), offset, size)
            }
            (None, Contents::Variable(data)) => (SymbolSection::Common, global.alignment.into(), data.size),
            (None, _) => (SymbolSection::Undefined, 0, 0),
        };
        let symbol = self.object.add_symbol(Symbol {
            name: global.name.to_vec(),
            value,
            size,
            kind: SymbolKind::Data,
            scope: if global.is_local() { SymbolScope::Compilation } else { SymbolScope::Dynamic },
            weak: global.linkage == Linkage::Weak,
            section,
            flags: self.symbol_flags(global),
        });
        *self.symbols[id.index()].insert(symbol)
    }

    fn symbol_flags(&self, global: &Global<'_>) -> SymbolFlags<write::SectionId, SymbolId> {
        let binding = match global.linkage {
            Linkage::Private | Linkage::Internal => elf::STB_LOCAL,
            Linkage::External | Linkage::Common => elf::STB_GLOBAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        let kind = match global.contents {
            _ if global.is_thread_local => elf::STT_TLS,
            Contents::Declared => elf::STT_NOTYPE,
            Contents::Function => elf::STT_FUNC,
            Contents::Alias { target, .. } if self.image.module.globals[target.index()].is_function() => elf::STT_FUNC,
            Contents::Alias { .. } | Contents::Variable(_) => elf::STT_OBJECT,
        };
        let st_other = match global.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        SymbolFlags::Elf { st_info: binding << 4 | kind, st_other }
    }

    fn add_relocations(&mut self) -> Result<()> {
        for (index, section) in self.image.sections.iter().enumerate() {
            for relocation in &section.relocations {
                let (symbol, bias) = self.referent(relocation);
                let (offset, addend) = (relocation.offset, relocation.addend.wrapping_add_unsigned(bias));
                let flags = RelocationFlags::Elf { r_type: relocation.kind };
                self.object
                    .add_relocation(self.sections[index], write::Relocation { offset, symbol, addend, flags })?;
            }
        }
        Ok(())
    }

    /// A symbol for what `relocation` refers to, and the offset from it.
    fn referent(&mut self, relocation: &Relocation) -> (SymbolId, u64) {
        let dialect = self.image.architecture.elf();
        let is_plain_address =
            matches!(
                (self.image.architecture, relocation.kind),
                (Architecture::X86, elf::R_X86_64_32S)
                    | (Architecture::AArch64, elf::R_AARCH64_ADR_PREL_PG_HI21 | elf::R_AARCH64_ADD_ABS_LO12_NC)
            ) || dialect.absolute.iter().chain(dialect.relative).any(|&kind| kind == relocation.kind);
        match relocation.referent {
            Referent::Section(section) => (self.object.section_symbol(self.sections[section.0]), 0),
            Referent::Global(id) => match self.image.fixed_placement(id).filter(|_| is_plain_address) {
                Some(place) => (self.object.section_symbol(self.sections[place.section.0]), place.offset),
                None => (self.symbol(id), 0),
            },
            Referent::Runtime(routine) => {
                let undefined =
                    || plain_symbol(routine.to_string().into(), SymbolScope::Dynamic, SymbolSection::Undefined);
                (*self.routines.entry(routine).or_insert_with(|| self.object.add_symbol(undefined())), 0)
            }
        }
    }

    fn add_comdats(&mut self) {
        let mut groups = BTreeMap::<&[u8], Vec<write::SectionId>>::new();
        for (section, &id) in self.image.sections.iter().zip(&self.sections) {
            if let Some(signature) = section.comdat {
                groups.entry(signature).or_default().push(id);
            }
        }
        for (signature, sections) in groups {
            let symbol = self.object.symbol_id(signature).unwrap_or_else(|| {
                let home = SymbolSection::Section(sections[0]);
                self.object.add_symbol(plain_symbol(signature.to_vec(), SymbolScope::Compilation, home))
            });
            self.object.add_comdat(write::Comdat { kind: ComdatKind::Any, symbol, sections });
        }
    }
}

fn plain_symbol(name: Vec<u8>, scope: SymbolScope, section: SymbolSection) -> Symbol {
    Symbol { name, value: 0, size: 0, kind: SymbolKind::Label, scope, weak: false, section, flags: SymbolFlags::None }
}
