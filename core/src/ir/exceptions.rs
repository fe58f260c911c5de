//! Calls that unwind, and the landing pads where they do.
//!
//! Such a call is an ordinary `Call` at the end of a block's body, and the block's terminator is an
//! `Invoke`. The unwinder leaves the function's code at the call, and comes back at the landing. So
//! **nothing may lie between the call and the terminator, and only the normal edge has the call's
//! results**.

use super::runtime::Runtime;
use super::{Block, Function, Inst, Opcode, Value};
use crate::support::UNWINDS;

/// What the unwinder brings to a [landing pad](crate::Builder::landing_pad).
#[cfg(feature = "exceptions")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exception {
    /// The pointer that the personality routine has put in the first of the registers for this. It is
    /// usually to an `_Unwind_Exception`.
    pub pointer: Value,
    /// The `i32` in the second, which usually tells what has matched.
    pub selector: Value,
}

/// What a function's calls unwind to.
#[cfg(feature = "exceptions")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Pads {
    None,
    Landing,
    /// WebAssembly's pads, to which the exception comes as no value.
    Funclets,
}

#[doc(hidden)]
impl Function<'_> {
    /// False if the function has no `Invoke` and no `LandingPad`.
    #[inline(always)]
    pub fn has_landing_pads(&self) -> bool {
        #[cfg(feature = "exceptions")]
        return self.pads != Pads::None;
        #[cfg(not(feature = "exceptions"))]
        false
    }

    /// Whether its landing pads are those of [funclets](crate::Builder::funclet_pad).
    #[inline(always)]
    pub fn has_funclets(&self) -> bool {
        #[cfg(feature = "exceptions")]
        return self.pads == Pads::Funclets;
        #[cfg(not(feature = "exceptions"))]
        false
    }

    /// The routine of the runtime that `inst` calls by name, if it does.
    pub fn called_routine(&self, inst: &Inst) -> Option<Runtime> {
        let callee = (inst.opcode() == Opcode::Call).then(|| self.inst(self.operands(inst)[0]))?;
        (callee.opcode() == Opcode::Global).then(|| callee.symbol().runtime())?
    }

    /// Whether `inst` is a call that unwinds to a landing pad.
    #[inline(always)]
    pub fn is_invoked(&self, inst: &Inst) -> bool {
        UNWINDS && inst.opcode() == Opcode::Call && self.call_site(inst).is_invoked
    }

    /// The pad of the call that ends `block`.
    pub fn pad_of(&self, block: Block) -> Block {
        let edges = self.terminator(block).as_invoke();
        edges.map_or(Block::NONE, |edges| edges.pad)
    }

    /// The `LandingPad` of `block`, if it has one.
    pub fn landing_pad(&self, block: Block) -> Option<Value> {
        let mut body = self.body(block);
        body.find_map(|(value, inst)| (inst.opcode() == Opcode::LandingPad).then_some(value))
    }
}
