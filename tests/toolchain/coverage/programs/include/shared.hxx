#include "macros.hxx"

template <typename T>
T Larger(T a, T b) {
  CHECK(a == a);
  if (a > b && sizeof(T) > 1) return a;
  return b;
}

inline int UsedByFirst(int x) { return x > 0 ? 1 : 0; }
inline int UsedBySecond(int x) { return x > 0 ? 1 : 0; }
inline int UsedByNone(int x) { return x; }
[[maybe_unused]] static int Hidden(int x) { return x; }

int Other(int x);
