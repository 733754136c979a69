// A module's live counts, to and from a profile in memory.

#ifndef PROFVET_RUNTIME_CORE_BUFFER_H_
#define PROFVET_RUNTIME_CORE_BUFFER_H_

#include "runtime/core/image.h"

namespace profvet::runtime {

// Writes `PlanImage(module, 0).end` bytes.
void WriteWithoutValues(const Module& module, char* out);

// Returns the profile's size, and writes it if that fits in `out`. Returns 0 without memory.
uint64_t WriteWithValues(const Module& module, const ValueStore& store, Region out);

// Adds the profile to the module's counters, bitmap and sites, and returns null. Or changes
// nothing, and says why.
const char* MergeFromBuffer(const Module& module, ValueStore& store, View profile);

}  // namespace profvet::runtime

#endif  // PROFVET_RUNTIME_CORE_BUFFER_H_
