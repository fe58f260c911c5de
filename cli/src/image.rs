//! A module compiled for an ELF target: sections, the places of globals in them, and relocations.
//!
//! An object, an assembly file and a program in this process's memory must all hold the same thing.
//! So each is made from one [`Image`], which has made every decision about layout and none about
//! format.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use anyhow::{Context, Result};
use dagling_llvm::{Comdat, Global, GlobalId, Module};
use dagling_targets::Runtime;
use object::elf;

use crate::architecture::{Architecture, ElfDialect, Needs};
use crate::program::Program;

pub const SHT_LLVM_LINKER_OPTIONS: u32 = 0x6FFF_4C01;
pub const SHT_LLVM_DEPENDENT_LIBRARIES: u32 = 0x6FFF_4C04;
pub const SHF_ARM_PURECODE: u32 = 0x2000_0000;
pub const EH_FRAME: &[u8] = b".eh_frame";
pub const STACK_MAPS: &[u8] = b".llvm_stackmaps";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SectionId(pub usize);

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Referent {
    Global(GlobalId),
    /// A routine that the module does not name.
    Runtime(Runtime),
    Section(SectionId),
    /// Any other symbol that the module does not name.
    External(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    pub offset: u64,
    /// An ELF relocation type.
    pub kind: u32,
    pub referent: Referent,
    pub addend: i64,
}

pub struct Section<'s> {
    pub name: Vec<u8>,
    /// ELF's `sh_type`.
    pub kind: u32,
    /// ELF's `sh_flags`.
    pub flags: u32,
    pub comdat: Option<Comdat<'s>>,
    /// The linker keeps this section only with that of this global.
    pub associated: Option<GlobalId>,
    /// The size of a character or a constant if the section is mergeable, and otherwise zero.
    pub entry_bytes: u32,
    pub alignment: u64,
    pub size: u64,
    /// Empty if the kind is `SHT_NOBITS`.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// The parts of an executable section that are no instructions, in order.
    pub data_ranges: Vec<Range<u64>>,
    /// The entries of jump tables, which assembly text shows as differences of labels.
    pub distances: Vec<Distance>,
    /// An assembler made all of it, from the module's inline assembly.
    pub is_assembled: bool,
    /// So many bytes at its end come from the inline assembly of the function before them.
    pub assembled_tail: u64,
    /// The relocations of inline assembly, which an object gets as they are.
    pub assembled_relocations: Vec<Relocation>,
}

/// A statement of inline assembly in a function.
pub struct InlineText {
    /// Its hole, from the start of the function.
    pub bytes: Range<u64>,
    /// How much of that it fills. Padding follows.
    pub length: u64,
    /// Each `char` stands for one byte.
    pub text: String,
}

/// What an assembler says of a symbol that the module itself does not define.
#[derive(Clone, Copy)]
pub struct AssembledSymbol {
    pub home: SymbolHome,
    pub value: u64,
    pub size: u64,
    /// One of `STT_*`.
    pub kind: u8,
    /// ELF's `st_other`, without the visibility.
    pub other: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SymbolHome {
    Undefined,
    Absolute,
    Common,
    /// By its number in the assembler's object.
    Section(usize),
}

/// Some bytes of a section that hold the distance between two places in the section `text`.
pub struct Distance {
    pub bytes: Range<u64>,
    pub text: SectionId,
    pub from: u64,
    pub to: u64,
}

impl Section<'_> {
    /// The local symbol by which a runtime finds the start of this section, if it has one.
    pub fn start_symbol(&self) -> Option<&'static str> {
        (self.name == STACK_MAPS).then_some("__LLVM_StackMaps")
    }
}

/// What tells one section from another. Several may have the same name.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct SectionKey<'s> {
    pub name: Vec<u8>,
    pub comdat: Option<Comdat<'s>>,
    pub associated: Option<GlobalId>,
    pub entry_bytes: u32,
    pub is_execute_only: bool,
    /// It is shared with nothing, and this is its [`SectionId`].
    pub unique: Option<usize>,
}

/// Where a global is defined.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub section: SectionId,
    pub offset: u64,
    pub size: u64,
}

