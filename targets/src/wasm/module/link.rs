//! Gives everything in a module its index or its address, and works out what each relocation stands
//! for.

use dagling_core::error::{Fault, Result};
use dagling_core::{Code, Referent, Relocation, Runtime, Symbol, ensure, fault};

use super::types::TypeId;
use super::{Entity, Entry, NOT_WASM, TOO_LARGE, WasmModule};
use crate::wasm::abi::STACK;
use crate::wasm::bytes::{Bytes, padded};
use crate::wasm::encoding::{I32_CONST, NOP, UNREACHABLE};
use crate::wasm::references::{TAG_TYPE, Use, function_type};

const UNDEFINED: Fault = fault!(
    Invalid,
    "a module uses a symbol that it neither defines nor imports"
);
const WRONG_KIND: Fault = fault!(
    Invalid,
    "a symbol is used as another kind of thing than it is"
);
const WRONG_TYPE: Fault = fault!(Invalid, "a call's signature is not its callee's");
/// A function with no parameters and no results.
const PLAIN_TYPE: &[u8] = &[crate::wasm::references::FUNCTION_TYPE, 0, 0];

/// The globals and the tables that come before the symbols' own.
const STACK_POINTER: u32 = 0;
pub const HEAP_BASE: u32 = 1;
pub const FUNCTION_TABLE: u32 = 0;

#[derive(Default)]
pub struct Layout {
    pub imports: u32,
    /// These count all of their kind that come from symbols, or before them.
    pub functions: u32,
    pub globals: u32,
    pub tables: u32,
    pub slots: u32,
    /// Follows the other tables, if some code calls a reference.
    pub has_call_table: bool,
    /// The type of the runtime's tags, if some code names one. The module then defines them all.
    pub tag_type: Option<TypeId>,
    pub heap_base: u32,
    /// The type of the function that calls the constructors, if there are any. It follows the other
    /// functions.
    pub initializer: Option<TypeId>,
}

impl<'a> WasmModule<'a> {
    /// The entry that `symbol` finally names, with its position and the offset from it.
    pub(super) fn resolve(&self, symbol: Symbol) -> (usize, Entry<'a>, i32) {
        let absent = Entry {
            entity: Entity::Absent,
            index: 0,
            slot: 0,
        };
        let entry = |symbol: Symbol| {
            self.entries
                .get(symbol.index() as usize)
                .copied()
                .unwrap_or(absent)
        };
        let (target, offset) = if let Entity::Alias { target, offset } = entry(symbol).entity {
            (target, offset)
        } else {
            (symbol, 0)
        };
        (target.index() as usize, entry(target), offset)
    }

    pub(super) fn link(&mut self) -> Result<Layout> {
        let mut layout = Layout {
            globals: HEAP_BASE + 1,
            tables: FUNCTION_TABLE + 1,
            slots: 1,
            ..Layout::default()
        };
        for position in 0..self.entries.len() {
            if let Entity::Function { code, .. } = self.entries[position].entity {
                code.relocations()
                    .try_for_each(|relocation| self.survey(code, relocation, &mut layout))?;
            }
        }
        for position in 0..self.pointers.len() {
            let pointer = self.pointers[position];
            [Some(pointer.target), pointer.base]
                .into_iter()
                .flatten()
                .for_each(|symbol| self.take_address(symbol, &mut layout));
        }
        if !self.constructors.is_empty() {
            layout.initializer = Some(self.types.intern(PLAIN_TYPE)?);
        }
        self.number(&mut layout)?;
        Ok(layout)
    }

    fn take_address(&mut self, symbol: Symbol, layout: &mut Layout) {
        if let (
            position,
            Entry {
                entity: Entity::Import { .. } | Entity::Function { .. },
                slot: 0,
                ..
            },
            _,
        ) = self.resolve(symbol)
        {
            self.entries[position].slot = next(&mut layout.slots);
        }
    }

