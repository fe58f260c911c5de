// Races the updates that `tests/platforms/atomics.rs` writes in IR.
//
// Each update reports the value that it found and the one that it should have left. If all were atomic, these chain
// from the first value to the last, so the differences of their hashes add up to the difference of those two.
#include "check.h"
#include "threads.h"

typedef struct { _Alignas(16) uint64_t words[2]; } Value;
typedef void Update(void *cell, const Value *random, Value *found, Value *left);
// Most operations soon reach a fixed point, so they alternate with an exchange.
extern const struct Case { const char *name; Update *update, *exchange; int bytes; } cases[];

// Neighbours share a word, so that a narrow update must keep what another thread does to the rest of it.
enum { CELLS = 2, GUARD = 0xA5 };
// It takes many rounds for threads to collide, and few to check the arithmetic.
#ifdef LACKS_Threads
enum { ROUNDS = 200 };
#else
enum { ROUNDS = 4000 };
#endif
static _Alignas(64) unsigned char memory[64];
static const struct Case *current;
static uint64_t changes[THREADS][CELLS];

static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93;
    return x ^ x >> 32;
}

static uint64_t hash(const void *bytes) {
    Value value = {};
    memcpy(&value, bytes, current->bytes);
    return mix(mix(value.words[0]) + value.words[1]);
}

static unsigned char *cell(int index) { return memory + current->bytes * (index + 1); }

static void *race(void *thread) {
    uint64_t state = (uintptr_t)thread + 1, change[CELLS] = {};
    meet();
    for (int round = 0; round < ROUNDS; round++) {
        state = mix(state + round);
        // Small operands reach the cases of equality and of zero.
        Value random = {{state & 8 ? mix(state) : state >> 62, state & 8 ? mix(~state) : 0}}, found, left;
        (state & 6 ? current->update : current->exchange)(cell(state & 1), &random, &found, &left);
        change[state & 1] += hash(&left) - hash(&found);
    }
    memcpy(changes[(uintptr_t)thread], change, sizeof change);
    return 0;
}

int main(void) {
    for (current = cases; current->name; current++) {
        memset(memory, GUARD, sizeof memory);
        memset(cell(0), 0, CELLS * current->bytes);
        uint64_t first = hash(cell(0));
        in_parallel(race);
        int is_right = 1;
        for (int index = 0; index < CELLS; index++)
            is_right &= changes[0][index] + changes[1][index] == hash(cell(index)) - first;
        for (unsigned char *byte = memory; byte < memory + sizeof memory; byte++)
            is_right &= (byte >= cell(0) && byte < cell(CELLS)) || *byte == GUARD;
        if (!is_right) fail(__LINE__, current->name);
    }
    return current == cases || passed();
}
