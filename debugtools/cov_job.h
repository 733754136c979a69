// What the commands that stand in for llvm-cov share: from a command line to a coverage::Report.

#ifndef PROFVET_DEBUGTOOLS_COV_JOB_H_
#define PROFVET_DEBUGTOOLS_COV_JOB_H_

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "coverage/report.h"
#include "coverage/text_buffer.h"
#include "debugtools/options/options.h"

namespace profvet {

inline constexpr absl::string_view kCovUsage = "--instr-profile=PATH [options] PROGRAM [SOURCE...]";
inline constexpr Option kCovProfileOption = Reads(
    {"instr-profile", "PATH", "A raw, indexed or text profile, or a folder of them (repeatable)"});

// The options for the profile, `own`, and the options for programs and sources.
std::vector<Option> WithCovOptions(std::vector<Option> own);
// `own`, followed by the options for colours, names and the columns of tables.
std::vector<Option> WithCovTableOptions(std::vector<Option> own);

// Whether the command line names any source files or folders.
bool NamesCovSources(const Arguments& arguments);

// Reads the inputs, calls `write`, and prints the findings of both. `output` is where the report
// will go, and decides about colour.
Result<int> RunCovJob(const Arguments& arguments, const std::string& output,
                      absl::FunctionRef<Status(coverage::Report&, Findings&)> write);

// Replaces `path` with what `write` puts, or leaves it as it was.
Status WriteCovOutput(const std::string& path,
                      absl::FunctionRef<Status(coverage::TextBuffer&)> write);

}  // namespace profvet

#endif  // PROFVET_DEBUGTOOLS_COV_JOB_H_
