// Source regions whose count comes out below zero.

#ifndef PROFVET_OPS_NEGATIVE_REGIONS_H_
#define PROFVET_OPS_NEGATIVE_REGIONS_H_

#include "absl/types/span.h"
#include "coverage/mapping.h"
#include "instr/salvage/survey.h"

namespace profvet::ops {

// Reports one such region for each function of `sum` that has any. If `sum` is that of a survey's
// files, the findings name the file to blame; otherwise `survey` is null. `left_out` has the
// indexes, rising, of the files that are not in the sum.
void CheckRegions(absl::Span<const coverage::CoverageMap* const> maps, const instr::Profile& sum,
                  const salvage::Survey* survey, unsigned threads, Findings& findings,
                  absl::Span<const size_t> left_out = {});

}  // namespace profvet::ops

#endif  // PROFVET_OPS_NEGATIVE_REGIONS_H_
