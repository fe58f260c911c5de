// Encrypts, authenticates and hashes a message, and exchanges keys.
#include <monocypher.h>

#include "prose.h"

enum { BYTES = 1 << 19 };
static uint8_t text[BYTES], key[32], nonce[8], mac[16];

int main(int argc, char **argv) {
  write_prose(text, BYTES);
  for (int round = 0; round < atoi(argv[1]); round++) {
    crypto_chacha20_djb(text, text, BYTES, key, nonce, 0);
    crypto_poly1305(mac, text, BYTES, key);
    crypto_blake2b(key, sizeof key, text, BYTES);
    for (int exchange = 0; exchange < 12; exchange++) crypto_x25519_public_key(key, key);
    printf("%x %x\n", digest(key, sizeof key), digest(mac, sizeof mac));
  }
}
