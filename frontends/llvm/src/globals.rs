//! What a module holds, for those who write it to an object or load it.

use core::ops::Range;

use crate::attributes::{FunctionAttributes, ParamAttributes, SectionKind};
use crate::conventions::NamedConvention;
use crate::cursor::Name;
use crate::types::Ty;
use dagling_core::error::Fault;
use dagling_core::fault;
use dagling_core::index_type;
use dagling_core::ir::{
    Convention, Extensions, Interrupt, StackProtector, Symbol, ThreadLocalModel, Type,
};

index_type! {
    /// A place in [`Module::globals`](super::Module::globals), and the number of that global's
    /// [`Symbol`].
    GlobalId
}

index_type! {
    /// A block whose address some initializer holds.
    LabelId
}

/// How the linker resolves a definition against others of the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Local, and in no symbol table.
    Private,
    /// Local to the object.
    Internal,
    /// Global, with no other definition allowed.
    External,
    /// A definition that another may replace, or a declaration that may stay undefined.
    Weak,
    /// Zeros that merge with others of the name.
    Common,
}

/// Who can see a symbol outside its image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    /// Other images can see it, and can preempt it.
    Default,
    /// No other image can see it.
    Hidden,
    /// Other images can see it, but cannot preempt it.
    Protected,
}

/// A group of sections that a linker keeps or drops as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Comdat<'s> {
    /// Its signature.
    pub name: &'s [u8],
    /// The linker keeps only one of the groups with this name. Otherwise it is `nodeduplicate`.
    pub is_deduplicated: bool,
}

/// A function, variable or alias.
pub struct Global<'s> {
    /// The symbol's name.
    pub name: &'s [u8],
    /// How it links.
    pub linkage: Linkage,
    /// Who can see it.
    pub visibility: Visibility,
    /// `dso_local`: it ends up in the same image as the module's code.
    pub is_near: bool,
    /// Each thread has a copy.
    pub is_thread_local: bool,
    /// The most general model that accesses to a thread-local variable need.
    pub thread_local_model: ThreadLocalModel,
    /// `llvm.used` names it, so the linker must keep it.
    pub is_retained: bool,
    /// Its linkage lets it be left out if the module does not use it.
    pub is_discardable: bool,
    /// It is an `ifunc`: an alias of the function that returns its address.
    pub is_indirect: bool,
    /// The section that it asks for.
    pub section: Option<&'s [u8]>,
    /// The group that it is part of.
    pub comdat: Option<Comdat<'s>>,
    /// By `!associated`, the linker keeps it only as long as it keeps this other global.
    pub associated: Option<GlobalId>,
    /// It is a variable marked `unnamed_addr`, so it may share its address with an equal constant.
    pub has_unnamed_address: bool,
    /// The two words of `!func_sanitize`, which go just before a function for its callers to check.
    pub type_prefix: Option<[u32; 2]>,
    /// The `prefix` data of a function, which goes before those.
    pub prefix: Option<&'s Data<'s>>,
    /// The sections that `#pragma clang section` names for a variable.
    pub(super) pragma_sections: Option<&'s [Option<&'s [u8]>; 5]>,
    /// The alignment in bytes. It is one for a function that asks for none.
    pub alignment: u32,
    /// Where a variable is kept.
    pub storage: Storage,
    /// What defines it.
    pub contents: Contents<'s>,
    /// Its `!dbg`, if the module has debug information.
    pub debug: Option<crate::metadata::NodeId>,
    pub(super) header: Option<&'s Header<'s>>,
}

pub(crate) const NO_SUCH_TYPE: Fault = fault!(
    Unsupported,
    "a variable in address space 1 cannot have this type"
);

/// Where a variable is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// At an address.
    Memory,
    /// In one of WebAssembly's globals.
    Global(Type),
    /// In one of its tables, with this many entries at first.
    Table(Type, u32),
}

/// What defines a global.
#[derive(Clone, Copy, Debug)]
pub enum Contents<'s> {
    /// Nothing in this module.
    Declared,
    /// A body, for [`FunctionReader::read`](super::FunctionReader::read).
    Function,
    /// An initializer.
    Variable(Data<'s>),
    /// An address in a function or variable that this module defines.
    Alias {
        /// The function or variable, which is never another alias.
        target: GlobalId,
        /// In bytes.
        offset: i64,
    },
}

