// What Rust and C both need on Arm's MPS2 board: the FPU and the serial port are on when `main` starts.

.syntax unified

.section .vectors, "a"
    // The stack, and the handlers of a reset, an NMI and any fault.
    .word stack_top, _start, power_off, power_off

.text

.global _start
.thumb_func
_start:
    ldr r0, =0xE000ED88 // CPACR
    mov r1, 0xF00000
    str r1, [r0]
    dsb
    isb
    ldr r0, =0x40004008 // the serial port's control register
    movs r1, 1
    str r1, [r0]
    bl main

// Never returns.
.global power_off
.thumb_func
power_off:
    movs r0, 0x18 // semihosting's SYS_EXIT
    ldr r1, =0x20026 // with success
    bkpt 0xAB
