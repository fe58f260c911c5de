//! The memory that is always enough for the baseline tier.

use core::mem::MaybeUninit;

use dagling_targets::Size;

use crate::compiler::Compiler;
use crate::handle::tell;
use crate::operations::DaglingOperation;
use crate::status::{DaglingStatus, NULL};

/// The most that a function has of each thing, counted in calls that build it. A short form counts as
/// the calls that it stands for. Debug information is not counted.
#[repr(C)]
pub struct DaglingSize {
    /// Parameters, and calls that make a value or an instruction. A call with several results counts
    /// once for each, and `dagling_offset`, `dagling_field` and `dagling_trap` count twice.
    pub instructions: u32,
    /// Operands and arguments; the parameters and results of the function's signature, and the
    /// results of each call's; phi inputs, cases and targets of indirect jumps; lanes of shuffle
    /// masks, and words of constants wider than 64 bits; and each `dagling_get` and `dagling_set`.
    pub operands: u32,
    /// Blocks, with the entry.
    pub blocks: u32,
    pub variables: u32,
    /// Those of the operands that are cases, or targets of indirect jumps.
    pub cases: u32,
    /// Those of the instructions that may become long sequences, and the arguments that are passed by
    /// value. They are those that `dagling_is_long` names, and all but arithmetic, comparisons of
    /// integers, selects, plain loads and stores, calls and control flow.
    pub long_operations: u32,
    /// The most parameters or results of one signature, and the most phis of one block.
    pub longest_list: u32,
}

/// Tells the bytes that are always enough for `dagling_compile_baseline` to compile a function of
/// `size`, on every target and with every profile: for `dagling_compiler_init`, and for the output.
/// Either pointer may be null.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_memory_needed(
    size: Option<&DaglingSize>,
    compiler_bytes: Option<&mut MaybeUninit<usize>>,
    output_bytes: Option<&mut MaybeUninit<usize>>,
) -> DaglingStatus {
    let measure = |given: &DaglingSize| {
        let size = Size::new(
            given.instructions,
            given.operands,
            given.blocks,
            given.variables,
        )
        .with_cases(given.cases)
        .with_long_operations(given.long_operations)
        .with_longest_list(given.longest_list);
        tell(
            compiler_bytes,
            size.arena_bytes().saturating_add(Compiler::OWN_BYTES),
        );
        tell(output_bytes, size.output_bytes());
    };
    size.map(measure).ok_or(NULL).into()
}

/// Whether some target needs a long sequence or a loop for a `DaglingOperation`.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_is_long(operation: u32) -> bool {
    DaglingOperation::decode(operation).map_or(true, Size::is_long)
}
