// The byte map of an instrumentation profile. A damaged raw profile is mapped as salvage repairs
// it.

#ifndef PROFVET_INSTR_SALVAGE_EXPLAIN_H_
#define PROFVET_INSTR_SALVAGE_EXPLAIN_H_

#include "base/diagnosis.h"
#include "instr/salvage/survey.h"

namespace profvet::salvage {

struct ExplainOptions {
  std::optional<FunctionQuery> function;
  int depth = 1;                   // Deeper entries are made only where there is damage.
  const Survey* survey = nullptr;  // Lends its donors and modules.
};

// Returns the findings, which do not name the file.
Findings Explain(Bytes file, const ExplainOptions& options, MapSink sink);

}  // namespace profvet::salvage

#endif  // PROFVET_INSTR_SALVAGE_EXPLAIN_H_
