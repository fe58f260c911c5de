namespace outer {
namespace {
int hidden = 3;
}

struct Base {
  long own = 11;
  virtual long get() { return own; }
};
struct Left : virtual Base {
  short left = 12;
  bool flag : 1;
};
struct Whole : Left {
  static const int LIMIT = 9;
  static int made;
  int first = 13, second = 14;
  long get() override { return second + hidden++; }
};
int Whole::made = 15;

template <typename T> __attribute__((noinline)) T pick(Whole &whole, T Whole::*member, long (Whole::*method)()) {
  static volatile int picks = 20;
  picks = picks + 1; // in pick
  return (whole.*method)() + whole.*member + Whole::LIMIT;
}
} // namespace outer

int main(int count, char **) {
  outer::Whole whole;
  whole.flag = true;
  auto member = count ? &outer::Whole::second : &outer::Whole::first;
  return pick(whole, member, &outer::Whole::get) != 40;
}
