// Compresses and decompresses made-up prose.
#include <bzlib.h>

#include "prose.h"

enum { BYTES = 1 << 16 };
static char text[BYTES], packed[2 * BYTES], unpacked[BYTES];

int main(int argc, char **argv) {
  write_prose((unsigned char *)text, BYTES);
  for (int round = 0; round < atoi(argv[1]); round++) {
    unsigned packed_bytes = sizeof packed, unpacked_bytes = sizeof unpacked;
    if (BZ2_bzBuffToBuffCompress(packed, &packed_bytes, text, BYTES, 1, 0, 0) != BZ_OK) return 1;
    if (BZ2_bzBuffToBuffDecompress(unpacked, &unpacked_bytes, packed, packed_bytes, 0, 0) != BZ_OK) return 1;
    if (memcmp(text, unpacked, BYTES)) return 1;
    printf("%u %x\n", packed_bytes, digest(packed, packed_bytes));
  }
}
