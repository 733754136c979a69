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

// What a merge must report.
struct PlainLosses {
  // For each record that was kept or dropped, the index of its input.
  struct Mismatch {
    instr::Name function;
    std::vector<size_t> kept, dropped;
  };

  std::vector<Mismatch> of_counters, of_bitmaps, of_sites;
  uint64_t overflows = 0;
  uint64_t cut_sites = 0;
};

// Drops each name whose records have only zero counters and zero bitmaps.
void PlainSparse(instr::Profile& profile);

// The canonical merge of all inputs, with the default limits on traces.
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs);
instr::Profile PlainMerge(const std::vector<WeightedProfile>& inputs, PlainLosses& losses);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_REFERENCE_PLAIN_MERGE_H_
