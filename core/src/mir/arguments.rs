//! Where the parameters and results of a call travel.
//!
//! A calling convention assigns places from first to last, and each choice depends on the earlier
//! ones. An [`ArgumentCursor`] is that state, and a [`Location`] is one answer.

use super::{Header, Reg};
use crate::error::Result;
use crate::ir::ConventionKind;
use crate::{ensure, limits};

/// How far the assignment of a signature's parameters, or of its results, has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ArgumentCursor {
    /// The registers taken from each bank.
    pub registers: [u8; 4],
    pub stack: u32,
    pub stack_alignment: u32,
    /// Whether the parts of the current value go on the stack.
    pub in_memory: bool,
    /// Whether the signature takes variable arguments, which can move its fixed parameters too.
    pub is_variadic: bool,
    /// Whether the current parameter is one of the variable arguments.
    pub is_unnamed: bool,
    /// The parts that are still to come of a value or an array that stays together.
    pub parts_left: u32,
    /// The float registers that are taken, as bits, where a later argument may fill a gap.
    pub taken_floats: u16,
    /// The bytes of the last general registers that the callee must push below the stack arguments.
    pub pushed_bytes: u8,
    pub convention: ConventionKind,
}

impl ArgumentCursor {
    /// Takes the next of `limit` registers of `bank`, and returns its position.
    #[inline]
    pub fn take(&mut self, bank: usize, limit: u8) -> Option<u8> {
        let next = Some(self.registers[bank]).filter(|&next| next < limit)?;
        self.registers[bank] += 1;
        Some(next)
    }

    /// Takes the next `bytes` bytes of the stack, in whole slots of `slot` bytes.
    pub fn on_stack(&mut self, bytes: u32, alignment: u32, slot: u32) -> Result<Location> {
        ensure!(
            self.stack.max(alignment) <= limits::FRAME_BYTES,
            Limit,
            "the stack frame passes the limit of 1 GiB"
        );
        let offset = self.stack.next_multiple_of(alignment.max(slot));
        self.stack = offset + bytes.next_multiple_of(slot);
        self.stack_alignment = self.stack_alignment.max(alignment);
        Ok(Location::Stack(offset))
    }
}

/// Where one part of a parameter or result travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Reg(Reg),
    /// At an offset among the stack arguments. For a parameter passed by value, its copy lies
    /// there.
    Stack(u32),
    /// Outside the allocated registers. `take` defines all parts of the value after a call, and
    /// `give` reads them all before a return; results are taken in order and given in reverse.
    Transfer {
        take: Header,
        give: Header,
    },
}
