//! Writes a unit as a relocatable object.
//!
//! By the tool conventions, an object is a valid module that imports all that it lacks, with custom
//! sections that tell the linker about its symbols and relocations.

use anyhow::{Context, Result, bail, ensure};
use dagling_targets::wasm::{Use, padded};
use wasm_encoder::{
    ConstExpr, Encode, ExportKind, ExportSection, FunctionSection, GlobalSection, HeapType,
    MemoryType, Module, RawSection, SectionId, TableSection, TagSection, ValType,
};

use super::linking::{self, Relocation, RelocationType};
use super::numbering::{List, Numbers, table_type};
use super::{Body, Datum, ItemId, Kind, Pointer, Unit, use_of};

const PAGE_BYTES: u64 = 1 << 16;

impl Unit<'_> {
    pub fn object(mut self) -> Result<Vec<u8>> {
        let (_, mut numbers, mut imports) = self.prepare()?;
        let mut functions = FunctionSection::new();
        let mut tables = TableSection::new();
        let mut tags = TagSection::new();
        let mut globals = GlobalSection::new();
        let mut exports = ExportSection::new();
        let mut code = List::default();
        let mut data = List::default();
        let mut in_code = vec![];
        let mut in_data = vec![];
        let mut memory_bytes = 0u64;
        for (id, item) in self.ids().zip(&self.items) {
            let within = || format!("in `{}`", item.name);
            match &item.kind {
                Kind::Function {
                    ty,
                    body: Some(body),
                } => {
                    functions.function(numbers.type_index(ty));
                    self.write_body(body, &mut numbers, &mut code, &mut in_code)
                        .with_context(within)?;
                    item.export_name
                        .map(|name| exports.export(name, ExportKind::Func, numbers.indices[id.0]));
                }
                Kind::Data(Some(datum)) => {
                    let address = memory_bytes.next_multiple_of(datum.alignment.into());
                    memory_bytes = address + u64::from(datum.size);
                    ensure!(
                        memory_bytes <= i32::MAX as u64,
                        "the variables pass the limit of 2 GiB"
                    );
                    self.write_segment(id, datum, address as i32, &mut data, &mut in_data)
                        .with_context(within)?;
                }
                &Kind::Global {
                    ty,
                    is_mutable,
                    first: Some(bytes),
                } => {
                    let ty = self.global_type(ty, is_mutable).with_context(within)?;
                    let is_linkable = !matches!(ty.val_type, ValType::V128 | ValType::FUNCREF);
                    ensure!(
                        is_linkable,
                        "wasm-ld cannot link `{}`, a global that is a vector or a funcref",
                        item.name
                    );
                    globals.global(ty, &constant(ty.val_type, bytes)?);
                }
                &Kind::Table {
                    ty,
                    size,
                    is_defined: true,
                } => _ = tables.table(table_type(ty, size)),
                Kind::Tag { is_defined: true } => _ = tags.tag(numbers.tag_type()),
                // What is imported, or is another name, has no contents.
                Kind::Function { body: None, .. }
                | Kind::Data(None)
                | Kind::Global { first: None, .. }
                | Kind::Table {
                    is_defined: false, ..
                }
                | Kind::Tag { is_defined: false }
                | Kind::Alias { .. } => {}
            }
        }
        let minimum = memory_bytes.div_ceil(PAGE_BYTES);
        let memory = MemoryType {
            minimum,
            maximum: None,
            memory64: false,
            shared: false,
            page_size_log2: None,
        };
        imports.import("env", "__linear_memory", memory);

        // Relocations name a section by its position.
        let code_position = 6 + u32::from(!tags.is_empty());
        let mut module = Module::new();
        module.section(&RawSection {
            id: SectionId::Type.into(),
            data: &numbers.types.encoded(),
        });
        module
            .section(&imports)
            .section(&functions)
            .section(&tables);
        // An engine without exceptions refuses even an empty one.
        if !tags.is_empty() {
            module.section(&tags);
        }
        module.section(&globals).section(&exports);
        module.section(&RawSection {
            id: SectionId::Code.into(),
            data: &code.encoded(),
        });
        module.section(&RawSection {
            id: SectionId::Data.into(),
            data: &data.encoded(),
        });
        self.encoded_custom_sections()
            .for_each(|section| _ = module.section(&section));
        module.section(&self.linking_section(&numbers));
        module.section(&linking::relocation_section(
            "reloc.CODE",
            code_position,
            &code,
            &in_code,
            &numbers,
        )?);
        module.section(&linking::relocation_section(
            "reloc.DATA",
            code_position + 1,
            &data,
            &in_data,
            &numbers,
        )?);
        module.section(&self.features_section());
        Ok(module.finish())
    }

    /// Indices are filled in as they are in the object, which keeps it valid.
    fn write_body(
        &self,
        body: &Body,
        numbers: &mut Numbers,
        code: &mut List,
        found: &mut Vec<Relocation>,
    ) -> Result<()> {
        use RelocationType::*;
        body.text.encode(code.entry());
        let start = code.bytes.len() - body.text.len();
        for relocation in &body.relocations {
            let offset = start + relocation.offset as usize;
            let addend = relocation.addend;
            let Some(id) = ItemId::of(relocation.referent) else {
                let index = numbers.type_index(body.ty(addend));
                code.bytes[offset..][..padded(0).len()].copy_from_slice(&padded(index.into()));
                found.push(Relocation {
                    ty: TypeIndex(index),
                    offset,
                    item: None,
                    addend: 0,
                });
                continue;
            };
            let kind = use_of(relocation)?;
            let ty = self.relocation_type(kind, id)?;
            if let FunctionIndex | GlobalIndex | TableIndex | TagIndex = ty {
                let index = if kind == Use::Cell {
                    numbers.cells[&id]
                } else {
                    numbers.indices[id.0]
                };
                code.bytes[offset..][..padded(0).len()].copy_from_slice(&padded(index.into()));
            }
            found.push(Relocation {
                ty,
                offset,
                item: Some(id),
                addend,
            });
        }
        Ok(())
    }

    pub(super) fn relocation_type(&self, kind: Use, id: ItemId) -> Result<RelocationType> {
        use RelocationType::*;
        let item = self.original(id);
        Ok(match (kind, &item.kind) {
            (Use::Call, Kind::Function { .. }) => FunctionIndex,
            (Use::Address, Kind::Function { .. }) => FunctionConstant,
            (Use::RelativeAddress, Kind::Function { .. }) => RelativeFunctionConstant,
            (Use::Offset, Kind::Function { .. }) => {
                bail!(
                    "WebAssembly cannot read or write the function `{}`",
                    item.name
                )
            }
            (Use::Offset, Kind::Data(_)) if !item.is_thread_local => AccessOffset,
            (Use::Address, Kind::Data(_)) if !item.is_thread_local => AddressConstant,
            (Use::RelativeAddress, Kind::Data(_)) if !item.is_thread_local => {
                RelativeAddressConstant
            }
            (Use::ThreadAddress, Kind::Data(_)) if item.is_thread_local => ThreadAddressConstant,
            (Use::Cell, Kind::Data(_) | Kind::Function { .. }) => GlobalIndex,
            (
                Use::Global | Use::Base | Use::ThreadBase | Use::StackPointer,
                Kind::Global { .. },
            ) => GlobalIndex,
            (Use::Table | Use::FunctionTable | Use::CallTable, Kind::Table { .. }) => TableIndex,
            (Use::Tag, Kind::Tag { .. }) => TagIndex,
            _ => bail!(
                "`{}` is used as another kind of thing than it is",
                item.name
            ),
        })
    }

    fn write_segment(
        &self,
        id: ItemId,
        datum: &Datum<'_>,
        address: i32,
        data: &mut List,
        found: &mut Vec<Relocation>,
    ) -> Result<()> {
        let bytes = data.entry();
        bytes.push(0);
        ConstExpr::i32_const(address).encode(bytes);
        datum.size.encode(bytes);
        let start = bytes.len();
        bytes
            .try_reserve(datum.size as usize)
            .context("out of memory for a section")?;
        bytes.extend(datum.bytes.iter());
        bytes.resize(start + datum.size as usize, 0);
        for pointer in &datum.pointers {
            let (ty, addend) = self.pointer_type(id, pointer)?;
            found.push(Relocation {
                ty,
                offset: start + pointer.offset as usize,
                item: Some(pointer.target),
                addend,
            });
        }
        Ok(())
    }

    /// The relocation for `pointer`, which lies in `holder`, and its addend.
    pub(super) fn pointer_type(
        &self,
        holder: ItemId,
        pointer: &Pointer,
    ) -> Result<(RelocationType, i32)> {
        let Pointer {
            offset,
            size,
            target,
            base,
            addend,
        } = *pointer;
        Ok(match (base, &self.original(target).kind) {
            _ if size < 4 => bail!("an address does not fit in {size} bytes"),
            _ if (addend != 0 || base.is_some()) && self.symbol(target).is_weak() => {
                bail!(
                    "a linker would drop the offset from `{}` if that weak symbol were absent",
                    self.items[target.0].name
                )
            }
            (None, Kind::Function { .. }) if addend == 0 => (RelocationType::FunctionWord, 0),
            (None, Kind::Data(_)) => (RelocationType::AddressWord, addend),
            (Some(base), Kind::Data(_)) if base == holder => (
                RelocationType::DistanceWord,
                addend.wrapping_add_unsigned(offset),
            ),
            (None, _) => bail!(
                "an object cannot hold this address of `{}`",
                self.items[target.0].name
            ),
            (Some(_), _) => bail!("an object cannot hold this difference of addresses"),
        })
    }
}

/// The constant whose bits start with `bytes`.
fn constant(ty: ValType, bytes: &[u8]) -> Result<ConstExpr> {
    let bits = u64::from_le_bytes(std::array::from_fn(|index| {
        bytes.get(index).copied().unwrap_or(0)
    }));
    Ok(match ty {
        ValType::I32 => ConstExpr::i32_const(bits as i32),
        ValType::I64 => ConstExpr::i64_const(bits as i64),
        ValType::F32 => ConstExpr::f32_const(wasm_encoder::Ieee32::new(bits as u32)),
        ValType::F64 => ConstExpr::f64_const(wasm_encoder::Ieee64::new(bits)),
        ValType::EXTERNREF => ConstExpr::ref_null(HeapType::EXTERN),
        _ => bail!("internal error: a global has a type with no constant"),
    })
}
