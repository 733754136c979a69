#include "fdr/clock.h"

#include <stddef.h>
#include <time.h>

#include "format/xray.h"

// From glibc 2.35 on. Weak, so that the archive also links with a libc that lacks them.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] extern const ptrdiff_t __rseq_offset;
[[gnu::weak, gnu::visibility("default")]] extern const unsigned int __rseq_size;
}
// NOLINTEND(bugprone-reserved-identifier)

namespace profvet::fdr {
namespace {

constexpr uint64_t kNanosecondsPerSecond = 1'000'000'000;

struct ClockPair {
  uint64_t tsc = 0;
  uint64_t nanoseconds = 0;
};

// Keeps the tightest of several tries, because any one of them may be preempted.
ClockPair ReadBothClocks() {
  ClockPair best;
  uint64_t narrowest = UINT64_MAX;
  for (int attempt = 0; attempt < 16; ++attempt) {
    timespec now{};
    const uint64_t before = ReadTsc();
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    const uint64_t width = ReadTsc() - before;
    if (width >= narrowest) continue;
    narrowest = width;
    best = {before + width / 2, now.tv_sec * kNanosecondsPerSecond + now.tv_nsec};
  }
  return best;
}

}  // namespace

uint64_t TscTicksPerSecond() {
  static uint64_t rate = 0;
  if (rate != 0) return rate;
  const ClockPair start = ReadBothClocks();
  ClockPair end = start;
  while (end.nanoseconds - start.nanoseconds < 2'000'000) {
    const timespec pause = {.tv_nsec = 1'000'000};
    nanosleep(&pause, nullptr);
    end = ReadBothClocks();
  }
  rate = static_cast<double>(end.tsc - start.tsc) * kNanosecondsPerSecond /
         static_cast<double>(end.nanoseconds - start.nanoseconds);
  return rate;
}

uint32_t TscFlags() {
  return TscIsInvariant() ? format::xray::kConstantTsc | format::xray::kNonstopTsc : 0;
}

const volatile uint32_t* CpuNumberWord() {
  if (&__rseq_size == nullptr || __rseq_size == 0) return nullptr;
  // struct rseq starts with cpu_id_start and cpu_id. The latter is negative if not registered.
  const auto* words = reinterpret_cast<const volatile uint32_t*>(
      static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset);
  return static_cast<int32_t>(words[1]) >= 0 ? &words[1] : nullptr;
}

}  // namespace profvet::fdr
