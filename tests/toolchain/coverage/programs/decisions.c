// Macros, skipped text, constant conditions and boolean expressions.

#define BOTH(a, b) ((a) > 0 && (b) > 0)
#define SAME(x) (x)
#define NESTED(a, b) (BOTH(a, b) || SAME(a) == 7)
#define GIVE_UP(value)        \
  do {                        \
    if (value > 1) return -1; \
  } while (0)

static int never_called(int x) { return x ? 1 : 2; }

int decide(int a, int b, int c) {
  if ((a && b) || c) return 1;
  if (BOTH(a, c)) return never_called(a);
  if (SAME(a) && (1 || b) && SAME(c)) return 3;
#if 0
  not compiled
#endif
  if (NESTED(a, b) || (!a && b > 5 &&  //
                       c < 0)) {
    return 4;
  }
  GIVE_UP(a);
  switch (a) {
    case 0:
      break;
    case 9:
      return 9;
  }
  return 0;
}

int main(int argc, char** argv) {
  (void)argv;
  decide(0, 0, 0);
  decide(1, 0, 0);
  decide(0, 1, 1);
  if (argc > 1) {
    decide(2, 0, 0);
  } else {
    for (int i = 0; i < 1500; ++i) decide(1, 1, 0);
  }
}
