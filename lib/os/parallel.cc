#include "os/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

#include "os/cpu_quota.h"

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

// A thread takes some 40 MiB of address space for its stack and heap before it does any work. Under
// `ulimit -v` or `-d`, too many would leave none for the data.
size_t ThreadsThatFitInMemory() {
  constexpr rlim_t kRoomForEachThread = 128 << 20;
  rlim_t room = RLIM_INFINITY;
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) room = std::min(room, limit.rlim_cur);
  }
  return room / kRoomForEachThread;
}

unsigned AllowedProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

}  // namespace

unsigned AvailableThreads() {
  const unsigned processors = AllowedProcessors();
  return std::min<uint64_t>(processors, OwnCpuQuota().value_or(processors));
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
  size_t workers = std::min<size_t>(threads, items);
  if (workers > 1) workers = std::min(workers, ThreadsThatFitInMemory());
  for (unsigned worker = 1; worker < workers; ++worker) {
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
