// Grows the stack past a guard of `GUARD` bytes with writable memory below it, and counts the frames that stepped over.
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "check.h"

enum { LARGE = 40000, ROOM = 1 << 17 };
static volatile int large = LARGE;

OPAQUE int fixed(void) { volatile char bytes[LARGE]; return bytes[large - LARGE] = 1; }
OPAQUE int aligned(void) { _Alignas(8192) volatile char bytes[LARGE]; return bytes[large - LARGE] = 1; }
OPAQUE int dynamic(void) { volatile char bytes[large]; return bytes[0] = 1; }

// These leave as much untouched as a frame may, and then go on.
OPAQUE int then_fixed(void) { volatile char bytes[1000]; fixed(); return bytes[large - LARGE]; }
OPAQUE int then_dynamic(void) { volatile char first[1000], bytes[large]; bytes[0] = 1; return first[large - LARGE]; }

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

OPAQUE int steps_over(int (*shape)(void), char *bottom, size_t size) {
    static ucontext_t own, other;
    if (sigsetjmp(recovery, 1)) return 0;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = bottom, .ss_size = size}, other.uc_link = &own;
    makecontext(&other, (void (*)(void))shape, 0);
    return !swapcontext(&own, &other);
}

int main(void) {
    static int (*const shapes[])(void) = {fixed, aligned, dynamic, then_fixed, then_dynamic};
    char *memory = mmap(0, 3 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(!mprotect(memory + ROOM - GUARD, GUARD, PROT_NONE));
    CHECK(!sigaltstack(&(stack_t){.ss_sp = memory + 2 * ROOM, .ss_size = ROOM}, 0));
    CHECK(!sigaction(SIGSEGV, &(struct sigaction){.sa_handler = recover, .sa_flags = SA_ONSTACK}, 0));
    for (int shape = 0; shape < 5; shape++) {
        int count = 0;
        for (int size = 256; size < 9000; size += 112) count += steps_over(shapes[shape], memory + ROOM, size);
        printf("%s\n", count ? "steps over" : "stops");
    }
}
