// What the C programs share. Each checks itself, and prints only `passed` if all is well.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(...) ((__VA_ARGS__) ? (void)0 : fail(__LINE__, #__VA_ARGS__))
// Keeps clang from computing at compile time what the generated code should compute.
#define OPAQUE __attribute__((noinline, weak))

__attribute__((noinline, noreturn)) static void fail(int line, const char *condition) {
    fprintf(stderr, "line %d: %s\n", line, condition);
    exit(1);
}

static int passed(void) { return puts("passed") < 0; }
