// What `check --binary` prints of its comparison.

#ifndef PROFVET_DEBUGTOOLS_COMPARISON_REPORT_H_
#define PROFVET_DEBUGTOOLS_COMPARISON_REPORT_H_

#include <string>

#include "base/json.h"
#include "ops/comparison.h"

namespace profvet {

// Both list the heaviest `most` functions of each kind of difference.
std::string DescribeComparison(const ops::Comparison& comparison, size_t most);
Json ToJson(const ops::Comparison& comparison, size_t most);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COMPARISON_REPORT_H_
