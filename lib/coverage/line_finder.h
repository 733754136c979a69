// The lines that a profile reaches, for many small profiles of one program. Only the functions that
// ran are evaluated, so the time does not follow the size of the program.

#ifndef PROFVET_COVERAGE_LINE_FINDER_H_
#define PROFVET_COVERAGE_LINE_FINDER_H_

#include <utility>
#include <vector>

#include "coverage/covered_lines.h"

namespace profvet::coverage {

class LineFinder {
 public:
  // `map` must outlive it.
  explicit LineFinder(const CoverageMap& map);

  // As CoveredLines, for a profile that has records only for the functions that ran.
  LineSet Reached(const instr::Profile& profile);

 private:
  using Place = std::pair<uint32_t, Position>;  // The first is the same for equal paths.
  struct Body {
    Place start;
    Place end;
    uint32_t function = 0;
  };

  const CoverageMap& map_;
  CoverageMap part_;
  std::vector<Body> by_start_;
  std::vector<std::pair<uint64_t, Body>> by_name_;
};

// The lines that are in `a` or in `b`.
LineSet Union(const LineSet& a, const LineSet& b);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_LINE_FINDER_H_
