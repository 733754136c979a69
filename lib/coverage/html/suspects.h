// The lines whose counts cannot be trusted, and why.

#ifndef PROFVET_COVERAGE_HTML_SUSPECTS_H_
#define PROFVET_COVERAGE_HTML_SUSPECTS_H_

#include <vector>

#include "coverage/coverage.h"

namespace profvet::coverage::html {

struct Suspect {
  uint32_t line = 0;
  Finding finding;
  uint32_t last_line = 0;  // If the count holds for further lines.
};

// For each of the coverage's files, sorted by line. A line has one for each rule at most.
// `findings` adds those about a function's counters, which are put on its first line.
std::vector<std::vector<Suspect>> FindSuspects(const Coverage& coverage, const Findings& findings);

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_SUSPECTS_H_
