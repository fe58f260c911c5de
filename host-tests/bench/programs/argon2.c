// Hashes a password.
#include <argon2.h>

#include "prose.h"

int main(int argc, char **argv) {
  unsigned char hash[32] = "a password";
  for (int round = 0; round < atoi(argv[1]); round++) {
    unsigned char password[sizeof hash];
    memcpy(password, hash, sizeof hash);
    if (argon2id_hash_raw(24, 256, 1, password, sizeof password, "some salt", 9, hash, sizeof hash) != ARGON2_OK) return 1;
    printf("%x\n", digest(hash, sizeof hash));
  }
}
