// The two ways in which a profile file changes. Both keep the file readable, with all that it held,
// after every system call and if one is cut short. The caller holds the file's lock.
//
// Writing a new file and renaming it would be simpler, but a stock writer that is waiting for the
// lock would then merge into the old file, and a continuous one would go on counting in it.

#ifndef PROFVET_RUNTIME_CORE_FILE_UPDATE_H_
#define PROFVET_RUNTIME_CORE_FILE_UPDATE_H_

#include "runtime/core/image.h"

namespace profvet::runtime {

struct LockedFile {
  int fd = -1;
  uint64_t size = 0;
};

// A profile's place in a file.
struct Placement {
  uint64_t start = 0;
  Image image;
};

struct Update {
  int error = 0;                  // An errno value.
  const char* refusal = nullptr;  // Why the counts need another file.

  bool ok() const { return error == 0 && refusal == nullptr; }
};

// Adds a profile at the end of the file, at a multiple of `alignment`. `placement.image` says what
// to write, and `placement.start` is set.
Update AppendProfile(LockedFile file, const Module& module, const Counts& counts,
                     uint64_t alignment, Placement& placement);

// Empties a file that holds nothing but the empty profile that a killed or failed append leaves.
// Any other file is left alone, and `otherwise` is returned.
Update ClearRemains(LockedFile file, const Module& module, Update otherwise);

struct MergeOptions {
  uint64_t page = 0;    // If set, the profile must be laid out for mapping with this page size.
  bool in_use = false;  // Other processes may have mapped the counters.
  bool records_known = false;       // The file has not changed since they were checked or written.
  char* counters_before = nullptr;  // If set, receives a copy of them.
};

// Adds the counts to the profile at `placement.start`, and sets `placement.image`.
Update MergeIntoProfile(LockedFile file, const Module& module, const Counts& counts,
                        MergeOptions options, Placement& placement);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_FILE_UPDATE_H_
