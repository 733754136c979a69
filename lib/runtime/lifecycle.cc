// A module writes at the moment the stock runtime does, from an atexit handler, so that a
// destructor that crashes costs no more than it would there. What is counted after that is added
// once the module's destructors have run, and once more when those of all modules have.

#include "runtime/lifecycle.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/continuous.h"
#include "runtime/core/sandbox.h"
#include "runtime/core/tally.h"
#include "runtime/delivery.h"
#include "runtime/event_log.h"
#include "runtime/file_lock.h"
#include "runtime/fork_handlers.h"
#include "runtime/guards.h"
#include "runtime/hooks.h"
#include "runtime/messages.h"
#include "runtime/naming.h"
#include "runtime/self.h"
#include "runtime/siblings.h"

// musl lacks it.
#pragma weak on_exit

namespace profvet::runtime {
namespace {

using Purpose = RuntimeLock::Purpose;

constinit Tally tally;
bool started = false;
bool writes_at_exit = false;
bool wrote_at_exit = false;
bool dumped = false;
bool last_write_failed = false;
bool wrote_since_fork = false;
bool finalized = false;  // The module's destructors have run.
bool released = false;   // It is about to be unmapped.
// This process was forked, and has since chosen another destination than its family's.
bool has_family_file = false;
// A thread that this forked process does not have may hold the loader's lock for ever.
bool loader_may_be_locked = false;
uint64_t interruptions = 0;  // How often a signal handler has entered while its thread was here.
char current_name[PATH_MAX];

void BeforeFork();
void AfterForkInChild();

// Whether there is a profile to look after. Needs the lock.
bool Start() {
  const Self& self = ThisModule();
  if (started) return self.has_profile() && !released;
  started = true;
  AdoptLock();
  CheckForSandbox();
  if (!self.version_matches) {
    Say("error", "no profile is written: the objects were not compiled for raw version ",
        uint64_t{profvet_raw_version}, "; link with `profvet flags runtime --compiler CC`");
  }
  if (!self.has_profile()) return false;
  if (const char* limit = getenv("LLVM_VP_MAX_NUM_VALS_PER_SITE")) {
    value_store.SetLimit(static_cast<uint32_t>(ReadNumber(limit += strspn(limit, " +"))));
  }
  tally.Start(self.module, value_store);
  AddForkHandlers(BeforeFork, AfterForkInChild);
  StartLog();
  LogLoad(format::EventKind::kLoad);
  return true;
}

// Whether the caller may go on. If it is a signal handler, it takes over from the write that it has
// interrupted.
bool Enter(const RuntimeLock& lock) {
  if (lock.held() && lock.nested()) {
    CancelWaitForFile();
    tally.AbandonWrite();
    ++interruptions;
  }
  return lock.held();
}

// Call it before the program chooses a destination.
void BeforeNewDestination() {
  const pid_t founder = tally.FamilyFounder();
  if (!has_family_file && founder != 0 && founder != getpid()) has_family_file = NoteFamilyFile();
}

// A parent outside this process's PID namespace has the ID 0, and cannot be asked about.
bool HasEnded(pid_t founder) { return kill(founder, 0) != 0 && errno == ESRCH && getppid() != 0; }

// Under another root or mount, the family's file name means another file, which may be thrown away
// with the sandbox. So counts from before the fork are left to the family. A child that cannot
// write there stays in it, so that the family writes the child's counts too.
[[gnu::noinline]] void LeaveFamilyIfConfined() {
  const pid_t founder = tally.FamilyFounder();
  if (founder == 0 || founder == getpid() || !FamilyFolderIsHidden() || HasEnded(founder)) return;
  has_family_file = false;
  if (DestinationIsWritable()) tally.LeaveFamily();
}

// Counts from before a fork do not follow a child to a file of its own, which the program may
// throw away. They go where the parent would put them, unless it has ended, as a daemon's has.
[[gnu::noinline]] void ReturnFamilyCounts() {
  if (!has_family_file) return;
  has_family_file = false;
  const pid_t founder = tally.FamilyFounder();
  if (founder == 0 || InSandbox() || (kill(founder, 0) != 0 && errno == ESRCH)) return;
  if (!tally.HasPendingCounts() || tally.WritePending(DeliverToFamilyFile)) tally.LeaveFamily();
}

bool Write(RuntimeLock& lock, bool then_map) {
  lock.EnterCriticalSection();
  if (!HasPattern() && !HasFileObject()) {
    Say("error", "cannot write the profile before __llvm_profile_initialize_file is called");
    return false;
  }
  const DeathSignalHold hold;
  if (tally.FamilyFounder() != 0 && DestinationDiscards()) tally.LeaveFamily();
  LeaveFamilyIfConfined();
  ReturnFamilyCounts();
  // Clearing the live counters saves copying them. But until the exit, the buffer functions must
  // see all counts, and a function would set its cleared timestamp again.
  const bool may_clear = wrote_at_exit && IsSingleThreaded() && !ThisModule().module.temporal();
  bool stored = false;
  int error = 0;
  for (bool again = true; again;) {
    const uint64_t interruptions_before = interruptions;
    error = tally.Write(
        [&](const Counts& counts) {
          stored = Deliver(counts, then_map);
          if (MappedCounters() == ThisModule().module.counters.data()) tally.LeaveOutSections();
          return stored;
        },
        may_clear);
    again = !stored && !dumped && interruptions != interruptions_before;
  }
  if (error != 0) Say("error", "cannot write the profile: ", strerror(error));
  last_write_failed = !stored;
  wrote_since_fork = true;
  return stored;
}

// Mapped counters are in the file already, but value data is not.
bool WriteUnlessMapped(RuntimeLock& lock) {
  if (dumped) return true;
  if (MappedCounters() != nullptr && !tally.HasNewCounts() && !tally.HasPendingCounts()) {
    return true;
  }
  return Write(lock, false);
}

void MapIfWanted(RuntimeLock& lock) {
  if (!WantsContinuousMode() || MappedCounters() != nullptr) return;
  if (PlannedMapping() != Mapping::kNone) {
    Write(lock, true);
    return;
  }
  Say("warning",
      "%c is ignored, and counts are written at exit: the counters share a page with other data. "
      "Put the flags of `profvet flags runtime` before or after all instrumented code");
}

// Runs `action(lock)`, if there is a profile.
template <typename Action>
bool Guarded(const Action& action, Purpose purpose = Purpose::kOrdinary) {
  RuntimeLock lock(purpose);
  if (!Enter(lock)) return false;
  return Start() ? action(lock) : ThisModule().version_matches;
}

// The lock is not kept through the fork. Other fork handlers wait for the program's own locks,
// whose holders may be calling the runtime, and a signal handler may exit at any moment.
void BeforeFork() {
  RuntimeLock lock(Purpose::kFork);
  if (!lock.held() || lock.nested() || released || dumped) return;
  // A second write, or one that fails, founds a family too, but does not note its folder.
  const bool may_be_new_family = wrote_since_fork && tally.FamilyFounder() != 0;
  if (!may_be_new_family && !tally.HasNewCounts()) return;
  wrote_since_fork = false;
  lock.EnterCriticalSection();
  if (has_family_file) LeaveFamilyIfConfined();
  ReturnFamilyCounts();
  if (tally.FamilyFounder() == 0 || tally.FamilyFounder() == getpid()) NoteFamilyFolder();
  tally.BeforeFork();
}

void AfterForkInChild() {
  AdoptLock();
  loader_may_be_locked = !NeverHadThreads();
  RuntimeLock lock;
  if (!lock.held() || lock.nested() || released) return;
  ForgetWaitForFile();
  tally.AfterForkInChild();
  last_write_failed = false;
  if (ThisModule().module.temporal()) ForgetLastProfile();
  if (IsLogging()) lock.EnterCriticalSection();
  LogLoad(format::EventKind::kInherit);
  if (MappedCounters() != nullptr && !HasFileObject() && NameAsGiven(current_name).names_process) {
    Write(lock, true);
  }
}

void OnExit() {
  Guarded(
      [](RuntimeLock& lock) {
        profvet_module_link.exiting = ThisModule().is_executable;
        wrote_at_exit = true;
        return WriteUnlessMapped(lock);
      },
      Purpose::kExit);
}

bool HasLateCounts() {
  // A destructor may have closed the file object.
  return wrote_at_exit && !dumped && !last_write_failed && !HasFileObject() && tally.HasNewCounts();
}

void WriteLateCounts() {
  if (!writes_at_exit) return;
  RuntimeLock lock(Purpose::kExit);
  if (!Enter(lock) || !Start()) return;
  const bool late = HasLateCounts();
  if (finalized && !late) return;
  if (IsLogging()) lock.EnterCriticalSection();
  if (finalized) LogLoad(format::EventKind::kLoad);
  if (late) Write(lock, false);
  finalized = true;
  LogUnload(tally, last_write_failed);
}

// Whether `on_exit` took the handler. It then runs after the destructors of all modules.
bool RunLast([[maybe_unused]] void (*handler)(int, void*)) {
#ifdef __GLIBC__
  return &on_exit != nullptr && on_exit(handler, nullptr) == 0;
#else
  return false;
#endif
}

void AfterAllDestructors(int /*status*/, void* /*argument*/) {
  loader_may_be_locked ? WriteLateCounts() : WriteLateCountsOfAllModules();
}

void AtModuleStart() {
  const RuntimeLock lock;
  if (lock.held()) Start();
}

void AtModuleEnd() {
  const bool is_executable = ThisModule().is_executable;
  if (is_executable && RunLast(AfterAllDestructors)) return;
  WriteLateCounts();
  // A destructor may unload a library even during the exit.
  RemoveForkHandlers();
  if (is_executable || ProcessIsExiting()) return;
  const RuntimeLock lock;
  if (!Enter(lock)) return;
  tally.Release();
  released = true;
}

// Before the module's first constructor, which may fork, and after its last destructor.
[[gnu::used, gnu::section(".init_array.00000")]] void (*module_start)() = AtModuleStart;
[[gnu::used, gnu::section(".fini_array.00000")]] void (*module_end)() = AtModuleEnd;

void UsePattern(const char* pattern, PatternSource source) {
  RuntimeLock lock;
  if (!Enter(lock)) return;
  Start();
  if (MappedCounters() != nullptr) return;
  lock.EnterCriticalSection();
  BeforeNewDestination();
  if (ChoosePattern(pattern, source) && ThisModule().has_profile()) MapIfWanted(lock);
}

// Returns `use(name)`, for the name that a write would use now.
template <typename Use>
const char* WithFileName(const Use& use) {
  RuntimeLock lock;
  if (!Enter(lock)) return "";
  lock.EnterCriticalSection();
  current_name[0] = '\0';
  if (HasPattern()) CurrentName(current_name);
  return use(current_name);
}

}  // namespace

extern "C" {
[[gnu::used]] constinit ModuleLink profvet_module_link = {.write_late_counts = WriteLateCounts};
}

void InitializeFile() {
  if (const char* pattern = getenv("LLVM_PROFILE_FILE"); pattern != nullptr && *pattern != '\0') {
    UsePattern(pattern, PatternSource::kEnvironment);
  } else if (__llvm_profile_filename[0] != '\0') {
    UsePattern(__llvm_profile_filename, PatternSource::kCompiler);
  } else {
    UsePattern(nullptr, PatternSource::kDefault);
  }
}

void SetPattern(const char* pattern) { UsePattern(pattern, PatternSource::kProgram); }

bool SetFileObject(FILE* file, bool merge) {
  return Guarded([&](RuntimeLock& lock) {
    if (tally.FamilyFounder() != 0) lock.EnterCriticalSection();
    BeforeNewDestination();
    DeliverTo(file, merge);
    return file == nullptr || PlannedMapping() == Mapping::kNone || Write(lock, true);
  });
}

const char* CopyOfFileName() {
  const char* copy = WithFileName(strdup);
  return copy == nullptr ? "" : copy;
}

const char* FolderOfFile() {
  return WithFileName([](char* name) {
    static char folder[PATH_MAX];
    const char* slash = strrchr(name, '/');
    name[slash == nullptr ? 0 : slash + 1 - name] = '\0';
    // Another thread may be reading it.
    if (strcmp(folder, name) != 0) Text(folder) << name;
    return folder;
  });
}

bool WriteAtExit() {
  return __atomic_exchange_n(&writes_at_exit, true, __ATOMIC_RELAXED) || atexit(OnExit) == 0;
}

bool WriteNow() { return Guarded(WriteUnlessMapped); }

bool Dump() {
  return Guarded([](RuntimeLock& lock) {
    if (IsLogging()) lock.EnterCriticalSection();
    LogDump();
    const bool written = WriteUnlessMapped(lock);
    dumped = true;
    return written;
  });
}

void SetDumped() {
  const RuntimeLock lock;
  dumped = true;
}

void ResetCounts() {
  RuntimeLock lock;
  if (!Enter(lock) || !Start()) return;
  if (IsLogging()) lock.EnterCriticalSection();
  LogReset(tally);
  // A handler's write in between would leave counts that look unwritten. Holding signals off takes
  // system calls, and the stock runtime's reset makes none.
  for (uint64_t seen = UINT64_MAX; seen != interruptions;) {
    seen = interruptions;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    tally.Reset();
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
  }
  dumped = last_write_failed = has_family_file = false;
  if (!ThisModule().module.temporal() || MappedCounters() != nullptr) return;
  RestartTimestamps();
  ForgetLastProfile();
}

}  // namespace profvet::runtime
