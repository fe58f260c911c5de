//! What code does once its registers are allocated: its own instructions, and the moves and
//! rematerialized constants that allocation put between them.

use super::{MachineInst, Reg, RegClass, VReg};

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
