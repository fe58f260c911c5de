//! A complete module, which a host instantiates with no linker.
//!
//! Memory holds the stack first, so that an overflow traps, and then the data. Place zero of the
//! function table is null.

mod link;
mod sections;
mod types;

use dagling_core::arena::{List, Region};
use dagling_core::error::{Fault, Result};
use dagling_core::{Arena, Code, Error, Phase, Runtime, Signature, Symbol, Type, ensure, fault};
use types::{TypeId, TypeTable};

use super::Wasm;
use super::abi::{STACK, write_type};
use super::references::function_type;

const DEFAULT_STACK_BYTES: u32 = 64 << 10;
const NOT_WASM: Fault = fault!(Invalid, "code in a module was not compiled for WebAssembly");
const TOO_LARGE: Fault = fault!(Limit, "the stack and the data pass the limit of 4 GiB");

/// What a symbol is.
#[derive(Clone, Copy)]
enum Entity<'a> {
    /// Nothing so far. A weak symbol may stay so.
    Absent,
    Import {
        module: &'a [u8],
        name: &'a [u8],
        ty: TypeId,
    },
    Function {
        code: &'a Code<'a>,
        ty: TypeId,
    },
    /// Zeros follow the bytes.
    Data {
        bytes: &'a [u8],
        size: u32,
        alignment: u32,
    },
    Global {
        ty: Type,
        bytes: [u8; 16],
    },
    Table {
        ty: Type,
        size: u32,
    },
    HeapBase,
    Alias {
        target: Symbol,
        offset: i32,
    },
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    entity: Entity<'a>,
    /// The address of data, or the index of anything else among its kind.
    index: u32,
    /// A function's place in the table; zero if it has none.
    slot: u32,
}

/// A routine that the code calls.
#[derive(Clone, Copy)]
struct Routine {
    runtime: Runtime,
    /// What stands for it. Otherwise it is imported, with this type and index.
    provider: Option<Symbol>,
    ty: TypeId,
    index: u32,
}

/// `target - base + addend`, in `size` bytes of some data.
#[derive(Clone, Copy)]
struct Pointer {
    holder: Symbol,
    offset: u32,
    size: u32,
    target: Symbol,
    base: Option<Symbol>,
    addend: i32,
}

/// Gathers functions and data under the caller's [`Symbol`]s, and writes a module that needs no
/// linker.
///
/// The module exports its memory as `memory`, where the data ends as `__heap_base`, and the table
/// that function pointers index as `__indirect_function_table`. It imports each [`Runtime`] routine
/// that its code calls from `env`, unless one is [provided](Self::provide).
///
/// As with a [`Builder`](crate::Builder), the first failure is kept, and [`write`](Self::write)
/// reports it.
pub struct WasmModule<'a> {
    target: &'a Wasm,
    region: Region<'a>,
    /// By the numbers of the symbols.
    entries: List<'a, Entry<'a>>,
    routines: List<'a, Routine>,
    types: TypeTable<'a>,
    pointers: List<'a, Pointer>,
    exports: List<'a, (Symbol, &'a [u8])>,
    constructors: List<'a, Symbol>,
    stack_bytes: u32,
    failure: Option<Fault>,
}

impl<'a> WasmModule<'a> {
    /// Empties `arena`, which then holds a copy of all that is added. The code must be compiled for
    /// `target`.
    pub fn new(arena: &'a mut Arena<'_>, target: &'a Wasm) -> Self {
        let region = arena.reset();
        Self {
            target,
            region,
            entries: List::new(region),
            routines: List::new(region),
            types: TypeTable::new(region),
            pointers: List::new(region),
            exports: List::new(region),
            constructors: List::new(region),
            stack_bytes: DEFAULT_STACK_BYTES,
            failure: None,
        }
    }

    /// Sets the size of the stack in memory. The default is 64 KiB.
    pub fn set_stack_bytes(&mut self, bytes: u32) {
        self.stack_bytes = bytes
            .checked_next_multiple_of(STACK.alignment)
            .unwrap_or(u32::MAX)
            .max(STACK.alignment);
    }

    /// Defines a function.
    pub fn function(&mut self, symbol: Symbol, code: &Code<'_>) {
        self.define(symbol, |module| {
            let region = module.region;
            let code =
                &*region.boxed(code.copied(|bytes| region.copied(bytes).map(|copy| &*copy))?)?;
            let (own, _) = function_type(code.constants(), 0).ok_or(NOT_WASM)?;
            Ok(Entity::Function {
                code,
                ty: module.types.intern(own)?,
            })
        });
    }

    /// Declares a function that the host gives as `name` in `module`.
    pub fn import(&mut self, symbol: Symbol, module: &str, name: &str, signature: &Signature<'_>) {
        self.attempt(|this| {
            let mut ty = dagling_core::arena::Vec::new(this.region);
            let mut outcome = Ok(());
            write_type(this.target, signature, &mut |byte| {
                outcome = outcome.and(ty.push(byte))
            })?;
            this.import_encoded(symbol, module, name, &ty);
            outcome
        });
    }

    /// Defines `size` bytes of memory, which start as `bytes` and then zeros.
    pub fn data(&mut self, symbol: Symbol, bytes: &[u8], size: u32, alignment: u32) {
        self.define(symbol, |module| {
            ensure!(
                alignment.is_power_of_two(),
                Invalid,
                "an alignment is not a power of two"
            );
            ensure!(
                bytes.len() <= size as usize,
                Invalid,
                "data has more bytes than its size"
            );
            Ok(Entity::Data {
                bytes: module.region.copied(bytes)?,
                size,
                alignment,
            })
        });
    }

