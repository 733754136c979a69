// Calls through several vtables.

struct Shape {
  virtual int Sides() const { return 0; }
};
struct Triangle : Shape {
  int Sides() const override { return 3; }
};
struct Square : Shape {
  int Sides() const override { return 4; }
};

extern "C" __attribute__((noinline)) int work(const Shape* shape) { return shape->Sides(); }

int main() {
  const Triangle triangle;
  const Square square;
  int sides = 0;
  for (int i = 0; i < 500; ++i) {
    const Shape* volatile shape = &square;
    if (i % 5 == 0) shape = &triangle;
    sides += work(shape);
  }
  return sides == 1900 ? 0 : 1;
}
