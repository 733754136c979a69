#include "fdr/handlers.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fdr/clock.h"
#include "fdr/processor.h"
#include "fdr/thread_log.h"

namespace profvet::fdr {
namespace {

enum class Phase : uint8_t { kIdle, kInEvent, kEnded };

struct ThreadState {
  ThreadLog log;
  // Null while events must take the slow path: no generation yet, no rseq, or an injected clock.
  const volatile uint32_t* cpu_word = nullptr;
  std::atomic<Phase> phase = Phase::kIdle;  // Atomic for this thread's signal handlers.
  ThreadIdentity identity;
  int destructor_rounds = 0;
};

constinit Recorder process_recorder;
pthread_key_t thread_exit_key;
[[gnu::tls_model("initial-exec")]] constinit thread_local ThreadState this_thread;

Phase CurrentPhase() { return this_thread.phase.load(std::memory_order_relaxed); }

void SetPhase(Phase phase) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  this_thread.phase.store(phase, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

// Other destructors may be instrumented and run after this one, so it asks for every round.
void OnThreadExit(void* marker) {
  SetPhase(Phase::kInEvent);
  this_thread.log.Leave();
  const bool last = ++this_thread.destructor_rounds == PTHREAD_DESTRUCTOR_ITERATIONS;
  if (!last) pthread_setspecific(thread_exit_key, marker);
  SetPhase(last ? Phase::kEnded : Phase::kIdle);
}

bool JoinOpenGeneration() {
  if (this_thread.identity.thread == 0) {
    this_thread.identity = {.process = static_cast<uint32_t>(getpid()),
                            .thread = static_cast<uint32_t>(syscall(SYS_gettid))};
    pthread_setspecific(thread_exit_key, &this_thread);
  }
  const bool open = this_thread.log.Follow(process_recorder, this_thread.identity);
  const bool uses_tsc = open && this_thread.log.ring().settings().clock == nullptr;
  this_thread.cpu_word = uses_tsc ? CpuNumberWord() : nullptr;
  return open;
}

Stamp Now() {
  Stamp now;
  if (const profvet_fdr_clock clock = this_thread.log.ring().settings().clock) {
    now.tsc = clock(&now.cpu);
  } else {
    now.cpu = this_thread.cpu_word != nullptr ? *this_thread.cpu_word : sched_getcpu();
    now.tsc = ReadTsc();
  }
  return now;
}

template <typename Write>
void RecordEvent(Write write) {
  const int program_errno = errno;
  if (const Phase phase = CurrentPhase(); phase != Phase::kIdle) {
    process_recorder.CountDrop(phase == Phase::kEnded ? wire::kThreadEnded : wire::kReentry);
  } else {
    SetPhase(Phase::kInEvent);
    if (JoinOpenGeneration()) write(this_thread.log, Now());
    SetPhase(Phase::kIdle);
  }
  errno = program_errno;
}

PROFVET_FROM_SLED void HandleFunctionSlowly(uint32_t id, wire::FunctionKind kind) {
  RecordEvent([&](ThreadLog& log, Stamp now) { log.Function(now, kind, id); });
}

}  // namespace

Recorder& ProcessRecorder() { return process_recorder; }

void WatchThreadExits() { pthread_key_create(&thread_exit_key, OnThreadExit); }

void ForgetThreadIdentity() { this_thread.identity = {}; }

void HandleFunction(int32_t id, int sled_kind) {
  const auto kind = static_cast<wire::FunctionKind>(sled_kind);
  if (CurrentPhase() == Phase::kIdle) [[likely]] {
    SetPhase(Phase::kInEvent);
    const volatile uint32_t* cpu = this_thread.cpu_word;
    const bool done = cpu != nullptr && this_thread.log.TryFunction(
                                            {ReadTsc(), static_cast<uint16_t>(*cpu)}, kind, id);
    SetPhase(Phase::kIdle);
    if (done) [[likely]] {
      return;
    }
  }
  HandleFunctionSlowly(id, kind);
}

PROFVET_FROM_SLED void HandleEntryWithArgument(int32_t id, int /*kind*/, uint64_t argument) {
  RecordEvent([&](ThreadLog& log, Stamp now) { log.EntryWithArgument(now, id, argument); });
}

PROFVET_FROM_SLED void HandleCustomEvent(void* data, size_t size) {
  RecordEvent([&](ThreadLog& log, Stamp now) { log.CustomEvent(now, data, size); });
}

PROFVET_FROM_SLED void HandleTypedEvent(size_t type, const void* data, size_t size) {
  RecordEvent([&](ThreadLog& log, Stamp now) { log.TypedEvent(now, type, data, size); });
}

}  // namespace profvet::fdr
