#include "os/parallel.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace profvet {
namespace {

// A new thread may be queued behind its busy parent for milliseconds while another processor idles,
// which is much of a short merge. This moves it, and leaves it free to run anywhere afterwards.
void MoveOffThisProcessor(std::jthread& thread) {
  cpu_set_t allowed;
  const int here = sched_getcpu();
  if (here < 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(here, &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof others, &others);
  pthread_setaffinity_np(thread.native_handle(), sizeof allowed, &allowed);
}

}  // namespace

unsigned AvailableThreads() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

void ParallelFor(size_t items, unsigned threads, absl::FunctionRef<void(size_t, unsigned)> work) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr first_failure;
  const auto drain = [&](unsigned worker) {
    try {
      for (size_t item = next++; item < items; item = next++) work(item, worker);
    } catch (...) {
      next = items;
      if (!failed.exchange(true)) first_failure = std::current_exception();
    }
  };
  std::vector<std::jthread> helpers;
  for (unsigned worker = 1; worker < std::min<size_t>(threads, items); ++worker) {
    try {
      MoveOffThisProcessor(helpers.emplace_back(drain, worker));
    } catch (const std::system_error&) {
      break;
    }
  }
  drain(0);
  helpers.clear();
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace profvet
