// The files that the recorder writes, and its messages. Nothing here allocates or takes a lock, so
// a crash handler may flush.

#ifndef PROFVET_FDR_LOG_FILE_H_
#define PROFVET_FDR_LOG_FILE_H_

#include <limits.h>

#include <string_view>

#include "fdr/ring.h"

namespace profvet::fdr {

// One line on stderr: "profvet-fdr: ...".
[[gnu::format(printf, 1, 2)]] void Complain(const char* format, ...);
// "cannot ACTION WHAT: REASON", for the current errno.
void ComplainOfErrno(const char* action, const char* what);

// The value of an environment variable; empty if it is not set.
std::string_view Environment(const char* name);

// Writes a closed ring to a new file, named as XRay names its logs. If that fails, it says why and
// leaves no file.
bool WriteLog(Ring& ring);

// The file behind a ring that is to outlive a crash.
class RingFile {
 public:
  // Returns a descriptor for the caller to close, or says why not and returns -1.
  int Create(uint64_t size);
  void Remove();
  // For the child of a fork: the file is the parent's.
  void Forget() { path_[0] = '\0'; }

 private:
  char path_[PATH_MAX] = {};
};

}  // namespace profvet::fdr

#endif  // PROFVET_FDR_LOG_FILE_H_
