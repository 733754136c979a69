// Continuous mode: the counters live in the file, so they need no write and survive any end.

#ifndef PROFVET_RUNTIME_CONTINUOUS_H_
#define PROFVET_RUNTIME_CONTINUOUS_H_

#include "runtime/core/file_update.h"

namespace profvet::runtime {

enum class Mapping {
  kNone,
  kInPlace,    // The file is mapped over the sections.
  kRelocated,  // It is mapped elsewhere, and the compiled code adds a bias to each address.
};

// What the pattern asks for and the module allows.
Mapping PlannedMapping();

// Makes the profile's counters the live ones, in place of any earlier mapping. Returns an errno
// value, or 0.
int MapCounters(int fd, const Placement& placement);

// Null before that.
char* MappedCounters();

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CONTINUOUS_H_
