//! Installing: places functions and data in memory, and binds them to each other and to the
//! caller's addresses. Unstable, apart from what the crate's root re-exports.
//!
//! Nothing is written until every relocation is known to fit.

#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", not(any(target_vendor = "apple", windows))),
    all(target_arch = "arm", target_os = "none"),
    all(
        any(target_arch = "riscv32", target_arch = "riscv64"),
        any(target_os = "none", target_os = "linux")
    )
))]
#[allow(unsafe_code, reason = "it runs the instructions that maintain caches")]
pub mod cache;
mod field;
mod in_order;
mod link;
mod redirect;
#[allow(
    unsafe_code,
    reason = "it declares routines, only to take their addresses"
)]
mod routines;
#[cfg(feature = "traps")]
mod traps;

pub use field::{Field, NativeTarget, Origin, Relocating, Route, Stub};
pub use link::Installed;
pub use redirect::{Redirecting, redirect};

use crate::arena::{Arena, List, Map, Region};
use crate::code::{Code, Referent};
use crate::error::{Fault, Result};
use crate::ir::runtime::Runtime;
use crate::ir::{Error, Opcode, Phase, Profile, Symbol};
use crate::{ensure, fault};

/// What installed code uses and does not define, and the caller must find.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Import {
    /// The address of a function or of data. [`Symbol::index`] tells which.
    Symbol(Symbol),
    /// The address of a routine. [`Runtime::is_named`] tells which, and [`Runtime::address`] finds
    /// it in the running program.
    Runtime(Runtime),
    /// The offset of a thread-local variable from the thread pointer, in two's complement.
    ThreadLocal(Symbol),
}

/// The parts of the memory, in their order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Segment {
    /// Functions, and then stubs.
    Code,
    /// Read-only data, and then the table of addresses.
    Constants,
    Variables,
}

/// What a relocation can refer to.
#[derive(Clone, Copy)]
enum Name {
    Import(Import),
    /// Those of the function with this symbol.
    Constants(Symbol),
}

impl Name {
    const TABLE: Runtime = Runtime::untyped(Opcode::Global);

    fn of(symbol: Symbol) -> Self {
        Self::Import(Import::Symbol(symbol))
    }

    fn key(self) -> [u32; 2] {
        match self {
            Self::Import(Import::Symbol(symbol)) => [0, symbol.index()],
            Self::Import(Import::Runtime(routine)) => [1, routine.raw().into()],
            Self::Import(Import::ThreadLocal(symbol)) => [2, symbol.index()],
            Self::Constants(symbol) => [3, symbol.index()],
        }
    }
}

/// Zeros follow the bytes, up to the size.
#[derive(Clone, Copy)]
struct Definition<'a> {
    segment: Segment,
    offset: u64,
    bytes: &'a [u8],
    size: u32,
    /// Only a function has one.
    frame_size: Option<u32>,
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    name: Name,
    definition: Option<Definition<'a>>,
    /// Every reference so far is weak.
    is_optional: bool,
    is_called: bool,
    is_in_table: bool,
    /// These three are known only while linking. The last two count stubs and slots.
    address: u64,
    stub: u32,
    slot: u32,
}

/// A relocation, whose holder and referent are positions among the entries.
#[derive(Clone, Copy)]
struct Patch {
    holder: u32,
    offset: u32,
    kind: u16,
    referent: u32,
    addend: i64,
}

/// Gathers functions and data under the caller's [`Symbol`]s, and places them in memory, ready to
/// run.
///
/// They may refer to each other in any order. What they use and do not define is an [`Import`],
/// which may lie at any distance unless its symbol is [near](Symbol::near): a far call goes through
/// a stub, and a far address through a table.
///
/// As with a [`Builder`](crate::Builder), the first failure is kept, and [`install`](Self::install)
/// reports it.
pub struct Installer<'a> {
    target: &'a dyn Relocating,
    elf_machine: u16,
    region: Region<'a>,
    entries: Map<'a, Entry<'a>>,
    patches: List<'a, Patch>,
    #[cfg(feature = "traps")]
    traps: traps::TrapTables<'a>,
    /// For each segment, without the stubs and the table.
    sizes: [u64; 3],
    alignments: [u32; 3],
    is_zeroed: bool,
    failure: Option<Fault>,
}

impl<'a> Installer<'a> {
    /// Empties `arena`, which then holds a copy of all that is added. The code must be compiled for
    /// `target`.
    // Inlined, so that the table of the target's methods, which reaches the whole compiler, is not
    // linked for the installer's sake.
    #[inline(always)]
    pub fn new(arena: &'a mut Arena<'_>, target: &'a dyn NativeTarget) -> Self {
        Self::for_machine(arena, target, target.elf_machine())
    }

