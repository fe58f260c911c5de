//! How installed code finds what it uses and was not given.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;

use dagling_targets::{Import, Runtime};

use crate::builder::DAGLING_NONE;
use crate::code::DAGLING_ROUTINE_NAME_BYTES;
use crate::string::write_string;

/// What the code uses and the installer was not given.
#[repr(C)]
pub struct DaglingImport {
    /// The name of a routine of compiler-rt or the C library, such as `memcpy`; null for a symbol.
    pub routine: *const c_char,
    /// The symbol's number, without its bits.
    pub symbol: u32,
    /// The symbol is a thread-local variable, so the answer is its offset from the thread pointer.
    pub is_thread_local: bool,
}

/// Sets `address` to that of `import`, at any distance, or returns false if there is none. It must
/// not use the installer.
pub type DaglingResolver = Option<
    unsafe extern "C" fn(context: *mut c_void, import: &DaglingImport, address: &mut u64) -> bool,
>;

/// A resolver that finds this program's own routines for copying and filling memory, and for
/// arithmetic, comparisons and conversions on integers, `float` and `double`. With the library's
/// feature `mathematics`, it also finds most of `math.h`. They suit only code for `DAGLING_HOST`.
///
/// It ignores `context`, and finds no symbol. Your own resolver may pass on to it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_resolve_runtime(
    context: *mut c_void,
    import: Option<&DaglingImport>,
    address: Option<&mut MaybeUninit<u64>>,
) -> bool {
    _ = context;
    let resolve = || {
        let routine = import
            .map(|import| import.routine)
            .filter(|routine| !routine.is_null())?;
        // SAFETY: the caller vouches for the string.
        let wanted = unsafe { CStr::from_ptr(routine) }.to_bytes();
        #[cfg(feature = "mathematics")]
        let find = Runtime::address_where;
        #[cfg(not(feature = "mathematics"))]
        let find = Runtime::basic_address_where;
        Some(address?.write(find(&|name| name.as_bytes() == wanted)?))
    };
    resolve().is_some()
}

/// The library's form of `resolve`.
///
/// # Safety
/// `resolve` is null, or may be called with `context` for as long as the result is used.
pub unsafe fn resolver(
    resolve: DaglingResolver,
    context: *mut c_void,
) -> impl Fn(Import) -> Option<u64> {
    move |import| {
        let mut name = [0; DAGLING_ROUTINE_NAME_BYTES];
        let (routine, symbol) = match import {
            Import::Symbol(symbol) | Import::ThreadLocal(symbol) => {
                (core::ptr::null(), symbol.index())
            }
            Import::Runtime(routine) => {
                write_string(&mut name, &routine);
                (name.as_ptr().cast(), DAGLING_NONE)
            }
            _ => return None,
        };
        let is_thread_local = matches!(import, Import::ThreadLocal(_));
        let import = DaglingImport {
            routine,
            symbol,
            is_thread_local,
        };
        let mut found = 0;
        // SAFETY: our caller vouches for the callback and its context.
        unsafe { resolve?(context, &import, &mut found) }.then_some(found)
    }
}
