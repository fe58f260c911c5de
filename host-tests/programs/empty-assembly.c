// Assembly without instructions has its inputs computed, and passes on those that are tied to outputs.
#include <fenv.h>

#include "check.h"

OPAQUE int through_comments(int x) {
    __asm__("/* %0 */" : "+r"(x));
    __asm__ volatile("# a line\n\t// and another; nop\n /* and\n a third */" ::: "memory");
    return x + 1;
}

#ifndef LACKS_FloatEnvironment
#include <setjmp.h>
#include <signal.h>

static sigjmp_buf recovery;
static void recover(int signal) { siglongjmp(recovery, signal); }

OPAQUE void touch(char *p) { __asm__ volatile("" : : "r"(*p)); }

OPAQUE void overflow(float x) {
#ifdef __x86_64__
    __asm__ volatile("" : : "x"(x * x));
#else
    __asm__ volatile("" : : "r"(x * x));
#endif
}

static void check_inputs(void) {
    feclearexcept(FE_ALL_EXCEPT);
    overflow(1e30f);
    CHECK(fetestexcept(FE_OVERFLOW));

    signal(SIGSEGV, recover);
    if (sigsetjmp(recovery, 1)) return;
    touch((char *)16);
    CHECK(!"the load faults");
}
#else
static void check_inputs(void) {}
#endif

int main(void) {
    CHECK(through_comments(41) == 42);
    check_inputs();
    return passed();
}
