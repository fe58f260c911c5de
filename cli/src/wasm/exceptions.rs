//! The tags that a unit's code names, and the LSDA of each function that asks the personality routine.

use anyhow::Result;
use dagling_llvm::Linkage;
use dagling_targets::wasm::Use;
use dagling_targets::{RelocationModel, Runtime};
use gimli::constants::DW_EH_PE_absptr;
use gimli::leb128::write::unsigned;

use super::{Datum, Item, ItemId, Kind, Pointer, Unit};
use crate::compiled::Compiled;
use crate::lsda::{Actions, Lsda, TypeFormat};

const POINTER_BYTES: u32 = 4;
const TYPES: TypeFormat = TypeFormat {
    encoding: DW_EH_PE_absptr,
    bytes: POINTER_BYTES as usize,
    has_words_in_filters: false,
};

impl Unit<'_> {
    /// Code has no addresses here. So the table of call sites has an entry for each catch, which its
    /// code names by the position.
    pub(super) fn add_exception_table(&mut self, compiled: &Compiled<'_>) -> Result<()> {
        let Compiled { code, handlers, .. } = compiled;
        self.has_exceptions |= handlers.personality.is_some()
            || code
                .relocations()
                .any(|relocation| relocation.kind == Use::Tag as u16);
        let Some(table) = handlers.table else {
            return Ok(());
        };
        let mut actions = Actions::new(handlers, TYPES);
        let mut sites = vec![];
        for (position, (_, clauses)) in (0..).zip(&handlers.pads) {
            unsigned(&mut sites, position)?;
            unsigned(&mut sites, actions.first(clauses)?)?;
        }
        let Lsda { bytes, references } = actions.into_lsda(&sites)?;
        let pointers = references.into_iter().map(|(offset, target)| Pointer {
            offset: offset as u32,
            size: POINTER_BYTES,
            target: target.into(),
            base: None,
            addend: 0,
        });
        self.items[table.index()].kind = Kind::Data(Some(Datum {
            size: bytes.len().try_into()?,
            bytes: bytes.into(),
            alignment: POINTER_BYTES,
            is_constant: true,
            is_string: false,
            pointers: pointers.collect(),
        }));
        Ok(())
    }

    /// All the code of a program must have the same tag. So each object has a weak one, except that a
    /// shared library gets it from its loader.
    pub(super) fn tag(&mut self, tag: Runtime) -> ItemId {
        let is_defined = self.options.relocation_model == RelocationModel::Static;
        let linkage = if is_defined {
            Linkage::Weak
        } else {
            Linkage::External
        };
        self.named(Item::new(
            tag.to_string(),
            linkage,
            Kind::Tag { is_defined },
        ))
    }
}
