// Variable arguments on the stack, behind structs that end within a word.
#include <stdarg.h>

#include "check.h"

typedef struct { char bytes[11]; } Uneven;

OPAQUE void take(int64_t a, int64_t b, int64_t c, Uneven named, ...) {
    va_list list;
    va_start(list, named);
    CHECK(named.bytes[10] == 7 && va_arg(list, int) == 4);
    for (int i = 0; i < 2; i++) CHECK(va_arg(list, Uneven).bytes[10] == 7);
    CHECK(va_arg(list, int) == 5);
    va_end(list);
}

int main(void) {
    Uneven uneven = {.bytes[10] = 7};
    take(1, 2, 3, uneven, 4, uneven, uneven, 5);
    return passed();
}
