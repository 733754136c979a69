// Holding profiles against the programs that are said to have written them.

#ifndef PROFVET_OPS_BINARY_CHECKS_H_
#define PROFVET_OPS_BINARY_CHECKS_H_

#include "instr/salvage/survey.h"

namespace profvet::ops {

// Each file must come from one of the survey's modules, and the sum of all files, which is what
// llvm-cov would be given, must leave no source region with a negative count.
Status CheckAgainstBinaries(const salvage::Survey& survey, unsigned threads, Findings& findings);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_BINARY_CHECKS_H_
