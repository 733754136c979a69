// The events of PROFVET_LOG. Each function does nothing unless that is set.

#ifndef PROFVET_RUNTIME_EVENT_LOG_H_
#define PROFVET_RUNTIME_EVENT_LOG_H_

#include "runtime/core/file_update.h"
#include "runtime/core/tally.h"
#include "runtime/log_line.h"

namespace profvet::runtime {

// `load`, or `inherit` in the child of a fork.
void LogLoad(format::EventKind kind);
void LogDump();
void LogReset(const Tally& tally);
void LogUnload(const Tally& tally, bool last_write_failed);

// Logs `open` when it is made, and the outcome when it is finished.
class LoggedWrite {
 public:
  LoggedWrite(const char* path, const Counts& counts);

  // Room for the counters that the file holds, or null.
  char* counters_before() { return logging_ ? before_.data() : nullptr; }
  // `fd` is the locked file, or -1. Only the first call counts.
  void Finish(Update update, int fd);

  Placement placement;
  bool opened = true;
  bool merged = false;

  bool mapped = false;

 private:
  void LogCounters(const Counts& after);

  const char* path_;
  Scratch memory_;  // Shared counts are gone once they are stored.
  Scratch before_;
  bool logging_;
};

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_EVENT_LOG_H_