    /// Puts the address of `target`, plus `addend`, in the four bytes at `offset` of the data
    /// `holder`.
    pub fn pointer(&mut self, holder: Symbol, offset: u32, target: Symbol, addend: i32) {
        self.difference(holder, offset, 4, target, None, addend);
    }

    /// Defines a mutable global of `ty`, whose bits start as `bytes` and then zeros. A reference
    /// starts as null.
    pub fn global(&mut self, symbol: Symbol, ty: Type, bytes: &[u8]) {
        self.define(symbol, |module| {
            ensure!(
                module.target.can_hold(ty),
                Unsupported,
                "a global cannot have this type"
            );
            let bytes = core::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
            Ok(Entity::Global {
                ty: ty.without_pointers(Type::I32),
                bytes,
            })
        });
    }

    /// Defines a table of `size` null references of `ty`, which can grow.
    pub fn table(&mut self, symbol: Symbol, ty: Type, size: u32) {
        self.define(symbol, |module| {
            let is_possible = ty.is_reference() && module.target.can_hold(ty);
            ensure!(
                is_possible,
                Unsupported,
                "a table holds references, which need the `reference-types` feature"
            );
            Ok(Entity::Table { ty, size })
        });
    }

    /// Puts `symbol` at the first address that neither the stack nor any data takes.
    pub fn heap_base(&mut self, symbol: Symbol) {
        self.define(symbol, |_| Ok(Entity::HeapBase));
    }

    /// Has the function `symbol` stand for `routine`. For the guard of stack protectors, `symbol`
    /// is data.
    pub fn provide(&mut self, routine: Runtime, symbol: Symbol) {
        self.attempt(|module| {
            module
                .routine(routine)
                .map(|routine| routine.provider = Some(symbol))
        });
    }

    /// Lets the host find `symbol` as `name`. Data is exported as a global that holds its address.
    pub fn export(&mut self, symbol: Symbol, name: &str) {
        self.attempt(|module| {
            module
                .exports
                .push((symbol, module.region.copied(name.as_bytes())?))
                .map(drop)
        });
    }

    /// Adds a function without parameters or results to those that the export `_initialize` calls
    /// in turn.
    pub fn constructor(&mut self, symbol: Symbol) {
        self.attempt(|module| module.constructors.push(symbol).map(drop));
    }

    /// Writes the module to the front of `output`, and returns those bytes.
    pub fn write(mut self, output: &mut [u8]) -> Result<&[u8], Error> {
        let written = self
            .failure
            .map_or(Ok(()), Err)
            .and_then(|()| self.link())
            .and_then(|layout| self.sections(&layout, output));
        written.map_err(|fault| fault.during(Phase::Install))
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result) {
        if self.failure.is_none() {
            let outcome = step(self);
            self.failure = self.failure.or(outcome.err());
        }
    }

    fn define(&mut self, symbol: Symbol, entity: impl FnOnce(&mut Self) -> Result<Entity<'a>>) {
        self.attempt(|module| {
            while module.entries.len() <= symbol.index() as usize {
                module.entries.push(Entry {
                    entity: Entity::Absent,
                    index: 0,
                    slot: 0,
                })?;
            }
            let entity = entity(module)?;
            let before =
                core::mem::replace(&mut module.entries[symbol.index() as usize].entity, entity);
            ensure!(
                matches!(before, Entity::Absent),
                Invalid,
                "a symbol is defined twice"
            );
            Ok(())
        });
    }

    /// The runtime has a bounded number of routines, so a search is short.
    fn routine(&mut self, runtime: Runtime) -> Result<&mut Routine> {
        let known = self
            .routines
            .iter()
            .position(|routine| routine.runtime == runtime);
        let new = Routine {
            runtime,
            provider: None,
            ty: TypeId::NONE,
            index: 0,
        };
        let position = known.map_or_else(
            || self.routines.push(new).map(|position| position as usize),
            Ok,
        )?;
        Ok(&mut self.routines[position])
    }
}

/// What a module of LLVM IR needs besides. Unstable.
#[doc(hidden)]
impl WasmModule<'_> {
    pub fn import_encoded(&mut self, symbol: Symbol, module: &str, name: &str, ty: &[u8]) {
        self.define(symbol, |this| {
            let module = this.region.copied(module.as_bytes())?;
            let name = this.region.copied(name.as_bytes())?;
            Ok(Entity::Import {
                module,
                name,
                ty: this.types.intern(ty)?,
            })
        });
    }

    /// `target` is not an alias itself.
    pub fn alias(&mut self, symbol: Symbol, target: Symbol, offset: i32) {
        self.define(symbol, |_| Ok(Entity::Alias { target, offset }));
    }

    pub fn difference(
        &mut self,
        holder: Symbol,
        offset: u32,
        size: u32,
        target: Symbol,
        base: Option<Symbol>,
        addend: i32,
    ) {
        self.attempt(|module| {
            module
                .pointers
                .push(Pointer {
                    holder,
                    offset,
                    size,
                    target,
                    base,
                    addend,
                })
                .map(drop)
        });
    }
}
