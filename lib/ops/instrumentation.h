// The family of raw, indexed and text instrumentation profiles.

#ifndef PROFVET_OPS_INSTRUMENTATION_H_
#define PROFVET_OPS_INSTRUMENTATION_H_

#include "instr/salvage/survey.h"
#include "ops/family.h"

namespace profvet::ops {

extern const Family kInstrFamily;

// Tests each input alone, against the others, and against the binaries. These also give
// correlated profiles their records.
Status CheckProfiles(std::vector<merge::Input> inputs, salvage::SurveyOptions options,
                     Findings& findings, const std::function<void(Comparison)>& on_comparison = {});

}  // namespace profvet::ops

#endif  // PROFVET_OPS_INSTRUMENTATION_H_
