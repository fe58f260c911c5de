// HVX vectors across calls. Two compilers each compile all of this, and the caller of each calls the other's callees.
#include "signatures.h"

typedef int32_t Single __attribute__((vector_size(128)));
typedef int16_t Pair __attribute__((vector_size(256)));
typedef uint8_t Half __attribute__((vector_size(64)));
typedef float Floats __attribute__((vector_size(128)));
typedef uint8_t Three __attribute__((ext_vector_type(3)));
typedef int16_t Wider __attribute__((ext_vector_type(3)));
typedef uint8_t Twenty __attribute__((ext_vector_type(20)));
#if __HVX_ARCH__ >= 68
typedef _Float16 Shorts __attribute__((vector_size(128)));
typedef _Float16 FewShorts __attribute__((vector_size(32)));
#else
typedef int16_t Shorts __attribute__((vector_size(128)));
typedef int16_t FewShorts __attribute__((vector_size(32)));
#endif

#define LANES(vector) (int)__builtin_vectorelements(vector)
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

// These only move their vectors, so that clang's code runs in QEMU even for a later processor.
Floats NAME(OWN, second)(Floats a, Floats b, Shorts c, FewShorts d, Shorts *kept, FewShorts *few) {
    *kept = c, *few = d;
    return b;
}

Wider NAME(OWN, uneven)(Three a, Wider b, Twenty c, int n) {
    IS(a, 1); IS(c, 3);
    CHECK(n == 4);
    return b;
}

Floats NAME(OTHER, second)(Floats, Floats, Shorts, FewShorts, Shorts *, FewShorts *);
Wider NAME(OTHER, uneven)(Three, Wider, Twenty, int);
Pair NAME(OTHER, mixed)(Single, int, Pair, Single, Half, int64_t);
Single NAME(OTHER, many)(Pair, Pair, Pair, Pair, Pair, Pair, Pair, Pair, Single, Pair, Single);
float NAME(OTHER, floats)(int, Floats, int);

void NAME(OWN, call_all)(void) {
    MAKE(Single, a, 1); MAKE(Pair, b, 2); MAKE(Single, c, 3); MAKE(Half, d, 4); MAKE(Pair, h, 7); MAKE(Floats, f, 8);
    Pair pair = NAME(OTHER, mixed)(a, 5, b, c, d, 6);
    Single single = NAME(OTHER, many)(b, b, b, b, b, b, b, h, a, b, c);
    IS(pair, 2); IS(single, 3);
    CHECK(NAME(OTHER, floats)(2, f, 100) == 114);

    MAKE(Three, three, 1); MAKE(Wider, wider, 2); MAKE(Twenty, twenty, 3);
    wider = NAME(OTHER, uneven)(three, wider, twenty, 4);
    IS(wider, 2);

    Shorts kept;
    FewShorts few, given;
    memcpy(&given, &h, sizeof given);
    Floats second = NAME(OTHER, second)((Floats)a, f, (Shorts)c, given, &kept, &few);
    CHECK(!memcmp(&second, &f, sizeof f) && !memcmp(&kept, &c, sizeof c) && !memcmp(&few, &h, sizeof few));
}
