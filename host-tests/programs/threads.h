// Runs work in two threads at once, or twice in turn on a platform that has no threads.
enum { THREADS = 2 };

#ifdef LACKS_Threads
static void in_parallel(void *work(void *)) {
    for (intptr_t index = 0; index < THREADS; index++) work((void *)index);
}

static void meet(void) {}
#else
#include <pthread.h>
#include <sched.h>

static void in_parallel(void *work(void *)) {
    pthread_t threads[THREADS];
    for (intptr_t index = 0; index < THREADS; index++) CHECK(!pthread_create(&threads[index], 0, work, (void *)index));
    for (int index = 0; index < THREADS; index++) CHECK(!pthread_join(threads[index], 0));
}

// Waits for the other threads. It spins, so that all leave at nearly the same moment.
static void meet(void) {
    static unsigned arrivals;
    unsigned goal = (__atomic_fetch_add(&arrivals, 1, __ATOMIC_SEQ_CST) / THREADS + 1) * THREADS;
    for (unsigned spins = 1; __atomic_load_n(&arrivals, __ATOMIC_SEQ_CST) < goal; spins++)
        if (spins % 4096 == 0) sched_yield();
}
#endif
