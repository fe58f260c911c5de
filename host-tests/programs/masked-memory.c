// Masked loads and stores, gathers and scatters touch their chosen lanes and no others.
#include "check.h"

#ifdef LACKS_GuardPages
static unsigned char *end_of_memory(void) {
    static _Alignas(64) unsigned char memory[4096];
    return memory + sizeof memory / 2;
}
#else
#include <sys/mman.h>

// What follows the result faults.
static unsigned char *end_of_memory(void) {
    enum { PAGE = 1 << 16 };
    unsigned char *pages = mmap(0, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED && !mprotect(pages + PAGE, PAGE, PROT_NONE));
    return pages + PAGE;
}
#endif

static int coin(void) {
    static uint32_t state = 1;
    return (state = state * 1664525 + 1013904223) >> 30 != 0;
}

#define EACH(lane, count) _Pragma("nounroll") for (int lane = 0; lane < (count); lane++)
#define VECTOR(T, lanes) T __attribute__((ext_vector_type(lanes)))

// Only the first `reach` lanes lie before `end`. The other lanes of a gather or scatter point past it too.
// Indices are as wide as lanes, as clang 22 scales those of a scatter by their own size.
#define TEST(name, T, I, N)                                                                                \
    OPAQUE void name(unsigned char *end, int reach) {                                                      \
        T *base = (T *)end - reach, expected[N];                                                           \
        VECTOR(T, N) values, others;                                                                       \
        VECTOR(I, N) choices, indices;                                                                     \
        EACH(lane, reach) expected[lane] = base[lane] = lane + 1;                                          \
        EACH(lane, N) {                                                                                    \
            values[lane] = 50 + lane, others[lane] = 100 - lane, choices[lane] = lane < reach && coin();   \
            indices[lane] = choices[lane] ? (reach - 1 - lane) & ~1 : reach + lane;                        \
        }                                                                                                  \
        VECTOR(_Bool, N) mask = __builtin_convertvector(choices, VECTOR(_Bool, N));                        \
        VECTOR(T, N) loaded = __builtin_masked_load(mask, base, others);                                   \
        VECTOR(T, N) gathered = __builtin_masked_gather(mask, indices, base, others);                      \
        EACH(lane, N) CHECK(loaded[lane] == (choices[lane] ? lane + 1 : 100 - lane));                      \
        EACH(lane, N) CHECK(gathered[lane] == (choices[lane] ? indices[lane] + 1 : 100 - lane));           \
        __builtin_masked_store(mask, others, base);                                                        \
        EACH(lane, N) if (choices[lane]) expected[lane] = 100 - lane;                                      \
        EACH(lane, reach) CHECK(base[lane] == expected[lane]);                                             \
        /* Lanes share addresses, where the last one wins. */                                              \
        __builtin_masked_scatter(mask, indices, values, base);                                             \
        EACH(lane, N) if (choices[lane]) expected[indices[lane]] = 50 + lane;                              \
        EACH(lane, reach) CHECK(base[lane] == expected[lane]);                                             \
    }
#define SHAPES(X)                                                                                          \
    X(bytes, uint8_t, int8_t, 16) X(many_bytes, uint8_t, int8_t, 32) X(shorts, int16_t, int16_t, 8)        \
    X(odd_ints, int32_t, int32_t, 3) X(ints, int32_t, int32_t, 4) X(many_ints, int32_t, int32_t, 16)       \
    X(longs, int64_t, int64_t, 2) X(odd_longs, int64_t, int64_t, 5) X(two_floats, float, int32_t, 2)       \
    X(floats, float, int32_t, 8) X(doubles, double, int64_t, 4)
SHAPES(TEST)

int main(void) {
    unsigned char *end = end_of_memory();
#define RUN(name, T, I, N) EACH(round, 8 * (N + 1)) name(end, round / 8);
    SHAPES(RUN)
    return passed();
}
