// Each function overflows a buffer by one word. The handler must run before the function returns, and starts the next.
#include "check.h"

static int overflows;
static void next(void);

OPAQUE void fill(void *start, size_t bytes) { memset(start, 'A', bytes); }
OPAQUE void look_at(void *address) {}

// Within this file, it takes the place of the C library's.
__attribute__((used)) static void __stack_chk_fail(void) {
    overflows++;
    next();
}

OPAQUE int array(size_t beyond) {
    char buffer[32];
    fill(buffer, sizeof buffer + beyond);
    return buffer[0];
}

// However large they are, other variables lie below the array, so its overflow reaches the guard first.
OPAQUE int among_others(size_t beyond) {
    struct { long long a, b, c, d, e, f; } before = {1}, after = {2};
    char buffer[16];
    look_at(&before), look_at(&after);
    fill(buffer, sizeof buffer + beyond);
    CHECK(before.a == 1 && after.a == 2);
    return buffer[0];
}

OPAQUE int letter(size_t unused) { return 'A'; }

OPAQUE int tail_call(size_t beyond) {
    {
        char buffer[32];
        fill(buffer, sizeof buffer + beyond);
    }
#ifndef LACKS_TailCalls
    __attribute__((musttail))
#endif
    return letter(beyond);
}

OPAQUE int second_return(size_t beyond) {
    char buffer[32];
    fill(buffer, sizeof buffer + beyond);
    if (buffer[1] != 'A') return puts("wrong");
    return buffer[2];
}

// It stands for `__cxa_throw`, whose unwinder would trust the return address.
OPAQUE __attribute__((noreturn)) void raise_error(void) {
    CHECK(!"the overflow is noticed before a throw");
    exit(1);
}
void (*volatile thrower)(void) __attribute__((noreturn)) = raise_error;

OPAQUE int throwing(size_t beyond) {
    char buffer[32];
    fill(buffer, sizeof buffer + beyond);
    if (beyond) thrower();
    return buffer[0];
}

static int (*const functions[])(size_t) = {array, among_others, tail_call, second_return, throwing};

static void next(void) {
    if (overflows == 5) exit(passed());
    CHECK(functions[overflows](0) == 'A');
    functions[overflows](sizeof(void *));
    CHECK(!"the overflow is noticed");
}

int main(void) { next(); }
