/* Deterministic work with branches, compound conditions, indirect calls and memory operations. */

#include <string.h>

static volatile int sink;

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TARGETS(X) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4)
#define DEFINE(n) \
  static void target##n(void) { sink = n; }
#define LIST(n) target##n,

TARGETS(DEFINE)
static void (*volatile targets[])(void) = {TARGETS(LIST)};

__attribute__((noinline)) void decide(int a, int b, int c) {
  if ((a && b) || c) sink = 1;
}

__attribute__((noinline)) void never(void) { sink = 2; }

__attribute__((noinline)) void work(unsigned i) {
  static char bytes[1000];
  targets[i % 3]();
  /* More targets than a site holds. */
  targets[(i * 7 + i / 50) % 32]();
  memset(bytes, 0, i * i % 700);
  sink = bytes[sink % 2];
  decide(i % 2, i % 3, i > 1000);
}

int main(int argc, char** argv) {
  if (argc > 1 && argv[1][0]) never();
  for (unsigned i = 0; i < 500; i++) work(i);
  return 0;
}