/// The first value of a variable.
#[derive(Clone, Copy, Debug)]
pub struct Data<'s> {
    /// In bytes.
    pub size: u64,
    /// The start of the value; zeros follow.
    pub bytes: &'s [u8],
    /// The addresses in it, in order.
    pub relocations: &'s [DataRelocation],
    /// Nothing writes to it.
    pub is_constant: bool,
}

/// An address that is not known until link time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The address of a global.
    Global(GlobalId),
    /// The address of a block: see [`FunctionReader::labels`](super::FunctionReader::labels).
    Label(LabelId),
}

/// Puts `target - base + addend` in some bytes of a variable.
#[derive(Clone, Copy, Debug)]
pub struct DataRelocation {
    /// Where in the variable.
    pub offset: u64,
    /// In bytes.
    pub size: u32,
    /// The address to add.
    pub target: Place,
    /// The address to subtract.
    pub base: Option<Place>,
    /// The number to add.
    pub addend: i64,
}

/// A function that runs before or after `main`.
#[derive(Clone, Copy, Debug)]
pub struct Structor {
    /// Lower ones are constructed first and destructed last.
    pub priority: u32,
    /// What runs.
    pub function: GlobalId,
    /// If the linker drops this global, the function does not run.
    pub associated: Option<GlobalId>,
}

impl Structor {
    /// The priority of one that asks for none.
    pub const DEFAULT_PRIORITY: u32 = 65535;
}

/// What an object needs for a function with a patchable entry.
#[derive(Clone, Copy)]
pub struct Patchable<'s> {
    /// The instructions that do nothing before the function. Its own code has those after its entry.
    pub prefix_nops: u16,
    /// The section that lists where the first of them all is.
    pub section: &'s [u8],
}

/// The first line of a function.
pub(super) struct Header<'s> {
    pub result: Ty,
    pub result_attributes: ParamAttributes,
    pub params: &'s [Formal<'s>],
    pub is_variadic: bool,
    pub convention: NamedConvention,
    pub attributes: FunctionAttributes<'s>,
    /// The place of the name of its personality routine.
    pub personality: Option<usize>,
    pub start: usize,
    pub body: Range<usize>,
}

impl Header<'_> {
    /// What its attributes and its convention ask for together.
    pub fn extensions(&self) -> Extensions {
        let mut extensions = self.attributes.extensions;
        if matches!(
            self.convention,
            NamedConvention::Portable(Convention::Interrupt)
        ) {
            extensions.interrupt = Some(Interrupt::X86 {
                has_error_code: self.params.len() > 1,
            });
        }
        if self.attributes.is_arm_handler {
            extensions.stack_alignment = extensions.stack_alignment.max(1);
        }
        match extensions.is_naked {
            true => Extensions {
                is_naked: true,
                patchable_nops: extensions.patchable_nops,
                ..Extensions::default()
            },
            false => extensions,
        }
    }

    /// Whether the function passes its variable arguments on, by a required tail call. One that also
    /// reads them cannot.
    pub fn forwards_arguments(&self, source: &[u8]) -> bool {
        let has = |word: &[u8]| memchr::memmem::find(&source[self.body.clone()], word).is_some();
        self.is_variadic && has(b"musttail") && !has(b"@llvm.va_start")
    }
}

#[derive(Clone, Copy)]
pub(super) struct Formal<'s> {
    pub ty: Ty,
    pub attributes: ParamAttributes,
    pub name: Option<Name<'s>>,
}

impl<'s> Global<'s> {
    /// A variable that some other module defines.
    pub(super) fn declared(name: &'s [u8]) -> Self {
        Self {
            name,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            is_near: false,
            is_thread_local: false,
            thread_local_model: ThreadLocalModel::GeneralDynamic,
            is_retained: false,
            is_discardable: false,
            is_indirect: false,
            section: None,
            comdat: None,
            associated: None,
            has_unnamed_address: false,
            type_prefix: None,
            prefix: None,
            pragma_sections: None,
            alignment: 1,
            storage: Storage::Memory,
            contents: Contents::Declared,
            debug: None,
            header: None,
        }
    }

