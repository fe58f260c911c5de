//! What a function may ask of its entry, its frame and its returns beyond a calling convention, as C
//! compilers offer it to firmware and kernels.
//!
//! Without the `extensions` feature the accessor gives the default, so all code that depends on
//! them is dropped.

use super::Attributes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extensions {
    /// It has no prologue and no epilogue, and compiling fails if it needs a frame.
    pub is_naked: bool,
    /// It has a [statement](super::statement), which may ask for more registers than there are.
    pub has_statement: bool,
    /// Some statement names more registers than an instruction holds.
    pub has_wide_statement: bool,
    /// Its parameters cover every register that a variable argument can be in, so a required tail
    /// call passes all of those on.
    pub forwards_arguments: bool,
    /// No other compiler's code is on either side of a call in the fast convention.
    pub owns_fast_calls: bool,
    /// It is an unwinder's, and may end in a tail call of a [handler](super::Convention).
    pub returns_to_handler: bool,
    /// Its frame holds every register that calls preserve, for an unwinder or a collector to find.
    pub saves_all: bool,
    /// Unless it is zero, the stack may be misaligned on entry, and is aligned to at least this.
    pub stack_alignment: u32,
    /// The instructions that do nothing at its entry, for a tracer to patch.
    pub patchable_nops: u16,
    pub cleared: Cleared,
    pub interrupt: Option<Interrupt>,
}

/// Which of the registers that a call may change are cleared on the way out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cleared {
    #[default]
    None,
    General,
    All,
}

/// How a handler is entered and left. Its convention says which registers it preserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    /// On x86-64. The processor may have pushed an error code.
    X86 {
        has_error_code: bool,
    },
    /// In one of RISC-V's modes.
    Machine,
    Supervisor,
}

impl Extensions {
    /// All that it and `other` ask for.
    pub fn with(self, other: Self) -> Self {
        Self {
            is_naked: self.is_naked | other.is_naked,
            has_statement: self.has_statement | other.has_statement,
            has_wide_statement: self.has_wide_statement | other.has_wide_statement,
            forwards_arguments: self.forwards_arguments | other.forwards_arguments,
            owns_fast_calls: self.owns_fast_calls | other.owns_fast_calls,
            returns_to_handler: self.returns_to_handler | other.returns_to_handler,
            saves_all: self.saves_all | other.saves_all,
            stack_alignment: self.stack_alignment.max(other.stack_alignment),
            patchable_nops: self.patchable_nops.max(other.patchable_nops),
            cleared: self.cleared.max(other.cleared),
            interrupt: other.interrupt.or(self.interrupt),
        }
    }
}

#[doc(hidden)]
impl Attributes {
    #[inline(always)]
    pub fn extensions(&self) -> Extensions {
        #[cfg(feature = "extensions")]
        return self.extensions;
        #[cfg(not(feature = "extensions"))]
        Extensions::default()
    }
}
