// Correcting an instrumentation profile by a sample profile, as --supplement-instr-with-sample
// does. A training run misses code that is hot in production, and a compiler then optimises that
// code for size. Samples from production show which functions those are.

#ifndef PROFVET_OPS_SUPPLEMENT_H_
#define PROFVET_OPS_SUPPLEMENT_H_

#include "base/finding.h"
#include "instr/io/profile.h"
#include "sample/io/reader.h"

namespace profvet::ops {

struct Supplement {
  sample::ParsedFile samples;  // Settled.
  // A function with fewer counters is left alone: it may have been inlined before it was counted.
  uint64_t fewest_counters = 10;
  // A function with a larger share of counters that are 0 gets a pseudo count. Others are scaled.
  float most_zeros = 0.7F;
  uint64_t cold_count = 0;  // 0 for the threshold of the instrumentation profile's summary.
};

// Raises each function that is cold in `profile`, but warm or hot in the samples. `profile` has no
// name and hash twice.
void ApplySupplement(const Supplement& supplement, instr::Profile& profile, Findings& findings);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_SUPPLEMENT_H_
