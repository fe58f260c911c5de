//! The size of a function, and what follows from it for the counts of its parts.

use crate::ir::Opcode;
use crate::limits;
use crate::support::min;

/// The most that a function has of each thing, counted in calls of its [`Builder`](crate::Builder).
///
/// It tells how much memory is always enough for [`compile_baseline`](crate::compile_baseline), on
/// every target and with every [`Profile`](crate::Profile). The bounds are for the worst function
/// of that size, so each `with_` method that rules something out lowers them a great deal.
///
/// ```
/// # use dagling_core::Size;
/// const SIZE: Size = Size::new(60, 100, 6, 2)
///     .with_cases(0)
///     .with_long_operations(0)
///     .with_longest_list(4);
/// let arena = [core::mem::MaybeUninit::<u8>::uninit(); SIZE.arena_bytes()];
/// let output = [0u8; SIZE.output_bytes()];
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// Parameters of the function, and calls that make a value or an instruction: operations,
    /// terminators, phis, constants, symbols and stack slots. A call with several results counts
    /// once for each, and [`offset`](crate::Builder::offset) and [`field`](crate::Builder::field)
    /// count twice.
    pub instructions: u32,
    /// Operands and arguments; the parameters and results of the function's signature, and the
    /// results of each call's; phi inputs, switch cases and targets of indirect jumps; lanes of
    /// shuffle masks, and words of constants wider than 64 bits; and each
    /// [`get`](crate::Builder::get) and [`set`](crate::Builder::set).
    pub operands: u32,
    /// Blocks, with the entry. One counts again each time that it is left without a terminator
    /// after a `get` or a `set`.
    pub blocks: u32,
    /// [Variables](crate::Builder::variable).
    pub variables: u32,
    /// Those of the operands that are switch cases, or targets of indirect jumps.
    pub cases: u32,
    /// Those of the instructions that [may become long sequences](Self::is_long), and the arguments
    /// that are passed [by value](crate::Param::by_value).
    pub long_operations: u32,
    /// The most parameters or results of one signature, and the most phis that are built in one
    /// block.
    pub longest_list: u32,
}

impl Size {
    /// A function with at most so many of each. Debug information is not counted, and takes more.
    pub const fn new(instructions: u32, operands: u32, blocks: u32, variables: u32) -> Self {
        Self {
            instructions,
            operands,
            blocks,
            variables,
            cases: operands,
            long_operations: instructions.saturating_add(operands),
            longest_list: operands,
        }
    }

    /// The same, with at most so many [`cases`](Self::cases).
    pub const fn with_cases(self, cases: u32) -> Self {
        Self { cases, ..self }
    }

    /// The same, with at most so many [`long_operations`](Self::long_operations).
    pub const fn with_long_operations(self, long_operations: u32) -> Self {
        Self {
            long_operations,
            ..self
        }
    }

    /// The same, with this [`longest_list`](Self::longest_list).
    pub const fn with_longest_list(self, longest_list: u32) -> Self {
        Self {
            longest_list,
            ..self
        }
    }

    /// Whether some target needs a long sequence or a loop for `opcode`. None does for C's
    /// operators on integers and pointers, for the four basic operations on floats, or for loads,
    /// stores, calls and control flow.
    pub const fn is_long(opcode: Opcode) -> bool {
        use Opcode::*;
        !matches!(
            opcode,
            Const
                | Global
                | SlotAddress
                | Param
                | Phi
                | Nop
                | Result
                | Freeze
                | Opaque
                | Add
                | Sub
                | Mul
                | UDiv
                | SDiv
                | URem
                | SRem
                | And
                | Or
                | Xor
                | Shl
                | LShr
                | AShr
                | ICmp
                | Select
                | Trunc
                | ZExt
                | SExt
                | Bitcast
                | PtrAdd
                | PtrToInt
                | IntToPtr
                | FAdd
                | FSub
                | FMul
                | FDiv
                | Load
                | Store
                | Call
                | Trap
                | Jump
                | Branch
                | Switch
                | IndirectJump
                | Return
                | Unreachable
        )
    }
}

/// Unstable.
#[doc(hidden)]
impl Size {
    /// The most values in the finished function.
    pub const fn most_values(self) -> u64 {
        // Each variable may also need an undefined value.
        let values = self.instructions as u64 + self.most_new_phis() + self.variables as u64;
        min(values, limits::VALUES as u64)
    }

    /// The most inputs that all its phis have together.
    pub const fn most_phi_inputs(self) -> u64 {
        (self.operands as u64).saturating_add(self.most_new_phi_inputs())
    }

    /// The most edges between its blocks, repeats included.
    pub const fn most_edges(self) -> u64 {
        let terminators = min(self.blocks as u64, self.instructions as u64);
        // Each edge of a terminator but its first takes an operand: a condition, or a case.
        terminators + min(self.operands as u64, terminators + self.cases as u64)
    }

    /// The most reads and assignments of variables that are recorded: for each variable, one of
    /// each in a block.
    pub(super) const fn most_occurrences(self) -> u64 {
        let pairs = self.variables as u64 * self.blocks as u64;
        min(self.operands as u64, pairs.saturating_mul(2))
    }

    /// The most variables that have phis: each is both set and read.
    pub(crate) const fn most_merged_variables(self) -> u64 {
        min(self.variables as u64, self.operands as u64 / 2)
    }

    /// The most phis that variables need: one for each, in each block but the entry.
    pub(crate) const fn most_new_phis(self) -> u64 {
        let joins = (self.blocks as u64).saturating_sub(1);
        min(self.most_merged_variables() * joins, limits::VALUES as u64)
    }

    pub(super) const fn most_new_phi_inputs(self) -> u64 {
        // A phi has one input for each predecessor, however many edges come from that.
        let blocks = self.blocks as u64;
        let edges = min(self.most_edges(), blocks * blocks.saturating_sub(1));
        self.most_merged_variables().saturating_mul(edges)
    }
}