    fn survey(&mut self, code: &Code<'_>, relocation: Relocation, layout: &mut Layout) -> Result {
        let ty = || {
            function_type(code.constants(), relocation.addend)
                .map(|(bytes, _)| bytes)
                .ok_or(NOT_WASM)
        };
        match (
            Use::of(relocation.kind).ok_or(NOT_WASM)?,
            relocation.referent,
        ) {
            (Use::Call, Referent::Runtime(routine)) => {
                self.routine(routine)?.ty = self.types.intern(ty()?)?
            }
            (Use::Type, _) => drop(self.types.intern(ty()?)?),
            (Use::Address | Use::RelativeAddress | Use::Cell, Referent::Symbol(symbol)) => {
                self.take_address(symbol, layout)
            }
            (Use::CallTable, _) => layout.has_call_table = true,
            (Use::Tag, _) => layout.tag_type = Some(self.types.intern(TAG_TYPE)?),
            // These need nothing more in the module. Their referents are checked when they are
            // filled in.
            (
                Use::Call
                | Use::Address
                | Use::RelativeAddress
                | Use::Cell
                | Use::Offset
                | Use::ThreadAddress,
                _,
            ) => {}
            (
                Use::Global
                | Use::Table
                | Use::Base
                | Use::ThreadBase
                | Use::StackPointer
                | Use::FunctionTable,
                _,
            ) => {}
        }
        Ok(())
    }

    fn number(&mut self, layout: &mut Layout) -> Result {
        let imported = self
            .entries
            .iter()
            .filter(|entry| matches!(entry.entity, Entity::Import { .. }))
            .count();
        layout.functions = imported as u32;
        for position in 0..self.routines.len() {
            if self.routines[position].provider.is_none() {
                self.routines[position].index = next(&mut layout.functions);
            }
        }
        let mut imports = 0;
        let mut end = self.stack_bytes;
        layout.imports = layout.functions;
        for position in 0..self.entries.len() {
            self.entries[position].index = match self.entries[position].entity {
                Entity::Absent | Entity::HeapBase | Entity::Alias { .. } => 0,
                Entity::Import { .. } => next(&mut imports),
                Entity::Function { .. } => next(&mut layout.functions),
                Entity::Global { .. } => next(&mut layout.globals),
                Entity::Table { .. } => next(&mut layout.tables),
                Entity::Data {
                    size, alignment, ..
                } => {
                    let address = end.checked_next_multiple_of(alignment).ok_or(TOO_LARGE)?;
                    end = address.checked_add(size).ok_or(TOO_LARGE)?;
                    address
                }
            };
        }
        layout.heap_base = end
            .checked_next_multiple_of(STACK.alignment)
            .ok_or(TOO_LARGE)?;
        for position in 0..self.entries.len() {
            if let Entity::HeapBase = self.entries[position].entity {
                self.entries[position].index = layout.heap_base;
            }
        }
        Ok(())
    }

    /// The address of data, or a function's place in the table.
    pub(super) fn address(&self, symbol: Symbol, addend: i32) -> Result<u32> {
        let (_, entry, offset) = self.resolve(symbol);
        let start = match entry.entity {
            Entity::Data { .. } | Entity::HeapBase => entry.index,
            Entity::Import { .. } | Entity::Function { .. } => entry.slot,
            Entity::Absent if symbol.is_weak() => 0,
            Entity::Absent => return Err(UNDEFINED),
            _ => return Err(WRONG_KIND),
        };
        Ok(start
            .wrapping_add_signed(offset)
            .wrapping_add_signed(addend))
    }

    /// The index of a function that is called as `ty`; none if it is weak and absent.
    pub(super) fn callee(&self, callee: Referent, ty: Option<TypeId>) -> Result<Option<u32>> {
        let symbol = match callee {
            Referent::Symbol(symbol) => symbol,
            Referent::Runtime(runtime) => {
                let routine = self
                    .routines
                    .iter()
                    .find(|routine| routine.runtime == runtime)
                    .ok_or(NOT_WASM)?;
                let Some(provider) = routine.provider else {
                    return (Some(routine.ty) == ty)
                        .then_some(Some(routine.index))
                        .ok_or(WRONG_TYPE);
                };
                provider
            }
            _ => return Err(NOT_WASM),
        };
        match self.resolve(symbol).1 {
            Entry {
                entity: Entity::Import { ty: own, .. } | Entity::Function { ty: own, .. },
                index,
                ..
            } => (Some(own) == ty).then_some(Some(index)).ok_or(WRONG_TYPE),
            Entry {
                entity: Entity::Absent,
                ..
            } => symbol.is_weak().then_some(None).ok_or(UNDEFINED),
            _ => Err(WRONG_KIND),
        }
    }

