//! What the core asks of a target. Unstable, apart from the name of [`Target`].

use core::any::Any;

use crate::arena::Region;
use crate::emit::{Assembler, Frame, Gap, Label, LoopBody};
use crate::error::Result;
use crate::ir::{Function, Intrinsic, Param, Type};
use crate::legalize::{Layout, Legality};
use crate::mir::{Address, FrameNeeds, Header, MachineFunction, MachineInst, Reg, RegClass, RegSet, RegisterFile};
use crate::options::RelocationModel;
use crate::regalloc::Place;
pub use crate::select::OperandStack;
use crate::select::{Forms, RuleTable};
use crate::{Code, Error, Options, ensure, limits};

/// A processor and its ABI. Only dagling's own targets implement it.
pub trait Target: Selection + LatePasses + Sync {
    /// The operation that LLVM IR calls `name`, such as `llvm.wasm.swizzle`, if it is one of this target's own.
    fn intrinsic(&self, name: &str) -> Option<&'static Intrinsic> {
        Intrinsic::named(self.rules().intrinsics, name.as_bytes())
    }
}

/// What follows selection. A target with an [`Encoding`] gets the core's register allocator and emitter.
#[doc(hidden)]
pub trait LatePasses {
    /// Turns `function`, which lies in `region`, into code.
    fn finish<'o>(
        &self,
        function: &mut MachineFunction<'_>,
        options: &Options<'_>,
        region: Region<'_>,
        output: &'o mut [u8],
    ) -> Result<Code<'o>, Error>;
}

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
        ensure!(self.stack.max(alignment) <= limits::FRAME_BYTES, Limit, "the stack frame passes the limit of 1 GiB");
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
    /// At an offset among the stack arguments. For a parameter passed by value, its copy lies there.
    Stack(u32),
    /// Outside the allocated registers. `take` defines all parts of the value after a call, and `give` reads them all
    /// before a return; results are taken in order and given in reverse.
    Transfer {
        take: Header,
        give: Header,
    },
}

/// The instructions and registers of calls. A direct call's callee is its address operand, and an indirect call's is
/// its first use. The size of a call or a return is that of the widest value that it passes in a register.
pub struct Abi {
    pub call: Header,
    pub indirect_call: Header,
    pub tail_call: Header,
    pub indirect_tail_call: Header,
    pub ret: Header,
    /// Holds the callee of an indirect tail call: neither an argument nor restored by the epilogue.
    pub tail_callee: Reg,
    /// Tells a variadic callee how many registers of a bank hold arguments.
    pub variadic_count: Option<(Reg, usize)>,
    /// Gives a function's struct result pointer back to its caller.
    pub struct_result: Option<Reg>,
    /// What a short vector becomes to travel in a register: a float with its bits, or a vector with lanes twice as wide,
    /// which is asked about in turn.
    pub vector_carrier: fn(Type) -> Option<Type>,
}

/// What instruction selection needs.
#[doc(hidden)]
pub trait Selection {
    fn legality(&self) -> &Legality;
    fn rules(&self) -> &'static RuleTable;
    fn registers(&self) -> &'static RegisterFile;
    fn abi(&self) -> &'static Abi;

    /// The number that ELF gives the architecture, which tells its code from another's; zero if it has none.
    fn elf_machine(&self) -> u16 {
        0
    }

    /// Shortcuts through the rules, for a target whose words have 64 bits and whose constants are all repeatable.
    fn forms(&self) -> Option<&'static Forms> {
        None
    }

    /// The class of a legal type.
    fn class_of(&self, ty: Type) -> RegClass;

    /// Whether an access to `bytes` bytes can have an address of this shape.
    fn fits_address(&self, address: &Address<()>, bytes: u32, model: RelocationModel) -> bool;

    /// Fails if the target cannot follow its ABI for one of `function`'s signatures.
    fn check_signatures(&self, _function: &Function<'_>) -> Result {
        Ok(())
    }

    /// How calls work, if they do not pass values in registers.
    fn operand_stack(&self) -> Option<&'static OperandStack> {
        None
    }
    /// Whether instructions shift or extend an operand for free, so that the fast selector should offer them one.
    fn folds_operands(&self) -> bool {
        false
    }

    /// What the tables of the `debug` feature need, if the target has them.
    #[cfg(feature = "debug")]
    fn describing(&self) -> Option<&dyn crate::debug::Describing> {
        None
    }

    /// False if the ABI returns vectors in registers that this build does not have.
    fn returns_vectors(&self) -> bool {
        true
    }

    /// Places the next part of a parameter.
    fn locate_param(&self, cursor: &mut ArgumentCursor, param: Param, layout: Layout, part: u32) -> Result<Location>;

    /// Places the next part of a result. If one has no place, all come back through memory.
    fn locate_result(&self, cursor: &mut ArgumentCursor, result: Param, layout: Layout, part: u32) -> Option<Location>;
}

