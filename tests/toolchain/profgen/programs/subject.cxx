// Virtual calls, templates, lambdas, a static initializer and an exception.

#include <cstdio>

namespace {

volatile unsigned sink;
unsigned visits;

struct Shape {
  virtual unsigned Area(unsigned scale) const = 0;
};

template <unsigned kSides>
struct Polygon : Shape {
  unsigned Area(unsigned scale) const override {
    unsigned area = 0;
    for (unsigned i = 0; i < scale % kSides; ++i) area += sink;
    return area;
  }
};

template <typename Visitor>
void Repeat(unsigned times, Visitor visit) {
  for (unsigned i = 0; i < times; ++i) visit(i);
}

}  // namespace

extern "C" [[gnu::noinline]] unsigned Descend(const Shape* const* shapes, unsigned depth) {
  ++visits;
  if (depth == 0) return shapes[sink % 3]->Area(visits);
  unsigned sum = 0;
  Repeat(2, [&](unsigned i) { sum += Descend(shapes, depth - 1) + shapes[i]->Area(depth); });
  return sum;
}

[[gnu::noinline]] unsigned Checked(unsigned value) {
  if (value == 77) throw value;
  return value + sink;
}

struct Table {
  Table() {
    Repeat(200, [](unsigned i) { sink = Checked(i % 50) % 5; });
  }
} table;

int main() {
  const Polygon<3> triangle;
  const Polygon<4> square;
  const Polygon<7> heptagon;
  const Shape* const shapes[] = {&triangle, &square, &heptagon};
  Repeat(100, [&](unsigned i) {
    try {
      sink = (Descend(shapes, i % 5) + Checked(i)) % 11;
    } catch (unsigned) {
      sink = 1;
    }
  });
  std::printf("Descend %u\n", visits);
}
