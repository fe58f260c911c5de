//! An installer: gathers functions and data, and links them in memory.
//!
//! It copies all that it is given, so one compiler and one output buffer can serve every function.
//! As with a compiler, the first failure is kept.

use core::ffi::{CStr, c_char, c_void};
use core::mem::MaybeUninit;

use dagling_targets::{Import, Installed, Installer, Runtime};

use crate::compiler::DaglingCompiler;
use crate::handle::{Kind, Marked, Memory, slice, slice_mut};
use crate::options::DaglingOptions;
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid, report};
use crate::string::write_string;
use crate::types::{DaglingSymbol, decode_symbol};

/// Gathers functions and data, which may refer to each other in any order, and installs them once.
// Only C makes one that is not from `dagling_installer_init`, and then keeps the header's contract.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DaglingInstaller(pub(crate) *mut DaglingInstallerState);

pub struct DaglingInstallerState {
    _opaque: [u8; 0],
}

struct Installation {
    gathering: Option<Installer<'static>>,
    installed: Option<Installed<'static>>,
}

impl Kind for Installation {
    /// cbindgen:ignore
    const MARK: usize = 0xDA61_1257;
}

/// cbindgen:ignore
const USED_UP: Failure = invalid("the installer has already installed");
/// More than any routine's name has.
/// cbindgen:ignore
const NAME_BYTES: usize = 48;

impl DaglingInstaller {
    fn attempt<R>(self, step: impl FnOnce(&mut Installation) -> Result<R>) -> Result<R> {
        // SAFETY: this is the header's contract, and no function opens a handle twice.
        unsafe { Marked::open(self.0.cast()) }?.attempt(step)
    }

    fn gather(self, step: impl FnOnce(&mut Installer<'_>) -> Result) -> DaglingStatus {
        let checked = |state: &mut Installation| {
            let installer = state.gathering.as_mut().ok_or(USED_UP)?;
            step(installer)?;
            installer.error().map_or(Ok(()), |error| Err(error.into()))
        };
        self.attempt(checked).into()
    }
}

/// What the code uses and the installer was not given.
#[repr(C)]
pub struct DaglingImport {
    /// The name of a routine of compiler-rt or the C library, such as `memcpy`; null for a symbol.
    pub routine: *const c_char,
    /// The symbol's number, without its bits.
    pub symbol: u32,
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

/// Makes an installer in the `size` bytes at `memory`, which then hold a copy of all that is added.
/// `options` are those of the compiler. Unless `page_size` is zero, code, constants and variables
/// each start at a multiple of it.
// SAFETY: C has one namespace, and these names all start with the library's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_installer_init(
    memory: *mut c_void,
    size: usize,
    options: Option<&DaglingOptions>,
    page_size: u32,
    installer: Option<&mut MaybeUninit<DaglingInstaller>>,
) -> DaglingStatus {
    let init = || {
        let installer = installer
            .ok_or(NULL)?
            .write(DaglingInstaller(core::ptr::null_mut()));
        let options = options.ok_or(NULL)?;
        // SAFETY: the caller gives up the memory.
        let memory = unsafe { Memory::new(memory, size) }?;
        let made = Marked::create(memory, |mut memory| {
            // SAFETY: the caller vouches for the strings.
            let target = unsafe { options.make_target(&mut memory) }?;
            let mut gathering = target.installer(memory.into_arena()?);
            gathering.set_page_size(page_size.max(1));
            gathering.error().map_or(Ok(()), Err)?;
            Ok(Installation {
                gathering: Some(gathering),
                installed: None,
            })
        });
        made.map(|made| installer.0 = made.cast())
    };
    init().into()
}

/// Defines `symbol` as the function that `compiler` has just compiled. If that failed, so does
/// this.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_add_function(
    installer: DaglingInstaller,
    symbol: DaglingSymbol,
    compiler: DaglingCompiler,
) -> DaglingStatus {
    let latest = compiler
        .open()
        .and_then(|handle| handle.attempt(|state| Ok(state.code)));
    installer.gather(|gathering| {
        let code = latest?.ok_or(invalid("the compiler has no compiled function"))?;
        decode_symbol(symbol).map(|symbol| gathering.function(symbol, &code))
    })
}

