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
