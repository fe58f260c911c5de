//! The few steps from which the core writes its [pseudo-instructions](crate::mir::Pseudo), and the
//! check of a stack limit.

use crate::assembler::{Assembler, Label};
use crate::error::Result;
use crate::ir::Symbol;
use crate::mir::Reg;

/// Single steps on whole general registers. Each is written at once, and not scheduled.
///
/// They may change the flags, and registers that are never allocated and that no convention
/// preserves, but none changes the [scratch register](Conventions::scratch) unless it says so or is
/// told to. Only [`add`](Self::add) takes the stack pointer.
#[doc(hidden)]
pub trait Primitives {
    fn conventions(&self) -> Conventions;

    /// Gives `to` what the stack pointer was at the call of the function.
    #[cfg(feature = "extensions")]
    fn frame_top(&self, out: &mut Assembler<'_, '_>, to: Reg);

    fn offered(&self) -> Offered {
        Offered::NOTHING
    }

    /// `to = from + number`.
    fn add(&self, out: &mut Assembler<'_, '_>, to: Reg, from: Reg, number: i32);

    /// Gives `to` what an `i32` with these bits holds.
    fn constant(&self, out: &mut Assembler<'_, '_>, to: Reg, number: u32);

    fn load(&self, out: &mut Assembler<'_, '_>, to: Reg, base: Reg, offset: i32);

    fn store(&self, out: &mut Assembler<'_, '_>, from: Reg, base: Reg, offset: i32);

    fn symbol_address(&self, out: &mut Assembler<'_, '_>, to: Reg, symbol: Symbol) -> Result;

    /// The address at which the code at `label` can be called.
    fn label_address(&self, out: &mut Assembler<'_, '_>, to: Reg, label: Label);

    /// Marks a place where an indirect call may land, if the profile asks for that.
    fn entry_pad(&self, _out: &mut Assembler<'_, '_>) {}

    /// Jumps to the address in the scratch register, which may be that of an entry pad.
    fn jump_to_scratch(&self, out: &mut Assembler<'_, '_>);

    /// Branches to `overflow` unless the stack pointer is at least `bytes` above `limit`, whatever
    /// the two are. This changes the scratch register, which `limit` may be.
    fn check_stack(
        &self,
        out: &mut Assembler<'_, '_>,
        limit: Reg,
        bytes: u32,
        overflow: Label,
    ) -> Result;
}

#[derive(Clone, Copy)]
pub struct Conventions {
    pub stack_pointer: Reg,
    pub frame_pointer: Reg,
    /// Where a C function gets a pointer and an `i32`, if those are its first parameters.
    pub arguments: [Reg; 2],
    /// No calling convention preserves it. A target refuses a stack limit where it holds an argument.
    pub scratch: Reg,
    /// What the length of every instruction is a multiple of.
    pub granule: u8,
}

/// Which of the [extensions](crate::ir::Extensions) that need its help a target has.
#[derive(Clone, Copy)]
pub struct Offered {
    pub clears_registers: bool,
    /// Its padding can be as short as one instruction.
    pub has_patchable_entries: bool,
    /// Those of Windows, of interrupt handlers, of unwinders, and of functions that preserve every register.
    pub has_x86_conventions: bool,
    /// It has RISC-V's interrupt handlers.
    pub has_privilege_modes: bool,
    /// The register for each [`Purpose`](crate::ir::Purpose). A target has Swift's conventions if it has
    /// one for errors, and may pass the asynchronous context as any other word.
    pub purposes: [Option<Reg>; 4],
}

impl Offered {
    pub const NOTHING: Self = Self {
        clears_registers: false,
        has_patchable_entries: false,
        has_x86_conventions: false,
        has_privilege_modes: false,
        purposes: [None; 4],
    };
}
