//! The ELF objects that `clang --target=bpf` writes.
//!
//! Parsing sorts the sections once. All read-only data becomes one region, and all variables
//! another. Since a program's addresses do not depend on where the host keeps those, linking needs
//! no memory but that for the instructions.
//!
//! The numbers of sections and maps and the lengths of names are bounded, which keeps all work
//! linear in the size of the file.

mod btf;
mod link;

use core::cell::Cell;
use core::ops::Range;

use elf::endian::LittleEndian;
use elf::section::{SectionHeader, SectionHeaderTable};
use elf::symbol::{Symbol, SymbolTable};
use elf::{ElfBytes, abi};

use crate::error::Error;
use crate::memory::{ALIGNMENT, Region};
pub use btf::MapDefinition;
pub use link::Import;

const MOST_SECTIONS: usize = 512;
const MOST_DATA_SECTIONS: usize = 32;
pub const MOST_MAPS: usize = 16;
const MOST_NAME_BYTES: usize = 512;

/// The index of a section.
#[derive(Clone, Copy, PartialEq, Eq)]
struct SectionId(u16);

/// The two regions of an object's data, numbered by their positions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Area {
    Constants,
    Variables,
}

/// Where a section of data goes.
#[derive(Clone, Copy)]
struct Placement {
    section: SectionId,
    area: Area,
    offset: u32,
}

/// An object file, with any number of programs that share its data and its maps.
pub struct Object<'o> {
    file: ElfBytes<'o, LittleEndian>,
    sections: SectionHeaderTable<'o, LittleEndian>,
    section_names: &'o [u8],
    symbols: SymbolTable<'o, LittleEndian>,
    symbol_names: &'o [u8],
    placements: heapless::Vec<Placement, MOST_DATA_SECTIONS>,
    /// The length of each [`Area`].
    area_bytes: [u32; 2],
    /// The functions that any program may call.
    text: Option<SectionId>,
    map_section: Option<SectionId>,
    /// The offset in that and the name of each map.
    maps: heapless::Vec<(u64, &'o str), MOST_MAPS>,
    btf: &'o [u8],
}

/// An object's data, in the host's memory. It keeps its values from one run to the next.
#[derive(Clone, Copy, Debug)]
pub struct Data<'m> {
    /// The read-only sections.
    pub constants: &'m [u8],
    /// The others. [`Object::variable`] finds one by its name.
    pub variables: &'m [Cell<u8>],
}

impl<'m> Data<'m> {
    /// What the object's programs expect as their first two
    /// [`regions`](crate::Environment::regions).
    pub fn regions(&self) -> [Region<'m>; 2] {
        [
            Region::read_only(self.constants),
            Region::shared(self.variables),
        ]
    }
}

fn damaged() -> Error {
    Error::object("the object is damaged", "")
}

impl From<elf::ParseError> for Error {
    fn from(_: elf::ParseError) -> Self {
        damaged()
    }
}

/// The string at `offset` in a table of them.
fn name_at(table: &[u8], offset: u32) -> Result<&str, Error> {
    let rest = table.get(offset as usize..).ok_or_else(damaged)?;
    let len = rest.iter().take(MOST_NAME_BYTES).position(|&c| c == 0);
    let len = len.ok_or_else(|| Error::object("a name is too long", ""))?;
    str::from_utf8(&rest[..len]).map_err(|_| Error::object("a name is not UTF-8", ""))
}

fn has_flag(header: &SectionHeader, flag: u32) -> bool {
    header.sh_flags & u64::from(flag) != 0
}

impl<'o> Object<'o> {
    /// Whether `bytes` start as an ELF file does. No valid instruction starts so.
    pub fn is_elf(bytes: &[u8]) -> bool {
        bytes.starts_with(&abi::ELFMAGIC)
    }

    /// Reads the tables of an object. Its instructions are checked when they are
    /// [linked](Self::link).
    pub fn parse(bytes: &'o [u8]) -> Result<Self, Error> {
        let foreign = || Error::object("this is no little-endian ELF object for eBPF", "");
        let file = ElfBytes::<LittleEndian>::minimal_parse(bytes).map_err(|error| match error {
            elf::ParseError::BadMagic(_) | elf::ParseError::UnsupportedElfEndianness(_) => {
                foreign()
            }
            _ => damaged(),
        })?;
        if file.ehdr.e_machine != abi::EM_BPF || file.ehdr.e_type != abi::ET_REL {
            return Err(foreign());
        }
        let sections = file.section_headers().ok_or_else(damaged)?;
        if sections.len() > MOST_SECTIONS {
            return Err(Error::object("the object has over 512 sections", ""));
        }
        let strings =
            |index: u32| Ok::<_, Error>(file.section_data(&sections.get(index as usize)?)?.0);
        let symbol_section = sections.iter().find(|each| each.sh_type == abi::SHT_SYMTAB);
        let symbol_section = symbol_section.ok_or_else(damaged)?;
        let mut object = Self {
            sections,
            section_names: strings(file.ehdr.e_shstrndx.into())?,
            symbols: SymbolTable::new(
                LittleEndian,
                file.ehdr.class,
                file.section_data(&symbol_section)?.0,
            ),
            symbol_names: strings(symbol_section.sh_link)?,
            placements: heapless::Vec::new(),
            area_bytes: [0; 2],
            text: None,
            map_section: None,
            maps: heapless::Vec::new(),
            btf: &[],
            file,
        };
        for (index, header) in sections.iter().enumerate() {
            object.sort_section(SectionId(index as u16), &header)?;
        }
        object.find_maps()?;
        Ok(object)
    }

