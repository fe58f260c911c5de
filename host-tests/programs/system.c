// Operations on the machine itself: traps, hints, fences, the cycle counter, the chain of frames, and its state.
#include <setjmp.h>
#include <signal.h>

#include "check.h"

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

OPAQUE void trap(void) { __builtin_trap(); }

static int raises_signal(void (*action)(void)) {
    static const int signals[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGSEGV};
    for (int i = 0; i < 5; i++) signal(signals[i], recover);
    if (sigsetjmp(recovery, 1)) return 1;
    action();
    return 0;
}

OPAQUE void *frame(void) { return __builtin_frame_address(0); }
OPAQUE void *return_address(void) { return __builtin_return_address(0); }

// Not right after `trap`, past whose end an emulator may decode.
OPAQUE void debug_trap(void) { __builtin_debugtrap(); }

OPAQUE int fenced(int *cell) {
    __builtin_prefetch(cell + 100000);
    *cell = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    __atomic_store_n(cell, __atomic_load_n(cell, __ATOMIC_ACQUIRE) + 1, __ATOMIC_RELEASE);
    return __atomic_load_n(cell, __ATOMIC_RELAXED);
}

#if defined __x86_64__ || defined __aarch64__
#include <fenv.h>
#include <sys/mman.h>

// A leaf may keep its locals below the stack pointer, where reading the mode must not disturb them.
OPAQUE int rounding(void) {
    volatile int locals[30];
    for (int i = 0; i < 30; i++) locals[i] = i;
    int mode = __builtin_flt_rounds();
    for (int i = 0; i < 30; i++) mode += locals[i] != i ? 100 : 0;
    return mode;
}

// Writes a function that returns `number`, and calls it.
OPAQUE int run_written(uint32_t *code, int number) {
#ifdef __x86_64__
    code[0] = 0xB8 | number << 8, code[1] = 0xC300;
#else
    code[0] = 0x52800000 | number << 5, code[1] = 0xD65F03C0;
#endif
    __builtin___clear_cache((char *)code, (char *)(code + 2));
    return ((int (*)(void))code)();
}

static void check_state(void) {
    static const int modes[] = {FE_TOWARDZERO, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD};
    for (int i = 0; i < 4; i++) CHECK(!fesetround(modes[i]) && rounding() == i && __builtin_flt_rounds() == i);
    fesetround(FE_TONEAREST);

    // The code straddles two lines, or ends where the mapping does.
    uint32_t *page = mmap(0, 1 << 16, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(run_written(page + 63, 1) == 1 && run_written(page + 63, 2) == 2 && run_written(page + 16382, 3) == 3);
    __builtin___clear_cache(0, 0);
}
#else
static void check_state(void) {}
#endif

int main(void) {
    int cell;
    uint64_t earlier = __builtin_readcyclecounter();
    CHECK(raises_signal(trap));
#ifndef LACKS_Breakpoints
    CHECK(raises_signal(debug_trap));
#endif
    CHECK((uintptr_t)&cell - (uintptr_t)frame() < 4096);
    uintptr_t first = (uintptr_t)return_address(), second = (uintptr_t)return_address();
    CHECK(first > (uintptr_t)main && second > first && second - first < 256);
    CHECK(fenced(&cell) == 2);
    CHECK(__builtin_readcyclecounter() >= earlier);
    static _Thread_local int own;
    CHECK((uintptr_t)&own - (uintptr_t)__builtin_thread_pointer() + 4096 < 8192);
    check_state();
    return passed();
}
