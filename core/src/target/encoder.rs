//! What the emitter asks of a target: the layout of a frame, and the bytes of each instruction.

use core::any::Any;

use super::Isa;
use crate::arena::Region;
use crate::assembler::{Assembler, Gap, Label};
use crate::code::Code;
use crate::error::{MOVE_WITHIN_MEMORY, Result};
use crate::ir::Error;
use crate::mir::{
    Address, Frame, FrameNeeds, Header, MachineFunction, MachineInst, Place, Reg, RegClass, RegSet,
    Step, VReg,
};
use crate::options::Options;

/// What follows selection. The pipeline calls it once for each function, after the IR is freed.
///
/// A target with an [`Encoder`] gets this for free, as the core's register allocator and emitter. A
/// stack machine implements it itself.
#[doc(hidden)]
pub trait LatePasses {
    /// Turns `function`, which lies in `region` and is in SSA form on virtual registers, into code.
    fn finish<'o>(
        &self,
        function: &mut MachineFunction<'_>,
        options: &Options<'_>,
        region: Region<'_>,
        output: &'o mut [u8],
    ) -> Result<Code<'o>, Error>;
}

/// Turns allocated machine IR into bytes.
///
/// The emitter calls [`lay_out`](Self::lay_out), then [`prologue`](Self::prologue), and then the
/// methods that encode, in the order of the text. Branches come last, once their distances are
/// known. Every operand has its physical register by then, and meets its constraints. A form that
/// an encoder does not know must be an error, and never silence.
#[doc(hidden)]
pub trait Encoder: Isa {
    /// The registers that a frame with these needs keeps for itself, such as a frame pointer. It is
    /// asked before allocation, which then hands out none of them.
    fn reserved(&self, needs: &FrameNeeds) -> RegSet;

