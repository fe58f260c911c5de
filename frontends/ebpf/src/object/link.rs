//! Copies an object's instructions and data, and applies their relocations.

use core::cell::Cell;

use elf::abi;
use elf::relocation::Rel;
use elf::symbol::Symbol;

use super::{Area, Data, Object, SectionId, damaged};
use crate::error::Error;
use crate::instruction::{self, Fields, Slot};
use crate::memory::{Region, take_aligned};
use crate::program::Program;

/// The address in a wide immediate.
const R_BPF_64_64: u32 = 1;
/// An address in data.
const R_BPF_64_ABS64: u32 = 2;
/// The target of a call.
const R_BPF_64_32: u32 = 10;

const SLOT_BYTES: u64 = size_of::<Slot>() as u64;

/// What an object leaves for the host to resolve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Import<'o> {
    /// A map. Answer with the handle by which your helpers know it.
    Map {
        /// Its position among [`Object::maps`].
        index: usize,
        /// The name of its variable.
        name: &'o str,
    },
    /// An `extern` variable. Answer with an address from [`Region::address`].
    Variable(&'o str),
    /// An `extern` function. Answer with the number of a helper.
    Function(&'o str),
}

/// The instructions of one program, while they are linked.
struct Linker<'l, 'o> {
    object: &'l Object<'o>,
    slots: &'l mut [Slot],
    /// The sections that they come from, each with its first slot.
    parts: [Option<(SectionId, usize)>; 2],
    resolve: &'l mut dyn FnMut(Import<'o>) -> Option<u64>,
}

impl<'o> Object<'o> {
    pub(super) fn relocations(
        &self,
        section: SectionId,
    ) -> Result<impl Iterator<Item = Rel> + use<'o>, Error> {
        let mut headers = self.sections.iter();
        let header =
            headers.find(|each| each.sh_type == abi::SHT_REL && each.sh_info == section.0.into());
        let table = header.map(|header| self.file.section_data_as_rels(&header));
        Ok(table.transpose()?.into_iter().flatten())
    }

    /// Copies the program `name` to `buffer`, links it and checks it. A buffer as long as the object
    /// is enough.
    ///
    /// Its instructions are numbered as in their section. If it calls functions in `.text`, that
    /// section's follow.
    pub fn link<'p>(
        &self,
        name: &str,
        buffer: &'p mut [u8],
        mut resolve: impl FnMut(Import<'o>) -> Option<u64>,
    ) -> Result<Program<'p>, Error> {
        let found = self.entry_points().find(|entry| entry.0 == name);
        let (_, entry) = found.ok_or_else(|| Error::object("there is no such program", name))?;
        let own = SectionId(entry.st_shndx);
        let calls = self
            .relocations(own)?
            .any(|each| each.r_type == R_BPF_64_32);
        let text = self.text.filter(|&text| calls && text != own);

        let buffer = buffer.as_chunks_mut().0;
        let mut parts = [None; 2];
        let mut len = 0;
        for (part, section) in parts.iter_mut().zip([own].into_iter().chain(text)) {
            let (slots, []) = self.contents(section)?.as_chunks() else {
                return Err(damaged());
            };
            let room = buffer.get_mut(len..len + slots.len());
            room.ok_or(Error::TooSmall("the buffer for instructions"))?
                .copy_from_slice(slots);
            *part = Some((section, len));
            len += slots.len();
        }
        let slots = &mut buffer[..len];
        let mut linker = Linker {
            object: self,
            slots,
            parts,
            resolve: &mut resolve,
        };
        for (section, start) in parts.into_iter().flatten() {
            for relocation in self.relocations(section)? {
                linker.apply(start, relocation)?;
            }
        }
        Program::starting_at(slots, slot_at(0, entry.st_value)?)
    }

    /// Takes [room](Self::data_bytes) from the front of `storage`, and fills it with the data.
    pub fn load_data<'m>(&self, storage: &mut &'m mut [u8]) -> Result<Data<'m>, Error> {
        let mut load = |area| {
            let bytes = take_aligned(storage, self.area_bytes[area as usize] as usize);
            let bytes = bytes.ok_or(Error::TooSmall("the storage for data"))?;
            for placement in self.placements.iter().filter(|each| each.area == area) {
                self.load_section(placement.section, &mut bytes[placement.offset as usize..])?;
            }
            Ok::<_, Error>(bytes)
        };
        Ok(Data {
            constants: load(Area::Constants)?,
            variables: Cell::from_mut(load(Area::Variables)?).as_slice_of_cells(),
        })
    }

    /// Fills the start of `room`, which is zero.
    fn load_section(&self, section: SectionId, room: &mut [u8]) -> Result<(), Error> {
        let contents = self.contents(section)?;
        let room = room.get_mut(..contents.len()).ok_or_else(damaged)?;
        room.copy_from_slice(contents);
        for relocation in self.relocations(section)? {
            let symbol = self.symbols.get(relocation.r_sym as usize)?;
            let address = self.address_of(&symbol);
            let Some(address) = address.filter(|_| relocation.r_type == R_BPF_64_ABS64) else {
                let reason = "data may hold only the addresses of other data";
                return Err(Error::object(reason, self.name_of(&symbol)?));
            };
            let offset = usize::try_from(relocation.r_offset).ok();
            let word = offset.and_then(|offset| room.get_mut(offset..)?.first_chunk_mut());
            let word = word.ok_or_else(damaged)?;
            *word = address
                .wrapping_add(u64::from_le_bytes(*word))
                .to_le_bytes();
        }
        Ok(())
    }

    /// The program's address of `symbol`, if that is data of this object.
    fn address_of(&self, symbol: &Symbol) -> Option<u64> {
        let placement = self.placement(SectionId(symbol.st_shndx))?;
        let section = Region::address(placement.area as u8) + u64::from(placement.offset);
        Some(section.wrapping_add(symbol.st_value))
    }
}