    /// Fills in the number at `site`. Every address is known, so a global that would hold one
    /// becomes a constant.
    pub(super) fn relocate(
        &self,
        out: &mut Bytes<'_>,
        site: usize,
        code: &Code<'_>,
        relocation: Relocation,
        layout: &Layout,
    ) -> Result {
        let kind = Use::of(relocation.kind).ok_or(NOT_WASM)?;
        let opcode = site.wrapping_sub(1);
        let ty = || {
            function_type(code.constants(), relocation.addend)
                .and_then(|(bytes, _)| self.types.find(bytes))
        };
        let symbol = match relocation.referent {
            Referent::Symbol(symbol) => Ok(symbol),
            // A module imports no data, so a variable of the runtime must be provided.
            Referent::Runtime(variable) => {
                let known = self
                    .routines
                    .iter()
                    .find(|routine| routine.runtime == variable);
                known.and_then(|routine| routine.provider).ok_or(UNDEFINED)
            }
            _ => Err(NOT_WASM),
        };
        let number = match kind {
            Use::Call => {
                let Some(index) = self.callee(relocation.referent, ty())? else {
                    out.overwrite(opcode, &[UNREACHABLE, NOP, NOP, NOP, NOP, NOP]);
                    return Ok(());
                };
                index.into()
            }
            Use::Type => ty().ok_or(NOT_WASM)?.0.into(),
            Use::Offset => self.address(symbol?, relocation.addend)?.into(),
            Use::Address | Use::RelativeAddress | Use::ThreadAddress | Use::Cell => {
                (self.address(symbol?, relocation.addend)? as i32).into()
            }
            Use::Base | Use::ThreadBase => 0,
            Use::Global | Use::Table => match (self.resolve(symbol?).1, kind) {
                (
                    Entry {
                        entity: Entity::Global { .. },
                        index,
                        ..
                    },
                    Use::Global,
                )
                | (
                    Entry {
                        entity: Entity::Table { .. },
                        index,
                        ..
                    },
                    Use::Table,
                ) => index.into(),
                (
                    Entry {
                        entity: Entity::Absent,
                        ..
                    },
                    _,
                ) => return Err(UNDEFINED),
                _ => return Err(WRONG_KIND),
            },
            Use::Tag => {
                let is_named = |&tag: &Runtime| Referent::Runtime(tag) == relocation.referent;
                Runtime::TAGS.iter().position(is_named).ok_or(NOT_WASM)? as i64
            }
            Use::StackPointer => STACK_POINTER.into(),
            Use::FunctionTable => FUNCTION_TABLE.into(),
            Use::CallTable => layout.tables.into(),
        };
        if matches!(kind, Use::Cell | Use::Base | Use::ThreadBase) {
            out.overwrite(opcode, &[I32_CONST]);
        }
        out.overwrite(site, &padded(number));
        Ok(())
    }

    pub(super) fn check_pointer(&self, pointer: &super::Pointer) -> Result {
        let Some(Entity::Data { size, .. }) = self
            .entries
            .get(pointer.holder.index() as usize)
            .map(|entry| entry.entity)
        else {
            return Err(WRONG_KIND);
        };
        let fits = pointer.size <= 8
            && pointer
                .offset
                .checked_add(pointer.size)
                .is_some_and(|end| end <= size);
        ensure!(fits, Invalid, "a pointer does not lie within its data");
        Ok(())
    }
}

fn next(count: &mut u32) -> u32 {
    core::mem::replace(count, *count + 1)
}
