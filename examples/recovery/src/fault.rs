//! Turns a bus fault in the guest into a trap.
//!
//! The processor pushes the faulting code's registers, and pops them when the handler returns. The
//! handler changes them, so that the program goes on at the exit's resume address.

use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering};

use cortex_m_rt::ExceptionFrame;
use dagling_targets::{Installed, TrapExit};

/// The bits of `xPSR` that say where in an `IT` block the program is.
const IT_STATE: u32 = 0x0600_FC00;

struct Watch<'w> {
    installed: &'w Installed<'w>,
    exit: *const TrapExit,
}

/// Null unless [`watching`] is running.
static WATCH: AtomicPtr<Watch<'_>> = AtomicPtr::new(null_mut());

/// Runs `call`, during which a fault at a trapping access of `installed` leaves through `exit`.
///
/// # Safety
/// `exit` must be valid meanwhile.
pub unsafe fn watching<T>(
    installed: &Installed<'_>,
    exit: *const TrapExit,
    call: impl FnOnce() -> T,
) -> T {
    let mut watch = Watch { installed, exit };
    let outer = WATCH.swap((&raw mut watch).cast(), Ordering::SeqCst);
    let outcome = call();
    WATCH.store(outer, Ordering::SeqCst);
    outcome
}

/// The firmware has one stack, so the pushed registers are at its top.
// SAFETY: this is the name that the vector table has, and the jump is to a C function of that frame.
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn BusFault() {
    core::arch::naked_asm!("mov r0, sp", "b {}", sym on_bus_fault)
}

extern "C" fn on_bus_fault(frame: &mut ExceptionFrame) {
    let pc = frame.pc();
    assert!(
        resume_as_trap(frame).is_some(),
        "a fault at {pc:#x} is not the guest's"
    );
}

fn resume_as_trap(frame: &mut ExceptionFrame) -> Option<()> {
    // SAFETY: the watch and its exit are valid for as long as the pointer is there.
    let watch = unsafe { WATCH.load(Ordering::SeqCst).as_ref() }?;
    let code = watch.installed.trap_at(frame.pc().into())?;
    // SAFETY: likewise.
    let resume = unsafe { &*watch.exit }.resume_address()?;
    // SAFETY: the code there needs only these two arguments, and no `IT` block may apply to it.
    unsafe {
        frame.set_pc(resume as u32 & !1);
        frame.set_r0(watch.exit.expose_provenance() as u32);
        frame.set_r1(code.get());
        frame.set_xpsr(frame.xpsr() & !IT_STATE);
    }
    Some(())
}
