// Rules about coverage mappings.

#ifndef PROFVET_COVERAGE_RULES_H_
#define PROFVET_COVERAGE_RULES_H_

#include "base/finding.h"

namespace profvet::coverage {

inline constexpr Rule kBadCoverageMap{
    "bad-coverage-map", Severity::kError, "A program's coverage mapping cannot be decoded.",
    "The program is damaged, or a tool rewrote its __llvm_covmap or __llvm_covfun section.",
    "Link the program again."};

inline constexpr const Rule* kCoverageRules[] = {&kBadCoverageMap};

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_RULES_H_
