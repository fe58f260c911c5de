//! Writes a module whose contents are numbered.

use core::fmt::Write;

use dagling_core::arena::Region;
use dagling_core::error::Result;
use dagling_core::support::sort_by_key;
use dagling_core::{Referent, Runtime, fault};

use super::link::{FUNCTION_TABLE, HEAP_BASE, Layout};
use super::{Entity, Entry, WasmModule};
use crate::wasm::bytes::{Bytes, PADDED, padded};
use crate::wasm::encode::write_constant;
use crate::wasm::encoding::{DIRECT_CALL, END};
use crate::wasm::registers::{self, class_of, value_type};

const HEADER: &[u8] = b"\0asm\x01\0\0\0";
const PAGE_BYTES: u32 = 1 << 16;

#[derive(Clone, Copy)]
enum Section {
    Type = 1,
    Import,
    Function,
    Table,
    Memory,
    Global,
    Export,
    Element = 9,
    Code,
    Data,
    Tag = 13,
}

/// What is imported or exported.
#[derive(Clone, Copy)]
enum Kind {
    Function,
    Table,
    Memory,
    Global,
}

impl Write for Bytes<'_> {
    fn write_str(&mut self, text: &str) -> core::fmt::Result {
        self.bytes(text.as_bytes());
        Ok(())
    }
}

impl Bytes<'_> {
    /// What `contents` writes, after its size.
    fn sized(&mut self, contents: impl FnOnce(&mut Self) -> Result) -> Result {
        let start = self.length;
        self.bytes(&[0; PADDED]);
        contents(self)?;
        self.overwrite(
            start,
            &padded(self.length.saturating_sub(start.saturating_add(PADDED)) as i64),
        );
        Ok(())
    }

    /// `items` writes them, and returns how many they are.
    fn section(
        &mut self,
        section: Section,
        items: &mut dyn FnMut(&mut Self) -> Result<u32>,
    ) -> Result {
        self.byte(section as u8);
        self.sized(|out| {
            let start = out.length;
            out.bytes(&[0; PADDED]);
            items(out).map(|count| out.overwrite(start, &padded(count.into())))
        })
    }

    fn name(&mut self, name: &[u8]) {
        self.unsigned(name.len() as u32);
        self.bytes(name);
    }

    fn export(&mut self, name: &[u8], kind: Kind, index: u32) {
        self.name(name);
        self.indexed(kind as u8, index);
    }

    /// An expression that is one `i32`.
    fn address(&mut self, address: u32) {
        self.constant(address as i32);
        self.byte(END);
    }

    fn address_global(&mut self, address: u32, is_mutable: bool) {
        self.bytes(&[value_type(registers::I32), is_mutable.into()]);
        self.address(address);
    }

    /// The start of a segment for the first memory or table.
    fn segment(&mut self, address: u32, length: u32) {
        self.byte(0);
        self.address(address);
        self.unsigned(length);
    }

    fn table(&mut self, element: u8, size: u32) {
        self.byte(element);
        self.indexed(0, size);
    }
}

impl Layout {
    fn own_exports(&self) -> impl Iterator<Item = (&'static [u8], Kind, u32)> {
        let all: [(&[u8], _, _); _] = [
            (b"memory", Kind::Memory, 0),
            (b"__heap_base", Kind::Global, HEAP_BASE),
            (b"__indirect_function_table", Kind::Table, FUNCTION_TABLE),
        ];
        all.into_iter().chain(
            self.initializer
                .map(|_| (&b"_initialize"[..], Kind::Function, self.functions)),
        )
    }
}

