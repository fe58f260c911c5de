// The start of a program, in place of the C library's, which has no landing pads and reaches only the lowest 2 GiB.
// With it come the thunks that a kernel would provide.
__attribute__((visibility("hidden"), section(".rodata"))) const char __dso_handle[8];

#ifdef __x86_64__
__asm__(".text; .globl _start, __x86_indirect_thunk_r11, __x86_return_thunk\n"
        "_start: mov %rdx, %r9; pop %rsi; mov %rsp, %rdx; and $-16, %rsp; push %rax; push %rsp\n"
        "  xor %ecx, %ecx; xor %r8d, %r8d; lea main(%rip), %rdi; call __libc_start_main@PLT\n"
        "__x86_indirect_thunk_r11: call 1f; int3\n"
        "1: mov %r11, (%rsp)\n"
        "__x86_return_thunk: ret");
#else
__asm__(".text; .globl _start\n"
        "_start: bti c; mov x5, x0; ldr x1, [sp]; add x2, sp, 8; mov x6, sp; mov x3, 0; mov x4, 0\n"
        "  adrp x0, main; add x0, x0, :lo12:main; bl __libc_start_main");
#endif
