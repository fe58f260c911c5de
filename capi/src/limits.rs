//! The largest inputs that dagling takes. They are spelled out, since the header cannot name Rust's.

use dagling_targets::limits;

/// Bits in an integer.
pub const DAGLING_LIMIT_INTEGER_BITS: u32 = 0x1000;
/// Lanes in a vector.
pub const DAGLING_LIMIT_LANES: u32 = 0x400;
/// Bits in a whole vector.
pub const DAGLING_LIMIT_VECTOR_BITS: u32 = 0x10000;
/// Values in a function.
pub const DAGLING_LIMIT_VALUES: u32 = 0x1FFFFE;
/// Blocks in a function.
pub const DAGLING_LIMIT_BLOCKS: u32 = 0x100000;
/// Simple operations that a run of about 50 instructions expands into.
pub const DAGLING_LIMIT_NODES: u32 = 0x200000;
/// Pages in a function for each kind of list.
pub const DAGLING_LIMIT_LIST_PAGES: u32 = 0x100000;
/// Spilled values that trade places on one edge between blocks.
pub const DAGLING_LIMIT_EXCHANGED_VALUES: u32 = 0x10000;
/// Bytes in the code of a function, and in its constants.
pub const DAGLING_LIMIT_CODE_BYTES: u32 = 0x7FFFFFFF;
/// Bytes from one element of an array to the next.
pub const DAGLING_LIMIT_STRIDE_BYTES: u32 = 0x7FFFFFFF;
/// Distinct symbols.
pub const DAGLING_LIMIT_SYMBOLS: u32 = 0x1000000;
/// Bytes of values that the baseline tier keeps in the frame at once.
pub const DAGLING_LIMIT_SPILLED_BYTES: u32 = 0x10000000;
/// Bytes in a stack frame.
pub const DAGLING_LIMIT_FRAME_BYTES: u32 = 0x40000000;
/// Bytes of an argument that is passed by value.
pub const DAGLING_LIMIT_BY_VALUE_BYTES: u32 = 0x7FFFFFF;
/// Bytes that a stack map or a patchpoint reserves.
pub const DAGLING_LIMIT_SITE_BYTES: u32 = 0x100000;
/// Live values of a stack map or a patchpoint.
pub const DAGLING_LIMIT_LIVE_VALUES: u32 = 0xFFFF;
/// Bytes of one raw instruction.
pub const DAGLING_LIMIT_RAW_BYTES: u32 = 0x400;
/// Inputs, outputs and clobbered registers of one raw instruction, together.
pub const DAGLING_LIMIT_RAW_REGISTERS: u32 = 0x1F;

const _: () = {
    assert!(DAGLING_LIMIT_INTEGER_BITS == limits::INTEGER_BITS);
    assert!(DAGLING_LIMIT_LANES == limits::LANES);
    assert!(DAGLING_LIMIT_VECTOR_BITS == limits::VECTOR_BITS);
    assert!(DAGLING_LIMIT_VALUES == limits::VALUES);
    assert!(DAGLING_LIMIT_BLOCKS == limits::BLOCKS);
    assert!(DAGLING_LIMIT_NODES == limits::NODES);
    assert!(DAGLING_LIMIT_LIST_PAGES == limits::LIST_PAGES);
    assert!(DAGLING_LIMIT_EXCHANGED_VALUES == limits::EXCHANGED_VALUES);
    assert!(DAGLING_LIMIT_CODE_BYTES == limits::CODE_BYTES);
    assert!(DAGLING_LIMIT_STRIDE_BYTES == limits::STRIDE_BYTES);
    assert!(DAGLING_LIMIT_SYMBOLS == limits::SYMBOLS);
    assert!(DAGLING_LIMIT_SPILLED_BYTES == limits::SPILLED_BYTES);
    assert!(DAGLING_LIMIT_FRAME_BYTES == limits::FRAME_BYTES);
    assert!(DAGLING_LIMIT_BY_VALUE_BYTES == limits::BY_VALUE_BYTES);
    assert!(DAGLING_LIMIT_SITE_BYTES == limits::SITE_BYTES);
    assert!(DAGLING_LIMIT_LIVE_VALUES == limits::LIVE_VALUES);
    assert!(DAGLING_LIMIT_RAW_BYTES == limits::RAW_BYTES);
    assert!(DAGLING_LIMIT_RAW_REGISTERS == limits::RAW_REGISTERS);
};
