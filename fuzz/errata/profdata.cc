#include "fuzz/errata/profdata.h"

#include <deque>

#include "absl/strings/str_cat.h"
#include "base/rules.h"
#include "fuzz/harness/llvm_tool.h"
#include "fuzz/harness/memory_file.h"
#include "fuzz/harness/target.h"

namespace profvet::fuzz {

Result<std::string> ProfdataMerge(uint32_t release, const Workload& workload) {
  const MemoryFile output;
  std::vector<std::string> words = {absl::StrCat("llvm-profdata-", release), "merge", "-j=1",
                                    "-o=" + output.path()};
  if (release >= 19) words.emplace_back("--keep-vtable-symbols");
  std::deque<MemoryFile> files;
  for (const auto& [file, weight] : workload) {
    words.push_back(
        absl::StrCat("--weighted-input=", weight, ",", files.emplace_back(file).path()));
  }
  const Ending ending = RunLlvmTool(words);
  if (ending.succeeded()) return output.Read();
  return Finding(kMalformed, absl::StrCat(words[0], ": ", ending.err));
}

}  // namespace profvet::fuzz
