//! Writes a unit as a relocatable object: a valid module that imports all that it lacks, with the tables of `linking`.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use dagling_targets::text::Linkage;
use dagling_targets::wasm::{Use, padded};
use dagling_targets::{Referent, Type};
use wasm_encoder::{
    ConstExpr, Encode, ExportKind, ExportSection, FunctionSection, GlobalSection, GlobalType, HeapType, ImportSection,
    InstructionSink, MemoryType, Module, RawSection, RefType, SectionId, TableSection, TableType, ValType,
};

use super::linking::{self, List, Relocation, RelocationType};
use super::{Body, Datum, Item, ItemId, Kind, Pointer, Unit, use_of};

const FUNCTION_TABLE: &str = "__indirect_function_table";
const PAGE_BYTES: u64 = 1 << 16;

/// The numbers that an object gives its items.
#[derive(Default)]
pub(super) struct Numbers {
    /// For each item, its index among the functions, globals, tables or data segments.
    pub indices: Vec<u32>,
    /// For each item, its place in the symbol table.
    pub symbols: Vec<Option<u32>>,
    /// The imported globals that hold addresses.
    cells: HashMap<ItemId, u32>,
    type_indices: HashMap<Vec<u8>, u32>,
    types: List,
}

impl Numbers {
    fn type_index(&mut self, ty: &[u8]) -> u32 {
        if let Some(&index) = self.type_indices.get(ty) {
            return index;
        }
        self.type_indices.insert(ty.into(), self.types.count);
        self.types.entry().extend(ty);
        self.types.count - 1
    }
}

impl<'s> Unit<'s> {
    /// Adds the items that only an object names. Returns the table of functions, the numbers and the imports.
    pub(super) fn prepare(&mut self) -> Result<(ItemId, Numbers, ImportSection)> {
        let table = Kind::Table { ty: Type::FUNCREF, size: 0, is_defined: false };
        let table = self.named(Item { is_retained: true, ..Item::new(FUNCTION_TABLE, Linkage::External, table) });
        let mut cells = vec![];
        self.edit_bodies(|unit, body| unit.name_referents(body, table, &mut cells))?;

        let (mut numbers, mut imports) = (Numbers::default(), ImportSection::new());
        self.number(&mut numbers, &mut imports, table, &cells)?;
        Ok((table, numbers, imports))
    }

    pub fn object(mut self) -> Result<Vec<u8>> {
        let (_, mut numbers, mut imports) = self.prepare()?;
        let (mut functions, mut tables, mut globals) =
            (FunctionSection::new(), TableSection::new(), GlobalSection::new());
        let (mut exports, mut code, mut data) = (ExportSection::new(), List::default(), List::default());
        let (mut in_code, mut in_data, mut memory_bytes) = (vec![], vec![], 0u64);
        for (id, item) in self.ids().zip(&self.items) {
            let within = || format!("in `{}`", item.name);
            match &item.kind {
                Kind::Function { ty, body: Some(body) } => {
                    functions.function(numbers.type_index(ty));
                    self.write_body(body, &mut numbers, &mut code, &mut in_code).with_context(within)?;
                    item.export_name.map(|name| exports.export(name, ExportKind::Func, numbers.indices[id.0]));
                }
                Kind::Data(Some(datum)) => {
                    let address = memory_bytes.next_multiple_of(datum.alignment.into());
                    memory_bytes = address + u64::from(datum.size);
                    ensure!(memory_bytes <= i32::MAX as u64, "the variables pass the limit of 2 GiB");
                    self.write_segment(id, datum, address as i32, &mut data, &mut in_data).with_context(within)?;
                }
                &Kind::Global { ty, is_mutable, first: Some(bytes) } => {
                    let ty = self.global_type(ty, is_mutable).with_context(within)?;
                    let is_linkable = !matches!(ty.val_type, ValType::V128 | ValType::FUNCREF);
                    ensure!(is_linkable, "wasm-ld cannot link `{}`, a global that is a vector or a funcref", item.name);
                    globals.global(ty, &constant(ty.val_type, bytes)?);
                }
                &Kind::Table { ty, size, is_defined: true } => _ = tables.table(table_type(ty, size)),
                // What is imported, or is another name, has no contents.
                Kind::Function { body: None, .. }
                | Kind::Data(None)
                | Kind::Global { first: None, .. }
                | Kind::Table { is_defined: false, .. }
                | Kind::Alias { .. } => {}
            }
        }
        let minimum = memory_bytes.div_ceil(PAGE_BYTES);
        let memory = MemoryType { minimum, maximum: None, memory64: false, shared: false, page_size_log2: None };
        imports.import("env", "__linear_memory", memory);

        // Relocations name a section by its position.
        const CODE_POSITION: u32 = 6;
        let mut module = Module::new();
        module.section(&RawSection { id: SectionId::Type.into(), data: &numbers.types.encoded() });
        module.section(&imports).section(&functions).section(&tables).section(&globals).section(&exports);
        module.section(&RawSection { id: SectionId::Code.into(), data: &code.encoded() });
        module.section(&RawSection { id: SectionId::Data.into(), data: &data.encoded() });
        self.encoded_custom_sections().for_each(|section| _ = module.section(&section));
        module.section(&self.linking_section(&numbers));
        module.section(&linking::relocation_section("reloc.CODE", CODE_POSITION, &code, &in_code, &numbers)?);
        module.section(&linking::relocation_section("reloc.DATA", CODE_POSITION + 1, &data, &in_data, &numbers)?);
        module.section(&self.features_section());
        Ok(module.finish())
    }

