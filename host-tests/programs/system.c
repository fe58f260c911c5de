// Operations on the machine itself: traps, hints, fences, the cycle counter, and the chain of frames.
#include <setjmp.h>
#include <signal.h>

#include "check.h"

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

OPAQUE void trap(void) { __builtin_trap(); }
OPAQUE void debug_trap(void) { __builtin_debugtrap(); }

static int raises_signal(void (*action)(void)) {
    static const int signals[] = {SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGSEGV};
    for (int i = 0; i < 5; i++) signal(signals[i], recover);
    if (sigsetjmp(recovery, 1)) return 1;
    action();
    return 0;
}

OPAQUE void *frame(void) { return __builtin_frame_address(0); }
OPAQUE void *return_address(void) { return __builtin_return_address(0); }

OPAQUE int fenced(int *cell) {
    __builtin_prefetch(cell + 100000);
    *cell = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    __atomic_store_n(cell, __atomic_load_n(cell, __ATOMIC_ACQUIRE) + 1, __ATOMIC_RELEASE);
    return __atomic_load_n(cell, __ATOMIC_RELAXED);
}

int main(void) {
    int cell;
    uint64_t earlier = __builtin_readcyclecounter();
    CHECK(raises_signal(trap) && raises_signal(debug_trap));
    CHECK((uintptr_t)&cell - (uintptr_t)frame() < 4096);
    uintptr_t first = (uintptr_t)return_address(), second = (uintptr_t)return_address();
    CHECK(first > (uintptr_t)main && second > first && second - first < 256);
    CHECK(fenced(&cell) == 2);
    CHECK(__builtin_readcyclecounter() >= earlier);
    return passed();
}
