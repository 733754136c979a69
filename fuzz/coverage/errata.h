// Mappings for which LLVM's coverage is known to differ. Each has a row in docs/coverage.md.

#ifndef PROFVET_FUZZ_COVERAGE_ERRATA_H_
#define PROFVET_FUZZ_COVERAGE_ERRATA_H_

#include <vector>

#include "coverage/coverage.h"

namespace profvet::fuzz {

// The erratum `zeros-hide-counts`. `coverage` is what profvet made of the other two.
bool ZerosHideCounts(const std::vector<coverage::CoverageMap>& maps,
                     const coverage::ProfileCounts& counts, const coverage::Coverage& coverage);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_ERRATA_H_
