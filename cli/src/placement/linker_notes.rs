//! Puts named metadata, such as the libraries to link, in the ELF sections where tools look for it.

use anyhow::{Result, ensure};
use dagling_llvm::{LinkerNote, LinkerNoteKind};
use object::elf;

use crate::image::{Image, SHT_LLVM_DEPENDENT_LIBRARIES, SHT_LLVM_LINKER_OPTIONS, SectionKey};

pub fn place(image: &mut Image<'_>) -> Result<()> {
    const STRINGS: u32 = elf::SHF_MERGE | elf::SHF_STRINGS;
    for LinkerNote { kind, strings } in image.module.linker_notes.clone() {
        let (name, section_kind, flags) = match kind {
            LinkerNoteKind::Library => (".deplibs", SHT_LLVM_DEPENDENT_LIBRARIES, STRINGS),
            LinkerNoteKind::Option => {
                (".linker-options", SHT_LLVM_LINKER_OPTIONS, elf::SHF_EXCLUDE)
            }
            LinkerNoteKind::CommandLine => (".GCC.command.line", elf::SHT_PROGBITS, STRINGS),
            // It means nothing outside WebAssembly, to LLVM either.
            LinkerNoteKind::CustomSection => continue,
        };
        ensure!(
            kind != LinkerNoteKind::Option || strings.len() == 2,
            "`!{}` holds pairs of strings",
            kind.name()
        );
        let entry_bytes = u32::from(flags == STRINGS);
        let id = image.section_with(
            SectionKey {
                name: name.into(),
                entry_bytes,
                ..SectionKey::default()
            },
            0,
        );
        image.sections[id.0].kind = section_kind;
        image.sections[id.0].flags = flags;
        for string in strings {
            ensure!(
                !string.contains(&0),
                "a string in `!{}` has a zero byte",
                kind.name()
            );
            image.append(id, string, string.len() as u64 + 1, 1)?;
        }
    }
    Ok(())
}
