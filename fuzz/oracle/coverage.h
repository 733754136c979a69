// LLVM's coverage library.

#ifndef PROFVET_FUZZ_ORACLE_COVERAGE_H_
#define PROFVET_FUZZ_ORACLE_COVERAGE_H_

#include <string>

#include "base/status.h"
#include "fuzz/coverage/generator.h"

namespace profvet::fuzz {

// All that LLVM makes of the mappings and the profile, in the words of DescribeCoverage.
Result<std::string> DescribeLlvmCoverage(const GeneratedCoverage& generated);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_ORACLE_COVERAGE_H_
