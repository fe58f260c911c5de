//! Places variables, aliases and the lists of constructors in an image whose functions are placed.

use anyhow::{Context, Result, bail};
use dagling_llvm::{
    Contents, Data, DataRelocation, GlobalId, Linkage, Place, SectionKind, Structor,
};
use dagling_targets::RelocationModel;
use object::elf;

use crate::image::{Image, Placement, Referent, Relocation, SectionKey};
use crate::merging::{Mergeable, mergeable_globals};
use crate::settings::Settings;

/// `labels` has the place of each block whose address an initializer holds.
pub fn place_data(
    image: &mut Image<'_>,
    labels: &[Option<Placement>],
    settings: &Settings,
) -> Result<()> {
    let variables: Vec<_> = image.module.variables().collect();
    let mergeable = mergeable_globals(&image.module);
    for (id, data) in &variables {
        match mergeable[id.index()] {
            Some(kind) => place_mergeable(image, *id, data, kind)?,
            None => place_variable(image, *id, data, settings)?,
        }
    }
    place_aliases(image)?;
    for &(id, data) in &variables {
        let Some(variable) = image.placements[id.index()] else {
            continue;
        };
        for relocation in data.relocations {
            relocate(image, variable, relocation, labels)
                .with_context(|| format!("in `{}`", image.name_of(id)))?;
        }
    }
    for &(id, _) in &variables {
        if image.module.emulates_thread_locals && image.module.globals[id.index()].is_thread_local {
            place_descriptor(image, id)?;
        }
    }
    place_structors(image, ".init_array", &image.module.constructors.clone())?;
    place_structors(image, ".fini_array", &image.module.destructors.clone())
}

fn place_aliases(image: &mut Image<'_>) -> Result<()> {
    for (index, global) in image.module.globals.iter().enumerate() {
        if let Contents::Alias { target, offset } = global.contents {
            let whole =
                image.placements[target.index()].context("an alias is of a common variable")?;
            let size = whole.size.saturating_sub(offset as u64);
            image.placements[index] = Some(Placement {
                offset: whole.offset.wrapping_add_signed(offset),
                size,
                ..whole
            });
        }
    }
    Ok(())
}

fn place_mergeable(
    image: &mut Image<'_>,
    id: GlobalId,
    data: &Data<'_>,
    kind: Mergeable,
) -> Result<()> {
    let asked = image.module.globals[id.index()].alignment;
    // A linker aligns every piece as the whole section is aligned, so the name tells alignments
    // apart.
    let (name, entry_bytes, alignment, flags) = match kind {
        Mergeable::String { character_bytes } => (
            format!(".rodata.str{character_bytes}.{asked}"),
            character_bytes,
            asked,
            elf::SHF_STRINGS,
        ),
        Mergeable::Constant { bytes } => (format!(".rodata.cst{bytes}"), bytes, bytes, 0),
    };
    let key = SectionKey {
        name: name.into(),
        entry_bytes,
        ..SectionKey::default()
    };
    let section = image.section_with(key, elf::SHF_MERGE | flags);
    image.placements[id.index()] = Some(image.append(section, data.bytes, data.size, alignment)?);
    Ok(())
}

fn place_variable(
    image: &mut Image<'_>,
    id: GlobalId,
    data: &Data<'_>,
    settings: &Settings,
) -> Result<()> {
    let global = &image.module.globals[id.index()];
    if global.linkage == Linkage::Common && !settings.is_detached {
        return Ok(());
    }
    let is_zeros = data.bytes.is_empty() && data.relocations.is_empty();
    // Only an address in position-independent code is left for the loader to write.
    let is_final_once_linked = image.module.relocation_model == RelocationModel::Static
        || data
            .relocations
            .iter()
            .all(|relocation| relocation.base.is_some());
    let (name, flags, kind) = match (
        global.is_thread_local && !image.module.emulates_thread_locals,
        data.is_constant,
    ) {
        (true, _) => (
            if is_zeros { ".tbss" } else { ".tdata" },
            elf::SHF_WRITE | elf::SHF_TLS,
            None,
        ),
        (_, true) if is_final_once_linked => (".rodata", 0, Some(SectionKind::Constants)),
        (_, true) => (".data.rel.ro", elf::SHF_WRITE, Some(SectionKind::Relocated)),
        (_, false) if is_zeros => (".bss", elf::SHF_WRITE, Some(SectionKind::Zeros)),
        (_, false) => (".data", elf::SHF_WRITE, Some(SectionKind::Data)),
    };
    let of_pragma = kind
        .and_then(|kind| global.pragma_section(kind))
        .filter(|_| global.section.is_none());
    // A relocation needs bytes to apply to, even in a section named as if it had none.
    let bytes = if data.bytes.is_empty() && !is_zeros {
        &[0]
    } else {
        data.bytes
    };
    let alignment = global.alignment;
    let own = &mut image.module.globals[id.index()].section;
    *own = own.or(of_pragma);
    let section = image.section_for(id, name, flags, settings.data_sections);
    if of_pragma.is_some()
        && kind == Some(SectionKind::Zeros)
        && image.sections[section.0].size == 0
    {
        image.sections[section.0].kind = elf::SHT_NOBITS;
    }
    let placed = image.append(section, bytes, data.size, alignment)?;
    image.mark_as_data(placed);
    image.placements[id.index()] = Some(placed);
    Ok(())
}

