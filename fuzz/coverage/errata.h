// Mappings for which LLVM's coverage is known to differ. Each has a row in docs/coverage.md.

#ifndef PROFVET_FUZZ_COVERAGE_ERRATA_H_
#define PROFVET_FUZZ_COVERAGE_ERRATA_H_

#include <string>
#include <vector>

#include "coverage/coverage.h"

namespace profvet::fuzz {

// The erratum `zeros-hide-counts`. `coverage` is what profvet made of the other two.
bool ZerosHideCounts(const std::vector<coverage::CoverageMap>& maps,
                     const coverage::ProfileCounts& counts, const coverage::Coverage& coverage);

// lcov with each branch's count cut to 32 bits, and without what follows from a count of 0.
// `any_cut` is set if that has changed a count.
std::string WithCutBranchCounts(absl::string_view lcov, bool& any_cut);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_COVERAGE_ERRATA_H_
