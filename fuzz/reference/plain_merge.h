// The rules of merging, written to be obviously right. The tuned merger is raced against this.

#ifndef PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
#define PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_

#include <vector>

#include "base/finding.h"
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

// Drops each name whose records have only zero counters and zero bitmaps.
void PlainSparse(instr::Profile& profile);

// The canonical merge of all inputs, with the default limits on traces.
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs);

struct PlainResult {
  instr::Profile profile;  // Its records, values and traces are in the order of the output.
  Findings findings;
  std::vector<Finding> conflict;  // One, if the inputs' kinds cannot be merged.
};

// `paths` has one for each input.
PlainResult PlainMergeInFull(const std::vector<WeightedProfile>& inputs,
                             const std::vector<std::string>& paths, uint64_t most_traces = 100,
                             uint64_t longest_trace = 10000);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
