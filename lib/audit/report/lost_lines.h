// What the losses of a run cost in source lines.

#ifndef PROFVET_AUDIT_REPORT_LOST_LINES_H_
#define PROFVET_AUDIT_REPORT_LOST_LINES_H_

#include <string>
#include <vector>

#include "audit/report/sites.h"

namespace profvet::audit {

// Lines are counted as in lcov's DA records, over all modules that ran.
struct LineCost {
  uint64_t mapped = 0;  // 0 if nothing was lost or doubled, or no module has a coverage mapping.
  uint64_t covered_on_file = 0;
  uint64_t covered_recovered = 0;
  coverage::LineSet lost;  // Covered by what was earned, but not by what is on file.
  // The reverse. Both sides of a fork leave a function that was entered once, so true counts can
  // give 0 for a region whose count is a difference.
  uint64_t only_on_file = 0;
  // Why more may be lost than that.
  std::vector<std::string> unknown;
};

// Also sets the lines of each site. Fails only for a shortage.
Result<LineCost> MeasureLines(const std::vector<ModuleTotals>& modules, std::vector<Site>& sites);

}  // namespace profvet::audit

#endif  // PROFVET_AUDIT_REPORT_LOST_LINES_H_
