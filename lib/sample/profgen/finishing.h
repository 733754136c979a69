// What is done to a profile after counting, to make it smaller and to guide the inliner.

#ifndef PROFVET_SAMPLE_PROFGEN_FINISHING_H_
#define PROFVET_SAMPLE_PROFGEN_FINISHING_H_

#include <cstdint>
#include <optional>

#include "sample/contexts/preinliner.h"
#include "sample/io/summary.h"

namespace profvet::sample::profgen {

struct FinishOptions {
  bool preinline = true;
  PreInlineOptions preinliner;
  std::optional<bool> merge_cold;  // By default, only without the pre-inliner.
  size_t cold_frames = 1;          // What is left of a cold context. At least 1.
  bool trim_cold = false;
  bool nest = true;
  bool copy_to_base = false;
  bool mark_all_preinlined = false;
  // A threshold that is not given is the summary's at its cutoff.
  std::optional<uint64_t> hot_count;
  std::optional<uint64_t> cold_count;
  uint64_t hot_cutoff = kHotCutoff;
  uint64_t cold_cutoff = kColdCutoff;
};

void Finish(Profile& profile, const FinishOptions& options, Conflicts& conflicts);

// The fewest samples for each line among the densest functions that together hold `cutoff`
// millionths of all samples.
double Density(const Profile& profile, uint64_t cutoff);

}  // namespace profvet::sample::profgen

#endif  // PROFVET_SAMPLE_PROFGEN_FINISHING_H_
