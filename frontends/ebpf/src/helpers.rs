//! What the host gives to one run of a program.

use crate::error::FaultKind;
use crate::instruction::Helper;
use crate::memory::{Memory, Region};

/// The host's functions. `()` has none, and a closure can serve.
pub trait Helpers<'m> {
    /// Calls `helper` with `r1` to `r5`, and gives `r0`. An error stops the program. A panic aborts,
    /// since it cannot unwind through generated code.
    fn call(
        &mut self,
        helper: Helper,
        arguments: [u64; 5],
        memory: Memory<'_, 'm>,
    ) -> Result<u64, FaultKind>;
}

impl<'m> Helpers<'m> for () {
    fn call(&mut self, _: Helper, _: [u64; 5], _: Memory<'_, 'm>) -> Result<u64, FaultKind> {
        Err(FaultKind::UnknownHelper)
    }
}

impl<'m, F> Helpers<'m> for F
where
    F: FnMut(Helper, [u64; 5], Memory<'_, 'm>) -> Result<u64, FaultKind>,
{
    fn call(
        &mut self,
        helper: Helper,
        arguments: [u64; 5],
        memory: Memory<'_, 'm>,
    ) -> Result<u64, FaultKind> {
        self(helper, arguments, memory)
    }
}

/// All that a program can reach besides its input and its stack.
pub struct Environment<'e, 'm> {
    /// Further memory, each at the [`Region::address`] of its position.
    pub regions: &'e [Region<'m>],
    /// What the program can call.
    pub helpers: &'e mut dyn Helpers<'m>,
    /// How many backward jumps, taken or not, and local calls each run may make.
    pub budget: u32,
}
