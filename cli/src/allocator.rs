//! Ends the command with a message when the heap runs out, where Rust would abort it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;

/// The temporary files that no destructor would remove if the heap ran out.
static UNFINISHED_FILES: Mutex<Vec<CString>> = Mutex::new(Vec::new());

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every request goes to the system's allocator unchanged, and its answer is returned unless
// the process ends.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract, and the block is from the system's allocator.
        checked(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract, and the block is from the system's allocator.
        unsafe { System.dealloc(block, layout) }
    }
}

/// Has the temporary file at `path` removed if the heap runs out while it is still there.
pub fn remove_on_exhaustion(path: &Path) {
    if let (Ok(mut files), Ok(path)) = (
        UNFINISHED_FILES.lock(),
        CString::new(path.as_os_str().as_bytes()),
    ) {
        files.push(path);
    }
}

#[inline]
fn checked(block: *mut u8) -> *mut u8 {
    if block.is_null() { exhausted() } else { block }
}

/// This must not allocate, unwind or wait for a lock.
#[cold]
fn exhausted() -> ! {
    const MESSAGE: &[u8] = b"error: out of memory\n";
    for path in UNFINISHED_FILES
        .try_lock()
        .iter()
        .flat_map(|files| files.iter())
    {
        // SAFETY: the path is a C string.
        unsafe { libc::unlink(path.as_ptr()) };
    }
    // SAFETY: the pointer and the length are those of one slice, and `_exit` only ends the process.
    unsafe {
        libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
        libc::_exit(1)
    }
}
