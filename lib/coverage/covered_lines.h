// Which source lines ran, as lcov's DA records tell it, and how two profiles differ in that.

#ifndef PROFVET_COVERAGE_COVERED_LINES_H_
#define PROFVET_COVERAGE_COVERED_LINES_H_

#include <string>
#include <vector>

#include "coverage/coverage.h"

namespace profvet::coverage {

struct FileLines {
  std::string path;
  std::vector<uint32_t> lines;  // Rising.

  bool operator==(const FileLines&) const = default;
};

// Sorted by path. A file without lines is left out.
using LineSet = std::vector<FileLines>;

// The lines with a count above 0.
LineSet CoveredLines(const Coverage& coverage, unsigned threads = 1);
// The same from a profile in memory. What Join would warn of is passed over.
LineSet CoveredLines(absl::Span<const CoverageMap> maps, const instr::Profile& profile,
                     unsigned threads = 1);
// The lines that have a count, be it 0.
LineSet MappedLines(const Coverage& coverage, unsigned threads = 1);

// The lines of `a` that are not in `b`.
LineSet Without(const LineSet& a, const LineSet& b);
uint64_t CountLines(const LineSet& set);

// "3-5,9"
std::string DescribeLines(absl::Span<const uint32_t> lines);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_COVERED_LINES_H_
