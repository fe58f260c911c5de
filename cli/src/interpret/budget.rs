//! How much address space the interpreter sets aside.
//!
//! Its stacks and arenas cannot move, so they are reserved at the start, and only the pages that
//! are touched cost memory. Under `ulimit -v` the reservation itself counts, so each takes a share
//! of the cap, and the limits shrink with it.

use crate::memory::address_space;

const MOST_OWN_STACK_BYTES: usize = 1 << 30;
const MOST_NESTED_CALLS: u64 = 100_000;
const MOST_PROGRAM_STACK_BYTES: usize = 64 << 20;
const MOST_ARENA_BYTES: usize = 256 << 20;

/// The stack of the interpreter's own calls.
pub fn own_stack_bytes() -> usize {
    MOST_OWN_STACK_BYTES.min(address_space() / 4)
}

/// How many interpreted calls that stack has room for.
pub fn nested_calls() -> u32 {
    (MOST_NESTED_CALLS * own_stack_bytes() as u64 / MOST_OWN_STACK_BYTES as u64) as u32
}

/// The stack of the program's variables.
pub fn program_stack_bytes() -> usize {
    MOST_PROGRAM_STACK_BYTES.min(address_space() / 16)
}

/// The arena for the IR of one of `functions` functions, and for the values of all its calls that
/// are under way.
pub fn arena_bytes(functions: usize, text_bytes: usize) -> usize {
    const LEAST_BYTES: usize = 16 << 10;
    const BYTES_FOR_TEXT_BYTE: usize = 8;
    let share = address_space() / 8 / functions;
    MOST_ARENA_BYTES.min(share + LEAST_BYTES + BYTES_FOR_TEXT_BYTE * text_bytes)
}
