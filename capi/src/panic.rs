//! What a panic does in a library without `std`: it calls the embedder's hook, if there is one, and
//! then traps.
//!
//! No input should make dagling panic, so this is for faults in dagling itself. The hook is a weak
//! symbol, which the linker binds, so the library keeps no state for it.

use core::ffi::c_char;

use crate::string::write_string;

/// cbindgen:ignore
const MESSAGE_BYTES: usize = 160;

type Hook = unsafe extern "C" fn(message: *const c_char);

unsafe extern "C" {
    /// You may define this function, in an object file that you link. A library that is built
    /// without `std` calls it if dagling finds a fault in itself that it cannot report as an error.
    /// If it returns, or you do not define it, the library runs an instruction that traps.
    #[allow(dead_code, reason = "the assembly below names it")]
    pub fn dagling_panic(message: *const c_char);
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    if let Some(hook) = hook() {
        let mut message = [0; MESSAGE_BYTES];
        write_string(&mut message, info);
        // SAFETY: the header gives the hook this signature, and the message is a string.
        unsafe { hook(message.as_ptr().cast()) };
    }
    trap()
}

core::cfg_select! {
    all(
        any(target_os = "none", target_os = "linux"),
        any(
            target_arch = "x86",
            target_arch = "x86_64",
            target_arch = "arm",
            target_arch = "aarch64",
            target_arch = "riscv32",
            target_arch = "riscv64",
        ),
    ) => {
        // Stable Rust cannot declare a weak symbol, so assembly puts its address, or else null, in
        // a word.
        core::arch::global_asm!(
            ".weak dagling_panic",
            ".pushsection .data.rel.ro.dagling_panic_hook, \"aw\"",
            ".balign 8",
            ".globl dagling_panic_hook",
            ".hidden dagling_panic_hook",
            "dagling_panic_hook: .dc.a dagling_panic",
            ".popsection",
        );

        fn hook() -> Option<Hook> {
            unsafe extern "C" {
                // SAFETY: the word above is null or the hook's address, and nothing writes it.
                safe static dagling_panic_hook: Option<Hook>;
            }
            dagling_panic_hook
        }
    }
    _ => {
        fn hook() -> Option<Hook> {
            None
        }
    }
}

fn trap() -> ! {
    // A handler that resumes meets the trap again. Where Rust has no assembly, the loop is all that
    // there is.
    loop {
        // SAFETY: the instruction only raises an exception.
        #[allow(unused_unsafe, reason = "some hosts have no such instruction")]
        unsafe {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            core::arch::asm!("ud2");
            #[cfg(any(target_arch = "arm", target_arch = "aarch64"))]
            core::arch::asm!("udf #0");
            #[cfg(any(target_arch = "riscv32", target_arch = "riscv64"))]
            core::arch::asm!("unimp");
            #[cfg(target_arch = "wasm32")]
            core::arch::wasm32::unreachable();
        }
    }
}
