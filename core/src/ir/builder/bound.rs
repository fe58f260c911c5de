//! The memory that is always enough to build a function of some size.
//!
//! Each container and each pass says what it may take, beside the code that takes it. This file
//! adds those up.

use crate::arena::{List, Pool};
use crate::ir::analysis::{Cfg, Dominators};
use crate::ir::variables::Variables;
use crate::ir::{BlockData, CallSite, Edge, Inst, Param, Size, SlotData, Value, verify};
use crate::support::{max, saturated};

/// Unstable.
#[doc(hidden)]
impl Size {
    /// The bytes of the arena that are always enough to hold the finished function, and to build
    /// it. They hold for this host's word size, and saturate.
    pub const fn building_bytes(self) -> (usize, usize) {
        let kept = self.kept_bytes();
        let (records, resolving) = Variables::most_bytes(self);
        let (dominators, finding_dominators) = Dominators::most_bytes(self);
        // Removing aliases takes less than verifying.
        let passes = max(max(finding_dominators, resolving), verify::most_bytes(self));
        let records = records + verify::Doubts::most_bytes(self);
        let peak = kept.saturating_add(records + Cfg::most_bytes(self) + dominators + passes);
        (saturated(kept), saturated(peak))
    }

    const fn kept_bytes(self) -> u64 {
        let instructions = self.instructions as u64;
        let operands = self.operands as u64;
        // An instruction may have a call site or a slot, but not both.
        const { assert!(size_of::<CallSite>() <= size_of::<SlotData>()) };
        let records = List::<CallSite>::most_bytes(1) + List::<SlotData>::most_bytes(instructions);
        // The second list has a table of its own, of at most four pointers for each chunk.
        let second_table = instructions * size_of::<usize>() as u64 / 4;
        // An argument takes most: a value and a parameter. What any other operand takes in one
        // pool is covered by that, apart from the room that the pool leaves unused.
        let lists = Pool::<Value>::most_bytes(operands)
            + Pool::<Param>::most_bytes(operands)
            + Pool::<Edge>::most_unused_bytes(operands)
            + Pool::<u64>::most_unused_bytes(operands)
            + Pool::<u16>::most_unused_bytes(operands);
        let fixed = List::<Inst>::most_bytes(self.most_values())
            + List::<BlockData>::most_bytes(self.blocks as u64)
            + records
            + second_table
            + lists;
        fixed.saturating_add(Pool::<Edge>::most_bytes(self.most_new_phi_inputs()))
    }
}