/// Defines `symbol` as a copy of `count` bytes, which code only reads.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_add_constant(
    installer: DaglingInstaller,
    symbol: DaglingSymbol,
    bytes: *const c_void,
    count: usize,
    alignment: u32,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { slice(bytes.cast(), count) };
    installer.gather(|gathering| {
        gathering.constant(decode_symbol(symbol)?, bytes?, alignment);
        Ok(())
    })
}

/// Defines `symbol` as `size` bytes that code may write, which start as a copy of `count` bytes and
/// then zeros.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_add_data(
    installer: DaglingInstaller,
    symbol: DaglingSymbol,
    bytes: *const c_void,
    count: usize,
    size: u32,
    alignment: u32,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { slice(bytes.cast(), count) };
    installer.gather(|gathering| {
        gathering.data(decode_symbol(symbol)?, bytes?, size, alignment);
        Ok(())
    })
}

/// Puts the address of `target`, plus `addend`, at `offset` in `holder`, which is already defined.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_add_pointer(
    installer: DaglingInstaller,
    holder: DaglingSymbol,
    offset: u32,
    target: DaglingSymbol,
    addend: i32,
) -> DaglingStatus {
    installer.gather(|gathering| {
        gathering.pointer(
            decode_symbol(holder)?,
            offset,
            decode_symbol(target)?,
            addend,
        );
        Ok(())
    })
}

/// Tells the memory that `dagling_install` needs for what has been added.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_installer_layout(
    installer: DaglingInstaller,
    size: Option<&mut MaybeUninit<usize>>,
    alignment: Option<&mut MaybeUninit<usize>>,
) -> DaglingStatus {
    installer.gather(|gathering| {
        let layout = gathering.layout()?;
        size.ok_or(NULL)?.write(layout.size());
        alignment.ok_or(NULL)?.write(layout.align());
        Ok(())
    })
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
    let ask = |import| {
        let mut name = [0; NAME_BYTES];
        let mut found = 0;
        let import = match import {
            Import::Symbol(symbol) => DaglingImport {
                routine: core::ptr::null(),
                symbol: symbol.index(),
            },
            Import::Runtime(routine) => {
                write_string(&mut name, &routine);
                DaglingImport {
                    routine: name.as_ptr().cast(),
                    symbol: crate::builder::DAGLING_NONE,
                }
            }
            _ => return None,
        };
        // SAFETY: the caller vouches for the callback and its context.
        unsafe { resolve?(context, &import, &mut found) }.then_some(found)
    };
    let install = |state: &mut Installation| {
        // SAFETY: the caller vouches for the memory.
        let memory = unsafe { slice_mut(memory.cast(), size) }?;
        let installed = installed.ok_or(NULL)?;
        let done = state.installed.insert(
            state
                .gathering
                .take()
                .ok_or(USED_UP)?
                .install(memory, address, ask)?,
        );
        let [code, constants, variables] =
            [done.code(), done.constants(), done.variables()].map(|range| DaglingRange {
                start: range.start,
                end: range.end,
            });
        installed.write(DaglingInstalled {
            code,
            constants,
            variables,
            size: done.size(),
        });
        Ok(())
    };
    installer.attempt(install).into()
}

/// The address at which `symbol` was installed; zero if it was not.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_address_of(installer: DaglingInstaller, symbol: DaglingSymbol) -> u64 {
    let find = |state: &mut Installation| {
        state
            .installed
            .as_ref()?
            .address_of(decode_symbol(symbol).ok()?)
    };
    installer
        .attempt(|state| Ok(find(state)))
        .ok()
        .flatten()
        .unwrap_or(0)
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

/// The installer's first failure. Unless `message` is null, it gets as much of the cause as fits in
/// `size` bytes, as a string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_installer_error(
    installer: DaglingInstaller,
    message: *mut c_char,
    size: usize,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the buffer.
    unsafe { report(installer.attempt(|_| Ok(())), message, size) }
}