/// The slot that lies `offset` bytes into a section whose first slot is `start`.
fn slot_at(start: usize, offset: u64) -> Result<usize, Error> {
    match u32::try_from(offset) {
        Ok(bytes) if offset.is_multiple_of(SLOT_BYTES) => {
            Ok(start + (bytes / SLOT_BYTES as u32) as usize)
        }
        _ => Err(damaged()),
    }
}

impl Linker<'_, '_> {
    fn apply(&mut self, section_start: usize, relocation: Rel) -> Result<(), Error> {
        let pc = slot_at(section_start, relocation.r_offset)?;
        let fields = Fields::of(*self.slots.get(pc).ok_or_else(damaged)?);
        let symbol = self.object.symbols.get(relocation.r_sym as usize)?;
        match (relocation.r_type, fields.opcode) {
            (R_BPF_64_64, Fields::WIDE) => {
                let value = self.value_of(&symbol, fields.imm.into())?;
                instruction::set_wide(self.slots, pc, value);
            }
            (R_BPF_64_32, Fields::CALL) => {
                let (src, imm) = self.callee(&symbol, fields.imm, pc)?;
                self.slots[pc] = Fields { src, imm, ..fields }.encode();
            }
            _ => return Err(Error::at(pc, "its kind of relocation is not supported")),
        }
        Ok(())
    }

    /// What a wide immediate loads.
    fn value_of(&mut self, symbol: &Symbol, addend: i64) -> Result<u64, Error> {
        let object = self.object;
        let name = object.name_of(symbol)?;
        if object.map_section == Some(SectionId(symbol.st_shndx)) {
            let offset = symbol.st_value.wrapping_add_signed(addend);
            let index = object.maps.iter().position(|map| map.0 == offset);
            let index = index.ok_or_else(|| Error::object("this points within a map", name))?;
            let name = object.maps[index].1;
            let handle = (self.resolve)(Import::Map { index, name });
            return handle.ok_or_else(|| Error::object("the host has no such map", name));
        }
        let address = if symbol.is_undefined() {
            (self.resolve)(Import::Variable(name)).ok_or("the host has no such variable")
        } else {
            let address = object.address_of(symbol);
            address.ok_or("only the addresses of data and of maps can be taken")
        };
        let address = address.map_err(|reason| Error::object(reason, name))?;
        Ok(address.wrapping_add_signed(addend))
    }

    /// The `src` and the `imm` of the call at `pc`.
    fn callee(&mut self, symbol: &Symbol, addend: i32, pc: usize) -> Result<(u8, i32), Error> {
        let name = self.object.name_of(symbol)?;
        if symbol.is_undefined() {
            let number = (self.resolve)(Import::Function(name));
            let number = number.and_then(|number| u32::try_from(number).ok());
            let number =
                number.ok_or_else(|| Error::object("the host has no such helper", name))?;
            return Ok((Fields::CALLS_HELPER, number as i32));
        }
        let mut parts = self.parts.into_iter().flatten();
        let Some((_, start)) = parts.find(|part| part.0 == SectionId(symbol.st_shndx)) else {
            let reason = "a callee must be in the caller's section or in `.text`";
            return Err(Error::object(reason, name));
        };
        // As in any call, the addend counts from the slot after.
        let distance = slot_at(start, symbol.st_value)? as i64 + i64::from(addend) - pc as i64;
        let distance = i32::try_from(distance).map_err(|_| damaged())?;
        Ok((Fields::CALLS_LOCAL, distance))
    }
}
