// The start of each program that `tests/platforms/signatures.rs` generates. `OWN` and `OTHER` prefix the symbols of
// this compiler's copy and of the other's.
#include <stdarg.h>

#include "check.h"

#define JOIN(a, b) a##b
#define NAME(prefix, name) JOIN(prefix, name)
#define EXPECT(condition, what) ((condition) ? (void)0 : fail(__LINE__, what))
#define WIDE(T, high, low) (T)((unsigned _BitInt(128))high << 64 | low)

typedef _BitInt(7) int7;
typedef unsigned _BitInt(37) uint37;
typedef _BitInt(100) int100;
typedef long double long_double;
#ifdef __SIZEOF_INT128__
typedef __int128 int128;
#else
typedef int64_t int128;
#endif
#ifdef __FLT16_MAX__
typedef _Float16 half;
#else
typedef float half;
#endif
#ifdef LACKS_BfloatInC
typedef float bfloat;
#else
typedef __bf16 bfloat;
#endif

#ifdef HAS_MAIN
void clang_call_all(void), dagling_call_all(void);

int main(void) {
    fputs("dagling calls clang\n", stderr);
    dagling_call_all();
    fputs("clang calls dagling\n", stderr);
    clang_call_all();
    return passed();
}
#endif
