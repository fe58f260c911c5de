//! Gives a unit the first values of its variables.

use std::borrow::Cow;

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::{Contents, Data, DataRelocation, Module, Place, Structor};

use super::{Datum, ItemId, Kind, Pointer, Unit};
use crate::merging::{Mergeable, mergeable_globals};

impl<'s> Unit<'s> {
    pub(super) fn add_variables(&mut self, module: &Module<'s>) -> Result<()> {
        for ((id, global), mergeable) in self
            .ids()
            .zip(&module.globals)
            .zip(mergeable_globals(module))
        {
            if let Contents::Variable(data) = global.contents {
                // The linker merges only strings of bytes that need no alignment.
                let is_string = mergeable == Some(Mergeable::String { character_bytes: 1 })
                    && global.alignment == 1;
                self.add_variable(id, &data, global.alignment, is_string)
                    .with_context(|| format!("in `{}`", self.items[id.0].name))?;
            }
        }
        Ok(())
    }

    fn add_variable(
        &mut self,
        id: ItemId,
        data: &Data<'s>,
        alignment: u32,
        is_string: bool,
    ) -> Result<()> {
        match &mut self.items[id.0].kind {
            Kind::Data(_) => {}
            _ if !data.relocations.is_empty() => {
                bail!("a variable in address space 1 cannot start as an address")
            }
            Kind::Global { first, .. } => {
                *first = Some(data.bytes);
                return Ok(());
            }
            _ => return Ok(()),
        }
        let size = data
            .size
            .try_into()
            .ok()
            .context("a variable passes the limit of 4 GiB")?;
        let mut datum = Datum {
            bytes: Cow::Borrowed(data.bytes),
            size,
            alignment,
            is_constant: data.is_constant,
            is_string,
            pointers: vec![],
        };
        data.relocations
            .iter()
            .try_for_each(|relocation| self.add_pointer(&mut datum, relocation))?;
        // The linker gathers constructors from a list of its own, and not from such a section.
        if let Some(suffix) = self.items[id.0]
            .section
            .and_then(|name| name.strip_prefix(".init_array"))
        {
            let priority = suffix
                .strip_prefix('.')
                .map_or(Ok(Structor::DEFAULT_PRIORITY), str::parse);
            let priority =
                priority.context("a section of constructors has no number for a priority")?;
            self.constructors.extend(
                datum
                    .pointers
                    .iter()
                    .map(|pointer| (priority, pointer.target)),
            );
            self.items[id.0].section = None;
        }
        self.items[id.0].kind = Kind::Data(Some(datum));
        Ok(())
    }

    /// The address of a block is a number, so it goes straight into the bytes.
    fn add_pointer(&self, datum: &mut Datum<'_>, relocation: &DataRelocation) -> Result<()> {
        let split = |place| match place {
            Some(Place::Global(id)) => (Some(ItemId::from(id)), 0),
            Some(Place::Label(label)) => (None, i64::from(self.labels[label.index()])),
            None => (None, 0),
        };
        let (target, added) = split(Some(relocation.target));
        let (base, subtracted) = split(relocation.base);
        let offset = relocation.offset as usize;
        let size = relocation.size as usize;
        let addend = relocation.addend.wrapping_add(added - subtracted);
        let Some(target) = target.filter(|&target| Some(target) != base) else {
            ensure!(
                target == base,
                "an address is subtracted from that of a block"
            );
            let bytes = datum.bytes.to_mut();
            bytes.resize(bytes.len().max(offset + size), 0);
            bytes[offset..][..size]
                .iter_mut()
                .enumerate()
                .for_each(|(index, byte)| *byte = (addend >> (8 * index.min(7))) as u8);
            return Ok(());
        };
        let addend = addend as i32;
        datum.pointers.push(Pointer {
            offset: offset as u32,
            size: relocation.size,
            target,
            base,
            addend,
        });
        Ok(())
    }
}