    fn for_machine(arena: &'a mut Arena<'_>, target: &'a dyn Relocating, elf_machine: u16) -> Self {
        let region = arena.reset();
        let entries = Map::new(region);
        let patches = List::new(region);
        Self {
            target,
            elf_machine,
            region,
            entries,
            patches,
            #[cfg(feature = "traps")]
            traps: traps::TrapTables::new(region),
            sizes: [0; 3],
            alignments: [1; 3],
            is_zeroed: false,
            failure: None,
        }
    }

    /// Starts the code, the constants and the variables each at a multiple of `bytes`, so that they
    /// can be protected apart. Without this they are packed.
    pub fn set_page_size(&mut self, bytes: u32) {
        self.attempt(|this| {
            ensure!(
                bytes.is_power_of_two(),
                Invalid,
                "a page's size is not a power of two"
            );
            this.alignments = this.alignments.map(|alignment| alignment.max(bytes));
            Ok(())
        });
    }

    /// Defines a function. Code for another architecture is an error. So is code with retpolines or
    /// a return thunk if the installer's target has none, since its stubs would undo them.
    pub fn function(&mut self, symbol: Symbol, code: &Code<'_>) {
        self.attempt(|this| {
            ensure!(
                code.target.elf_machine == this.elf_machine,
                Invalid,
                "the code is for another target"
            );
            let undoes_thunks =
                code.target.profile.has(Profile::THUNKS) && this.target.stub().is_some();
            ensure!(
                !undoes_thunks,
                Invalid,
                "the code is for another target, which has thunks"
            );
            let holder = this.define_copy(
                Name::of(symbol),
                Segment::Code,
                code.text(),
                None,
                code.text_alignment(),
            )?;
            this.entries[holder]
                .definition
                .iter_mut()
                .for_each(|own| own.frame_size = Some(code.frame_size()));
            #[cfg(feature = "traps")]
            this.keep_trap_table(holder, code.trap_table())?;
            let constants = Name::Constants(symbol);
            if !code.constants().is_empty() {
                this.define_copy(
                    constants,
                    Segment::Constants,
                    code.constants(),
                    None,
                    code.constants_alignment(),
                )?;
            }
            code.relocations().try_for_each(|relocation| {
                let referent = match relocation.referent {
                    Referent::Symbol(symbol) => Name::of(symbol),
                    Referent::Runtime(routine) => Name::Import(Import::Runtime(routine)),
                    Referent::Constants => constants,
                };
                this.refer(
                    Name::of(symbol),
                    relocation.offset,
                    relocation.kind,
                    referent,
                    relocation.addend.into(),
                )
            })
        });
    }

    /// Defines data that code only reads.
    pub fn constant(&mut self, symbol: Symbol, bytes: &[u8], alignment: u32) {
        self.attempt(|this| {
            this.define_copy(Name::of(symbol), Segment::Constants, bytes, None, alignment)
                .map(drop)
        });
    }

    /// Defines `size` bytes that code may write, which start as `bytes` and then zeros.
    pub fn data(&mut self, symbol: Symbol, bytes: &[u8], size: u32, alignment: u32) {
        let name = Name::of(symbol);
        self.attempt(|this| {
            this.define_copy(name, Segment::Variables, bytes, Some(size), alignment)
                .map(drop)
        });
    }

    /// Puts the address of `target`, plus `addend`, at `offset` in `holder`, which is already
    /// defined.
    pub fn pointer(&mut self, holder: Symbol, offset: u32, target: Symbol, addend: i32) {
        self.relocation(
            holder,
            offset,
            self.target.pointer_kind(),
            Import::Symbol(target),
            addend.into(),
        );
    }

    /// The first failure so far.
    pub fn error(&self) -> Option<Error> {
        self.failure.map(|fault| fault.during(Phase::Install))
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result) {
        if self.failure.is_none() {
            self.failure = step(self).err();
        }
    }

    fn entry(&mut self, name: Name) -> Result<u32> {
        let is_optional = true;
        let is_called = false;
        let is_in_table = false;
        let fresh = Entry {
            name,
            definition: None,
            is_optional,
            is_called,
            is_in_table,
            address: 0,
            stub: 0,
            slot: 0,
        };
        self.entries.intern(name.key(), fresh)
    }

    fn defined(&mut self, name: Name) -> Result<(u32, Definition<'a>)> {
        let position = self.entry(name)?;
        let definition = self.entries[position].definition;
        Ok((
            position,
            definition.ok_or(fault!(Invalid, "a symbol is added to before it is defined"))?,
        ))
    }

