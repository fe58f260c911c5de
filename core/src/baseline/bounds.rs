//! The memory that is always enough for the tier alone.
//!
//! Preparing a function adds to it, and the tier's containers then grow with the prepared counts.
//! What one instruction can turn into is an *allowance* here. The tests of every operation on every
//! target and the `starve` fuzzer hold the code to those.

use super::native::{Move, Tenant};
use super::{Life, Slots};
use crate::arena::{List, Pool, Region, Vec};
use crate::assembler::{Fixup, GapRecord, Spot};
use crate::code::Relocation;
use crate::ir::{BlockData, Edge, Inst, Size, SlotData};
use crate::mir::SlotUse;
use crate::support::{max, min, saturated};

/// What one of something may add to a function and its code.
#[derive(Clone, Copy)]
struct Allowance {
    values: u64,
    blocks: u64,
    /// Entries of jump tables, and inputs of phis.
    edges: u64,
    text: u64,
    relocations: u64,
}

const NOTHING: Allowance = Allowance {
    values: 0,
    blocks: 0,
    edges: 0,
    text: 0,
    relocations: 0,
};
/// The prologue, and the stack protector's entry and failure.
const FUNCTION: Allowance = Allowance {
    values: 16,
    blocks: 3,
    edges: 0,
    text: 768,
    relocations: 12,
};
/// An access in single bytes, or a call of the runtime, with the spill of its result.
const INSTRUCTION: Allowance = Allowance {
    text: 96,
    relocations: 4,
    ..NOTHING
};
/// A load from a far slot and an eviction to one, or an address made in four steps.
const OPERAND: Allowance = Allowance {
    text: 32,
    relocations: 4,
    ..NOTHING
};
/// Two far branches, or the stack protector's check and an epilogue.
const BLOCK: Allowance = Allowance {
    values: 8,
    blocks: 2,
    edges: 0,
    text: 256,
    relocations: 4,
};
/// Its share of a search tree with two moves on each edge, or of the sparsest table.
const CASE: Allowance = Allowance {
    values: 12,
    blocks: 4,
    edges: 21,
    text: 384,
    relocations: 20,
};
/// A fixed-point division takes most values, and a copy by loops most blocks.
const LONG_OPERATION: Allowance = Allowance {
    values: 64,
    blocks: 12,
    edges: 6,
    text: 3072,
    relocations: 48,
};
/// Where a function has several computed jumps, a phi's input is stored, and the phi is loaded.
const LANDING_INPUT: Allowance = Allowance {
    values: 3,
    edges: 2,
    text: 48,
    ..NOTHING
};

/// The temporaries, the cells and the recipes of one instruction.
const INSTRUCTION_BYTES: u64 = 8 << 10;
/// For each value that an edge or a call moves: the move, its cell, and the recipe of a constant.
const MOVE_BYTES: u64 = 256 + 4 * size_of::<Move>() as u64;
/// While intervals get their homes: a weight, and a place among the tenants or the slots.
const ANALYSIS_BYTES_FOR_VALUE: u64 =
    (size_of::<u16>() + listed(size_of::<Tenant>()) + listed(Slots::BYTES_FOR_SLOT)) as u64;
/// The order, the search, the loops and the jump tables. WebAssembly's structuring takes most.
const BYTES_FOR_BLOCK: u64 = 128;
/// While the slots are packed.
const PACKING_BYTES_FOR_SLOT: u64 = 36;

/// The bytes of an item of a `List`, with its share of the table of chunks.
const fn listed(bytes: usize) -> usize {
    bytes + 2
}

impl Allowance {
    const fn plus(self, count: u64, each: Self) -> Self {
        Self {
            values: self.values + count * each.values,
            blocks: self.blocks + count * each.blocks,
            edges: self.edges + count * each.edges,
            text: self.text + count * each.text,
            relocations: self.relocations + count * each.relocations,
        }
    }
}

impl Size {
    /// The bytes of an [`Arena`](crate::Arena) that are always enough to build a function of this
    /// size, and to compile it with [`compile_baseline`](crate::compile_baseline). They hold for
    /// this host's word size, and saturate.
    pub const fn arena_bytes(self) -> usize {
        let Some(added) = self.allowance() else {
            return usize::MAX;
        };
        let (kept, building) = self.building_bytes();
        let values = self.most_values() + added.values;
        let blocks = self.blocks as u64 + added.blocks;
        // The stack protector adds one, and each phi may get one for its landing.
        let added_slots = 1 + if self.cases > 1 {
            self.most_new_phis()
        } else {
            0
        };
        let slots = self.instructions as u64 + added_slots;
        let prepared = List::<Inst>::most_bytes(values)
            - List::<Inst>::most_bytes(self.most_values())
            + List::<BlockData>::most_bytes(blocks)
            - List::<BlockData>::most_bytes(self.blocks as u64)
            + List::<SlotData>::most_bytes(slots)
            - List::<SlotData>::most_bytes(self.instructions as u64)
            + Pool::<Edge>::most_bytes(added.edges);
        let throughout = Region::bytes_for::<Life>(values + 1)
            + Region::bytes_for::<SlotUse>(slots)
            + BYTES_FOR_BLOCK * blocks;
        // The analysis is over when the pass starts.
        let analysis = ANALYSIS_BYTES_FOR_VALUE * values + PACKING_BYTES_FOR_SLOT * slots;
        let pass = Region::bytes_for::<Spot>(2 * blocks + self.cases as u64)
            + List::<GapRecord>::most_bytes(3 * blocks + self.cases as u64)
            + List::<Fixup>::most_bytes(added.edges + self.instructions as u64)
            + List::<Relocation>::most_bytes(added.relocations)
            + Vec::<u64>::most_bytes(values)
            + MOVE_BYTES * self.most_moved_at_once();
        let compiling = prepared + throughout + INSTRUCTION_BYTES + max(analysis, pass);
        let compiling = kept.saturating_add(saturated(compiling));
        if compiling > building {
            compiling
        } else {
            building
        }
    }

    /// The bytes of output that are always enough for
    /// [`compile_baseline`](crate::compile_baseline). They saturate.
    pub const fn output_bytes(self) -> usize {
        match self.allowance() {
            Some(added) => saturated(added.text + added.relocations * Relocation::BYTES as u64),
            None => usize::MAX,
        }
    }

    /// All that the function may add. None if its counts are so large that sums of them overflow.
    const fn allowance(self) -> Option<Allowance> {
        let phi_inputs = self.most_phi_inputs();
        if phi_inputs > 1 << 40 {
            return None;
        }
        let landing_inputs = if self.cases > 1 { phi_inputs } else { 0 };
        let all = FUNCTION
            .plus(self.instructions as u64, INSTRUCTION)
            .plus(phi_inputs, OPERAND)
            .plus(self.blocks as u64, BLOCK)
            .plus(self.cases as u64, CASE)
            .plus(self.long_operations as u64, LONG_OPERATION)
            .plus(landing_inputs, LANDING_INPUT);
        Some(all)
    }

    /// The most values that one call passes, or all the edges of one terminator.
    const fn most_moved_at_once(self) -> u64 {
        let list = self.longest_list as u64;
        let in_block = list + self.most_merged_variables();
        let all_phis = self.instructions as u64 + self.most_new_phis();
        list + min(all_phis, in_block.saturating_mul(2 + self.cases as u64))
    }
}
