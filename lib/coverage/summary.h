// How much is covered, counted as llvm-cov counts it.
//
// A file is the sum of its groups of instantiations. A group has the highest total of its members
// and, separately, their highest number covered. The lines of a macro count in no file, and a line
// that two functions share counts twice. So a summary need not agree with a listing.

#ifndef PROFVET_COVERAGE_SUMMARY_H_
#define PROFVET_COVERAGE_SUMMARY_H_

#include <vector>

#include "coverage/coverage.h"
#include "coverage/segments.h"

namespace profvet::coverage {

struct Tally {
  void Add(bool is_covered, uint64_t items = 1) {
    total += items;
    covered += is_covered ? items : 0;
  }
  uint64_t missed() const { return total - covered; }
  // 0 if there is nothing to cover.
  double Percent() const { return total == 0 ? 0 : static_cast<double>(covered) / total * 100; }
  bool operator==(const Tally&) const = default;

  uint64_t covered = 0;
  uint64_t total = 0;
};

struct Summary {
  Summary& operator+=(const Summary& other);
  bool operator==(const Summary&) const = default;

  Tally regions;
  Tally lines;
  Tally branches;    // Outcomes that are not folded.
  Tally conditions;  // MC/DC.
  Tally functions;   // Groups.
  Tally instantiations;
};

// `builder` only lends its memory.
Summary SummarizeFunction(const Function& function, SegmentBuilder& builder);

// One for each of `files`. If there is `chosen`, it says for each function whether it counts.
std::vector<Summary> SummarizeFiles(const Coverage& coverage, absl::Span<const uint32_t> files,
                                    unsigned threads, const std::vector<bool>* chosen = nullptr);

Summary Total(absl::Span<const Summary> summaries);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_SUMMARY_H_
