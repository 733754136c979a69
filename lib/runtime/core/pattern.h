// File-name patterns, as in LLVM_PROFILE_FILE.

#ifndef PROFVET_RUNTIME_CORE_PATTERN_H_
#define PROFVET_RUNTIME_CORE_PATTERN_H_

#include "runtime/core/memory.h"

namespace profvet::runtime {

struct Substitutions {
  uint32_t pid = 0;
  uint64_t signature = 0;
  const char* host = "";
  const char* temporary_folder = nullptr;  // Null if TMPDIR is not set.
  View build_id;
};

struct Expansion {
  const char* problem = nullptr;  // Why the pattern cannot be used.
  uint32_t pool_size = 0;         // 0 without %m.
  bool continuous = false;
  bool names_process = false;
};

// Writes the name to `out`, which must not be empty, with a terminating zero.
Expansion ExpandPattern(const char* pattern, const Substitutions& values, Region out);

// "dir/a.profraw" with the tag "1" gives "dir/a.1.profraw", which the same globs match. False if
// that does not fit.
bool NameBeside(const char* path, const char* tag, Region out);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_PATTERN_H_
