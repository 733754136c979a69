// An instrumented program: traced MODE CONFIG SCENARIO [AMOUNT].
// Only functions marked TRACED have sleds.

#include <errno.h>
#include <profvet/fdr.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <xray/xray_log_interface.h>

#include "../../runtime/programs/stack_use.h"

#define TRACED [[clang::xray_always_instrument, gnu::noinline]]
#define REQUIRE(condition) ((condition) ? (void)0 : Fail(#condition))

static const char* mode;
static const char* config;
static long amount;  // What it counts depends on the scenario.

static void Fail(const char* condition) {
  fprintf(stderr, "failed: %s\n", condition);
  _exit(3);
}

static void Start() { REQUIRE(__xray_log_init_mode(mode, config) == XRAY_LOG_INITIALIZED); }

static void Stop() {
  REQUIRE(__xray_log_finalize() == XRAY_LOG_FINALIZED);
  REQUIRE(__xray_log_flushLog() == XRAY_LOG_FLUSHED);
}

// The program's own account of what it did, to hold the log against.
template <typename Function>
static void Note(const char* kind, Function* function, const char* detail = "") {
  int id = 1;
  while (__xray_function_address(id) != reinterpret_cast<uintptr_t>(function)) ++id;
  printf("%d function-%s %d%s\n", gettid(), kind, id, detail);
}

TRACED void Leaf() { asm volatile(""); }

TRACED void Noted() {
  Note("enter", Noted);
  Note("exit", Noted);
  asm volatile("");
}

TRACED void TailCaller() {
  Note("enter", TailCaller);
  Note("tail-exit", TailCaller);
  [[clang::musttail]] return Noted();
}

[[clang::xray_log_args(1)]] TRACED void WithArgument(long argument) {
  char detail[32];
  snprintf(detail, sizeof detail, " %ld", argument);
  Note("enter-arg", WithArgument, detail);
  Note("exit", WithArgument);
}

#ifdef EVENTS
TRACED void WithEvents(unsigned size) {
  static const char kText[] = "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyz";
  Note("enter", WithEvents);
  __xray_customevent(kText, size);
  printf("%d custom-event %.*s\n", gettid(), size, kText);
  __xray_typedevent(size + 300, kText, size);
  printf("%d typed-event %u %.*s\n", gettid(), size + 300, size, kText);
  Note("exit", WithEvents);
  asm volatile("");
}
#else
static void WithEvents(unsigned) {}
#endif

TRACED void Walk(unsigned* seed, int depth) {
  Note("enter", Walk);
  for (int step = 0; step < 3; ++step) {
    const int choice = rand_r(seed) % 5;
    if (choice == 0) TailCaller();
    if (choice == 1) WithArgument(rand_r(seed));
    if (choice == 2) WithEvents(2 + rand_r(seed) % 50);
    if (choice > 2 && depth > 0) Walk(seed, depth - 1);
  }
  Note("exit", Walk);
  asm volatile("");
}

static void InThreads(int count, void* (*work)(void*)) {
  pthread_t threads[16];
  for (long i = 0; i < count; ++i) pthread_create(&threads[i], nullptr, work, (void*)i);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], nullptr);
}

static void Leaves(long count) {
  for (long i = 0; i < count; ++i) Leaf();
}

static void* Walks(void* number) {
  unsigned seed = (long)number;
  for (long i = 0; i < amount; ++i) Walk(&seed, 4);
  return nullptr;
}

static void WalkInThreads() { InThreads(3, Walks); }
static void WalkAlone() { InThreads(1, Walks); }

