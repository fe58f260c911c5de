// What atomic loads, stores and fences promise to another thread.
#include "check.h"
#include "threads.h"

enum { ROUNDS = 1 << 15, STRIDE = 256 };
static int flags[THREADS][ROUNDS];
static char has_seen[THREADS][ROUNDS];

// Each thread raises its flag and then looks at the other's. With a store left in a buffer, both could miss.
#define RAISE_AND_LOOK(name, raise, look_order)                                                 \
    static void *name(void *thread) {                                                           \
        intptr_t me = (intptr_t)thread;                                                         \
        for (int round = 0; round < ROUNDS; round++) {                                          \
            if (round % STRIDE == 0) meet();                                                    \
            int *flag = &flags[me][round];                                                      \
            raise;                                                                              \
            has_seen[me][round] = __atomic_load_n(&flags[!me][round], look_order);              \
        }                                                                                       \
        return 0;                                                                               \
    }
RAISE_AND_LOOK(by_store, __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST), __ATOMIC_SEQ_CST)
RAISE_AND_LOOK(by_exchange, __atomic_exchange_n(flag, 1, __ATOMIC_SEQ_CST), __ATOMIC_SEQ_CST)
RAISE_AND_LOOK(by_fence, (__atomic_store_n(flag, 1, __ATOMIC_RELAXED), __atomic_thread_fence(__ATOMIC_SEQ_CST)),
               __ATOMIC_RELAXED)

static void check_one_sees_the_other(void *work(void *)) {
    memset(flags, 0, sizeof flags);
    in_parallel(work);
    for (int round = 0; round < ROUNDS; round++) CHECK(has_seen[0][round] || has_seen[1][round]);
}

// Every value stored has equal bytes, so a torn load or store shows.
#define TEAR(name, bits)                                                                        \
    static void *name(void *thread) {                                                           \
        typedef struct { _Alignas(bits / 8) unsigned char bytes[bits / 8]; } Whole;             \
        static Whole shared;                                                                    \
        meet();                                                                                 \
        for (int round = 0; round < ROUNDS; round++) {                                          \
            Whole value;                                                                        \
            memset(&value, 2 * round + (intptr_t)thread, sizeof value);                         \
            __atomic_store(&shared, &value, __ATOMIC_RELAXED);                                  \
            __atomic_load(&shared, &value, __ATOMIC_RELAXED);                                   \
            CHECK(!memcmp(value.bytes, value.bytes + 1, sizeof value - 1));                     \
        }                                                                                       \
        return 0;                                                                               \
    }
TEAR(tear_16, 16)
TEAR(tear_32, 32)
TEAR(tear_64, 64)
TEAR(tear_128, 128)

static char is_locked;
static long long guarded[2];

// Plain accesses must stay inside the lock, and the spinning load inside its loop.
static void *count_under_lock(void *thread) {
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        while (__atomic_test_and_set(&is_locked, __ATOMIC_ACQUIRE))
            while (__atomic_load_n(&is_locked, __ATOMIC_RELAXED)) {}
        CHECK(guarded[0] == -guarded[1]);
        guarded[0]++, guarded[1]--;
        __atomic_clear(&is_locked, __ATOMIC_RELEASE);
    }
    return 0;
}

int main(void) {
#ifndef LACKS_StoreLoadOrder
    check_one_sees_the_other(by_store);
#endif
    check_one_sees_the_other(by_exchange);
    check_one_sees_the_other(by_fence);
    in_parallel(tear_16);
    in_parallel(tear_32);
    in_parallel(tear_64);
    in_parallel(tear_128);
    in_parallel(count_under_lock);
    CHECK(guarded[0] == THREADS * ROUNDS);
    return passed();
}
