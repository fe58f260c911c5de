// Deflates and inflates made-up prose at three levels.
#include <zlib.h>

#include "prose.h"

enum { BYTES = 1 << 18 };
static unsigned char text[BYTES], packed[2 * BYTES], unpacked[BYTES];

int main(int argc, char **argv) {
  write_prose(text, BYTES);
  for (int round = 0; round < atoi(argv[1]); round++) {
    uLongf packed_bytes = sizeof packed, unpacked_bytes = sizeof unpacked;
    if (compress2(packed, &packed_bytes, text, BYTES, 1 + round % 3 * 4) != Z_OK) return 1;
    if (uncompress(unpacked, &unpacked_bytes, packed, packed_bytes) != Z_OK || memcmp(text, unpacked, BYTES)) return 1;
    printf("%lu %lx\n", packed_bytes, crc32(0, packed, packed_bytes));
  }
}
