// Each kind of indirect branch, and what a kernel's C does besides: variable arguments, block copies and bit counts.
#include <setjmp.h>
#include <stdarg.h>

#include "check.h"

OPAQUE long twice(long x) { return 2 * x; }
long (*volatile callback)(long) = twice;
OPAQUE long tail(long x) { return callback(x + 1); }

OPAQUE long choose(int key, long x) {
    switch (key) {
    case 0: return twice(x) + 1;
    case 1: x = tail(x);
    case 2: return x * x;
    case 3: return callback(x) - 1;
    case 5: return x / key;
    default: return -1;
    }
}

// A leaf, whose locals a jump must not overwrite.
OPAQUE long interpret(const char *code) {
    static const void *const steps[] = {&&done, &&push, &&add};
    volatile long stack[8];
    int depth = 0;
    for (int i = 0; i < 8; i++) stack[i] = 1000;
    goto *steps[*code++];
push: stack[depth++] = *code++; goto *steps[*code++];
add: depth--, stack[depth - 1] += stack[depth]; goto *steps[*code++];
done: return stack[0] + stack[6] + stack[7];
}

OPAQUE long sum(int count, ...) {
    va_list list;
    long total = 0;
    va_start(list, count);
    while (count--) total = 2 * total + va_arg(list, long);
    va_end(list);
    return total;
}

typedef struct { uint64_t words[8]; } Block;
Block first = {{1, 3, 7, 15, 31, 63, 127, 255}}, second;
OPAQUE int ones(Block block, int index) { return __builtin_popcountll(block.words[index]); }
OPAQUE int shift(Block *to, Block *from) { *to = *from, *from = (Block){0}; return ones(*to, 6); }

extern int absent __attribute__((weak));
int squares[] = {1, 4, 9};
OPAQUE int square(long n) { return squares[n - 1]; }

static jmp_buf context;
OPAQUE void leave(void) { longjmp(context, 1); }

int main(void) {
    static const long chosen[] = {21, 484, 100, 19, -1, 2};
    for (int key = 0; key < 6; key++) CHECK(choose(key, 10) == chosen[key]);
    CHECK(interpret((const char[]){1, 20, 1, 22, 2, 0}) == 2042);
    CHECK(sum(10, 1L, 0L, 1L, 0L, 1L, 0L, 1L, 0L, 1L, 1L) == 683);
    CHECK(shift(&second, &first) == 7 && first.words[7] == 0 && second.words[7] == 255);
    CHECK(!&absent && square(3) == 9);
    if (!setjmp(context)) leave(), CHECK(0);
    return passed();
}
