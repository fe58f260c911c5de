//! Each board has a serial port, a clock and a way to turn it off.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "cortex_m4.rs")]
#[cfg_attr(target_arch = "riscv32", path = "riscv32.rs")]
mod this;

pub use this::{Uart, power_off, start, ticks};

#[cfg(not(target_arch = "riscv32"))]
#[panic_handler]
fn report(_: &core::panic::PanicInfo<'_>) -> ! {
    _ = core::fmt::Write::write_str(&mut Uart, "panic\n");
    power_off()
}
