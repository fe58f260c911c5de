// Transforms a signal there and back, at a length with every small radix.
#include <kiss_fft.h>

#include "prose.h"

enum { POINTS = 4 * 4 * 2 * 3 * 5 * 7 };
static kiss_fft_cpx samples[POINTS], spectrum[POINTS], again[POINTS];

int main(int argc, char **argv) {
  kiss_fft_cfg forward = kiss_fft_alloc(POINTS, 0, 0, 0), backward = kiss_fft_alloc(POINTS, 1, 0, 0);
  for (int round = 0; round < atoi(argv[1]); round++) {
    for (int point = 0; point < POINTS; point++) samples[point].r = mix(point + round) % 100;
    for (int repeat = 0; repeat < 30; repeat++) {
      kiss_fft(forward, samples, spectrum);
      kiss_fft(backward, spectrum, again);
    }
    printf("%.0f\n", again[round].r / POINTS + 1);
  }
}
