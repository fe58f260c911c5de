//! What code does once its registers are allocated: its own instructions, and the moves and
//! rematerialized constants that allocation put between them.

use super::{BlockId, EdgeId, MachineFunction, MachineInst, Operand, Reg, RegClass, RegSet, VReg};
use crate::error::Result;

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Reg(Reg),
    /// At an offset in the frame's spill area.
    Spill(u32),
}

/// One thing that allocated code does.
#[derive(Clone, Copy)]
pub enum Step<'f> {
    Inst(MachineInst<'f>),
    /// A copy, a spill or a reload. It never goes from memory to memory.
    Move {
        class: RegClass,
        from: Place,
        to: Place,
    },
    /// Runs the instruction that makes the constant `vreg`. With `keep_flags` it lies between a
    /// comparison and its reader.
    Rematerialize {
        vreg: VReg,
        to: Reg,
        keep_flags: bool,
    },
}

/// Hears of some steps in order, until it fails.
pub type Visit<'v, 'f> = &'v mut dyn FnMut(Step<'f>) -> Result;

/// What either tier's allocation adds to a [`MachineFunction`] whose operands have their registers.
/// The checker, the search for variables and the listing read the code through this.
pub trait Allocated {
    /// Its [`Step::Inst`]s are exactly the instructions of the block's body.
    fn visit_block<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        block: BlockId,
        visit: Visit<'_, 'f>,
    ) -> Result;

    /// These steps run before the edge's arguments become its target's parameters.
    fn visit_edge<'f>(
        &self,
        function: &'f MachineFunction<'_>,
        edge: EdgeId,
        visit: Visit<'_, 'f>,
    ) -> Result;

    /// Where `vreg` is when a `KEEP` finds it in no register.
    fn spill_of(&self, vreg: VReg) -> Place;

    /// Every register that is written.
    fn written(&self) -> RegSet;

    fn spill_bytes(&self) -> u32;

    /// Where an operand of a `KEEP` is.
    fn place_of_kept(&self, operand: Operand) -> Place {
        if operand.is_fixed() {
            Place::Reg(operand.reg())
        } else {
            self.spill_of(operand.vreg())
        }
    }
}
