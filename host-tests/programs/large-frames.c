// Frames past each range of immediates, with locals, spills and stack arguments at both ends.
#include "check.h"
#ifndef LACKS_Threads
#include <pthread.h>
#endif

typedef int64_t Word;
#define TEN Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j

OPAQUE Word weigh(TEN) { return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i + 10 * j; }

OPAQUE void fill(void *place, size_t alignment, int byte, size_t bytes) {
    CHECK((uintptr_t)place % alignment == 0);
    memset(place, byte, bytes);
}

OPAQUE int read_byte(const void *place, size_t offset) { return ((const char *)place)[offset]; }

#define FRAME(name, bytes, alignment, extra)                                                   \
    OPAQUE Word name(size_t length, TEN) {                                                     \
        Word before[2];                                                                        \
        _Alignas(alignment) union { char narrow[bytes]; Word wide[(bytes) / 8]; } large;       \
        double after[2];                                                                       \
        char other[extra];                                                                     \
        fill(before, 8, 1, sizeof before);                                                     \
        fill(after, 8, 0, sizeof after);                                                       \
        fill(&large, alignment, 2, bytes);                                                     \
        fill(other, 1, 3, sizeof other);                                                       \
        large.narrow[(bytes) - 1] = j;                                                         \
        large.wide[(bytes) / 8 - 2] = i;                                                       \
        CHECK(read_byte(&large, (bytes) - 1) == 10 && read_byte(&large, (bytes) - 16) == 9);   \
        CHECK(large.narrow[0] == 2 && large.narrow[(bytes) - 3] == 2);                         \
        CHECK(large.wide[(bytes) / 16] == 0x0202020202020202 && other[sizeof other - 1] == 3); \
        CHECK(before[1] == 0x0101010101010101 && after[0] == 0 && after[1] == 0);              \
        return weigh(j, i, h, g, f, e, d, c, b, a) + weigh(a, b, c, d, e, f, g, h, i, j);      \
    }

#define FRAMES(name, bytes)                      \
    FRAME(name##_plain, bytes, 8, 1)             \
    FRAME(name##_realigned, bytes, 256, 1)       \
    FRAME(name##_dynamic, bytes, 8, length)      \
    FRAME(name##_both, bytes, 256, length)       \
    static void name(void) {                     \
        CHECK(name##_plain(ARGUMENTS) == 605);   \
        CHECK(name##_realigned(ARGUMENTS) == 605); \
        CHECK(name##_dynamic(ARGUMENTS) == 605); \
        CHECK(name##_both(ARGUMENTS) == 605);    \
    }
#define ARGUMENTS 5001, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10

FRAMES(near_4_kib, 4048)
FRAMES(past_4_kib, 4096 + 304)
FRAMES(past_32_kib, 32768 + 304)

#ifndef LACKS_Threads
FRAMES(past_16_mib, (16 << 20) + 4096 + 304)

static void *on_large_stack(void *unused) {
    past_16_mib();
    return unused;
}
#endif

int main(void) {
    near_4_kib();
    past_4_kib();
    past_32_kib();
#ifndef LACKS_Threads
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 32 << 20) == 0);
    CHECK(pthread_create(&thread, &attributes, on_large_stack, NULL) == 0 && pthread_join(thread, NULL) == 0);
#endif
    return passed();
}
