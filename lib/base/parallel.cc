#include "base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

namespace profvet {

unsigned AvailableThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void ParallelFor(size_t items, unsigned threads, absl::FunctionRef<void(size_t, unsigned)> work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&](unsigned worker) {
    for (size_t item = next++; item < items; item = next++) work(item, worker);
  };
  std::vector<std::jthread> helpers;
  for (unsigned worker = 1; worker < std::min<size_t>(threads, items); ++worker) {
    helpers.emplace_back(drain, worker);
  }
  drain(0);
}

}  // namespace profvet
