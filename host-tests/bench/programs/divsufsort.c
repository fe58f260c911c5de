// Sorts the suffixes of made-up prose.
#include <divsufsort.h>

#include "prose.h"

enum { BYTES = 1 << 17 };
static unsigned char text[BYTES];
static saidx_t suffixes[BYTES];

int main(int argc, char **argv) {
  write_prose(text, BYTES);
  for (int round = 0; round < atoi(argv[1]); round++) {
    if (divsufsort(text, suffixes, BYTES - round)) return 1;
    printf("%x\n", digest(suffixes, sizeof suffixes));
  }
}
