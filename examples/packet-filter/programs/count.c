// Counts packets by their first byte, and gives the count so far.

struct {
  int (*type)[2]; // An array...
  int (*max_entries)[16]; // ...of 16 values.
  unsigned *key;
  unsigned long *value;
} counts __attribute__((section(".maps")));

static void *(*const lookup)(void *map, const void *key) = (void *)1;

long count(const unsigned char *packet, unsigned long length) {
  unsigned kind = packet[0];
  unsigned long *value = lookup(&counts, &kind);
  return value ? ++*value : 0;
}
