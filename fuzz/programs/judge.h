// Holds what a run left behind against the truth that the stage printed.

#ifndef PROFVET_FUZZ_PROGRAMS_JUDGE_H_
#define PROFVET_FUZZ_PROGRAMS_JUDGE_H_

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "fuzz/programs/program.h"

namespace profvet::fuzz::programs {

struct Difference {
  std::string kind;   // "doubled", "lost", "unreadable", "misreported", "crash" or "hang".
  std::string cause;  // The same for all programs that fail in the same circumstances.
  std::string expected;
  std::string observed;
};

// Gives at most one difference of each kind and cause. `folder` holds the files.
Result<std::vector<Difference>> Judge(const Program& program, absl::string_view truth,
                                      const std::string& folder);

// Holds what the audit said of a run against the files that the compiler's runtime left. `folder`
// is where it ran with --all, --log=log and --report=report, and `text` is what it printed.
Result<std::optional<Difference>> JudgeReport(Program program, absl::string_view truth,
                                              const std::string& text, const std::string& folder);

}  // namespace profvet::fuzz::programs

#endif  // PROFVET_FUZZ_PROGRAMS_JUDGE_H_
