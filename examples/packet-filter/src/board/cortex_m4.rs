//! Arm's MPS2 board, with a Cortex-M4.

use core::fmt::{self, Write};

core::arch::global_asm!(include_str!("../../../mps2/start.s"));

unsafe extern "C" {
    pub safe fn power_off() -> !;
}

const TIMER_CONTROL: *mut u32 = 0x4000_0000 as _;
const TIMER_VALUE: *mut u32 = 0x4000_0004 as _;
const TIMER_RELOAD: *mut u32 = 0x4000_0008 as _;

/// Starts the timer, and lets the serial port receive.
pub fn start() {
    const TIMER_RUNS: u32 = 1;
    const SENDS_AND_RECEIVES: u32 = 3;
    // SAFETY: the board has these registers.
    unsafe {
        TIMER_RELOAD.write_volatile(u32::MAX);
        TIMER_CONTROL.write_volatile(TIMER_RUNS);
        Uart::CONTROL.write_volatile(SENDS_AND_RECEIVES);
        // QEMU offers the first byte only after a read.
        Uart::DATA.read_volatile();
    }
}

/// They come at 25 MHz.
pub fn ticks() -> u32 {
    // SAFETY: the board has this register, which counts down.
    !unsafe { TIMER_VALUE.read_volatile() }
}

/// The first serial port.
pub struct Uart;

impl Uart {
    const DATA: *mut u32 = 0x4000_4000 as _;
    const STATE: *const u32 = 0x4000_4004 as _;
    const CONTROL: *mut u32 = 0x4000_4008 as _;
    const FULL: u32 = 1;
    const RECEIVED: u32 = 2;

    fn has(flag: u32) -> bool {
        // SAFETY: the board has this register.
        unsafe { Self::STATE.read_volatile() & flag != 0 }
    }

    pub fn read(&mut self) -> u8 {
        while !Self::has(Self::RECEIVED) {}
        // SAFETY: the board has this register.
        unsafe { Self::DATA.read_volatile() as u8 }
    }
}

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            while Self::has(Self::FULL) {}
            // SAFETY: the board has this register.
            unsafe { Self::DATA.write_volatile(byte.into()) }
        }
        Ok(())
    }
}
