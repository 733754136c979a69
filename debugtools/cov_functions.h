// Which functions `cov show` shows.

#ifndef PROFVET_DEBUGTOOLS_COV_FUNCTIONS_H_
#define PROFVET_DEBUGTOOLS_COV_FUNCTIONS_H_

#include <vector>

#include "coverage/report.h"
#include "debugtools/options/options.h"

namespace profvet {

// `own`, followed by --name, --line-coverage-lt and their kin.
std::vector<Option> WithCovFunctionOptions(std::vector<Option> own);

// Sets the report's `chosen`, if any of those is given. A function must match one of the names, if
// there are any, and pass one of the thresholds, if there are any.
Status ChooseCovFunctions(const Arguments& arguments, coverage::Report& report);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COV_FUNCTIONS_H_