    /// Whether it is a function, defined here or not.
    pub fn is_function(&self) -> bool {
        self.header.is_some()
    }

    /// Whether no other module can name it.
    pub fn is_local(&self) -> bool {
        matches!(self.linkage, Linkage::Private | Linkage::Internal)
    }

    /// A function's `"target-cpu"`.
    pub fn target_cpu(&self) -> Option<&'s [u8]> {
        self.header?.attributes.cpu
    }

    /// A function's `"target-features"`.
    pub fn target_features(&self) -> Option<&'s [u8]> {
        self.header?.attributes.features
    }

    /// A function's `"wasm-import-module"`, `"wasm-import-name"` and `"wasm-export-name"`.
    pub fn outside_names(&self) -> [Option<&'s [u8]>; 3] {
        self.header
            .map_or([None; 3], |header| header.attributes.outside_names)
    }

    /// The note of a function's `"dontcall-error"`.
    pub fn error_if_called(&self) -> Option<&'s [u8]> {
        self.header?.attributes.error_if_called
    }

    /// The note of a function's `"dontcall-warn"`.
    pub fn warning_if_called(&self) -> Option<&'s [u8]> {
        self.header?.attributes.warning_if_called
    }

    /// A function's `"warn-stack-size"`: the most bytes that its frame may take without a warning.
    pub fn frame_warning_bytes(&self) -> Option<u32> {
        self.header?.attributes.frame_warning_bytes
    }

    /// The length of the text of a function's body.
    pub fn text_bytes(&self) -> usize {
        self.header.map_or(0, |header| header.body.len())
    }

    /// The section that `#pragma clang section` names for a variable, if that is of this `kind`.
    pub fn pragma_section(&self, kind: SectionKind) -> Option<&'s [u8]> {
        self.pragma_sections?[kind as usize]
    }

    /// Whether `#pragma clang section` names any section for a variable.
    pub fn has_pragma_sections(&self) -> bool {
        self.pragma_sections.is_some()
    }

    /// The room that a function leaves for a tracer to patch, if it leaves any.
    pub fn patchable(&self) -> Option<Patchable<'s>> {
        let attributes = &self.header?.attributes;
        (attributes.patchable_prefix != 0 || attributes.extensions.patchable_nops != 0).then(|| {
            Patchable {
                prefix_nops: attributes.patchable_prefix,
                section: attributes
                    .patch_section
                    .unwrap_or(b"__patchable_function_entries"),
            }
        })
    }

    /// Whether it is a function marked `naked`.
    pub fn is_naked(&self) -> bool {
        self.header
            .is_some_and(|header| header.attributes.extensions.is_naked)
    }

    /// Whether it is a function marked `optnone`.
    pub fn is_optimize_none(&self) -> bool {
        self.header
            .is_some_and(|header| header.attributes.optimize_none)
    }

    /// Whether it is a function that the running program may have to unwind.
    pub fn needs_unwind_table(&self) -> bool {
        self.header.is_some_and(|header| {
            header.attributes.unwind_table
                || !header.attributes.never_unwinds
                || header.personality.is_some()
        })
    }

    /// Whether it is a function that asks for a stack protector.
    pub fn wants_stack_protector(&self) -> bool {
        matches!(self.contents, Contents::Function)
            && self
                .header
                .is_some_and(|header| header.attributes.stack_protector != StackProtector::Never)
    }

    /// How code refers to this global, which is numbered `id`.
    #[inline]
    pub(super) fn symbol(&self, id: GlobalId) -> Symbol {
        let plain = Symbol::from_raw(id.0);
        let has_no_stub = self
            .header
            .is_some_and(|header| header.attributes.has_no_stub);
        match if has_no_stub {
            plain.without_stub()
        } else {
            plain
        } {
            symbol
                if self.linkage == Linkage::Weak && matches!(self.contents, Contents::Declared) =>
            {
                symbol.weak()
            }
            symbol if self.is_near => symbol.near(),
            symbol => symbol,
        }
    }
}