/// Whether some of `results` have no place, so that all go through memory.
pub(crate) fn returns_in_memory(target: &dyn Selection, results: &[Param]) -> Result<bool> {
    let is_possible = results.iter().all(|result| !result.ty().is_vector() || target.returns_vectors());
    ensure!(is_possible, Unsupported, "vector results need the `simd` feature");
    let mut cursor = ArgumentCursor::default();
    let is_in_memory = results.iter().any(|&result| {
        let layout = target.legality().passed_layout(result.ty());
        (0..layout.count).any(|part| target.locate_result(&mut cursor, result, layout, part).is_none())
    });
    let has_reference = || results.iter().any(|result| result.ty().is_reference());
    ensure!(!is_in_memory || !has_reference(), Unsupported, "a reference cannot be one of several results in memory");
    Ok(is_in_memory)
}

/// What turns allocated machine IR into bytes.
#[doc(hidden)]
pub trait Encoding: Selection {
    /// The registers that a frame with these needs keeps for itself.
    fn reserved(&self, needs: &FrameNeeds) -> RegSet;

    /// Completes a frame whose locals are packed and whose saved registers are known.
    fn lay_out(&self, frame: &mut Frame<'_>);

    fn prologue(&self, out: &mut Assembler<'_, '_>) -> Result;

    /// Writes what stops the program.
    fn trap(&self, out: &mut Assembler<'_, '_>);

    /// Marks a place where an indirect jump may land. Only a target whose profile can ask for that has such a mark.
    fn landing_pad(&self, _out: &mut Assembler<'_, '_>) {}

    /// Encodes anything but a conditional branch. A return or a tail call includes the epilogue.
    fn instruction(&self, out: &mut Assembler<'_, '_>, inst: &MachineInst<'_>) -> Result;

    fn copy(&self, out: &mut Assembler<'_, '_>, class: RegClass, from: Place, to: Place) -> Result;

    /// Whether a jump table lies right behind its jump, and not after the function.
    fn has_inline_tables(&self) -> bool {
        false
    }

    /// Whether each distance that the [`Assembler`] fills in is a word of data, which an object must mark as such.
    fn marks_distances_as_data(&self) -> bool {
        false
    }

    /// Writes the entry for `target` in the jump table at `table`.
    fn table_entry(&self, out: &mut Assembler<'_, '_>, table: Label, target: Label);

    /// The bytes of the shortest branch that reaches `distance` bytes from its own start. Without `condition`, which is
    /// a block's last instruction, the branch is always taken.
    fn branch_size(&self, condition: Option<&MachineInst<'_>>, distance: i64) -> u8;

    /// The bytes that the longest branch spans, which no function may pass.
    fn branch_reach(&self) -> u32 {
        1 << 31
    }

    /// Fills `bytes`, whose length came from [`branch_size`](Self::branch_size) for this distance or a longer one.
    /// `note` is what [`Packets::leave_gap`] left, or zero.
    fn branch(&self, bytes: &mut [u8], condition: Option<&MachineInst<'_>>, inverted: bool, note: u8, distance: i64);

    /// Completes what [`Assembler::distance_to`] or its like wrote at the start of `bytes`.
    fn add_distance(&self, bytes: &mut [u8], distance: u32) {
        if let Some(field) = bytes.first_chunk_mut() {
            *field = u32::from_le_bytes(*field).wrapping_add(distance).to_le_bytes();
        }
    }

    /// Fills `bytes` with instructions that do nothing.
    fn pad(&self, bytes: &mut [u8]);

    /// The alignment of functions and of hot loops.
    fn code_alignment(&self) -> u32;

    /// For a target whose instructions run side by side.
    fn packets(&self) -> Option<&dyn Packets> {
        None
    }
}

/// Lets optimized code hold instructions back, to fill packets with them.
#[doc(hidden)]
pub trait Packets {
    /// What becomes [`Assembler::scheduler`].
    fn scheduler<'s>(&self, region: Region<'s>) -> Result<&'s mut dyn Any>;

    /// Writes all that is held back.
    fn flush(&self, out: &mut Assembler<'_, '_>);

    /// Writes all that is held back, and calls [`Assembler::gap`] where the branch is to go.
    fn leave_gap(&self, out: &mut Assembler<'_, '_>, gap: Gap) -> Result;

    /// May start a hardware loop around the first steps of `body`, and then returns how many.
    fn begin_loop(&self, out: &mut Assembler<'_, '_>, body: &LoopBody<'_>) -> Option<usize>;

    fn end_loop(&self, out: &mut Assembler<'_, '_>);
}