impl WasmModule<'_> {
    pub(super) fn sections<'o>(&self, layout: &Layout, output: &'o mut [u8]) -> Result<&'o [u8]> {
        let mut out = Bytes::new(output);
        out.bytes(HEADER);
        out.section(Section::Type, &mut |out| {
            Ok(self.types.iter().inspect(|ty| out.bytes(ty)).count() as u32)
        })?;
        out.section(Section::Import, &mut |out| {
            self.imports(out).map(|()| layout.imports)
        })?;
        out.section(Section::Function, &mut |out| {
            let own = self.entries.iter().filter_map(|entry| {
                if let Entity::Function { ty, .. } = entry.entity {
                    Some(ty)
                } else {
                    None
                }
            });
            Ok(own
                .chain(layout.initializer)
                .inspect(|ty| out.unsigned(ty.0))
                .count() as u32)
        })?;
        out.section(Section::Table, &mut |out| Ok(self.tables(out, layout)))?;
        out.section(Section::Memory, &mut |out| {
            out.indexed(0, layout.heap_base.div_ceil(PAGE_BYTES));
            Ok(1)
        })?;
        if let Some(ty) = layout.tag_type {
            out.section(Section::Tag, &mut |out| {
                Ok(Runtime::TAGS.map(|_| out.indexed(0, ty.0)).len() as u32)
            })?;
        }
        out.section(Section::Global, &mut |out| self.globals(out, layout))?;
        out.section(Section::Export, &mut |out| self.write_exports(out, layout))?;
        out.section(Section::Element, &mut |out| {
            self.region
                .scratch(|scratch| self.elements(out, layout, scratch))
        })?;
        out.section(Section::Code, &mut |out| self.bodies(out, layout))?;
        out.section(Section::Data, &mut |out| {
            self.region.scratch(|scratch| self.segments(out, scratch))
        })?;
        out.finish()
    }

    fn imports(&self, out: &mut Bytes<'_>) -> Result {
        for entry in self.entries.iter() {
            if let Entity::Import { module, name, ty } = entry.entity {
                out.name(module);
                out.export(name, Kind::Function, ty.0);
            }
        }
        for routine in self
            .routines
            .iter()
            .filter(|routine| routine.provider.is_none())
        {
            out.name(b"env");
            out.sized(|out| {
                write!(out, "{}", routine.runtime)
                    .map_err(|_| fault!(Internal, "a routine has no name"))
            })?;
            out.indexed(Kind::Function as u8, routine.ty.0);
        }
        Ok(())
    }

    fn tables(&self, out: &mut Bytes<'_>, layout: &Layout) -> u32 {
        out.table(value_type(registers::FUNCREF), layout.slots);
        for entry in self.entries.iter() {
            if let Entity::Table { ty, size } = entry.entity {
                out.table(value_type(class_of(ty)), size);
            }
        }
        if layout.has_call_table {
            out.table(value_type(registers::FUNCREF), 1);
        }
        layout.tables + u32::from(layout.has_call_table)
    }

    /// The addresses of exported data come last.
    fn globals(&self, out: &mut Bytes<'_>, layout: &Layout) -> Result<u32> {
        out.address_global(self.stack_bytes, true);
        out.address_global(layout.heap_base, false);
        for entry in self.entries.iter() {
            if let Entity::Global { ty, bytes } = entry.entity {
                out.bytes(&[value_type(class_of(ty)), 1]);
                write_constant(out, class_of(ty), bytes)?;
                out.byte(END);
            }
        }
        let mut data = self
            .exports
            .iter()
            .filter(|&(symbol, _)| matches!(self.resolve(symbol).1.entity, Entity::Data { .. }));
        data.try_fold(layout.globals, |count, (symbol, _)| {
            out.address_global(self.address(symbol, 0)?, false);
            Ok(count + 1)
        })
    }

    fn write_exports(&self, out: &mut Bytes<'_>, layout: &Layout) -> Result<u32> {
        self.region
            .scratch(|scratch| self.check_export_names(layout, scratch))?;
        layout
            .own_exports()
            .for_each(|(name, kind, index)| out.export(name, kind, index));
        let mut addresses = layout.globals..;
        for (symbol, name) in self.exports.iter() {
            let Entry { entity, index, .. } = self.resolve(symbol).1;
            match entity {
                Entity::Import { .. } | Entity::Function { .. } => {
                    out.export(name, Kind::Function, index)
                }
                Entity::Table { .. } => out.export(name, Kind::Table, index),
                Entity::Global { .. }
                    if self.target.has(crate::wasm::features::MUTABLE_GLOBALS) =>
                {
                    out.export(name, Kind::Global, index)
                }
                Entity::Global { .. } => {
                    return Err(fault!(
                        Unsupported,
                        "exporting a global needs the `mutable-globals` feature"
                    ));
                }
                Entity::Data { .. } => {
                    out.export(name, Kind::Global, addresses.next().unwrap_or(0))
                }
                Entity::HeapBase => out.export(name, Kind::Global, HEAP_BASE),
                Entity::Absent | Entity::Alias { .. } => {
                    return Err(fault!(Invalid, "an exported symbol is not defined"));
                }
            }
        }
        Ok((layout.own_exports().count() + self.exports.len()) as u32)
    }

    /// Equal names have equal hashes, so sorting brings them together.
    fn check_export_names(&self, layout: &Layout, scratch: Region<'_>) -> Result {
        let own = layout.own_exports().count();
        let hashed = |name: &[u8]| {
            name.iter().fold(0u64, |hash, &byte| {
                (hash ^ u64::from(byte))
                    .wrapping_mul(0x100_0000_01B3)
                    .rotate_left(5)
            })
        };
        let names = scratch.generated(own + self.exports.len(), |index| {
            let name = layout
                .own_exports()
                .nth(index)
                .map_or_else(|| self.exports[index - own].1, |(name, ..)| name);
            (hashed(name), name)
        })?;
        sort_by_key(names, |&(hash, _)| hash);
        let has_twins = names.windows(2).any(|pair| pair[0] == pair[1]);
        if has_twins {
            Err(fault!(Invalid, "two exports have the same name"))
        } else {
            Ok(())
        }
    }

    fn elements(&self, out: &mut Bytes<'_>, layout: &Layout, scratch: Region<'_>) -> Result<u32> {
        let functions = scratch.filled(layout.slots as usize, 0)?;
        self.entries
            .iter()
            .for_each(|entry| functions[entry.slot as usize] = entry.index);
        out.segment(1, layout.slots - 1);
        functions[1..].iter().for_each(|&index| out.unsigned(index));
        Ok(1)
    }

    fn bodies(&self, out: &mut Bytes<'_>, layout: &Layout) -> Result<u32> {
        for entry in self.entries.iter() {
            let Entity::Function { code, .. } = entry.entity else {
                continue;
            };
            out.unsigned(code.text().len() as u32);
            let start = out.length;
            out.bytes(code.text());
            for relocation in code.relocations() {
                self.relocate(
                    out,
                    start.saturating_add(relocation.offset as usize),
                    code,
                    relocation,
                    layout,
                )?;
            }
        }
        if layout.initializer.is_some() {
            out.sized(|out| {
                out.unsigned(0);
                for constructor in self.constructors.iter() {
                    let index = self.callee(Referent::Symbol(constructor), layout.initializer)?;
                    index
                        .into_iter()
                        .for_each(|index| out.indexed(DIRECT_CALL, index));
                }
                out.byte(END);
                Ok(())
            })?;
        }
        Ok(layout.functions - layout.imports + u32::from(layout.initializer.is_some()))
    }

    /// One segment for each datum that is not all zeros.
    fn segments(&self, out: &mut Bytes<'_>, scratch: Region<'_>) -> Result<u32> {
        let pointers = self.pointers.to_slice(scratch)?;
        pointers
            .iter()
            .try_for_each(|pointer| self.check_pointer(pointer))?;
        sort_by_key(pointers, |pointer| {
            u64::from(pointer.holder.index()) << 32 | u64::from(pointer.offset)
        });
        let mut pointers = &*pointers;
        let mut count = 0;
        for (position, entry) in (0..).zip(self.entries.iter()) {
            let Entity::Data { bytes, .. } = entry.entity else {
                continue;
            };
            let own;
            (own, pointers) = pointers
                .split_at(pointers.partition_point(|pointer| pointer.holder.index() <= position));
            let length = own
                .iter()
                .map(|pointer| pointer.offset + pointer.size)
                .fold(bytes.len() as u32, u32::max);
            if length == 0 {
                continue;
            }
            out.segment(entry.index, length);
            let start = out.length;
            out.bytes(bytes);
            (bytes.len() as u32..length).for_each(|_| out.byte(0));
            for pointer in own {
                let base = pointer.base.map_or(Ok(0), |base| self.address(base, 0))?;
                let number = i64::from(self.address(pointer.target, 0)?) - i64::from(base)
                    + i64::from(pointer.addend);
                out.overwrite(
                    start.saturating_add(pointer.offset as usize),
                    &number.to_le_bytes()[..pointer.size as usize],
                );
            }
            count += 1;
        }
        Ok(count)
    }
}
