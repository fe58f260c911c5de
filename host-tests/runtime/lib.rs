//! Any static library holds Rust's `compiler_builtins`, with the `__aeabi_*` routines and most of
//! C's mathematical functions. `scripts/thumb-runtime` builds this one for the sake of those.

#![no_std]

#[cfg(target_os = "none")]
#[panic_handler]
fn halt(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}
