//! Hands an image to the libraries' [`Installer`], which links it in memory.
//!
//! Each global is the symbol with its own number, and the sections have the numbers after those.

use anyhow::{Context, Result, bail};
use dagling_llvm::{GlobalId, Linkage};
use dagling_targets::install::Segment;
use dagling_targets::{Arena, Import, Installed, Installer, Symbol};
use object::elf;

use crate::image::{AssembledSymbol, Image, Referent, Section};

/// An upper bound on the arena that [`gather`] needs.
pub fn arena_bytes(image: &Image<'_>) -> usize {
    let relocations: usize = image
        .sections
        .iter()
        .map(|section| section.relocations.len() + section.assembled_relocations.len())
        .sum();
    (64 << 10) + 128 * (image.module.globals.len() + image.sections.len() + relocations)
}

/// An installer that holds all of `image`.
pub fn gather<'a>(image: &'a Image<'_>, arena: &'a mut Arena<'_>) -> Result<Installer<'a>> {
    let indirect = image
        .module
        .globals
        .iter()
        .position(|global| global.is_indirect);
    let is_indirect = |(&id, symbol): (&GlobalId, &AssembledSymbol)| {
        (symbol.kind == elf::STT_GNU_IFUNC).then_some(id)
    };
    if let Some(id) = indirect
        .map(|index| GlobalId(index as u32))
        .or(image.assembled_symbols.iter().find_map(is_indirect))
    {
        bail!(
            "the indirect function `{}` needs a linker",
            image.name_of(id)
        );
    }
    let mut installer = Installer::new(arena, image.dialect.installer_target);
    for (index, section) in image.sections.iter().enumerate() {
        let own = section_symbol(image, index)?;
        let alignment = section.alignment as u32;
        let size = u32::try_from(section.size).context("a section passes the limit of 4 GiB")?;
        installer.section(own, segment_of(section), &section.bytes, size, alignment);
        for relocation in section
            .relocations
            .iter()
            .chain(&section.assembled_relocations)
        {
            let offset = relocation.offset as u32;
            let kind = u16::try_from(relocation.kind)?;
            installer.relocation(
                own,
                offset,
                kind,
                import(image, relocation.referent)?,
                relocation.addend,
            );
        }
    }
    for (index, placement) in image.placements.iter().enumerate() {
        if let Some(placement) = placement {
            installer.alias(
                symbol(index)?,
                section_symbol(image, placement.section.0)?,
                placement.offset | image.code_bit_of(GlobalId(index as u32)),
            );
        }
    }
    Ok(installer)
}

/// The name by which a linker would know `import`.
pub fn name_of(image: &Image<'_>, import: Import) -> Vec<u8> {
    match import {
        Import::Symbol(symbol) | Import::ThreadLocal(symbol) => {
            image.module.globals[symbol.index() as usize].name.into()
        }
        Import::Runtime(routine) => routine.to_string().into(),
        _ => unreachable!("an image has no other imports"),
    }
}

/// Where each section of `image` was installed.
pub fn section_addresses(
    image: &Image<'_>,
    installed: &Installed<'_>,
) -> impl Iterator<Item = u64> {
    let address = |index| installed.address_of(section_symbol(image, index).ok()?);
    (0..image.sections.len()).map(move |index| address(index).expect("each section was defined"))
}

fn import(image: &Image<'_>, referent: Referent) -> Result<Import> {
    Ok(match referent {
        Referent::Global(id) if image.module.globals[id.index()].linkage == Linkage::Weak => {
            Import::Symbol(symbol(id.index())?.weak())
        }
        Referent::Global(id) => Import::Symbol(symbol(id.index())?),
        Referent::Section(section) => Import::Symbol(section_symbol(image, section.0)?),
        Referent::Runtime(routine) => Import::Runtime(routine),
        Referent::External(name) => bail!("`{name}` needs a linker"),
    })
}

pub fn symbol(number: usize) -> Result<Symbol> {
    u32::try_from(number)
        .ok()
        .and_then(Symbol::new)
        .context("the globals and sections pass the limit on symbols")
}

fn section_symbol(image: &Image<'_>, index: usize) -> Result<Symbol> {
    symbol(image.module.globals.len() + index)
}

fn segment_of(section: &Section<'_>) -> Segment {
    match section.flags {
        flags if flags & elf::SHF_EXECINSTR != 0 => Segment::Code,
        flags if flags & elf::SHF_WRITE != 0 && !section.name.starts_with(b".data.rel.ro") => {
            Segment::Variables
        }
        _ => Segment::Constants,
    }
}
