/* One indirect call and one memory operation, each taking `values` different values in turn. */

#include <string.h>

static volatile int sink;

#define EIGHT(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TARGETS(X) EIGHT(X, 1) EIGHT(X, 2) EIGHT(X, 3) EIGHT(X, 4)
#define DEFINE(n) \
  static void target##n(void) { sink = n; }
#define LIST(n) target##n,

TARGETS(DEFINE)
static void (*volatile targets[])(void) = {TARGETS(LIST)};

void call_targets(unsigned values, unsigned times) {
  while (times-- > 0) targets[times & (values - 1)]();
}

void fill_sizes(unsigned values, unsigned times) {
  static char bytes[256];
  while (times-- > 0) {
    memset(bytes, 0, (times & (values - 1)) * 7 + 1);
    sink = bytes[sink & 1];
  }
}
