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

// The canonical merge of all inputs, with the default limits on traces.
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
