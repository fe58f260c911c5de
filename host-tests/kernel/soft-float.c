// A runtime with the soft-float ABI, made from the platform's own. Each routine has `soft_` before its name.
#define _GNU_SOURCE
#include <math.h>
#include <stdint.h>

typedef _Float16 hf;
typedef float sf;
typedef double df;
typedef uint16_t hf_bits;
typedef uint32_t sf_bits, unsi;
typedef uint64_t df_bits, undi;
typedef unsigned __int128 tf_bits, unti;
typedef int32_t si;
typedef int64_t di;
typedef __int128 ti;
#ifdef __x86_64__
typedef __float128 tf;
#define QUAD f128
#else
typedef long double tf;
#define QUAD l
#endif

#define IN(T, bits) __builtin_bit_cast(T, bits)
#define OUT(T, value) __builtin_bit_cast(T##_bits, (T)(value))

#define BINARY(T, name, operator) \
    T##_bits soft___##name##T##3(T##_bits a, T##_bits b) { return OUT(T, IN(T, a) operator IN(T, b)); }
#define COMPARE(T, name, unordered) \
    long soft___##name##T##2(T##_bits a, T##_bits b) { \
        return isunordered(IN(T, a), IN(T, b)) ? unordered : (IN(T, a) > IN(T, b)) - (IN(T, a) < IN(T, b)); \
    }
#define INTEGER(T, I) \
    I soft___fix##T##I(T##_bits a) { return IN(T, a); } \
    un##I soft___fixuns##T##I(T##_bits a) { return IN(T, a); } \
    T##_bits soft___float##I##T(I a) { return OUT(T, a); } \
    T##_bits soft___floatun##I##T(un##I a) { return OUT(T, a); }
#define RESIZE(N, W) \
    W##_bits soft___extend##N##W##2(N##_bits a) { return OUT(W, IN(N, a)); } \
    N##_bits soft___trunc##W##N##2(W##_bits a) { return OUT(N, IN(W, a)); }

#define OF_ONE(T, name) T name(T); T##_bits soft_##name(T##_bits a) { return OUT(T, name(IN(T, a))); }
#define OF_TWO(T, name) T name(T, T); T##_bits soft_##name(T##_bits a, T##_bits b) { return OUT(T, name(IN(T, a), IN(T, b))); }
#define WITH(T, name, U) T name(T, U); T##_bits soft_##name(T##_bits a, U b) { return OUT(T, name(IN(T, a), b)); }
#define TO_LONG(T, name) long name(T); long soft_##name(T##_bits a) { return name(IN(T, a)); }

#define ROUTINES(T, S) \
    BINARY(T, add, +) BINARY(T, sub, -) BINARY(T, mul, *) BINARY(T, div, /) \
    COMPARE(T, eq, 1) COMPARE(T, ne, 1) COMPARE(T, lt, 1) COMPARE(T, le, 1) COMPARE(T, gt, -1) COMPARE(T, ge, -1) \
    long soft___unord##T##2(T##_bits a, T##_bits b) { return isunordered(IN(T, a), IN(T, b)); } \
    INTEGER(T, si) INTEGER(T, di) INTEGER(T, ti) RESIZE(hf, T) \
    OF_ONE(T, sqrt##S) OF_ONE(T, floor##S) OF_ONE(T, ceil##S) OF_ONE(T, trunc##S) OF_ONE(T, rint##S) \
    OF_ONE(T, nearbyint##S) OF_ONE(T, round##S) OF_ONE(T, roundeven##S) \
    OF_TWO(T, fmod##S) OF_TWO(T, fmin##S) OF_TWO(T, fmax##S) TO_LONG(T, lround##S) TO_LONG(T, lrint##S) \
    WITH(T, ldexp##S, int) WITH(T, frexp##S, int *) WITH(T, modf##S, T *) WITH(T, __powi##T##2, int) \
    T fma##S(T, T, T); \
    T##_bits soft_fma##S(T##_bits a, T##_bits b, T##_bits c) { return OUT(T, fma##S(IN(T, a), IN(T, b), IN(T, c))); }
#define EXPANDED(T, S) ROUTINES(T, S)

ROUTINES(sf, f) ROUTINES(df, ) EXPANDED(tf, QUAD)
OF_ONE(df, sin) OF_ONE(df, cos) OF_ONE(df, tan) OF_ONE(df, asin) OF_ONE(df, acos) OF_ONE(df, atan) OF_TWO(df, atan2)
OF_ONE(df, sinh) OF_ONE(df, cosh) OF_ONE(df, tanh) OF_ONE(df, exp) OF_ONE(df, exp2) OF_ONE(df, exp10) OF_TWO(df, pow)
OF_ONE(df, log) OF_ONE(df, log2) OF_ONE(df, log10)
void soft_sincos(df_bits a, df *sine, df *cosine) { sincos(IN(df, a), sine, cosine); }
RESIZE(sf, df) RESIZE(sf, tf) RESIZE(df, tf)
