//! The ways to install what an installer has gathered, and what can be asked and done afterwards.

use core::ffi::c_void;
use core::mem::MaybeUninit;

use dagling_targets::{Installed, Installer};

use crate::handle::slice_mut;
use crate::imports::{DaglingResolver, resolver};
use crate::installer::{DaglingInstaller, Installation, USED_UP};
use crate::status::{DaglingStatus, NULL, Result};
use crate::types::{DaglingSymbol, decode_symbol};

/// Addresses at which code runs, from `start` up to `end`.
#[repr(C)]
pub struct DaglingRange {
    pub start: u64,
    pub end: u64,
}

/// Where everything was installed.
#[repr(C)]
pub struct DaglingInstalled {
    /// The instructions. Flush this range from the instruction cache, and make it readable and
    /// executable.
    pub code: DaglingRange,
    /// What the code only reads.
    pub constants: DaglingRange,
    /// What the code may write.
    pub variables: DaglingRange,
    /// The bytes that were taken from the front of the memory.
    pub size: usize,
}

impl DaglingInstaller {
    /// Has `install` use up what was gathered, and describes the outcome in `place`.
    fn finish(
        self,
        place: Option<&mut MaybeUninit<DaglingInstalled>>,
        install: impl FnOnce(Installer<'static>, &mut Installation) -> Result<Installed<'static>>,
    ) -> DaglingStatus {
        let finish = |state: &mut Installation| {
            let place = place.ok_or(NULL)?;
            let done = install(state.gathering.take().ok_or(USED_UP)?, state)?;
            let [code, constants, variables] = [done.code(), done.constants(), done.variables()]
                .map(|range| DaglingRange {
                    start: range.start,
                    end: range.end,
                });
            place.write(DaglingInstalled {
                code,
                constants,
                variables,
                size: done.size(),
            });
            state.installed = Some(done);
            Ok(())
        };
        self.attempt(finish).into()
    }

    /// What `question` finds, if everything is installed.
    fn ask<T>(self, question: impl FnOnce(&Installed<'_>) -> Option<T>) -> Option<T> {
        self.attempt(|state| Ok(state.installed.as_ref().and_then(question)))
            .ok()?
    }
}

/// Writes everything to the `size` bytes at `memory`, which the processor that runs it sees at
/// `address`. It starts at the first address there that is aligned. After an error, no byte of
/// `memory` has changed.
///
/// `resolve` gets `context`, and is asked once about each import. It may be null if there are none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_install(
    installer: DaglingInstaller,
    memory: *mut c_void,
    size: usize,
    address: u64,
    resolve: DaglingResolver,
    context: *mut c_void,
    installed: Option<&mut MaybeUninit<DaglingInstalled>>,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the memory, and for the callback and its context.
    let (memory, resolve) = unsafe { (slice_mut(memory.cast(), size), resolver(resolve, context)) };
    installer.finish(installed, |gathered, _| {
        Ok(gathered.install(memory?, address, resolve)?)
    })
}

/// Writes the `count` bytes of one unit to `address`, or returns false if it cannot. It must not use
/// the installer.
pub type DaglingWriter = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        address: u64,
        bytes: *const u8,
        count: usize,
    ) -> bool,
>;

/// A memory that is not written by stores, such as flash.
#[repr(C)]
pub struct DaglingFlash {
    /// Where the processor that runs the code sees it.
    pub address: u64,
    pub size: usize,
    /// A buffer for one unit, whose size is a power of two.
    pub unit: *mut c_void,
    pub unit_size: usize,
    pub write: DaglingWriter,
}

