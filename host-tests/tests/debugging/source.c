enum colour { RED, GREEN = -2 };
struct record {
  unsigned low : 3;
  int high : 9;
  enum colour colour;
  double weights[2];
};

struct record shared = {5, -7, GREEN, {0.5, 1.5}};
volatile long sink;

__attribute__((noinline)) void observe(long value) {
  sink = value; // in observe
}

static inline __attribute__((always_inline)) long twice(long half) {
  observe(half);
  return half + sink;
}

__attribute__((noinline)) void change(int *place) { *place += sink; }

__attribute__((noinline)) long middle(int count, const char *name, double scale) {
  static volatile int calls = 41;
  int escaped = count;
  calls++; // in middle
  long total = twice(count + name[1]);
  change(&escaped);
  {
    long count = sink + 1;
    observe(count); // in the block
    total += count;
  }
  return total + count + name[0] + escaped + (long)scale;
}

int main(int count, char **arguments) {
  sink = middle(count + 6, count ? "hi" : arguments[0], count * 2.5);
  return 0;
}
