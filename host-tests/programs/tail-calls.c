// Long chains of tail calls take no stack. `TAIL` is `musttail`, or nothing for calls that are only marked `tail`.
#include "check.h"

// Too deep for a WebAssembly engine, whose stack has no addresses. `rotate` needs a multiple of twelve.
enum { DEPTH = 48000 };

// No later call is much deeper than the first, which `main` makes.
OPAQUE void at_bottom(void) {
    static uintptr_t top;
    volatile char mark = 0;
    if (!top) top = (uintptr_t)&mark;
    CHECK(top - (uintptr_t)&mark < 4096);
}

OPAQUE int is_odd(unsigned n);
OPAQUE int is_even(unsigned n) { if (!n) return at_bottom(), 1; TAIL return is_odd(n - 1); }
OPAQUE int is_odd(unsigned n) { if (!n) return 0; TAIL return is_even(n - 1); }

// Through a pointer, with every argument register taken.
typedef long Step(int n, long a, long b, long c, long d, long e);
extern Step *steps[2];
OPAQUE long swap(int n, long a, long b, long c, long d, long e) {
    if (!n) return at_bottom(), (((a * 10 + b) * 10 + c) * 10 + d) * 10 + e;
    TAIL return steps[n & 1](n - 1, b, a, c, e, d);
}
Step *steps[2] = {swap, swap};

// The callee-saved registers and the frame that a call needs are given back first.
OPAQUE void bump(int *counter) { ++*counter; }
static int bumps;
OPAQUE double framed_again(int n, double sum, float step);
OPAQUE double framed(int n, double sum, float step) {
    if (!n) return at_bottom(), sum;
    bump(&bumps);
    TAIL return framed_again(n - 1, sum + step, step);
}
OPAQUE double framed_again(int n, double sum, float step) { TAIL return framed(n, sum, step); }

#ifdef IS_REQUIRED
// Arguments on the stack move to each other's places.
#define TWELVE(T, x) T x##0, T x##1, T x##2, T x##3, T x##4, T x##5, T x##6, T x##7, T x##8, T x##9, T x##10, T x##11
#define ROTATED(x) x##1, x##2, x##3, x##4, x##5, x##6, x##7, x##8, x##9, x##10, x##11, x##0
OPAQUE int rotate(int n, TWELVE(int64_t, i), TWELVE(double, f)) {
    if (!n) return at_bottom(), i0 == 5 && i6 == 11 && i7 == 0 && i11 == 4 && f0 == 5 && f8 == 1 && f11 == 4;
    TAIL return rotate(n - 1, ROTATED(i), ROTATED(f));
}

// The address of the result is passed on.
struct Large { int64_t words[6]; };
OPAQUE struct Large large(int n, int64_t sum) {
    if (!n) return at_bottom(), (struct Large){{sum, [5] = -sum}};
    TAIL return large(n - 1, sum + 2);
}
#endif

int main(void) {
    at_bottom();
    CHECK(is_even(DEPTH) && is_odd(DEPTH + 1));
    CHECK(swap(DEPTH + 1, 1, 2, 3, 4, 5) == 21354);
    CHECK(framed(DEPTH, 0, 0.5) == DEPTH / 2 && bumps == DEPTH);
#ifdef IS_REQUIRED
    CHECK(rotate(DEPTH + 5, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
    CHECK(large(DEPTH, 0).words[5] == -2 * DEPTH);
#endif
    return passed();
}
