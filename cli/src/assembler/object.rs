//! The tables of the object that an assembler wrote.

use anyhow::{Context, Result, ensure};
use dagling_llvm::GlobalId;
use object::read::elf::{FileHeader, Rel, Rela, SectionHeader, Sym};
use object::{LittleEndian, SymbolIndex, elf};

use super::skeleton::stood_in_for;
use crate::image::Image;
pub use crate::image::SymbolHome as Home;

pub struct Object {
    /// By their numbers in the file.
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

pub struct Section {
    pub name: Vec<u8>,
    pub kind: u32,
    pub flags: u32,
    pub alignment: u32,
    pub entry_bytes: u32,
    pub link: usize,
    pub size: u64,
    pub bytes: Vec<u8>,
    /// The symbol that names its group, and whether a linker keeps only one such group.
    pub group: Option<(usize, bool)>,
    pub relocations: Vec<Relocation>,
}

pub struct Relocation {
    pub offset: u64,
    pub kind: u32,
    pub symbol: usize,
    /// Zero where the bytes hold it.
    pub addend: i64,
}

pub struct Symbol {
    pub name: Vec<u8>,
    pub home: Home,
    pub value: u64,
    pub size: u64,
    pub binding: u8,
    pub kind: u8,
    pub other: u8,
}

impl Object {
    pub fn parse(bytes: &[u8], image: &Image<'_>) -> Result<Self> {
        let machine = image.dialect.machine;
        match image.architecture.pointer_bits() {
            64 => Self::parse_as::<elf::FileHeader64<LittleEndian>>(bytes, machine),
            _ => Self::parse_as::<elf::FileHeader32<LittleEndian>>(bytes, machine),
        }
        .context("the assembler wrote no ELF object for the target")
    }

    fn parse_as<H: FileHeader<Endian = LittleEndian>>(bytes: &[u8], machine: u16) -> Result<Self> {
        const LE: LittleEndian = LittleEndian;
        let header = H::parse(bytes)?;
        ensure!(
            header.e_machine(LE) == machine,
            "it is for another processor"
        );
        let table = header.sections(LE, bytes)?;
        let symbol_table = table.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        let mut symbols = vec![];
        for (index, symbol) in symbol_table.iter().enumerate() {
            let home = match symbol_table.symbol_section(LE, symbol, SymbolIndex(index))? {
                Some(section) => Home::Section(table.section(section).map(|_| section.0)?),
                None if symbol.is_absolute(LE) => Home::Absolute,
                None if symbol.is_undefined(LE) => Home::Undefined,
                None => Home::Common,
            };
            symbols.push(Symbol {
                name: symbol_table.symbol_name(LE, symbol)?.into(),
                home,
                value: symbol.st_value(LE).into(),
                size: symbol.st_size(LE).into(),
                binding: symbol.st_bind(),
                kind: symbol.st_type(),
                other: symbol.st_other(),
            });
        }
        let mut sections = vec![];
        for section in table.iter() {
            sections.push(Section {
                name: table.section_name(LE, section)?.into(),
                kind: section.sh_type(LE),
                flags: section.sh_flags(LE).into() as u32,
                alignment: section.sh_addralign(LE).into().max(1).try_into()?,
                entry_bytes: section.sh_entsize(LE).into().try_into()?,
                link: section.sh_link(LE) as usize,
                size: section.sh_size(LE).into(),
                bytes: section.data(LE, bytes)?.into(),
                group: None,
                relocations: vec![],
            });
        }
        for section in table.iter() {
            let info = section.sh_info(LE) as usize;
            let (flags, members) = section.group(LE, bytes)?.unwrap_or_default();
            for member in members {
                let member = sections
                    .get_mut(member.get(LE) as usize)
                    .filter(|_| info < symbols.len());
                member.context("a group is malformed")?.group =
                    Some((info, flags & elf::GRP_COMDAT != 0));
            }
            let with_addends = section
                .rela(LE, bytes)?
                .into_iter()
                .flat_map(|(list, _)| list)
                .map(|each| Relocation {
                    offset: each.r_offset(LE).into(),
                    kind: each.r_type(LE, false),
                    symbol: each.r_sym(LE, false) as usize,
                    addend: each.r_addend(LE).into(),
                });
            let without = section
                .rel(LE, bytes)?
                .into_iter()
                .flat_map(|(list, _)| list)
                .map(|each| Relocation {
                    offset: each.r_offset(LE).into(),
                    kind: each.r_type(LE),
                    symbol: each.r_sym(LE) as usize,
                    addend: 0,
                });
            for relocation in with_addends.chain(without) {
                let owner = sections
                    .get_mut(info)
                    .filter(|_| relocation.symbol < symbols.len());
                owner
                    .context("a relocation is malformed")?
                    .relocations
                    .push(relocation);
            }
        }
        Ok(Self { sections, symbols })
    }

    /// By how much a statement of `function` may grow at another offset: by what aligns it, and by a
    /// few branches that take a longer form.
    pub fn spare_bytes(&self, function: GlobalId) -> u32 {
        let stand_in = self
            .sections
            .iter()
            .find(|section| stood_in_for(&section.name) == Some(function));
        16 + stand_in.map_or(0, |section| section.alignment)
    }
}
