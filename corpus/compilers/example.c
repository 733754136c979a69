// A small program with something for each kind of profile: branches, long functions whose hashes
// come from MD5, indirect calls, memory operations, compound conditions and code that never runs.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int twice(int x) { return 2 * x; }
static int square(int x) { return x * x; }
static int negate(int x) { return -x; }

int (*volatile operations[])(int) = {twice, square, twice, negate, twice, square};
char buffer[600];

int is_leap_year(int year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }

int collatz_steps(int n) {
  int steps = 0;
  while (n > 1) {
    if (n % 2 == 0) {
      n /= 2;
    } else {
      n = 3 * n + 1;
    }
    if (++steps >= 1000) break;
  }
  return steps;
}

int classify(int n) {
  if (n < 0) return 0;
  switch (n % 5) {
    case 0:
      return n > 50 ? 1 : 2;
    case 1:
      return n > 20 && n < 40 ? 3 : 4;
    default:
      return n == 7 ? 5 : 6;
  }
}

void never_called(void) { puts("unreachable"); }

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? atoi(argv[1]) : 10;
  long total = 0;
  for (int i = 0; i < rounds; ++i) {
    total += operations[i % 6](i) + is_leap_year(1896 + i) + collatz_steps(i) + classify(i);
    memcpy(buffer, buffer + 300, i % 3 == 0 ? 64 : i % 2 + 4);
  }
  printf("%ld\n", total + buffer[0]);
  return 0;
}
