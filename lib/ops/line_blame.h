// Which tests reached a source line, by test indexes or by the profiles of single tests.

#ifndef PROFVET_OPS_LINE_BLAME_H_
#define PROFVET_OPS_LINE_BLAME_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace profvet::ops {

struct LineQuery {
  // From "FILE:N". FILE is the path of a source, or any tail of it.
  static Result<LineQuery> Parse(const std::string& text);

  std::string file;
  uint32_t line = 0;
};

struct LineBlame {
  std::string file;      // In full.
  size_t all_tests = 0;  // Those that could be read.
  size_t left_out = 0;   // The others.
  // A profile is named by its path, and also tells how often the line ran.
  std::map<std::string, std::optional<uint64_t>> tests;
  Findings findings;  // An input that cannot be read is an error here, and is left out.
};

// `paths` are files or folders. `binaries` are needed only for profiles.
Result<LineBlame> BlameLine(const LineQuery& query, const std::vector<std::string>& paths,
                            const std::vector<std::string>& binaries, unsigned threads);

}  // namespace profvet::ops

#endif  // PROFVET_OPS_LINE_BLAME_H_