    fn sort_section(&mut self, id: SectionId, header: &SectionHeader) -> Result<(), Error> {
        let name = name_at(self.section_names, header.sh_name)?;
        let refuse = |reason| Err(Error::object(reason, name));
        match name {
            _ if header.sh_type == abi::SHT_RELA => {
                return refuse("relocations with addends are not supported");
            }
            ".text" => self.text = Some(id),
            ".maps" => self.map_section = Some(id),
            "maps" => return refuse("the old form of maps is not supported; use `.maps`"),
            ".BTF" => self.btf = self.contents(id)?,
            ".BTF.ext" if btf::has_core_relocations(self.contents(id)?) => {
                return refuse("CO-RE relocations are not supported");
            }
            "license" | "version" | ".eh_frame" => {}
            _ if has_flag(header, abi::SHF_EXECINSTR) || !has_flag(header, abi::SHF_ALLOC) => {}
            _ => self
                .place(id, header)
                .map_err(|reason| Error::object(reason, name))?,
        }
        Ok(())
    }

    fn place(&mut self, section: SectionId, header: &SectionHeader) -> Result<(), &'static str> {
        // Half the range of a 32-bit host's `isize`, so that sums of sizes cannot overflow.
        const MOST_AREA_BYTES: u64 = 1 << 30;
        let area = match has_flag(header, abi::SHF_WRITE) {
            true => Area::Variables,
            false => Area::Constants,
        };
        let alignment = header.sh_addralign.clamp(1, MOST_AREA_BYTES);
        let offset = u64::from(self.area_bytes[area as usize]).next_multiple_of(alignment);
        let end = offset.saturating_add(header.sh_size);
        if end > MOST_AREA_BYTES {
            return Err("the data takes over 1 GiB");
        }
        self.area_bytes[area as usize] = end as u32;
        let placement = Placement {
            section,
            area,
            offset: offset as u32,
        };
        let pushed = self.placements.push(placement);
        pushed.map_err(|_| "the object has over 32 sections of data")
    }

    fn find_maps(&mut self) -> Result<(), Error> {
        let Some(section) = self.map_section else {
            return Ok(());
        };
        if self.relocations(section)?.next().is_some() {
            let reason = "maps with initial values are not supported";
            return Err(Error::object(reason, ".maps"));
        }
        for symbol in self.symbols.iter() {
            if symbol.st_shndx == section.0 && symbol.st_symtype() == abi::STT_OBJECT {
                let name = self.name_of(&symbol)?;
                let pushed = self.maps.push((symbol.st_value, name));
                pushed.map_err(|_| Error::object("the object has over 16 maps", name))?;
            }
        }
        Ok(())
    }

    fn header(&self, id: SectionId) -> Result<SectionHeader, Error> {
        Ok(self.sections.get(id.0.into())?)
    }

    fn contents(&self, id: SectionId) -> Result<&'o [u8], Error> {
        match self.file.section_data(&self.header(id)?)? {
            (bytes, None) => Ok(bytes),
            _ => Err(Error::object("compressed sections are not supported", "")),
        }
    }

    /// The name of `symbol`, or of the section that it stands for.
    fn name_of(&self, symbol: &Symbol) -> Result<&'o str, Error> {
        if symbol.st_symtype() == abi::STT_SECTION {
            let header = self.header(SectionId(symbol.st_shndx))?;
            return name_at(self.section_names, header.sh_name);
        }
        name_at(self.symbol_names, symbol.st_name)
    }

    fn placement(&self, section: SectionId) -> Option<Placement> {
        let mut placements = self.placements.iter().copied();
        placements.find(|placement| placement.section == section)
    }

    fn entry_points(&self) -> impl Iterator<Item = (&'o str, Symbol)> {
        let is_entry = |symbol: &Symbol| {
            symbol.st_symtype() == abi::STT_FUNC
                && symbol.st_bind() != abi::STB_LOCAL
                && !symbol.is_undefined()
        };
        let entries = self.symbols.iter().filter(is_entry);
        entries.filter_map(|symbol| Some((self.name_of(&symbol).ok()?, symbol)))
    }

    /// The names of its programs, which are the functions that are not `static`.
    pub fn programs(&self) -> impl Iterator<Item = &'o str> {
        self.entry_points().map(|(name, _)| name)
    }

    /// The definition of each map in `.maps`. They come from the BTF, which clang writes with `-g`.
    pub fn maps(&self) -> impl Iterator<Item = Result<MapDefinition<'o>, Error>> {
        let define = |&(_, name)| btf::define_map(self.btf, name);
        self.maps.iter().map(define)
    }

    /// Where the variable `name` lies in [`Data::variables`].
    pub fn variable(&self, name: &str) -> Option<Range<usize>> {
        let mut symbols = self.symbols.iter();
        let symbol = symbols.find(|symbol| self.name_of(symbol) == Ok(name))?;
        let placement = self.placement(SectionId(symbol.st_shndx))?;
        let start = symbol.st_value.checked_add(placement.offset.into())?;
        let end = start.checked_add(symbol.st_size)?;
        let fits = end <= self.area_bytes[Area::Variables as usize].into();
        (placement.area == Area::Variables && fits).then_some(start as usize..end as usize)
    }

    /// The storage that is enough for [`load_data`](Self::load_data).
    pub fn data_bytes(&self) -> usize {
        let padded = self.area_bytes.map(|bytes| bytes as usize + ALIGNMENT);
        padded.iter().sum()
    }
}
