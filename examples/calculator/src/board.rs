//! QEMU's `virt` board, with one RV32 processor.

use core::fmt::{self, Write};

core::arch::global_asm!(
    ".section .text.start",
    ".global _start",
    "_start:",
    "la sp, stack_top",
    "la t0, 1f",
    "csrw mtvec, t0",
    "tail main",
    ".balign 4",
    "1: tail {trap}",
    trap = sym trap,
);

unsafe extern "C" {
    static stack_bottom: u32;
    static stack_top: u32;
}

/// What the board's test device takes, to end QEMU with the status 0 or 1.
#[derive(Clone, Copy)]
pub enum Outcome {
    Success = 0x5555,
    Failure = 0x1_3333,
}

pub fn power_off(outcome: Outcome) -> ! {
    const TEST_DEVICE: *mut u32 = 0x10_0000 as _;
    loop {
        // SAFETY: the board has this register.
        unsafe { TEST_DEVICE.write_volatile(outcome as u32) }
    }
}

/// The most bytes of stack that were ever in use. The rest is still zero.
pub fn stack_peak() -> usize {
    let top = (&raw const stack_top).addr();
    let mut words = ((&raw const stack_bottom).addr()..top).step_by(size_of::<u32>());
    // SAFETY: the linker script puts these words in RAM, and the search ends below any live frame.
    let is_used = |&word: &usize| unsafe { (word as *const u32).read_volatile() } != 0;
    top - words.find(is_used).unwrap_or(top)
}

/// The serial port, a 16550.
pub struct Uart;

impl Uart {
    const DATA: *mut u8 = 0x1000_0000 as _;
    const STATUS: *const u8 = 0x1000_0005 as _;
    const RECEIVED: u8 = 1;
    const CAN_SEND: u8 = 1 << 5;

    /// The data register, once `flag` is set.
    fn data_when(flag: u8) -> *mut u8 {
        // SAFETY: the board has this register.
        while unsafe { Self::STATUS.read_volatile() } & flag == 0 {}
        Self::DATA
    }

    pub fn read(&mut self) -> u8 {
        // SAFETY: the board has this register.
        unsafe { Self::data_when(Self::RECEIVED).read_volatile() }
    }
}

impl Write for Uart {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            // SAFETY: the board has this register.
            unsafe { Self::data_when(Self::CAN_SEND).write_volatile(byte) }
        }
        Ok(())
    }
}

extern "C" fn trap() -> ! {
    _ = Uart.write_str("trap\n");
    power_off(Outcome::Failure)
}

#[panic_handler]
fn report(_: &core::panic::PanicInfo<'_>) -> ! {
    _ = Uart.write_str("panic\n");
    power_off(Outcome::Failure)
}
