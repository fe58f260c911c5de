// What Debian's libraries for WASI lack. There is one thread.
#include <string.h>

// Its compiler-rt is built with the stack protector.
unsigned long __stack_chk_guard = 0x600DF00D;
void __stack_chk_fail(void) { __builtin_trap(); }

void load(size_t bytes, void *cell, void *value, int order) __asm__("__atomic_load");
void load(size_t bytes, void *cell, void *value, int order) { memcpy(value, cell, bytes); }

void store(size_t bytes, void *cell, void *value, int order) __asm__("__atomic_store");
void store(size_t bytes, void *cell, void *value, int order) { memcpy(cell, value, bytes); }

_Bool swap(size_t bytes, void *cell, void *guess, void *value, int order, int other) __asm__("__atomic_compare_exchange");
_Bool swap(size_t bytes, void *cell, void *guess, void *value, int order, int other) {
    _Bool is_right = !memcmp(cell, guess, bytes);
    memcpy(is_right ? cell : guess, is_right ? value : cell, bytes);
    return is_right;
}
