//! What goes just before a function: its `prefix` data, instructions for a tracer to patch, and the
//! words that a sanitizer checks.

use anyhow::{Context, Result, ensure};
use dagling_llvm::GlobalId;
use dagling_targets::Profile;
use object::elf;

use crate::compiled::Compiled;
use crate::image::{Image, Placement, Referent, Relocation, SectionId, SectionKey};
use crate::settings::Settings;

/// Both `endbr64` and `bti` take this many.
const LANDING_PAD_BYTES: u64 = 4;

#[derive(Default)]
pub struct Preamble {
    pub prefix: Option<Placement>,
    /// How far before the function the instructions to patch start.
    pub nop_bytes: u64,
}

/// Adds to `section` what goes before `function`. Any padding goes before that, so that it ends where
/// the function starts.
pub fn place(
    image: &mut Image<'_>,
    section: SectionId,
    function: &Compiled<'_>,
) -> Result<Preamble> {
    let global = &image.module.globals[function.id.index()];
    if global.prefix.is_none() && global.type_prefix.is_none() && global.patchable().is_none() {
        return Ok(Preamble::default());
    }
    let nop_count = global
        .patchable()
        .map_or(0, |patchable| patchable.prefix_nops);
    let nops = (image.dialect.inline.padding(function.granule.into())).repeat(nop_count.into());
    let words = global.type_prefix.map(|words| words.map(u32::to_le_bytes));
    let words = words.as_ref().map_or(&[][..], |words| words.as_flattened());
    ensure!(
        nops.is_empty() || words.is_empty(),
        "`{}` has both a patchable prefix and `!func_sanitize`",
        image.name_of(function.id)
    );
    let (data, alignment) = (global.prefix, global.alignment);
    let data_bytes = data.map_or(0, |data| data.size);
    let length = data_bytes + (nops.len() + words.len()) as u64;
    let padding =
        vec![image.dialect.filler; (length.next_multiple_of(alignment.into()) - length) as usize];

    let mut append = |bytes: &[u8], size: u64, alignment, is_data| {
        let placed = image.append(section, bytes, size, alignment)?;
        if is_data {
            image.mark_as_data(placed);
        }
        anyhow::Ok(placed)
    };
    append(&padding, padding.len() as u64, alignment, true)?;
    let prefix = data
        .map(|data| append(data.bytes, data.size, 1, true))
        .transpose()?;
    append(&nops, nops.len() as u64, 1, false)?;
    append(words, words.len() as u64, 1, true)?;
    Ok(Preamble {
        prefix,
        nop_bytes: nops.len() as u64,
    })
}

/// Lists the address of the first instruction to patch, if the function `id` has any. The entry stays in
/// a program only as long as the function does.
pub fn list_patchable_entry(
    image: &mut Image<'_>,
    id: GlobalId,
    nop_bytes: u64,
    settings: &Settings,
) -> Result<()> {
    let global = &image.module.globals[id.index()];
    let Some(patchable) = global.patchable() else {
        return Ok(());
    };
    let text = image.placements[id.index()].context("internal error: a function has no place")?;
    let has_pad = (image.module.profile_of(global) | settings.profile).has(Profile::LANDING_PADS);
    let start = if nop_bytes == 0 && has_pad {
        text.offset + LANDING_PAD_BYTES
    } else {
        text.offset - nop_bytes
    };
    let key = SectionKey {
        name: patchable.section.into(),
        comdat: global.comdat,
        associated: Some(id),
        ..SectionKey::default()
    };
    let list = image.section_with(key, elf::SHF_WRITE);
    let bytes = image.architecture.pointer_bits() / 8;
    let offset = image.append(list, &[], bytes.into(), bytes)?.offset;
    let kind = image.dialect.absolute.of(bytes)?;
    let referent = Referent::Section(text.section);
    image.sections[list.0].relocations.push(Relocation {
        offset,
        kind,
        referent,
        addend: start as i64,
    });
    Ok(())
}
