// Constrained operations happen where they stand: after a change of rounding mode, and before a test of the flags.
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "check.h"

#pragma STDC FENV_ACCESS ON

typedef float Floats __attribute__((vector_size(16)));

// The same inexact expression twice, which must be neither merged nor moved.
#define BRACKET(type, expression)                                     \
    do {                                                              \
        fesetround(FE_DOWNWARD);                                      \
        type below = (expression);                                    \
        fesetround(FE_UPWARD);                                        \
        type above = (expression);                                    \
        fesetround(FE_TONEAREST);                                     \
        CHECK(below < above);                                         \
    } while (0)

// The result is unused, and the operation must happen all the same.
#define RAISES(flags, expression)                                                               \
    do {                                                                                        \
        feclearexcept(FE_ALL_EXCEPT);                                                           \
        __auto_type unused = (expression);                                                      \
        CHECK(fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_INEXACT) == (flags));   \
    } while (0)

#define TEST(name, T, suffix, epsilon, largest)                                                 \
    OPAQUE void name(T one, T three, T zero, T nan, uint64_t huge) {                            \
        T tiny = epsilon / 8, half = one / 2;                                                   \
        BRACKET(T, one + tiny);                                                                 \
        BRACKET(T, one - tiny);                                                                 \
        BRACKET(T, (one + epsilon) * (one + epsilon));                                          \
        BRACKET(T, one / three);                                                                \
        BRACKET(T, (T)1 / (T)3);                                                                \
        BRACKET(T, __builtin_sqrt##suffix(three));                                              \
        BRACKET(T, __builtin_fma##suffix(one, one, tiny));                                      \
        BRACKET(T, __builtin_rint##suffix(half));                                               \
        BRACKET(T, __builtin_nearbyint##suffix(half));                                          \
        BRACKET(long, __builtin_lrint##suffix(half));                                           \
        fesetround(FE_DOWNWARD);                                                                \
        CHECK(signbit(one - one) && signbit(zero + (T)-0.0) && !signbit((T)(huge - huge)));     \
        CHECK(!signbit((T)(uint32_t)(huge >> 63 ^ 1)) && !signbit((T)(huge >> 63 ^ 1)));        \
        CHECK((int)-half == 0 && __builtin_ceil##suffix(half) == 1);                            \
        CHECK(__builtin_round##suffix(half) == 1 && __builtin_trunc##suffix(-half) == 0);       \
        fesetround(FE_UPWARD);                                                                  \
        CHECK((uint64_t)half == 0 && __builtin_floor##suffix(half) == 0);                       \
        CHECK(__builtin_round##suffix(half - epsilon / 4) == 0);                                \
        fesetround(FE_TONEAREST);                                                               \
        RAISES(0, one + three);                                                                 \
        RAISES(FE_INEXACT, one / three);                                                        \
        RAISES(FE_DIVBYZERO, one / zero);                                                       \
        RAISES(FE_INVALID, zero / zero);                                                        \
        RAISES(FE_OVERFLOW | FE_INEXACT, largest * three);                                      \
        RAISES(FE_INVALID, __builtin_sqrt##suffix(-one));                                       \
        RAISES(FE_INVALID, nan < one);                                                          \
        RAISES(FE_INVALID, nan >= one);                                                         \
        RAISES(0, nan == one);                                                                  \
        RAISES(0, __builtin_isless(nan, one));                                                  \
        RAISES(FE_INVALID, (int)nan);                                                           \
        RAISES(0, (uint64_t)three);                                                             \
        RAISES(0, (uint32_t)three);                                                             \
        RAISES(0, (uint64_t)(three * (T)0x1p62));                                               \
        RAISES(0, (T)(huge >> 63));                                                             \
        RAISES(0, __builtin_nearbyint##suffix(half));                                           \
        RAISES(FE_INEXACT, __builtin_rint##suffix(half));                                       \
        RAISES(0, zero != 0 ? one / zero : one);                                                \
    }
TEST(test_float, float, f, FLT_EPSILON, FLT_MAX)
TEST(test_double, double, , DBL_EPSILON, DBL_MAX)
#ifndef LACKS_X87
TEST(test_long_double, long double, l, LDBL_EPSILON, LDBL_MAX)
#endif

OPAQUE void test_conversions(double third, int64_t odd, uint64_t huge) {
    BRACKET(float, (float)third);
    BRACKET(float, (float)(int32_t)odd);
    BRACKET(float, (float)(uint32_t)huge);
    BRACKET(float, (float)odd);
    BRACKET(float, (float)huge);
    BRACKET(double, (double)odd);
    BRACKET(double, (double)huge);
}

typedef float Three __attribute__((ext_vector_type(3)));

OPAQUE void test_vectors(const Floats *ones, const Floats *threes, const Three *short_ones) {
    Floats one = *ones, three = *threes;
    Three short_one = *short_ones;
    BRACKET(float, (one / three)[3]);
    // A lane that only pads the register must not divide zero by zero.
    RAISES(0, short_one / short_one);
}

int main(void) {
    test_float(1, 3, 0, NAN, -1);
    test_double(1, 3, 0, NAN, -1);
#ifndef LACKS_X87
    test_long_double(1, 3, 0, NAN, -1);
#endif
    test_conversions(0x1.5555555555555p-2, 0x1000000040000001, -1);
    test_vectors(&(Floats){1, 1, 1, 1}, &(Floats){3, 3, 3, 3}, (const Three *)&(Floats){1, 1, 1, 0});
    return passed();
}
