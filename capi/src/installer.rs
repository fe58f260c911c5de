//! An installer: gathers functions and data, which `installed` then links in memory.
//!
//! It copies all that it is given, so one compiler and one output buffer can serve every function.
//! As with a compiler, the first failure is kept.

use core::ffi::{c_char, c_void};
use core::mem::MaybeUninit;

use dagling_targets::{Installed, Installer};

use crate::compiler::DaglingCompiler;
use crate::handle::{Kind, Marked, Memory, slice, tell};
use crate::options::DaglingOptions;
use crate::status::{DaglingStatus, Failure, NULL, Result, invalid, report};
use crate::target::AnyTarget;
use crate::types::{DaglingSymbol, decode_symbol};

/// Gathers functions and data, which may refer to each other in any order, and installs them once.
// Only C makes one that is not from `dagling_installer_init`, and then keeps the header's contract.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct DaglingInstaller(pub(crate) *mut DaglingInstallerState);

pub struct DaglingInstallerState {
    _opaque: [u8; 0],
}

pub(crate) struct Installation {
    target: AnyTarget,
    pub gathering: Option<Installer<'static>>,
    pub installed: Option<Installed<'static>>,
    #[cfg(feature = "std")]
    pub mapping: Option<dagling_targets::Mapping>,
}

impl Kind for Installation {
    /// cbindgen:ignore
    const MARK: usize = 0xDA61_1257;
}

/// cbindgen:ignore
pub(crate) const USED_UP: Failure = invalid("the installer has already installed");

impl DaglingInstaller {
    pub(crate) fn open<'h>(self) -> Result<&'h mut Marked<Installation>> {
        // SAFETY: this is the header's contract, and no function opens a handle twice.
        unsafe { Marked::open(self.0.cast()) }
    }

    pub(crate) fn attempt<R>(self, step: impl FnOnce(&mut Installation) -> Result<R>) -> Result<R> {
        self.open()?.attempt(step)
    }

    fn target(self) -> Result<AnyTarget> {
        self.attempt(|state| Ok(state.target))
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
            let mut gathering = target.installer(memory.into_arena()?)?;
            gathering.set_page_size(page_size.max(1));
            gathering.error().map_or(Ok(()), Err)?;
            Ok(Installation {
                gathering: Some(gathering),
                installed: None,
                target,
                #[cfg(feature = "std")]
                mapping: None,
            })
        });
        made.map(|made| installer.0 = made.cast())
    };
    init().into()
}

/// Defines `symbol` as the function that `compiler` has just compiled or loaded. If that failed,
/// so does this.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_add_function(
    installer: DaglingInstaller,
    symbol: DaglingSymbol,
    compiler: DaglingCompiler,
) -> DaglingStatus {
    let latest = compiler.code();
    installer.gather(|gathering| {
        let code = latest?;
        decode_symbol(symbol).map(|symbol| gathering.function(symbol, &code))
    })
}

/// Defines `symbol` as the stored code at the front of the `size` bytes at `bytes`, with no need of a
/// compiler. It fails as `dagling_load_code` does. Unless `used` is null, it gets how many bytes the
/// code takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_add_stored_function(
    installer: DaglingInstaller,
    symbol: DaglingSymbol,
    bytes: *const c_void,
    size: usize,
    used: Option<&mut MaybeUninit<usize>>,
) -> DaglingStatus {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { slice(bytes.cast(), size) };
    let target = installer.target();
    installer.gather(|gathering| {
        let (code, length) = target?.load(bytes?)?;
        gathering.function(decode_symbol(symbol)?, &code);
        tell(used, length);
        Ok(())
    })
}

/// Defines `entry` as a function that passes every call on to the one whose address is in `cell`, for
/// `dagling_redirect`. It defines `cell` as a variable that starts as the address of `first`.
///
/// If `first` is `DAGLING_NONE`, the cell is yours to define or import: an aligned pointer, within the
/// reach of a near symbol.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_add_redirectable(
    installer: DaglingInstaller,
    entry: DaglingSymbol,
    cell: DaglingSymbol,
    first: DaglingSymbol,
) -> DaglingStatus {
    let target = installer.target();
    installer.gather(|gathering| {
        let first = (first != crate::builder::DAGLING_NONE)
            .then(|| decode_symbol(first))
            .transpose()?;
        target?.add_entry(
            gathering,
            decode_symbol(entry)?,
            decode_symbol(cell)?,
            first,
        );
        Ok(())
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
