// Makes instrumented calls under any XRay mode, and prints the CPU nanoseconds for each event.
//
//   calls MODE THREADS ROUNDS CONFIG        Each round is 16 events.
//
// The modes `empty` and `rdtsc` are the floor: the sled alone, and the sled with a clock.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <xray/xray_log_interface.h>

#define TRACED [[clang::xray_always_instrument, gnu::noinline]]

TRACED void Leaf() { asm volatile(""); }

TRACED void Middle() {
  Leaf();
  Leaf();
  asm volatile("");
}

TRACED void Top() {
  Middle();
  Leaf();
  Middle();
  asm volatile("");
}

static long rounds;

static double ThreadNanoseconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e9 + now.tv_nsec;
}

static void* Work(void* cost) {
  const double start = ThreadNanoseconds();
  for (long i = 0; i < rounds; ++i) Top();
  *static_cast<double*>(cost) = (ThreadNanoseconds() - start) / (16.0 * rounds);
  return nullptr;
}

static void RegisterFloor(const char* name, void (*handler)(int32_t, XRayEntryType)) {
  __xray_log_register_mode(
      name, {[](size_t, size_t, void*, size_t) { return XRAY_LOG_INITIALIZED; },
             [] { return XRAY_LOG_FINALIZED; }, handler, [] { return XRAY_LOG_FLUSHED; }});
}

int main(int argc, char** argv) {
  constexpr int kMostThreads = 64;
  const int count = argc == 5 ? atoi(argv[2]) : 0;
  if (count < 1 || count > kMostThreads) return 2;
  rounds = atol(argv[3]);
  RegisterFloor("empty", [](int32_t, XRayEntryType) {});
  RegisterFloor("rdtsc", [](int32_t, XRayEntryType) { asm volatile("rdtsc" ::: "rax", "rdx"); });
  if (__xray_log_select_mode(argv[1]) != XRAY_REGISTRATION_OK ||
      __xray_log_init_mode(argv[1], argv[4]) != XRAY_LOG_INITIALIZED || __xray_patch() != SUCCESS) {
    return 1;
  }
  pthread_t threads[kMostThreads];
  double costs[kMostThreads];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], nullptr, Work, &costs[i]);
  double total = 0;
  for (int i = 0; i < count; ++i) {
    pthread_join(threads[i], nullptr);
    total += costs[i];
  }
  printf("%.2f\n", total / count);
  __xray_log_finalize();
  return __xray_log_flushLog() == XRAY_LOG_FLUSHED ? 0 : 1;
}
