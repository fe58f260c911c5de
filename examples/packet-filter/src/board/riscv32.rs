//! QEMU's `virt` board, with one RV32 processor.

/// It has the entry point, and the handlers of traps and panics.
#[path = "../../../calculator/src/board.rs"]
#[allow(dead_code)]
mod shared;

pub use shared::Uart;

pub fn start() {}

unsafe extern "C" {
    static stack_bottom: [u32; 16];
}

/// An overflow of the stack does not fault on this board, so this reports it.
pub fn power_off() -> ! {
    // SAFETY: the linker script puts these words in RAM, which starts as zeros.
    let lowest = unsafe { (&raw const stack_bottom).read_volatile() };
    shared::power_off(match lowest == [0; 16] {
        true => shared::Outcome::Success,
        false => shared::Outcome::Failure,
    })
}

pub fn ticks() -> u32 {
    let count;
    // SAFETY: this only reads the counter of cycles.
    unsafe { core::arch::asm!("csrr {}, mcycle", out(reg) count) };
    count
}
