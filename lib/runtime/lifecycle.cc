// A module writes at the moment the stock runtime does, from an atexit handler, so that a
// destructor that crashes costs no more than it would there. What is counted after that is added
// once the module's destructors have run, and once more when those of all modules have.

#include "runtime/lifecycle.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/continuous.h"
#include "runtime/core/tally.h"
#include "runtime/delivery.h"
#include "runtime/event_log.h"
#include "runtime/guards.h"
#include "runtime/hooks.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"
#include "runtime/siblings.h"

namespace profvet::runtime {
namespace {

constinit Tally tally;
bool started = false;
bool writes_at_exit = false;
bool wrote_at_exit = false;
bool dumped = false;
bool last_write_failed = false;
bool finalized = false;  // The module's destructors have run.
bool released = false;   // It is about to be unmapped.
bool fork_holds_lock = false;

void BeforeFork();
void AfterForkInParent();
void AfterForkInChild();

// Whether there is a profile to look after. Needs the lock.
bool Start() {
  const Self& self = ThisModule();
  if (started) return self.has_profile() && !released;
  started = true;
  if (!self.version_matches) {
    Say("error", "no profile is written: the objects were not compiled for raw version ",
        uint64_t{profvet_raw_version}, "; link with `profvet flags runtime --compiler CC`");
  }
  if (!self.has_profile()) return false;
  if (const char* limit = getenv("LLVM_VP_MAX_NUM_VALS_PER_SITE")) {
    value_store.SetLimit(static_cast<uint32_t>(strtoul(limit, nullptr, 10)));
  }
  tally.Start(self.module, value_store);
  pthread_atfork(BeforeFork, AfterForkInParent, AfterForkInChild);
  StartLog();
  LogLoad(format::EventKind::kLoad);
  return true;
}

bool Write(bool then_map) {
  if (!HasPattern() && !HasFileObject()) {
    Say("error", "cannot write the profile before __llvm_profile_initialize_file is called");
    return false;
  }
  // Until the exit, the buffer functions must see all counts. A cleared timestamp would be set
  // again.
  const bool may_clear = wrote_at_exit && IsSingleThreaded() && !ThisModule().module.temporal();
  bool stored = false;
  const int error = tally.Write(
      [&](const Counts& counts) {
        stored = Deliver(counts, then_map);
        if (MappedCounters() == ThisModule().module.counters.data()) tally.LeaveOutSections();
        return stored;
      },
      may_clear);
  if (error != 0) Say("error", "cannot write the profile: ", strerror(error));
  last_write_failed = !stored;
  return stored;
}

// Mapped counters are in the file already, but value data is not.
bool WriteUnlessMapped() {
  if (dumped) return true;
  if (MappedCounters() != nullptr && !tally.HasNewCounts() && !tally.HasPendingCounts()) {
    return true;
  }
  return Write(false);
}

void MapIfWanted() {
  if (!WantsContinuousMode() || MappedCounters() != nullptr) return;
  if (PlannedMapping() != Mapping::kNone) {
    Write(true);
    return;
  }
  Say("warning",
      "%c is ignored, and counts are written at exit: the counters share a page with other data. "
      "Put the flags of `profvet flags runtime` before or after all instrumented code");
}

// Runs `action` with the lock, if there is a profile. The signal is sent after the lock is dropped.
template <typename Action>
bool Guarded(const Action& action) {
  const DeathSignalHold hold;
  const RuntimeLock lock;
  if (!lock.held()) return false;
  return Start() ? action() : ThisModule().version_matches;
}

void BeforeFork() {
  const int saved_errno = errno;
  const bool entered = EnterRuntime();
  fork_holds_lock = entered;
  if (entered && !released && !dumped) tally.BeforeFork();
  errno = saved_errno;
}

void AfterForkInParent() {
  if (fork_holds_lock) LeaveRuntime();
}

void AfterForkInChild() {
  if (!fork_holds_lock) return;
  const int saved_errno = errno;
  if (!released) {
    tally.AfterForkInChild();
    last_write_failed = false;
    if (ThisModule().module.temporal()) ForgetLastProfile();
    LogLoad(format::EventKind::kInherit);
    char path[PATH_MAX];
    if (MappedCounters() != nullptr && !HasFileObject() && CurrentName(path).names_process) {
      Write(true);
    }
  }
  errno = saved_errno;
  LeaveRuntime();
}

void OnExit() {
  Guarded([] {
    profvet_module_link.exiting = ThisModule().is_executable;
    wrote_at_exit = true;
    return WriteUnlessMapped();
  });
}

bool HasLateCounts() {
  // A destructor may have closed the file object.
  return wrote_at_exit && !dumped && !last_write_failed && !HasFileObject() && tally.HasNewCounts();
}

void WriteLateCounts() {
  if (!writes_at_exit) return;
  Guarded([] {
    const bool late = HasLateCounts();
    if (finalized && !late) return true;
    if (finalized) LogLoad(format::EventKind::kLoad);
    if (late) Write(false);
    finalized = true;
    LogUnload(tally, last_write_failed);
    return true;
  });
}

// Whether `on_exit` took the handler. It then runs after the destructors of all modules.
bool RunLast([[maybe_unused]] void (*handler)(int, void*)) {
#ifdef __GLIBC__
  return on_exit(handler, nullptr) == 0;
#else
  return false;
#endif
}

void AtModuleStart() {
  const RuntimeLock lock;
  if (lock.held()) Start();
}

void AtModuleEnd() {
  const bool is_executable = ThisModule().is_executable;
  if (is_executable && RunLast([](int, void*) { WriteLateCountsOfAllModules(); })) return;
  WriteLateCounts();
  if (is_executable || ProcessIsExiting()) return;
  const RuntimeLock lock;
  if (!lock.held()) return;
  tally.Release();
  released = true;
}

// Before the module's first constructor, which may fork, and after its last destructor.
[[gnu::used, gnu::section(".init_array.00000")]] void (*module_start)() = AtModuleStart;
[[gnu::used, gnu::section(".fini_array.00000")]] void (*module_end)() = AtModuleEnd;

void UsePattern(const char* pattern, PatternSource source) {
  if (MappedCounters() == nullptr && ChoosePattern(pattern, source) && ThisModule().has_profile()) {
    MapIfWanted();
  }
}

}  // namespace

extern "C" {
[[gnu::used]] constinit ModuleLink profvet_module_link = {.write_late_counts = WriteLateCounts};
}

void InitializeFile() {
  const RuntimeLock lock;
  if (!lock.held()) return;
  Start();
  if (const char* pattern = getenv("LLVM_PROFILE_FILE"); pattern != nullptr && *pattern != '\0') {
    UsePattern(pattern, PatternSource::kEnvironment);
  } else if (__llvm_profile_filename[0] != '\0') {
    UsePattern(__llvm_profile_filename, PatternSource::kCompiler);
  } else {
    UsePattern(nullptr, PatternSource::kDefault);
  }
}

void SetPattern(const char* pattern) {
  const RuntimeLock lock;
  if (!lock.held()) return;
  Start();
  UsePattern(pattern, PatternSource::kProgram);
}

bool SetFileObject(FILE* file, bool merge) {
  return Guarded([&] {
    DeliverTo(file, merge);
    return file == nullptr || PlannedMapping() == Mapping::kNone || Write(true);
  });
}

bool WriteAtExit() {
  return __atomic_exchange_n(&writes_at_exit, true, __ATOMIC_RELAXED) || atexit(OnExit) == 0;
}

bool WriteNow() { return Guarded(WriteUnlessMapped); }

bool Dump() {
  return Guarded([] {
    LogDump();
    const bool written = WriteUnlessMapped();
    dumped = true;
    return written;
  });
}

void MarkDumped() {
  const RuntimeLock lock;
  dumped = true;
}

void ResetCounts() {
  const RuntimeLock lock;
  if (!lock.held() || !Start()) return;
  LogReset(tally);
  tally.Reset();
  dumped = last_write_failed = false;
  if (!ThisModule().module.temporal() || MappedCounters() != nullptr) return;
  RestartTimestamps();
  ForgetLastProfile();
}

}  // namespace profvet::runtime
