//! Firmware for a Cortex-M4, with no allocator. It compiles for other targets, and logs the bytes
//! with `defmt`.

#![no_std]
#![no_main]

use core::mem::MaybeUninit;

use dagling_cross_compiler::{ARENA_BYTES, for_each_image};
// The critical section, and the logger.
use {cortex_m as _, defmt_semihosting as _};

#[cortex_m_rt::entry]
fn main() -> ! {
    // The attribute makes this a `&'static mut`.
    static mut MEMORY: [MaybeUninit<u8>; ARENA_BYTES] = [MaybeUninit::uninit(); ARENA_BYTES];

    let outcome = for_each_image(MEMORY, |label, statistics, bytes| {
        defmt::println!(
            "{=str} {=str} {}: {} {=[u8]}",
            label.target,
            label.function,
            label.level,
            statistics,
            bytes
        );
    });
    if let Err(error) = outcome {
        defmt::panic!("{}", error);
    }
    defmt::println!(
        "with 512 bytes: {}",
        for_each_image(&mut MEMORY[..512], |_, _, _| {})
    );
    semihosting::process::exit(0)
}

#[panic_handler]
fn report(panic: &core::panic::PanicInfo<'_>) -> ! {
    defmt::println!("{}", defmt::Display2Format(panic));
    semihosting::process::exit(1)
}
