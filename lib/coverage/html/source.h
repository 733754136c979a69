// One source file with its counts.

#ifndef PROFVET_COVERAGE_HTML_SOURCE_H_
#define PROFVET_COVERAGE_HTML_SOURCE_H_

#include "coverage/html/index.h"
#include "coverage/html/suspects.h"

namespace profvet::coverage::html {

// Line 12 gets the ID `id_prefix` + "L12". `findings` is told of the sources that cannot be read.
// Sets the entry's `lacks_source`.
Status PutSource(const Report& report, IndexEntry& entry, absl::Span<const Suspect> suspects,
                 absl::string_view id_prefix, Findings& findings, TextBuffer& out);

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_SOURCE_H_
