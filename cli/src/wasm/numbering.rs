//! Gives each item of a unit its index and its symbol, for the writers of objects and of assembly.
//!
//! Each kind of item has an index space of its own, in which imports come first. So all that an
//! object imports, such as the stack pointer, must be added to the unit before anything is
//! numbered.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use dagling_llvm::Linkage;
use dagling_targets::wasm::{TAG_TYPE, Use, padded};
use dagling_targets::{Referent, Type};
use wasm_encoder::{
    Encode, GlobalType, ImportSection, InstructionSink, RefType, TableType, TagKind, TagType,
    ValType,
};

use super::{Body, Item, ItemId, Kind, Unit, use_of};

const FUNCTION_TABLE: &str = "__indirect_function_table";

/// The numbers that an object gives its items.
#[derive(Default)]
pub(super) struct Numbers {
    /// For each item, its index among the functions, globals, tables, tags or data segments.
    pub indices: Vec<u32>,
    /// For each item, its place in the symbol table.
    pub symbols: Vec<Option<u32>>,
    /// The imported globals that hold addresses.
    pub cells: HashMap<ItemId, u32>,
    type_indices: HashMap<Vec<u8>, u32>,
    pub types: List,
}

impl Numbers {
    pub fn type_index(&mut self, ty: &[u8]) -> u32 {
        if let Some(&index) = self.type_indices.get(ty) {
            return index;
        }
        self.type_indices.insert(ty.into(), self.types.count);
        self.types.entry().extend(ty);
        self.types.count - 1
    }

    pub fn tag_type(&mut self) -> TagType {
        TagType {
            kind: TagKind::Exception,
            func_type_idx: self.type_index(TAG_TYPE),
        }
    }
}

/// The bytes of a vector in the binary format, with the count of its entries kept apart.
#[derive(Default)]
pub(super) struct List {
    pub count: u32,
    pub bytes: Vec<u8>,
}

impl List {
    /// Where to write one more.
    pub fn entry(&mut self) -> &mut Vec<u8> {
        self.count += 1;
        &mut self.bytes
    }

    pub fn head(&self) -> Vec<u8> {
        let mut head = vec![];
        self.count.encode(&mut head);
        head
    }

    pub fn encoded(&self) -> Vec<u8> {
        [&self.head()[..], &self.bytes].concat()
    }
}

impl<'s> Unit<'s> {
    /// Adds the items that only an object names. Returns the table of functions, the numbers and
    /// the imports.
    pub(super) fn prepare(&mut self) -> Result<(ItemId, Numbers, ImportSection)> {
        let table = Kind::Table {
            ty: Type::FUNCREF,
            size: 0,
            is_defined: false,
        };
        let table = self.named(Item {
            is_retained: true,
            ..Item::new(FUNCTION_TABLE, Linkage::External, table)
        });
        let mut cells = vec![];
        self.edit_bodies(|unit, body| unit.name_referents(body, table, &mut cells))?;

        let mut numbers = Numbers::default();
        let mut imports = ImportSection::new();
        self.number(&mut numbers, &mut imports, table, &cells)?;
        Ok((table, numbers, imports))
    }

