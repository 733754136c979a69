// From a function's counters to the counts of its regions.

#ifndef PROFVET_COVERAGE_EVALUATE_H_
#define PROFVET_COVERAGE_EVALUATE_H_

#include <string>
#include <vector>

#include "coverage/mapping.h"

namespace profvet::coverage {

// Wide enough that a negative difference cannot be taken for a large count.
using ExactCount = __int128;

// Serves one function after another, and reuses its memory.
class Evaluator {
 public:
  // `counters` is `counters_needed` or more little-endian u64s, and must outlive the next calls.
  void Evaluate(const MappedFunction& function, Bytes counters);

  ExactCount ValueOf(CountTerm term) const {
    if (term.kind == CountTerm::kZero) return 0;
    if (term.kind == CountTerm::kExpression) return values_[term.index];
    return Load<uint64_t>(&counters_[size_t{term.index} * 8]);
  }

 private:
  Bytes counters_;
  std::vector<ExactCount> values_;  // Of the expressions.
};

struct RegionCount {
  const MappedRegion* region = nullptr;
  CountTerm term;
  const char* what = "";  // "code", "gap", "true branch" or "false branch"
  int64_t count = 0;      // Saturates at the ends of the range.
};

// Each count that depends on a counter, in the order of the regions. `counters` must hold at least
// `counters_needed`.
std::vector<RegionCount> CountRegions(const MappedFunction& function,
                                      absl::Span<const uint64_t> counters);

// "#0 - (#1 + #2)", cut short if it is long.
std::string Formula(const MappedFunction& function, CountTerm term);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_EVALUATE_H_
