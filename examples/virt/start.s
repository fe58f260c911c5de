// What Rust and C both need on QEMU's `virt` board. The MMU stays off, and float instructions trap.

.text

.global _start
_start:
    ldr x0, =stack_top
    mov sp, x0
    bl main

// Never returns.
.global power_off
power_off:
    ldr w0, =0x84000008 // PSCI's SYSTEM_OFF
    hvc 0

// Lets the processor run what was written from x0 up to x1. No cache line is shorter than an instruction.
.global flush_instructions
flush_instructions:
    mov x2, x0
1:  dc cvau, x2
    add x2, x2, 4
    cmp x2, x1
    b.lo 1b
    dsb ish
2:  ic ivau, x0
    add x0, x0, 4
    cmp x0, x1
    b.lo 2b
    dsb ish
    isb
    ret
