// Deflates and inflates made-up prose at three levels.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

enum { BYTES = 1 << 18, WORDS = 700 };
static unsigned char text[BYTES], packed[2 * BYTES], unpacked[BYTES];

static unsigned mix(unsigned x) {
  x = (x ^ x >> 15) * 0x2c1b3c6d;
  return x ^ x >> 13;
}

int main(int argc, char **argv) {
  for (unsigned at = 0, position = 1; at < BYTES; position++) {
    // The product makes some words far more common than others.
    unsigned word = mix(position) % WORDS * (mix(~position) % WORDS) / WORDS;
    for (unsigned letter = 0; letter < 2 + word % 8 && at < BYTES; letter++) text[at++] = 'a' + mix(word * 16 + letter) % 26;
    if (at < BYTES) text[at++] = ' ';
  }
  for (int round = 0; round < atoi(argv[1]); round++) {
    uLongf packed_bytes = sizeof packed, unpacked_bytes = sizeof unpacked;
    if (compress2(packed, &packed_bytes, text, BYTES, 1 + round % 3 * 4) != Z_OK) return 1;
    if (uncompress(unpacked, &unpacked_bytes, packed, packed_bytes) != Z_OK || memcmp(text, unpacked, BYTES)) return 1;
    printf("%lu %lx\n", packed_bytes, crc32(0, packed, packed_bytes));
  }
}
