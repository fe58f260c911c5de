// The 80-bit `long double`: its precision, its conversions, and a register stack that is left as it was found.
#include <complex.h>
#include <math.h>

#include "check.h"

long double table[] = {1 + 0x1p-63L, -0x1p16000L, 0x1p-16445L};

OPAQUE long double same(long double x) { return x; }
OPAQUE long double complex turn(long double complex z) { return __builtin_complex(-cimagl(z), creall(z)); }
OPAQUE int64_t integer(int64_t x) { return x; }

// More values are live than the eight registers hold.
OPAQUE long double crowd(long double x, int rounds) {
    long double a = x, b = x + 1, c = x + 2, d = x + 3, e = x + 4, f = x + 5, g = x + 6, h = x + 7, i = x + 8, j = x + 9;
    while (rounds--) {
        long double first = same(a);
        a = b, b = c, c = d, d = e, e = f, f = g, g = h, h = i, i = j, j = first;
    }
    return a - b + c * d - e + f * g - h + i * j;
}

int main(void) {
    long double one = same(1), fine = same(table[0]), nan = same(NAN);
    CHECK(fine > one && fine - one == 0x1p-63L && (double)fine == 1 && one + 0x1p-64L == one);
    CHECK(table[1] * table[2] == -0x1p-445L && isinf((double)table[1]) && fpclassify(table[2]) == FP_SUBNORMAL);
    CHECK(one / 3 == 0xAAAAAAAAAAAAAAABp-65L && sqrtl(same(2)) == 0xB504F333F9DE6484p-63L);
    CHECK(!(nan < one) && !(nan >= one) && nan != nan && isunordered(one, nan) && isnan(nan));
    CHECK(fabsl(-fine) == fine && copysignl(fine, same(-0.0)) == -fine && fmodl(fine, one) == 0x1p-63L);
    CHECK(floorl(-fine) == -2 && ceill(fine) == 2 && truncl(fine) == 1 && llrintl(same(2.5)) == 2);
    CHECK(fmaxl(nan, fine) == fine && fmal(fine, fine, -one) == 0x1p-62L && ldexpl(fine, integer(3)) == 8 * fine);

    CHECK((int64_t)same(integer(INT64_MAX)) == INT64_MAX && (uint64_t)same((uint64_t)integer(-1)) == UINT64_MAX);
    CHECK((int)same(-2.9L) == -2 && (short)same(-300.5) == -300 && (unsigned)same(4294967295.5L) == 4294967295u);
    CHECK(same((unsigned)integer(-1)) == 4294967295.0L && same((signed char)integer(-3)) == -3);
    CHECK((__int128)same(-0x1p100L * fine) == -((__int128)1 << 100) - ((__int128)1 << 37));
    CHECK(same((unsigned __int128)integer(3) << 100) == 0x3p100L);
    // By way of `double`, these would round twice.
    CHECK((float)same(1 + 0x1p-24L + 0x1p-60L) == 1 + 0x1p-23f);
    CHECK((_Float16)same(1 + 0x1p-11L + 0x1p-60L) == (_Float16)(1 + 0x1p-10f));
    CHECK((long double)((__float128)fine + 0x1p-100L) == fine);

    // A result that nobody takes must leave the stack too.
    for (int round = 0; round < 20; round++) same(round), turn(round);
    long double complex turned = turn(__builtin_complex(fine, 2.0L));
    CHECK(creall(turned) == -2 && cimagl(turned) == fine && crowd(0, 13) == 3 - 4 + 5 * 6 - 7 + 8 * 9 - 0 + 1 * 2);
    char text[32];
    snprintf(text, sizeof text, "%.20Lf %d", fine, 7);
    CHECK(!strcmp(text, "1.00000000000000000011 7") && strtold(text, 0) == fine);
    return passed();
}