// Prints how many calls were made in all, and how many events were dropped.
static void Signals() {
  static volatile long handled;
  signal(SIGALRM, [](int) {
    Leaf();
    handled = handled + 1;
  });
  itimerval timer = {{0, 50}, {0, 50}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  long calls = 0;
  for (; profvet_fdr_dropped(PROFVET_FDR_REENTRY) < 20; calls += 100) Leaves(100);
  signal(SIGALRM, SIG_IGN);
  printf("%ld %lu\n", calls + handled, profvet_fdr_dropped(PROFVET_FDR_REENTRY));
}

// Each thread also logs from a destructor that runs after the logger's own.
static void ShortThreads() {
  static pthread_key_t key;
  pthread_key_create(&key, [](void*) { Leaf(); });
  for (long i = 0; i < amount; ++i) {
    InThreads(2, [](void*) -> void* {
      Leaf();
      pthread_setspecific(key, &key);
      return nullptr;
    });
  }
}

static void Fork() {
  Leaves(1);
  const pid_t child = fork();
  Leaves(child == 0 ? 500 : 20);
  int status = 0;
  if (child != 0) REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

static long busy_rounds;

static void StartBusyThreads() {
  for (int i = 0; i < 3; ++i) {
    pthread_t thread;
    pthread_create(
        &thread, nullptr,
        [](void*) -> void* {
          for (;; __atomic_add_fetch(&busy_rounds, 1, __ATOMIC_RELAXED)) Leaves(100);
        },
        nullptr);
  }
}

static void AwaitBusyThreads() {
  const long goal = __atomic_load_n(&busy_rounds, __ATOMIC_RELAXED) + 100;
  while (__atomic_load_n(&busy_rounds, __ATOMIC_RELAXED) < goal) usleep(100);
}

static void Restarts() {
  StartBusyThreads();
  for (long i = 0; AwaitBusyThreads(), i < amount; ++i) {
    Stop();
    Start();
  }
}

static void Killed() {
  StartBusyThreads();
  AwaitBusyThreads();
  WithArgument(4242);
  raise(SIGKILL);
}

static void Crash() {
  signal(SIGABRT, [](int) {
    Stop();
    _exit(0);
  });
  Leaves(3);
  abort();
}

// Writes the buffers to standard output, and tries the calls that must be refused.
static void InMemory() {
  Leaves(amount);
  REQUIRE(__xray_log_flushLog() == XRAY_LOG_NOT_FLUSHING);
  REQUIRE(__xray_log_init_mode(mode, "buffer_max=1") == XRAY_LOG_INITIALIZED);
  REQUIRE(__xray_log_finalize() == XRAY_LOG_FINALIZED);
  Leaf();
  __xray_log_process_buffers([](const char*, XRayBuffer b) { fwrite(b.Data, 1, b.Size, stdout); });
}

// Tries to flush into a folder that is not there yet.
static void Retry() {
  Leaves(3);
  __xray_log_finalize();
  REQUIRE(__xray_log_flushLog() == XRAY_LOG_NOT_FLUSHING);
  REQUIRE(system("mkdir later") == 0);
}

// For a run without standard input. Keeps a copy of the ring file.
static void ClosedInput() {
  Leaves(3);
  REQUIRE(dup(0) == -1 && system("cp xray-log.*.ring ring") == 0);
}

TRACED void Nap() {
  usleep(20'000);
  asm volatile("");
}

// Prints each CPU that it naps on, and how many nanoseconds that took at most.
static void EachCpu() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0, left = 3; cpu < CPU_SETSIZE && left > 0; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    REQUIRE(sched_setaffinity(0, sizeof one, &one) == 0);
    timespec before, after;
    clock_gettime(CLOCK_MONOTONIC_RAW, &before);
    Nap();
    clock_gettime(CLOCK_MONOTONIC_RAW, &after);
    printf("%d %ld\n", cpu,
           (after.tv_sec - before.tv_sec) * 1'000'000'000 + after.tv_nsec - before.tv_nsec);
    --left;
  }
}

// Event i is at tick i * amount, on CPU i / 3.
static uint64_t FakeClock(uint16_t* cpu) {
  static uint64_t calls;
  errno = EDOM;
  *cpu = calls / 3;
  return calls++ * amount;
}

static void WithFakeClock() {
  errno = 0;
  Leaves(3);
  REQUIRE(errno == 0);
}

// Calls the custom event trampoline with the stack in both alignments, and once with no payload.
static void Alignments() {
#ifdef __x86_64__
  asm volatile(
      "sub $128, %%rsp; call __xray_CustomEvent; sub $8, %%rsp; call __xray_CustomEvent;"
      "push %%rsi; xor %%esi, %%esi; call __xray_CustomEvent; pop %%rsi; add $136, %%rsp"
      :
      : "D"("a payload that fills most of a small buffer"), "S"(43L)
      : "memory", "cc");
#endif
}

// Prints the stack that a thread's first event takes, and the stack that a flush takes.
static void StackUse() {
  const size_t event = stack_use_of(Leaf);
  printf("%zu %zu\n", event, stack_use_of(Stop));
  fflush(stdout);
  _exit(0);
}

int main(int argc, char** argv) {
  const struct {
    const char* name;
    void (*run)();
  } scenarios[] = {{"walk", WalkInThreads},
                   {"signals", Signals},
                   {"threads", ShortThreads},
                   {"fork", Fork},
                   {"restarts", Restarts},
                   {"killed", Killed},
                   {"crash", Crash},
                   {"memory", InMemory},
                   {"retry", Retry},
                   {"cpus", EachCpu},
                   {"clock", WithFakeClock},
                   {"alignments", Alignments},
                   {"walk-alone", WalkAlone},
                   {"stack", StackUse},
                   {"closed-input", ClosedInput}};
  mode = argv[1];
  config = argv[2];
  amount = argc > 4 ? atol(argv[4]) : 0;
  if (strcmp(argv[3], "clock") == 0) profvet_fdr_set_clock(FakeClock, 1'000'000);
  REQUIRE(__xray_log_select_mode(mode) == XRAY_REGISTRATION_OK);
  Start();
  REQUIRE(__xray_patch() == SUCCESS);
  for (const auto& scenario : scenarios) {
    if (strcmp(argv[3], scenario.name) != 0) continue;
    scenario.run();
    Stop();
    return 0;
  }
  Fail("the scenario is known");
}
