// The rules of merging, written to be obviously right. The tuned merger is raced against this.

#ifndef PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
#define PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_

#include <vector>

#include "instr/io/profile.h"

namespace profvet::fuzz {

struct WeightedProfile {
  instr::Profile profile;
  uint64_t weight = 1;
};

// Whether a merge leaves this input out: a raw profile from LLVM 18 or later, with a counter
// above 2^56.
bool PlainRefuses(const instr::Profile& profile);

// Whether the inputs are of kinds that cannot be merged.
bool PlainConflict(const std::vector<WeightedProfile>& inputs);

// How often a merge must report each loss.
struct PlainLosses {
  uint64_t counter_mismatches = 0;
  uint64_t bitmap_mismatches = 0;
  uint64_t site_mismatches = 0;
  uint64_t overflows = 0;
  uint64_t cut_sites = 0;

  bool operator==(const PlainLosses&) const = default;
};

// The canonical merge of all inputs, with the default limits on traces.
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs);
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs, PlainLosses& losses);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
