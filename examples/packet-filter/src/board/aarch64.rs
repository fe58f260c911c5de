//! QEMU's `virt` board, with an AArch64 processor.

use core::fmt::{self, Write};

core::arch::global_asm!(include_str!("../../../virt/start.s"));

unsafe extern "C" {
    pub safe fn power_off() -> !;
}

pub fn start() {}

/// The first serial port, a PL011.
pub struct Uart;

impl Uart {
    const DATA: *mut u32 = 0x0900_0000 as _;
    const FLAGS: *const u32 = 0x0900_0018 as _;
    const NOTHING_RECEIVED: u32 = 1 << 4;
    const FULL: u32 = 1 << 5;

    /// The data register, once `flag` is clear.
    fn data_unless(flag: u32) -> *mut u32 {
        // SAFETY: the board has this register.
        while unsafe { Self::FLAGS.read_volatile() } & flag != 0 {}
        Self::DATA
    }

    pub fn read(&mut self) -> u8 {
        // SAFETY: the board has this register.
        unsafe { Self::data_unless(Self::NOTHING_RECEIVED).read_volatile() as u8 }
    }
}

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the board has this register.
        text.bytes()
            .for_each(|byte| unsafe { Self::data_unless(Self::FULL).write_volatile(byte.into()) });
        Ok(())
    }
}

pub fn ticks() -> u32 {
    let count: u64;
    // SAFETY: this only reads the timer.
    unsafe { core::arch::asm!("mrs {}, cntvct_el0", out(reg) count) };
    count as u32
}
