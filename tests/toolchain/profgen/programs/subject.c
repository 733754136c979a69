// Recursion, tail calls, indirect calls, a jump table, inlining, an unrolled loop and a callback.
// It prints how often some functions ran.

#include <stdio.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

static volatile unsigned sink;
static unsigned leaf_calls, rare_calls, fib_calls, compare_calls;

static inline unsigned Twist(unsigned x) { return x & 4 ? x * 7 + sink : x >> 1; }
static inline unsigned Mix(unsigned x) { return Twist(x) ^ Twist(x + sink); }

APART unsigned Leaf(unsigned x) {
  ++leaf_calls;
  sink = Mix(x);
  return sink + 1;
}

APART unsigned Rare(unsigned x) {
  ++rare_calls;
  return x * sink;
}

APART unsigned Tail(unsigned x) { return Leaf(x + 3); }
APART unsigned TailOfTail(unsigned x) { return Tail(x ^ sink); }

APART unsigned Fib(unsigned n) {
  ++fib_calls;
  if (n < 2) return Leaf(n) & 1;
  const unsigned sum = Fib(n - 1) + Fib(n - 2);
  sink = sum;
  return sum;
}

APART unsigned Odd(unsigned n);
APART unsigned Even(unsigned n) { return n == 0 ? Leaf(n) : sink + Odd(n - 1); }
APART unsigned Odd(unsigned n) { return n == 0 ? Rare(n) : sink * Even(n - 1); }

unsigned (*volatile operations[])(unsigned) = {Leaf, Tail, TailOfTail, Rare};
APART unsigned Dispatch(unsigned i) { return operations[i % 4](i); }

APART unsigned Choose(unsigned i) {
  switch (i % 7) {
    case 0:
      return Rare(i) + 1;
    case 1:
      return Mix(i);
    case 2:
      return Dispatch(i) * 3;
    case 3:
      return TailOfTail(i) - 5;
    case 4:
      return Even(i % 9) + 2;
    default:
      return operations[i % 3](i) + 9;
  }
}

APART unsigned Sum(const unsigned* values, unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; ++i) sum += values[i] * 3;
  return sum;
}

static int Compare(const void* a, const void* b) {
  ++compare_calls;
  return (int)(Leaf(*(const unsigned*)a) & 0) + (int)*(const unsigned*)a - (int)*(const unsigned*)b;
}

void NeverCalled(void) { sink = Mix(sink); }

int main(void) {
  static unsigned values[100];
  for (unsigned i = 0; i < 500; ++i) {
    values[i % 100] = Choose(i) % 1000;
    if (i % 50 == 0) sink = Fib(8) + Sum(values, 90 + i % 7);
  }
  qsort(values, 40, sizeof *values, Compare);
  printf("Choose %u\nFib %u\nLeaf %u\nRare %u\n", 500, fib_calls, leaf_calls, rare_calls);
  return compare_calls == 0;
}
