//! What a [`Profile`] means for a target's registers.

use crate::fault;
use crate::ir::{Error, Phase, Profile};
use crate::mir::{Reg, RegSet, RegisterFile};

#[doc(hidden)]
impl Profile {
    pub const fn reserved(self) -> RegSet {
        RegSet::in_bank(0, self.reserved_numbers())
    }

    /// The lowest general register among `numbers` that is not reserved, or else the lowest.
    pub fn first_free(self, numbers: u32) -> Reg {
        let free = numbers & !self.reserved_numbers();
        Reg(if free == 0 { numbers } else { free }.trailing_zeros() as u8)
    }

    /// Fails with the name of the first thing that is not in `offered`.
    pub fn check(self, offered: Self, registers: &RegisterFile) -> Result<(), Error> {
        let lacking = self.without(offered);
        if let Some(name) = lacking.first_option() {
            return Err(fault!(Unsupported, "the target lacks an option")
                .during(Phase::Build)
                .about(name));
        }
        if let Some(reg) = lacking.reserved().next() {
            let fault = fault!(Unsupported, "the target cannot reserve a register");
            return Err(fault.during(Phase::Build).about(registers.name(reg)));
        }
        Ok(())
    }
}
