// Signs messages, and verifies the signatures.
#include <secp256k1_preallocated.h>

#include "prose.h"

// The crate gives every name a prefix.
#define SECP(name) rustsecp256k1_v0_14_##name

int main(int argc, char **argv) {
  void *memory = malloc(SECP(context_preallocated_size)(SECP256K1_CONTEXT_NONE));
  SECP(context) *context = SECP(context_preallocated_create)(memory, SECP256K1_CONTEXT_NONE);
  unsigned char secret[32] = "a secret key", message[32] = "a message";
  SECP(pubkey) key;
  if (!SECP(ec_pubkey_create)(context, &key, secret)) return 1;
  for (int round = 0; round < atoi(argv[1]); round++) {
    for (int repeat = 0; repeat < 60; repeat++) {
      SECP(ecdsa_signature) signature;
      if (!SECP(ecdsa_sign)(context, &signature, message, secret, 0, 0)) return 1;
      if (!SECP(ecdsa_verify)(context, &signature, message, &key)) return 1;
      memcpy(message, &signature, sizeof message);
    }
    printf("%x\n", digest(message, sizeof message));
  }
}
