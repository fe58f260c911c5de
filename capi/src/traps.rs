//! What the host does about a trap: it finds the code of a fault, and leaves to a catching call.

use dagling_targets::{TrapCode, TrapExit};

use crate::compiler::DaglingCompiler;
use crate::handle::Marked;
use crate::installer::{DaglingInstaller, Installation};
use crate::status::{DaglingStatus, NULL, Result, invalid};

/// Says why a function trapped: any number of your choice but zero, which is no trap. All that takes
/// or gives one needs the library's feature `traps`.
pub type DaglingTrapCode = u32;

pub fn decode_trap(code: DaglingTrapCode) -> Result<TrapCode> {
    TrapCode::new(code).ok_or(invalid("a trap's code is zero"))
}

/// The way back from a trap to the innermost `dagling_call_catching` that was given it. Start it as
/// zeros. Generated code fills it in, and restores it when that call is over. Each thread needs its own.
#[repr(C)]
pub struct DaglingTrapExit {
    pub words: [u64; 4],
}

const _: () = assert!(size_of::<DaglingTrapExit>() == size_of::<TrapExit>());

/// The library's view of `exit`. Only a host that is none of the targets aligns the two differently.
fn own_exit(exit: *const DaglingTrapExit) -> Result<*mut TrapExit> {
    match exit.cast::<TrapExit>().cast_mut() {
        exit if exit.is_null() => Err(NULL),
        exit if exit.is_aligned() => Ok(exit),
        _ => Err(invalid("a trap exit is misaligned")),
    }
}

/// Where a fault handler has the program resume, in order to leave with a trap; zero if no call is
/// catching.
///
/// That code is a C function which never returns. Its arguments are `exit` and a `DaglingTrapCode`,
/// and it needs no other register to be right. On Thumb, the address has its low bit set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_resume_address(exit: *const DaglingTrapExit) -> usize {
    // SAFETY: the caller vouches for the exit, and any bits are one.
    let address = own_exit(exit)
        .ok()
        .and_then(|exit| unsafe { &*exit }.resume_address());
    address.unwrap_or(0)
}

/// Leaves with `code`, from a function of the host that generated code on this thread has called. The
/// frames between are skipped, as by `longjmp`. It returns only to fail, as when no call is catching.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn dagling_leave(
    exit: *mut DaglingTrapExit,
    code: DaglingTrapCode,
) -> DaglingStatus {
    let leave = || -> Result {
        // SAFETY: the caller vouches for the exit and for its own frames, and ours have nothing to drop.
        unsafe { TrapExit::leave(own_exit(exit)?, decode_trap(code)?) };
        Err(invalid("no call is catching"))
    };
    leave().into()
}

/// The code of the installed trap, or trapping access, whose instruction lies at `address`; else zero.
///
/// It only reads the installer's memory, in logarithmic time. So a fault handler may call it, and so
/// may several threads at once.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap_at(installer: DaglingInstaller, address: u64) -> DaglingTrapCode {
    let pointer = installer.0.cast::<Marked<Installation>>().cast_const();
    // SAFETY: this is the header's contract, and `check` finds the pointer to be that of a handle.
    let handle = unsafe { Marked::check(pointer).ok().map(|()| &*pointer) };
    let code = handle.and_then(|handle| handle.state.installed.as_ref()?.trap_at(address));
    code.map_or(0, TrapCode::get)
}

/// The same for an `offset` in the text of the function that was just compiled or loaded.
#[unsafe(no_mangle)]
pub extern "C" fn dagling_trap_at_offset(
    compiler: DaglingCompiler,
    offset: u32,
) -> DaglingTrapCode {
    let code = compiler.code().ok().and_then(|code| code.trap_at(offset));
    code.map_or(0, TrapCode::get)
}