pub struct Image<'s> {
    pub module: Module<'s>,
    pub architecture: Architecture,
    pub dialect: &'static ElfDialect,
    pub source_filename: Option<&'s [u8]>,
    pub sections: Vec<Section<'s>>,
    /// Where each global is. `None` for a declaration or a common variable.
    pub placements: Vec<Option<Placement>>,
    pub needs: Needs,
    /// The statements of each function that has any, in order.
    pub inline_texts: HashMap<GlobalId, Vec<InlineText>>,
    pub assembled_symbols: BTreeMap<GlobalId, AssembledSymbol>,
    /// The flags of llvm-mc that inline assembly needs, each after a space.
    pub assembler_features: String,

    section_ids: HashMap<SectionKey<'s>, SectionId>,
}

impl<'s> AsMut<Module<'s>> for Image<'s> {
    fn as_mut(&mut self) -> &mut Module<'s> {
        &mut self.module
    }
}

impl<'s> Image<'s> {
    /// An image with no code or data yet.
    pub fn new(program: Program<'s>) -> Result<Self> {
        let Program {
            module,
            architecture,
            source_filename,
            abi,
        } = program;
        let needs = abi.needs;
        Ok(Self {
            placements: vec![None; module.globals.len()],
            module,
            architecture,
            dialect: architecture
                .description()
                .elf
                .context("the target does not use ELF")?,
            // No string of ELF can hold a zero byte.
            source_filename: source_filename.filter(|name| !name.contains(&0)),
            sections: vec![],
            needs,
            inline_texts: HashMap::new(),
            assembled_symbols: BTreeMap::new(),
            assembler_features: String::new(),
            section_ids: HashMap::new(),
        })
    }

    /// The section with this name and group, which is made if need be. `flags` are added to its
    /// own.
    pub fn section(&mut self, name: &[u8], comdat: Option<Comdat<'s>>, flags: u32) -> SectionId {
        self.section_with(
            SectionKey {
                name: name.into(),
                comdat,
                ..SectionKey::default()
            },
            flags,
        )
    }

    /// The section with this key, which is made if need be. `flags` are added to its own.
    pub fn section_with(&mut self, key: SectionKey<'s>, flags: u32) -> SectionId {
        let id = *self.section_ids.entry(key).or_insert_with_key(|key| {
            self.sections.push(Section {
                name: key.name.clone(),
                kind: kind_for(&key.name),
                flags: if key.associated.is_some() {
                    elf::SHF_LINK_ORDER
                } else {
                    0
                },
                comdat: key.comdat,
                associated: key.associated,
                entry_bytes: key.entry_bytes,
                alignment: 1,
                size: 0,
                bytes: vec![],
                relocations: vec![],
                data_ranges: vec![],
                distances: vec![],
                is_assembled: false,
                assembled_tail: 0,
                assembled_relocations: vec![],
            });
            SectionId(self.sections.len() - 1)
        });
        self.sections[id.0].flags |= elf::SHF_ALLOC | flags;
        id
    }

    /// The section of this name, which takes no memory in a program.
    pub fn unloaded_section(&mut self, name: &str) -> SectionId {
        let id = self.section(name.as_bytes(), None, 0);
        self.sections[id.0].flags &= !elf::SHF_ALLOC;
        id
    }

    /// The section for the global `id`: the one that it names, or else `usual`. If `wants_own`, or
    /// if the linker must treat the global apart from others, the name is `usual.global` instead.
    pub fn section_for(
        &mut self,
        id: GlobalId,
        usual: &str,
        mut flags: u32,
        wants_own: bool,
    ) -> SectionId {
        let global = &self.module.globals[id.index()];
        if global.is_retained {
            flags |= elf::SHF_GNU_RETAIN;
        }
        let Global {
            comdat, associated, ..
        } = *global;
        let needs_own = global.is_retained || comdat.is_some() || associated.is_some();
        let name = match global.section {
            Some(name) => name.into(),
            None if wants_own || needs_own => [usual.as_bytes(), b".", global.name].concat(),
            None => usual.into(),
        };
        self.section_with(
            SectionKey {
                name,
                comdat,
                associated,
                entry_bytes: 0,
                is_execute_only: flags & SHF_ARM_PURECODE != 0,
                // Its statements were assembled as if it were alone there.
                unique: self
                    .inline_texts
                    .contains_key(&id)
                    .then_some(self.sections.len()),
            },
            flags,
        )
    }

