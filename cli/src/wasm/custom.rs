//! The custom sections that a text asks for.

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{LinkerNote, LinkerNoteKind, Module};
use wasm_encoder::CustomSection;

use super::{Kind, Unit};

/// A variable in a section whose name starts so is the contents of a custom section, and has no
/// address.
pub const PREFIX: &str = ".custom_section.";

impl<'s> Unit<'s> {
    /// Gathers them from named metadata, as rustc writes them, and from variables, as clang does.
    pub(super) fn add_custom_sections(&mut self, module: &Module<'s>) -> Result<()> {
        for &LinkerNote { kind, strings } in &module.linker_notes {
            let (LinkerNoteKind::CustomSection, &[name, contents]) = (kind, strings) else {
                bail!("a WebAssembly object has no place for `!{}`", kind.name());
            };
            let name = str::from_utf8(name).context("the name of a custom section is not UTF-8")?;
            self.custom_sections
                .entry(name)
                .or_default()
                .extend(contents);
        }
        for item in &mut self.items {
            let Some(name) = item
                .section
                .and_then(|section| section.strip_prefix(PREFIX))
            else {
                continue;
            };
            let Kind::Data(Some(datum)) = &item.kind else {
                continue;
            };
            ensure!(
                datum.pointers.is_empty(),
                "`{}` is in a custom section, which cannot hold addresses",
                item.name
            );
            ensure!(
                !item.is_used,
                "`{}` is in a custom section, and so has no address",
                item.name
            );
            let contents = self.custom_sections.entry(name).or_default();
            let end = contents.len() + datum.size as usize;
            contents.extend(datum.bytes.iter());
            contents.resize(end, 0);
            item.kind = Kind::Data(None);
        }
        let is_reserved = |name: &&&str| {
            matches!(**name, "linking" | "target_features") || name.starts_with("reloc.")
        };
        match self.custom_sections.keys().find(is_reserved) {
            Some(name) => {
                bail!("the custom section `{name:.100}` is one that dagling writes itself")
            }
            None => Ok(()),
        }
    }

    pub(super) fn encoded_custom_sections(&self) -> impl Iterator<Item = CustomSection<'_>> {
        self.custom_sections
            .iter()
            .map(|(&name, contents)| CustomSection {
                name: name.into(),
                data: contents.into(),
            })
    }
}
