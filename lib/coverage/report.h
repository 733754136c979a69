// What a user asked to see of some coverage, and how. Every kind of output is made from this.

#ifndef PROFVET_COVERAGE_REPORT_H_
#define PROFVET_COVERAGE_REPORT_H_

#include <optional>
#include <string>
#include <vector>

#include "coverage/coverage.h"

namespace profvet::coverage {

enum class BranchStyle { kNone, kCount, kPercent };

// The defaults are llvm-cov's.
struct Style {
  // Beside the source.
  bool line_counts = true;
  bool region_counts = false;
  bool expansions = false;
  bool instantiations = true;
  BranchStyle branches = BranchStyle::kNone;
  bool decisions = false;
  bool binary_counts = false;  // Any count above 0 is shown as 1.

  // The columns of tables, besides functions and lines.
  bool region_summary = true;
  bool instantiation_summary = false;
  bool branch_summary = true;
  bool mcdc_summary = false;

  // Text only.
  bool colour = false;
  bool escape_source = false;  // Control characters in the source must not reach a terminal.

  // For a folder of pages.
  std::string title;    // The project's. May be empty.
  std::string created;  // "2026-01-31 12:00", the time of the profile. May be empty.
  bool index_of_each_folder = false;
  uint32_t tab_size = 2;
  double high_watermark = 100;  // Percentages from which coverage is good, and fair.
  double low_watermark = 80;
};

struct Report {
  // Mangled, unless the user asked for a demangler.
  absl::string_view NameOf(uint32_t function) const {
    return demangled.empty() ? coverage.functions[function].name : demangled[function];
  }
  // Where to read the source of one of the coverage's files.
  const std::string& LocalPathOf(uint32_t file) const {
    return local_paths.empty() ? coverage.files[file].path : local_paths[file];
  }
  // For SummarizeFiles.
  const std::vector<bool>* Chosen() const { return chosen ? &*chosen : nullptr; }

  const Coverage& coverage;
  std::vector<uint32_t> files;  // Indexes into the coverage's files.
  // If the user filters functions: for each one, whether it passes.
  std::optional<std::vector<bool>> chosen;
  std::vector<std::string> demangled;    // Empty, or one for each function.
  std::vector<std::string> local_paths;  // Empty, or one for each of the coverage's files.
  Style style;
  unsigned threads = 1;
};

// Three digits and a suffix from 1000: "4.29G".
std::string ShortCount(uint64_t count);

// Without their ends, be those LF or CRLF. The first has the index 0.
std::vector<absl::string_view> SourceLines(absl::string_view source);

// "coverage/usr/src/a.c" + `extension`, which stays below the output folder whatever `source` is.
std::string PagePath(absl::string_view source, absl::string_view extension);

}  // namespace profvet::coverage

#endif  // PROFVET_COVERAGE_REPORT_H_
