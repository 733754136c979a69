// Source text with its counts, as `llvm-cov show` prints it.

#ifndef PROFVET_COVERAGE_ANNOTATE_H_
#define PROFVET_COVERAGE_ANNOTATE_H_

#include <string>

#include "coverage/report.h"
#include "coverage/text_buffer.h"

namespace profvet::coverage {

// All of the report's files, or just their chosen functions. `findings` is told of each source that
// cannot be read; only a shortage of memory or descriptors is a failure.
Status WriteAnnotated(const Report& report, TextBuffer& out, Findings& findings);

// The same with a page for each file, at its PagePath, and the table of files as index.txt.
Status WriteAnnotatedFolder(const Report& report, const std::string& folder, Findings& findings);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_ANNOTATE_H_
