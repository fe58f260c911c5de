// Each variable `is_N` has the value N whenever it has one, and `turn` is the same in every frame.
#define APART __attribute__((noinline))

volatile long zero, sink;

APART long make(long n) { return n + zero; }
APART void use(volatile void *place) { sink = *(volatile char *)place; }
APART long in_turn(long turn) { return turn + zero; }
APART long reassigned(long first) {
  long turn = first;
  for (int round = 0; round < 2 + zero; round++) {
    sink = in_turn(turn);
    turn = sink & 1 ? make(turn + 3) : turn * 5 + 1;
    sink = in_turn(turn);
  }
  return turn;
}

static inline long inlined(long is_1, long is_2) {
  long is_3 = is_1 + is_2;
  return make(is_3) + is_3;
}

APART long crowded(int is_21, signed char is_22, double is_23, _Bool is_true) {
  long is_1 = make(1), is_2 = make(2), is_4 = make(4), is_5 = make(5), is_6 = make(6), is_7 = make(7);
  long is_8 = make(8), is_9 = make(9), is_10 = make(10), is_11 = make(11), is_12 = make(12), is_13 = make(13);
  long is_14 = is_13 + 1, is_99 = 99;
  long long is_4294967311 = make(15) + (1LL << 32);
#ifdef __SIZEOF_INT128__
  __int128 is_36893488147419103248 = (__int128)is_2 << 64 | make(16);
#endif
  for (int round = 0; round < 2 + zero; round++) {
    if (round)
      sink = inlined(is_1, is_2) * is_4;
    sink = is_5, sink = is_6, sink = is_7, sink = is_8, sink = is_9, sink = is_10, sink = is_11, sink = is_12;
  }
#ifdef __SIZEOF_INT128__
  sink = is_36893488147419103248 * zero >> 40;
#endif
  sink = is_4294967311 * zero >> 8;
  return is_true ? is_21 + is_22 + is_14 + is_99 + (long)is_23 : is_13;
}

long realigned(long);

APART long exits(long is_30, long way) {
  long is_31 = make(31);
  if (way == 0)
    return make(is_30 + is_31);
  if (way == 1)
    return make(is_31) * 0 + realigned(41 + zero);
  return make(is_30) + is_31;
}

APART long dynamic(long is_40) {
  volatile char bytes[is_40];
  bytes[0] = 0, use(bytes);
  return is_40;
}

APART long realigned(long is_41) {
  _Alignas(128) volatile char bytes[9];
  bytes[0] = 0, use(bytes);
  return is_41;
}

APART long both(long is_42) {
  _Alignas(64) volatile char fixed[9];
  volatile char bytes[is_42];
  fixed[0] = bytes[0] = 0, use(fixed), use(bytes);
  return is_42;
}

APART long large_leaf(long is_43) {
  volatile char bytes[9000];
  bytes[is_43] = 0;
  return bytes[is_43] + is_43;
}

#ifdef __x86_64__
APART long double extended(long is_44) { return is_44; }
#else
#define extended make
#endif

long (*volatile chosen)(long) = make;

APART long everything(long is_50) {
  long total = crowded(21 + zero, 22 + zero, 23 + zero, !zero) + reassigned(zero + 1);
  for (long way = 0; way < 3 + zero; way++)
    total += exits(30 + zero, way);
  total += dynamic(40 + zero) + realigned(41 + zero) + both(42 + zero) + large_leaf(43 + zero);
  return total + (long)extended(44 + zero) + chosen(zero) + is_50;
}

int main(void) {
  sink = everything(50 + zero);
  return 0;
}
