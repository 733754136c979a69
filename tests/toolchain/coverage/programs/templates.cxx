// Instantiations, lambdas and inline functions that two units and two programs share.

#include "include/shared.hxx"

namespace {
struct Counter {
  explicit Counter(int start) : value(start > 0 ? start : 0) {}
  ~Counter() { CHECK(value >= 0); }
  int value;
};
}  // namespace

int Größe(int x) { return Larger(x, 2) + Larger(x, 3); }

int main(int argc, char**) {
  Counter counter(argc);
  auto twice = [](auto x) { return x > 1 ? x + x : x; };
  counter.value = twice(1) + twice(2L) + Größe(argc) + UsedByFirst(argc) + Other(argc);
  if (argc > 5) Larger('a', 'b');
  try {
    if (Larger(2.0, 1.0) > 1) throw 1;
  } catch (int) {
    return 0;
  }
  return 1;
}
