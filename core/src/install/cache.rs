//! Makes the running processor see the instructions that were just written.
//!
//! Stores go through the data cache, and fetches through the instruction cache and the pipeline.
//! Only x86 keeps those coherent by itself.

use core::ops::Range;

/// Lets this processor run the instructions that it has written to `code`, which is usually
/// [`Installed::code`](crate::Installed::code). Call it between installing and the first call.
///
/// | Host | Steps |
/// |---|---|
/// | x86-64 | None are needed |
/// | AArch64 | Cleans the data cache and invalidates the instruction cache, by lines; `isb` |
/// | RISC-V | `fence.i`, or on Linux the system call for every processor |
/// | Cortex-M | `dsb`; the same by lines for each cache that is on; `isb` |
///
/// No other host has this function: not Apple's or Windows on AArch64, nor Hexagon, nor RISC-V or
/// Arm under another operating system.
///
/// Another processor that is to run the code needs a barrier of its own, such as `isb`.
///
/// # Safety
///
/// The range is mapped and readable. A 32-bit Arm host is a Cortex-M, in privileged mode.
#[inline]
pub unsafe fn flush_instructions(code: Range<u64>) {
    core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::SeqCst);
    // SAFETY: our caller keeps the same contract.
    unsafe { flush(code.start as usize..code.end as usize) }
}

/// The start of each line of `bytes` bytes, a power of two, that `range` touches.
#[cfg(any(target_arch = "aarch64", target_arch = "arm"))]
#[inline]
fn lines(range: &Range<usize>, bytes: usize) -> impl Iterator<Item = usize> {
    let start = if range.is_empty() {
        range.end
    } else {
        range.start & !(bytes - 1)
    };
    (start..range.end).step_by(bytes)
}

#[cfg(target_arch = "x86_64")]
#[inline]
unsafe fn flush(_code: Range<usize>) {}

#[cfg(target_arch = "aarch64")]
#[inline]
unsafe fn flush(code: Range<usize>) {
    use core::arch::asm;
    // SAFETY: none of these changes what memory holds, and the caller vouches for the addresses.
    unsafe {
        let cache_type: usize;
        asm!("mrs {}, ctr_el0", out(reg) cache_type, options(nomem, nostack));
        // Each field is the logarithm of the words in the shortest line.
        let [data_bytes, instruction_bytes] = [16, 0].map(|shift| 4 << (cache_type >> shift & 15));
        lines(&code, data_bytes)
            .for_each(|line| asm!("dc cvau, {}", in(reg) line, options(nostack)));
        asm!("dsb ish", options(nostack));
        lines(&code, instruction_bytes)
            .for_each(|line| asm!("ic ivau, {}", in(reg) line, options(nostack)));
        asm!("dsb ish", "isb", options(nostack));
    }
}

#[cfg(all(
    any(target_arch = "riscv32", target_arch = "riscv64"),
    target_os = "none"
))]
#[inline]
unsafe fn flush(_code: Range<usize>) {
    // SAFETY: the instruction only orders fetches after stores.
    unsafe {
        core::arch::asm!(
            ".option push",
            ".option arch, +zifencei",
            "fence.i",
            ".option pop",
            options(nostack)
        )
    }
}

/// `fence.i` would not do, since Linux may move the thread to another processor.
#[cfg(all(
    any(target_arch = "riscv32", target_arch = "riscv64"),
    target_os = "linux"
))]
#[inline]
unsafe fn flush(code: Range<usize>) {
    const RISCV_FLUSH_ICACHE: usize = 259;
    const FOR_ALL_THREADS: usize = 0;
    // SAFETY: the system call changes no memory, and no register but `a0`.
    unsafe {
        core::arch::asm!(
            "ecall",
            inout("a0") code.start => _,
            in("a1") code.end,
            in("a2") FOR_ALL_THREADS,
            in("a7") RISCV_FLUSH_ICACHE,
            options(nostack),
        )
    }
}

#[cfg(target_arch = "arm")]
#[inline]
unsafe fn flush(code: Range<usize>) {
    use core::arch::asm;
    /// `CCR`, whose bits for the caches are zero on a part that has none.
    const CONFIGURATION: *const u32 = 0xE000_ED14_usize as _;
    /// Each cache's bit there, and the register that takes its lines: `DCCMVAU`, then `ICIMVAU`.
    const CACHES: [(u32, usize); 2] = [(1 << 16, 0xE000_EF64), (1 << 17, 0xE000_EF58)];
    /// That of the Cortex-M7, M55 and M85.
    const LINE_BYTES: usize = 32;
    // SAFETY: a Cortex-M has these registers if their bits are set, and privileged code may use
    // them. None of this changes what memory holds.
    unsafe {
        asm!("dsb", options(nostack));
        for (bit, register) in CACHES {
            if CONFIGURATION.read_volatile() & bit != 0 {
                lines(&code, LINE_BYTES)
                    .for_each(|line| (register as *mut usize).write_volatile(line));
                asm!("dsb", options(nostack));
            }
        }
        asm!("isb", options(nostack));
    }
}