    /// Has each relocation name the item that the linker will fill in, and lists those that need a global for their address.
    fn name_referents(&mut self, body: &mut Body, table: ItemId, cells: &mut Vec<ItemId>) -> Result<()> {
        let global = |name: &'static str, is_mutable| {
            Item::new(name, Linkage::External, Kind::Global { ty: Type::I32, is_mutable, first: None })
        };
        let (mut text, mut copied) = (vec![], 0);
        for relocation in &mut body.relocations {
            let (named, end) = (ItemId::of(relocation.referent), relocation.offset as usize + padded(0).len());
            relocation.offset += (text.len() - copied) as u32;
            let is_function = named.is_some_and(|id| self.is_function(id));
            let id = match use_of(relocation)? {
                Use::StackPointer => self.named(global("__stack_pointer", true)),
                Use::ThreadBase => self.named(global("__tls_base", true)),
                Use::Base => self.named(global(if is_function { "__table_base" } else { "__memory_base" }, false)),
                Use::FunctionTable => table,
                Use::CallTable => {
                    let kind = Kind::Table { ty: Type::FUNCREF, size: 1, is_defined: true };
                    self.named(Item::new("__funcref_call_table", Linkage::Weak, kind))
                }
                Use::Cell => {
                    cells.extend(named);
                    continue;
                }
                // The relocation of a function has no addend, so an instruction adds it.
                Use::Address | Use::RelativeAddress if is_function && relocation.addend != 0 => {
                    text.extend(&body.text[std::mem::replace(&mut copied, end)..end]);
                    InstructionSink::new(&mut text).i32_const(std::mem::take(&mut relocation.addend)).i32_add();
                    continue;
                }
                _ => continue,
            };
            relocation.referent = Referent::Symbol(self.symbol(id));
        }
        body.text.splice(..copied, text);
        Ok(())
    }

    /// Imports come first among their kind.
    fn number(
        &self,
        numbers: &mut Numbers,
        imports: &mut ImportSection,
        table: ItemId,
        cells: &[ItemId],
    ) -> Result<()> {
        let [mut functions, mut globals, mut tables, mut segments, mut symbols] = [0; 5].map(|first: u32| first..);
        let has_references = self.target.has_feature("reference-types");
        (numbers.indices, numbers.symbols) = (vec![0; self.items.len()], vec![None; self.items.len()]);
        for &id in cells {
            if let std::collections::hash_map::Entry::Vacant(cell) = numbers.cells.entry(id) {
                cell.insert(globals.next().unwrap_or(0));
                let module = if self.is_function(id) { "GOT.func" } else { "GOT.mem" };
                imports.import(module, &self.items[id.0].name, self.global_type(Type::I32, true)?);
            }
        }
        let imported =
            self.ids().filter(|id| !self.items[id.0].is_defined() && self.items[id.0].is_used && *id != table);
        let defined = self.ids().filter(|id| self.items[id.0].is_defined() && *id != table);
        // Without reference types, code means the first table.
        for id in [table].into_iter().chain(imported).chain(defined) {
            let item = &self.items[id.0];
            let (counter, ty) = match item.kind {
                Kind::Function { ref ty, .. } => {
                    (&mut functions, wasm_encoder::EntityType::Function(numbers.type_index(ty)))
                }
                Kind::Global { ty, is_mutable, .. } => (
                    &mut globals,
                    self.global_type(ty, is_mutable).with_context(|| format!("in `{}`", item.name))?.into(),
                ),
                Kind::Table { ty, size, .. } if has_references || id == table => {
                    (&mut tables, table_type(ty, size).into())
                }
                Kind::Table { .. } => bail!("the table `{}` needs the `reference-types` feature", item.name),
                Kind::Data(_) | Kind::Alias { .. } => {
                    numbers.indices[id.0] =
                        if let Kind::Data(Some(_)) = item.kind { segments.next().unwrap_or(0) } else { 0 };
                    numbers.symbols[id.0] = symbols.next();
                    continue;
                }
            };
            numbers.indices[id.0] = counter.next().unwrap_or(0);
            numbers.symbols[id.0] = if id == table && !has_references { None } else { symbols.next() };
            if !item.is_defined() {
                imports.import(item.origin().0, item.origin().1, ty);
            }
        }
        for (id, item) in self.ids().zip(&self.items) {
            if let Kind::Alias { target, offset } = item.kind {
                let size = if let Kind::Data(Some(datum)) = &self.items[target.0].kind { datum.size } else { 0 };
                ensure!(offset as u32 <= size, "the alias `{}` lies outside what it names", item.name);
                numbers.indices[id.0] = numbers.indices[target.0];
            }
        }
        Ok(())
    }

    fn global_type(&self, ty: Type, mutable: bool) -> Result<GlobalType> {
        ensure!(self.target.can_hold(ty), "a global cannot have the type {ty} with these features");
        let val_type = match ty.without_pointers(Type::I32) {
            Type::I32 => ValType::I32,
            Type::I64 => ValType::I64,
            Type::F32 => ValType::F32,
            Type::F64 => ValType::F64,
            Type::FUNCREF => ValType::FUNCREF,
            Type::EXTERNREF => ValType::EXTERNREF,
            ty if ty.is_vector() => ValType::V128,
            _ => bail!("internal error: WebAssembly has no type for {ty}"),
        };
        Ok(GlobalType { val_type, mutable, shared: false })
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
            let (offset, addend) = (start + relocation.offset as usize, relocation.addend);
            let Some(id) = ItemId::of(relocation.referent) else {
                let index = numbers.type_index(body.ty(addend));
                code.bytes[offset..][..padded(0).len()].copy_from_slice(&padded(index.into()));
                found.push(Relocation { ty: TypeIndex(index), offset, item: None, addend: 0 });
                continue;
            };
            let kind = use_of(relocation)?;
            let ty = self.relocation_type(kind, id)?;
            if let FunctionIndex | GlobalIndex | TableIndex = ty {
                let index = if kind == Use::Cell { numbers.cells[&id] } else { numbers.indices[id.0] };
                code.bytes[offset..][..padded(0).len()].copy_from_slice(&padded(index.into()));
            }
            found.push(Relocation { ty, offset, item: Some(id), addend });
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
                bail!("WebAssembly cannot read or write the function `{}`", item.name)
            }
            (Use::Offset, Kind::Data(_)) if !item.is_thread_local => AccessOffset,
            (Use::Address, Kind::Data(_)) if !item.is_thread_local => AddressConstant,
            (Use::RelativeAddress, Kind::Data(_)) if !item.is_thread_local => RelativeAddressConstant,
            (Use::ThreadAddress, Kind::Data(_)) if item.is_thread_local => ThreadAddressConstant,
            (Use::Cell, Kind::Data(_) | Kind::Function { .. }) => GlobalIndex,
            (Use::Global | Use::Base | Use::ThreadBase | Use::StackPointer, Kind::Global { .. }) => GlobalIndex,
            (Use::Table | Use::FunctionTable | Use::CallTable, Kind::Table { .. }) => TableIndex,
            _ => bail!("`{}` is used as another kind of thing than it is", item.name),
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
        bytes.try_reserve(datum.size as usize).context("out of memory for a section")?;
        bytes.extend(datum.bytes.iter());
        bytes.resize(start + datum.size as usize, 0);
        for pointer in &datum.pointers {
            let (ty, addend) = self.pointer_type(id, pointer)?;
            found.push(Relocation { ty, offset: start + pointer.offset as usize, item: Some(pointer.target), addend });
        }
        Ok(())
    }

    /// The relocation for `pointer`, which lies in `holder`, and its addend.
    pub(super) fn pointer_type(&self, holder: ItemId, pointer: &Pointer) -> Result<(RelocationType, i32)> {
        let Pointer { offset, size, target, base, addend } = *pointer;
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
            (Some(base), Kind::Data(_)) if base == holder => {
                (RelocationType::DistanceWord, addend.wrapping_add_unsigned(offset))
            }
            (None, _) => bail!("an object cannot hold this address of `{}`", self.items[target.0].name),
            (Some(_), _) => bail!("an object cannot hold this difference of addresses"),
        })
    }
}

fn table_type(ty: Type, size: u32) -> TableType {
    let element_type = if ty == Type::FUNCREF { RefType::FUNCREF } else { RefType::EXTERNREF };
    TableType { element_type, table64: false, minimum: size.into(), maximum: None, shared: false }
}

/// The constant whose bits start with `bytes`.
fn constant(ty: ValType, bytes: &[u8]) -> Result<ConstExpr> {
    let bits = u64::from_le_bytes(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
    Ok(match ty {
        ValType::I32 => ConstExpr::i32_const(bits as i32),
        ValType::I64 => ConstExpr::i64_const(bits as i64),
        ValType::F32 => ConstExpr::f32_const(wasm_encoder::Ieee32::new(bits as u32)),
        ValType::F64 => ConstExpr::f64_const(wasm_encoder::Ieee64::new(bits)),
        ValType::EXTERNREF => ConstExpr::ref_null(HeapType::EXTERN),
        _ => bail!("internal error: a global has a type with no constant"),
    })
}
