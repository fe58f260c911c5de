//! Debug information and stack maps, as they lie beside machine IR. Unstable.
//!
//! Selection turns the values that the IR's annotations name into virtual registers, and their
//! places into positions. After emission, a symbolic run of the allocated code finds where those
//! registers are.

use super::{Anchor, Header, Reg, VReg};
use crate::ir::Symbol;
use crate::ir::annotations::Extent;
use crate::support::{DEBUGS, EXTENSIONS};

/// What a patchpoint calls until it is patched.
#[derive(Clone, Copy)]
pub enum Callee {
    Address(u64),
    Symbol(Symbol),
}

impl Header {
    /// Has no code, and reads its operands wherever they are: allocation fixes those that are in
    /// registers. Its immediates are a site, and the range of that site's live values that it
    /// covers.
    pub(crate) const KEEP: Self = Self::ENTRY.with_condition(1);
    /// A call. Its immediate is its site.
    pub(crate) const PATCHPOINT: Self = Self(Self::ENTRY.with_condition(2).0 | Self::CALLS);

    #[inline(always)]
    pub(crate) const fn is_site(self) -> bool {
        DEBUGS && self.opcode() == Self::ENTRY.opcode() && matches!(self.condition(), 1 | 2)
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
    /// The registers that its record names first, each with the bytes that it holds.
    pub passed: [Option<(Reg, u8)>; MOST_PASSED],
}

/// A result, and as many arguments as any target passes in registers.
const MOST_PASSED: usize = if EXTENSIONS { 17 } else { 0 };

impl Site {
    pub const NOTHING_PASSED: [Option<(Reg, u8)>; MOST_PASSED] = [None; MOST_PASSED];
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
    /// The bytes of each live value, and what holds it. Registers are the operands of a `KEEP`, in
    /// order.
    pub(crate) live: &'m [(u32, Held)],
}
