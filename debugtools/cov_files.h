// Which source files the `cov` commands report on, and where they find them.

#ifndef PROFVET_DEBUGTOOLS_COV_FILES_H_
#define PROFVET_DEBUGTOOLS_COV_FILES_H_

#include <string>
#include <vector>

#include "base/pattern.h"
#include "coverage/report.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr Option kCovSourcesOption =
    Reads({"sources", "PATH...", "Only these source files and folders"});
inline constexpr Option kCovIgnoreOption{"ignore-filename-regex", "REGEX",
                                         "Leave out the files whose paths match (repeatable)"};
inline constexpr Option kCovEquivalenceOption{
    "path-equivalence", "FROM,TO", "What the program has under FROM is under TO here (repeatable)"};

// The values of a repeatable option that takes a regular expression.
class AnyPattern {
 public:
  static Result<AnyPattern> Parse(const Arguments& arguments, const Option& option);
  bool FoundIn(absl::string_view text) const;

 private:
  std::vector<Pattern> patterns_;
};

// Sets the report's `local_paths` and `files`: those among `sources`, or all if there are no
// `sources`, less the ignored ones. `findings` is told of each source that adds nothing.
Status ChooseCovFiles(const Arguments& arguments, const std::vector<std::string>& sources,
                      coverage::Report& report, Findings& findings);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COV_FILES_H_
