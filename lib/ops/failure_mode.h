// What invalid inputs mean for a merge of any kind of profile.

#ifndef PROFVET_OPS_FAILURE_MODE_H_
#define PROFVET_OPS_FAILURE_MODE_H_

#include <cstdint>

namespace profvet {

// The merge fails if any input is invalid, if all are, or never.
enum class FailureMode { kAny, kAll, kWarn };

struct InputTally {
  uint64_t merged = 0;
  uint64_t empty = 0;
  uint64_t invalid = 0;
};

// Whether that many invalid inputs forbid an output.
inline bool MergeFails(FailureMode mode, const InputTally& tally) {
  if (tally.invalid == 0 || mode == FailureMode::kWarn) return false;
  return mode == FailureMode::kAny || tally.merged + tally.empty == 0;
}

}  // namespace profvet

#endif  // PROFVET_OPS_FAILURE_MODE_H_
