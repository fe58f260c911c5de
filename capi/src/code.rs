//! A compiled function: its parts, its tables, and its stored form.
//!
//! A table is copied to an array of the caller's, in one pass.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dagling_targets::{Code, Referent};

use crate::builder::{DAGLING_NONE, DaglingBlock};
use crate::compiler::DaglingCompiler;
use crate::handle::{slice, slice_mut, tell};
use crate::status::{DaglingStatus, Result};
use crate::string::write_string;
use crate::types::{DaglingSymbol, encode_symbol};

/// More than the name of any routine has.
pub const DAGLING_ROUTINE_NAME_BYTES: usize = 48;

/// A compiled function.
#[repr(C)]
pub struct DaglingCode {
    /// The instructions. Compiling puts them at the front of the output buffer.
    pub text: *const u8,
    pub text_size: usize,
    /// The places in the text that depend on addresses. Without any, the text runs wherever it is
    /// copied.
    pub relocation_count: usize,
    /// The bytes of stack that the function itself takes.
    pub frame_size: u32,
    /// The most bytes of the compiler's memory that the function took at once, apart from the
    /// compiler's own state.
    pub memory_peak: usize,
    /// The least fuel that would have served.
    pub fuel: u64,
    /// Read-only data that the text refers to.
    pub constants: *const u8,
    pub constants_size: usize,
    /// The alignment at which the text runs best, and that which the constants need.
    pub text_alignment: u32,
    pub constants_alignment: u32,
    /// IR instructions in reachable blocks, and those that the baseline tier left to the DAG.
    pub instructions: u32,
    pub fallbacks: u32,
}

impl DaglingCode {
    pub fn new(code: &Code<'_>, memory_peak: usize) -> Self {
        let statistics = code.statistics();
        Self {
            text: code.text().as_ptr(),
            text_size: code.text().len(),
            relocation_count: code.relocations().len(),
            frame_size: code.frame_size(),
            memory_peak,
            fuel: statistics.fuel.max(statistics.building_fuel),
            constants: code.constants().as_ptr(),
            constants_size: code.constants().len(),
            text_alignment: code.text_alignment(),
            constants_alignment: code.constants_alignment(),
            instructions: statistics.instructions,
            fallbacks: statistics.fallbacks,
        }
    }
}

/// Copies as much of a `table` of the latest code as fits, and returns its whole length.
///
/// # Safety
/// `items` is null or has room for `capacity`.
pub unsafe fn copy_table<T, Table: Iterator<Item = T>>(
    compiler: DaglingCompiler,
    items: *mut T,
    capacity: usize,
    table: impl FnOnce(Code<'static>) -> Table,
) -> usize {
    // SAFETY: our caller vouches for the room, which need not be initialized.
    let room = unsafe { slice_mut(items.cast::<MaybeUninit<T>>(), capacity) }.unwrap_or_default();
    let copy = |(index, item)| tell(room.get_mut(index), item);
    compiler
        .code()
        .map_or(0, |code| table(code).enumerate().map(copy).count())
}

/// What a relocation refers to.
#[repr(u32)]
pub enum DaglingReferent {
    Symbol,
    /// A routine of compiler-rt or the C library.
    Runtime,
    /// The start of the function's own constants.
    Constants,
}

/// A place in the text that depends on an address.
#[repr(C)]
pub struct DaglingRelocation {
    /// Where, from the start of the text.
    pub offset: u32,
    /// How: a relocation type of the target's object format, such as 2 for `R_X86_64_PC32`.
    pub kind: u32,
    /// Added to the referent's address.
    pub addend: i32,
    /// A `DaglingReferent`.
    pub referent: u32,
    /// The symbol, or else `DAGLING_NONE`.
    pub symbol: DaglingSymbol,
    /// A number for the routine that holds within this library, or else `DAGLING_NONE`.
    pub routine: u32,
    /// Its name, or else an empty string.
    pub routine_name: [c_char; DAGLING_ROUTINE_NAME_BYTES],
}

/// Copies up to `capacity` relocations of the function that was just compiled or loaded, in order.
/// It returns how many there are in all, which is zero after a failure. The other tables are read
/// in the same way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_relocations(
    compiler: DaglingCompiler,
    items: *mut DaglingRelocation,
    capacity: usize,
) -> usize {
    let encode = |each: dagling_targets::Relocation| {
        let mut name = [0; DAGLING_ROUTINE_NAME_BYTES];
        let (referent, symbol, routine) = match each.referent {
            Referent::Symbol(symbol) => {
                (DaglingReferent::Symbol, encode_symbol(symbol), DAGLING_NONE)
            }
            Referent::Runtime(routine) => {
                write_string(&mut name, &routine);
                (DaglingReferent::Runtime, DAGLING_NONE, routine.raw().into())
            }
            _ => (DaglingReferent::Constants, DAGLING_NONE, DAGLING_NONE),
        };
        DaglingRelocation {
            offset: each.offset,
            kind: each.kind.into(),
            addend: each.addend,
            referent: referent as u32,
            symbol,
            routine,
            routine_name: name.map(|byte| byte as c_char),
        }
    };
    // SAFETY: the caller vouches for the array.
    unsafe {
        copy_table(compiler, items, capacity, |code| {
            code.relocations().map(encode)
        })
    }
}

