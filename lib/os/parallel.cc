#include "os/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <exception>
#include <functional>
#include <iterator>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "os/cpu_quota.h"
#include "os/keep_threads.h"

namespace profvet {
namespace {

// A new or woken thread may be queued behind its busy parent for milliseconds while another
// processor idles, which is much of a short merge. This moves it, and leaves it free to run
// anywhere afterwards.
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

// A thread that does one job after another.
class HelperThread {
 public:
  ~HelperThread() {
    Set([this] { ending_ = true; });
  }

  void Start(std::function<void()> job) {
    Set([&] { job_ = std::move(job); });
    MoveOffThisProcessor(thread_);
  }

  void WaitUntilDone() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !job_; });
  }

 private:
  void Set(absl::FunctionRef<void()> change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_one();
  }

  bool WaitForJob() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return job_ || ending_; });
    return job_ != nullptr;
  }

  // A sleeping helper takes no signal, so that blocking one in the working thread puts it off.
  void Serve() {
    sigset_t all;
    sigset_t usual;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &usual);
    while (WaitForJob()) {
      pthread_sigmask(SIG_SETMASK, &usual, nullptr);
      job_();
      pthread_sigmask(SIG_BLOCK, &all, nullptr);
      Set([this] { job_ = nullptr; });
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;
  bool ending_ = false;
  std::jthread thread_{[this] { Serve(); }};
};

using HelperThreads = std::vector<std::unique_ptr<HelperThread>>;

struct KeptThreads {
  size_t keepers = 0;
  HelperThreads idle;
};
// A plain pointer, because a thread's first use of an object with a destructor allocates.
thread_local KeptThreads* kept_threads = nullptr;

std::unique_ptr<HelperThread> TakeHelperThread() {
  if (kept_threads == nullptr || kept_threads->idle.empty())
    return std::make_unique<HelperThread>();
  std::unique_ptr<HelperThread> helper = std::move(kept_threads->idle.back());
  kept_threads->idle.pop_back();
  return helper;
}

}  // namespace

KeepThreads::KeepThreads() {
  if (kept_threads == nullptr) kept_threads = new KeptThreads;
  ++kept_threads->keepers;
}

KeepThreads::~KeepThreads() {
  if (--kept_threads->keepers == 0) delete std::exchange(kept_threads, nullptr);
}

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
  HelperThreads helpers;
  size_t workers = std::min<size_t>(threads, items);
  if (workers > 1) workers = std::min(workers, ThreadsThatFitInMemory());
  for (unsigned worker = 1; worker < workers; ++worker) {
    try {
      helpers.emplace_back(TakeHelperThread())->Start([&drain, worker] { drain(worker); });
    } catch (const std::system_error&) {
      break;
    }
  }
  drain(0);
  for (const auto& helper : helpers) helper->WaitUntilDone();
  if (kept_threads != nullptr) std::ranges::move(helpers, std::back_inserter(kept_threads->idle));
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace profvet
