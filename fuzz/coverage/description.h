// Coverage as text that can be compared.

#ifndef PROFVET_FUZZ_COVERAGE_DESCRIPTION_H_
#define PROFVET_FUZZ_COVERAGE_DESCRIPTION_H_

#include <string>

#include "coverage/coverage.h"

namespace profvet::fuzz {

// Each function and file, with its regions, decisions, segments, lines, expansions and groups.
std::string DescribeCoverage(const coverage::Coverage& coverage);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_DESCRIPTION_H_