/// Where in the text a block lies. On WebAssembly, the offset is the block's address itself.
#[repr(C)]
pub struct DaglingBlockOffset {
    pub block: DaglingBlock,
    pub offset: u32,
}

/// Copies the place of each block that was given to `dagling_block_address`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_block_offsets(
    compiler: DaglingCompiler,
    items: *mut DaglingBlockOffset,
    capacity: usize,
) -> usize {
    let table = |code: Code<'static>| {
        code.block_offsets()
            .map(|(block, offset)| DaglingBlockOffset {
                block: block.0,
                offset,
            })
    };
    // SAFETY: the caller vouches for the array.
    unsafe { copy_table(compiler, items, capacity, table) }
}

/// The bytes that `dagling_store_code` takes; zero after a failure.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_stored_size(compiler: DaglingCompiler) -> usize {
    compiler.code().map_or(0, |code| code.stored_size())
}

/// Writes the function that was just compiled to the front of the `size` bytes at `buffer`, in a form
/// that this and every later version reads. If they are too few, the compiler keeps its function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_store_code(
    compiler: DaglingCompiler,
    buffer: *mut c_void,
    size: usize,
) -> DaglingStatus {
    let store = || -> Result {
        // SAFETY: the caller vouches for the buffer.
        let buffer = unsafe { slice_mut(buffer.cast(), size) }?;
        compiler.code()?.to_bytes(buffer)?;
        Ok(())
    };
    store().into()
}

/// Takes the stored code at the front of the `size` bytes at `bytes` as if it had just been compiled,
/// and forgets any function before. Nothing is copied, so the bytes must stay as they are meanwhile.
///
/// Damaged or cut bytes give `DAGLING_STATUS_INVALID`. Those of a later format, or for other options'
/// target, features or profile, give `DAGLING_STATUS_UNSUPPORTED`. `used` gets how many bytes the
/// code takes. It and `code` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_load_code(
    compiler: DaglingCompiler,
    bytes: *const c_void,
    size: usize,
    used: Option<&mut MaybeUninit<usize>>,
    code: Option<&mut MaybeUninit<DaglingCode>>,
) -> DaglingStatus {
    let load = || {
        compiler.reopen()?.attempt(|state| {
            // SAFETY: the caller vouches for the bytes, for as long as it uses the code.
            let (loaded, length) = state.target.load(unsafe { slice(bytes.cast(), size) }?)?;
            state.code = Some(loaded);
            tell(used, length);
            state.describe(code);
            Ok(())
        })
    };
    load().into()
}