/// Puts an address, or a difference of two, in `variable`. A difference within one section is known
/// now, and anything else becomes a relocation.
pub fn relocate(
    image: &mut Image<'_>,
    variable: Placement,
    relocation: &DataRelocation,
    labels: &[Option<Placement>],
) -> Result<()> {
    let DataRelocation {
        size,
        target,
        base,
        mut addend,
        ..
    } = *relocation;
    let offset = variable.offset + relocation.offset;
    let placement = |place| match place {
        Place::Global(id) => image.placements[id.index()].map(|own| Placement {
            offset: own.offset | image.code_bit_of(id),
            ..own
        }),
        Place::Label(label) => labels[label.index()],
    };
    let dialect = image.dialect;
    let kind = match base.map(placement) {
        None if let Some(absolute) = dialect.absolute.get(size) => absolute,
        Some(Some(base))
            if base.section == variable.section
                && let Some(relative) = dialect.relative.get(size) =>
        {
            addend = addend.wrapping_add(offset.wrapping_sub(base.offset) as i64);
            let is_function = matches!(target, Place::Global(id) if image.module.globals[id.index()].is_function());
            if size == 4 && is_function {
                dialect.to_function
            } else {
                relative
            }
        }
        Some(Some(base))
            if let Some(target) =
                placement(target).filter(|target| target.section == base.section) =>
        {
            let difference = target
                .offset
                .wrapping_sub(base.offset)
                .wrapping_add_signed(addend)
                .to_le_bytes();
            let bytes =
                &mut image.sections[variable.section.0].bytes[offset as usize..][..size as usize];
            bytes.copy_from_slice(&difference[..size as usize]);
            return Ok(());
        }
        None => bail!("an address does not fit in {size} bytes"),
        Some(_) => {
            bail!("an object file cannot hold a difference of addresses in two other sections")
        }
    };
    let referent = match (target, placement(target)) {
        (Place::Global(id), _) => Referent::Global(id),
        (Place::Label(_), label) => {
            let label = label.context("a block address is in a function that is not compiled")?;
            addend = addend.wrapping_add_unsigned(label.offset);
            Referent::Section(label.section)
        }
    };
    image.sections[variable.section.0]
        .relocations
        .push(Relocation {
            offset,
            kind,
            referent,
            addend,
        });
    Ok(())
}

/// Adds the descriptor of an emulated thread-local variable, and moves the variable's symbol to it.
///
/// `__emutls_get_address` takes four words: the size, the alignment, a word for its own use, and
/// the address of the initial value, which is placed already.
fn place_descriptor(image: &mut Image<'_>, id: GlobalId) -> Result<()> {
    let value = image.placements[id.index()].context("a thread-local variable is common")?;
    let word_bytes = image.architecture.pointer_bits() as usize / 8;
    let words = [
        value.size,
        image.module.globals[id.index()].alignment.into(),
        0,
        0,
    ];
    let bytes: Vec<_> = words
        .iter()
        .flat_map(|word| word.to_le_bytes().into_iter().take(word_bytes))
        .collect();
    let section = image.section(b".data", None, elf::SHF_WRITE);
    let descriptor = image.append(section, &bytes, bytes.len() as u64, word_bytes as u32)?;
    image.sections[section.0].relocations.push(Relocation {
        offset: descriptor.offset + 3 * word_bytes as u64,
        kind: image.dialect.absolute.of(word_bytes as u32)?,
        referent: Referent::Section(value.section),
        addend: value.offset as i64,
    });
    image.placements[id.index()] = Some(descriptor);
    Ok(())
}

fn place_structors(image: &mut Image<'_>, array: &str, structors: &[Structor]) -> Result<()> {
    for structor in structors {
        if !image.module.keeps(structor) {
            continue;
        }
        let Structor {
            priority,
            function,
            associated,
        } = *structor;
        let associated = associated.map(|id| &image.module.globals[id.index()]);
        let name = if priority == Structor::DEFAULT_PRIORITY {
            array.to_owned()
        } else {
            format!("{array}.{priority:05}")
        };
        let section = image.section(
            name.as_bytes(),
            associated.and_then(|global| global.comdat),
            elf::SHF_WRITE,
        );
        let size = image.architecture.pointer_bits() / 8;
        let offset = image.append(section, &[], size.into(), size)?.offset;
        let kind = image.dialect.absolute.of(size)?;
        let entry = Relocation {
            offset,
            kind,
            referent: Referent::Global(function),
            addend: 0,
        };
        image.sections[section.0].relocations.push(entry);
    }
    Ok(())
}
