//! What an object says about its symbols and its code, in the terms that both writers share.

use dagling_llvm::{Contents, Global, Module};
use object::elf;

use crate::image::Image;

/// Without a section of this name, a linker makes the stack executable.
pub const STACK_NOTE: &str = ".note.GNU-stack";
pub const PROPERTY_NOTE: &str = ".note.gnu.property";

#[derive(Clone, Copy)]
pub enum SymbolKind {
    Function,
    /// A function whose address its resolver returns.
    Indirect,
    Object,
    ThreadLocal,
}

impl SymbolKind {
    /// `None` for a declaration, unless that is thread-local.
    pub fn of(global: &Global<'_>, module: &Module<'_>) -> Option<Self> {
        match global.contents {
            _ if global.is_thread_local => Some(Self::ThreadLocal),
            Contents::Declared => None,
            _ if global.is_indirect => Some(Self::Indirect),
            _ if module.is_code(global) => Some(Self::Function),
            _ => Some(Self::Object),
        }
    }
}

/// The contents of [`PROPERTY_NOTE`], which tells a loader how the code is hardened.
pub struct HardeningNote {
    /// The size of the owner's name, the size of the property, and the type of the note.
    pub header: [u32; 3],
    /// The type of the property, the size of its value, the value, and padding.
    pub property: [u32; 4],
}

impl HardeningNote {
    /// Three letters, to which a zero byte is added.
    pub const OWNER: &str = "GNU";
    pub const ALIGNMENT: u64 = 8;

    /// A loader turns a protection on only if every object of the program has its bit, so a bit is
    /// set only if every function has that protection.
    pub fn of(image: &Image<'_>) -> Option<Self> {
        let hardening = image.dialect.hardening.as_ref()?;
        let module = &image.module;
        let functions = module
            .globals
            .iter()
            .filter(|global| matches!(global.contents, Contents::Function));
        let is_in_all = |option| {
            functions.clone().next().is_some()
                && functions
                    .clone()
                    .all(|each| module.profile_of(each).has(option))
        };
        let is_claimed = |&option| module.flags.claims.has(option) || is_in_all(option);
        let bits = hardening
            .bits
            .iter()
            .rev()
            .fold(0, |bits, option| bits << 1 | u32::from(is_claimed(option)));
        (bits != 0).then_some(Self {
            header: [4, 16, elf::NT_GNU_PROPERTY_TYPE_0],
            property: [hardening.property, 4, bits, 0],
        })
    }
}
