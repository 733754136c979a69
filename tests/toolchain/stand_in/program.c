// Takes different paths, call targets and copy sizes for different arguments.

#include <stdlib.h>
#include <string.h>

static char from[256], to[256];
static volatile int total;

__attribute__((noinline)) void Even(int n) { total += n > 4 && n < 50 ? n : 1; }
__attribute__((noinline)) void Odd(int n) { memcpy(to, from, n % 9); }
__attribute__((noinline)) static void Rare(int n) { total -= n; }
void Never(void) { abort(); }

static int Scale(int n, int mode) {
  if (mode) return n * 3 + total;
  return n / 7 - to[n % 256];
}

static void (*volatile const kSteps[])(int) = {Even, Odd, Rare};

int main(int argc, char** argv) {
  const int rounds = argc > 1 ? atoi(argv[1]) : 0;
  for (int i = 0; i < rounds; ++i) {
    kSteps[i % 50 == 49 ? 2 : i % 2](i);
    total += Scale(i, i % 100 != 0) + Scale(i, i % 100 == 0);
  }
  return 0;
}
