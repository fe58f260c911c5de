// HVX vectors across calls. Two compilers each compile all of this, and the caller of each calls the other's callees.
#include "signatures.h"

typedef int32_t Single __attribute__((vector_size(128)));
typedef int16_t Pair __attribute__((vector_size(256)));
typedef uint8_t Half __attribute__((vector_size(64)));
typedef float Floats __attribute__((vector_size(128)));

#define LANES(vector) (int)(sizeof vector / sizeof vector[0])
#define MAKE(T, name, seed) T name; for (int i = 0; i < LANES(name); i++) name[i] = (seed + 3 * i) % 251
#define IS(name, seed) for (int i = 0; i < LANES(name); i++) CHECK(name[i] == (seed + 3 * i) % 251)

// `c` takes the register that `b` skips.
Pair NAME(OWN, mixed)(Single a, int n, Pair b, Single c, Half d, int64_t m) {
    IS(a, 1); IS(b, 2); IS(c, 3); IS(d, 4);
    CHECK(n == 5 && m == 6);
    return b;
}

// The last three go on the stack.
Single NAME(OWN, many)(Pair a, Pair b, Pair c, Pair d, Pair e, Pair f, Pair g, Pair h, Single x, Pair y, Single z) {
    IS(a, 2); IS(h, 7); IS(x, 1); IS(y, 2); IS(z, 3);
    return z;
}

float NAME(OWN, floats)(int n, Floats a, int m) {
    IS(a, 8);
    return a[n] + m;
}

Pair NAME(OTHER, mixed)(Single, int, Pair, Single, Half, int64_t);
Single NAME(OTHER, many)(Pair, Pair, Pair, Pair, Pair, Pair, Pair, Pair, Single, Pair, Single);
float NAME(OTHER, floats)(int, Floats, int);

void NAME(OWN, call_all)(void) {
    MAKE(Single, a, 1); MAKE(Pair, b, 2); MAKE(Single, c, 3); MAKE(Half, d, 4); MAKE(Pair, h, 7); MAKE(Floats, f, 8);
    Pair pair = NAME(OTHER, mixed)(a, 5, b, c, d, 6);
    Single single = NAME(OTHER, many)(b, b, b, b, b, b, b, h, a, b, c);
    IS(pair, 2); IS(single, 3);
    CHECK(NAME(OTHER, floats)(2, f, 100) == 114);
}