    fn define(&mut self, name: Name, definition: Definition<'a>) -> Result<u32> {
        let position = self.entry(name)?;
        ensure!(
            self.entries[position]
                .definition
                .replace(definition)
                .is_none(),
            Invalid,
            "a symbol is defined twice"
        );
        Ok(position)
    }

    fn define_copy(
        &mut self,
        name: Name,
        segment: Segment,
        bytes: &[u8],
        size: Option<u32>,
        align: u32,
    ) -> Result<u32> {
        let length = u32::try_from(bytes.len())
            .map_err(|_| fault!(Limit, "data passes the limit of 4 GiB"))?;
        let definition = self.place(
            segment,
            self.region.copied(bytes)?,
            size.unwrap_or(length),
            align,
        )?;
        self.define(name, definition)
    }

    fn place(
        &mut self,
        segment: Segment,
        bytes: &'a [u8],
        size: u32,
        alignment: u32,
    ) -> Result<Definition<'a>> {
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
        let index = segment as usize;
        let offset = align_up(self.sizes[index], alignment);
        self.sizes[index] = offset + u64::from(size);
        self.alignments[index] = self.alignments[index].max(alignment);
        Ok(Definition {
            segment,
            offset,
            bytes,
            size,
            frame_size: None,
        })
    }

    fn field_in(&self, bytes: &[u8], offset: u32, kind: u16) -> Result<Field> {
        let word = bytes
            .get(offset as usize..)
            .and_then(<[u8]>::first_chunk)
            .copied()
            .map_or(0, u32::from_le_bytes);
        let unknown = fault!(
            Unsupported,
            "a relocation needs a linker or a loader, as dynamic thread-local models do"
        );
        self.target.field(kind, word).ok_or(unknown)
    }

    fn pointer_bytes(&self) -> Result<u32> {
        Ok(self.field_in(&[], 0, self.target.pointer_kind())?.bytes())
    }

    fn refer(
        &mut self,
        holder: Name,
        offset: u32,
        kind: u16,
        referent: Name,
        addend: i64,
    ) -> Result {
        let (holder, definition) = self.defined(holder)?;
        let field = self.field_in(definition.bytes, offset, kind)?;
        let is_inside = definition
            .size
            .checked_sub(offset)
            .is_some_and(|room| room >= field.bytes());
        ensure!(is_inside, Invalid, "a pointer lies outside its holder");
        let name = match (referent, field.route) {
            (Name::Import(Import::Symbol(symbol)), Route::ThreadSlot | Route::ThreadOffset) => {
                Name::Import(Import::ThreadLocal(symbol))
            }
            _ => referent,
        };
        let referent = self.entry(name)?;
        let entry = &mut self.entries[referent];
        entry.is_optional &=
            matches!(name, Name::Import(Import::Symbol(symbol)) if symbol.is_weak());
        entry.is_called |= field.route == Route::Call;
        entry.is_in_table |= matches!(field.route, Route::Slot | Route::ThreadSlot);
        self.patches
            .push(Patch {
                holder,
                offset,
                kind,
                referent,
                addend,
            })
            .map(drop)
    }
}

/// What the sections of an object need besides. Unstable.
#[doc(hidden)]
impl<'a> Installer<'a> {
    /// Promises that the memory holds zeros, so that pages of them stay untouched.
    pub fn assume_zeroed(&mut self) {
        self.is_zeroed = true;
    }

    pub fn section(
        &mut self,
        symbol: Symbol,
        segment: Segment,
        bytes: &'a [u8],
        size: u32,
        alignment: u32,
    ) {
        self.attempt(|this| {
            let definition = this.place(segment, bytes, size, alignment)?;
            this.define(Name::of(symbol), definition).map(drop)
        });
    }

    /// Defines `symbol` as the address `offset` bytes into `whole`.
    pub fn alias(&mut self, symbol: Symbol, whole: Symbol, offset: u64) {
        self.attempt(|this| {
            let (_, whole) = this.defined(Name::of(whole))?;
            let part = Definition {
                offset: whole.offset.wrapping_add(offset),
                bytes: &[],
                size: 0,
                ..whole
            };
            this.define(Name::of(symbol), part).map(drop)
        });
    }

    pub fn relocation(
        &mut self,
        holder: Symbol,
        offset: u32,
        kind: u16,
        referent: Import,
        addend: i64,
    ) {
        self.attempt(|this| {
            this.refer(
                Name::of(holder),
                offset,
                kind,
                Name::Import(referent),
                addend,
            )
        });
    }
}

/// The next multiple of `alignment`, a power of two. The standard method would link a division in
/// 64 bits.
fn align_up(offset: u64, alignment: u32) -> u64 {
    offset + (offset.wrapping_neg() & u64::from(alignment - 1))
}