    /// Sets the sizes in a frame whose locals are packed and whose saved registers are known.
    fn lay_out(&self, frame: &mut Frame<'_>);

    /// Writes the start of the function, which sets up `out.frame`.
    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result;

    /// Writes an instruction that stops the program. It is the body of a function that would
    /// otherwise be empty.
    fn trap(&self, out: &mut Assembler<'_, '_>);

    /// Marks a place where an indirect jump may land. Only a target whose profile can ask for that
    /// has such a mark.
    fn landing_pad(&self, _out: &mut Assembler<'_, '_>) {}

    /// Encodes anything but a conditional branch. A return or a tail call includes the epilogue.
    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result;

    /// For a target whose instructions can read a value from memory in place of a register.
    fn memory_operands(&self) -> Option<TakesMemory> {
        None
    }

    /// Encodes an instruction whose last operand is [in memory](crate::mir::Operand::in_memory). An
    /// `address` without an anchor is an offset in the spill area.
    fn instruction_on_memory(
        &self,
        _out: &mut Assembler<'_, '_>,
        _inst: &MachineInst<'_>,
        _address: Address<Reg>,
    ) -> Result {
        Err(MOVE_WITHIN_MEMORY)
    }

    /// Writes a move, a spill or a reload of a whole value of `class`. At least one place is a
    /// register. It must leave the condition flags alone, since it may lie between a comparison and
    /// its reader.
    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result;

    /// Whether an object must mark the distances that the [`Assembler`] fills in as data.
    fn marks_distances_as_data(&self) -> bool {
        false
    }

    /// For a target whose jump tables are [gaps](Gap::Table).
    fn short_tables(&self) -> Option<&dyn ShortTables> {
        None
    }

    /// Adds the entry for `target` to the table of the jump that was encoded last.
    fn table_entry(&self, out: &mut Assembler<'_, '_>, target: Label);

    /// A target whose tables lie among the constants calls [`Assembler::write_jump_tables`] here.
    fn write_jump_tables(&self, _out: &mut Assembler<'_, '_>, _constants: usize) {}

    /// Sums up `branch`, which is a block's last instruction, in one word: its *test*. The branch
    /// is encoded from that alone, once its distance is known. If it is `inverted`, it is taken
    /// when the instruction would not be.
    fn branch_test(&self, branch: &MachineInst<'_>, inverted: bool) -> u32;

    /// The bytes of the shortest branch that reaches `distance` bytes from its own start. Without a
    /// `test`, the branch is always taken.
    fn branch_size(&self, test: Option<u32>, distance: i64) -> u8;

    /// The bytes that the longest branch spans, which no function may pass.
    fn branch_reach(&self) -> u32 {
        1 << 31
    }

    /// Fills `bytes`, whose length came from [`branch_size`](Self::branch_size) for this distance
    /// or a longer one. `note` is what [`Packetizer::leave_gap`] left, or zero.
    fn branch(&self, bytes: &mut [u8], test: Option<u32>, note: u8, distance: i64);

    /// Completes what [`Assembler::distance_from_here`] wrote at the start of `bytes`.
    fn add_distance(&self, bytes: &mut [u8], distance: u32) {
        if let Some(field) = bytes.first_chunk_mut() {
            *field = u32::from_le_bytes(*field)
                .wrapping_add(distance)
                .to_le_bytes();
        }
    }

    /// Fills `bytes` with instructions that do nothing.
    fn pad(&self, bytes: &mut [u8]);

    /// The alignment of functions and of hot loops.
    fn code_alignment(&self) -> u32;

    /// The alignment of a function that is to be small.
    fn least_alignment(&self) -> u32 {
        self.code_alignment()
    }

    /// For a target whose instructions run side by side.
    fn packets(&self) -> Option<&dyn Packetizer> {
        None
    }
}

/// Whether the instruction `user` can read its last operand, which has `bytes` bytes, from memory. That
/// is a spill slot, unless the operand is a `constant` that such an instruction makes.
pub type TakesMemory = fn(user: Header, bytes: u32, constant: Option<Header>) -> bool;

/// Jump tables whose entries are all of one size, the least that reaches each target. All distances
/// are from the start of the jump, which the table follows.
#[doc(hidden)]
pub trait ShortTables {
    /// The bytes of an entry. A table of single bytes is padded to an even length.
    fn entry_size(&self, nearest: i64, farthest: i64) -> u8;

    /// Whether entries of this size are data, and not instructions.
    fn is_data(&self, entry_size: u8) -> bool;

    fn jump_size(&self, entry_size: u8) -> u8;

    /// Fills `bytes` with the jump, whose operand `index` sums up.
    fn jump(&self, bytes: &mut [u8], index: u32, entry_size: u8);

    /// Fills `bytes` with the entry that lies at `place`, and leads to `target`.
    fn entry(&self, bytes: &mut [u8], place: i64, target: i64);
}

/// The scheduler of a target whose instructions issue in packets. It may hold instructions back, to
/// fill packets with them.
///
/// The emitter uses it only when optimizing. It calls [`flush`](Self::flush) before each label, so
/// nothing moves from one block to another.
#[doc(hidden)]
pub trait Packetizer {
    /// Makes the scheduler's state for one function, which the target finds again as
    /// [`Assembler::scheduler`].
    fn scheduler<'s>(&self, region: Region<'s>) -> Result<&'s mut dyn Any>;

    /// Writes all that is held back.
    fn flush(&self, out: &mut Assembler<'_, '_>);

    /// Writes all that is held back, and calls [`Assembler::gap`] where the branch is to go.
    fn leave_gap(&self, out: &mut Assembler<'_, '_>, gap: Gap) -> Result;

    /// Is offered each block that is a loop by itself, before that block is encoded. If it starts a
    /// hardware loop, it returns how many of the first steps of `body` lie within that.
    fn begin_loop(&self, out: &mut Assembler<'_, '_>, body: &dyn LoopBody<'_>) -> Option<usize>;

    /// Ends the hardware loop, after that many steps.
    fn end_loop(&self, out: &mut Assembler<'_, '_>);
}

/// An allocated block that branches back to its own start.
pub trait LoopBody<'f> {
    /// Visits what the block does, in order. The last step is the branch.
    fn for_each_step(&self, visit: &mut dyn FnMut(Step<'f>));

    fn class_of(&self, vreg: VReg) -> RegClass;

    /// Whether the loop goes on when the branch's condition holds, and not when it fails.
    fn repeats_if_taken(&self) -> bool;
}