    /// The `sh_link` of `section`: the section of its `!associated` global, if that is defined
    /// here.
    pub fn linked_section(&self, section: &Section<'_>) -> Option<SectionId> {
        Some(self.placements[section.associated?.index()]?.section)
    }

    /// Adds `bytes` to `section`, and zeros after them up to `size`.
    pub fn append(
        &mut self,
        id: SectionId,
        bytes: &[u8],
        size: u64,
        alignment: u32,
    ) -> Result<Placement> {
        let section = &mut self.sections[id.0];
        let filler = self.dialect.filler;
        let offset = section.size.next_multiple_of(alignment.into());
        section.size = offset + size;
        section.alignment = section.alignment.max(alignment.into());
        if !bytes.is_empty() && section.kind == elf::SHT_NOBITS {
            section.kind = elf::SHT_PROGBITS;
        }
        if section.kind != elf::SHT_NOBITS {
            section
                .bytes
                .try_reserve(section.size as usize - section.bytes.len())
                .context("out of memory for a section")?;
            section.bytes.resize(
                offset as usize,
                if section.flags & elf::SHF_EXECINSTR != 0 {
                    filler
                } else {
                    0
                },
            );
            section.bytes.extend_from_slice(bytes);
            section.bytes.resize(section.size as usize, 0);
        }
        Ok(Placement {
            section: id,
            offset,
            size,
        })
    }

    /// Notes that what was just appended is data, in case its section is executable.
    pub fn mark_as_data(
        &mut self,
        Placement {
            section,
            offset,
            size,
        }: Placement,
    ) {
        let section = &mut self.sections[section.0];
        if section.flags & elf::SHF_EXECINSTR != 0 && size > 0 {
            section.data_ranges.push(offset..offset + size);
        }
    }

    /// Where `id` is, if no linker can put another definition in its place.
    pub fn fixed_placement(&self, id: GlobalId) -> Option<Placement> {
        let global = &self.module.globals[id.index()];
        // Only its own symbol can tell a linker what such a global is.
        let is_plain = !global.is_indirect && !self.assembled_symbols.contains_key(&id);
        self.placements[id.index()].filter(|_| global.is_local() && is_plain)
    }

    /// What the address of `id` has besides its place: Thumb's bit, if it is code.
    pub fn code_bit_of(&self, id: GlobalId) -> u64 {
        let is_code = self.module.is_code(&self.module.globals[id.index()]);
        if is_code { self.dialect.code_bit() } else { 0 }
    }

    /// The module's own global of this name, if it has one.
    pub fn global_named(&self, name: &str) -> Option<Referent> {
        let mut globals = self.module.globals.iter();
        let index = globals.position(|global| global.name == name.as_bytes())?;
        Some(Referent::Global(GlobalId(index as u32)))
    }

    /// The flags with which llvm-mc makes an object of the module's assembly.
    pub fn assembler_flags(&self) -> String {
        let triple = self.architecture.usual_triple();
        let own = (self.dialect.syntax.assembler_flags)(self.needs);
        format!(
            "-filetype=obj -triple={triple}{own}{}",
            self.assembler_features
        )
    }

    pub fn name_of(&self, id: GlobalId) -> std::borrow::Cow<'s, str> {
        String::from_utf8_lossy(self.module.globals[id.index()].name)
    }
}

/// Linkers expect these kinds of the sections with these names.
fn kind_for(name: &[u8]) -> u32 {
    match name
        .strip_prefix(b".")
        .and_then(|rest| rest.split(|&byte| byte == b'.').next())
    {
        Some(b"bss" | b"tbss") => elf::SHT_NOBITS,
        Some(b"init_array") => elf::SHT_INIT_ARRAY,
        Some(b"fini_array") => elf::SHT_FINI_ARRAY,
        Some(b"preinit_array") => elf::SHT_PREINIT_ARRAY,
        Some(b"note") => elf::SHT_NOTE,
        _ => elf::SHT_PROGBITS,
    }
}
