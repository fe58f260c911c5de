// Compresses made-up prose quickly and thoroughly, and decompresses it.
#include <lz4.h>
#include <lz4hc.h>

#include "prose.h"

enum { BYTES = 1 << 18 };
static char text[BYTES], packed[2 * BYTES], unpacked[BYTES];

int main(int argc, char **argv) {
  write_prose((unsigned char *)text, BYTES);
  for (int round = 0; round < 4 * atoi(argv[1]); round++) {
    int bytes = round % 4 ? LZ4_compress_default(text, packed, BYTES, sizeof packed)
                          : LZ4_compress_HC(text, packed, BYTES, sizeof packed, 4);
    if (LZ4_decompress_safe(packed, unpacked, bytes, BYTES) != BYTES || memcmp(text, unpacked, BYTES)) return 1;
    printf("%d\n", bytes);
  }
}
