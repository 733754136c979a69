/* Leaves counters of which some overflow when three runs are added, in every lane of a vector. */

#include <stdint.h>

uint64_t* __llvm_profile_begin_counters(void);
uint64_t* __llvm_profile_end_counters(void);

#define FOUR(x) x x x x

int main(int argc, char** argv) {
  FOUR(FOUR(if (argc > 5) argv++; if (argc > 6) argv--;))
  if (argc > 7) return 1;
  uint64_t place = 0;
  for (uint64_t* counter = __llvm_profile_begin_counters();
       counter != __llvm_profile_end_counters();) {
    ++place;
    *counter++ = (place % 3 + 1) << 61 | place;
  }
  return 0;
}