    /// Points each relocation of `body` at an item, adding those that only the linker defines.
    /// Items that are reached through an imported address are added to `cells`.
    fn name_referents(
        &mut self,
        body: &mut Body,
        table: ItemId,
        cells: &mut Vec<ItemId>,
    ) -> Result<()> {
        let global = |name: &'static str, is_mutable| {
            Item::new(
                name,
                Linkage::External,
                Kind::Global {
                    ty: Type::I32,
                    is_mutable,
                    first: None,
                },
            )
        };
        let mut text = vec![];
        let mut copied = 0;
        for relocation in &mut body.relocations {
            let named = ItemId::of(relocation.referent);
            let end = relocation.offset as usize + padded(0).len();
            relocation.offset += (text.len() - copied) as u32;
            let is_function = named.is_some_and(|id| self.is_function(id));
            let id = match use_of(relocation)? {
                Use::StackPointer => self.named(global("__stack_pointer", true)),
                Use::ThreadBase => self.named(global("__tls_base", true)),
                Use::Base => self.named(global(
                    if is_function {
                        "__table_base"
                    } else {
                        "__memory_base"
                    },
                    false,
                )),
                Use::FunctionTable => table,
                Use::Tag if let Referent::Runtime(tag) = relocation.referent => self.tag(tag),
                Use::CallTable => {
                    let kind = Kind::Table {
                        ty: Type::FUNCREF,
                        size: 1,
                        is_defined: true,
                    };
                    self.named(Item::new("__funcref_call_table", Linkage::Weak, kind))
                }
                Use::Cell => {
                    cells.extend(named);
                    continue;
                }
                // The relocation of a function has no addend, so an instruction adds it.
                Use::Address | Use::RelativeAddress if is_function && relocation.addend != 0 => {
                    text.extend(&body.text[std::mem::replace(&mut copied, end)..end]);
                    InstructionSink::new(&mut text)
                        .i32_const(std::mem::take(&mut relocation.addend))
                        .i32_add();
                    continue;
                }
                _ => continue,
            };
            relocation.referent = Referent::Symbol(self.symbol(id));
        }
        body.text.splice(..copied, text);
        Ok(())
    }

    /// Fills in `numbers` and `imports`.
    fn number(
        &self,
        numbers: &mut Numbers,
        imports: &mut ImportSection,
        table: ItemId,
        cells: &[ItemId],
    ) -> Result<()> {
        let mut functions = 0u32..;
        let mut globals = 0u32..;
        let mut tables = 0u32..;
        let mut tags = 0u32..;
        let mut segments = 0u32..;
        let mut symbols = 0u32..;

        let has_references = self.target.has_feature("reference-types");
        numbers.indices = vec![0; self.items.len()];
        numbers.symbols = vec![None; self.items.len()];
        for &id in cells {
            if let std::collections::hash_map::Entry::Vacant(cell) = numbers.cells.entry(id) {
                cell.insert(globals.next().unwrap_or(0));
                let module = if self.is_function(id) {
                    "GOT.func"
                } else {
                    "GOT.mem"
                };
                imports.import(
                    module,
                    &self.items[id.0].name,
                    self.global_type(Type::I32, true)?,
                );
            }
        }
        let imported = self.ids().filter(|id| {
            !self.items[id.0].is_defined() && self.items[id.0].is_used && *id != table
        });
        let defined = self
            .ids()
            .filter(|id| self.items[id.0].is_defined() && *id != table);
        // Without reference types, code means the first table.
        for id in [table].into_iter().chain(imported).chain(defined) {
            let item = &self.items[id.0];
            let (counter, ty) = match item.kind {
                Kind::Function { ref ty, .. } => (
                    &mut functions,
                    wasm_encoder::EntityType::Function(numbers.type_index(ty)),
                ),
                Kind::Global { ty, is_mutable, .. } => (
                    &mut globals,
                    self.global_type(ty, is_mutable)
                        .with_context(|| format!("in `{}`", item.name))?
                        .into(),
                ),
                Kind::Table { ty, size, .. } if has_references || id == table => {
                    (&mut tables, table_type(ty, size).into())
                }
                Kind::Table { .. } => bail!(
                    "the table `{}` needs the `reference-types` feature",
                    item.name
                ),
                Kind::Tag { .. } => (&mut tags, numbers.tag_type().into()),
                Kind::Data(_) | Kind::Alias { .. } => {
                    numbers.indices[id.0] = if let Kind::Data(Some(_)) = item.kind {
                        segments.next().unwrap_or(0)
                    } else {
                        0
                    };
                    numbers.symbols[id.0] = symbols.next();
                    continue;
                }
            };
            numbers.indices[id.0] = counter.next().unwrap_or(0);
            numbers.symbols[id.0] = if id == table && !has_references {
                None
            } else {
                symbols.next()
            };
            if !item.is_defined() {
                imports.import(item.origin().0, item.origin().1, ty);
            }
        }
        for (id, item) in self.ids().zip(&self.items) {
            if let Kind::Alias { target, offset } = item.kind {
                let size = if let Kind::Data(Some(datum)) = &self.items[target.0].kind {
                    datum.size
                } else {
                    0
                };
                ensure!(
                    offset as u32 <= size,
                    "the alias `{}` lies outside what it names",
                    item.name
                );
                numbers.indices[id.0] = numbers.indices[target.0];
            }
        }
        Ok(())
    }

    pub(super) fn global_type(&self, ty: Type, mutable: bool) -> Result<GlobalType> {
        ensure!(
            self.target.can_hold(ty),
            "a global cannot have the type {ty} with these features"
        );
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
        Ok(GlobalType {
            val_type,
            mutable,
            shared: false,
        })
    }
}

pub(super) fn table_type(ty: Type, size: u32) -> TableType {
    let element_type = if ty == Type::FUNCREF {
        RefType::FUNCREF
    } else {
        RefType::EXTERNREF
    };
    TableType {
        element_type,
        table64: false,
        minimum: size.into(),
        maximum: None,
        shared: false,
    }
}
