//! The contract between the baseline tier and the DAG that it falls back on.
//!
//! Neither imports the other. The tier makes a [`Request`] for something that it has no template
//! for, and gets a [`Selected`] back: straight machine IR, whose registers it then assigns as it
//! does those of its own templates.

use core::ops::Range;

use super::{MachineFunction, VReg};
use crate::arena::Region;
use crate::ir::{Block, Error, Value};

/// The longest vector whose chain of insertions a DAG reads as one `BuildVector`.
pub const GATHERED_LANES: u32 = 32;

/// Selects what is asked for, in the given region.
pub type SelectStretch<'f> =
    dyn for<'s> Fn(&Request<'_>, Region<'s>) -> Result<Selected<'s>, Error> + 'f;

/// What to select.
#[derive(Clone)]
pub enum Work {
    /// The receiving of the function's parameters.
    Params,
    /// Some neighbouring instructions, with their later results.
    Instructions(Range<u32>),
    /// The call that takes the place of the block's return.
    TailCall(Value),
    /// The block's return.
    Return,
    /// A constant that an edge passes to a phi.
    Constant(Value),
}

/// When a value is read for the last time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LastUse {
    /// Before the stretch, or never. If the stretch reads it all the same, then the tier meant to
    /// fold it into its user, and it must be computed again from its operands.
    Before,
    Within,
    After,
}

pub struct Request<'r> {
    pub work: Work,
    pub block: Block,
    pub last_use: &'r dyn Fn(Value) -> LastUse,
    /// What stands for the address of the function's results, if those go to memory.
    pub result_address: Option<Value>,
}

/// One register of a value.
#[derive(Clone, Copy)]
pub struct Part {
    pub value: Value,
    pub index: u32,
    pub vreg: VReg,
}

pub struct Selected<'s> {
    /// It has one block. Its slots last no longer than the stretch.
    pub code: MachineFunction<'s>,
    /// What the code reads of earlier values. Its block has these as parameters.
    pub inputs: &'s [Part],
    /// What the code leaves for later instructions.
    pub outputs: &'s [Part],
}
