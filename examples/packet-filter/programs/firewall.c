// A firewall of over 250 instructions. It gives the number of the first rule that an Ethernet frame matches, or of a queue.

typedef unsigned char u8;
typedef unsigned int u32;

#define INLINE static inline __attribute__((always_inline))
#define ADDRESS(a, b, c, d) ((u32)(a) << 24 | (b) << 16 | (c) << 8 | (d))

enum { ICMP = 1, TCP = 6, UDP = 17, SYN = 2, ACK = 16 };

INLINE u32 be16(const u8 *at) { return at[0] << 8 | at[1]; }
INLINE u32 be32(const u8 *at) { return be16(at) << 16 | be16(at + 2); }
INLINE int within(u32 address, u32 network, int bits) { return (address ^ network) >> (32 - bits) == 0; }

INLINE u32 scramble(u32 x) {
#pragma unroll
  for (int round = 0; round < 3; round++) x = (x ^ x >> 15) * 0x2C1B3C6D + (x >> 7 | x << 25);
  return x;
}

INLINE int starts(const u8 *at, const u8 *end, const char *word, int length) {
  if (end - at < length) return 0;
#pragma unroll
  for (int index = 0; index < length; index++)
    if (at[index] != word[index]) return 0;
  return 1;
}

long firewall(const u8 *frame, unsigned long length) {
  const u8 *end = frame + length, *ip = frame + 14;
  if (length < 38) return 0;
  if (be16(ip - 2) == 0x8100) ip += 4;
  if (be16(ip - 2) != 0x800 || ip[0] >> 4 != 4) return 0;
  const u8 *transport = ip + (ip[0] & 15) * 4;
  if (end - transport < 8) return 0;
  u32 source = be32(ip + 12), destination = be32(ip + 16), port = be16(transport + 2);

  if (ip[8] < 2) return 1;
  if (be16(ip + 6) & 0x1FFF) return 2;
  if (within(source, ADDRESS(127, 0, 0, 0), 8) || within(source, ADDRESS(169, 254, 0, 0), 16)) return 3;
  if (within(destination, ADDRESS(224, 0, 0, 0), 4)) return 4;
  if (ip[9] == ICMP) return transport[0] == 8 ? 5 : 0;
  if (ip[9] == UDP) {
    if (port == 53 && end - transport >= 20 && be16(transport + 12) == 1) return 6;
    return port == 5683 && within(source, ADDRESS(10, 0, 0, 0), 8) ? 7 : 0;
  }
  if (ip[9] != TCP || end - transport < 20) return 0;
  if ((transport[13] & (SYN | ACK)) == SYN && port < 1024) return 8;
  const u8 *payload = transport + (transport[12] >> 4) * 4;
  if (port == 22 && starts(payload, end, "SSH-2.0", 7)) return 9;
  if (port == 80 && starts(payload, end, "GET /", 5)) return 10;
  if (port == 443 && end - payload > 5 && payload[0] == 22 && be16(payload + 1) < 0x301) return 11;
  // The rest is spread over four queues, by its flow.
  return 100 + scramble(scramble(scramble(source) ^ destination) ^ be32(transport)) % 4;
}
