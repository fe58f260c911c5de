// Each thread has its own copy of a variable, in every access model, from its initial value.
#include "check.h"
#include "threads.h"

#define MODEL(name) _Thread_local __attribute__((tls_model(name)))
MODEL("global-dynamic") int general = 10;
MODEL("local-dynamic") static long long local = 20;
MODEL("initial-exec") short initial = 30;
MODEL("local-exec") char fixed = 40;
_Thread_local _Alignas(64) double aligned[3] = {1, 2, 3};
// Puts offsets past what a short immediate holds.
_Thread_local int zeroed[20000];
_Thread_local int *pointer = (int *)8;
static int *addresses[THREADS];

// Arguments and floats stay live across whatever call finds the variable.
OPAQUE double step(int by, double scale, int index) {
    general += by, local += 2 * by, initial += 3 * by, fixed += by, zeroed[index] += by;
    return aligned[2] += scale * by;
}

static void check_copy(int by) {
    CHECK(general == 10 + by && local == 20 + 2 * by && initial == 30 + 3 * by && fixed == 40 + by);
    CHECK(zeroed[19999] == by && zeroed[0] == 0 && aligned[1] == 2 && aligned[2] == 3 + 0.5 * by);
}

static void *work(void *thread) {
    int by = (intptr_t)thread + 1;
    double *volatile address = aligned;
    CHECK((uintptr_t)address % 64 == 0 && pointer == (int *)8);
    addresses[by - 1] = pointer = &general;
    check_copy(0);
    meet();
    CHECK(step(by, 0.5, 19999) == 3 + 0.5 * by);
    meet();
    check_copy(by);
    CHECK(*pointer == 10 + by);
    return 0;
}

int main(void) {
    step(7, 0.5, 19999);
#ifndef LACKS_Threads
    in_parallel(work);
    CHECK(addresses[0] != addresses[1] && addresses[0] != &general);
#endif
    check_copy(7);
    return passed();
}
