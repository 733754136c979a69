// Correlating profiles with the programs that a command was given for another purpose.

#ifndef PROFVET_OPS_CORRELATION_H_
#define PROFVET_OPS_CORRELATION_H_

#include <memory>
#include <string>
#include <vector>

#include "instr/correlate/correlator.h"

namespace profvet::ops {

// Null if none of the programs and their libraries was built for correlation and still holds its
// records. A file that is no instrumented program is passed over, for its other reader to report.
Result<std::shared_ptr<const correlate::Correlator>> CorrelatorForPrograms(
    const std::vector<std::string>& paths);

// Whether the finding says that a profile holds only counters, and its records were not found.
bool LacksItsProgram(const Finding& finding);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_CORRELATION_H_
