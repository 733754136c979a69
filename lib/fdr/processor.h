// What the recorder does differently on x86-64 and on aarch64. sleds.cc has the rest.

#ifndef PROFVET_FDR_PROCESSOR_H_
#define PROFVET_FDR_PROCESSOR_H_

#include <stdint.h>

#if defined(__x86_64__)

#include <cpuid.h>

// Event sleds do not align the stack, and neither do some releases' function trampolines.
#define PROFVET_FROM_SLED [[gnu::force_align_arg_pointer, gnu::noinline]]

namespace profvet::fdr {

inline uint64_t ReadTsc() { return __builtin_ia32_rdtsc(); }

// Whether the TSC runs at one rate, even while the processor sleeps.
inline bool TscIsInvariant() {
  constexpr unsigned kPowerManagementLeaf = 0x80000007;
  constexpr unsigned kInvariantTsc = 1U << 8;
  unsigned unused = 0;
  unsigned features = 0;
  __get_cpuid(kPowerManagementLeaf, &unused, &unused, &unused, &features);
  return (features & kInvariantTsc) != 0;
}

// Code around an event sled expects every register to survive, and XRay's trampoline does not save
// all the vector registers that memcpy uses.
inline void CopyPayload(char* to, const void* from, uint64_t size) {
  asm volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

}  // namespace profvet::fdr

#else

#define PROFVET_FROM_SLED [[gnu::noinline]]

namespace profvet::fdr {

// The generic timer stands for the TSC. Without the barrier, the processor may read it early, and
// so give an event a time before that of the one that it follows.
inline uint64_t ReadTsc() {
  uint64_t ticks = 0;
  asm volatile("isb\n mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
}

inline bool TscIsInvariant() { return true; }

inline void CopyPayload(char* to, const void* from, uint64_t size) {
  __builtin_memcpy(to, from, size);
}

}  // namespace profvet::fdr

#endif

#endif  // PROFVET_FDR_PROCESSOR_H_
