// Meetings with the C library: constructors, a `va_list` handed over, callbacks and `setjmp`.
#include <stdarg.h>

#include "check.h"

static volatile int order;
__attribute__((constructor(200))) static void second(void) { order = 10 * order + 2; }
__attribute__((constructor(101))) static void first(void) { order = 10 * order + 1; }

OPAQUE void format(char *text, size_t room, const char *pattern, ...) {
    va_list list;
    va_start(list, pattern);
    vsnprintf(text, room, pattern, list);
    va_end(list);
}

static int compare(const void *left, const void *right) { return *(const int *)left - *(const int *)right; }

#ifndef LACKS_SetJump
#include <setjmp.h>

static jmp_buf context;
OPAQUE void jump(int code) { longjmp(context, code); }

// What does not change after `setjmp` is still there on its second return.
OPAQUE int64_t twice(int64_t kept, double scale) {
    int64_t product = kept * scale;
    volatile int visits = 0;
    if (setjmp(context) < 3) jump(++visits);
    return product + kept + visits;
}
#endif

int main(void) {
    CHECK(order == 12);
    char text[64];
    format(text, sizeof text, "%d %.1f %lld %s %d %d %d %d %.1f", 1, 20.5, -(1LL << 32), "x", 2, 3, 4, 5, -0.5);
    CHECK(!strcmp(text, "1 20.5 -4294967296 x 2 3 4 5 -0.5"));
    int numbers[] = {30, -10, 40, 20};
    qsort(numbers, 4, sizeof *numbers, compare);
    CHECK(!memcmp(numbers, (int[]){-10, 20, 30, 40}, sizeof numbers));
#ifndef LACKS_SetJump
    CHECK(twice(100, 2.5) == 353);
#endif
    return passed();
}
