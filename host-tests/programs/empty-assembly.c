// Assembly without instructions has its inputs computed, and passes on those that are tied to outputs.
#include <fenv.h>

#include "check.h"

OPAQUE int through_comments(int x) {
    __asm__("/* %0 */" : "+r"(x));
    __asm__ volatile("# a line\n\t// and another; nop\n /* and\n a third */" ::: "memory");
    return x + 1;
}

// WebAssembly's constraints have no memory and no alternatives.
#ifndef __wasm__
struct Pair { short low, high; };

OPAQUE int register_or_memory(int x) { int y = -1; __asm__("" : "=rm"(y) : "0"(x)); return y; }
OPAQUE int anywhere(int x) { int y = -1; __asm__("" : "=g"(y) : "0"(x)); return y; }
OPAQUE int alternatives(int x) { int y = -1; __asm__("" : "=r,r"(y) : "0,0"(x)); return y; }
OPAQUE int updated(int x) { __asm__ volatile("" : "+r,r"(x)); return x; }
OPAQUE int updated_in_memory(int x) { __asm__ volatile("" : "+r,m"(x) : : "memory"); return x; }
OPAQUE struct Pair of_struct(struct Pair x) { struct Pair y = {0}; __asm__("" : "=rm"(y) : "0"(x)); return y; }

OPAQUE int crossed(int x, int y) {
    int first = -1, second = -1, third = -1;
    __asm__("" : "=rm"(first), "=r"(second), "=rm"(third) : "2"(x), "r"(9), "0"(y), "1"(x + y));
    return first * 100 + second * 10 + third;
}

static void check_ties(void) {
    CHECK(register_or_memory(7) == 7 && anywhere(7) == 7 && alternatives(7) == 7);
    CHECK(updated(7) == 7 && updated_in_memory(7) == 7);
    CHECK(of_struct((struct Pair){3, 4}).high == 4);
    CHECK(crossed(1, 2) == 231);
}
#else
static void check_ties(void) {}
#endif

OPAQUE char *through_integer(char *p) { unsigned long n; __asm__("" : "=r"(n) : "0"(p)); return (char *)(n + 1); }
OPAQUE char *from_integer(unsigned long n) { char *p; __asm__("" : "=r"(p) : "0"(n)); return p; }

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
    check_ties();
    CHECK(*through_integer("ab") == 'b' && *from_integer((unsigned long)"c") == 'c');
    check_inputs();
    return passed();
}
