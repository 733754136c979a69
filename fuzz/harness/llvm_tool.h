// Runs one of LLVM's programs as an oracle. ClusterFuzzLite leaves out the targets that include
// this.

#ifndef PROFVET_FUZZ_HARNESS_LLVM_TOOL_H_
#define PROFVET_FUZZ_HARNESS_LLVM_TOOL_H_

#include <string>
#include <vector>

#include "fuzz/harness/target.h"
#include "os/child.h"

namespace profvet::fuzz {

// The first word is the program, with its release: "llvm-profdata-22". One that is not installed
// ends the process, so that no comparison is skipped.
inline Ending RunLlvmTool(const std::vector<std::string>& words) {
  return RequireOk(RunProgram(words), "LLVM's programs are installed: run `scripts/setup fuzz`");
}

}  // namespace profvet::fuzz

#endif  // PROFVET_FUZZ_HARNESS_LLVM_TOOL_H_
