// What the firmware must survive. The packet's first byte chooses.

static __attribute__((noinline)) long descend(volatile const char *packet) { return *packet ? descend(packet) * 3 + 1 : 0; }

__attribute__((section("filter"))) long misbehave(volatile const char *packet, unsigned long length) {
  switch (packet[0]) {
  case 1: return packet[length];
  case 2: for (;;) packet[0];
  case 3: return descend(packet);
  default: return 42;
  }
}
