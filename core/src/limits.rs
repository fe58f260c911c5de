//! The largest inputs that dagling takes. Past one, the error's kind is
//! [`Limit`](crate::ErrorKind::Limit).
//!
//! A later release may raise them. The hidden ones are those of the reader of LLVM IR text, and
//! unstable.
//!
//! These few have no constant here, because a format or a target sets them:
//!
//! | What | At most |
//! |---|---|
//! | Parameters of a WebAssembly function, once they are split into its types; its locals | 1,000; 50,000 |
//! | The stack and the data of a WebAssembly module; one function or datum that is installed | 4 GiB |
//! | Variables in a function; their reads and assignments | 1,073,741,824 |
//! | Words of machine IR in a WebAssembly function | 536,870,911 |
//! | In LLVM IR text: constraints of inline assembly; entries of one kind in the data layout | 256; 64 |
//! | In LLVM IR text: the number of an unnamed value; the bytes of a text with metadata | Under 2³² |

/// Bits in an integer, and in the width and the scale of a fixed-point division together.
pub const INTEGER_BITS: u32 = 4096;
/// Lanes in a vector.
pub const LANES: u32 = 1024;
/// Bits in a whole vector.
pub const VECTOR_BITS: u32 = 65536;
/// Values in a function, and virtual registers and stack slots after selection.
pub const VALUES: u32 = (1 << 21) - 2;
/// Blocks in a function.
pub const BLOCKS: u32 = 1 << 20;
/// Simple operations that one instruction, or a run of about 50, expands into on the target.
pub const NODES: u32 = 1 << 21;
/// Pages in a function for each kind of list: operands, edges, parameters, wide constants and
/// shuffle masks. A long list takes a page to itself, and short ones share.
pub const LIST_PAGES: u32 = 1 << 20;
/// Spilled values that trade places on one edge between blocks.
pub const EXCHANGED_VALUES: u32 = 1 << 16;
/// Bytes in the code of a function, and in its constants. The reach of the target's longest branch
/// may be less.
pub const CODE_BYTES: u32 = (1 << 31) - 1;
/// Bytes from one element of an array to the next.
pub const STRIDE_BYTES: u32 = (1 << 31) - 1;
/// Frames that the address of a frame, or a return address, is looked up through.
pub const FRAME_DEPTH: u32 = 1 << 10;
/// Parameters, or results, in a signature.
pub const PARAMS: u32 = 1 << 12;
/// Distinct symbols.
pub const SYMBOLS: u32 = 1 << 24;
/// Bytes of values that the baseline tier keeps in the frame at once.
pub const SPILLED_BYTES: u32 = 1 << 28;
/// Bytes in a stack frame.
pub const FRAME_BYTES: u32 = 1 << 30;
/// Bytes of an argument passed by value in memory.
pub const BY_VALUE_BYTES: u32 = (1 << 27) - 1;
/// Bytes in a block copy or fill that must be inline.
pub const INLINE_BYTES: u32 = 1 << 20;
/// Bytes that a stack map or a patchpoint reserves.
pub const SITE_BYTES: u32 = 1 << 20;
/// Live values of a stack map or a patchpoint.
pub const LIVE_VALUES: u32 = (1 << 16) - 1;
/// Levels of types within types, or of constants within constants, in LLVM IR text.
#[doc(hidden)]
pub const NESTING: usize = 256;
/// Scalars and vectors in an aggregate that LLVM IR text uses as a value, other than to copy it or
/// take it apart.
#[doc(hidden)]
pub const AGGREGATE_LEAVES: u32 = 1024;
/// Scalars in all the uses of long aggregates in one function of LLVM IR text.
#[doc(hidden)]
pub const USED_LEAVES: u32 = 1 << 22;
/// Bytes in a type of LLVM IR text.
#[doc(hidden)]
pub const TYPE_BYTES: u64 = 1 << 61;
/// The alignment of a function or a variable in LLVM IR text.
#[doc(hidden)]
pub const ALIGNMENT: u32 = 1 << 30;
/// Bytes in the variables of a module together, each rounded up to its alignment, and in the
/// alignments of its functions.
#[doc(hidden)]
pub const DATA_BYTES: u64 = 1 << 31;

/// The bytes of one raw instruction.
pub const RAW_BYTES: u32 = 1 << 10;
/// The inputs, outputs and clobbered registers of one raw instruction, together. Those that it
/// clobbers as a call do not count.
pub const RAW_REGISTERS: u32 = 31;
/// The inputs and outputs of one statement of inline assembly. Those that are inputs or are read
/// count towards [`RAW_REGISTERS`] too.
#[doc(hidden)]
pub const STATEMENT_OPERANDS: usize = 128;
