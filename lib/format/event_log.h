// The vocabulary of the event log, which docs/event-log.md defines. `profvet audit --log` and the
// profile runtime both write it, so this file uses nothing but compiler-provided headers.

#ifndef PROFVET_FORMAT_EVENT_LOG_H_
#define PROFVET_FORMAT_EVENT_LOG_H_

#include <stdint.h>

namespace profvet::format {

// On every line, since processes append to a log in no fixed order.
inline constexpr uint32_t kEventLogVersion = 1;

// The runtime's environment variables.
inline constexpr char kEventLogVariable[] = "PROFVET_LOG";
inline constexpr char kEventLogFunctionsVariable[] = "PROFVET_LOG_FUNCTIONS";

// A module that is linked with profvet's runtime has a section of this name.
inline constexpr char kOwnRuntimeSection[] = ".profvet_runtime";

enum class EventKind : uint8_t {
  // About one module in one process.
  kLoad,
  kInherit,
  kOpen,
  kWrite,
  kCounter,
  kMappedCounts,
  kReset,
  kDump,
  kUnload,
  kSnapshot,
  kSetName,
  kDamage,
  kUnobserved,
  // About a process.
  kStart,
  kFork,
  kDeathSignal,
  kExit,
  kEnd,
  // About a file.
  kTruncate,
  kRename,
  kFile,
  kHandOver,
};

inline constexpr const char* kEventNames[] = {
    "load",   "inherit",  "open",     "write",  "counter",    "sample",    "reset", "dump",
    "unload", "snapshot", "set-name", "damage", "unobserved", "start",     "fork",  "death-signal",
    "exit",   "end",      "truncate", "rename", "file",       "hand-over",
};
static_assert(sizeof kEventNames / sizeof *kEventNames ==
              static_cast<int>(EventKind::kHandOver) + 1);

// The "outcome" of a write.
enum class WriteOutcome : uint8_t {
  kWritten,
  kOpenFailed,
  kRefused,      // The pool file is incompatible or corrupt, and was left alone.
  kFailed,       // A system call failed after the open.
  kInterrupted,  // The process died.
  kInterleaved,  // Another process changed the file at the same time.
};

inline constexpr const char* kWriteOutcomeNames[] = {"written", "open-failed", "refused",
                                                     "failed",  "interrupted", "interleaved"};

// The "effect" of a write on the counters in memory.
enum class WriteEffect : uint8_t {
  kKept,     // They stay as they were.
  kMerged,   // The file's earlier counts were added to them.
  kCleared,  // What was written will not be written again.
  kMapped,   // From now on the file's counters are the live ones.
};

inline constexpr const char* kWriteEffectNames[] = {"kept", "merged", "cleared", "mapped"};

constexpr const char* NameOf(EventKind kind) { return kEventNames[static_cast<int>(kind)]; }
constexpr const char* NameOf(WriteOutcome outcome) {
  return kWriteOutcomeNames[static_cast<int>(outcome)];
}
constexpr const char* NameOf(WriteEffect effect) {
  return kWriteEffectNames[static_cast<int>(effect)];
}

}  // namespace profvet::format

#endif  // PROFVET_FORMAT_EVENT_LOG_H_
