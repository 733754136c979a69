// The byte map of an instrumentation profile.

#ifndef PROFVET_INSTR_CHECK_EXPLAIN_H_
#define PROFVET_INSTR_CHECK_EXPLAIN_H_

#include "base/diagnosis.h"
#include "instr/check/survey.h"

namespace profvet::check {

struct ExplainOptions {
  std::optional<FunctionQuery> function;
  int depth = 1;                   // Deeper entries are made only where there is damage.
  const Survey* survey = nullptr;  // Lends its donors and modules.
};

// Returns the findings, which do not name the file.
Findings Explain(Bytes file, const ExplainOptions& options, MapSink sink);

}  // namespace profvet::check

#endif  // PROFVET_INSTR_CHECK_EXPLAIN_H_
