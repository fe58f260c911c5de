//! Places what `.eh_frame` leads to for a function with a personality routine: its
//! [LSDA](crate::lsda), and a pointer to the routine and to each type.
//!
//! The tables are read-only, and those globals may lie in another image. So the tables refer to the
//! pointers, which a loader can fill in.

use std::collections::HashMap;

use anyhow::Result;
use dagling_llvm::GlobalId;
use gimli::constants::{DW_EH_PE_indirect, DwEhPe};
use object::elf;

use crate::compiled::Compiled;
use crate::image::{Image, Placement, Referent, Relocation, Section, SectionId, SectionKey};
use crate::lsda::{Lsda, TypeFormat};

pub const EXCEPTION_TABLE: &str = ".gcc_except_table";

/// How unwind tables hold an address.
#[derive(Clone, Copy)]
pub struct AddressFormat {
    pub encoding: DwEhPe,
    pub bytes: usize,
    pub relocation: u32,
}

impl AddressFormat {
    /// The encoding of the address of a pointer.
    pub fn indirect(self) -> DwEhPe {
        DwEhPe(self.encoding.0 | DW_EH_PE_indirect.0)
    }

    /// Has the bytes at `offset` refer to `place`.
    pub fn relocation_to(self, offset: u64, place: Placement) -> Relocation {
        Relocation {
            offset,
            kind: self.relocation,
            referent: Referent::Section(place.section),
            addend: place.offset as i64,
        }
    }
}

/// The pointer to each type.
#[derive(Default)]
pub struct TypePointers(HashMap<GlobalId, Placement>);

impl TypePointers {
    /// Places the LSDA of the function that lies at `text`.
    pub fn add_lsda(
        &mut self,
        image: &mut Image<'_>,
        compiled: &Compiled<'_>,
        text: Placement,
        format: AddressFormat,
    ) -> Result<Placement> {
        let types = TypeFormat {
            encoding: format.indirect(),
            bytes: format.bytes,
            has_words_in_filters: false,
        };
        let Lsda { bytes, references } = Lsda::new(&compiled.code, &compiled.handlers, types)?;
        // A linker that drops the function's own section drops the table too.
        let Section { name, comdat, .. } = &image.sections[text.section.0];
        let owner = (name != b".text" && comdat.is_none()).then_some(compiled.id);
        let section = section_beside(image, text.section, EXCEPTION_TABLE, owner);
        let lsda = image.append(section, &bytes, bytes.len() as u64, format.bytes as u32)?;
        for (offset, id) in references {
            let pointer = match self.0.get(&id) {
                Some(&pointer) => pointer,
                None => add_pointer(image, id)?,
            };
            self.0.insert(id, pointer);
            let relocation = format.relocation_to(lsda.offset + offset as u64, pointer);
            image.sections[section.0].relocations.push(relocation);
        }
        Ok(lsda)
    }
}

/// Places a pointer to `id`. It has a section of its own, so that it keeps nothing else alive, and
/// since linkers tell personality routines apart by symbols without their addends.
pub fn add_pointer(image: &mut Image<'_>, id: GlobalId) -> Result<Placement> {
    let name = [
        b".data.rel.ro.DW.ref.",
        image.module.globals[id.index()].name,
    ]
    .concat();
    let section = image.section(&name, None, elf::SHF_WRITE);
    let bytes = image.architecture.pointer_bits() / 8;
    let pointer = image.append(section, &[], bytes.into(), bytes)?;
    let kind = image.dialect.absolute.of(bytes)?;
    image.sections[section.0].relocations.push(Relocation {
        offset: pointer.offset,
        kind,
        referent: Referent::Global(id),
        addend: 0,
    });
    Ok(pointer)
}

/// The section for the tables of `text`, which is named after it and is in its group.
pub fn section_beside(
    image: &mut Image<'_>,
    text: SectionId,
    prefix: &str,
    associated: Option<GlobalId>,
) -> SectionId {
    let text = &image.sections[text.0];
    let suffix = if text.name == b".text" {
        &[]
    } else {
        &text.name[..]
    };
    let key = SectionKey {
        name: [prefix.as_bytes(), suffix].concat(),
        comdat: text.comdat,
        associated,
        ..SectionKey::default()
    };
    image.section_with(key, 0)
}
