// The table of folders and files.

#ifndef PROFVET_COVERAGE_HTML_INDEX_H_
#define PROFVET_COVERAGE_HTML_INDEX_H_

#include <string>

#include "coverage/html/markup.h"

namespace profvet::coverage::html {

struct IndexEntry {
  uint32_t file = 0;  // An index into Coverage::files.
  Summary summary;
  std::string url;
  bool has_suspect_lines = false;
  bool lacks_source = false;
};

// The size of the leading folders that all of the entries' paths share, with the last slash.
size_t SharedFolderSize(const Coverage& coverage, absl::Span<const IndexEntry> entries);

// `entries` are sorted by path.
void PutIndex(const Report& report, absl::Span<const IndexEntry> entries, const Findings& findings,
              TextBuffer& out);

}  // namespace profvet::coverage::html

#endif  // PROFVET_COVERAGE_HTML_INDEX_H_
