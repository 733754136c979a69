// Holding instrumentation profiles against the programs that are said to have written them.

#ifndef PROFVET_OPS_BINARY_CHECKS_H_
#define PROFVET_OPS_BINARY_CHECKS_H_

#include <optional>

#include "instr/correlate/correlator.h"
#include "instr/salvage/survey.h"
#include "ops/comparison.h"

namespace profvet::ops {

// Each file must come from one of the survey's modules. The sum of all files, which is what a
// compiler or llvm-cov would be given, is then compared with the modules function by function, and
// must leave no source region with a negative count. There is no comparison if there is no sum.
// `options` and `correlator`, which may be null, are those of the survey.
Result<std::optional<Comparison>> CheckAgainstBinaries(const salvage::Survey& survey,
                                                       const salvage::SurveyOptions& options,
                                                       const correlate::Correlator* correlator,
                                                       Findings& findings);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_BINARY_CHECKS_H_
