//! Source ranges, variables, unwind rules and stack maps. Unstable, apart from what the crate's root re-exports.
//!
//! Annotations lie beside the IR and the machine IR, and no phase reads them to decide anything, so they change no code.
//! Selection turns their values into virtual registers, and a run of the allocated code on symbols finds those again.

mod annotations;
mod flow;
mod tables;
mod variables;

pub(crate) use annotations::{Annotation, Annotations, SITE};
pub use annotations::{Extent, Note};
pub use tables::{LiveValue, SourceRange, StackMap, UnwindRow, UnwindRule, ValueLocation, VariableRange};
pub(crate) use tables::{Record, SiteRecord, Table};
pub(crate) use variables::{Piece, Scene, Stop, find_variables};

use crate::Symbol;
use crate::emit::{Assembler, Frame};
use crate::mir::{Address, Anchor, Header, Reg, VReg};
use crate::target::Selection;

/// Whether this build has any of it.
pub const DEBUGS: bool = cfg!(feature = "debug");

/// The source of code that has none.
pub const NO_SOURCE: u32 = u32::MAX;

/// An `Option` that takes no room, and is always `None`, in a build that does not debug.
#[derive(Clone, Copy, Debug)]
pub struct Side<T>([Option<T>; DEBUGS as usize]);

impl<T> Side<T> {
    pub const NONE: Self = Self([const { None }; DEBUGS as usize]);

    pub fn new(mut value: Option<T>) -> Self {
        Self(core::array::from_fn(|_| value.take()))
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        if DEBUGS { self.0.first()?.as_ref() } else { None }
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        if DEBUGS { self.0.first_mut()?.as_mut() } else { None }
    }

    #[inline(always)]
    pub fn take(&mut self) -> Option<T> {
        if DEBUGS { self.0.first_mut()?.take() } else { None }
    }

    #[inline(always)]
    pub fn is_some(&self) -> bool {
        self.get().is_some()
    }
}

/// What a target's ABI says about debugging.
pub struct Conventions {
    /// A register's number in DWARF.
    pub number: fn(Reg) -> u16,
    pub stack_pointer: Reg,
    /// The bytes that a call pushes.
    pub pushed_by_call: i32,
    /// The column of the return address.
    pub return_address: u16,
    /// Every instruction's length is a multiple of this.
    pub granule: u32,
    pub has_stack_maps: bool,
}

/// What a patchpoint calls until it is patched.
#[derive(Clone, Copy)]
pub enum Callee {
    Address(u64),
    Symbol(Symbol),
}

/// What a target adds for the tables.
#[doc(hidden)]
pub trait Describing {
    fn conventions(&self) -> &'static Conventions;

    /// The base register and the offset of a place in the frame. Without an anchor, it is in the spill area.
    fn resolve(&self, frame: &Frame<'_>, place: Address<Reg>) -> (Option<Reg>, i32);

    /// Writes the call at the start of a patchpoint.
    fn call(&self, _out: &mut Assembler<'_, '_>, _callee: Callee) {}

    /// Whether instructions wait to be written.
    fn holds_back(&self, _out: &mut Assembler<'_, '_>) -> bool {
        false
    }
}

impl dyn Describing + '_ {
    /// The base register's number and the offset, for `offset` bytes past `anchor`.
    pub(crate) fn in_frame(&self, frame: &Frame<'_>, anchor: Anchor, offset: i32) -> (u16, i32) {
        let (conventions, (base, offset)) = (self.conventions(), self.resolve(frame, Address::at(anchor, offset)));
        ((conventions.number)(base.unwrap_or(conventions.stack_pointer)), offset)
    }
}

#[inline(always)]
pub(crate) fn describer(_target: &dyn Selection) -> Option<&dyn Describing> {
    #[cfg(feature = "debug")]
    return _target.describing();
    #[cfg(not(feature = "debug"))]
    None
}

impl Header {
    /// Has no code, and reads its operands wherever they are: allocation fixes those that are in registers. Its
    /// immediates are a site, and the range of that site's live values that it covers.
    pub(crate) const KEEP: Self = Self::ENTRY.with_condition(1);
    /// A call. Its immediate is its site.
    pub(crate) const PATCHPOINT: Self = Self(Self::ENTRY.with_condition(2).0 | Self::CALLS);

    #[inline(always)]
    pub(crate) const fn is_site(self) -> bool {
        DEBUGS && self.opcode() == Self::ENTRY.opcode() && self.condition() != 0
    }

    #[inline(always)]
    pub(crate) const fn is_keep(self) -> bool {
        self.is_site() && !self.has(Self::CALLS)
    }
}

/// What holds a value, or a part of one, in machine IR.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Held {
    Nothing,
    Register(VReg),
    Constant(u64),
    /// It is an address in the frame.
    Frame(Anchor, i32),
}

/// From `position` on, `held` gives the `extent` of a variable, and nothing else gives any of that.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Binding {
    pub position: u32,
    pub variable: u32,
    pub extent: Extent,
    pub held: Held,
    /// The low bits of `held` that count.
    pub bits: u32,
    pub tag: u32,
}

/// A stack map or a patchpoint.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub id: u64,
    pub bytes: u32,
    pub is_patchpoint: bool,
    pub callee: Option<Callee>,
    /// Its range of [`Described::live`].
    pub first_live: u32,
    pub end_live: u32,
}

/// The annotations of machine IR.
pub struct Described<'m> {
    /// Each position where the source changes, with the new source.
    pub(crate) sources: &'m [(u32, u32)],
    /// In the order of their positions.
    pub(crate) bindings: &'m [Binding],
    /// The variables that stay in one slot, whose address each holds.
    pub(crate) declared: &'m [Binding],
    pub(crate) sites: &'m [Site],
    /// The bytes of each live value, and what holds it. Registers are the operands of a `KEEP`, in order.
    pub(crate) live: &'m [(u32, Held)],
}
