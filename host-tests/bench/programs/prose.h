// Made-up input, which is the same on every platform.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static inline unsigned mix(unsigned x) {
  x = (x ^ x >> 15) * 0x2c1b3c6d;
  return x ^ x >> 13;
}

// Fills `text` with words and spaces.
static inline void write_prose(unsigned char *text, unsigned bytes) {
  enum { WORDS = 700 };
  for (unsigned at = 0, position = 1; at < bytes; position++) {
    // The product makes some words far more common than others.
    unsigned word = mix(position) % WORDS * (mix(~position) % WORDS) / WORDS;
    for (unsigned letter = 0; letter < 2 + word % 8 && at < bytes; letter++) text[at++] = 'a' + mix(word * 16 + letter) % 26;
    if (at < bytes) text[at++] = ' ';
  }
}

static inline unsigned digest(const void *memory, unsigned bytes) {
  unsigned sum = 0;
  for (unsigned at = 0; at < bytes; at += 1 + bytes / 512) sum = mix(sum + ((const unsigned char *)memory)[at]);
  return sum;
}
