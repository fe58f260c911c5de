// Integer loops of signal and image code. Each comes twice: for clang to vectorize, and lane by lane to check that.
#include "check.h"

#define N 8192
static _Alignas(128) uint8_t x[3 * N], y[N], bytes[2][N];
static _Alignas(128) int16_t samples[N], gains[N], halves[2][N];

#define TWICE(name, parameters, step)                                                                                 \
    OPAQUE int vector_##name parameters {                                                                             \
        int sum = 0;                                                                                                  \
        for (int i = 0; i < N; i++) step;                                                                             \
        return sum;                                                                                                   \
    }                                                                                                                 \
    OPAQUE int scalar_##name parameters {                                                                             \
        int sum = 0;                                                                                                  \
        _Pragma("clang loop vectorize(disable)") for (int i = 0; i < N; i++) step;                                    \
        return sum;                                                                                                   \
    }

static int clamp(int number, int least, int most) { return number < least ? least : number > most ? most : number; }

TWICE(mean, (uint8_t *restrict out), out[i] = (x[i] + y[i] + 1) >> 1)
TWICE(brighten, (uint8_t *restrict out), out[i] = clamp(x[i] + y[i], 0, 255))
TWICE(luma, (uint8_t *restrict out), out[i] = (54 * x[3 * i] + 183 * x[3 * i + 1] + 19 * x[3 * i + 2]) >> 8)
TWICE(amplify, (int16_t *restrict out), out[i] = clamp(samples[i] * gains[i] >> 12, -32768, 32767))
TWICE(expose, (uint8_t *restrict out), out[i] = clamp(samples[i] * gains[i] >> 20, 0, 255))
TWICE(quantize, (uint8_t *restrict out), out[i] = clamp(samples[i] * gains[i] >> 20, -128, 127))
TWICE(sharpen, (uint8_t *restrict out), out[i] = clamp(3 * x[i] - 2 * y[i], 0, 255))
TWICE(rectify, (int16_t *restrict out), out[i] = clamp(samples[i] * gains[i] >> 12, 0, 65535))
TWICE(distance, (void), sum += abs(x[i] - y[i]))
TWICE(correlation, (void), sum += (int8_t)x[i] * (int8_t)y[i])

// Its pointers step, in place of an index.
OPAQUE void copy_string(char *to, const char *from) {
    while ((*to++ = *from++)) {}
}

#define AGREE(name, out) (vector_##name(out[0]), scalar_##name(out[1]), !memcmp(out[0], out[1], sizeof out[0]))

int main(void) {
    uint32_t state = 7;
    for (int i = 0; i < 3 * N; i++) {
        state = state * 69069 + 1;
        x[i] = state >> 24, y[i % N] = state >> 13, samples[i % N] = state >> 15, gains[i % N] = state >> 7;
    }
    CHECK(AGREE(mean, bytes) && AGREE(brighten, bytes) && AGREE(luma, bytes) && AGREE(amplify, halves));
    CHECK(AGREE(expose, bytes) && AGREE(quantize, bytes) && AGREE(sharpen, bytes) && AGREE(rectify, halves));
    CHECK(vector_distance() == scalar_distance() && vector_correlation() == scalar_correlation());
    copy_string((char *)y, "signal");
    CHECK(!strcmp((char *)y, "signal"));
    return passed();
}
