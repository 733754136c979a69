// Coverage for other programs to read, in the two formats of `llvm-cov export`.

#ifndef PROFVET_COVERAGE_EXPORT_H_
#define PROFVET_COVERAGE_EXPORT_H_

#include "coverage/report.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage {

struct ExportOptions {
  bool details = true;  // Without them, there are only summaries.
  bool functions = true;
  bool expansions = true;            // JSON only.
  bool branches = true;              // lcov only.
  bool unify_instantiations = true;  // lcov only: branches at one place are added up.
};

void WriteLcov(const Report& report, const ExportOptions& options, TextBuffer& out);
void WriteJson(const Report& report, const ExportOptions& options, TextBuffer& out);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_EXPORT_H_
