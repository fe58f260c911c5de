//! Entries that can be redirected while code runs.
//!
//! An entry is a few instructions that jump to the address in a word of data, its *cell*.
//! Redirecting writes only the cell, so no instruction ever changes, and the code may lie in flash.

use super::{Installer, Name, NativeTarget, Segment, Stub};
use crate::ir::Symbol;
use crate::{ensure, fault};

/// Enough for the instructions of any target.
const ENTRY_ALIGNMENT: u32 = 4;

/// What redirecting needs. It is apart from [`Relocating`](super::Relocating) so that a program
/// with no such entry does not link it.
#[doc(hidden)]
pub trait Redirecting {
    /// A function that loads an address in one access and jumps there, changing only what a
    /// [`Stub`] may. Its relocations refer to the cell. None if it would defeat the target's
    /// hardening.
    fn entry(&self) -> Option<Stub>;
}

impl Installer<'_> {
    /// Defines the function `entry`, which passes every call on to the function whose address is in
    /// `cell`, and defines that as a variable which starts as the address of `first`.
    ///
    /// To redirect the entry, give the [address](super::Installed::address_of) of the cell to
    /// [`redirect`]. `target` is the installer's own.
    #[inline(always)]
    pub fn redirectable(
        &mut self,
        target: &dyn NativeTarget,
        entry: Symbol,
        cell: Symbol,
        first: Symbol,
    ) {
        self.jump_through(target, entry, cell);
        self.define_cell(cell, first);
    }

    /// Like [`redirectable`](Self::redirectable), for a `cell` that you define or import, such as a
    /// word of RAM for code in flash. It is an aligned pointer, within the reach of a
    /// [near](Symbol::near) symbol.
    // Inlined for the same reason as `new`.
    #[inline(always)]
    pub fn jump_through(&mut self, target: &dyn NativeTarget, entry: Symbol, cell: Symbol) {
        self.define_entry(target.elf_machine(), target.entry(), entry, cell);
    }

    fn define_entry(&mut self, elf_machine: u16, code: Option<Stub>, entry: Symbol, cell: Symbol) {
        self.attempt(|this| {
            ensure!(
                elf_machine == this.elf_machine,
                Invalid,
                "the entry is for another target"
            );
            let code = code.ok_or(fault!(
                Unsupported,
                "an entry's jump would undo the target's thunks"
            ))?;
            let size = code.bytes.len() as u32;
            let mut definition = this.place(Segment::Code, code.bytes, size, ENTRY_ALIGNMENT)?;
            definition.frame_size = Some(0);
            this.define(Name::of(entry), definition)?;
            code.relocations
                .iter()
                .try_for_each(|&(offset, kind, addend)| {
                    this.refer(Name::of(entry), offset, kind, Name::of(cell), addend)
                })
        });
    }

    fn define_cell(&mut self, cell: Symbol, first: Symbol) {
        self.attempt(|this| {
            let bytes = this.pointer_bytes()?;
            let definition = this.place(Segment::Variables, &[], bytes, bytes)?;
            this.define(Name::of(cell), definition).map(drop)
        });
        self.pointer(cell, 0, first, 0);
    }
}

/// Makes the [entry](Installer::redirectable) whose cell is at `cell` go to `function` from now on,
/// with one atomic store that has release ordering.
///
/// A call that races with this runs the old function or the new one, and never a mixture. Calls
/// that have begun stay in the old one, and another processor may go on entering it until it has
/// synchronized with this one.
///
/// # Safety
///
/// `cell` is an aligned and writable pointer of this program. `function` has the signature of the
/// one that it replaces, and every processor that may call the entry has already taken the steps
/// that [new code needs](crate::flush_instructions).
#[allow(unsafe_code, reason = "it writes through an address")]
#[inline]
pub unsafe fn redirect(cell: u64, function: u64) {
    use core::sync::atomic::{AtomicUsize, Ordering};
    let cell = core::ptr::with_exposed_provenance_mut(cell as usize);
    // SAFETY: our caller vouches for the cell, which entries only read, in one access.
    unsafe { AtomicUsize::from_ptr(cell) }.store(function as usize, Ordering::Release);
}