/// Like `dagling_install`, through the writer of `flash`, which gets `context` too. Each address that
/// it is given is a multiple of the unit's size and follows the last, so nothing is written twice.
///
/// It is not called before every relocation is known to fit. If it returns false, nothing more is
/// written, and the result is `DAGLING_STATUS_WRITE_FAILED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_install_in_order(
    installer: DaglingInstaller,
    flash: Option<&DaglingFlash>,
    resolve: DaglingResolver,
    context: *mut c_void,
    installed: Option<&mut MaybeUninit<DaglingInstalled>>,
) -> DaglingStatus {
    installer.finish(installed, |gathered, _| {
        let flash = flash.ok_or(NULL)?;
        let writer = flash.write.ok_or(NULL)?;
        // SAFETY: the caller vouches for the buffer, and for the callback and its context.
        let (unit, resolve) = unsafe {
            (
                slice_mut(flash.unit.cast(), flash.unit_size)?,
                resolver(resolve, context),
            )
        };
        // SAFETY: likewise, and the array has this length.
        let write = |address, bytes: &[u8]| unsafe {
            writer(context, address, bytes.as_ptr(), bytes.len())
        };
        Ok(gathered.install_in_order(flash.address, flash.size, unit, resolve, write)?)
    })
}

/// Like `dagling_install`, in fresh pages from the operating system, which it then protects and
/// flushes. The code is ready to call until `dagling_unmap`. Both need the library's feature `std`.
#[cfg(feature = "std")]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_install_mapped(
    installer: DaglingInstaller,
    resolve: DaglingResolver,
    context: *mut c_void,
    installed: Option<&mut MaybeUninit<DaglingInstalled>>,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the callback and its context.
    let resolve = unsafe { resolver(resolve, context) };
    installer.finish(installed, |gathered, state| {
        let (mapping, installed) = dagling_targets::Mapping::install(gathered, resolve)?;
        state.mapping = Some(mapping);
        Ok(installed)
    })
}

/// Gives back the pages that `dagling_install_mapped` took, if any. If the installer's memory is used
/// for something else first, they last as long as the process.
#[cfg(feature = "std")]
#[unsafe(no_mangle)]
pub extern "C" fn dagling_unmap(installer: DaglingInstaller) -> DaglingStatus {
    let unmap = |handle: &mut crate::handle::Marked<Installation>| {
        if handle.state.mapping.take().is_some() {
            handle.state.installed = None;
        }
    };
    installer.open().map(unmap).into()
}

/// The address at which `symbol` was installed; zero if it was not.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_address_of(installer: DaglingInstaller, symbol: DaglingSymbol) -> u64 {
    installer
        .ask(|installed| installed.address_of(decode_symbol(symbol).ok()?))
        .unwrap_or(0)
}

/// The bytes of stack that the installed function `symbol` itself takes; `DAGLING_NONE` if it is none.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_frame_size(installer: DaglingInstaller, symbol: DaglingSymbol) -> u32 {
    installer
        .ask(|installed| installed.frame_size(decode_symbol(symbol).ok()?))
        .unwrap_or(crate::builder::DAGLING_NONE)
}

/// Lets this processor run the instructions that it has written to `code`, which is usually that of
/// a `DaglingInstalled`. The range must be readable, and a Cortex-M must be in privileged mode.
///
/// The library has this on x86-64, on AArch64 but for Apple's and Windows, on RISC-V with Linux or
/// no operating system, and on a Cortex-M with none.
#[cfg(any(
    target_arch = "x86_64",
    all(target_arch = "aarch64", not(any(target_vendor = "apple", windows))),
    all(target_arch = "arm", target_os = "none", feature = "thumb"),
    all(
        any(target_arch = "riscv32", target_arch = "riscv64"),
        any(target_os = "none", target_os = "linux")
    )
))]
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_flush_instructions(code: DaglingRange) {
    // SAFETY: our caller keeps the same contract.
    unsafe { dagling_targets::flush_instructions(code.start..code.end) }
}

/// Makes the entry whose cell is at the address `cell` go to `function` from now on, with one atomic
/// store that has release ordering. A call that races with it runs the old function or the new one.
/// Every processor that may call the entry must already be able to run the new code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_redirect(cell: u64, function: u64) -> DaglingStatus {
    // SAFETY: the caller vouches for the cell and the function.
    let redirect = || unsafe { dagling_targets::redirect(cell, function) };
    (cell != 0 && function != 0)
        .then(redirect)
        .ok_or(NULL)
        .into()
}
