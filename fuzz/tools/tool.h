// The subject of `profvet fuzz --tool`: one of LLVM's tools, run as a child.

#ifndef PROFVET_FUZZ_TOOLS_TOOL_H_
#define PROFVET_FUZZ_TOOLS_TOOL_H_

#include <memory>
#include <string>

#include "fuzz/campaign/subject.h"

namespace profvet::fuzz {

// The file name of `program` says which tool it is. Runs it to learn which versions it takes, and
// fails if it takes none.
Result<std::unique_ptr<Subject>> ProbeTool(const std::string& program, const RunLimits& limits);

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_TOOLS_TOOL_H_
